"""One model's accuracy and gaps on some rows, by the same counts and intervals as any group audit."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from ...disparity.criteria import favourable_rate
from ...disparity.rates import GroupCounts
from ...models.scorer import Answers
from ...results.result import stacked
from ...stats.comparisons import extreme, impact, spread
from ...stats.counts import Counts
from ...stats.design import Design
from ...stats.intervals import Z95, Estimate, auc_interval, divide, wilson
from ...stats.paired import Mean
from .problem import Problem
from .selection import max_gap

_RATES = ("selection_rate", "tpr", "fpr")
GAP_RATES = {"demographic_parity": _RATES[:1], "equalized_odds": _RATES[1:]}
_MAX_LOSS_RATIO = 0.9  # A model must lose at most this share of what the best constant decision loses.


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A model's answers for some of a problem's rows, and the metrics computed from them."""

    problem: Problem
    rows: np.ndarray
    answers: Answers

    @property
    def decided(self) -> np.ndarray:
        return self.answers.decided

    @cached_property
    def design(self) -> Design:
        return self.problem.design[self.rows]

    @cached_property
    def label(self) -> np.ndarray:
        return np.asarray(self.problem.label[self.rows])

    @cached_property
    def by_group(self) -> GroupCounts:
        problem, groups = self.problem, self.problem.groups
        shape = len(groups.names), len(problem.classes)
        counts = Counts.of(groups.codes[self.rows], self.decided, self.label, self.design, shape)
        classes = {n: name for n, name in enumerate(problem.classes) if problem.positive in (None, n)}
        settings = replace(problem.settings, gap_tolerance=max_gap(problem.settings))
        who: dict[str, Any] = {"attribute": problem.attribute, "groups": groups.names, "reference": problem.reference}
        return GroupCounts(
            settings=settings, classes=classes, counts=counts, labelled=problem.labelled, size=problem.size, **who
        )

    def share(self, hits: np.ndarray, rows: np.ndarray) -> Estimate:
        return self.design[rows].share(hits[rows])

    @property
    def accuracy(self) -> Estimate:
        return self.share(self.decided == self.label, self.label >= 0)

    def gap(self, criterion: str, z: float) -> Estimate:
        """The highest group's rate minus the lowest's, at its widest over the classes and the criterion's rates."""
        gaps = [
            spread(self.by_group.counts.rate(metric, class_), z)
            for metric in GAP_RATES[criterion]
            for class_ in self.by_group.classes
        ]
        return extreme(Estimate(*np.array([(gap.value, gap.low, gap.high) for gap in gaps]).T), np.fmax)

    @property
    def impact_ratio(self) -> Estimate:
        return lowest_ratio(self.by_group)

    def class_weights(self, target: np.ndarray, costs: np.ndarray | None) -> np.ndarray:
        """The weight of each class's error rate: equal or, with `costs`, its cost times its prevalence."""
        sizes = np.bincount(target + 1, self.design.weight, len(self.problem.classes) + 1)[1:]
        return divide(sizes > 0, (sizes > 0).sum()) if costs is None else costs * divide(sizes, sizes.sum())

    def loss(self, target: np.ndarray, weights: np.ndarray) -> Estimate:
        """The weighted sum of the classes' error rates. Their Wilson intervals are joined in quadrature."""
        if not len(classes := np.flatnonzero(weights > 0)):
            return Estimate.undefined()
        errors = [self.share(self.decided != target, target == class_) for class_ in classes]
        value, low, high = np.array([(error.value, error.low, error.high) for error in errors]).T * weights[classes]
        total = value.sum()
        return Estimate(total, total - np.linalg.norm(value - low), total + np.linalg.norm(high - value))

    @property
    def balanced_accuracy(self) -> Estimate:
        loss = self.loss(self.label, self.class_weights(self.label, None))
        return Estimate(1 - loss.value, 1 - loss.high, 1 - loss.low)

    @property
    def auc(self) -> Estimate:
        """With more than two classes, the mean of each against the rest."""
        probabilities, known, areas = self.answers.probabilities, self.label >= 0, []
        for class_ in [self.problem.positive] if len(self.problem.classes) == 2 else range(probabilities.shape[1]):
            rows = known & ~np.isnan(probabilities[:, class_])
            is_class, design = self.label[rows] == class_, self.design[rows]
            if is_class.any() and not is_class.all():
                area = float(roc_auc_score(is_class, probabilities[rows, class_], sample_weight=design.weights))
                areas.append((area, *auc_interval(area, design[is_class].size, design[~is_class].size)))
        return Estimate(*np.mean(areas, axis=0)) if areas else Estimate.undefined()


def lowest_ratio(by_group: GroupCounts, fewest: int = 0) -> Estimate:
    """The lowest impact ratio over the classes, and over the groups that have at least `fewest` rows."""
    rates = [favourable_rate(by_group, class_) for class_ in by_group.classes]
    ratios = [extreme(impact(rate.without(rate.rows < fewest), by_group.z), np.fmin) for rate in rates]
    return extreme(Estimate(*np.array([(ratio.value, ratio.low, ratio.high) for ratio in ratios]).T), np.fmin)


def reported_figures(test: Evaluation, before: Evaluation) -> dict[str, Any]:
    """Each `_change` is from the model `before`, on the same rows, with a paired interval."""
    problem, everyone = test.problem, np.ones(len(test.rows), bool)
    estimates = {"accuracy": test.accuracy, **{name: test.gap(name, test.by_group.z) for name in GAP_RATES}}
    estimates |= {"impact_ratio": test.impact_ratio, "auc": test.auc, "balanced_accuracy": test.balanced_accuracy}
    estimates["changed"] = test.share(test.decided != before.decided, everyone)
    gained = (test.decided == test.label).astype(float) - (before.decided == test.label)

    def summed(weights: np.ndarray) -> Mean:
        parts = [Mean.of(gained, test.design, test.label == k) * weight for k, weight in enumerate(weights) if weight]
        return reduce(add, parts)

    changes = {"accuracy": Mean.of(gained, test.design, test.label >= 0)}
    changes["balanced_accuracy"] = summed(test.class_weights(test.label, None))
    if problem.costs is not None:
        estimates["cost"] = test.loss(test.label, weights := test.class_weights(test.label, problem.costs))
        changes["cost"] = summed(weights) * -1
    if problem.positive is not None:
        selected, selected_before = (evaluation.decided == problem.positive for evaluation in (test, before))
        estimates["selection_rate"] = test.share(selected, everyone)
        changes["selection_rate"] = Mean.of(selected.astype(float) - selected_before, test.design, everyone)
    estimates |= {f"{name}_change": change.estimate(0 if test is before else Z95) for name, change in changes.items()}
    figures = {key: value for name, estimate in estimates.items() for key, value in estimate.floats(name).items()}
    levelled = {f"levels_down_{name}": _is_levelled_down(before.by_group, test.by_group, name) for name in GAP_RATES}
    return {"n": len(test.rows), **figures, **_paper_figures(test.by_group), **levelled}


def validation_figures(validation: Evaluation, final: Evaluation) -> dict[str, Any]:
    """The figures that the choice rests on. A gap's upper bound is the higher of `validation`'s and `final`'s.

    Those differ under cross-validation, where they hold the out-of-fold decisions and the final model's. The widest gap
    is within a limit if every pair's is (intersection-union), so the bound needs no multiplicity correction.
    """
    problem, target = validation.problem, validation.problem.target[validation.rows]
    weights = validation.class_weights(target, problem.costs)
    loss, constant = validation.loss(target, weights), weights.sum() - weights.max()
    figures = {"n": len(target), "accuracy": float(validation.accuracy.value)}
    figures["balanced_accuracy"] = float(validation.balanced_accuracy.value)
    changed = validation.design.mean(validation.decided != target)
    figures["loss"] = float(divide(loss.value, weights.sum()) if problem.labelled else changed)
    for name in GAP_RATES:
        gap = validation.gap(name, Z95)
        figures |= {name: float(gap.value), f"{name}_high": float(np.maximum(gap.high, final.gap(name, Z95).high))}
    beats = bool(loss.high < constant and loss.value <= _MAX_LOSS_RATIO * constant)
    return {f"validation_{name}": value for name, value in figures.items()} | {"beats_constant": beats}


def _paper_figures(by_group: GroupCounts) -> dict[str, Any]:
    """The papers' own summaries: the RMS TPR gap and, for two groups and one class, the signed gaps."""
    positives = by_group.counts.cells[1, :, :, 1]
    rest = positives.sum(0) - positives
    gaps = divide(positives[..., 1], positives.sum(-1)) - divide(rest[..., 1], rest.sum(-1))
    signed, direction = dict.fromkeys(_RATES, np.nan), None
    if len(by_group.groups) == 2 and len(by_group.classes) == 1:
        # Gunluk and Vaidhya take group 0 minus group 1: all others minus African-American, and Male minus Female.
        is_coded = by_group.groups[0].lower() in ("0", "no", "n", "false")
        first = int(not is_coded) if by_group.reference is None else by_group.reference
        rates = {metric: by_group.counts.rate(metric, *by_group.classes).value for metric in _RATES}
        signed = {metric: rate[first] - rate[1 - first] for metric, rate in rates.items()}
        direction = f"{by_group.groups[first]} minus {by_group.groups[1 - first]}"
    return {
        "rms_tpr_gap": float(np.sqrt(divide(np.nansum(gaps**2), np.isfinite(gaps).sum()))),
        "signed_demographic_parity": signed["selection_rate"],
        "signed_equalized_odds": (signed["tpr"] + signed["fpr"]) / 2,
        "signed_as": direction,
    }


def is_collapsed(evaluation: Evaluation, sizes: np.ndarray) -> bool:
    """Whether all decisions but a few are one class: fewer than a twentieth of what the labels would call for.

    `sizes` has each class's weight in training.
    """
    decided = np.bincount(evaluation.decided, evaluation.design.weight)
    return bool(1 - decided.max() / decided.sum() <= (1 - sizes.max() / sizes.sum()) / 20)


def _is_levelled_down(before: GroupCounts, after: GroupCounts, criterion: str) -> bool:
    """Whether the widest gap closed by a point or more, and the worst-off group's gain is under a tenth of that."""
    sign = -1 if before.settings.adverse else 1
    old, new = (
        sign * np.array([side.counts.rate(metric, k).value for metric in GAP_RATES[criterion] for k in side.classes])
        for side in (before, after)
    )
    widths = np.fmax.reduce(old, 1) - np.fmin.reduce(old, 1)
    if np.isnan(widths).all():
        return False
    old, new = old[np.nanargmax(widths)], new[np.nanargmax(widths)]
    worst, best = np.nanargmin(old), np.nanargmax(old)
    gain, loss = new[worst] - old[worst], old[best] - new[best]
    return bool(gain + loss >= 0.01 and gain < (gain + loss) / 10)


def rate_table(by_group: GroupCounts, identity: dict[str, Any]) -> pd.DataFrame:
    return stacked(
        [
            identity
            | {"attribute": by_group.attribute, "group": by_group.groups, "class": name, "metric": metric}
            | {"n": rate.rows.astype(int), **wilson(rate.value, rate.effective).columns()}
            for class_, name in by_group.classes.items()
            for metric in (_RATES if by_group.labelled else _RATES[:1])
            for rate in [by_group.counts.rate(metric, class_)]
        ]
    )
