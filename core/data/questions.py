"""What to ask about the values of a new table's columns, before any of them is relied on.

A saved audit is never asked again: its rows are read as they were.
"""

import re
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ..errors import Answer, InputError, Question, counted, gathered, listing
from . import disk, limits
from .blanks import with_blanks
from .classes import is_undecided, read_classes
from .count_tables import mark_of_counts
from .counted_as_no import kept_values, which_positive
from .dates import check_centuries, dated_cells, read_dates
from .far_values import Tally, far_values, unit_break
from .named_values import column_and_value, rows_with
from .numbers import NotNumbers, NumberReader, numbers, numbers_among
from .roles import TableOptions
from .sentinels import REPEATS, find_sentinels, is_conventional, sentinels_among
from .table import Table
from .values import NOT_AVAILABLE, TEXT, TRUTH, Capacity, categories, fold, named_in, spelled_out, tidy
from .withheld import is_withheld

_MOST_STAGES, _FAR_DAYS = 12, 20 * 365


def about_roles(table: Table, settings: TableOptions) -> list[InputError]:
    """The questions on named values, groups, decisions, outcomes, scores, amounts, counts and weights."""
    asked: list[InputError] = []
    is_measured = bool(settings.amount) or settings.label_threshold is not None
    banded = [name for name, cuts in settings.bands.items() if cuts]
    with gathered(asked):
        asked += _about_bare_values(table, settings)
    for name in filter(None, [*banded, settings.score, settings.amount, settings.label if is_measured else None]):
        with gathered(asked):
            tally = tally_of(table, name, settings, asked)
            asked += _about(far := far_values(tally, True), name, tally, settings)
            if settings.amount and name in (settings.amount, settings.label):
                asked += _about_units(name, tally.without(far), settings)
    for name in filter(None, [settings.weight, settings.rank, settings.selected, settings.total]):
        with gathered(asked):  # Strata have weights and counts of any size, and lists have any length.
            is_count = name in (settings.selected, settings.total)
            mark = mark_of_counts(table, name, settings) if is_count else settings.decimal
            asked += _about_codes(name, tally_of(table, name, replace(settings, decimal=mark)), settings)
    classes = [None if settings.selected else settings.prediction, None if is_measured else settings.label]
    for name in filter(None, classes):
        with suppress(InputError):  # Reading the rows will raise it.
            asked += _about_classes(table, name, settings)
    for name in settings.protected:
        with suppress(InputError):
            asked += [] if name in (*banded, *settings.column_sets) else _about_groups(table, name, settings)
    if settings.challenger:
        with gathered(asked), suppress(NotNumbers):  # It may hold classes.
            asked += about_numbers(table, settings.challenger, settings)
    return asked


def tally_of(table: Table, name: str, settings: TableOptions, asked: list[InputError] | None = None) -> Tally:
    """Words, doubtful marks and mixed currencies are refused or, if there is a list, join those that are `asked`."""
    attempt = nullcontext if asked is None else partial(gathered, asked)
    with attempt():
        table.column(name)
    decimal = settings.decimal or table.decimal
    column = table.frame[name] if name in table.frame else table.column(name)
    if column.dtype == float:
        return Tally.of(column.to_numpy()).without([*numbers_among(named_in(name, settings.missing)).values()])
    if column.dtype.kind in "biuf":
        return Tally.of(numbers(column, decimal, settings.missing, printed=True))
    codes = pd.factorize(spelled_out(column), use_na_sentinel=False)[0]
    reader = NumberReader(settings.missing, True, name)
    reader.add(column.iloc[np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))])  # Each distinct cell.
    with attempt():
        reader.refuse_words()
    values = reader.values(decimal)
    with attempt():
        reader.check(settings.decimal)
    return Tally.of(disk.mapped(values.take, codes))


def about_numbers(table: Table, name: str, settings: TableOptions) -> list[InputError]:
    """For a column that may hold a measurement or codes. It raises the error of one that cannot be read as numbers."""
    tally = tally_of(table, name, settings)
    return _about(far_values(tally, False), name, tally, settings)


def about_new_rows(table: Table, name: str, settings: TableOptions, mean: float, reach: float) -> list[InputError]:
    """For an input of a trained model. A value within `reach` of its `mean` in training is ordinary."""
    try:
        tally = tally_of(table, name, settings)
    except Question:
        readings = (numbers(table.column(name), mark, settings.missing) for mark in ("point", "comma"))
        by_point, by_comma = (np.nanmean(np.abs(values - mean)) for values in readings)
        if by_comma < by_point:
            raise
        return []
    return _about([value for value in far_values(tally, False) if abs(value - mean) > reach], name, tally, settings)


def about_dates(table: Table, name: str, settings: TableOptions) -> list[InputError]:
    """On years without a century, and on a placeholder such as 1900-01-01."""
    cells = dated_cells(table.column(name), settings.missing)
    dates = read_dates(cells.names, settings.date_order, name)
    check_centuries(pd.Series(cells.names, dtype=TEXT, name=name), dates)
    if len(dates := dates.dropna().sort_values()) < 3:
        return []
    ends = {dates.index[0]: dates.iloc[1:], dates.index[-1]: dates.iloc[:-1]}
    return [
        _what_it_means(name, cells.names[end], int(cells.sizes[end]), f"run from {rest.min():%Y} to {rest.max():%Y}")
        for end, rest in ends.items()
        if cells.sizes[end] >= REPEATS
        and fold(cells.names[end]) not in named_in(name, settings.not_missing)
        and (rest - dates[end]).abs().min().days > max(_FAR_DAYS, (rest.max() - rest.min()).days * 1.5)
    ]


def _about_groups(table: Table, name: str, settings: TableOptions) -> list[InputError]:
    """A code such as 8888 would be compared as a group, and could lead the report."""
    groups = categories(table.column(name), settings.missing, Capacity(limits.GROUPS, "groups", ("", "")))[0]
    codes = numbers_among(groups.names)
    if len(groups.names) < 3 or not (suspects := [group for group, code in codes.items() if is_conventional(code)]):
        return []
    if len(codes) > len(suspects):
        far = find_sentinels(np.array([*codes.values()]))
        suspects = [group for group in suspects if codes[group] in far]
    settled = named_in(name, [*settings.not_missing, *settings.reference, *settings.merge.get(name, {})])
    others = f"are {listing((group for group in groups.names if group not in suspects), 3)}"
    return [
        _what_it_means(name, group, int(groups.sizes[groups.names.index(group)]), others)
        for group in suspects
        if group not in settled and len(suspects) < len(groups.names)
    ]


def _about_codes(name: str, tally: Tally, settings: TableOptions) -> list[InputError]:
    codes = [value for value in sentinels_among(tally.values, tally.counts) if is_conventional(value)]
    return _about(codes, name, tally, settings)


def _about(values: list[float], name: str, tally: Tally, settings: TableOptions) -> list[InputError]:
    others, real = tally.without(values).values, numbers_among(named_in(name, settings.not_missing)).values()
    if not len(others):
        return []
    low, high = (f"{end:,.0f}" if abs(end) >= 1000 else f"{end:.4g}" for end in others[[0, -1]])
    span = f"run from {low} to {high}" if len(others) > 1 else f"are all {low}"
    return [_what_it_means(name, tidy(value), tally.count(value), span) for value in values if value not in real]


def _what_it_means(name: str, value: str, rows: int, others: str) -> Question:
    return Question(
        f"'{name}' is {value} in {counted(rows)}, apart from its other values, which {others}. What does {value} mean?",
        Answer("not known", "missing", (f"{name}={value}",)),
        Answer("a real value", "not_missing", (f"{name}={value}",)),
    )


def _about_units(name: str, tally: Tally, settings: TableOptions) -> Iterator[InputError]:
    real = numbers_among(named_in(name, settings.not_missing)).values()
    if (sides := unit_break(tally)) and not any(0 < value <= sides[0] for value in real):
        low, high = tidy(sides[0]), f"{int(sides[1]):,}"
        yield Question(
            f"'{name}' has some values of {low} or less, and all the others are {high} or more. If they are in two "
            "units, as hourly rates and salaries are, convert them or leave out one kind (--exclude).",
            Answer("all are in one unit", "not_missing", (f"{name}={low}",)),
        )


def _about_classes(table: Table, name: str, settings: TableOptions) -> list[InputError]:
    """A third value beside yes and no would count as no, or as a class, though it may be neither."""
    column = read_classes(table, name, settings, [])
    try:
        column = with_blanks(table, name, column, settings, [])
    except InputError:  # What a blank means is asked too, and it may be the second answer.
        column = with_blanks(table, name, column, replace(settings, blank="no"), [])
    if not 2 < len(column.names) <= (np.inf if settings.positives else _MOST_STAGES):
        return []
    sizes, settled = dict(zip(column.names, column.sizes.tolist(), strict=True)), set(map(fold, settings.positives))
    settled |= set(map(fold, kept_values(column, name, settings)))
    decided = [value for value in column.names if not is_undecided(value)]
    positives = settings.positives or [value for value in decided if TRUTH.get(fold(value)) == "1"]
    counts_as = f"not {listing(positives)}" if positives else "not the positive outcome"
    counts_as = counts_as if settings.positives or len(decided) <= 2 else "a class"
    codes = {number: sizes[value] for value, number in numbers_among(column.names).items() if np.isfinite(number)}
    tally = Tally(np.array(sorted(codes)), np.array([codes[code] for code in sorted(codes)]), sum(codes.values()))
    settings = replace(settings, not_missing=tuple(settled))
    asked = _about_codes(name, tally, settings) if len(codes) == len(sizes) else []
    if not settings.positives and len(decided) == 2 and not all(fold(value) in TRUTH for value in decided):
        asked.append(which_positive(decided))
    return asked + [
        Question(
            f"'{name}' is '{value}' in {counted(size)}, which may be neither a yes nor a no. How should they count?",
            Answer("leave them out", "exclude", (f"{name}={value}",)),
            Answer(f"count them as {counts_as}", "not_missing", (f"{name}={value}",)),
        )
        for value, size in sizes.items()
        if is_undecided(value) and fold(value) not in settled
    ]


def _about_bare_values(table: Table, settings: TableOptions) -> Iterator[InputError]:
    """A missing value with no column holds in all. Ask where it is in several, and may be a real value in one."""
    names = [name for name in settings.columns if name not in (settings.text, settings.twin_text, *table.refusals)]
    for value in settings.missing:
        if column_and_value(value, table, settings)[0] or fold(value) in NOT_AVAILABLE | {"", "?"}:
            continue
        holding = [name for name in names if rows_with(table, name, value).any()]
        holding = [name for name in holding if not _is_word_among_numbers(table, name, value, settings)]
        if len(holding) > 1 and not all(_is_plainly_missing(table, name, value, settings) for name in holding):
            yield Question(
                f"The missing value '{value}' occurs in {listing(holding)}, and may be a real value in some of them. "
                "Where does it mean 'not known'? Name each such column, and take the bare value out of your settings.",
                *(Answer(f"in '{name}'", "missing", (f"{name}={value}",)) for name in holding[:_MOST_STAGES]),
            )


def _is_word_among_numbers(table: Table, name: str, value: str, settings: TableOptions) -> bool:
    with suppress(InputError):
        return not numbers_among([fold(value)]) and len(tally_of(table, name, settings).values) > 0
    return False


def _is_plainly_missing(table: Table, name: str, value: str, settings: TableOptions) -> bool:
    if not (number := numbers_among([fold(value)])):
        return fold(value) == "unknown" or (name in settings.protected and is_withheld(value))
    with suppress(InputError):
        others = tuple(other for other in settings.missing if other != value)
        tally = tally_of(table, name, replace(settings, missing=others), [])
        return bool(re.fullmatch("-9{3,}", fold(value))) or number[fold(value)] in far_values(tally, False)
    return False
