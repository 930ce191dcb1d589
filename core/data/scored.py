"""Scores against labels, summed and sorted block by block."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..stats.design import Design
from ..stats.intervals import divide
from . import disk
from .external_sort import levels
from .rows import Rows
from .tallies import crossed
from .values import Categories

_BINS = 10
_ROC_POINTS = 60


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Rows whose score and label are known. `actual` marks those of the positive class.

    `sign` is -1 where a low score is positive. Ranking goes by it; the bins keep the score's own order.
    """

    score: np.ndarray
    actual: np.ndarray
    design: Design
    attributes: dict[str, Categories]
    segments: dict[str, Categories]
    sign: int = 1

    @classmethod
    def of(cls, rows: Rows) -> "ScoredRows | None":
        known = disk.mapped(lambda score, label: ~np.isnan(score) & (label >= 0), rows.score, rows.label)
        if rows.score is None or not known.any():
            return None
        actual = disk.mapped(lambda label: label == rows.positive, rows.label)
        score, actual, weight = (disk.chosen(array, known) for array in (rows.score, actual, rows.design.weight))
        attributes, segments = (
            {name: Categories(disk.chosen(column.codes, known), column.names) for name, column in columns.items()}
            for columns in (rows.attributes, rows.segments)
        )
        unit = None if rows.design.unit is None else rows.design.unit[known]
        sign = -1 if rows.low_is_positive else 1
        return cls(
            score,
            actual,
            Design(weight, rows.design.frequency, unit, widen_only=rows.design.widen_only),
            attributes,
            segments,
            sign,
        )

    @cached_property
    def cuts(self) -> np.ndarray:
        """The upper ends of the calibration bins, which all groups share: deciles, or each of a few values."""
        values, people = levels((score, design.people) for score, design in disk.blocks(self.score, self.design))
        if len(values) <= _BINS:
            return values[:-1]
        reached = disk.running(people)
        return np.unique(values[np.searchsorted(reached, -(-np.arange(1, _BINS) * reached[-1] // _BINS))])

    @cached_property
    def bins(self) -> Categories:
        codes = disk.mapped(lambda score: np.digitize(score, self.cuts, right=True), self.score)
        return Categories(codes, tuple(map(str, range(len(self.cuts) + 1))))

    def within(self, by: str, parts: Categories) -> Categories:
        """The `parts` of the first segment, then those of the second, and so on."""
        segments, count = self.segments[by], len(parts.names)
        codes = disk.mapped(lambda outer, inner: crossed(outer, inner, count), segments.codes, parts.codes)
        return Categories(codes, parts.names * len(segments.names))

    @cached_property
    def is_probability(self) -> bool:
        return self.sign > 0 and not disk.summed(lambda score: ((score < 0) | (score > 1)).sum(), self.score)

    def sums(self, groups: Categories) -> np.ndarray:
        """By group, bin and side: people, weight, squared weight and weighted score."""
        shape = len(groups.names) + 1, len(self.cuts) + 1, 2

        def tally(
            codes: np.ndarray, bins: np.ndarray, score: np.ndarray, actual: np.ndarray, design: Design
        ) -> np.ndarray:
            cell = ((codes + 1) * shape[1] + bins) * 2 + actual
            scores = np.bincount(cell, design.weight * score, math.prod(shape))
            return np.vstack([design.sums(cell, cell >= 0, len(scores)), scores]).T.reshape(*shape, 4)

        return np.asarray(disk.summed(tally, groups.codes, self.bins.codes, self.score, self.actual, self.design)[1:])

    def areas(self, cells: Categories) -> np.ndarray:
        """Each cell's AUC (Mann-Whitney), from one sort: complex numbers sort by cell, and then by score."""
        count = len(cells.names)
        keys, negatives, positives = levels(
            (codes[rows] + 1j * self.sign * score[rows], weight[rows] * ~actual[rows], weight[rows] * actual[rows])
            for codes, score, actual, weight in disk.blocks(cells.codes, self.score, self.actual, self.design.weight)
            for rows in [np.flatnonzero(codes >= 0)]
        )

        def tally(key: np.ndarray, false: np.ndarray, true: np.ndarray, cumulative: np.ndarray) -> np.ndarray:
            parts = false, true, true * (cumulative - false / 2)
            return np.array([np.bincount(key.real.astype(int), part, count) for part in parts], float)

        false, true, concordant = disk.summed(tally, keys, negatives, positives, disk.running(negatives))
        return np.asarray(np.clip(divide(concordant - true * (np.cumsum(false) - false), true * false), 0, 1))

    def roc(self, groups: Categories, position: int) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        """One group's AUC, and the thresholds, false and true positive rates at some points of its ROC curve."""
        negated, negatives, positives = levels(
            (-self.sign * score[rows], weight[rows] * ~actual[rows], weight[rows] * actual[rows])
            for codes, score, actual, weight in disk.blocks(groups.codes, self.score, self.actual, self.design.weight)
            for rows in [np.flatnonzero(codes == position)]
        )
        false, true = disk.running(negatives), disk.running(positives)
        area = disk.summed(
            lambda weight, tied, ahead: (weight / false[-1]) @ (ahead - tied / 2), negatives, positives, true
        )
        drawn = np.unique(np.linspace(0, len(negated), _ROC_POINTS).round().astype(int))[1:] - 1
        points = (
            np.r_[np.nan, 0 - self.sign * negated[drawn]],
            np.r_[0, false[drawn] / false[-1]],
            np.r_[0, true[drawn] / true[-1]],
        )
        return min(float(area / true[-1]), 1.0), *points
