"""What the adjusted estimator holds fixed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.values import Categories
from ..models.features import FeatureCode

_ROWS_IN_A_STRATUM = 10


@dataclass(frozen=True, eq=False)
class Covariates:
    """The covariates as a matrix, with the label's columns first, and as `levels`: a category or quartile for each.

    Groups are shuffled within `strata`. `guessed` marks the rows whose label is only the predicted class.
    """

    names: tuple[str, ...]
    matrix: np.ndarray
    strata: np.ndarray
    label_columns: int
    levels: tuple[np.ndarray, ...] = ()
    guessed: np.ndarray | None = None

    @classmethod
    def of(
        cls, label: Categories | None, label_name: str, others: pd.DataFrame, guessed: np.ndarray | None = None
    ) -> "Covariates":
        matrix = FeatureCode.fit(others, rarest=1).encode(others)
        levels = tuple(_levels(others[name]) for name in others)
        if label is None:
            return cls(tuple(others), matrix, _strata(np.zeros(len(others), int), levels), 0, levels)
        matrix = np.hstack([np.eye(len(label.names), dtype=np.float32)[label.codes], matrix])
        strata = _strata(label.codes, levels)
        return cls((label_name, *others), matrix, strata, len(label.names), (label.codes, *levels), guessed)


def _levels(column: pd.Series) -> np.ndarray:
    continuous = column.dtype == float and column.nunique() > 4
    return np.asarray(pd.factorize(pd.qcut(column, 4, labels=False, duplicates="drop") if continuous else column)[0])


def _strata(strata: np.ndarray, levels: tuple[np.ndarray, ...]) -> np.ndarray:
    """Permutation strata, split by each covariate in turn unless they get too small for a shuffle to remove a shift."""
    for codes in levels:
        finer = np.unique(np.column_stack([strata, codes]), axis=0, return_inverse=True)[1]
        if len(finer) >= _ROWS_IN_A_STRATUM * (finer.max() + 1):
            strata = finer
    return strata
