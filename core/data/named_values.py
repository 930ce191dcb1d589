"""The values that the user names with `missing`, `not_missing` and `exclude`, and the rows that have them."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from ..errors import InputError, counted, listing
from . import disk
from .dates import days
from .numbers import NumberReader, numbers_among
from .roles import TableOptions
from .table import Table, matching
from .values import TEXT, distinct, fold, identifier, named_in

_DAY = re.compile(r"\d+[-/.]\w+[-/.]\d+")
_OF_A_COLUMN = re.compile(r"(.*?[^\W\d_].*?)(?<![<>!=])=(.*)", re.DOTALL)
"""`<=50K` and `age>=40` are values."""


def rows_with(table: Table, name: str, value: str) -> np.ndarray:
    """Mark the rows that have this value, however it is spelled. An empty value is a blank cell."""
    column, key = table.column(name), fold(value)
    number = numbers_among([key]).get(key)
    if column.dtype == float:  # It may be too long to hold as text.
        return disk.mapped(np.isnan if not key else lambda part: part == number, column.to_numpy())
    cells = distinct(days(column) if _DAY.fullmatch(key) else column)
    is_meant = np.array([fold(cell) in (key, f"{key}.") for cell in cells.names], dtype=bool)
    if number is not None:  # As in $1,200.00. Bare digits may be an id, in which 007 is not 7.
        written = pd.Series(["" if cell.isdecimal() else cell for cell in cells.names], dtype=TEXT)
        (reader := NumberReader(())).add(written)
        with suppress(InputError):
            is_meant |= reader.values(table.decimal) == number
    return disk.mapped(np.r_[is_meant, not key].take, cells.codes)


def reason_for(name: str, value: str) -> str:
    """The reason under which the rows are counted."""
    return f"{name} is {value or 'blank'}"


def column_and_value(entry: str, table: Table, settings: TableOptions) -> tuple[str | None, str]:
    """The column that an entry names, as the table spells it, or None for a bare value."""
    names = [*(table.header or table.frame), *settings.column_sets]
    for at in (at for at, letter in enumerate(entry) if letter == "="):
        if matches := matching(entry[:at].strip(), names):
            return matches[0] if len(matches) == 1 else table.resolve(entry[:at].strip()), entry[at + 1 :].strip()
    return None, entry


def with_columns_resolved(entries: tuple[str, ...], table: Table, settings: TableOptions) -> list[str]:
    """The entries with each column named as the table names it. A slip in a name is refused."""
    resolved, used = [], [table.resolve(name) for name in settings.columns]
    for entry in entries:
        name, value = column_and_value(entry, table, settings)
        slip = name is None and _OF_A_COLUMN.fullmatch(entry)
        if slip and not any(rows_with(table, column, entry).any() for column in used if column in table.frame):
            table.resolve(slip[1].strip())
        if name and (alike := [other for other in used if other != name and identifier(other) == identifier(name)]):
            raise InputError(f"'{entry}' cannot tell '{name}' from {listing(alike)}. Rename one of those columns.")
        resolved.append(f"{name}={value}" if name else entry)
    return resolved


def refuse_contested(settings: TableOptions) -> None:
    """A config file and a flag may answer one question in two ways."""
    for name, _, value in (entry.partition("=") for entry in settings.not_missing):
        for setting in ("exclude", "missing"):
            if value and fold(value) in named_in(name, getattr(settings, setting)):
                raise InputError(
                    f"'{value}' in '{name}' cannot be both real and left out. Take one of the two out of your flags or "
                    f"config file (--{setting} or --not-missing)."
                )


def missing_notices(table: Table, settings: TableOptions) -> list[str]:
    """What came of each missing value that names its column."""
    notices = []
    for name, value in (column_and_value(entry, table, settings) for entry in settings.missing):
        if name in (None, settings.status):  # A status has a notice of its own.
            continue
        if name not in settings.columns:
            notices.append(f"'{name}' has no role, so naming '{value}' as missing there had no effect.")
        elif not numbers_among([fold(value)]) and name in (settings.score, settings.amount, settings.weight):
            continue  # Such words are blank from the moment that a file is read, and cannot be counted.
        elif count := int(rows_with(table, name, value).sum()):
            notices.append(f"In '{name}', '{value}' was read as not known ({counted(count)}).")
        elif table.column(name).dtype != float or numbers_among([fold(value)]):
            notices.append(f"No row has '{value}' in '{name}', so naming it as missing had no effect.")
    return notices
