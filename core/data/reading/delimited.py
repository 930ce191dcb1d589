"""CSV and its relatives."""

import csv
import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...errors import InputError, listing
from .. import limits
from ..table import Table
from .columns import Store, title_of
from .grid import SAMPLE, Record, Run, commonest, header_position, is_filled, names_all, table_of

csv.field_size_limit(2**31 - 1)
_SEPARATORS = ",;\t|"
_LONGEST_SPLIT = 2**26

Blocks = Callable[[], Iterator[str]]
"""Gives a file's text from its start, in blocks that end where a line does."""


def read_delimited(start: str, blocks: Blocks, wanted: Collection[str], store: Store) -> Table:
    # csv.Sniffer is misled by a title above the header and by commas in prose, so each separator is tried instead.
    separator = max(_SEPARATORS, key=lambda candidate: _separator_fit(start, candidate, wanted))
    doubtful: dict[int, None] = {}
    try:
        table = table_of(lambda: _records(blocks(), separator, doubtful), wanted, store)
        unquoted = separator == "\t" and bool(doubtful) and _plain_grid(blocks())
    except _BadQuotes:
        if not (unquoted := separator == "\t"):
            raise
    if unquoted:  # Plain TSV has no quoting: there a quotation mark is part of the text.
        table = table_of(lambda: _records(blocks(), separator, {}, quoted=False), wanted, store)
    notices = table.notices
    if doubtful:
        reading = "as rows" if unquoted else "as one cell"
        notices += (
            f"A quoted cell that starts on line {listing(doubtful, quote=False)} runs over lines that look like rows "
            f"of their own. They were read {reading}; if that is wrong, check the quotation marks.",
        )
    indented = frozenset() if unquoted else _indented(start, separator, wanted)
    return replace(table, notices=notices, decimal="point" if separator == "," else None, indented=indented)


def _indented(start: str, separator: str, wanted: Collection[str]) -> frozenset[str]:
    if not (rows := list(islice(filter(is_filled, csv.reader(_lines(start), delimiter=separator)), SAMPLE))):
        return frozenset()
    return frozenset(
        title_of(title)
        for title, *cells in zip_longest(*rows[header_position(rows, wanted) :], fillvalue="")
        if 2 * sum(cell.startswith(" ") for cell in cells) > sum(map(bool, cells))
    )


class _BadQuotes(InputError):
    def __init__(self, line: int) -> None:
        super().__init__(
            f"The row that starts on line {line} has a quotation mark that is not closed at the end of its cell. "
            "Close it, and double any quotation mark inside a quoted cell."
        )


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n", text))


def _plain_grid(blocks: Iterable[str]) -> bool:
    widths = set()
    for text in blocks:
        widths |= {line.count("\t") for line in _lines(text) if line.strip()}
        if '""' in text or len(widths) > 1:
            return False
    return True


def _lenient(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _records(
    blocks: Iterator[str], separator: str, doubtful: dict[int, None], quoted: bool = True
) -> Iterator[Record | Run]:
    """The records, numbered as a spreadsheet would: a cell with line breaks stays in one row.

    Adds to `doubtful` the lines on which a pair of stray quotation marks may have joined several rows.
    """
    ahead: deque[str] = deque()
    consumed: list[str] = []

    def lines() -> Iterator[str]:
        spanned = 0
        while True:
            spanned = spanned if consumed else 0
            if not ahead:  # A quoted cell runs on into the next block.
                ahead.extend(_lines(text := next(blocks, "")))
                limits.check_size(spanned := spanned + len(text))
            if not ahead:
                return
            consumed.append(ahead.popleft())
            yield consumed[-1]

    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=quoted, strict=True, quoting=quoting)
    line, breaks_in_cells, filled = 1, 0, 0
    for text in blocks:
        if text.isspace():
            line += _line_count(text)
            continue
        if filled >= SAMPLE and (columns := _split(text, separator, quoted)) is not None:
            yield Run(np.arange(line, line + len(columns)) - breaks_in_cells, columns)
            line += len(columns)
            continue
        ahead.extend(_lines(text))
        while ahead:
            try:
                cells = next(reader)
            except csv.Error:
                # Text after a closing mark, such as padding, does no harm while every mark closes on its own line.
                if separator == "\t" or len(consumed) > 1 or consumed[0].count('"') % 2:
                    raise _BadQuotes(line) from None
                cells = next(_lenient(consumed, separator))
            if len(consumed) > 1 and all(0 < part.count(separator) == len(cells) - 1 for part in consumed):
                doubtful[line] = None
            filled += filled < SAMPLE and is_filled(cells)
            yield line - breaks_in_cells, cells
            line += len(consumed)
            breaks_in_cells += len(consumed) - 1
            consumed.clear()


def _line_count(text: str) -> int:
    returns = text.count("\r") - text.count("\r\n") if "\r" in text else 0
    return text.count("\n") + returns + (not text.endswith(("\r", "\n")))


def _split(text: str, separator: str, quoted: bool) -> pa.Table | None:
    """A block's cells from Arrow's parser, where they can only be those that `csv` would give, far more slowly.

    That is so if every line is a row of one width, and any quotation marks enclose whole cells.
    """
    if len(text) > _LONGEST_SPLIT or text.startswith("\ufeff") or "\0" in text:
        return None
    if quoted and '"' in text:
        cell = rf'''(?:"(?:(?:[^" \r\n]|"")(?:[^"\r\n]|"")*)?"|[^"{separator}\r\n]*)'''
        if not pc.match_substring_regex(text, rf"\A(?:{cell}[{separator}\r\n])*{cell}\z").as_py():
            return None
    width = len(next(csv.reader(_lines(text), delimiter=separator, quotechar='"' if quoted else None)))
    if not 0 < width <= limits.COLUMNS:
        return None
    names, data = list(map(str, range(width))), text.encode()
    try:
        cells = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=separator, quote_char='"' if quoted else False, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if quoted and pc.match_substring_regex(text, rf"(?:\A|[{separator}\r\n]) ").as_py():
        cells = pa.table([pc.ascii_ltrim(column, " ") for column in cells.columns], names=names)
    return cells


def _separator_fit(text: str, separator: str, wanted: Collection[str]) -> tuple[bool, int, int]:
    """Whether the separator reveals the wanted names, how many rows it gives the same width, and that width."""
    rows = [cells for cells in islice(filter(None, _lenient(_lines(text), separator)), SAMPLE) if len(cells) > 1]
    if not rows:
        return False, 0, 0
    widths = [len(cells) for cells in rows]
    usual = commonest(widths)
    return any(names_all(cells, wanted) for cells in rows), widths.count(usual), usual
