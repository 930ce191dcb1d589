"""Data lakes, statistical packages, odd workbooks, and files that are no tables."""

import gzip
import io
import json
import pickle
import sys
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pyreadstat
import pytest
from deltalake import DeltaTable, write_deltalake
from openpyxl.styles import PatternFill
from PIL import Image

import evenhand
from evenhand import InputError
from evenhand.data import limits
from evenhand.data.reading import labelled, text
from evenhand.data.reading.files import read_bytes

PEOPLE = pd.DataFrame({"g": list("aaaabbbb"), "region": ["north", "south east"] * 4, "p": [1, 1, 1, 0, 1, 0, 0, 0]})
RATES = {"a": (4, 0.75), "b": (4, 0.25)}


@pytest.mark.parametrize("partition_by", [None, ["region"], ["g"]])
def test_a_delta_table_is_read_without_its_replaced_and_deleted_rows(tmp_path, selected, partition_by):
    write_deltalake(tmp_path, PEOPLE.assign(p=1), partition_by=partition_by)
    write_deltalake(tmp_path, pd.concat([PEOPLE, PEOPLE.assign(p=7)], ignore_index=True), mode="overwrite")
    DeltaTable(tmp_path).delete("p = 7")
    audit = evenhand.audit(tmp_path, "g", prediction="p", segment="region")
    assert selected(audit) == RATES
    assert set(audit.segment_groups.segment) == {"north", "south east"}
    assert "version 2 of a Delta Lake table" in audit.notices[0]


def test_a_delta_table_that_cannot_be_read_by_its_log_is_refused_by_name(tmp_path, monkeypatch, audited):
    write_deltalake(lake := tmp_path / "lake" / "table", PEOPLE, partition_by=["region"])
    for folder in (lake.parent, lake / "region=north"):
        with pytest.raises(InputError, match=r"Delta Lake format.*Give its own folder"):
            evenhand.audit(folder, "g", prediction="p")
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path in lake.rglob("*"):
            archive.write(path, path.relative_to(tmp_path))
    with pytest.raises(InputError, match="zipped Delta Lake"):
        audited(packed.getvalue())
    next(lake.rglob("*.parquet")).unlink()
    with pytest.raises(InputError, match=r"Delta Lake table .* cannot be read"):
        evenhand.audit(lake, "g", prediction="p")
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"is a Delta Lake table\. Install the extra"):
        evenhand.audit(lake, "g", prediction="p")


@pytest.mark.parametrize(("mark", "kind"), [(".hoodie/x", "Hudi"), ("metadata/00001-a.metadata.json", "Iceberg")])
def test_other_tables_with_a_log_are_refused_by_name(tmp_path, mark, kind):
    for name in (mark, "data/part.parquet"):
        (tmp_path / name).parent.mkdir()
        PEOPLE.to_parquet(tmp_path / name)
    for folder in (tmp_path, tmp_path / "data"):
        with pytest.raises(InputError, match=kind):
            evenhand.audit(folder, "g", prediction="p")


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_folders_that_are_named_for_values_give_columns(tmp_path, selected, kind):
    people = pa.table(pd.concat([PEOPLE, pd.DataFrame({"g": [None], "region": "a/b", "p": 1})], ignore_index=True))
    pyarrow.dataset.write_dataset(
        people, tmp_path, format=kind, partitioning=["g", "region"], partitioning_flavor="hive"
    )
    audit = evenhand.audit(tmp_path, "g", prediction="p", segment="region")
    assert selected(audit) == RATES
    assert set(audit.segment_groups.segment) == {"north", "south east"}
    assert audit.rows["excluded"] == {"unknown group": 1}
    assert not any("copies" in notice for notice in audit.notices)


def test_a_file_keeps_its_own_column_where_its_folder_names_it_too(tmp_path, selected):
    (tmp_path / "g=all").mkdir()
    PEOPLE.to_parquet(tmp_path / "g=all" / "part.parquet")
    assert selected(evenhand.audit(tmp_path, "g", prediction="p")) == RATES


@pytest.mark.parametrize("form", ["Parquet", "DataFrame", "CSV"])
def test_decimals_of_0_and_1_are_the_classes_0_and_1(audited, selected, form):
    cells = pa.table(PEOPLE.drop(columns="p")).append_column(
        "p", pa.array(map(Decimal, PEOPLE.p), pa.decimal128(38, 18))
    )
    pq.write_table(cells, content := io.BytesIO())
    frame = cells.to_pandas()
    audit = audited({"Parquet": content.getvalue(), "DataFrame": frame, "CSV": frame.to_csv(index=False)}[form])
    assert (selected(audit), audit.outline.classes) == (RATES, ["0", "1"])


IDS = [9_007_199_254_740_993_001 + row for row in range(7)] + [None]


def test_long_ids_beside_a_null_stay_apart(audited):
    pq.write_table(pa.table(PEOPLE).append_column("id", pa.array(IDS)), content := io.BytesIO())
    assert audited(content.getvalue(), unit="id").outline.units == 8


def test_predict_writes_long_ids_and_decimals_digit_for_digit(run, loans, tmp_path):
    roles = {"label": "repaid", "features": ["income", "debt"], "lambdas": [0], "seeds": 1, "epochs": 2}
    evenhand.retrain(loans, "sex", **roles).export(tmp_path / "model", 0)
    more = {"id": pa.array(IDS), "small": pa.array([1, None] * 4, pa.int8())}
    more["lists"] = pa.array([[IDS[0], None], list(range(2_000))] * 4)
    more["share"] = pa.array([Decimal(0), Decimal("0.5")] * 4, pa.decimal128(38, 8))
    pq.write_table(
        pa.table({"income": pa.array([1, 2, None, 4] * 2), "debt": [0.5] * 8} | more), tmp_path / "new.parquet"
    )
    assert run("predict", "model", "new.parquet", "--out", "out.csv")[0] == 0
    written = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
    assert list(map(json.loads, written.lists)) == more["lists"].to_pylist()
    assert written.id.tolist() == [*map(str, IDS[:-1]), ""]
    assert (written.small.tolist(), written.share.tolist()) == (["1", ""] * 4, ["0.00000000", "0.50000000"] * 4)
    with pytest.warns(UserWarning, match="'income' is blank in 2 rows"):
        assert evenhand.predict(tmp_path / "model", tmp_path / "new.parquet").id[:-1].tolist() == IDS[:-1]


@pytest.mark.parametrize("cells", [["XFD1"], ["XFD4001"], ["XFD7", "A1048576"], ["XFD1048576"]])
def test_a_coloured_empty_cell_far_from_the_table_changes_nothing(audited, selected, workbook, cells):
    def colour(book):
        for cell in cells:
            book["people"][cell].fill = PatternFill("solid", fgColor="FFFF00")

    rows = [["g", "region", "p", "n"], *([*row, 1] for row in PEOPLE.to_numpy().tolist() * 500)]
    audit = audited(workbook(colour, people=rows))
    assert (selected(audit), audit.notices) == ({"a": (2_000, 0.75), "b": (2_000, 0.25)}, [])


CODED = pd.DataFrame({"g": [1] * 4 + [2] * 4, "p": PEOPLE.p, "age": [20, 30, 40, 50, 60, 70, 80, 99]})
LABELS = {"g": {1: "a", 2: "b"}, "p": {0: "No", 1: "Yes"}, "age": {99: "Refused"}}
WRITERS = {
    "SPSS": lambda path: pyreadstat.write_sav(CODED, path, variable_value_labels=LABELS),
    "compressed SPSS": lambda path: pyreadstat.write_sav(CODED, path, variable_value_labels=LABELS, compress=True),
    "Stata": lambda path: CODED.to_stata(path, write_index=False, value_labels=LABELS, version=118),
    "old Stata": lambda path: CODED.to_stata(path, write_index=False, value_labels=LABELS, version=114),
}


@pytest.mark.parametrize(("kind", "pack"), list(zip(WRITERS, [bytes, bytes, bytes, gzip.compress], strict=True)))
def test_spss_and_stata_files_are_read_with_their_value_labels(audited, selected, tmp_path, kind, pack):
    WRITERS[kind](str(tmp_path / "written"))
    content = pack((tmp_path / "written").read_bytes())
    assert selected(audited(content)) == RATES
    frame = read_bytes(content, "upload").frame
    assert frame.p.tolist()[3:5] == ["No", "Yes"]
    assert (frame["g (code)"].tolist(), frame.age.tolist()) == (CODED.g.tolist(), CODED.age.tolist())


def test_a_stata_float_meets_its_own_threshold(audited, selected, tmp_path):
    PEOPLE.assign(s=np.float32(0.7 * PEOPLE.p)).to_stata(tmp_path / "written", write_index=False)
    assert selected(audited((tmp_path / "written").read_bytes(), score="s", threshold=0.7)) == RATES


def test_what_spss_declares_missing_is_blank(audited, tmp_path):
    pyreadstat.write_sav(CODED.assign(p=[*PEOPLE.p[:7], 9]), str(tmp_path / "written"), missing_ranges={"p": [9]})
    assert audited((tmp_path / "written").read_bytes()).rows["excluded"] == {"blank prediction": 1}


@pytest.mark.parametrize(
    "write", [pyreadstat.write_xport, getattr(pyreadstat, "write_sas7bdat", pyreadstat.write_xport)]
)
def test_sas_files_are_read_with_the_labels_of_a_catalog_beside_them(tmp_path, selected, monkeypatch, write):
    write(CODED, str(path := tmp_path / "people.sas"), variable_format={"g": "GROUPF.", "age": "BEST12."})
    audit = evenhand.audit(path, "g", prediction="p")
    assert selected(audit) == {"1": (4, 0.75), "2": (4, 0.25)}
    assert audit.notices[0].startswith("The value labels of 'g' are not in this file")

    # No library writes a catalog, so the test stands in for its reader.
    (tmp_path / "formats.sas7bcat").touch()
    about = pyreadstat.metadata_container()
    about.value_labels = {"GROUPF": {1.0: "a", 2.0: "b"}}
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: (None, about))
    cells = labelled.parsed(path.read_bytes(), None, str(labelled.catalog_beside(path))).to_pydict()
    assert (cells["g"], cells["g (code)"]) == (PEOPLE.g.tolist(), CODED.g.tolist())


def test_a_reader_that_crashes_takes_nothing_with_it(audited, tmp_path, monkeypatch):
    WRITERS["SPSS"](str(tmp_path / "written"))
    with pytest.raises(InputError, match="damaged or is not a table"):
        audited((tmp_path / "written").read_bytes()[:300])
    (tmp_path / "pyreadstat.py").write_text("import os; os._exit(139)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(InputError, match="its reader crashed"):
        audited((tmp_path / "written").read_bytes())


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["SPSS", "Stata"])
def test_a_damaged_file_of_those_kinds_is_read_or_refused(tmp_path, damaged, kind):
    WRITERS[kind](str(tmp_path / "written"))
    refused = 0
    for content in damaged((tmp_path / "written").read_bytes(), 30):
        try:
            assert len(read_bytes(content, "upload").frame)
        except InputError:
            refused += 1
    assert refused > 5


def picture(kind):
    Image.fromarray(np.random.default_rng(0).integers(255, size=(9, 9, 3), dtype="u1")).save(out := io.BytesIO(), kind)
    return out.getvalue()


def archive(*names):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as packed:
        for name in names:
            packed.writestr(name, "g,p\na,1\n")
    return out.getvalue()


STRANGERS = {
    "an ARFF file": [b"% Credit, 1994\n\n@RELATION credit\n@attribute g {a,b}\n@data\na,1\nb,0\n"],
    "a PDF": [b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n1 0 obj\n"],
    "a picture": [picture(kind) for kind in ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")],
    "a web page": [b"<!DOCTYPE html>\n<title>Sign in, please</title>"],
    "a pickle": [pickle.dumps(PEOPLE)],
    "a text document": [archive("word/document.xml", "[Content_Types].xml")],
    "a zip archive": [archive("a.csv", "b.csv")],
    "neither text nor": [np.random.default_rng(0).bytes(5_000)],
}


@pytest.mark.parametrize("kind", STRANGERS)
def test_a_file_that_is_no_table_is_told_what_is_accepted(audited, kind):
    for content in (own for plain in STRANGERS[kind] for own in (plain, gzip.compress(plain))):
        for read in (audited, lambda data: read_bytes(data, "upload")):
            with pytest.raises(InputError, match=f"The file is {kind}.*CSV, TSV, Excel, Parquet") as refusal:
                read(content)
            assert "encoding" not in str(refusal.value)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_too_many_rows_are_refused_before_any_is_parsed(audited, monkeypatch, pack):
    monkeypatch.setattr(limits, "ROWS", 400_000)
    assert audited(pack(b"g,p\n" + b"a,1\n\nb,0\n\n" * 200_000)).rows["used"] == 400_000
    monkeypatch.delattr(text, "read_delimited")
    for read in (audited, lambda data: read_bytes(data, "upload")):
        with pytest.raises(InputError, match="Too many rows"):
            read(pack(b"g,p\n" + b'"a",1\n"b",0\n' * 210_000))
