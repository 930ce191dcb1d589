"""Each column with a role, found by its name and read as that role needs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..errors import InputError, ask, gathered, listing
from ..stats.funnel import Funnel
from . import disk, limits
from .dates import periods
from .group_probabilities import read_groups
from .named_values import with_columns_resolved
from .numbers import numbers
from .outcomes import Outcomes, read_outcomes
from .rankings import Ranking, measured, read_ranking
from .roles import TableOptions
from .stages import read_funnel
from .table import Table, matching
from .values import Capacity, Categories, categories, fold, spelling_notices

_Options = TypeVar("_Options", bound=TableOptions)
TRAIN, VALIDATION, TEST = 0, 1, 2
_SPLITS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["validation", "val", "valid", "dev"], VALIDATION),
    **dict.fromkeys(["test", "testing", "holdout"], TEST),
}


def resolved(settings: _Options, table: Table) -> _Options:
    """The settings with each column named exactly as the table names it."""
    joined = {fold(name): name for name in settings.column_sets}
    if settings.optional_column and not matching(settings.optional_column, table.header or table.frame.columns):
        settings = replace(settings, known_groups=None)

    def resolve(name: str) -> str:
        return joined.get(fold(name)) or table.resolve(name)

    changes: dict[str, Any] = {
        role: resolve(named) if isinstance(named, str) else list(map(resolve, named))
        for role, named in (settings.marked("columns") | {"categorical": settings.categorical}).items()
    }
    for role in ("one_hot", "group_probabilities"):
        changes[role] = {name: list(map(table.resolve, members)) for name, members in getattr(settings, role).items()}
    changes["known_groups"] = settings.known_groups and table.resolve(settings.known_groups)
    changes["stages"] = settings.stages if settings.stage else list(map(table.resolve, settings.stages))
    changes["exclude"] = [f"{table.resolve(name)}={value}" for name, value in settings.exclusions]
    for role in ("missing", "not_missing"):
        changes[role] = with_columns_resolved(getattr(settings, role), table, settings)
    for role in ("bands", "merge"):
        changes[role] = {resolve(name): value for name, value in getattr(settings, role).items()}
        if stray := set(changes[role]) - set(changes.get("protected", ())):
            raise InputError(f"'{role}' is given for {listing(stray)}, which is not protected. Add it or remove that.")
    return settings.changed(**changes)


class Columns(NamedTuple):
    """Each column with a role, for every row of the table."""

    attributes: dict[str, Categories]
    outcomes: Outcomes
    score: np.ndarray | None
    truth: np.ndarray | None
    segments: dict[str, Categories]
    weight: np.ndarray
    split: np.ndarray | None
    funnel: Funnel | None
    ranking: Ranking | None


def read_columns(
    table: Table, settings: TableOptions, notices: list[str], model_classes: tuple[str, ...] | None
) -> Columns:
    """The faults of all columns are raised together. Outcomes are not read while `model_classes` are not known."""
    asked: list[InputError] = []

    def tried(read: Callable[..., Any], *arguments: Any) -> Any:
        with gathered(asked):
            return read(table, *arguments)

    has_classes = not settings.amount and model_classes is not None
    segments = {settings.segment: _segment, settings.time: _periods}
    columns = Columns(
        {name: tried(read_groups, name, settings, notices) for name in settings.protected},
        tried(read_outcomes, settings, notices, model_classes) if has_classes else Outcomes(),
        tried(_measured, settings.score or settings.amount, settings),
        tried(_measured, settings.amount and settings.label, settings),
        {name: tried(read, name, settings, notices) for name, read in segments.items() if name},
        tried(read_weights, settings),
        tried(_split, settings) if settings.split and settings.has_input else None,
        tried(read_funnel, settings, notices) if settings.stages else None,
        tried(_ranking, settings, notices) if settings.is_ranked else None,
    )
    ask(asked)
    return columns


def _ranking(table: Table, settings: TableOptions, notices: list[str]) -> Ranking:
    everyone = table.with_rivals
    ranking = read_ranking(everyone, settings, read_weights(everyone, settings), notices)
    return ranking if everyone is table else ranking[np.arange(len(everyone.frame)) < len(table.frame)]


def _measured(table: Table, name: str | None, settings: TableOptions) -> np.ndarray | None:
    return measured(table, name, settings) if name else None


def _segment(table: Table, name: str, settings: TableOptions, notices: list[str]) -> Categories:
    remedies = "Choose a column with fewer values.", "Give a measurement as a control, and dates as the time."
    capacity = Capacity(limits.SEGMENTS, f"segments in '{name}'", remedies)
    segments, merged = categories(table.column(name), settings.missing, capacity)
    notices += spelling_notices(name, merged, "segment")
    if not segments.names:
        raise InputError(f"The column '{name}' is blank in every row. Choose another as the segment.")
    return _within_limit(segments, name)


def _periods(table: Table, name: str, settings: TableOptions, _: list[str]) -> Categories:
    return _within_limit(periods(table.column(name), settings.date_order, settings.missing), name)


def _within_limit(segments: Categories, name: str) -> Categories:
    limits.check(len(segments.names), limits.SEGMENTS, f"segments in '{name}'", "Choose a column with fewer values.")
    return segments


def read_weights(table: Table, settings: TableOptions) -> np.ndarray:
    if not settings.weight:
        return np.broadcast_to(1.0, len(table.frame))
    weight = numbers(table.column(settings.weight), settings.decimal or table.decimal, settings.missing)
    if (negative := disk.mapped(lambda part: part < 0, weight)).any():
        raise InputError(
            f"The weight '{settings.weight}' is negative in row {row_numbers(table, negative)}. Correct it."
        )
    if settings.frequency_weights and (fractional := disk.mapped(lambda part: part % 1 > 0, weight)).any():
        raise InputError(
            f"Frequency weights count people, but row {row_numbers(table, fractional)} has a fraction. Correct it."
        )
    if (extreme := disk.mapped(lambda part: (part > 1e100) | ((part > 0) & (part < 1e-100)), weight)).any():
        raise InputError(
            f"The weight in row {row_numbers(table, extreme)} is too far from 1 to compute with. Rescale it."
        )
    if settings.frequency_weights:
        limits.check(int(disk.summed(np.nansum, weight)), limits.PEOPLE, "people", "Check that the weights are counts.")
    return weight


def _split(table: Table, settings: TableOptions) -> np.ndarray:
    parts, _ = categories(table.column(str(settings.split)), settings.missing)
    if invalid := [name for name in parts.names if fold(name) not in _SPLITS]:
        raise InputError(
            f"The split column '{settings.split}' has {listing(invalid)}. Use train, validation and test, "
            "or leave the split out to have one drawn."
        )
    return np.array([*(_SPLITS[fold(name)] for name in parts.names), -1])[parts.codes]


def row_numbers(table: Table, rows: np.ndarray) -> str:
    first: list[int] = []
    for span in disk.spans(len(rows)):
        first += [table.frame.index[span.start + row] for row in np.flatnonzero(rows[span])[: 5 - len(first)].tolist()]
    more = int(rows.sum()) - len(first)
    return listing(first, quote=False) + (f" and {more:,} more" if more else "")
