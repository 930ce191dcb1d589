"""A third outcome, such as Withdrawn, that the user keeps and counts as not selected."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import CAVEAT, InputError, Notice, listing
from . import disk
from .classes import is_undecided
from .numbers import numbers_among
from .roles import TableOptions
from .sentinels import is_conventional
from .values import NOT_AVAILABLE, TRUTH, Categories, fold, named_for
from .withheld import is_withheld


def kept_values(column: Categories, name: str, settings: TableOptions) -> list[str]:
    """The values that `not_missing` names, and that are not positive. A bare 5 may be meant for another column."""
    named, bare = named_for(name, settings.not_missing), set(map(fold, settings.not_missing))
    return [
        value
        for value in column.names
        if fold(value) not in map(fold, settings.positives)
        and (fold(value) in named or (fold(value) in bare and is_no_decision(value)))
    ]


def is_no_decision(value: str) -> bool:
    """Whether a value is such as Withdrawn, N/A or 999."""
    is_code = any(map(is_conventional, numbers_among([value]).values()))
    return is_code or is_undecided(value) or fold(value) in NOT_AVAILABLE


def with_positive(column: Categories, name: str, settings: TableOptions) -> TableOptions:
    """A value can count as no only beside a positive class. Yes is that class, unless the user names another."""
    kept = kept_values(column, name, settings)
    if settings.positives or not kept:
        return settings
    rest = [value for value in column.names if not (value in kept and is_no_decision(value))]
    sides = {TRUTH.get(fold(value)): value for value in rest}
    if len(rest) == 2 and sides.keys() == {"0", "1"} and sides["1"] not in kept:
        return replace(settings, positive=sides["1"])
    is_a_no = any(value in rest and fold(value) != "none" and not is_withheld(value) for value in kept)
    if is_a_no or (len(rest) <= 2 and any(map(is_undecided, kept))):
        raise which_positive(rest if len(rest) > 1 else [*column.names])
    return settings  # Each of several classes is taken in turn, and this is one of them.


def counted_as_no(
    column: Categories, name: str, positives: Sequence[str], settings: TableOptions, notices: list[str]
) -> tuple[Categories, np.ndarray | None]:
    """The column, and the rows that are kept though nothing was decided. They join a sole other class."""
    kept = [value for value in kept_values(column, name, settings) if fold(value) not in map(fold, positives)]
    undecided = list(filter(is_no_decision, kept))
    noes = [value for value in column.names if value not in undecided and fold(value) not in map(fold, positives)]
    if told := undecided or (kept if len(noes) > 1 else []):
        text = f"Rows with {listing(told)} in '{name}' are kept, and count as not {listing(positives)}."
        notices.append(Notice(text, code=CAVEAT))
    if not undecided:
        return column, None
    marks = disk.mapped(np.array([*(value in undecided for value in column.names), False]).take, column.codes)
    if len(noes) == 1:
        column = column.renamed([noes[0] if value in undecided else value for value in column.names])
    return column, marks


def which_positive(values: list[str]) -> InputError:
    return InputError(f"Which of {listing(values, 30)} is selected? Choose it as the positive outcome (--positive).")
