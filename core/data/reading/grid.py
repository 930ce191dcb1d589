"""Records of text cells to a table: find the header, and count the rows that do not fit under it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError, counted, listing
from .. import limits
from ..table import Table, matching
from ..values import fold
from .columns import Store
from .totals import Totals

Record = tuple[int, list[str]]
"""A row's number, as a spreadsheet shows it, and its cells."""


@dataclass(frozen=True, eq=False)
class Run:
    """Many records of one width, by column. None comes before the first `SAMPLE` records that have content."""

    lines: np.ndarray
    cells: pa.Table

    def records(self, rows: np.ndarray) -> Iterator[Record]:
        columns = (column.to_pylist() for column in self.cells.take(rows).columns)
        return zip(self.lines[rows].tolist(), map(list, zip(*columns, strict=True)), strict=True)

    def without(self, lines: Collection[int]) -> "Run":
        if not lines:
            return self
        kept = ~np.isin(self.lines, list(lines))
        return Run(self.lines[kept], self.cells.filter(kept))


RAGGED = "too many or too few cells"
SAMPLE = 200
_CELLS_IN_A_BATCH = 200_000
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))


def _extent(cells: list[str]) -> int:
    return max((position + 1 for position, cell in enumerate(cells) if cell.strip()), default=0)


def _margin(cells: list[str]) -> int:
    return next(position for position, cell in enumerate(cells) if cell.strip())


def commonest(values: Iterable[int]) -> int:
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value))


def names_all(cells: list[str], wanted: Collection[str]) -> bool:
    return bool(wanted) and all(matching(name, cells) for name in wanted)


def header_position(rows: list[list[str]], wanted: Collection[str]) -> int:
    """The first record that names the wanted columns or, failing that, is as wide as the data and mostly filled."""
    named = (position for position, cells in enumerate(rows) if names_all(cells, wanted))
    usual, margin = commonest(map(_extent, rows)), min(map(_margin, rows[len(rows) // 2 :]))
    wide = (
        position
        for position, cells in enumerate(rows)
        if _extent(cells) >= usual and 2 * sum(bool(cell.strip()) for cell in cells) > _extent(cells) - margin
    )
    return next(chain(named, wide), 0)


def is_filled(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


class _Grid:
    """One pass over the records. Empty rows are not rows."""

    def __init__(self, records: Iterable[Record | Run], wanted: Collection[str]) -> None:
        filled = (item for item in records if isinstance(item, Run) or is_filled(item[1]))
        sample: list[Record] = []
        for record in islice(filled, SAMPLE):
            assert not isinstance(record, Run)
            limits.check_shape(1, _extent(record[1]))
            sample.append(record)
        if not sample:
            raise InputError("The file is empty. Choose a table with a header and at least one row.")
        self.start = header_position([cells for _, cells in sample], wanted)
        self.header_line, header = sample[self.start]
        body = sample[self.start + 1 :]
        # A separator may trail the header, the rows or both. Any other difference in width could be a shifted row.
        self._usual = commonest(len(cells) for _, cells in body) if body else len(header)
        self._full = len(header)
        self.width = self._usual if _extent(header) <= self._usual < self._full else self._full
        self.header = header[: self.width]
        limits.check_shape(1, self.width)
        self._body: Iterator[Record | Run] = chain(body, filled)
        self.misfits: list[int] = []
        self.repeats = 0

    def runs(self) -> Iterator[Run]:
        """The rows under the header, at its width."""
        batch: list[Record] = []
        for item in self._body:
            if batch and (isinstance(item, Run) or len(batch) * self.width >= _CELLS_IN_A_BATCH):
                yield _run_of(batch)
                batch = []
            if not isinstance(item, Run):
                if self._admits(*item):
                    batch.append(item if len(item[1]) == self.width else (item[0], item[1][: self.width]))
                continue
            doubtful = item.records(self._suspect_rows(item.cells))
            run = item.without(
                [line for line, cells in doubtful if not (is_filled(cells) and self._admits(line, cells))]
            )
            if len(run.lines):
                yield Run(run.lines, run.cells.select(range(self.width)))
        if batch:
            yield _run_of(batch)

    def _admits(self, line: int, cells: list[str]) -> bool:
        if not len(cells) == self.width == self._usual and not self._fits(cells):
            self.misfits.append(line)
            return False
        if cells[1 : self.width] == self.header[1:] and fold(cells[0]) == fold(self.header[0]):
            self.repeats += 1
            return False
        return True

    def _fits(self, cells: list[str]) -> bool:
        usual, width, full = self._usual, self.width, self._full
        if len(cells) == usual:
            return usual == width or (usual > width and _extent(cells) <= width)
        return len(cells) == full and (_extent(cells) == width if usual > full else _extent(cells) <= width)

    def _suspect_rows(self, cells: pa.Table) -> np.ndarray:
        """The rows of a run that could be empty, too wide or the header. Only they need a look one by one."""
        if cells.num_columns != self._usual or self.width < 2:
            return np.arange(len(cells))
        is_suspect = pc.equal(cells[self.width - 1], self.header[-1])
        for column in cells.columns[self.width :]:
            is_suspect = pc.or_(is_suspect, pc.not_equal(column, ""))
        empty = np.arange(len(cells))
        for position, column in enumerate(cells.columns):
            if len(empty):
                candidates = column.take(empty) if position else column
                empty = empty[pc.equal(pc.utf8_trim(candidates, _SPACES), "").to_numpy()]
        return np.union1d(np.flatnonzero(is_suspect.to_numpy()), empty)


def _run_of(batch: list[Record]) -> Run:
    lines, rows = zip(*batch, strict=True)
    columns = [pa.array(column, pa.large_string()) for column in zip(*rows, strict=True)]
    return Run(np.array(lines), pa.table(columns, names=list(map(str, range(len(columns))))))


def table_of(records: Callable[[], Iterable[Record | Run]], wanted: Collection[str], store: Store) -> Table:
    """Put the rows into `store`, and say what was left out. A table with totals is read again, without them."""
    grid, detector, rows = _Grid(records(), wanted), Totals(), 0
    store.start(grid.header)
    for run in grid.runs():
        detector.see(run.cells, run.lines)
        store.add(run.cells, run.lines)
        rows += len(run.lines)
    misfits, repeats, width = grid.misfits, grid.repeats, grid.width
    if len(misfits) > rows:
        raise InputError(
            f"Most rows do not have the {width} cells of the header in row {grid.header_line}, starting with row "
            f"{misfits[0]}. Give every column a name, and put quotes around cells that contain the separator."
        )

    notices = []
    if totals := detector.lines(lambda: (run.cells for run in _Grid(records(), wanted).runs())):
        store.start(grid.header)
        for run in _Grid(records(), wanted).runs():
            if len((rest := run.without(totals)).lines):
                store.add(rest.cells, rest.lines)
        notices.append(f"Left out {counted(len(totals))} of totals: row {listing(totals, quote=False)}.")
    if grid.start:
        notices.append(
            f"The header is in row {grid.header_line}; the {counted(grid.start)} of text above it went unread."
        )
    if misfits:
        notices.append(
            f"Left out {counted(len(misfits))} without the header's {width} cells: row {listing(misfits, quote=False)}."
        )
    if repeats:
        notices.append(f"Left out {counted(repeats)} in which the header is repeated.")
    unreadable = {RAGGED: len(misfits), "a repeat of the header": repeats, "totals": len(totals)}
    return Table(notices=tuple(notices), unreadable={why: count for why, count in unreadable.items() if count})
