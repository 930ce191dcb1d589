"""Leave out the rows that the user excludes, before anything else is read from them."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..errors import InputError, Notice, counted, listing
from ..stats.design import Design
from .attributes import read_attribute
from .missingness import Blanks, blanks_by_group
from .named_values import reason_for, rows_with
from .numbers import numbers
from .roles import TableOptions
from .table import Table
from .values import categories


def without_excluded(table: Table, settings: TableOptions) -> Table:
    """A row is counted once, under the first exclusion that it meets. In a table of counts, its people are."""
    if not settings.exclude:
        return table
    kept, is_undecided = np.ones(len(table.frame), dtype=bool), np.zeros(len(table.frame), dtype=bool)
    counts, notices = dict(table.unreadable), list(table.notices)
    for name, value in settings.exclusions:
        reason, has_value = reason_for(name, value), rows_with(table, name, value)
        if (lost := has_value & kept).any():
            counts[reason] = counts.get(reason, 0) + _people(table, lost, settings)
            notices.append(f"Left out {counted(counts[reason])}, as asked: {reason}.")
        elif not has_value.any() and reason not in counts:
            seen = listing(categories(table.column(name))[0].names)
            text = f"No row has '{value}' in '{name}', so none was left out for it."
            notices.append(Notice(f"{text} That column has {seen}.", shareable=text))
        kept &= ~lost
        if name in (settings.prediction, settings.score, settings.amount, settings.label):
            is_undecided |= lost
    if not kept.any():
        raise InputError(f"No row is left without {listing(settings.exclude)}. Name the rows to leave out (--exclude).")
    if is_undecided.any():
        table = replace(table, undecided=_by_group(table, settings, is_undecided, kept | is_undecided))
    table = replace(table, notices=tuple(notices), unreadable=counts)
    return table if kept.all() else replace(table, frame=table.frame[kept], sources=kept)


def _people(table: Table, rows: np.ndarray, settings: TableOptions) -> int:
    return int(np.nansum(_numbers(table, settings.total, rows, settings))) if settings.total else int(rows.sum())


def _numbers(table: Table, name: str, rows: np.ndarray, settings: TableOptions) -> np.ndarray:
    return numbers(table.column(name)[rows], settings.decimal or table.decimal, settings.missing)


def _by_group(table: Table, settings: TableOptions, is_lost: np.ndarray, is_counted: np.ndarray) -> Blanks:
    """Who was left out for their outcome. A row whose weight is blank counts as the average."""
    part, weight = replace(table, frame=table.frame[is_counted]), np.ones(int(is_counted.sum()))
    if name := settings.total or settings.weight:
        with suppress(InputError):
            given = _numbers(table, name, is_counted, settings)
            weight = np.where(given > 0, given, np.mean(given[given > 0])) if (given > 0).any() else weight
    attributes = {}
    for name in settings.protected:
        with suppress(InputError):  # If the fault is in the rows that remain too, it is raised when they are read.
            attributes[name] = read_attribute(part, name, settings, [])
    return blanks_by_group(attributes, Design(weight, settings.frequency_weights), is_lost[is_counted])
