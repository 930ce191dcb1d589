"""Excel workbooks: choose the sheet, and read its cells as they are shown."""

import io
import re
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import replace

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ...errors import InputError, counted, listing
from .. import limits
from ..table import Table
from ..values import fold
from .columns import Store
from .grid import SAMPLE, Record, names_all, table_of
from .workbook_cells import with_hidden_parts_written

_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)([0-9]+)""")
_EMPTY = re.compile(rb"<((?:\w+:)?(?:c|row))\s[^<>]*(?:/>|>\s*</\1>)")
_STRING_COUNT = re.compile(rb"""uniqueCount\s*=\s*["']([0-9]+)""")


class SheetNeeded(InputError):
    """A workbook has several sheets, and nothing says which to read."""

    def __init__(self, problem: str, sheets: list[str]) -> None:
        super().__init__(f"{problem} Choose one of {listing(sheets, 30)} (--sheet).")
        self.sheets = sheets


def read_workbook(data: bytes, sheet: str | None, wanted: Collection[str], store: Store) -> Table:
    is_binary = not data.startswith(b"PK")  # An xls. An xlsb is a zip of binary parts.
    if not is_binary:
        _check_extent(archive := zipfile.ZipFile(io.BytesIO(data)))
        is_binary = any(name.endswith("workbook.bin") for name in archive.namelist())
        data = with_hidden_parts_written(archive) or data
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    chosen = _named_sheet(book, sheet) if sheet is not None else _only_sheet(book, wanted)
    spans = [(start, end) for start, end in chosen.merged_cell_ranges or () if end[0] > start[0]]
    table = table_of(lambda: _records(chosen, spans), wanted, store)
    notices = []
    if sheet is None and len(book.sheet_names) > 1:
        notices.append(f"Of the workbook's {len(book.sheet_names)} sheets, only '{chosen.name}' was read.")
    if spans:
        notices.append(f"A cell that is merged over several rows counts in each ({counted(len(spans), 'such cell')}).")
    return replace(table, notices=(*notices, *table.notices), hides_errors=is_binary)


def _check_extent(archive: zipfile.ZipFile) -> None:
    """Calamine reserves memory for the whole rectangle that a sheet spans, and ends the process if it gets none.

    It passes over cells that have only a format. Telling those apart is slow, so that waits until it matters.
    """
    remedy = "Delete any stray cell far from the table, or save the sheet as CSV."
    for member in archive.infolist():
        if _extent(archive, member, False) > limits.SHEET_CELLS:
            limits.check(_extent(archive, member, True), limits.SHEET_CELLS, "cells in the area of a sheet", remedy)


def _extent(archive: zipfile.ZipFile, member: zipfile.ZipInfo, only_filled: bool) -> int:
    rows = columns = strings = 0
    with archive.open(member) as part:
        rest = b""
        while chunk := rest + (read := part.read(2**22)):
            chunk = _EMPTY.sub(b"", _EMPTY.sub(b"", chunk)) if only_filled else chunk  # Cells, and then their rows.
            # The last row may be cut short, and waits for the rest of it.
            end = max(chunk.rfind(b"row>"), len(chunk) - 2**21, 0) if read else len(chunk)
            chunk, rest = chunk[:end], chunk[end:]
            if addresses := _ADDRESS.findall(chunk):
                letters, digits = map(set, zip(*addresses, strict=True))
                columns = max(columns, *map(_column_number, letters))
                rows = max(rows, *(int(number[:15]) for number in digits))
            strings = max([strings, *(int(count[:15]) for count in _STRING_COUNT.findall(chunk))])
    return max(rows * columns, strings)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[:8].upper())))


def _named_sheet(book: CalamineWorkbook, sheet: str) -> CalamineSheet:
    names = [name for name in book.sheet_names if fold(name) == fold(sheet)]
    if not names:
        raise SheetNeeded(f"The workbook has no sheet '{sheet}'.", book.sheet_names)
    return book.get_sheet_by_name(sheet if sheet in names else names[0])


def _only_sheet(book: CalamineWorkbook, wanted: Collection[str]) -> CalamineSheet:
    """The one visible sheet with cells or, of several, the one that has the wanted columns."""
    filled, fitting = [], []
    for metadata in book.sheets_metadata:
        if metadata.typ == SheetTypeEnum.WorkSheet and metadata.visible == SheetVisibleEnum.Visible:
            sheet = book.get_sheet_by_name(metadata.name)
            if sheet.height:
                filled.append(metadata.name)
                if any(names_all(cells, wanted) for _, cells in _records(sheet, [], SAMPLE)):
                    fitting.append(metadata.name)
    if len(names := fitting or filled) > 1:
        raise SheetNeeded(f"The workbook has {len(filled)} sheets.", filled)
    if not names:
        raise InputError("The workbook has no visible sheet with cells. Choose one with a header and rows.")
    return sheet if sheet.name == names[0] else book.get_sheet_by_name(names[0])


def _records(
    sheet: CalamineSheet, spans: list[tuple[tuple[int, int], tuple[int, int]]], most: int | None = None
) -> Iterator[Record]:
    rows = sheet.to_python(nrows=most)
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in spans:
        if 0 <= first - top < len(rows) and 0 <= column - left < len(rows[0]):
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return ((line, [_shown(cell) for cell in row]) for line, row in enumerate(rows, top + 1))


def _shown(cell: object) -> str:
    """Excel shows 15 digits, so a formula's 0.7999999999999999 is 0.8. A whole number may be an id, and keeps all."""
    if not isinstance(cell, float):
        return str(cell)
    return str(int(cell)) if cell.is_integer() and abs(cell) < 2**53 else f"{cell:.15g}"
