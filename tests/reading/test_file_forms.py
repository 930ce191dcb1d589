"""However a table was saved, it gives the figures of the clean file or a message that names the cause."""

import datetime
import decimal
import gc
import gzip
import io
import json
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from evenhand import InputError
from evenhand.data.guess import guess_roles
from evenhand.data.reading.files import SheetNeeded, read_bytes, read_frame

CLEAN = "g,s,note\nZoë,0.75,x\nZoë,0.25,x\nZoë,0.5,x\nAl,0.125,x\nAl,1.5,x\n"
RIGHT = {"Al": (2, 1 / 2), "Zoë": (3, 2 / 3)}
SCORED = {"score": "s", "threshold": 0.5}
FRAME = pd.read_csv(io.StringIO(CLEAN))
ROWS = [list(FRAME), *FRAME.to_numpy().tolist()]
LINES = FRAME.to_json(orient="records", lines=True)


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("table.csv", content)
    return packed.getvalue()


FORMS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "a space after each comma": CLEAN.replace(",", ", "),
    "padded quotes": FRAME.to_csv(index=False, quoting=1).replace('",', '" , '),
    "a byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ë", "e\u0308", 1),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "a title": "Hiring, spring; all offices\n\nExported,today\n" + CLEAN,
    "a separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" * 300 + CLEAN.replace("\n", "\n,,\n \n"),
    "a separator after every line": CLEAN.replace("\n", ",\n"),
    "a separator after the header": CLEAN.replace("\n", ",\n", 1),
    "a separator after the rows": CLEAN.replace("x\n", "x,\n"),
    "a shouted header": CLEAN.replace("g,s", " G ,S"),
    "an unnamed index": FRAME.to_csv(),
    "line breaks in a cell": CLEAN.replace("x", '"one, ""two""\nthree"'),
    "a lone quotation mark in TSV": CLEAN.replace(",", "\t").replace("x", '"x', 1),
    "paired stray marks in TSV": CLEAN.replace(",", "\t").replace("x", '"y', 1).replace("x", 'y"', 1),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
    "Parquet": FRAME.to_parquet(),
    "Parquet with an index": FRAME.set_index("g").to_parquet(),
    "Parquet with categories": FRAME.astype("category").to_parquet(),
    "JSON Lines": LINES,
    "JSON Lines with old Mac line ends": LINES.replace("\n", "\r"),
    "a JSON array": FRAME.to_json(orient="records", indent=2),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_figures_of_the_clean_file(audited, selected, form):
    audit = audited(FORMS[form], **SCORED)
    assert selected(audit) == RIGHT
    assert audit.rows == {"read": 5, "used": 5, "excluded": {}}


@pytest.mark.parametrize("form", FORMS)
def test_the_header_is_found_before_any_role_is_known(form):
    content = FORMS[form]
    table = read_bytes(content.encode() if isinstance(content, str) else content, "upload")
    assert [cell.strip() for cell in table.column("g")][-2:] == ["Al", "Al"]
    assert len(table.frame) == 5


def test_other_encodings_are_read_once_named(audited, selected):
    content = "g,p\nЖен,1\nМуж,0\n".encode("cp1251")
    assert "Windows-1252" in audited(content).notices[0]
    assert selected(audited(content, encoding="cp1251")) == {"Жен": (1, 1), "Муж": (1, 0)}
    with pytest.raises(InputError, match="--encoding"):
        audited(CLEAN.encode("utf-16-le"), **SCORED)


@pytest.mark.parametrize("row", ["a,1", "a,Smith, Jo,1", "1"])
def test_a_row_of_another_width_is_left_out_with_its_number(audited, selected, row):
    audit = audited(f'g,name,p\na,"two\nlines",0\n{row}\nb,x,1\nb,x,0\n')
    assert selected(audit) == {"a": (1, 0), "b": (2, 0.5)}
    assert audit.rows == {"read": 4, "used": 3, "excluded": {"too many or too few cells": 1}}
    assert "row 3" in audit.notices[0]


@pytest.mark.parametrize("content", ["g,p,n\na,0,5,\nb,1,5,\nb,0,5,\na,1,\n", "g,p,n,\na,0,5\nb,1,5\nb,0,5\na,1,0,5\n"])
def test_a_trailing_separator_does_not_hide_a_shifted_row(audited, content):
    assert audited(content).rows["excluded"] == {"too many or too few cells": 1}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("g,p\n", "no rows"),
        ("g,p\n1,a,1\n2,b,0\n", "Most rows do not have the 2 cells"),
        ('g,p\na,1\n"b,0\nb,1\n', "line 3 has a quotation mark"),
        ('{"g":"a","p":1}\n{"g":"b",\n', "Line 2 is not a JSON object"),
        ('// export\n{"g":"a","p":1}\n', "Line 1 is not a JSON object"),
        ('{"g":"a","p":1,"p":0}\n', "two values for 'p'"),
        ('[{"g":"a","p":1}, 5]', "Item 2"),
        ('{"g":"\\ud800","p":1}\n', "damaged"),
        ("Title\ng,q\na,1\n", "no column 'p'. Choose one of 'g', 'q'"),
    ],
)
def test_a_file_that_cannot_be_read_gets_its_cause(audited, content, cause):
    with pytest.raises(InputError, match=cause):
        audited(content)


def test_stray_quotation_marks_that_join_rows_are_pointed_out(audited):
    audit = audited('g,p,n\na,1,"x\na,0,y\nb,0,z"\nb,1,k\n')
    assert "starts on line 2 runs over lines that look like rows" in audit.notices[0]


def test_the_header_of_a_second_file_is_not_a_row(audited, selected):
    audit = audited("g,p\na,1\n\ufeffg,p\nb,0\n")
    assert selected(audit) == {"a": (1, 1), "b": (1, 0)}
    assert audit.rows["excluded"] == {"a repeat of the header": 1}


@pytest.mark.parametrize(
    ("content", "totals"),
    [
        ("g,p\na,1\na,1\nb,1\nb,0\nTotal,3\n", 1),
        ("id,g,p\n1,a,1\n2,a,1\n3,b,1\n4,b,0\nTOTAL:,,3\nAverage,,0.75\n", 2),
        ("g,p\na,1\na,1\na Total,2\nb,1\nb,0\nb Total,1\nGrand Total,3\n", 3),
        ("id,g,p\n,a,1\n,a,1\n,Subtotal,2\n,b,1\n,b,0\n,Subtotal,1\n", 2),
    ],
)
def test_rows_of_totals_are_not_people(audited, selected, content, totals):
    audit = audited(content)
    assert selected(audit) == {"a": (2, 1), "b": (2, 0.5)}
    assert audit.rows == {"read": 4 + totals, "used": 4, "excluded": {"totals": totals}}


def test_a_value_that_resembles_a_total_stays(audited, selected):
    assert selected(audited("g,p\nPartial,1\nTotal,0\nTotal,1\n")) == {"Partial": (1, 1), "Total": (2, 0.5)}
    assert audited("text,g,p\nfine,0,1\nten pounds in total,1,0\n").rows["used"] == 2


def test_identical_columns_of_one_name_are_one(audited):
    audit = audited("g,p,p\na,1,1\nb,0,0\n")
    assert list(audit.table.frame) == ["g", "p"]
    assert audit.notices == []


def test_different_columns_of_one_name_are_both_offered(audited, selected):
    content = "g,p,p,p (2)\na,1,0,1\nb,0,1,1\n"
    assert "offered as 'p (3)'" in audited(content).notices[0]
    rates = {
        name: [rate for _, rate in selected(audited(content, prediction=name)).values()]
        for name in ("p", "p (2)", "p (3)")
    }
    assert rates == {"p": [1, 0], "p (2)": [1, 1], "p (3)": [0, 1]}


def test_nested_json_and_parquet_fields_are_columns(audited, selected):
    records = [{"who": {"g": "a"}, "p": True}, {"who": {"g": "b"}, "p": False}, {"who": {"g": None}, "p": True}]
    for content in ("\n".join(map(json.dumps, records)), pd.DataFrame(records).to_parquet()):
        audit = audited(content, protected="who.g")
        assert selected(audit) == {"a": (1, 1), "b": (1, 0)}
        assert audit.rows["excluded"] == {"unknown group": 1}


def test_a_workbook_with_a_title_a_margin_and_totals(audited, selected, workbook):
    content = workbook(Data=[["Spring hiring"], [], *([None] * 4 + row for row in [*ROWS, ["Total", 3.125]])])
    audit = audited(content, **SCORED)
    assert selected(audit) == RIGHT
    assert audit.rows["excluded"] == {"totals": 1}
    assert list(read_bytes(content, "book.xlsx").frame.g.index) == [4, 5, 6, 7, 8]


def test_the_sheet_is_the_named_one_or_the_only_one_with_the_columns(audited, selected, workbook):
    audit = audited(workbook(Notes=[["Read me"]], Data=ROWS), **SCORED)
    assert selected(audit) == RIGHT
    assert "only 'Data' was read" in audit.notices[0]
    both = workbook(Spring=ROWS[:1] + ROWS[3:], Autumn=ROWS)
    assert selected(audited(both, sheet="autumn", **SCORED)) == RIGHT
    for sheet in (None, "Winter"):
        with pytest.raises(SheetNeeded, match="'Spring', 'Autumn'"):
            audited(both, sheet=sheet, **SCORED)


def test_a_hidden_sheet_is_not_chosen(workbook):
    content = workbook(lambda book: setattr(book["Old"], "sheet_state", "hidden"), Data=ROWS, Old=ROWS[:2])
    assert len(read_bytes(content, "book.xlsx").frame) == 5


def test_a_merged_cell_counts_in_each_of_its_rows(audited, selected, workbook):
    assert selected(audited(workbook(lambda book: book["Data"].merge_cells("A2:A4"), Data=ROWS), **SCORED)) == RIGHT


def test_workbook_cells_are_read_as_they_are_shown(audited, selected, workbook):
    day = datetime.date(2024, 1, 31)
    rows = [[day, True, 0.1 + 0.7], [1.0, False, 0.2], ["01", "#DIV/0!", 0.9], ["1", "yes", 0.3]]
    content = workbook(Data=[["g", "p", "s"], *rows])
    assert selected(audited(content)) == {"1": (2, 0.5), "2024-01-31": (1, 1)}
    assert selected(audited(content, score="s", threshold=0.8)) == {"01": (1, 1), "1": (2, 0), "2024-01-31": (1, 1)}


DTYPES = {
    "unused categories": (pd.Categorical(["a", "a", "b", None], ["z", "b", "a"]), "a", "b"),
    "nullable booleans": (pd.array([False, False, True, None]), "False", "True"),
    "nullable integers": (pd.array([1, 1, 2, None]), "1", "2"),
    "floats": ([0.0, -0.0, 2.0, np.nan], "0", "2"),
    "32-bit floats": (np.float32([0.1, 0.1, 0.2, np.nan]), "0.1", "0.2"),
    "16-bit floats": (np.float16([1, 1, 2, np.nan]), "1", "2"),
    "dates": (pd.to_datetime(["2020-01-01", "2020-01-01", "2021-01-01", None]), "2020-01-01", "2021-01-01"),
    "periods": (pd.PeriodIndex(["2020", "2020", "2021", None], freq="Y"), "2020", "2021"),
    "intervals": (pd.cut([1, 2, 8, np.nan], [0, 5, 9]), "(0, 5]", "(5, 9]"),
    "bytes": ([b"a", b"a", b"b", None], "a", "b"),
    "decimals": ([decimal.Decimal("1.00"), decimal.Decimal(1), decimal.Decimal(2), None], "1", "2"),
    "mixed objects": ([1, "1", 2.0, pd.NA], "1", "2"),
    "lists": ([["a"], ["a"], ["b"], None], "a", "b"),
    "sparse": (pd.arrays.SparseArray([1, 1, 2, np.nan]), "1", "2"),
    "Arrow text": (pd.array(["a", "a", "b", None], pd.ArrowDtype(pa.string())), "a", "b"),
    "Arrow floats": (pd.array([0.1, 0.1, 0.2, None], pd.ArrowDtype(pa.float32())), "0.1", "0.2"),
    "Arrow lists": (pd.array([[1], [1], [2], None], pd.ArrowDtype(pa.list_(pa.int8()))), "[1]", "[2]"),
}


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_dataframe_column_of_any_type_holds_groups(audited, selected, dtype):
    values, first, second = DTYPES[dtype]
    frame = pd.DataFrame({"g": values, "p": [1, 0, 1, 1]}).set_axis([7, 7, 3, 1])
    audit = audited(frame)
    assert selected(audit) == {first: (2, 0.5), second: (1, 1)}
    assert audit.rows["excluded"] == {"unknown group": 1}


def test_a_named_index_and_stacked_column_names_are_columns(audited, selected):
    assert selected(audited(FRAME.set_index("g"), **SCORED)) == RIGHT
    stacked = FRAME.set_axis(pd.MultiIndex.from_tuples([("g", ""), ("s", ""), ("note", "1")]), axis=1)
    assert selected(audited(stacked, **SCORED)) == RIGHT


def test_the_digest_of_a_dataframe_follows_its_content():
    assert read_frame(FRAME).sha256 == read_frame(FRAME.copy()).sha256 != read_frame(FRAME.replace(1.5, 2)).sha256


def test_roles_are_guessed_from_names_and_values():
    table = read_bytes(b"id,Gender,trueLabel,risk_score,group_note\n1,F,1,0.2,\n2,M,0,0.7,\n", "upload")
    assert guess_roles(table) == {"protected": ["Gender"], "score": "risk_score", "label": "trueLabel"}


def test_a_wide_table_is_audited_whole_and_its_memory_is_given_back(audited, selected):
    filler = ",7" * 198
    content = "g,p" + "".join(f",c{i}" for i in range(198)) + f"\na,1{filler}\nb,0{filler}" * 1_250
    held = []
    for round_ in range(4):
        if round_ == 2:
            tracemalloc.start()
        assert selected(audited(content)) == {"a": (1_250, 1), "b": (1_250, 0)}
        gc.collect()
        held.append((pa.total_allocated_bytes(), tracemalloc.get_traced_memory()[0]))
    tracemalloc.stop()
    assert held[-1][0] <= held[0][0]
    assert held[-1][1] < len(content) / 2
