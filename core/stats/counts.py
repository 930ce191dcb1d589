"""Counts by group, label and decision. Every group figure comes from these, and counts of chunks add up."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .design import Design
from .intervals import divide
from .means import Means

RATES = ("selection_rate", "tpr", "fpr", "fnr", "precision", "accuracy")


@dataclass(frozen=True, eq=False)
class Rate:
    """A rate in each group: weighted hits and total, the rows behind the total, and their effective number.

    The groups are the last axis. Where rows share units, `units` counts those and `correlations` has the
    correlation of each two groups' rates.
    """

    hits: np.ndarray
    total: np.ndarray
    rows: np.ndarray
    effective: np.ndarray
    units: np.ndarray | None = None
    correlations: np.ndarray | None = None

    @classmethod
    def of(cls, means: Means, shape: tuple[int, ...]) -> "Rate":
        """From the means of hits, whose cells are laid out in this `shape`."""
        parts = np.nan_to_num(means.value[:, 0]) * means.weight, means.weight, means.people, means.effective
        plain = cls(*(part.reshape(shape) for part in parts))
        return plain if means.errors is None else plain.in_units(means)

    def in_units(self, means: Means) -> "Rate":
        shape = self.rows.shape
        correlations = np.array(
            [means.correlations(cells) for cells in np.arange(self.rows.size).reshape(-1, shape[-1])]
        )
        effective, units = means.effective.reshape(shape), means.units.reshape(shape)
        return replace(self, effective=effective, units=units, correlations=correlations.reshape(*shape, -1))

    def correlation(self, first: np.ndarray, second: np.ndarray) -> np.ndarray | float:
        return 0.0 if self.correlations is None else self.correlations[..., first, second]

    @cached_property
    def value(self) -> np.ndarray:
        return np.clip(divide(self.hits, self.total), 0, 1)

    def complement(self) -> "Rate":
        return replace(self, hits=np.maximum(self.total - self.hits, 0))

    def without(self, groups: np.ndarray | bool) -> "Rate":
        """With no rows in the marked groups."""
        names = ("hits", "total", "rows", "effective") if groups is not False else ()
        return replace(self, **{name: np.where(groups, 0, getattr(self, name)) for name in names}) if names else self


def scored(metric: str, class_: int, decided: np.ndarray, label: np.ndarray | None) -> np.ndarray:
    """1 for a row that is a hit of this rate, 0 for a miss, and NaN for one that is not in its denominator."""
    numerator, denominator = _DEFINITIONS[metric]
    lookup = np.array([cell in numerator if cell in denominator else np.nan for cell in range(6)], float)
    side = 2 if label is None else np.where(label < 0, 2, label == class_)
    return np.where(decided < 0, np.nan, lookup[2 * side + (decided == class_)])


def collapsed(
    group: np.ndarray, decided: np.ndarray, label: np.ndarray | None, design: Design, classes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, Design]:
    """Unweighted rows as one row for each group, decision and label, with a frequency weight. Their sums are equal."""
    label, kinds = np.full_like(decided, -1) if label is None else label, classes + 1
    if design.weights is not None or (group.max(initial=0) + 2) * kinds**2 > len(group):
        return group, decided, label, design
    counts = np.bincount((group.astype(int, copy=False) * kinds + decided) * kinds + label + (kinds**2 + kinds + 1))
    cells = np.flatnonzero(counts)
    return cells // kinds**2 - 1, cells // kinds % kinds - 1, cells % kinds - 1, Design(counts[cells] * 1.0, True)


@dataclass(frozen=True, eq=False)
class Counts:
    """`cells[measure, group, class, label, decision]`, for each class against the rest.

    The measures are rows, weight and squared weight. The label is 0 for another class, 1 for this one and 2 for
    not known; the decision is 0 or 1 likewise. The groups may lie along several axes, such as segment and group.

    Where rows share units, their counts do not say how sure a rate is, so `rows` keeps what was counted.
    """

    cells: np.ndarray
    rows: tuple[np.ndarray, np.ndarray, np.ndarray | None, Design] | None = None
    _means: dict[tuple[str, int], Means] = field(default_factory=dict)

    @classmethod
    def of(
        cls, group: np.ndarray, decided: np.ndarray, label: np.ndarray | None, design: Design, shape: tuple[int, ...]
    ) -> "Counts":
        """Codes of -1 are not known. `shape` has the numbers of groups and, last, of classes."""
        rows = None if design.unit is None else (group, decided, label, design)
        group, decided, label, design = collapsed(group, decided, label, design, classes := shape[-1])
        known = (group >= 0) & (decided >= 0)
        group, decided, true = group[known], decided[known], label[known]

        def tally(cell: np.ndarray, kinds: int) -> np.ndarray:
            return design.sums(cell, known, kinds * size).reshape(3, kinds, *shape).swapaxes(0, 1)

        size, wrong = math.prod(shape), (true >= 0) & (true != decided)
        tp, fp, unlabelled = tally((wrong + 2 * (true < 0)) * size + group * classes + decided, 3)
        fn = tally(wrong * size + group * classes + np.maximum(true, 0), 2)[1]
        tn = (tp + fp).sum(-1, keepdims=True) - tp - fp - fn
        others = unlabelled.sum(-1, keepdims=True) - unlabelled
        cells = np.stack([tn, fp, fn, tp, others, unlabelled], -1).reshape(3, *shape, 3, 2)
        return cls(np.where(cells[0] > 0, np.maximum(cells, 0), 0), rows)  # Subtraction leaves noise in empty cells.

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.cells + other.cells)

    def rate(self, metric: str, class_: int) -> Rate:
        numerator, denominator = _DEFINITIONS[metric]
        cells = self.cells[..., class_, :, :].reshape(*self.cells.shape[:-3], 6)
        rows, total, squares = cells[..., denominator].sum(-1)
        # Very unequal weights lose digits in the subtractions above; the effective size still lies in this range.
        effective = np.clip(np.nan_to_num(divide(total**2, squares)), np.minimum(rows, 1), rows)
        rate = Rate(cells[1][..., numerator].sum(-1), total, rows, effective)
        return rate if self.rows is None else rate.in_units(self.means(metric, class_))

    @property
    def inflation(self) -> np.ndarray:
        """The design effect of the units on the true positive rate, by group and class."""
        plain, classes = Counts(self.cells), range(self.cells.shape[-3])
        if self.rows is None:
            return np.ones(self.cells.shape[1:-2])
        sizes = (np.stack([counts.rate("tpr", class_).effective for class_ in classes], -1) for counts in (plain, self))
        return np.asarray(np.nan_to_num(divide(*sizes), nan=1))

    def means(self, metric: str, class_: int) -> Means:
        """The same rate as `Means`, for weighted sums over groups."""
        if self.rows is None:
            rate = self.rate(metric, class_)
            return Means.of_rates(*(array.ravel() for array in (rate.value, rate.rows, rate.total, rate.effective)))
        if (metric, class_) not in self._means:
            group, decided, label, design = self.rows
            block = group, scored(metric, class_, decided, label), design
            self._means[metric, class_] = Means.of(lambda: [block], math.prod(self.cells.shape[1:-3]))
        return self._means[metric, class_]


@dataclass(frozen=True, eq=False, kw_only=True)
class EstimatedCounts(Counts):
    """Rates that are no plain counts. `estimate` gives the `Means` of a metric and a class, in cells of a `shape`."""

    cells: np.ndarray = field(default_factory=lambda: np.empty(0))
    estimate: Callable[[str, int], Means]
    shape: tuple[int, ...]

    def rate(self, metric: str, class_: int) -> Rate:
        return Rate.of(self.means(metric, class_), self.shape)

    def means(self, metric: str, class_: int) -> Means:
        if (metric, class_) not in self._means:
            self._means[metric, class_] = self.estimate(metric, class_)
        return self._means[metric, class_]


_TN, _FP, _FN, _TP, _UNLABELLED_NO, _UNLABELLED_YES = range(6)
_DEFINITIONS = {
    "selection_rate": ([_FP, _TP, _UNLABELLED_YES], [_TN, _FP, _FN, _TP, _UNLABELLED_NO, _UNLABELLED_YES]),
    "tpr": ([_TP], [_FN, _TP]),
    "fpr": ([_FP], [_TN, _FP]),
    "fnr": ([_FN], [_FN, _TP]),
    "precision": ([_TP], [_FP, _TP]),
    "accuracy": ([_TN, _TP], [_TN, _FP, _FN, _TP]),
}
