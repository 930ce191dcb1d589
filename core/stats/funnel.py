"""Stages that people pass in turn. Someone who withdrew or is waiting has neither passed the next one nor failed it."""

from dataclasses import dataclass, replace

import numpy as np

from .design import Design
from .intervals import divide
from .means import Means


@dataclass(frozen=True, eq=False)
class Funnel:
    """`reached` is each row's furthest stage among the `names`, or -1. Where it `is_open`, the next is undecided."""

    names: tuple[str, ...]
    reached: np.ndarray
    is_open: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Funnel":
        return replace(self, reached=self.reached[rows], is_open=self.is_open[rows])

    def passed(self, stage: int) -> np.ndarray:
        """1 or 0 for those who got a decision on reaching this stage, and NaN for the rest."""
        is_decided = (self.reached >= stage) | ((self.reached == stage - 1) & ~self.is_open)
        return np.where(is_decided, self.reached >= stage, np.nan)

    def with_open_as_failed(self) -> "Funnel | None":
        """The other reading of stages at which more are open than failed, as where few rejections are recorded."""
        stopped, waiting = (np.bincount(self.reached + 1, rows, len(self.names) + 1) for rows in (None, self.is_open))
        is_doubtful = self.is_open & (2 * waiting > stopped)[self.reached + 1]
        return replace(self, is_open=self.is_open & ~is_doubtful) if is_doubtful.any() else None

    def completion(self, stage: int, cell: np.ndarray, cells: int, design: Design) -> Means:
        """Each cell's share that reaches a stage: the product of its pass rates (Kaplan and Meier).

        Those who were decided stand in for the open cases at their stage. The effective size is Peto's.
        """
        stand_ins, retained = np.ones(len(cell)), np.ones(cells)
        for step in range(1, stage + 1):
            is_due = (self.reached >= step - 1) & (cell >= 0)
            is_decided = is_due & ~np.isnan(self.passed(step))
            due, decided = (np.bincount(cell[rows], design.weight[rows], cells) for rows in (is_due, is_decided))
            share = np.nan_to_num(divide(decided, due), nan=1)
            stand_ins[is_decided] /= share[cell[is_decided]]
            retained *= share
        is_settled = (~self.is_open | (self.reached >= stage)) & (retained[cell] > 0)
        values, weighted = np.where(is_settled, self.reached >= stage, np.nan), design.weight * stand_ins
        means = Means.of(lambda: [(cell, values, replace(design, weight=weighted))], cells)
        people, weight, squares = design.sums(cell[cell >= 0], cell >= 0, cells)
        size = np.nan_to_num(divide(weight**2, squares)) * retained
        scatter = (np.nan_to_num(means.spread[:, 0]) / np.maximum(size - 1, 1))[:, None, None]
        draws = np.minimum(means.draws, size)
        return replace(means, people=people * (retained > 0), size=size, draws=draws, scatter=scatter)
