"""CSV and its relatives."""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from typing import Literal

from ..errors import InputError
from .grid import SAMPLE, Record, commonest, names_all, table_of
from .table import Table

csv.field_size_limit(2**31 - 1)
_SEPARATORS = ",;\t|"


def read_delimited(text: str, wanted: Collection[str] = ()) -> Table:
    # csv.Sniffer is misled by a title above the header and by commas in prose, so each separator is tried instead.
    separator = max(_SEPARATORS, key=lambda candidate: _fit(text[:1_000_000], candidate, wanted))
    try:
        table = table_of(_records(text, separator), wanted)
    except _BadQuotes:
        if separator != "\t":
            raise
        # Plain TSV has no quoting: there a quotation mark is part of the text.
        table = table_of(_records(text, separator, quoted=False), wanted)
    return replace(table, decimal="point" if separator == "," else None)


class _BadQuotes(InputError):
    pass


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))


def _records(text: str, separator: str, quoted: bool = True, strict: bool = True) -> Iterator[Record]:
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=strict, quoting=quoting)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise _BadQuotes(
            f"The row that starts on line {line} has a quotation mark that is not closed at the end of its cell. "
            "Close it, and double any quotation mark inside a quoted cell."
        ) from None


def _fit(text: str, separator: str, wanted: Collection[str]) -> tuple[bool, int, int]:
    """Whether the separator reveals the wanted names, how many rows it gives the same width, and that width."""
    rows = [cells for _, cells in islice(_records(text, separator, strict=False), SAMPLE) if len(cells) > 1]
    if not rows:
        return False, 0, 0
    widths = [len(cells) for cells in rows]
    usual = commonest(widths)
    return any(names_all(cells, wanted) for cells in rows), widths.count(usual), usual
