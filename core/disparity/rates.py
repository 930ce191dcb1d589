"""Estimators of rates, from counts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Self

import numpy as np

from ..data.tallies import DecidedRows
from ..models.splits import rows_needed
from ..stats.comparisons import GROWTH
from ..stats.counts import Counts, Rate
from ..stats.intervals import INCONCLUSIVE, Estimate, difference, ratio, wilson_or_exact
from .estimator import Cells, Estimator
from .grouping import Grouping
from .metrics import RATES, lower_is_better
from .options import VerdictOptions
from .verdicts import ALL_SELECTED, NONE_SELECTED, SEVERITY, Columns, gravest, sparing_error

_NEGLIGIBLE = 0.01


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupCounts(Grouping):
    """A grouping with its counts, whose first axis is the segment if there are segments.

    `classes` holds those that are reported: the positive one if `has_positive`, or else each in turn. `size` and
    `cross_fitted` are the whole table's, which may have many more rows than were counted.
    """

    classes: dict[int, str]
    counts: Counts
    labelled: bool
    has_positive: bool = True
    size: float = np.nan
    cross_fitted: int = 0

    @classmethod
    def of_decisions(
        cls, decided: DecidedRows, attribute: str, settings: VerdictOptions, by: str | None = None
    ) -> Self:
        rows = decided.rows
        return cls.of(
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
        )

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
        contrast = _RateContrast(rate, doubts, measure == "selection_rate", has_harm, adverse)
        lower = lower_is_better(measure, adverse, self.has_positive)
        needed = partial(self._rows_needed, contrast)
        return Estimator(measure, self.classes[class_], _cells(rate), contrast, lower, rows_needed=needed)

    def _rows_needed(self, contrast: "_RateContrast", first: np.ndarray, second: np.ndarray, z: float) -> np.ndarray:
        settled = gravest(contrast(first, second, z, GROWTH[:, None]), self.settings) != SEVERITY[INCONCLUSIVE]
        return rows_needed(np.where(settled.any(0), GROWTH[settled.argmax(0)], np.nan), self.size, self.cross_fitted)


def plain_rate(measure: str, rate: Rate, lower_is_better: bool) -> Estimator:
    """A rate that is judged by its gaps alone."""
    return Estimator(measure, None, _cells(rate), _RateContrast(rate), lower_is_better)


def refusal_rate(rate: Rate) -> Estimator:
    """The share with no answer. A stray failure is ordinary, so a ratio is judged only where it may reach 1%."""
    contrast = _RateContrast(rate, has_harm=True, adverse=True, negligible=_NEGLIGIBLE)
    return Estimator("no_answer", None, _cells(rate), contrast, True)


def _cells(rate: Rate) -> Cells:
    parts = rate.value, rate.rows, rate.total, rate.effective, rate.rows if rate.units is None else rate.units
    return Cells(*(part.ravel() for part in parts))


@dataclass(frozen=True, eq=False)
class _RateContrast:
    """Newcombe's hybrid score interval for the difference, and MOVER-R for the ratios.

    `sole_decision` is by segment. With `adverse`, the rate is that of the harm, and otherwise its complement is.
    A harm other than selection has no ratio where it is at most `negligible` in both groups, and surely under 1%.
    """

    rate: Rate
    sole_decision: np.ndarray | None = None
    is_selection: bool = False
    has_harm: bool = False
    adverse: bool = False
    negligible: float = 0

    def __call__(self, first: np.ndarray, second: np.ndarray, z: float, growth: np.ndarray | float = 1) -> Columns:
        """`growth` is a column of multiples of the rows. Each column of the result then has a row for each."""
        rate, n_groups = self.rate, self.rate.rows.shape[-1]
        cells, positions = np.unique(np.concatenate([first, second]), return_inverse=True)
        limits = wilson_or_exact(rate.value.ravel()[cells], rate.effective.ravel()[cells] * growth, z)
        correlation = (
            0.0 if rate.correlations is None else rate.correlations.reshape(-1, n_groups)[first, second % n_groups]
        )
        sides = [limits[..., side] for side in positions.reshape(2, -1)]
        columns = scales(sides, correlation, self.adverse, self.is_selection, self.has_harm)
        if self.has_harm and not self.is_selection:
            harms = sides if self.adverse else [side.complement() for side in sides]
            is_absent = np.logical_and(*((side.value <= self.negligible) & (side.high < _NEGLIGIBLE) for side in harms))
            columns |= {name: np.where(is_absent, np.nan, columns[name]) for name in ("harm", "harm_low", "harm_high")}
        if self.sole_decision is not None:
            columns["doubt"] = self.sole_decision[first // n_groups]
        return columns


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
