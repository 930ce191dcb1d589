"""The largest input that Evenhand accepts. `make reference` lists these figures in the manual."""

from collections.abc import Sequence

from ..errors import InputError

MEGABYTES = 2_000
STREAMED_MEGABYTES = 50_000
ROWS = 200_000_000
COLUMNS = 10_000
CELLS = 1_000_000_000
SHEET_CELLS = 50_000_000
GROUPS = 500
NAME_LETTERS = 2_000
SEGMENTS = 500
SEGMENT_PAIRS = 5_000_000
CONTROLS = 20
CONTROL_VALUES = 2_000
CONTROL_CELLS = 30_000_000
STAGES = 20
PROBABILITY_COLUMNS = 20
LIST_PAIRS = 200_000_000
HELD_ROWS = 20_000_000
ID_ROWS = 2_000_000
ID_MEGABYTES = 200
CLASSES = 1_000
GROUP_CLASS_CELLS = 100_000
DIMENSIONS = 4_096
PEOPLE = 10_000_000_000


def check(number: int, limit: int, what: str, remedy: str) -> None:
    if number > limit:
        raise InputError(f"Too many {what}: {number:,}, where the limit is {limit:,}. {remedy}")


def check_shape(rows: int, columns: int) -> None:
    remedy = "Remove the columns that the audit does not need."
    check(columns, COLUMNS, "columns", remedy)
    check(rows * columns, CELLS, "cells", remedy)


def check_rows(rows: int, held_whole: Sequence[str] = ()) -> None:
    """`held_whole` names what is worked out in memory."""
    if held_whole:
        check(rows, HELD_ROWS, f"rows to hold in memory for {' and '.join(held_whole)}", "Leave that out.")
    check(rows, ROWS, "rows", "Count identical rows, and give the counts as frequency weights.")


def check_streamed(size: int) -> None:
    check(size // 10**6, STREAMED_MEGABYTES, "megabytes in one file", "Cut it into a folder of smaller files.")


def check_size(size: int) -> None:
    if size > MEGABYTES * 10**6:
        raise InputError(
            f"The table takes more than the limit of {MEGABYTES:,} MB. Keep only the columns that are audited."
        )
