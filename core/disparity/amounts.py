"""Estimators of an amount's level and of its errors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from ..data.external_sort import EmpiricalDistribution
from ..data.rows import Rows, score_range
from ..data.tallies import cell_means, cell_orders, crossed
from ..data.values import Categories
from ..stats.intervals import Z95, Estimate, difference, divide
from ..stats.means import Means
from .estimator import Cells, Estimator
from .options import VerdictOptions
from .verdicts import ONE_VALUE, UNSEEN_TAIL, Columns, min_rows_for_mean

_SIGNED_FROM = 0.05  # With this share of the amounts below 0, a percentage of their mean means nothing.
_MIDDLE = np.array([0.5])


@dataclass(frozen=True, eq=False)
class GroupAmounts:
    """The amounts or scores of one attribute's groups, over all rows or within each segment of the column `by`."""

    rows: Rows
    attribute: str
    settings: VerdictOptions
    by: str | None = None

    @property
    def groups(self) -> Categories:
        return self.rows.attributes[self.attribute]

    @property
    def _segments(self) -> Categories | None:
        return self.rows.segments[self.by] if self.by else None

    @cached_property
    def means(self) -> dict[str, Means]:
        """The cells' means of the amount and, with a true amount, of the error (`bias`) and its size (`mae`)."""
        rows = self.rows
        means_of = partial(cell_means, rows.design, self.groups, self._segments)
        by_measure = {"mean": means_of(np.asarray, rows.score)}
        if rows.truth is not None:
            by_measure["bias"] = means_of(np.subtract, rows.score, rows.truth)
            by_measure["mae"] = means_of(lambda given, true: np.abs(given - true), rows.score, rows.truth)
        return by_measure

    @cached_property
    def _ordered(self) -> list[EmpiricalDistribution]:
        return cell_orders(self.rows.design, self.groups, self._segments, np.asarray(self.rows.score))

    def quantiles(self, shares: np.ndarray, z: float = Z95) -> Estimate:
        """By cell and share. Woodruff's limits are undefined where too few rows lie beyond them."""
        rows, segments = self.rows, self._segments
        values = np.array([cell.quantiles(shares) for cell in self._ordered])
        size = np.tile(self.means["mean"].size[:, None], len(shares))
        if rows.design.unit is not None:
            codes, score = self.groups.codes, np.asarray(rows.score)
            cell = crossed(segments.codes, codes, len(self.groups.names)) if segments else codes
            for position, cuts in enumerate(values.T):
                is_below = np.where(np.isnan(score), np.nan, score <= cuts[cell])
                size[:, position] = cell_means(rows.design, self.groups, segments, np.asarray, is_below).effective
        size = np.maximum(size, 1)
        halves = z * np.sqrt(shares * (1 - shares) / size) + 0.5 / size
        ends = [cell.quantiles(shares + [-half, half]) for cell, half in zip(self._ordered, halves, strict=True)]  # noqa: RUF005
        low, high = np.swapaxes(ends, 0, 1)
        return Estimate(values, low + 0 * high, high + 0 * low)

    def estimators(self) -> list[Estimator]:
        """The mean first. A score's median is not judged, since that of a few levels jumps from one to the next."""
        high_harms, cells = self.settings.high_harms, Cells.of_means(self.means["mean"])
        mean = Estimator("mean", None, cells, partial(self._mean_gaps, "mean"), high_harms)
        estimators = [mean]
        for measure, means in list(self.means.items())[1:]:
            contrast = partial(self._mean_gaps, measure)
            estimators.append(
                Estimator(measure, None, Cells.of_means(means), contrast, high_harms or measure == "mae", mean)
            )
        if self.settings.amount:
            medians = cells._replace(value=np.array([cell.quantiles(_MIDDLE)[0] for cell in self._ordered]))
            estimators.append(Estimator("median", None, medians, self._median_gaps, high_harms, mean))
        return estimators

    def _mean_gaps(self, measure: str, first: np.ndarray, second: np.ndarray, z: float) -> Columns:
        means, pairs = self.means[measure], np.column_stack([first, second])
        columns = means.contrast(pairs, [1, -1], z).columns("gap")
        if measure == "mean" and self.settings.amount:
            sizes = means.draws if self.rows.by_person else means.size
            has_few = sizes[pairs].min(1) < min_rows_for_mean(self.settings)
            columns["doubt"] = np.array([None, UNSEEN_TAIL])[has_few.astype(int)]
        return columns | self.tolerances(first, second) | self._constant_doubt(len(first), measure)

    def _constant_doubt(self, count: int, measure: str) -> Columns:
        """The doubt of an amount that is the same in every row. Its errors can still differ."""
        return {"doubt": np.full(count, ONE_VALUE)} if measure in ("mean", "median") and self._is_constant else {}

    def _median_gaps(self, first: np.ndarray, second: np.ndarray, z: float) -> Columns:
        medians = self._medians(z)
        gap = difference(medians[first], medians[second])
        return (
            gap.columns("gap")
            | self.tolerances(first, second, ("median", medians.value))
            | self._constant_doubt(len(first), "median")
        )

    @cached_property
    def _medians(self) -> Callable[[float], Estimate]:
        """Each cell's median, with limits at a normal quantile. It is kept for the next block of pairs."""
        return cache(lambda z: self.quantiles(_MIDDLE, z)[:, 0])

    def tolerances(self, first: np.ndarray, second: np.ndarray, level: tuple[str, np.ndarray] | None = None) -> Columns:
        """The gap tolerance is a share of a `scale`: the reference's mean or other `level`, if there is a true zero.

        For an amount with both signs it is the reference's mean absolute amount. A score's zero could be anywhere.
        For that it is two standard deviations, which an even rate's 100 points are.
        They are the two groups' alone, so that no third group can make their gap look small.
        """
        name, values = level or ("mean", self.means["mean"].value[:, 0])
        if self.settings.amount and self.rows.negative_share >= _SIGNED_FROM:
            name, values = "mean size", self._mean_sizes
        overall, pairs = self._overall, np.column_stack([first, second]) % len(self.groups.names)
        shares, means = divide(overall.weight[pairs], overall.weight[pairs].sum(1)[:, None]), overall.value[pairs, 0]
        variance = (shares * overall.spread[pairs, 0]).sum(1) + shares.prod(1) * (means[:, 0] - means[:, 1]) ** 2
        has_zero = (values[second] > 0) & bool(self.settings.amount)
        scale = np.where(has_zero, values[second], 2 * np.sqrt(variance))
        return {
            "tolerance": self.settings.gap_tolerance * scale,
            "scale": scale,
            "scaled_by": np.where(has_zero, name, "spread").astype(object),
            "deviation": np.sqrt(variance),
        }

    @cached_property
    def _mean_sizes(self) -> np.ndarray:
        return cell_means(self.rows.design, self.groups, self._segments, np.abs, self.rows.score).value[:, 0]

    @cached_property
    def _is_constant(self) -> bool:
        low, high = score_range(np.asarray(self.rows.score))
        return low == high

    @cached_property
    def _overall(self) -> Means:
        if not self.by:
            return self.means["mean"]
        return cell_means(self.rows.design, self.groups, None, np.asarray, self.rows.score)

    def figures(self) -> dict[str, Columns]:
        """By measure: each cell's counts, and its mean with a 95% interval of its own."""
        by_measure = {}
        for measure, means in self.means.items():
            estimate = means.contrast(np.arange(len(means.weight))[:, None], [1]).columns()
            floor = {"low": np.maximum(estimate["low"], 0)} if measure == "mae" else {}
            by_measure[measure] = self.counts(means) | estimate | floor
        return by_measure

    def counts(self, means: Means) -> Columns:
        """Each cell's rows and, where a person has several, its people."""
        counts = {"n": means.people} | ({"units": means.units} if self.rows.by_person else {})
        return {name: np.round(count).astype(int) for name, count in counts.items()}
