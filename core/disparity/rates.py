"""Estimators of rates, from counts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, Self

import numpy as np

from ..data.group_probabilities import GroupProbabilities
from ..data.tallies import DecidedRows
from ..models.splits import rows_needed
from ..stats.comparisons import GROWTH
from ..stats.counts import Counts, Rate
from ..stats.intervals import INCONCLUSIVE, Estimate, difference, ratio, wilson_or_exact
from ..stats.within_lists import Lists, SharedLists
from .estimator import Cells, Estimator, doubted
from .grouping import Grouping
from .lists import listed_cells, shared_columns, without_far_limits
from .metrics import RATES, lower_is_better
from .options import VerdictOptions
from .verdicts import (
    ALL_SELECTED,
    ANCHOR_DISAGREES,
    MOSTLY_OPEN,
    NONE_SELECTED,
    ORDER_MAKES_IT,
    SEVERITY,
    UNANCHORED,
    Columns,
    gravest,
    sparing_error,
)

_NEGLIGIBLE = 0.01


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupCounts(Grouping):
    """A grouping with its counts, whose first axis is the segment if there are segments.

    `classes` holds those that are reported: the positive one if `has_positive`, or else each in turn. `size` and
    `cross_fitted` are the whole table's, which may have many more rows than were counted.

    Where rows compete in `lists`, the `counts` give each group's rates as they stand, and pairs are compared within the
    lists that they share. Groups that are `unanchored` are known only from probabilities. A pair is not clear if the
    `rival` flags it, which is another reading of the rows, named by its `doubt`. Unless the counts `can_grow`, as a
    fixed number of places cannot, more rows would settle nothing.
    """

    classes: dict[int, str]
    counts: Counts
    labelled: bool
    has_positive: bool = True
    size: float = np.nan
    cross_fitted: int = 0
    lists: Lists | None = None
    hits: Callable[[str, int], tuple[np.ndarray, np.ndarray | None]] | None = None
    unanchored: bool = False
    rival: "GroupCounts | None" = None
    doubt: str = ""
    can_grow: bool = True

    @classmethod
    def of_decisions(
        cls, decided: DecidedRows, attribute: str, settings: VerdictOptions, by: str | None = None
    ) -> Self:
        rows, groups = decided.rows, decided.rows.attributes[attribute]
        segments = rows.segments.get(by or "")
        grouped = cls.of(
            rows,
            attribute,
            settings,
            by,
            classes={class_: rows.classes[class_] for class_ in rows.reported},
            counts=decided.counts_within(attribute, by) if by else decided.counts[attribute],
            labelled=rows.label is not None,
            has_positive=rows.positive is not None,
            size=rows.size,
            cross_fitted=decided.cross_fitted,
            lists=rows.lists(groups, segments) if rows.has_lists else None,
            hits=decided.contested_hits,
            unanchored=isinstance(groups, GroupProbabilities) and groups.known is None,
            can_grow=rows.has_lists or not settings.is_ranked or settings.cut.is_percent,
        )
        if grouped.lists and grouped.lists.shown is not None:
            return replace(
                grouped, rival=replace(grouped, lists=replace(grouped.lists, shown=None)), doubt=ORDER_MAKES_IT
            )
        if isinstance(groups, GroupProbabilities) and groups.known is not None:
            alone = decided.counted(replace(groups, known=None), segments)
            return replace(grouped, rival=replace(grouped, counts=alone), doubt=ANCHOR_DISAGREES)
        if rows.funnel and (funnel := rows.funnel.with_open_as_failed()):
            failed = replace(decided, rows=replace(rows, funnel=funnel)).counted(groups, segments)
            return replace(grouped, rival=replace(grouped, counts=failed), doubt=MOSTLY_OPEN)
        return grouped

    @property
    def measures(self) -> tuple[str, ...]:
        return RATES if self.labelled else RATES[:1]

    @property
    def z(self) -> float:
        return self.critical(len(self.classes) * len(self.measures))

    @cached_property
    def rate(self) -> Callable[[str, int], Rate]:
        """`Counts.rate`, computed once for each measure and class."""
        return cache(self.counts.rate)

    @cached_property
    def shared(self) -> Callable[[str, int], SharedLists]:
        """A measure of a class within the `lists`, computed once."""
        lists, hits = self.lists, self.hits
        assert lists is not None
        assert hits is not None
        return cache(lambda measure, class_: lists.compared(*hits(measure, class_)))

    def sole_decision(self, class_: int) -> np.ndarray:
        """For each segment: the doubt that nobody, or everybody, was given this class, or else None."""
        rate, doubts = self.rate("selection_rate", class_), np.array([None, ALL_SELECTED, NONE_SELECTED, NONE_SELECTED])
        return np.array(doubts[2 * ~rate.hits.any(-1) + (rate.hits >= rate.total).all(-1)], object)

    def estimators(self) -> list[Estimator]:
        return [self.estimator(measure, class_) for class_ in self.classes for measure in self.measures]

    def estimator(self, measure: str, class_: int) -> Estimator:
        adverse, rate = self.settings.adverse, self.rate(measure, class_)
        has_harm = self.has_positive and measure in RATES[:3] and measure != sparing_error(adverse)
        doubts = self.sole_decision(class_).ravel()
        doubts = np.where(doubts.astype(bool), doubts, UNANCHORED) if self.unanchored else doubts
        contrast, cells = RateContrast(rate, doubts, measure == "selection_rate", has_harm, adverse), rate_cells(rate)
        if self.lists and self.hits:
            contrast = replace(contrast, shared=self.shared(measure, class_), settings=self.settings)
            cells = listed_cells(cells, self.lists.above_chance(*self.hits(measure, class_)))
        lower = lower_is_better(measure, adverse, self.has_positive)
        needed = partial(self._rows_needed, contrast) if self.can_grow else None
        estimator = Estimator(measure, self.classes[class_], cells, contrast, lower, rows_needed=needed)
        if not self.rival:
            return estimator
        return doubted(estimator, self.rival.estimator(measure, class_), self.doubt, self.settings)

    def _rows_needed(self, contrast: "RateContrast", first: np.ndarray, second: np.ndarray, z: float) -> np.ndarray:
        settled = gravest(contrast(first, second, z, GROWTH[:, None]), self.settings) != SEVERITY[INCONCLUSIVE]
        return rows_needed(np.where(settled.any(0), GROWTH[settled.argmax(0)], np.nan), self.size, self.cross_fitted)


def plain_rate(measure: str, rate: Rate, lower_is_better: bool) -> Estimator:
    """A rate that is judged by its gaps alone."""
    return Estimator(measure, None, rate_cells(rate), RateContrast(rate), lower_is_better)


def refusal_rate(rate: Rate) -> Estimator:
    """The share with no answer. A stray failure is ordinary, so a ratio is judged only where it may reach 1%."""
    contrast = RateContrast(rate, has_harm=True, adverse=True, negligible=_NEGLIGIBLE)
    return Estimator("no_answer", None, rate_cells(rate), contrast, True)


def rate_cells(rate: Rate) -> Cells:
    parts = rate.value, rate.rows, rate.total, rate.effective, rate.rows if rate.units is None else rate.units
    return Cells(*(part.ravel() for part in parts))


@dataclass(frozen=True, eq=False)
class RateContrast:
    """Newcombe's hybrid score interval for the difference, and MOVER-R for the ratios.

    `sole_decision` is by segment. With `adverse`, the rate is that of the harm, and otherwise its complement is.
    A harm other than selection has no ratio where it is at most `negligible` in both groups, and surely under 1%.
    With `shared` lists, the two rates are those within them.
    """

    rate: Rate
    sole_decision: np.ndarray | None = None
    is_selection: bool = False
    has_harm: bool = False
    adverse: bool = False
    negligible: float = 0
    shared: SharedLists | None = None
    settings: VerdictOptions | None = None

    def __call__(self, first: np.ndarray, second: np.ndarray, z: float, growth: np.ndarray | float = 1) -> Columns:
        """`growth` is a column of multiples of the rows. Each column of the result then has a row for each."""
        sides, correlation = self._sides(first, second, z, growth)
        columns = scales(sides, correlation, self.adverse, self.is_selection, self.has_harm)
        if self.has_harm and not self.is_selection:
            harms = sides if self.adverse else [side.complement() for side in sides]
            is_absent = np.logical_and(*((side.value <= self.negligible) & (side.high < _NEGLIGIBLE) for side in harms))
            columns |= {name: np.where(is_absent, np.nan, columns[name]) for name in ("harm", "harm_low", "harm_high")}
        if self.shared and self.settings:
            columns |= without_far_limits(columns)
            columns |= shared_columns(
                self.shared, first, second, self.shared.effective(first, second, z), self.settings
            )
        if self.sole_decision is not None:
            doubts = self.sole_decision[first // self.rate.rows.shape[-1]]
            columns["doubt"] = np.where(doubts.astype(bool), doubts, columns.get("doubt"))
        return columns

    def _sides(self, first: np.ndarray, second: np.ndarray, z: float, growth: Any) -> tuple[list[Estimate], Any]:
        """The two rates with their limits, and their correlation."""
        if self.shared:
            return self.shared.rates(first, second, z, growth), 0.0
        rate, n_groups = self.rate, self.rate.rows.shape[-1]
        cells, positions = np.unique(np.concatenate([first, second]), return_inverse=True)
        limits = wilson_or_exact(rate.value.ravel()[cells], rate.effective.ravel()[cells] * growth, z)
        correlation = (
            0.0 if rate.correlations is None else rate.correlations.reshape(-1, n_groups)[first, second % n_groups]
        )
        return [limits[..., side] for side in positions.reshape(2, -1)], correlation


def scales(
    sides: list[Estimate], correlation: np.ndarray | float, adverse: bool, favourable: bool, harm: bool
) -> Columns:
    """The gap between two rates with this `correlation` and, as asked for, their `favourable` and `harm` ratios."""
    columns, others = difference(sides[0], sides[1], correlation).columns("gap"), [side.complement() for side in sides]
    helped, harmed = (others, sides) if adverse else (sides, others)
    if favourable:
        columns |= ratio(helped[0], helped[1], correlation).columns("ratio")
    if harm:
        columns |= ratio(harmed[0], harmed[1], correlation).columns("harm")
    return columns
