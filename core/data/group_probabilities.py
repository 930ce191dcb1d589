"""An attribute whose groups are known as probabilities, and for some rows perhaps for sure."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..errors import CAVEAT, Answer, InputError, Notice, Question, counted, listing
from ..stats.design import Design
from ..stats.latent_groups import LatentGroups
from . import limits
from .attributes import merged_name, read_attribute, written_groups
from .numbers import numbers
from .roles import TableOptions
from .table import Table
from .values import BLANK, Capacity, Categories, fold, identifier, named_for, words_of
from .withheld import is_unknown_group

FEWEST_KNOWN = 50
"""Fewer rows with a known group than this anchor nothing."""
_ROUNDING, _LEAST_SUM = 0.025, 0.75
_SURELY_SOME, _MOST_UNSEEN = 10, 0.05  # The known rows that chance would give a part, and its share of the rows.
_PROBABILITY_WORDS = {"p", "pr", "prob", "probability", "pct", "percent", "bisg", "bifsg"}


@dataclass(frozen=True, eq=False)
class GroupProbabilities(Categories):
    """`probabilities` is by row and group, and NaN in a row that has none. `codes` only says whether a row has any.

    `known` has a row's group where that is known, one past the last for a group that has no column, and otherwise -1.
    `context` has columns that may bear on who gave their group.
    """

    probabilities: np.ndarray
    known: np.ndarray | None = None
    context: np.ndarray | None = None

    def latent(self, design: Design) -> LatentGroups:
        return LatentGroups(self.probabilities, design, self.known, self.context)

    @property
    def method(self) -> str:
        return "regression" if self.known is None else "anchored"

    @cached_property
    def shares(self) -> np.ndarray:
        """How much of each row is in each group."""
        shares = np.nan_to_num(self.probabilities)
        if self.known is None:
            return shares
        return np.where(self.known[:, None] < 0, shares, self.known[:, None] == np.arange(len(self.names)))

    @cached_property
    def sizes(self) -> np.ndarray:
        """The expected rows in each group."""
        return np.asarray(self.shares.sum(0).round().astype(int))

    def take(self, rows: np.ndarray) -> "GroupProbabilities":
        known = None if self.known is None else self.known[rows]
        return replace(self, codes=self.codes[rows], probabilities=self.probabilities[rows], known=known)


def recorded(attributes: Mapping[str, Categories]) -> dict[str, Categories]:
    """The attributes in which each row has one group."""
    return {name: groups for name, groups in attributes.items() if not isinstance(groups, GroupProbabilities)}


def with_anchor_checked(
    groups: Categories, name: str, strata: dict[str, Categories], label: np.ndarray | None, notices: list[str]
) -> Categories:
    """Known groups cannot speak for a part of the rows in which next to nobody gave one, and are then not used.

    `strata` has the decisions, and then any segments. With the label, they are the `context` of who gave their group.
    """
    if not isinstance(groups, GroupProbabilities) or groups.known is None:
        return groups
    is_known, has_any = groups.known >= 0, groups.codes >= 0
    rate, unseen, context = is_known.sum() / has_any.sum(), [], []
    for position, (column, parts) in enumerate(strata.items()):
        rows, known = (np.bincount(parts.codes + 1, marks, len(parts.names) + 1) for marks in (has_any, is_known))
        is_unseen = (rate * rows >= _SURELY_SOME) & (known < rate * rows / 20)
        if rows[is_unseen].sum() > (_MOST_UNSEEN if position else 0) * rows.sum():
            unseen.append(f"where '{column}' is {listing(np.array(['blank', *parts.names])[is_unseen], 3)}")
        odds = (known + 0.5) / (rows - known + 0.5)
        context.append(np.log(odds)[parts.codes + 1] if position else parts.codes == rows[1:].argmax())
    likely = np.nansum(groups.probabilities * (groups.probabilities > 0.5), 0)
    if (is_absent := (rate * likely >= _SURELY_SOME) & ~np.isin(range(len(groups.names)), groups.known)).any():
        unseen.append(f"as {listing(np.array(groups.names)[is_absent])}")
    if unseen:
        text = (
            f"Next to nobody gave their {name} {unseen[0]}, so the known groups cannot stand for all, and are not used."
        )
        notices.append(Notice(text, code=CAVEAT))
        return replace(groups, known=None)
    context += [] if label is None else [label == 1]
    return replace(groups, context=np.column_stack(context).astype(float))


def read_groups(table: Table, name: str, settings: TableOptions, notices: list[str]) -> Categories:
    """A protected attribute, however it is given."""
    return (_read if name in settings.group_probabilities else read_attribute)(table, name, settings, notices)


def _read(table: Table, name: str, settings: TableOptions, notices: list[str]) -> GroupProbabilities:
    columns, merges = settings.group_probabilities[name], settings.merge.get(name, {})
    limits.check(len(columns), limits.PROBABILITY_COLUMNS, "columns of probabilities", "Add up the smallest groups.")
    given = np.column_stack(
        [numbers(table.column(column), settings.decimal or table.decimal, settings.missing) for column in columns]
    )
    given = _as_shares(table, given, columns, notices)
    targets = [merged_name(column, name, merges) for column in columns]
    names = tuple(dict.fromkeys(target for target in targets if not _is_nobody(target, name, settings)))
    if len(names) < 2:
        raise InputError(
            f"The probabilities of '{name}' are of fewer than two groups. Name more columns, or merge fewer."
        )
    probabilities = given @ (np.array(targets)[:, None] == np.array(names))
    known = _known(table, name, names, probabilities, settings, notices) if settings.known_groups else None
    if known is not None:  # Someone who gave their group needs no probabilities.
        lacking = np.isnan(probabilities[:, 0]) & (known >= 0)
        probabilities[lacking] = known[lacking, None] == np.arange(len(names))
    return GroupProbabilities(-np.isnan(probabilities[:, 0]).astype(int), names, probabilities, known)


def _is_nobody(group: str, name: str, settings: TableOptions) -> bool:
    return fold(group) in BLANK or is_unknown_group(group, name, settings.not_missing)


def _as_shares(table: Table, given: np.ndarray, columns: tuple[str, ...], notices: list[str]) -> np.ndarray:
    """Percentages become shares, and rounding is evened out. A blank beside other figures is 0."""
    sums = np.nansum(given, 1)
    if (is_negative := (given < 0).any(1)).any():
        raise InputError(
            f"A probability is negative in row {table.frame.index[is_negative.argmax()]}. Correct it, or name it as a "
            "missing value (--missing)."
        )
    if not (has_any := sums > 0).any():
        raise InputError(f"{listing(columns)} hold no probabilities. Name other columns (--group-probabilities).")
    whole = 100 if np.median(sums[has_any]) > 10 else 1
    if whole == 100:
        notices.append(f"{listing(columns)} were read as percentages.")
    sums, typical = sums / whole, np.mean(sums[has_any]) / whole
    remedy = "Name one column for each group, all as shares or all as percentages (--group-probabilities)."
    tenths = np.nan_to_num(given) * 10 / whole
    is_coarse = np.allclose(tenths, tenths.round()) and abs(typical - 1) < _ROUNDING
    slack = 0.05 * len(columns) if is_coarse else _ROUNDING + 0.002 * len(columns)
    is_wrong = has_any & ((sums > 1 + slack) | ((whole == 100) & (sums <= 0.0101)))
    if is_wrong.any():
        raise InputError(
            f"The probabilities in {listing(columns)} sum to {whole * sums[is_wrong][0]:.3g} in row "
            f"{table.frame.index[is_wrong.argmax()]}, and not to about {whole}. {remedy}"
        )
    if typical < _LEAST_SUM:
        raise InputError(
            f"The probabilities in {listing(columns)} sum to {whole * typical:.2g} on average, and not to about "
            f"{whole}. {remedy}"
        )
    has_rest = has_any & (sums < 1 - slack)
    if has_rest.any():
        notices.append(
            f"The probabilities sum to less than {whole} in {counted(int(has_rest.sum()))}. The rest, "
            f"{1 - typical:.1%} of all, is taken to be other groups, which are not compared."
        )
    sums = np.maximum(sums, 1) if has_rest.any() else sums
    return np.asarray(np.nan_to_num(given) / np.where(has_any, whole * sums, np.nan)[:, None])


def _known(
    table: Table, name: str, names: tuple[str, ...], shares: np.ndarray, settings: TableOptions, notices: list[str]
) -> np.ndarray | None:
    column, merges = str(settings.known_groups), settings.merge.get(name, {})
    remedy = "Choose the column with the groups that people gave."
    written = written_groups(table, column, settings, notices, Capacity(limits.GROUPS, "groups", (remedy, remedy)))
    keys = {
        identifier(" ".join(word for word in words_of(group) if word not in _PROBABILITY_WORDS)): group
        for group in names
    }
    keys |= {identifier(group): group for group in names}
    positions, unmatched = [], []
    for value in written.names:
        group = merged_name(value, name, merges)
        if _is_nobody(group, column, settings):
            positions.append(-1)
        elif identifier(group) in keys:
            positions.append(names.index(keys[identifier(group)]))
        else:
            positions.append(len(names))
            unmatched.append(value)
    known = np.array([*positions, -1])[written.codes]
    expected, others = np.nansum(shares[known >= 0], 0), int((known == len(names)).sum())
    lacking = [group for at, group in enumerate(names) if at not in positions and expected[at] >= _SURELY_SOME / 2]
    if lacking and others >= _SURELY_SOME / 2:
        raise InputError(
            f"'{column}' has {listing(unmatched)}, and the probabilities are of {listing(lacking)}. Say which are the "
            f"same, as in --merge {name} '{unmatched[0]}' '{lacking[0]}', or name a value as missing (--missing)."
        )
    room = np.nansum(1 - shares[known >= 0].sum(1))
    if others > 2 * room + max(_SURELY_SOME, _MOST_UNSEEN * (known >= 0).sum()):
        value = max(unmatched, key=lambda value: written.sizes[written.names.index(value)])
        if fold(value) not in named_for(column, settings.not_missing):
            raise Question(
                f"'{column}' has '{value}' in more rows than the probabilities leave for other groups. Is it a group? "
                f"If it is one of {listing(names)}, merge them (--merge).",
                Answer("it means not known", "missing", (f"{column}={value}",)),
                Answer("it is another group", "not_missing", (f"{column}={value}",)),
            )
    if unmatched:
        notices.append(
            f"In '{column}', {listing(unmatched)} has no column of probabilities, and is not compared. If it is one of "
            f"{listing(names)}, merge them (--merge)."
        )
    if (count := int((known >= 0).sum())) < FEWEST_KNOWN:
        notices.append(f"'{column}' is known in {counted(count)}. It takes {FEWEST_KNOWN} to anchor an estimate.")
        return None
    return known
