"""One model's accuracy and gaps on some rows, by the same counts and intervals as any group audit."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from ...disparity.rates import GroupCounts
from ...models.scorer import Answers
from ...results.result import stacked
from ...stats.comparisons import extreme, spread
from ...stats.counts import Counts
from ...stats.design import Design
from ...stats.intervals import Z95, Estimate, auc_interval, divide, wilson
from ...stats.paired import Mean
from .choice import max_gap
from .problem import Problem

_RATES = ("selection_rate", "tpr", "fpr")
PARTS = {"demographic_parity": _RATES[:1], "equalized_odds": _RATES[1:]}
_NEARLY = 0.9  # A model must lose at most this share of what the best constant decision loses.


@dataclass(frozen=True, eq=False)
class Tried:
    """A model's answers for some of a problem's rows."""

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
    def of(self) -> GroupCounts:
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
        """With several classes, that of the class in which it is widest."""
        gaps = [spread(self.of.counts.rate(metric, own), z) for metric in PARTS[criterion] for own in self.of.classes]
        return extreme(Estimate(*np.array([(one.value, one.low, one.high) for one in gaps]).T), np.fmax)

    def stakes(self, target: np.ndarray, costs: np.ndarray | None) -> np.ndarray:
        """What the error rate in each class counts for: alike or, with `costs`, by those and by its size."""
        sizes = np.bincount(target + 1, self.design.weight, len(self.problem.classes) + 1)[1:]
        return divide(sizes > 0, (sizes > 0).sum()) if costs is None else costs * divide(sizes, sizes.sum())

    def loss(self, target: np.ndarray, stakes: np.ndarray) -> Estimate:
        """The weighted sum of the classes' error rates. Their Wilson intervals are joined in quadrature."""
        if not len(classes := np.flatnonzero(stakes > 0)):
            return Estimate.undefined()
        errors = [self.share(self.decided != target, target == own) for own in classes]
        value, low, high = np.array([(one.value, one.low, one.high) for one in errors]).T * stakes[classes]
        total = value.sum()
        return Estimate(total, total - np.linalg.norm(value - low), total + np.linalg.norm(high - value))

    @property
    def balanced_accuracy(self) -> Estimate:
        loss = self.loss(self.label, self.stakes(self.label, None))
        return Estimate(1 - loss.value, 1 - loss.high, 1 - loss.low)

    @property
    def auc(self) -> Estimate:
        """With more than two classes, the mean of each against the rest."""
        chances, known, found = self.answers.chances, self.label >= 0, []
        for class_ in [self.problem.positive] if len(self.problem.classes) == 2 else range(chances.shape[1]):
            rows = known & ~np.isnan(chances[:, class_])
            own, design = self.label[rows] == class_, self.design[rows]
            if own.any() and not own.all():
                area = float(roc_auc_score(own, chances[rows, class_], sample_weight=design.weights))
                found.append((area, *auc_interval(area, design[own].size, design[~own].size)))
        return Estimate(*np.mean(found, axis=0)) if found else Estimate.undefined()


def reported_figures(test: Tried, before: Tried) -> dict[str, Any]:
    """Each `_change` is from the model `before`, on the same rows, with a paired interval."""
    problem, everyone = test.problem, np.ones(len(test.rows), bool)
    estimates = {"accuracy": test.accuracy, **{name: test.gap(name, test.of.z) for name in PARTS}}
    estimates |= {"auc": test.auc, "balanced_accuracy": test.balanced_accuracy}
    estimates["changed"] = test.share(test.decided != before.decided, everyone)
    gained = (test.decided == test.label).astype(float) - (before.decided == test.label)

    def summed(stakes: np.ndarray) -> Mean:
        parts = [Mean.of(gained, test.design, test.label == own) * stake for own, stake in enumerate(stakes) if stake]
        return reduce(add, parts)

    changes = {"accuracy": Mean.of(gained, test.design, test.label >= 0)}
    changes["balanced_accuracy"] = summed(test.stakes(test.label, None))
    if problem.costs is not None:
        estimates["cost"] = test.loss(test.label, stakes := test.stakes(test.label, problem.costs))
        changes["cost"] = summed(stakes) * -1
    if problem.positive is not None:
        now, then = (own.decided == problem.positive for own in (test, before))
        estimates["selection_rate"] = test.share(now, everyone)
        changes["selection_rate"] = Mean.of(now.astype(float) - then, test.design, everyone)
    estimates |= {f"{name}_change": own.estimate(0 if test is before else Z95) for name, own in changes.items()}
    figures = {key: value for name, own in estimates.items() for key, value in own.floats(name).items()}
    downs = {f"levels_down_{name}": _is_levelled_down(before.of, test.of, name) for name in PARTS}
    return {"n": len(test.rows), **figures, **_paper_figures(test.of), **downs}


def validation_figures(checked: Tried, own: Tried) -> dict[str, Any]:
    """What the choice rests on. Where `checked` is cross-validated, the model's `own` gap there must be as sure.

    A widest gap is within a limit if every pair's is, so its upper bound needs no correction for their number.
    """
    problem, target = checked.problem, checked.problem.target[checked.rows]
    stakes = checked.stakes(target, problem.costs)
    loss, constant = checked.loss(target, stakes), stakes.sum() - stakes.max()
    figures = {"n": len(target), "accuracy": float(checked.accuracy.value)}
    figures["balanced_accuracy"] = float(checked.balanced_accuracy.value)
    changed = checked.design.mean(checked.decided != target)
    figures["loss"] = float(divide(loss.value, stakes.sum()) if problem.labelled else changed)
    for name in PARTS:
        gap = checked.gap(name, Z95)
        figures |= {name: float(gap.value), f"{name}_high": float(np.maximum(gap.high, own.gap(name, Z95).high))}
    beats = bool(loss.high < constant and loss.value <= _NEARLY * constant)
    return {f"validation_{name}": value for name, value in figures.items()} | {"beats_constant": beats}


def _paper_figures(of: GroupCounts) -> dict[str, Any]:
    """The papers' own summaries: the RMS TPR gap and, for two groups and one class, the signed gaps."""
    found = of.counts.cells[1, :, :, 1]
    rest = found.sum(0) - found
    gaps = divide(found[..., 1], found.sum(-1)) - divide(rest[..., 1], rest.sum(-1))
    signed, direction = dict.fromkeys(_RATES, np.nan), None
    if len(of.groups) == 2 and len(of.classes) == 1:
        # Gunluk and Vaidhya take group 0 minus group 1: all others minus African-American, and Male minus Female.
        is_coded = of.groups[0].lower() in ("0", "no", "n", "false")
        first = int(not is_coded) if of.reference is None else of.reference
        rates = {metric: of.counts.rate(metric, *of.classes).value for metric in _RATES}
        signed = {metric: own[first] - own[1 - first] for metric, own in rates.items()}
        direction = f"{of.groups[first]} minus {of.groups[1 - first]}"
    return {
        "rms_tpr_gap": float(np.sqrt(divide(np.nansum(gaps**2), np.isfinite(gaps).sum()))),
        "signed_demographic_parity": signed["selection_rate"],
        "signed_equalized_odds": (signed["tpr"] + signed["fpr"]) / 2,
        "signed_as": direction,
    }


def is_collapsed(tried: Tried, sizes: np.ndarray) -> bool:
    """Whether all decisions but a few are one class: fewer than a twentieth of what the labels would call for.

    `sizes` has each class's weight in training.
    """
    decided = np.bincount(tried.decided, tried.design.weight)
    return bool(1 - decided.max() / decided.sum() <= (1 - sizes.max() / sizes.sum()) / 20)


def _is_levelled_down(before: GroupCounts, after: GroupCounts, criterion: str) -> bool:
    """Whether the widest gap closed by a point or more, and the worst-off group's gain is under a tenth of that."""
    sign = -1 if before.settings.adverse else 1
    old, new = (
        sign * np.array([of.counts.rate(metric, class_).value for metric in PARTS[criterion] for class_ in of.classes])
        for of in (before, after)
    )
    widths = np.fmax.reduce(old, 1) - np.fmin.reduce(old, 1)
    if np.isnan(widths).all():
        return False
    old, new = old[np.nanargmax(widths)], new[np.nanargmax(widths)]
    worst, best = np.nanargmin(old), np.nanargmax(old)
    gain, loss = new[worst] - old[worst], old[best] - new[best]
    return bool(gain + loss >= 0.01 and gain < (gain + loss) / 10)


def rate_table(of: GroupCounts, who: dict[str, Any]) -> pd.DataFrame:
    return stacked(
        [
            who
            | {"attribute": of.attribute, "group": of.groups, "class": name, "metric": metric}
            | {"n": rate.rows.astype(int), **wilson(rate.value, rate.effective).columns()}
            for class_, name in of.classes.items()
            for metric in (_RATES if of.labelled else _RATES[:1])
            for rate in [of.counts.rate(metric, class_)]
        ]
    )
