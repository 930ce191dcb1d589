"""Rows of a spreadsheet that sum up other rows, and so are not people."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..values import NOT_AVAILABLE, fold

_CLOSING = r"totals?|sum|average|mean|count|overall|gesamt|summe|totale|totaal|合计|合計"
_RUNNING = r"(?:sub|grand)[ -]?totals?"
_CAPTION = rf"(?i)^\s*(?:{_CLOSING}|{_RUNNING}|.+ total)\s*:?\s*$"
_LEADING_COLUMNS = 5
_LAST_ROWS = 5


class Totals:
    """Rows with a caption such as Total or Subtotal in their first filled cell, and only figures after it.

    A bare Total could be a value, as in a column of disability. It counts as a caption only among the last rows,
    and only if no other row has it.
    """

    def __init__(self) -> None:
        self._uses: Counter[tuple[int, str]] = Counter()
        self._candidates: list[tuple[int, str, int]] = []
        self._last: list[int] = []

    def see(self, cells: pa.Table, lines: np.ndarray) -> None:
        self._last = [*self._last, *lines[-_LAST_ROWS:].tolist()][-_LAST_ROWS:]
        for position in range(min(cells.num_columns, _LEADING_COLUMNS)):
            column = cells[position].combine_chunks()
            joined = pc.binary_join(pa.ListArray.from_arrays([0, len(column)], column), pa.scalar("", column.type))
            if not pc.match_substring_regex(joined, f"(?i){_CLOSING}")[0].as_py():  # One search spares one a cell.
                continue
            rows = pc.indices_nonzero(pc.match_substring_regex(column, _CAPTION))
            for row, cell in zip(rows.to_pylist(), column.take(rows).to_pylist(), strict=True):
                caption = cell.strip(" :").casefold()
                self._uses[position, caption] += 1
                if self._uses[position, caption] == 1 or re.fullmatch(_RUNNING, caption):
                    row_cells = [other[row].as_py() for other in cells.columns]
                    if not "".join(row_cells[:position]).strip() and all(map(_is_figure, row_cells[position + 1 :])):
                        self._candidates.append((position, caption, int(lines[row])))

    def lines(self, again: Callable[[], Iterable[pa.Table]]) -> list[int]:
        """The lines of totals. `again` gives the cells once more, to match "Female Total" to a value "Female"."""
        lines, undecided = set(), []
        for position, caption, line in self._candidates:
            alone = self._uses[position, caption] == 1
            if re.fullmatch(_RUNNING, caption) or (alone and re.fullmatch(_CLOSING, caption) and line in self._last):
                lines.add(line)
            elif alone and caption.endswith(" total"):
                undecided.append((position, caption.removesuffix(" total"), line))
        for cells in again() if undecided else ():
            values = {
                position: {cell.strip().casefold() for cell in cells[position].unique().to_pylist()}
                for position in {entry[0] for entry in undecided}
            }
            lines |= {line for position, value, line in undecided if value in values[position]}
        return sorted(lines)


def _is_figure(cell: str) -> bool:
    return fold(cell) in NOT_AVAILABLE or bool(re.fullmatch(r"[-+−\d\s.,'’%$€£¥()]*(?:[eE][-+]?\d+)?", cell))
