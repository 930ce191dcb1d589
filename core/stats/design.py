"""The sampling design: how much each row counts, which rows are one draw, and which part of the split each is in."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .intervals import Estimate, divide, wilson


@dataclass(frozen=True, eq=False)
class Design:
    """With `frequency`, a weight counts identical people. Rows that share a `unit`, such as copies, are one draw.

    With `widen_only`, the variance of a gap between groups is at least that of independent rows.
    """

    weight: np.ndarray
    frequency: bool = False
    unit: np.ndarray | None = None
    split: np.ndarray | None = None
    widen_only: bool = False

    @classmethod
    def plain(cls, rows: int) -> "Design":
        return cls(np.broadcast_to(1.0, rows))

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, rows: Any) -> "Design":
        unit, split = (None if array is None else array[rows] for array in (self.unit, self.split))
        return replace(self, weight=self.weight[rows], unit=unit, split=split)

    def for_fitting(self) -> "Design":
        """With a mean weight of 1. A row goes whole to one side of a split, so it is one draw whoever it stands for."""
        relative = self.weight / self.weight.max()
        return replace(self, weight=relative / relative.mean(), frequency=False)

    @property
    def weights(self) -> np.ndarray | None:
        """None where every weight is 1, which NumPy and scikit-learn take as their quicker path."""
        return None if (self.weight == 1).all() else self.weight

    @property
    def people(self) -> np.ndarray:
        """How many people each row is."""
        return self.weight if self.frequency else np.broadcast_to(1.0, len(self))

    @property
    def units(self) -> np.ndarray:
        return np.arange(len(self)) if self.unit is None else self.unit

    def sums(self, cell: np.ndarray, rows: np.ndarray, cells: int) -> np.ndarray:
        """People, weight and squared weight in each cell. `cell` has an entry for each of the marked `rows`."""
        if self.weights is None:
            return np.array([np.bincount(cell, minlength=cells)] * 3, float)
        weight = self.weight[rows]
        measures = [weight] * 3 if self.frequency else [None, weight, weight**2]
        return np.array([np.bincount(cell, measure, cells) for measure in measures], float)

    @property
    def size(self) -> float:
        """Kish's effective sample size, if the rows of a unit are perfectly correlated."""
        return _kish(self.by_unit(self.weight))

    def sizes(self, marked: np.ndarray) -> np.ndarray:
        """The `size` of the rows that each column marks."""
        weights = self.by_unit(self.weight[:, None] * marked)
        return np.nan_to_num(divide(weights.sum(0) ** 2, np.square(weights).sum(0)))

    @property
    def distinct(self) -> float:
        """As `size`, if each unit had just one of its rows."""
        return _kish(self.by_unit(self.weight) / self.by_unit(np.ones(len(self))))

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The weighted mean over the rows: the only axis, or the last but one. With no rows, it is undefined."""
        return divide(self.weight @ values, self.weight.sum())

    def error(self, values: np.ndarray) -> np.ndarray:
        """The standard error of `mean`, clustered by unit."""
        sums = self.by_unit(((values - self.mean(values)).T * self.weight).T)
        return divide(np.sqrt(np.square(sums).sum(0) * divide(len(sums), len(sums) - 1)), self.weight.sum())

    def drawn(self, errors: np.ndarray) -> np.ndarray:
        """Each row's influence on an estimate, to terms whose squares add up to its variance under this design."""
        return errors / np.sqrt(self.people) if self.unit is None else self.by_unit(errors)

    def share(self, hits: np.ndarray) -> Estimate:
        within = self.weight @ hits
        return wilson(divide(within, within + self.weight @ ~hits), self.size)

    def chance_agreement(self, first: np.ndarray, second: np.ndarray) -> float:
        """How often two columns of classes would be equal if they were unrelated."""
        return float(sum(self.mean(first == class_) * self.mean(second == class_) for class_ in np.unique(second)))

    def by_unit(self, values: np.ndarray) -> np.ndarray:
        if self.unit is None:
            return values
        if values.ndim == 1:
            return np.bincount(self.members, values)
        sums = np.zeros((self.members.max(initial=-1) + 1, *values.shape[1:]))
        np.add.at(sums, self.members, values)
        return sums

    @cached_property
    def members(self) -> np.ndarray:
        """Each row's position in what `by_unit` gives."""
        return np.unique(self.units, return_inverse=True)[1]


def _kish(weights: np.ndarray) -> float:
    return float(weights.sum() ** 2 / (weights @ weights or 1))
