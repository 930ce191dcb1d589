"""Records of text cells to a table: find the header, and count the rows that do not fit under it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

import pyarrow as pa

from .. import limits
from ..errors import InputError, counted, listing
from .table import Table
from .totals import total_lines
from .values import fold

Record = tuple[int, list[str]]
"""A line number and the cells that start on it."""

SAMPLE = 200
_CELLS_IN_A_BATCH = 200_000


def _extent(cells: list[str]) -> int:
    return max((position + 1 for position, cell in enumerate(cells) if cell.strip()), default=0)


def _margin(cells: list[str]) -> int:
    return next(position for position, cell in enumerate(cells) if cell.strip())


def commonest(values: Iterable[int]) -> int:
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value))


def names_all(cells: list[str], wanted: Collection[str]) -> bool:
    return bool(wanted) and {fold(name) for name in wanted} <= {fold(cell) for cell in cells}


def _header_position(sample: list[Record], wanted: Collection[str]) -> int:
    """The first record that names the wanted columns or, failing that, is as wide as the data and mostly filled."""
    rows = [cells for _, cells in sample]
    named = (position for position, cells in enumerate(rows) if names_all(cells, wanted))
    usual, margin = commonest(map(_extent, rows)), min(map(_margin, rows[len(rows) // 2 :]))
    wide = (
        position
        for position, cells in enumerate(rows)
        if _extent(cells) >= usual and 2 * sum(bool(cell.strip()) for cell in cells) > _extent(cells) - margin
    )
    return next(chain(named, wide), 0)


def table_of(records: Iterable[Record], wanted: Collection[str] = ()) -> Table:
    """The table in `records`. Empty rows are not rows. Columns keep the header's names, even repeated ones."""
    filled: Iterator[Record] = (record for record in records if any(map(str.strip, record[1])))
    sample = []
    for record in islice(filled, SAMPLE):
        limits.check_shape(1, _extent(record[1]))
        sample.append(record)
    if not sample:
        raise InputError("The file is empty. Choose a table with a header and at least one row.")
    start = _header_position(sample, wanted)
    header_line, header = sample[start]
    body = sample[start + 1 :]
    # A separator may trail the header, the rows or both. Any other difference in width could be a shifted row.
    usual = commonest(len(cells) for _, cells in body) if body else len(header)
    named, full = _extent(header), len(header)
    width = usual if named <= usual < full else full
    header = header[:width]
    limits.check_shape(1, width)

    def fits(cells: list[str]) -> bool:
        if len(cells) == usual:
            return usual == width or (usual > width and _extent(cells) <= width)
        return len(cells) == full and (_extent(cells) == width if usual > full else _extent(cells) <= width)

    batches: list[list[pa.Array]] = []
    batch: list[list[str]] = []
    lines: list[int] = []
    misfits: list[int] = []
    repeats = 0
    for line, cells in chain(body, filled):
        if not len(cells) == width == usual:
            if not fits(cells):
                misfits.append(line)
                continue
            cells = cells[:width]
        if cells[1:] == header[1:] and fold(cells[0]) == fold(header[0]):
            repeats += 1
            continue
        lines.append(line)
        batch.append(cells)
        if len(batch) * width >= _CELLS_IN_A_BATCH:
            batches.append(_columns(batch))
            batch = []
    if batch:
        batches.append(_columns(batch))
    if len(misfits) > len(lines):
        raise InputError(
            f"Most rows do not have the {width} cells of the header on line {header_line}, starting with line "
            f"{misfits[0]}. Give every column a name, and put quotes around cells that contain the separator."
        )

    columns = [pa.chunked_array([part[position] for part in batches], pa.large_string()) for position in range(width)]
    frame = pa.table(columns, names=[str(position) for position in range(width)]).to_pandas()
    frame.columns, frame.index = header, lines
    notices = []
    if totals := total_lines(frame):
        frame = frame.drop(index=totals)
        notices.append(f"Left out {counted(len(totals))} of totals: line {listing(totals, quote=False)}.")
    if start:
        notices.append(
            f"The header is on line {header_line}; the {counted(start, 'line')} of text above it went unread."
        )
    if misfits:
        notices.append(
            f"Left out {counted(len(misfits))} without the header's {width} cells: "
            f"line {listing(misfits, quote=False)}."
        )
    if repeats:
        notices.append(f"Left out {counted(repeats)} in which the header is repeated.")
    unreadable = {"too many or too few cells": len(misfits), "a repeat of the header": repeats, "totals": len(totals)}
    return Table(frame, notices=tuple(notices), unreadable={why: count for why, count in unreadable.items() if count})


def _columns(rows: list[list[str]]) -> list[pa.Array]:
    return [pa.array(column, pa.large_string()) for column in zip(*rows, strict=True)]
