"""Counts by group, label and decision. Every group figure comes from these, and counts of chunks add up."""

from dataclasses import dataclass

import numpy as np

from .design import Design
from .intervals import divide

RATES = ("selection_rate", "tpr", "fpr", "fnr", "precision", "accuracy")


@dataclass(frozen=True, eq=False)
class Rate:
    """A rate in each group: weighted hits and total, the rows behind the total, and their effective number."""

    hits: np.ndarray
    total: np.ndarray
    rows: np.ndarray
    effective: np.ndarray

    @property
    def value(self) -> np.ndarray:
        return np.clip(divide(self.hits, self.total), 0, 1)

    def complement(self) -> "Rate":
        return Rate(np.maximum(self.total - self.hits, 0), self.total, self.rows, self.effective)

    def without(self, groups: np.ndarray | bool) -> "Rate":
        """With no rows in the marked groups."""
        return self if groups is False else Rate(*(np.where(groups, 0, part) for part in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Counts:
    """`cells[measure, group, class, label, decision]`, for each class against the rest.

    The measures are rows, weight and squared weight. The label is 0 for another class, 1 for this one and 2 for
    not known; the decision is 0 or 1 likewise.
    """

    cells: np.ndarray

    @classmethod
    def of(
        cls, group: np.ndarray, decided: np.ndarray, label: np.ndarray | None, design: Design, shape: tuple[int, int]
    ) -> "Counts":
        """Codes of -1 are not known. `shape` has the numbers of groups and of classes."""
        known, classes = (group >= 0) & (decided >= 0), shape[1]
        group, decided = group[known], decided[known]
        true = np.full_like(decided, -1) if label is None else label[known]

        def tally(cell: np.ndarray, kinds: int) -> np.ndarray:
            return design.sums(cell, known, kinds * size).reshape(3, kinds, *shape).swapaxes(0, 1)

        size, wrong = shape[0] * classes, (true >= 0) & (true != decided)
        tp, fp, blind = tally((wrong + 2 * (true < 0)) * size + group * classes + decided, 3)
        fn = tally(wrong * size + group * classes + np.maximum(true, 0), 2)[1]
        tn = (tp + fp).sum(-1, keepdims=True) - tp - fp - fn
        others = blind.sum(-1, keepdims=True) - blind
        cells = np.stack([tn, fp, fn, tp, others, blind], -1).reshape(3, *shape, 3, 2)
        return cls(np.where(cells[0] > 0, np.maximum(cells, 0), 0))  # Subtraction leaves dust in empty cells.

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.cells + other.cells)

    def rate(self, metric: str, class_: int) -> Rate:
        hit, within = _DEFINITIONS[metric]
        cells = self.cells[:, :, class_].reshape(3, -1, 6)
        rows, total, squares = cells[:, :, within].sum(-1)
        # Very unequal weights lose digits in the subtractions above; the effective size still lies in this range.
        effective = np.clip(np.nan_to_num(divide(total**2, squares)), np.minimum(rows, 1), rows)
        return Rate(cells[1][:, hit].sum(-1), total, rows, effective)


_TN, _FP, _FN, _TP, _BLIND_NO, _BLIND_YES = range(6)
_DEFINITIONS = {
    "selection_rate": ([_FP, _TP, _BLIND_YES], [_TN, _FP, _FN, _TP, _BLIND_NO, _BLIND_YES]),
    "tpr": ([_TP], [_FN, _TP]),
    "fpr": ([_FP], [_TN, _FP]),
    "fnr": ([_FN], [_FN, _TP]),
    "precision": ([_TP], [_FP, _TP]),
    "accuracy": ([_TN, _TP], [_TN, _FP, _FN, _TP]),
}
