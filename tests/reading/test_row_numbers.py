"""A row's number is the one that a spreadsheet shows for it."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.analyses.counterfactuals.pair_blocks import listed, pair_rows
from evenhand.data.reading.files import read_bytes
from evenhand.models.worksheet import with_worksheet, worksheet_columns
from evenhand.settings import Settings


def sheet(seed, n_rows):
    """A title, empty rows, and cells with line breaks. The column `at` has each row's place in the sheet."""
    rng, rows = np.random.default_rng(seed), [["Hires"], [], ["at", "g", "y", "p", "note"]]
    for position in range(n_rows):
        is_early = position < 300  # Later blocks of the file are plain, and take the fast reader.
        rows += [[]] * int(is_early and rng.random() < 0.05)
        note = "first\nsecond\r\nthird" if is_early and rng.random() < 0.2 else "plain " * 10
        rows.append([f"r{len(rows) + 1}", *rng.integers(2, size=3).tolist(), note])
    return rows


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode()


def as_excel(rows):
    pd.DataFrame([row + [None] * (5 - len(row)) for row in rows]).to_excel(
        content := io.BytesIO(), header=False, index=False
    )
    return content.getvalue()


@pytest.mark.parametrize(("written", "n_rows"), [(as_csv, 50), (as_csv, 40_000), (as_excel, 50)])
def test_titles_and_empty_rows_count_and_line_breaks_in_a_cell_do_not(written, n_rows):
    frame = read_bytes(written(sheet(n_rows, n_rows)), "hires").frame
    assert [f"r{number}" for number in frame.index] == frame["at"].tolist()


def test_a_pairs_list_has_those_numbers(tmp_path):
    (path := tmp_path / "hires.csv").write_bytes(as_csv(rows := sheet(0, 200)))
    audit = evenhand.audit(path, "g", label="y", prediction="p")
    pair = listed(audit).iloc[0]
    cells = [int(pair.source), int(pair.true), int(pair.predicted)]
    assert pair_rows(audit, pair).Row.tolist() == [number for number, row in enumerate(rows, 1) if row[1:4] == cells]


@pytest.mark.parametrize("number", [3, 4])
def test_a_worksheet_may_have_the_row_or_the_line_of_the_file(number):
    table = read_bytes(b'g,text\nf,"She is\nhere"\nm,He left\n', "a.csv")
    edits = pd.DataFrame({"row": [number], "edit to": "f", "text": "He left", "edited text": "She left"})
    twins, _ = worksheet_columns(table, with_worksheet(Settings(text="text", protected=("g",), edited=edits)), [])
    assert twins.fillna("").tolist() == ["", "She left"]
