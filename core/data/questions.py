"""What to ask about the values of a new table's columns, before any of them is relied on.

A saved audit is never asked again: its rows are read as they were.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from ..errors import Answer, InputError, Question, counted, gathered, listing
from . import disk
from .classes import read_classes
from .far_values import Tally, far_values, unit_break
from .named_values import column_and_value, rows_with
from .numbers import NotNumbers, NumberReader, numbers, numbers_among
from .roles import TableOptions
from .sentinels import is_conventional, sentinels_among
from .table import Table
from .values import NOT_AVAILABLE, fold, named_in, spelled_out, tidy, words_of
from .withheld import is_withheld

_UNDECIDED = re.compile(
    r"\b(withdr[ae]w\w*|pending|incomplete\w*|in (progress|process|review)|under review|on hold|no show|undecided"
    r"|no decision|cancell?ed|abandoned|duplicate|lapsed|awaiting|not accepted|offer (declined|rejected)"
    r"|(declined|rejected) (the )?offer)\b"
)
_MOST_STAGES = 12


def is_undecided(value: str) -> bool:
    """Whether a value says that a case ended, or stands, without a plain yes or no."""
    return bool(_UNDECIDED.search(" ".join(words_of(value))))


def about_roles(table: Table, settings: TableOptions) -> list[InputError]:
    """The questions on named values, decisions, outcomes, scores, amounts, weights and bands."""
    asked: list[InputError] = []
    is_measured = bool(settings.amount) or settings.label_threshold is not None
    banded = [name for name, cuts in settings.bands.items() if cuts]
    with gathered(asked):
        asked += _about_bare_values(table, settings)
    for name in filter(None, [*banded, settings.score, settings.amount, settings.label if is_measured else None]):
        with gathered(asked):
            asked += about_numbers(table, name, settings, is_measurement=True)
    if settings.weight:
        with gathered(asked):  # Strata have weights of any size.
            asked += _about_codes(settings.weight, tally_of(table, settings.weight, settings), settings)
    for name in filter(None, [settings.prediction, None if is_measured else settings.label]):
        with suppress(InputError):  # Reading the rows will raise it.
            asked += _about_classes(table, name, settings)
    if settings.challenger:
        with gathered(asked), suppress(NotNumbers):  # It may hold classes.
            asked += about_numbers(table, settings.challenger, settings)
    return asked


def tally_of(table: Table, name: str, settings: TableOptions, checked: bool = True) -> Tally:
    """Text is read once for each distinct cell. If `checked`, doubtful marks and mixed currencies are refused."""
    column, decimal = table.column(name), settings.decimal or table.decimal
    if column.dtype == float:
        return Tally.of(column.to_numpy()).without([*numbers_among(named_in(name, settings.missing)).values()])
    if column.dtype.kind in "biuf":
        return Tally.of(numbers(column, decimal, settings.missing, printed=True))
    codes = pd.factorize(spelled_out(column), use_na_sentinel=False)[0]
    reader = NumberReader(settings.missing, True, name)
    reader.add(column.iloc[np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))])
    values = reader.finish(decimal)
    if checked:
        reader.check(settings.decimal)
    return Tally.of(disk.mapped(values.take, codes))


def about_numbers(table: Table, name: str, settings: TableOptions, is_measurement: bool = False) -> list[InputError]:
    """It raises the error of a column that cannot be read as numbers."""
    tally = tally_of(table, name, settings)
    asked = _about(far := far_values(tally, is_measurement), name, tally, settings)
    if settings.amount and name in (settings.amount, settings.label):
        asked += _about_units(name, tally.without(far), settings)
    return asked


def about_marks(table: Table, means: Mapping[str, float], settings: TableOptions) -> list[InputError]:
    """The questions on currencies and decimal marks in a model's inputs. Their `means` in training may show a point."""
    asked: list[InputError] = []
    for name, mean in means.items():
        with gathered(asked), suppress(NotNumbers):
            try:
                tally_of(table, name, settings)
            except Question:
                readings = (numbers(table.column(name), mark, settings.missing) for mark in ("point", "comma"))
                by_point, by_comma = (np.nanmean(np.abs(values - mean)) for values in readings)
                if by_comma < by_point:
                    raise
    return asked


def _about_codes(name: str, tally: Tally, settings: TableOptions) -> list[InputError]:
    codes = [value for value in sentinels_among(tally.values, tally.counts) if is_conventional(value)]
    return _about(codes, name, tally, settings)


def _about(values: list[float], name: str, tally: Tally, settings: TableOptions) -> list[InputError]:
    others, real = tally.without(values).values, numbers_among(named_in(name, settings.not_missing)).values()
    if not len(others):
        return []
    low, high = (f"{end:,.0f}" if abs(end) >= 1000 else f"{end:.4g}" for end in others[[0, -1]])
    span = f"run from {low} to {high}" if len(others) > 1 else f"are all {low}"
    return [
        Question(
            f"'{name}' is {tidy(value)} in {counted(tally.count(value))}, apart from its other values, which {span}. "
            f"What does {tidy(value)} mean?",
            Answer("not known", "missing", (f"{name}={tidy(value)}",)),
            Answer("a real value", "not_missing", (f"{name}={tidy(value)}",)),
        )
        for value in values
        if value not in real
    ]


def _about_units(name: str, tally: Tally, settings: TableOptions) -> Iterator[InputError]:
    real = numbers_among(named_in(name, settings.not_missing)).values()
    if (sides := unit_break(tally)) and not any(0 < value <= sides[0] for value in real):
        low, high = map(tidy, sides)
        yield Question(
            f"'{name}' has some values of {low} or less, and all the others are {high} or more. If they are in two "
            "units, as hourly rates and salaries are, convert them or leave out one kind (--exclude).",
            Answer("all are in one unit", "not_missing", (f"{name}={low}",)),
        )


def _about_classes(table: Table, name: str, settings: TableOptions) -> list[InputError]:
    """A third value beside yes and no would count as no, or as a class, though it may be neither."""
    column = read_classes(table, name, settings, [])
    if not 2 < len(column.names) <= (np.inf if settings.positives else _MOST_STAGES):
        return []
    sizes, settled = dict(zip(column.names, column.sizes.tolist(), strict=True)), set(map(fold, settings.positives))
    settled |= named_in(name, settings.not_missing)
    counts_as = f"not {listing(settings.positives)}" if settings.positives else "a class"
    codes = {number: sizes[value] for value, number in numbers_among(column.names).items()}
    tally = Tally(np.array(sorted(codes)), np.array([codes[code] for code in sorted(codes)]), sum(codes.values()))
    settings = replace(settings, not_missing=tuple(settled))
    asked = _about_codes(name, tally, settings) if len(codes) == len(sizes) else []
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
                "Where does it mean 'not known'? Name each such column, in place of the bare value.",
                *(Answer(f"in '{name}'", "missing", (f"{name}={value}",)) for name in holding[:_MOST_STAGES]),
            )


def _is_word_among_numbers(table: Table, name: str, value: str, settings: TableOptions) -> bool:
    with suppress(InputError):
        return not numbers_among([fold(value)]) and len(tally_of(table, name, settings, False).values) > 0
    return False


def _is_plainly_missing(table: Table, name: str, value: str, settings: TableOptions) -> bool:
    if not (number := numbers_among([fold(value)])):
        return fold(value) == "unknown" or (name in settings.protected and is_withheld(value))
    with suppress(InputError):
        others = tuple(other for other in settings.missing if other != value)
        tally = tally_of(table, name, replace(settings, missing=others), False)
        return bool(re.fullmatch("-9{3,}", fold(value))) or number[fold(value)] in far_values(tally, False)
    return False
