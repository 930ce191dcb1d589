"""Odd, damaged and oversized input is read rightly or refused with an InputError."""

import contextlib
import csv
import gzip
import io
import os
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evenhand import InputError, Settings
from evenhand.data import limits
from evenhand.data.reading.files import read_bytes, read_frame
from evenhand.data.rows import read_rows

FRAME = pd.DataFrame({"g": ["Zoë", "Al", "Bo"] * 8, "p": [1, 0, 0, 1] * 6, "note": ['a, "b"', "c\nd"] * 12})
ROLES = Settings(protected=("g",), prediction="p")
TRIES = int(os.environ.get("EVENHAND_FUZZ", 50))


def saved(form, workbook):
    text = FRAME.to_csv(index=False)
    return {
        "csv": text.encode,
        "tsv": FRAME.to_csv(index=False, sep="\t").encode,
        "utf-16": lambda: text.encode("utf-16"),
        "json": FRAME.to_json(orient="records", lines=True).encode,
        "gzip": lambda: gzip.compress(text.encode(), mtime=0),
        "xlsx": lambda: workbook(Data=[list(FRAME), *FRAME.to_numpy().tolist()]),
        "parquet": lambda: FRAME.to_parquet(write_page_checksum=True),
    }[form]()


def damaged(content, rng):
    at, byte = rng.integers(len(content)), bytes([rng.integers(256)])
    return [content[:at], content[:at] + byte + content[at + 1 :], content[:at] + content[at + 3 :]][rng.integers(3)]


def repacked(content, change):
    """A workbook that is a sound zip file, with `change` applied to each part."""
    source, packed = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in source.namelist():
            archive.writestr(name, change(name, source.read(name)))
    return packed.getvalue()


@pytest.mark.parametrize("form", ["csv", "tsv", "utf-16", "json", "gzip", "xlsx", "parquet"])
def test_damage_never_changes_more_than_the_rows_it_touches(workbook, form):
    content, rng, refused = saved(form, workbook), np.random.default_rng(0), 0
    for _ in range(TRIES):
        try:
            table = read_bytes(damaged(content, rng), "upload", wanted=ROLES.columns)
            rows = read_rows(table, ROLES)
        except InputError:
            refused += 1
            continue
        assert len(rows) + sum(rows.excluded.values()) == len(table.frame) + sum(table.unreadable.values())
        read = list(zip(rows.attributes["g"].spelled(), np.array(rows.classes)[rows.prediction], strict=True))
        whole = list(zip(FRAME.g, FRAME.p.astype(str), strict=True))
        if form in ("gzip", "xlsx", "parquet"):  # These have checksums.
            assert read == whole
        elif not any("Windows-1252" in notice for notice in rows.notices):
            assert sum(row not in whole for row in read) <= 1
    assert refused


def test_a_sound_zip_of_damaged_sheets_is_read_or_refused(workbook):
    content, rng, refused = saved("xlsx", workbook), np.random.default_rng(0), 0
    parts = [name for name in zipfile.ZipFile(io.BytesIO(content)).namelist() if "docProps" not in name]
    for victim in rng.choice(parts, TRIES):
        broken = repacked(content, lambda name, part, victim=victim: damaged(part, rng) if name == victim else part)
        try:
            assert len(read_bytes(broken, "upload").frame) <= len(FRAME)
        except InputError:
            refused += 1
    assert refused


def test_any_text_survives_being_written_and_read():
    rng = np.random.default_rng(0)
    letters = [*"ab1,;|\t\"'\n\r\\=#é力😀Ж", "\r\n", "\u2028", "\x85"]
    for _ in range(TRIES):
        rows = [["x" + "".join(rng.choice(letters, rng.integers(6))) for _ in range(3)] for _ in range(6)]
        text = io.StringIO()
        csv.writer(text, delimiter=rng.choice(list(",;\t|"))).writerows([["g", "p", "q"], *rows])
        content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
        assert read_bytes(content, "upload", wanted=["g", "p"]).frame.to_numpy().tolist() == rows


def test_odd_cells_give_strict_figures_or_a_refusal(audited):
    rng, audits = np.random.default_rng(0), 0
    odd = ["", "?", "NA", "-", "1e999", "-0", "²", "٣", "1,5", "5%", "Total", "true", ".", "9" * 400, " & ", "\0"]
    for _ in range(TRIES):
        cells = rng.choice(["0", "1"], (8, 5)).astype(object)
        cells[rng.integers(8, size=2), rng.integers(5, size=2)] = rng.choice(odd, 2)
        roles = {"label": "y", "score": "s", "weight": "w", "hiring": True, "adverse": True, "bands": {"g": [1]}}
        roles = {role: value for role, value in roles.items() if rng.random() < 0.4}
        with contextlib.suppress(InputError):
            audit = audited(pd.DataFrame(cells, columns=list("gpysw")), prediction="p", **roles)
            known = audit.groups.dropna(subset="value")
            assert ((known.low <= known.value) & (known.value <= known.high)).all()
            assert audit.rows["used"] + sum(audit.rows["excluded"].values()) == 8
            audits += 1
    assert audits > TRIES / 4


def test_a_small_file_that_expands_past_the_limit_is_refused(monkeypatch, workbook):
    monkeypatch.setattr(limits, "MEGABYTES", 1)
    repeated, parquet = pa.table({"g": ["x" * 1_000] * 5_000}), io.BytesIO()
    pq.write_table(repeated, parquet)
    padded = repacked(saved("xlsx", workbook), lambda _, part: part + b" " * 10**6)
    for content in (gzip.compress(b"g,p\n" * 10**6), parquet.getvalue(), padded):
        assert len(content) < 50_000
        with pytest.raises(InputError, match="limit of 1 MB"):
            read_bytes(content, "upload")


def test_a_workbook_that_claims_a_vast_area_is_refused(workbook):
    far = workbook(lambda book: book["Data"].cell(1_048_576, 16_384, 1), Data=[["g", "p"]])
    claimed = repacked(
        saved("xlsx", workbook),
        lambda _, part: part.replace(b"<sheetData", b'<x uniqueCount="99999999999"/><sheetData'),
    )
    for content in (far, claimed):
        with pytest.raises(InputError, match="Too many cells"):
            read_bytes(content, "upload")


def test_too_many_columns_are_refused_in_every_form():
    names = [f"c{number}" for number in range(limits.COLUMNS + 1)]
    for text in (",".join(names) + "\n1", "".join(f'{{"{name}": 1}}\n' for name in names)):
        with pytest.raises(InputError, match="Too many columns: 10,001"):
            read_bytes(text.encode(), "upload")
    with pytest.raises(InputError, match="Too many columns"):
        read_frame(pd.DataFrame(np.zeros((1, len(names)))))


@pytest.mark.parametrize(
    ("groups", "others", "classes", "cause"),
    [
        (501, 1, 2, "groups in 'g': 501.*bands"),
        (30_000, 1, 2, "groups in 'g': 30,000.*bands"),
        (23, 29, 2, "groups in 'g & h': 667"),
        (2, 1, 1_001, "classes: 1,001"),
        (201, 1, 500, "groups times classes"),
    ],
)
def test_too_many_groups_or_classes_are_refused(audited, groups, others, classes, cause):
    row = np.arange(30_000)
    with pytest.raises(InputError, match=cause):
        audited(
            pd.DataFrame({"g": row % groups, "h": row % others, "p": row % classes}),
            protected=["g", "h"][: 1 + (others > 1)],
        )


def test_the_limits_admit_what_users_bring():
    row = np.arange(1_000)
    rows = read_rows(read_frame(pd.DataFrame({"g": row % 200, "p": row % 500})), ROLES)
    assert (len(rows.attributes["g"].names), len(rows.classes)) == (200, 500)
    wide = "\n".join(",".join(f"{letter}{column}" for column in range(5_000)) for letter in "abc")
    assert read_bytes(wide.encode(), "wide.csv").frame.shape == (2, 5_000)
    limits.check_size(500 * 10**6)
    with pytest.raises(InputError, match="limit of 2,000 MB"):
        limits.check_size(2_000 * 10**6 + 1)
