"""CSV and its relatives."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import islice

from ..errors import InputError, listing
from .grid import SAMPLE, Record, commonest, names_all, table_of
from .table import Table

csv.field_size_limit(2**31 - 1)
_SEPARATORS = ",;\t|"


def read_delimited(text: str, wanted: Collection[str] = ()) -> Table:
    # csv.Sniffer is misled by a title above the header and by commas in prose, so each separator is tried instead.
    separator = max(_SEPARATORS, key=lambda candidate: _fit(text[:1_000_000], candidate, wanted))
    doubtful: list[int] = []
    try:
        table = table_of(_records(text, separator, doubtful), wanted)
        unquoted = separator == "\t" and bool(doubtful) and _plain_grid(text)
    except _BadQuotes:
        if not (unquoted := separator == "\t"):
            raise
    if unquoted:  # Plain TSV has no quoting: there a quotation mark is part of the text.
        table = table_of(enumerate(csv.reader(_lines(text), delimiter="\t", quoting=csv.QUOTE_NONE), 1), wanted)
    notices = table.notices
    if doubtful:
        reading = "as rows" if unquoted else "as one cell"
        notices += (
            f"A quoted cell that starts on line {listing(doubtful, quote=False)} runs over lines that look like rows "
            f"of their own. They were read {reading}; if that is wrong, check the quotation marks.",
        )
    return replace(table, notices=notices, decimal="point" if separator == "," else None)


class _BadQuotes(InputError):
    def __init__(self, line: int) -> None:
        super().__init__(
            f"The row that starts on line {line} has a quotation mark that is not closed at the end of its cell. "
            "Close it, and double any quotation mark inside a quoted cell."
        )


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n", text))


def _plain_grid(text: str) -> bool:
    return '""' not in text and len({line.count("\t") for line in _lines(text) if line.strip()}) == 1


def _lenient(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _records(text: str, separator: str, doubtful: list[int]) -> Iterator[Record]:
    """Adds to `doubtful` the lines on which a pair of stray quotation marks may have joined several rows."""
    held: list[str] = []

    def lines() -> Iterator[str]:
        for one in _lines(text):
            held.append(one)
            yield one

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    while True:
        try:
            cells = next(reader, None)
        except csv.Error:
            # Text after a closing mark, such as padding, does no harm while every mark closes on its own line.
            if separator == "\t" or len(held) > 1 or held[0].count('"') % 2:
                raise _BadQuotes(line) from None
            cells = next(_lenient(held, separator))
        if cells is None:
            return
        if len(held) > 1 and all(0 < one.count(separator) == len(cells) - 1 for one in held):
            doubtful.append(line)
        yield line, cells
        line += len(held)
        held.clear()


def _fit(text: str, separator: str, wanted: Collection[str]) -> tuple[bool, int, int]:
    """Whether the separator reveals the wanted names, how many rows it gives the same width, and that width."""
    rows = [cells for cells in islice(filter(None, _lenient(_lines(text), separator)), SAMPLE) if len(cells) > 1]
    if not rows:
        return False, 0, 0
    widths = [len(cells) for cells in rows]
    usual = commonest(widths)
    return any(names_all(cells, wanted) for cells in rows), widths.count(usual), usual
