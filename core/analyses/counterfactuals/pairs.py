"""Bias pairs (Lemberger and Saillenfest 2024, eq. 13): errors that a move to another group puts right."""

from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from ...results.result import stacked
from ...stats.intervals import divide, wilson
from ...stats.refits import with_fit
from .intervention import Intervention
from .moves import JACKKNIFE, Fan
from .shifts import who_each

COLUMNS = ["attribute", "estimator", "source", "target", "predicted", "true", "k", "n", "value", "low", "high"]


def pair_table(of: Intervention, fans: list[Fan], label: np.ndarray, classes: tuple[str, ...]) -> pd.DataFrame:
    """Of the `n` rows of class `true` that the model gets right after the move, `k` were taken for `predicted` before.

    Only pairs with at least one such row are listed, ranked by the lower limit of k/n.
    """
    names, parts = np.array(classes), []
    for fan in fans:
        true, before = label[fan.rows], of.model.scorer.decide(fan.before)
        right = true[:, None] == of.model.scorer.decide(fan.after).T
        targets = np.arange(len(fan.targets)) * len(classes)
        # A number for each target and true class, and one for each target and pair.
        among, cell = targets + true[:, None], (targets + before[:, None]) * len(classes) + true[:, None]
        cells = np.unique(cell[right & (before != true)[:, None]])
        if len(cells):
            place, (predicted, class_) = cells // len(classes) ** 2, divmod(cells % len(classes) ** 2, len(classes))
            count = partial(_counts, _places(cell, cells), among, targets[place] + class_)
            rights = chain([right], (own == true[:, None] for own in fan.refit_class[JACKKNIFE]))
            weight = np.broadcast_to(fan.design.weight[:, None], right.shape)
            (k, n), shares = count(right), np.array([divide(*count(own, weight[own])) for own in rights])
            worth = np.zeros((len(classes), len(targets)))
            for own in np.unique(class_):
                worth[own] = fan.design[true == own].sizes(right[true == own])
            # A refit can empty a tiny denominator; the pair's rate is then taken as 0, which widens its interval.
            rate = with_fit(wilson(np.minimum(shares[0], 1), worth[class_, place]), np.nan_to_num(shares[1:]))
            pair = {"predicted": names[predicted], "true": names[class_], "k": k, "n": n, **rate.columns()}
            parts.append(who_each(of, fan.estimator, fan.source, fan.targets[place]) | pair)
    table = stacked(parts) if parts else pd.DataFrame(columns=COLUMNS)
    return table.sort_values(["low", "k"], ascending=False, kind="stable")


def turn_table(of: Intervention, fans: list[Fan], classes: tuple[str, ...]) -> pd.DataFrame:
    """With two classes: of the `n` rows that were given `predicted`, `k` get the other class `after` the move."""
    names, parts = np.array(classes), []
    for fan in fans:
        before, after = of.model.scorer.decide(fan.before), of.model.scorer.decide(fan.after).T
        given, figures = np.unique(before), []
        for class_ in given:
            own = before == class_
            design, turned = fan.design[own], after[own] != class_
            refits = np.array([design.mean(decided[own] != class_) for decided in fan.refit_class[JACKKNIFE]])
            rate = with_fit(design.share(turned), refits)
            figures.append({"k": turned.sum(0), "n": np.full(len(fan.targets), own.sum()), **rate.columns()})
        parts.append(
            who_each(of, fan.estimator, fan.source, fan.targets[:, None])
            | {"predicted": names[given], "after": names[1 - given]}
            | {name: np.column_stack([own[name] for own in figures]) for name in figures[0]}
        )
    return stacked(parts).sort_values(["low", "k"], ascending=False, kind="stable") if parts else pd.DataFrame()


def _places(values: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """Each value's place among those that are `listed` in order, or the place after the last."""
    return np.where(np.isin(values, listed), np.searchsorted(listed, values), len(listed))


def _counts(
    pair: np.ndarray, among: np.ndarray, bases: np.ndarray, right: np.ndarray, weight: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's numerator, and its denominator: the count of the number in `among` that `bases` has for it."""
    numerators = np.bincount(pair[right], weight, len(bases))[: len(bases)]
    return numerators, np.bincount(among[right], weight, bases.max() + 1)[bases]
