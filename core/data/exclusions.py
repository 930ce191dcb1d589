"""Leave out the rows that the user excludes, before anything else is read from them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from ..errors import CAVEAT, InputError, Notice, counted, listing
from ..stats.design import Design
from .classes import is_undecided
from .group_probabilities import read_groups, recorded
from .missingness import blanks_by_group
from .named_values import reason_for, rows_with
from .numbers import numbers
from .privacy import FEWEST_PEOPLE
from .rankings import read_lists
from .roles import TableOptions
from .table import Table
from .units import stating_rows
from .values import Categories, categories, fold, named_in


def without_excluded(table: Table, settings: TableOptions) -> Table:
    """A row is counted once, under the first exclusion that it meets. In a table of counts, its people are."""
    if not settings.exclude:
        return table
    kept, has_no_outcome = np.ones(len(table.frame), dtype=bool), np.zeros(len(table.frame), dtype=bool)
    is_gone = np.zeros(len(kept), dtype=bool)  # From a ranking too.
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
        is_gone |= has_value & (name not in settings.protected_columns)
        if (name, value) in of_outcomes(settings):
            has_no_outcome |= lost
    if not kept.any():
        raise InputError(f"No row is left without {listing(settings.exclude)}. Name the rows to leave out (--exclude).")
    if kept.all():
        return replace(table, notices=tuple(notices))
    attributes = {}
    for name in settings.protected:
        with suppress(InputError):  # If the fault is in the rows that remain too, it is raised when they are read.
            attributes[name] = read_groups(table, name, settings, [])
    frame = _with_stated_groups(table, attributes, settings, notices)
    notices += _vanished(attributes, kept, settings)
    if settings.is_ranked:
        table = _with_rivals(table, kept, is_gone, settings, notices)
    design = Design(_weights(table, settings), settings.frequency_weights)
    undecided = blanks_by_group(attributes, design, has_no_outcome, kept | has_no_outcome) or table.undecided
    return replace(
        table, frame=frame[kept], notices=tuple(notices), unreadable=counts, sources=kept, undecided=undecided
    )


def _with_rivals(
    table: Table, kept: np.ndarray, is_gone: np.ndarray, settings: TableOptions, notices: list[str]
) -> Table:
    """Leaving a group out of the audit does not hand its places to the others. Any other exclusion does."""
    lists = read_lists(table, settings)
    if settings.score and np.isin(lists[is_gone], lists[kept]).any():
        notices.append(Notice("The rows that were left out do not compete: the rest were ranked anew.", code=CAVEAT))
    if not (is_rival := ~kept & ~is_gone & np.isin(lists, lists[kept])).any():
        return table
    notices.append("Those who were left out for their group keep their places in the ranking.")
    columns = settings.rank, settings.score, settings.list, settings.shown, settings.weight, settings.challenger
    rivals = table.frame.loc[is_rival, list(dict.fromkeys(filter(None, columns)))]
    return replace(table, rivals=pd.concat([table.rivals, rivals]))


def of_outcomes(settings: TableOptions) -> list[tuple[str, str]]:
    """The exclusions that go by how a case ended. The others only say whom the audit is about."""
    outcomes = settings.prediction, settings.score, settings.amount, settings.label, settings.rank, settings.stage
    return [(name, value) for name, value in settings.exclusions if name in outcomes or is_undecided(value)]


def _with_stated_groups(
    table: Table, attributes: dict[str, Categories], settings: TableOptions, notices: list[str]
) -> pd.DataFrame:
    """A person may state their group only in a row that is about to go. What a model reads is never changed."""
    frame, told = table.frame.copy(deep=False), list[str]()
    read = set(settings.features)
    unread = {
        name: groups for name, groups in recorded(attributes).items() if read.isdisjoint(settings.columns_of(name))
    }
    if settings.unit and unread and not settings.frequency_weights:
        for name, sources in stating_rows(table, unread, settings, told).items():
            attributes[name] = Categories(attributes[name].codes[sources], attributes[name].names)
            for column in settings.columns_of(name):
                frame[column] = frame[column].iloc[sources].set_axis(frame.index)
    notices += [notice for notice in told if notice.startswith("In ")]
    return frame


def _vanished(attributes: dict[str, Categories], kept: np.ndarray, settings: TableOptions) -> Iterator[Notice]:
    for name, groups in attributes.items():
        left, named = set(groups.take(kept).names), named_in(name, settings.exclude)
        sizable = (group for group, size in zip(groups.names, groups.sizes, strict=True) if size >= FEWEST_PEOPLE)
        if gone := [group for group in sizable if group not in left and fold(group) not in named]:
            yield Notice(f"The exclusions leave no row of {listing(gone, 3)} in '{name}'.", code=CAVEAT)


def _people(table: Table, rows: np.ndarray, settings: TableOptions) -> int:
    return int(np.nansum(_numbers(table, settings.total, rows, settings))) if settings.total else int(rows.sum())


def _numbers(table: Table, name: str, rows: np.ndarray, settings: TableOptions) -> np.ndarray:
    return numbers(table.column(name)[rows], settings.decimal or table.decimal, settings.missing)


def _weights(table: Table, settings: TableOptions) -> np.ndarray:
    """A row whose weight is blank counts as the average."""
    weight = np.ones(len(table.frame))
    if name := settings.total or settings.weight:
        with suppress(InputError):
            given = _numbers(table, name, weight > 0, settings)
            weight = np.where(given > 0, given, np.mean(given[given > 0])) if (given > 0).any() else weight
    return weight
