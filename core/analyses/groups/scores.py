"""Calibration and ROC by group, for tables with a score and a label."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from ...data import disk
from ...data.levels import levels
from ...data.values import Categories
from ...stats.intervals import Z95, divide, wilson
from .rates import stacked

_BINS = 10
_ROC_POINTS = 60


def auc_interval(area: float, positives: float, negatives: float, z: float = Z95) -> tuple[float, float]:
    """Newcombe's score interval on Hanley and McNeil's variance. Unlike Wald's, it has width at an AUC of 1."""
    size = (positives + negatives) / 2 - 1

    def outside(true: float) -> float:
        variance = true * (1 - true) * (1 + size * ((1 - true) / (2 - true) + true / (1 + true)))
        return float(abs(area - true) - z * np.sqrt(variance / (positives * negatives)))

    inside = min(max(area, 1e-12), 1 - 1e-12)
    return (0.0 if area < 1e-9 else brentq(outside, 0, inside), 1.0 if area > 1 - 1e-9 else brentq(outside, inside, 1))


@dataclass(frozen=True, eq=False)
class Scored:
    """Rows whose score and label are known. `actual` marks those of the positive class."""

    score: np.ndarray
    actual: np.ndarray
    weight: np.ndarray
    frequency: bool

    def people(self, weight: np.ndarray) -> np.ndarray:
        return weight if self.frequency else np.ones_like(weight)

    def cuts(self) -> np.ndarray:
        """The upper ends of the calibration bins, which all groups share: deciles, or each of a few values."""
        values, people = levels((score, self.people(weight)) for score, weight in disk.blocks(self.score, self.weight))
        if len(values) <= _BINS:
            return values[:-1]
        reached = disk.running(people)
        return np.unique(values[np.searchsorted(reached, -(-np.arange(1, _BINS) * reached[-1] // _BINS))])

    def sums(self, groups: Categories, cuts: np.ndarray) -> np.ndarray:
        """By group, bin and side: people, weight, squared weight and weighted score."""
        shape = len(groups.names) + 1, len(cuts) + 1, 2

        def tally(codes: np.ndarray, score: np.ndarray, actual: np.ndarray, weight: np.ndarray) -> np.ndarray:
            cell = ((codes + 1) * shape[1] + np.digitize(score, cuts, right=True)) * 2 + actual
            measures = self.people(weight), weight, weight if self.frequency else weight**2, weight * score
            return np.stack([np.bincount(cell, own, math.prod(shape)).reshape(shape) for own in measures], -1)

        return np.asarray(disk.summed(tally, groups.codes, self.score, self.actual, self.weight)[1:])

    def of_group(self, groups: Categories, position: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Blocks of negated scores, which sort from the highest, and the weights of the negatives and positives."""
        for codes, score, actual, weight in disk.blocks(groups.codes, self.score, self.actual, self.weight):
            own = np.flatnonzero(codes == position)
            yield -score[own], weight[own] * ~actual[own], weight[own] * actual[own]


def score_tables(attribute: str, groups: Categories, scored: Scored, cuts: np.ndarray) -> dict[str, pd.DataFrame]:
    """`calibration`, `roc` and `auc`."""
    calibration, curves, areas = [], [], []
    for position, (group, sums) in enumerate(zip(groups.names, scored.sums(groups, cuts), strict=True)):
        who = {"attribute": attribute, "group": group}
        rows, total, square, scores = sums.sum(1).T
        observed = wilson(np.clip(divide(sums[:, 1, 1], total), 0, 1), divide(total**2, square))
        calibration.append(who | {"score": divide(scores, total), "n": rows.round().astype(int), **observed.columns()})

        area = low = high = np.nan
        people, weights, squares, _ = sums.sum(0).T
        if people.all():
            area, thresholds, fpr, tpr = _roc(*levels(scored.of_group(groups, position)))
            negatives, positives = weights**2 / squares
            low, high = auc_interval(area, positives, negatives)
            curves.append(
                who
                | {"threshold": thresholds}
                | wilson(fpr, negatives).columns("fpr")
                | wilson(tpr, positives).columns("tpr")
            )
        areas.append(who | {"n": round(people.sum()), "value": area, "low": low, "high": high})
    tables = {"calibration": stacked(calibration).query("n > 0"), "auc": pd.DataFrame(areas)}
    return tables | ({"roc": stacked(curves)} if curves else {})


def _roc(
    negated: np.ndarray, negatives: np.ndarray, positives: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """The area under the whole curve, and the threshold and the two rates at some points along it."""
    false, true = disk.running(negatives), disk.running(positives)
    area = disk.summed(lambda own, tied, ahead: (own / false[-1]) @ (ahead - tied / 2), negatives, positives, true)
    drawn = np.unique(np.linspace(0, len(negated), _ROC_POINTS).round().astype(int))[1:] - 1
    points = np.r_[np.nan, 0 - negated[drawn]], np.r_[0, false[drawn] / false[-1]], np.r_[0, true[drawn] / true[-1]]
    return min(float(area / true[-1]), 1.0), *points
