"""One model's accuracy and gaps on some rows, by the same counts and intervals as any group audit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...results.result import stacked
from ...stats.comparisons import extreme, spread
from ...stats.counts import Counts
from ...stats.design import Design
from ...stats.intervals import Estimate, divide, wilson
from ..groups.rates import Comparison
from .choice import max_gap
from .problem import Problem

_RATES = ("selection_rate", "tpr", "fpr")
_PARTS = {"demographic_parity": _RATES[:1], "equalized_odds": _RATES[1:]}


def compared(problem: Problem, rows: np.ndarray, prediction: np.ndarray) -> Comparison:
    groups, shape = problem.groups, (len(problem.groups.names), len(problem.classes))
    counts = Counts.of(groups.codes[rows], prediction, problem.label[rows], problem.design[rows], shape)
    classes = {n: name for n, name in enumerate(problem.classes) if problem.positive in (None, n)}
    settings = replace(problem.settings, gap_tolerance=max_gap(problem.settings))
    return Comparison(problem.attribute, groups.names, classes, counts, problem.reference, True, settings, problem.size)


def figures(of: Comparison, accuracy: Estimate) -> dict[str, float]:
    """With several classes, a gap is that of the class in which it is widest."""
    measured = accuracy.floats("accuracy")
    for name, metrics in _PARTS.items():
        gaps = [spread(of.counts.rate(metric, class_), of.z) for metric in metrics for class_ in of.classes]
        measured |= extreme(Estimate(*np.array([(g.value, g.low, g.high) for g in gaps]).T), np.fmax).floats(name)
    return measured


def paper_figures(of: Comparison) -> dict[str, float]:
    """The papers' own summaries: the RMS TPR gap and, for two groups and one class, the first minus the second."""
    found = of.counts.cells[1, :, :, 1]
    rest = found.sum(0) - found
    gaps = divide(found[..., 1], found.sum(-1)) - divide(rest[..., 1], rest.sum(-1))
    signed = dict.fromkeys(_RATES, np.nan)
    if len(of.groups) == 2 and len(of.classes) == 1:
        signed = {metric: -np.diff(of.counts.rate(metric, *of.classes).value)[0] for metric in _RATES}
    return {
        "rms_tpr_gap": float(np.sqrt(divide(np.nansum(gaps**2), np.isfinite(gaps).sum()))),
        "signed_demographic_parity": signed["selection_rate"],
        "signed_equalized_odds": (signed["tpr"] + signed["fpr"]) / 2,
    }


def is_collapsed(prediction: np.ndarray, design: Design, labels: np.ndarray) -> bool:
    """Whether all decisions but a few are one class: fewer than a twentieth of what the labels would call for.

    `labels` has each class's weight in training.
    """
    decided = np.bincount(prediction, design.weight)
    return bool(1 - decided.max() / decided.sum() <= (1 - labels.max() / labels.sum()) / 20)


def is_levelled_down(before: Comparison, after: Comparison, criterion: str) -> bool:
    """Whether the widest gap closed by a point or more, and the worst-off group's gain is under a tenth of that."""
    sign = -1 if before.settings.adverse else 1
    old, new = (
        sign * np.array([of.counts.rate(metric, class_).value for metric in _PARTS[criterion] for class_ in of.classes])
        for of in (before, after)
    )
    widths = np.fmax.reduce(old, 1) - np.fmin.reduce(old, 1)
    if np.isnan(widths).all():
        return False
    old, new = old[np.nanargmax(widths)], new[np.nanargmax(widths)]
    worst, best = np.nanargmin(old), np.nanargmax(old)
    gain, loss = new[worst] - old[worst], old[best] - new[best]
    return bool(gain + loss >= 0.01 and gain < (gain + loss) / 10)


def rate_table(of: Comparison, who: dict[str, Any]) -> pd.DataFrame:
    return stacked(
        [
            who
            | {"attribute": of.attribute, "group": of.groups, "class": name, "metric": metric}
            | {"n": rate.rows.astype(int), **wilson(rate.value, rate.effective).columns()}
            for class_, name in of.classes.items()
            for metric in _RATES
            for rate in [of.counts.rate(metric, class_)]
        ]
    )
