"""Average treatment effects, and their errors against real edits (Lemberger and Saillenfest 2024, eqs. 11 and 12)."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ...data.numbers import numbers
from ...data.rows import Rows
from ...data.values import are_numbers
from ...models.model import Model
from ...stats.design import Design
from ...stats.intervals import divide
from ...stats.jackknife import mean_with_interval

RATING = "rating"
_NO_MOVE = 1e-12


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What effects are measured on: the predicted `rating`, if the classes are numbers, and classes' probabilities."""

    classes: tuple[str, ...]
    reported: list[int]
    ratings: np.ndarray | None
    decide: Callable[[np.ndarray], np.ndarray]

    @classmethod
    def of(cls, rows: Rows, model: Model) -> "Outcomes":
        ordinal = rows.positive is None and are_numbers(rows.classes)
        return cls(
            rows.classes, rows.reported, numbers(pd.Series(rows.classes)) if ordinal else None, model.scorer.decide
        )

    @property
    def names(self) -> dict[str, list[Any]]:
        outcomes, classes = ["probability"] * len(self.reported), [self.classes[class_] for class_ in self.reported]
        if self.ratings is None:
            return {"outcome": outcomes, "class": classes}
        return {"outcome": [RATING, *outcomes], "class": [None, *classes]}

    @property
    def spans(self) -> np.ndarray:
        """The largest possible effect on each."""
        return np.array(([] if self.ratings is None else [np.ptp(self.ratings) or 1]) + [1.0] * len(self.reported))

    def __call__(self, probs: np.ndarray) -> np.ndarray:
        reported = probs[..., self.reported]
        if self.ratings is None:
            return reported
        rating = np.where(np.isnan(reported[..., 0]), np.nan, self.ratings[self.decide(probs)])
        return np.concatenate([rating[..., None], reported], -1)


@dataclass(frozen=True, eq=False)
class Changes:
    """One concept changed in some rows, from the codes `source` to `target`, with the model's probabilities.

    A row may appear more than once. `refits` is `after` without each block of the training rows, if a fit made it.
    """

    rows: np.ndarray
    source: np.ndarray
    target: np.ndarray
    before: np.ndarray
    after: np.ndarray
    refits: np.ndarray | None = None

    def cell(self, first: int, second: int) -> tuple[np.ndarray, np.ndarray]:
        """The changes between two values, and their signs: -1 for those that go from the second to the first."""
        sign = ((self.source == first) & (self.target == second)).astype(int)
        sign -= (self.source == second) & (self.target == first)
        return np.flatnonzero(sign), sign[sign != 0]


def average_effects(changes: Changes, values: tuple[str, ...], outcomes: Outcomes, design: Design) -> pd.DataFrame:
    """A row for each pair of values and each outcome. With no change between the two, the effect is undefined."""
    parts = []
    for first, second in combinations(range(len(values)), 2):
        in_cell, sign = changes.cell(first, second)
        figures = dict.fromkeys(["value", "low", "high"], np.full(len(outcomes.spans), np.nan))
        if len(in_cell):
            before, scale = outcomes(changes.before[in_cell]), sign[:, None] / outcomes.spans
            rows = design[changes.rows[in_cell]]
            refits = (
                None if changes.refits is None else rows.mean((outcomes(changes.refits[:, in_cell]) - before) * scale)
            )
            mean = mean_with_interval((outcomes(changes.after[in_cell]) - before) * scale, rows, refits)
            figures = {name: (shares * outcomes.spans).round(12) for name, shares in mean.columns().items()}
        keys = {"source": values[first], "target": values[second]}
        parts.append(pd.DataFrame(keys | outcomes.names | {"n": len(in_cell)} | figures))
    return pd.concat(parts, ignore_index=True)


def distances(estimated: np.ndarray, real: np.ndarray) -> np.ndarray:
    """The cosine, normdiff and L2 distances between changes in probability, along a new last axis.

    A change of zero has no direction, and is at cosine distance 1 from any other, as a random direction would be.
    """
    sizes = np.linalg.norm(estimated, axis=-1), np.linalg.norm(real, axis=-1)
    product = np.where(np.minimum(*sizes) > _NO_MOVE, sizes[0] * sizes[1], 0)
    cosine = 1 - np.nan_to_num(divide((estimated * real).sum(-1), product))
    return np.stack([cosine, np.abs(sizes[0] - sizes[1]), np.linalg.norm(estimated - real, axis=-1)], -1)


def errors(estimated: list[Changes], real: list[Changes], design: Design) -> pd.DataFrame:
    """The mean of each distance over the same edit pairs of one or more concepts."""
    before, after, truth, rows = (
        np.concatenate([getattr(part, name) for part in changes])
        for changes, name in ((real, "before"), (estimated, "after"), (real, "after"), (real, "rows"))
    )
    refits = None
    if fitted := [part.refits for part in estimated if part.refits is not None]:
        refits = design[rows].mean(distances(np.concatenate(fitted, 1) - before, truth - before)) / 2
    mean = mean_with_interval(distances(after - before, truth - before) / 2, design[rows], refits)  # None exceeds 2.
    figures = {name: 2 * np.maximum(halves, 0) for name, halves in mean.columns().items()}
    return pd.DataFrame({"distance": ["cosine", "normdiff", "l2"], "n": len(before)} | figures)
