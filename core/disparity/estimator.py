"""What a measure brings to be compared."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..stats.intervals import FLAGGED
from ..stats.means import Means
from .options import VerdictOptions
from .verdicts import FEW, SEVERITY, Columns, gravest


class Cells(NamedTuple):
    """An entry for each cell: its estimate, people, total weight, effective sample size and independent units."""

    value: np.ndarray
    n: np.ndarray
    weight: np.ndarray
    effective_n: np.ndarray
    units: np.ndarray

    @classmethod
    def of_means(cls, means: Means) -> Self:
        return cls(means.value[:, 0], means.people, means.weight, means.draws, means.units)


@dataclass(frozen=True, eq=False)
class Estimator:
    """One measure of one class, in every cell of a `Grouping`.

    `contrast(first, second, z)` takes two arrays of cells and a normal quantile. It gives the columns of the scale
    `gap`, first minus second, and those of any other of `verdicts.SCALES`. It may add a `tolerance` and a `doubt` for
    each pair, other figures for the table, or its own values and counts in place of the cells'.

    `lower_is_better` is None where neither side of a gap is the worse one. `population` has the cells by which groups
    count as present, small or doing well, if not the measure's own. `rank` orders the candidates for the reference,
    the lowest first, where the usual rule does not fit. `rows_needed` takes the pairs as `contrast` does, and gives
    the size of a table that would settle each verdict.
    """

    measure: str
    class_: str | None
    cells: Cells
    contrast: Callable[[np.ndarray, np.ndarray, float], Columns]
    lower_is_better: bool | None
    population: "Estimator | None" = None
    rank: Callable[[np.ndarray], np.ndarray] | None = None
    rows_needed: Callable[[np.ndarray, np.ndarray, float], np.ndarray] | None = None

    def default_reference(self, is_compared: np.ndarray) -> np.ndarray:
        """For each segment: the largest of the groups that do at least as well as all of them together.

        `is_compared` is by segment and group. Small groups count only if all are small.
        """
        if self.rank:
            return np.asarray(np.lexsort((self.rank(is_compared), ~is_compared))[:, 0])
        basis = self.population or self
        value, n, weight, effective, _ = (np.reshape(part, is_compared.shape) for part in basis.cells)
        is_large = is_compared & (effective >= FEW)
        is_large = np.where(is_large.any(-1, keepdims=True), is_large, is_compared)
        value, weight = np.nan_to_num(value), weight * is_large
        overall = (value * weight).sum(-1, keepdims=True) / np.maximum(weight.sum(-1, keepdims=True), 1e-300)
        lead = (value - overall) * (-1 if basis.lower_is_better else 1)
        does_well = is_large & (lead > -1e-12 * np.maximum(np.abs(overall), 1))
        return np.asarray(np.lexsort((lead, n, does_well))[:, -1])


def doubted(estimator: Estimator, rival: Estimator, doubt: str, settings: VerdictOptions) -> Estimator:
    """The estimator, with a `doubt` on each pair that only another reasonable estimate flags."""

    def contrast(first: np.ndarray, second: np.ndarray, z: float) -> Columns:
        columns = estimator.contrast(first, second, z)
        doubts = np.array(columns.get("doubt", [None] * len(first)), object)
        is_flagged, by_rival = (
            gravest(each, settings) == SEVERITY[FLAGGED] for each in (columns, rival.contrast(first, second, z))
        )
        doubts[by_rival & ~is_flagged & ~doubts.astype(bool)] = doubt
        return columns | {"doubt": doubts}

    return replace(estimator, contrast=contrast)


def columns_of(records: list[Columns]) -> Columns:
    """For an estimator that works on one pair at a time."""
    return {name: np.array([record[name] for record in records]) for name in records[0]}
