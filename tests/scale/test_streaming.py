"""A file that is read block by block gives what it gives when read at once."""

import gzip
import tempfile
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest
from sklearn.metrics import roc_auc_score

import evenhand
from evenhand import Audit, InputError, Settings
from evenhand.api import prepared
from evenhand.data import disk, limits
from evenhand.data.numbers import numbers
from evenhand.data.reading import columns, delimited, shards, text
from evenhand.data.reading.files import read_bytes
from evenhand.models import heads
from evenhand.stats.design import Design

GROUPS = {"protected": ["sex", "age"], "bands": {"age": [40]}, "label": "y", "hiring": True}
DECIDED, SCORED = GROUPS | {"prediction": "p"}, GROUPS | {"score": "s", "threshold": 0.5, "weight": "w"}


def untidy(frame):
    """A title, a ragged row, a repeated header, empty rows, a cell of two lines, totals, and a late Latin letter."""
    lines = frame.to_csv(index=False).splitlines()
    lines[700] += ",stray"
    lines[900:900] = [lines[0]]
    lines[1100:1100] = ["", ",,,,,,"]
    lines[1300] = '"two\nlines",' + lines[1300].partition(",")[2]
    lines[1500:1500] = [",Male Total,,40,41,0.5,99"]
    lines[1900] = "é" + lines[1900]
    return "\r\n".join(["Applications", *lines, "Total,,,900,950,57%,3000"]).encode("cp1252")


def typed(frame):
    figures = frame.drop(columns="sex").apply(pd.to_numeric).astype({"s": "float32", "p": "Int8"})
    return figures.assign(sex=frame.sex).to_parquet()


FORMS = {
    "untidy": untidy,
    "gzip": lambda frame: gzip.compress(frame.to_csv(quoting=1).encode("utf-16")),
    "commas": lambda frame: frame.to_csv(sep=";").replace(".", ",").encode(),
    "parquet": typed,
}


@pytest.mark.slow_except("untidy-roles0", "parquet-roles4")
@pytest.mark.parametrize(("form", "roles"), [("untidy", DECIDED), *((form, SCORED) for form in FORMS)])
def test_a_streamed_audit_equals_one_in_memory(form, roles, applicants, tmp_path, shrink, same_tables, monkeypatch):
    content, settings = FORMS[form](applicants), Settings.of(**roles)
    with monkeypatch.context() as patch:
        patch.setattr(delimited, "_split", lambda *_: None)
        expected = Audit(read_bytes(content, "in", wanted=settings.columns), settings).complete()
    (tmp_path / "in").write_bytes(content)
    shrink()
    found = evenhand.audit(tmp_path / "in", **roles)
    same_tables(found, expected)
    assert (found.notices, found.outline.sha256) == (expected.notices, expected.outline.sha256)
    assert list(found.table.frame.index) == list(expected.table.frame.index)
    assert set(found.table.frame) - {"id"} == set(settings.columns)  # An id is checked for repeats.
    if form == "untidy":
        assert found.table.unreadable == {"too many or too few cells": 1, "a repeat of the header": 1, "totals": 2}


def test_the_quick_parser_reads_any_block_as_the_csv_module_does():
    rng, quick = np.random.default_rng(0), 0
    cells = ["a", "", " b ", '"c,d"', '"e""f"', '""', '" g"', ' "h"', '"i" ', 'j"k', '"l\nm"', "é", "\t", "\\", "\x0b"]
    for _ in range(600):
        rows = [",".join(rng.choice(cells, 2 + (rng.random() < 0.05))) for _ in range(2)]
        block = str(rng.choice(["\n", "\r\n", "\r"])).join([*rows, ""][: rng.integers(2, 4)])
        if (found := delimited._split(block, ",", True)) is not None:
            quick += 1
            expected = list(delimited._records(iter([block]), ",", {}))
            assert [(line, list(row.values())) for line, row in enumerate(found.to_pylist(), 1)] == expected
    assert quick > 50


def test_the_decimal_mark_is_settled_by_the_whole_column(shrink):
    shrink(80)
    assert numbers(pd.Series(["1.234"] * 30 + ["0,5"])).tolist() == [1234] * 30 + [0.5]
    assert numbers(pd.Series(["1,234"] * 30 + ["0.5"]), "comma").tolist() == [1234] * 30 + [0.5]
    with pytest.raises(InputError, match="'0,5' in row 30, but other rows use the other decimal mark"):
        numbers(pd.Series(["0.5"] * 30 + ["0,5"]))
    with pytest.raises(InputError, match="'57' in row 0, while other rows have a % sign"):
        numbers(pd.Series(["57"] * 30 + ["57%"]))


def test_the_area_under_a_curve_merged_from_blocks_is_exact(applicants, shrink):
    shrink(512)
    rows = applicants.query("sex == 'Male' and y != '' and s != '' and w != ''")
    found = evenhand.audit(applicants, "sex", label="y", score="s", threshold=0.5, weight="w").auc
    expected = roc_auc_score(rows.y == "1", rows.s.astype(float), sample_weight=rows.w.astype(float))
    assert found.set_index("group").value["Male"] == pytest.approx(expected, abs=1e-12)


def test_columns_without_a_role_are_still_named(tmp_path):
    (tmp_path / "in.csv").write_text("g,p,note,note,p,\na,1,x,y,0,\nb,0,x,z,0,\n")
    found = evenhand.audit(tmp_path / "in.csv", "g", prediction="P (2)")
    assert found.table.frame.astype("str").to_dict("list") == {"g": ["a", "b"], "p (2)": ["0", "0"]}
    assert "Two different columns are called 'note'. The later one is offered as 'note (2)'." in found.notices
    with pytest.raises(InputError, match=r"Choose one of 'g', 'p', 'note', 'note \(2\)', 'p \(2\)'\."):
        evenhand.audit(tmp_path / "in.csv", "g", prediction="q")


def test_a_streamed_audit_is_saved_with_its_rows(applicants, tmp_path, shrink):
    applicants.to_csv(tmp_path / "in.csv")
    shrink()
    audit = evenhand.audit(tmp_path / "in.csv", **SCORED)
    audit.save(tmp_path / "saved", include_rows=True)
    reopened = evenhand.load(tmp_path / "saved")
    pd.testing.assert_frame_equal(reopened.at_threshold(0.5)["groups"], audit.groups)


@pytest.mark.slow
def test_a_long_file_is_never_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "BLOCK_BYTES", 2**16)
    monkeypatch.setattr(disk, "HELD_BYTES", 2**16)
    monkeypatch.setattr(text, "BLOCK_BYTES", 2**16)
    monkeypatch.setattr(text, "_SAMPLE_LETTERS", 2**16)
    monkeypatch.setattr(columns, "_ROWS_IN_A_PART", 2**13)
    rng, size = np.random.default_rng(0), 300_000
    frame = pd.DataFrame({"g": rng.integers(2, size=size), "y": rng.integers(2, size=size), "s": rng.random(size)})
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame), tmp_path / "in.csv")
    tracemalloc.start()
    audit = evenhand.audit(tmp_path / "in.csv", "g", label="y", score="s", threshold=0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert audit.rows["used"] == size
    assert peak < frame.s.nbytes


def test_a_stream_is_refused_past_its_limits_or_without_room(applicants, tmp_path, shrink, monkeypatch):
    (path := tmp_path / "in").write_bytes(gzip.compress(b"g,p\n" + b"a" * 3_000_000))
    monkeypatch.setattr(limits, "MEGABYTES", 1)
    with pytest.raises(InputError, match="limit of 1 MB"):
        evenhand.audit(path, "g", prediction="p")
    applicants.to_csv(path)
    with monkeypatch.context() as patch:
        patch.setattr(limits, "ROWS", 1_000)
        with pytest.raises(InputError, match="Too many rows"):
            evenhand.audit(path, **DECIDED)
    shrink()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(InputError, match="set TMPDIR"):
        evenhand.audit(path, **DECIDED)


def test_vectors_on_disk_give_the_same_counterfactuals(tmp_path, shrink, same_tables):
    rng, size = np.random.default_rng(0), 600
    frame = pd.DataFrame({"g": rng.integers(2, size=size), "y": rng.integers(3, size=size)})
    frame["part"] = rng.choice(["train", "test"], size)
    np.save(tmp_path / "x.npy", rng.normal(size=(size, 6)) + frame[["g", "y"] * 3].to_numpy())
    roles = {"protected": "g", "label": "y", "split": "part", "vectors": tmp_path / "x.npy"}
    expected, found = (prepared(frame, None, roles) for _ in range(2))
    for audit in expected, found:
        audit.run("shifts")
        audit.run("geometry")
        shrink()
    same_tables(found, expected, 1e-6)
    assert not found.source.model().inputs.vectors.flags.owndata


def test_a_penalty_chosen_on_a_sample_is_told_and_every_row_is_fitted(monkeypatch):
    rng, rows = np.random.default_rng(0), np.arange(3_000)
    x = rng.normal(size=(len(rows), 5))
    y = (x[:, :3] + rng.gumbel(size=(len(rows), 3))).argmax(1)
    expected = heads.train_head(x, y, Design.plain(3_000), 3, rows[:2_500], rows[2_500:], "logistic", 0).predict_proba(
        x
    )
    monkeypatch.setattr(heads, "_LARGE_CELLS", 1_000)
    monkeypatch.setattr(heads, "_FEWEST_SAMPLED", 400)
    notices = []
    found = heads.train_head(
        x, y, Design.plain(3_000), 3, rows[:2_500], rows[2_500:], "logistic", 0, notices=notices
    ).predict_proba(x)
    assert np.abs(found - expected).max() < 0.03
    assert "penalty was chosen on a random 400 rows of 2,500" in notices[0]


@pytest.mark.slow_except("held")
@pytest.mark.parametrize(
    "roles",
    [
        {
            "score": "s",
            "threshold": 0.5,
            "label": "y",
            "challenger": "other",
            "segment": "w",
            "time": "at",
            "hiring": True,
        },
        {"prediction": "p", "challenger": "y", "control": "age", "subgroups": ["age", "w"], "unit": "id", "time": "at"},
        {"amount": "s", "label": "other", "segment": "y", "weight": "w"},
    ],
    ids=["challenger", "held", "amounts"],
)
def test_like_with_like_is_the_same_on_disk(applicants, roles, tmp_path, shrink, same_tables, monkeypatch):
    frame = applicants.assign(
        other=applicants.s.to_numpy()[::-1], at=pd.date_range("2026-01-01", periods=2_000, freq="3h")
    )
    frame.to_csv(tmp_path / "in.csv", index=False)
    expected, steps = evenhand.audit(frame, "sex", **roles), []
    shrink()
    monkeypatch.setattr(limits, "CLASSES", 100)
    monkeypatch.setattr(shards, "_LARGE_BYTES", 1_000)
    same_tables(
        evenhand.audit(tmp_path / "in.csv", "sex", progress=lambda step, _: steps.append(step), **roles), expected
    )
    assert ("worked out in memory: units, " in steps[0]) == ("unit" in roles)
    monkeypatch.setattr(limits, "HELD_ROWS", 500)
    with pytest.raises(InputError, match="rows to hold in memory for units"):
        evenhand.audit(tmp_path / "in.csv", "sex", prediction="p", unit="id")
