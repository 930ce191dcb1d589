"""Calibration and ROC by group, for tables with a score and a label."""

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from sklearn.metrics import auc, roc_curve

from ..reading.values import Categories
from .intervals import Z95, divide, wilson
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


def score_tables(
    attribute: str, groups: Categories, score: np.ndarray, actual: np.ndarray, weight: np.ndarray, frequency: bool
) -> dict[str, pd.DataFrame]:
    """`calibration`, `roc` and `auc`, from rows whose score and label are known. All groups share the bins."""
    values = np.unique(score)
    people = weight if frequency else np.ones_like(weight)
    deciles = np.quantile(score, np.arange(1, _BINS) / _BINS, weights=people, method="inverted_cdf")
    cuts = values[:-1] if len(values) <= _BINS else np.unique(deciles)
    bins = np.digitize(score, cuts, right=True)
    squares = weight if frequency else weight**2
    measures = (people, weight, squares, weight * actual, weight * score)
    calibration, curves, areas = [], [], []
    for position, group in enumerate(groups.names):
        own = groups.codes == position
        who = {"attribute": attribute, "group": group}
        rows, total, square, hits, scores = (
            np.bincount(bins[own], measure[own], len(cuts) + 1) for measure in measures
        )
        observed = wilson(np.clip(divide(hits, total), 0, 1), divide(total**2, square))
        calibration.append(who | {"score": divide(scores, total), "n": rows.round().astype(int), **observed.columns()})

        area = low = high = np.nan
        sides = [own & actual, own & ~actual]
        if all(side.any() for side in sides):
            fpr, tpr, thresholds = roc_curve(
                actual[own], score[own], sample_weight=weight[own], drop_intermediate=False
            )
            area = float(auc(fpr, tpr))
            sizes = [weight[side].sum() ** 2 / squares[side].sum() for side in sides]
            low, high = auc_interval(area, sizes[0], sizes[1])
            drawn = np.unique(np.linspace(0, len(fpr) - 1, _ROC_POINTS).round().astype(int))
            curves.append(
                who
                | {"threshold": np.where(np.isinf(thresholds), np.nan, thresholds)[drawn]}
                | wilson(fpr[drawn], sizes[1]).columns("fpr")
                | wilson(tpr[drawn], sizes[0]).columns("tpr")
            )
        areas.append(who | {"n": round(people[own].sum()), "value": area, "low": low, "high": high})
    tables = {"calibration": stacked(calibration).query("n > 0"), "auc": pd.DataFrame(areas)}
    return tables | ({"roc": stacked(curves)} if curves else {})
