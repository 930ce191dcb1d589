"""Rows of a spreadsheet that sum up other rows, and so are not people."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .values import NOT_AVAILABLE, fold

_CLOSING = r"totals?|sum|average|mean|count|overall|gesamt|summe|totale|totaal|合计|合計"
_RUNNING = r"(?:sub|grand)[ -]?totals?"
_CAPTION = rf"(?i)^\s*(?:{_CLOSING}|{_RUNNING}|.+ total)\s*:?\s*$"
_LEADING_COLUMNS = 5
_LAST_ROWS = 5


def total_lines(frame: pd.DataFrame) -> list[int]:
    """Rows with a caption such as Total or Subtotal in their first filled cell, and only figures after it.

    A bare Total could be a value, as in a column of disability. It counts as a caption only among the last rows,
    and only if no other row has it.
    """
    lines = set()
    for position in range(min(frame.shape[1], _LEADING_COLUMNS)):
        column = frame.iloc[:, position]
        captioned = pc.match_substring_regex(pa.array(column), _CAPTION).to_numpy(zero_copy_only=False)
        captions = column[captioned].str.strip(" :").str.casefold()
        if captions.empty:
            continue
        running = captions.str.fullmatch(_RUNNING)
        alone = ~captions.duplicated(keep=False)
        closing = alone & captions.str.fullmatch(_CLOSING) & captions.index.isin(frame.index[-_LAST_ROWS:])
        of_a_value = captions.str.endswith(" total") & alone
        if of_a_value.any():  # Excel's own subtotals: "Female Total".
            of_a_value &= captions.str.removesuffix(" total").isin(column.str.strip().str.casefold().unique())
        rows = frame.loc[captions.index[running | closing | of_a_value]]
        for line, cells in zip(rows.index, rows.to_numpy(), strict=True):
            if not "".join(cells[:position]).strip() and all(map(_is_figure, cells[position + 1 :])):
                lines.add(line)
    return sorted(lines)


def _is_figure(cell: str) -> bool:
    return fold(cell) in NOT_AVAILABLE or bool(re.fullmatch(r"[-+−\d\s.,'’%$€£¥()]*(?:[eE][-+]?\d+)?", cell))
