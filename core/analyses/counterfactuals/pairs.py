"""Bias pairs (Lemberger and Saillenfest 2024, eq. 13): errors that a move to another group puts right."""

from functools import partial

import numpy as np
import pandas as pd

from ...stats.intervals import divide, wilson
from ...stats.refits import with_fit
from .intervention import Intervention
from .moves import JACKKNIFE, Key, Move
from .shifts import who

COLUMNS = ["attribute", "estimator", "source", "target", "predicted", "true", "k", "n", "value", "low", "high"]


def pair_table(of: Intervention, moves: dict[Key, Move], label: np.ndarray, classes: tuple[str, ...]) -> pd.DataFrame:
    """Of the `n` rows of class `true` that the model gets right after the move, `k` were taken for `predicted` before.

    Only pairs with at least one such row are listed, ranked by the lower limit of k/n.
    """
    names, parts = np.array(classes), []
    for key, move in moves.items():
        true, before = label[move.rows], of.model.scorer.decide(move.before)
        cell = before * len(classes) + true
        right = of.model.scorer.decide(move.after) == true
        cells = np.unique(cell[right & (before != true)])
        if len(cells):
            count = partial(_counts, cells, cell, true, len(classes))
            rights = right, *(move.refit_class[JACKKNIFE] == true)
            (k, n), shares = count(right), np.array([divide(*count(own, move.design.weight[own])) for own in rights])
            worth = np.array([move.design[right & (true == class_)].size for class_ in range(len(classes))])
            # A refit can empty a tiny denominator; the pair's rate is then taken as 0, which widens its interval.
            rate = with_fit(wilson(np.minimum(shares[0], 1), worth[cells % len(classes)]), np.nan_to_num(shares[1:]))
            pair = {"predicted": names[cells // len(classes)], "true": names[cells % len(classes)]}
            parts.append(pd.DataFrame(who(of, key) | pair | {"k": k, "n": n, **rate.columns()}))
    table = pd.concat(parts) if parts else pd.DataFrame(columns=COLUMNS)
    return table.sort_values(["low", "k"], ascending=False, kind="stable")


def turn_table(of: Intervention, moves: dict[Key, Move], classes: tuple[str, ...]) -> pd.DataFrame:
    """With two classes: of the `n` rows that were given `predicted`, `k` get the other class `after` the move."""
    rows = []
    for key, move in moves.items():
        before, after = (of.model.scorer.decide(own) for own in (move.before, move.after))
        for class_ in np.unique(before):
            own = before == class_
            design, turned = move.design[own], after[own] != class_
            rate = with_fit(design.share(turned), design.mean((move.refit_class[JACKKNIFE][:, own] != class_).T))
            counts = {"k": int(turned.sum()), "n": int(own.sum())}
            rows.append(
                who(of, key) | {"predicted": classes[class_], "after": classes[1 - class_]} | counts | rate.floats()
            )
    return pd.DataFrame(rows).sort_values(["low", "k"], ascending=False, kind="stable") if rows else pd.DataFrame()


def _counts(
    cells: np.ndarray,
    cell: np.ndarray,
    true: np.ndarray,
    classes: int,
    right: np.ndarray,
    weight: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    numerators = np.bincount(cell[right], weight, classes**2)[cells]
    return numerators, np.bincount(true[right], weight, classes)[cells % classes]
