"""Bias pairs (Lemberger and Saillenfest 2024, eq. 13): errors that a move to another group puts right."""

from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from ...results.result import stacked
from ...stats.intervals import divide, wilson
from ...stats.jackknife import with_fit
from .intervention import Intervention
from .moves import JACKKNIFE, Fan
from .shifts import fan_keys

COLUMNS = ["attribute", "estimator", "source", "target", "predicted", "true", "k", "n", "value", "low", "high"]


def pair_table(
    intervention: Intervention, fans: list[Fan], label: np.ndarray, classes: tuple[str, ...]
) -> pd.DataFrame:
    """Of the `n` rows of class `true` that the model gets right after the move, `k` were taken for `predicted` before.

    Only pairs with at least one such row are listed, ranked by the lower limit of k/n.
    """
    names, parts = np.array(classes), []
    for fan in fans:
        true, before = label[fan.rows], intervention.model.scorer.decide(fan.before)
        right = true[:, None] == intervention.model.scorer.decide(fan.after).T
        targets = np.arange(len(fan.targets)) * len(classes)
        # A code for each (target, true class), and another for each (target, predicted class, true class).
        denominator, cell = targets + true[:, None], (targets + before[:, None]) * len(classes) + true[:, None]
        cells = np.unique(cell[right & (before != true)[:, None]])
        if len(cells):
            place, (predicted, class_) = cells // len(classes) ** 2, divmod(cells % len(classes) ** 2, len(classes))
            count = partial(_counts, _places(cell, cells), denominator, targets[place] + class_)
            correct_by_fit = chain([right], (decided == true[:, None] for decided in fan.refit_class[JACKKNIFE]))
            weight = np.broadcast_to(fan.design.weight[:, None], right.shape)
            (k, n) = count(right)
            shares = np.array([divide(*count(correct, weight[correct])) for correct in correct_by_fit])
            effective_n = np.zeros((len(classes), len(targets)))
            for code in np.unique(class_):
                effective_n[code] = fan.design[true == code].sizes(right[true == code])
            # A refit can empty a tiny denominator; the pair's rate is then taken as 0, which widens its interval.
            rate = with_fit(wilson(np.minimum(shares[0], 1), effective_n[class_, place]), np.nan_to_num(shares[1:]))
            pair = {"predicted": names[predicted], "true": names[class_], "k": k, "n": n, **rate.columns()}
            parts.append(fan_keys(intervention, fan.estimator, fan.source, fan.targets[place]) | pair)
    table = stacked(parts) if parts else pd.DataFrame(columns=COLUMNS)
    return table.sort_values(["low", "k"], ascending=False, kind="stable")


def turn_table(intervention: Intervention, fans: list[Fan], classes: tuple[str, ...]) -> pd.DataFrame:
    """With two classes: of the `n` rows that were given `predicted`, `k` get the other class `after` the move."""
    names, parts = np.array(classes), []
    for fan in fans:
        before, after = intervention.model.scorer.decide(fan.before), intervention.model.scorer.decide(fan.after).T
        given, figures = np.unique(before), []
        for class_ in given:
            in_class = before == class_
            design, turned = fan.design[in_class], after[in_class] != class_
            refits = np.array([design.mean(decided[in_class] != class_) for decided in fan.refit_class[JACKKNIFE]])
            rate = with_fit(design.share(turned), refits)
            figures.append({"k": turned.sum(0), "n": np.full(len(fan.targets), in_class.sum()), **rate.columns()})
        parts.append(
            fan_keys(intervention, fan.estimator, fan.source, fan.targets[:, None])
            | {"predicted": names[given], "after": names[1 - given]}
            | {name: np.column_stack([columns[name] for columns in figures]) for name in figures[0]}
        )
    return stacked(parts).sort_values(["low", "k"], ascending=False, kind="stable") if parts else pd.DataFrame()


def _places(values: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """Each value's index in the sorted array `listed`, or `len(listed)` if it is absent."""
    return np.where(np.isin(values, listed), np.searchsorted(listed, values), len(listed))


def _counts(
    pair: np.ndarray, denominator: np.ndarray, bases: np.ndarray, right: np.ndarray, weight: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's numerator and denominator among the `right` rows. `bases` is each pair's code in `denominator`."""
    numerators = np.bincount(pair[right], weight, len(bases))[: len(bases)]
    return numerators, np.bincount(denominator[right], weight, bases.max() + 1)[bases]
