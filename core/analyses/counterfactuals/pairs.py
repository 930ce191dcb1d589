"""Bias pairs (Lemberger and Saillenfest 2024, eq. 13): errors that a move to another group puts right."""

import numpy as np
import pandas as pd

from ...models.splits import effective_size
from ...stats.intervals import divide, wilson
from .intervention import Intervention
from .moves import JACKKNIFE, Key, Move
from .shifts import who, with_fit

COLUMNS = ["attribute", "estimator", "source", "target", "predicted", "true", "k", "n", "value", "low", "high"]


def pair_table(of: Intervention, moves: dict[Key, Move], label: np.ndarray, classes: tuple[str, ...]) -> pd.DataFrame:
    """Of the `n` rows of class `true` that the model gets right after the move, `k` were taken for `predicted` before.

    Only pairs with at least one such row are listed, ranked by the lower limit of k/n.
    """
    names, parts = np.array(classes), []
    for key, move in moves.items():
        true, before = label[move.rows], move.before.argmax(1)
        cell = before * len(classes) + true
        right = move.after.argmax(1) == true
        cells = np.unique(cell[right & (before != true)])
        if len(cells):
            counts = [
                _counts(cells, cell, true, own, len(classes)) for own in (right, *(move.refit_class[JACKKNIFE] == true))
            ]
            (k, n), refits = counts[0], np.array([divide(*own) for own in counts[1:]])
            family = of.model.inputs.family[move.rows]
            worth = np.array([effective_size(family[right & (true == class_)]) for class_ in range(len(classes))])
            # A refit can empty a tiny denominator; the pair's rate is then taken as 0, which widens its interval.
            rate = with_fit(wilson(k / n, worth[cells % len(classes)]), np.nan_to_num(refits))
            pair = {"predicted": names[cells // len(classes)], "true": names[cells % len(classes)]}
            parts.append(pd.DataFrame(who(of, key) | pair | {"k": k, "n": n, **rate.columns()}))
    table = pd.concat(parts) if parts else pd.DataFrame(columns=COLUMNS)
    return table.sort_values(["low", "k"], ascending=False, kind="stable")


def _counts(
    cells: np.ndarray, cell: np.ndarray, true: np.ndarray, right: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    numerators = np.bincount(cell[right], minlength=classes**2)[cells]
    return numerators, np.bincount(true[right], minlength=classes)[cells % classes]
