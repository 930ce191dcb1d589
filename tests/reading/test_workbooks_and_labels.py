"""Long ids, errors, declared missing codes and periods in workbooks and statistical packages' files."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

import evenhand
from evenhand import InputError
from evenhand.data import units
from evenhand.data.output import csv_bytes
from evenhand.data.reading.files import read_bytes

FIRST_ID = 4_000_123_412_340_000
PEOPLE = pd.DataFrame({"g": list("aabb") * 300, "p": [1, 0, 0] * 400, "id": FIRST_ID + np.arange(1_200) // 2})


@pytest.fixture
def written(tmp_path):
    """A frame as the bytes of a file of this kind. Every number is a double."""

    def write(frame, kind, **options):
        path = str(tmp_path / "written")
        frame = frame.astype(dict.fromkeys(frame.select_dtypes("integer"), float))
        if kind == "xlsx":
            with xlsxwriter.Workbook(path) as book:
                sheet = book.add_worksheet()
                for position, (name, cells) in enumerate(frame.items()):
                    sheet.write_column(0, position, [name, *cells])
        else:
            getattr(pyreadstat, f"write_{kind}")(frame, path, **options)
        return (tmp_path / "written").read_bytes()

    return write


@pytest.mark.parametrize("kind", ["xlsx", "sav", "dta", "xport"])
def test_long_ids_keep_every_digit(audited, written, selected, kind):
    content = written(PEOPLE.assign(g=FIRST_ID + (PEOPLE.g == "b")), kind)
    audit = audited(content, unit="id")
    assert (audit.outline.units, list(selected(audit))) == (600, [str(FIRST_ID), str(FIRST_ID + 1)])
    output = csv_bytes(read_bytes(content, "upload").frame, "utf-8")
    assert pd.read_csv(io.BytesIO(output), dtype=str).id.tolist() == list(map(str, PEOPLE.id))


def test_a_workbook_keeps_any_whole_number_that_a_double_holds(written):
    numbers = (2 ** np.random.default_rng(0).uniform(0, 53, 500)).astype(int) * np.resize([1, -1], 500)
    table = read_bytes(written(pd.DataFrame({"g": "a", "id": numbers}), "xlsx"), "upload")
    assert table.column("id").tolist() == list(map(str, numbers))


ROUNDED = {
    "as Excel shows them": (PEOPLE.id + PEOPLE.index // 100 * 10**10).map("{:.5E}".format),
    "with a comma": PEOPLE.id.map("{:.5E}".format).str.replace(".", ","),
    "as Excel keeps them": PEOPLE.id // 10 * 10,
    "doubles": (PEOPLE.id + 2**60).astype(float),
    "doubles just too long": (PEOPLE.id - FIRST_ID + 2**53).astype(float),
}


@pytest.mark.parametrize("kind", ROUNDED)
def test_ids_that_have_lost_digits_are_refused_as_the_unit(audited, written, kind):
    frame = PEOPLE.assign(id=ROUNDED[kind])
    for content in (frame, frame.to_csv(index=False), frame.to_parquet(), written(frame, "xlsx")):
        with pytest.raises(InputError, match=r"ids in 'id'.*lost their last digits.*--no-unit"):
            audited(content, unit="id")


@pytest.mark.parametrize(
    "ids",
    [
        PEOPLE.id.astype(float),
        PEOPLE.id + 2**60,
        PEOPLE.id.map("{:.18e}".format),
        (PEOPLE.id - FIRST_ID + 100_000).astype(str).replace("100000", "1e+05"),
        (PEOPLE.id - FIRST_ID).map("1e{}".format),
    ],
)
def test_ids_with_all_their_digits_pass(audited, ids):
    for content in (PEOPLE.assign(id=ids), PEOPLE.assign(id=ids).to_csv(index=False)):
        assert audited(content, unit="id").outline.units == 600


def test_ids_in_single_precision_are_told_of(audited, tmp_path):
    frame = PEOPLE.assign(id=np.float32(PEOPLE.id - FIRST_ID + 10**8))
    with pytest.raises(InputError, match="lost their last digits"):
        audited(frame, unit="id")
    frame.to_stata(tmp_path / "written", write_index=False)
    assert "different ids in 'id' may be equal" in audited((tmp_path / "written").read_bytes(), unit="id").notices[0]


def test_an_earlier_audit_of_rounded_ids_still_opens(audited, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(units, "_rounded_id", lambda *_: None)
        audit = audited(PEOPLE.assign(id=ROUNDED["as Excel keeps them"]), unit="id")
        object.__setattr__(audit.table, "groups_by_row", True)
        audit.save(tmp_path / "saved", include_rows=True)
    assert evenhand.load(tmp_path / "saved").outline.units == 60


def ticks(tick, blank, unknown):
    """Of the known, a has 6 ticks in 10 and b has 2. Five more of a are not known."""
    cells = [tick] * 6 + [blank] * 4 + [unknown] * 5 + [tick] * 2 + [blank] * 8
    return pd.DataFrame({"g": ["a"] * 15 + ["b"] * 10, "p": pd.Series(cells, dtype=object)})


TICKED = {"a": (10, 0.6), "b": (10, 0.2)}


@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!", "#REF!", "#SPILL!"])
def test_an_error_in_a_workbook_is_not_a_no(audited, selected, workbook, error):
    def as_errors(book):
        for row in range(12, 17):
            book.active.cell(row, 2).data_type = "e"

    content = workbook(as_errors, people=[["g", "p"], *ticks("Y", None, error).to_numpy().tolist()])
    assert selected(audited(content, blank="no")) == TICKED
    assert selected(audited(ticks("Y", None, "#N/A").to_csv(index=False), blank="no")) == TICKED


def test_a_formula_that_fails_is_not_known_in_any_role(audited, selected):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([["g", "p"], *ticks("Y", None, None).to_numpy().tolist(), ["b", "Y"]]):
            sheet.write_row(row, 0, cells)
        for row, column in [*((row, 1) for row in range(11, 16)), (26, 0)]:
            sheet.write_formula(row, column, '=IF(A1<"t",NA())', None, "#N/A")
    audit = audited(content.getvalue(), blank="no")
    assert (selected(audit), audit.rows["excluded"]) == (TICKED, {"blank prediction": 5, "unknown group": 1})


def test_a_blank_is_no_answer_in_a_workbook_whose_errors_cannot_be_seen():
    path = Path(__file__).with_name("ticks_with_errors.xls")  # ticks("Y", None, "#N/A"), written with xlwt.
    with pytest.raises(InputError, match=r"blank in 'p' cannot count as no.*Save the file as xlsx"):
        evenhand.audit(path, "g", prediction="p", blank="no")
    assert read_bytes(path.read_bytes(), "upload").hides_errors
    assert evenhand.audit(path, "g", prediction="p", blank="unknown").rows["excluded"] == {"blank prediction": 17}


def test_an_error_in_an_open_document_is_not_a_no(audited, selected):
    def cell(word):
        error = ' office:string-value="" calcext:value-type="error"' * (word == "#N/A")
        return f'<table:table-cell office:value-type="string"{error}><text:p>{word}</text:p></table:table-cell>'

    rows = [["g", "p"], *ticks("Y", "", "#N/A").to_numpy()]
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<office:body><table:table table:name="s">{body}</table:table></office:body>')
    assert selected(audited(content.getvalue(), blank="no")) == TICKED


@pytest.mark.parametrize(
    ("kind", "cells", "options"),
    [
        ("sav", (1, None, 9), {"missing_ranges": {"p": [9]}}),
        ("sav", (1, None, -8), {"missing_ranges": {"p": [{"lo": -9, "hi": -1}]}}),
        ("sav", (1, None, 9), {"missing_ranges": {"p": [9]}, "variable_value_labels": {"p": {1: "Yes", 9: "Lost"}}}),
        ("sav", ("Y", "", "Z"), {"missing_ranges": {"p": ["Z"]}}),
        ("dta", (1, None, "a"), {"missing_user_values": {"p": ["a"]}}),
    ],
)
def test_a_code_that_is_declared_missing_is_not_a_no(audited, selected, written, kind, cells, options):
    assert selected(audited(written(ticks(*cells), kind, **options), blank="no")) == TICKED


def test_a_score_with_a_declared_code_is_still_a_number(audited, selected, written):
    content = written(ticks(0.7, 0.123, -9).astype({"p": float}), "sav", missing_ranges={"p": [-9]})
    assert selected(audited(content, score="p", threshold=0.7)) == TICKED


DAYS = {"xport": lambda day: (day - pd.Timestamp("1960")).days, "sav": lambda day: day.timestamp() + 12_219_379_200}


@pytest.mark.parametrize(
    ("kind", "format_", "values", "names"),
    [
        ("dta", "%tm", [720, 721], ("2020-01", "2020-02")),
        ("dta", "%-tmMon_CCYY", [-1, 0], ("1959-12", "1960-01")),
        ("dta", "%tq", [243, 244], ("2020 Q4", "2021 Q1")),
        ("dta", "%th", [121, 122], ("2020 H2", "2021 H1")),
        ("dta", "%tw", [3170, 3171], ("2020-12-16", "2020-12-23")),
        ("dta", "%ty", [2020, 2021], ("2020", "2021")),
        ("dta", "%tdnn/dd/CCYY", [21_916, 21_917], ("2020-01-02", "2020-01-03")),
        ("sav", "MOYR8", ["2020-01-01", "2020-02-01"], ("2020-01", "2020-02")),
        ("sav", "QYR8", ["2020-10-01", "2021-01-01"], ("2020 Q4", "2021 Q1")),
        ("sav", "WKYR10", ["2020-01-08", "2020-01-15"], ("2020-01-08", "2020-01-15")),
        ("xport", "MONYY7.", ["2020-01-17", "2020-02-03"], ("2020-01", "2020-02")),
        ("xport", "YYMMN6.", ["2020-01-17", "2020-02-03"], ("2020-01", "2020-02")),
        ("xport", "YYQ6.", ["2020-11-05", "2021-01-01"], ("2020 Q4", "2021 Q1")),
        ("xport", "YEAR4.", ["2020-11-05", "2021-01-01"], ("2020", "2021")),
    ],
)
def test_periods_are_named_as_periods(audited, written, kind, format_, values, names):
    numbers = [DAYS[kind](pd.Timestamp(value)) if kind in DAYS else value for value in values]
    frame = PEOPLE[["g", "p"]].assign(t=np.repeat([*numbers, np.nan], 400))
    audit = audited(written(frame, kind, variable_format={"t": format_}), time="t")
    assert (audit.data.segments["t"].names, audit.data.segments["t"].sizes.tolist()) == (names, [400, 400])
    assert not any("value labels" in notice for notice in audit.notices)


@pytest.mark.parametrize("spell", [str, str.upper, lambda name: name.replace(" ", ""), lambda name: f" {name}."])
@pytest.mark.parametrize("form", ["frame", "csv", "parquet"])
def test_a_header_is_found_however_it_is_spelled(audited, form, spell):
    rng = np.random.default_rng(0)
    columns = {"Legal Sex": PEOPLE.g, "Age Now": rng.integers(20, 60, 1_200), "Model Score": rng.random(1_200)}
    columns |= {"Did Well": PEOPLE.p, "Staff Id": PEOPLE.id, "Job Family": rng.choice(["x", "y"], 1_200)}
    columns |= {"Hire Date": np.repeat(["2020-01-05 09:00", "2020-02-05 10:00"], 600), "Row Weight": 2}
    frame = pd.DataFrame(columns).rename(columns=spell)
    content = {"frame": frame, "csv": "Staff\n" + frame.to_csv(index=False), "parquet": frame.to_parquet()}[form]
    roles = {"protected": ["legal_sex", "age_now"], "bands": {"age_now": [40]}, "reference": "legal_sex=b"}
    roles |= {"score": "model_score", "threshold": 0.5, "label": "did_well", "unit": "staff_id"}
    audit = audited(content, **roles, segment="job_family", time="hire_date", weight="row_weight")
    assert audit.data.segments[spell("Hire Date").strip()].names == ("2020-01", "2020-02")
    assert (audit.outline.units, audit.data.references) == (600, {spell("Legal Sex").strip(): 1})


def test_a_name_that_fits_two_headers_names_both(audited):
    frame = PEOPLE.assign(**{"Hire Date": "2020", "hire-date": "2021", "q11": "x"})
    for content in (frame, frame.to_csv(index=False)):
        with pytest.raises(InputError, match="could mean 'Hire Date', 'hire-date'"):
            audited(content, time="hire_date")
        with pytest.raises(InputError, match="no column 'q1_1'"):
            audited(content, segment="q1_1")
