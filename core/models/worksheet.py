"""Twins from a worksheet: rows that were drawn at random, and then edited by hand."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import pandas as pd

from ..data.options import Given
from ..data.reading.files import read_bytes, read_frame, read_path
from ..data.reading.frames import as_pandas
from ..data.roles import TableOptions
from ..data.table import Table
from ..data.values import TEXT, spelled_out, texts, tidy
from ..errors import InputError, counted, listing

COLUMNS = ("row", "edit to", "text", "edited text")
_Options = TypeVar("_Options", bound=TableOptions)


def with_worksheet(settings: _Options) -> _Options:
    """The settings with the worksheet's cells in hand."""
    if (source := settings.edited) is None:
        return settings
    name = settings.as_dict()["edited"]
    source = source.content if isinstance(source, Given) else source
    if (frame := as_pandas(source)) is not None:
        sheet = read_frame(frame)
    elif isinstance(source, bytes | str):
        sheet = (
            read_bytes(source, name, wanted=COLUMNS)
            if isinstance(source, bytes)
            else read_path(Path(source), wanted=COLUMNS)
        )
    else:
        raise InputError("Give the worksheet as a file or a DataFrame.")
    try:
        cells = pd.DataFrame({column: texts(sheet.column(column)) for column in COLUMNS}, dtype=TEXT)
    except InputError:
        raise InputError(f"{name} is not a worksheet. Keep its columns {listing(COLUMNS)} as they were.") from None
    return replace(settings, edited=Given(name, cells))


def worksheet_columns(table: Table, settings: TableOptions, notices: list[str]) -> tuple[pd.Series, pd.Series]:
    """For each row of the table its twin, and the group that it was edited to."""
    sheet = settings.edited.content.set_index(settings.edited.content.row.map(tidy))
    column = table.column(str(settings.text))
    breaks = spelled_out(column).astype(TEXT).fillna("").str.count(r"\r\n?|\n").to_numpy(int)
    mismatches = []
    # Worksheets of earlier releases have the line of the file on which each row starts.
    for numbers in (table.frame.index, table.frame.index + (breaks.cumsum() - breaks)):
        lines = numbers.astype(str)
        originals = pd.Series(texts(column), lines).reindex(sheet.index)
        differs = sheet.index.duplicated() | (originals.fillna("").map(_letters) != sheet.text.map(_letters)).to_numpy()
        if not differs.any():
            break
        mismatches.append(sheet.index[differs])
    else:
        raise InputError(
            f"Row {listing(min(mismatches, key=len), 3, quote=False)} of the worksheet is repeated, or does not have "
            "the table's text. Give the table that it was drawn from, and change only the column 'edited text'."
        )
    if not (is_done := sheet["edited text"] != "").any():
        raise InputError("The worksheet is not filled in. Write each edit in the column 'edited text'.")
    if not is_done.all():
        notices.append(
            f"The worksheet has no edit for {counted(int((~is_done).sum()))}. Stopping early does no harm, but "
            "skipping the hard ones makes the rest no random sample."
        )
    # The mark that keeps a spreadsheet from running a text is copied along with it.
    marked = sheet.text.str.startswith("'") & ~originals.str.startswith("'")
    edited = sheet["edited text"].mask(marked, sheet["edited text"].str.removeprefix("'"))
    same = is_done & (edited.map(_letters) == originals.map(_letters))
    if same.sum() > is_done.sum() / 2:
        raise InputError(
            f"{same.sum():,} of the worksheet's {is_done.sum():,} edits are the same as their texts. "
            "Edit each to the group in 'edit to', and leave those that you have not reached blank."
        )
    return edited.reindex(lines), sheet["edit to"].reindex(lines)


def _letters(text: str) -> str:
    """Only the letters and digits, since a spreadsheet may change the spaces and the quotes."""
    return re.sub(r"\W", "", text)
