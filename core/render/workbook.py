"""Tables to an xlsx workbook. Text is written as text, so no cell is ever a formula or a link."""

import io
import math
from collections.abc import Mapping
from datetime import date, datetime, time
from typing import Any

import pandas as pd
import xlsxwriter

from .safe_text import spelled

_MOST_ROWS, _MOST_LETTERS, _LONGEST_NAME, _WIDEST = 1_048_575, 32_767, 31, 70
_CUT = " [cut short; the JSON has it all]"


def workbook(tables: Mapping[str, pd.DataFrame], dated: date) -> bytes:
    """A sheet for each table, or several if it has more rows than one holds. An undefined figure is an empty cell."""
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True}) as book:
        book.set_properties({"created": datetime.combine(dated, time())})
        bold = book.add_format({"bold": True})
        for name, table in tables.items():
            for number, start in enumerate(range(0, max(len(table), 1), _MOST_ROWS), 1):
                ending = f" {number}" if number > 1 else ""
                sheet = book.add_worksheet(name[: _LONGEST_NAME - len(ending)] + ending)
                part = table[start:][:_MOST_ROWS]
                sheet.freeze_panes(1, 0)
                sheet.autofilter(0, 0, len(part), max(part.shape[1] - 1, 0))
                for column, (title, cells) in enumerate(part.items()):
                    sheet.write_string(0, column, _text(title), bold)
                    lengths = [_write(sheet, row, column, cell) for row, cell in enumerate(cells.tolist(), 1)]
                    sheet.set_column(column, column, min(max(len(str(title)) + 2, *lengths, 8) + 2, _WIDEST))
    return out.getvalue()


def _write(sheet: Any, row: int, column: int, cell: Any) -> int:
    """Write a cell, and return the length of its text, or 0 if it is not text."""
    cell = "; ".join(map(str, cell)) if isinstance(cell, list | tuple) else getattr(cell, "item", lambda: cell)()
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif isinstance(cell, int | float) and math.isfinite(cell):
        sheet.write_number(row, column, cell)
    elif not (isinstance(cell, float) or pd.isna(cell)):
        sheet.write_string(row, column, text := _text(cell))
        return len(text)
    return 0


def _text(cell: object) -> str:
    text = spelled(str(cell)[: 2 * _MOST_LETTERS + 1])
    text = text if len(text) <= _MOST_LETTERS else text[: _MOST_LETTERS - len(_CUT)] + _CUT
    # XlsxWriter takes a text between these tags for its own markup.
    return text + " " if text.startswith("<r>") and text.endswith("</r>") else text
