"""Shapley values by group, estimated by sampling permutations ("walks").

A walk starts at a row that is drawn from everyone, and takes a group member's features one at a time, in a random
order. What each step does to the score is that feature's part. All groups share their starts and orders.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...data.rows import Rows
from ...stats.intervals import Z95, Estimate

MIN_ROWS, MOST_GROUPS = 30, 10
_WALKS, _MOST_CELLS = (200, 2_000), 20_000_000


@dataclass(frozen=True, eq=False)
class Walks:
    """`starts` and each group's `ends` are positions in the rows. `turns[walk, feature]` is when it is taken."""

    attribute: str
    starts: np.ndarray
    turns: np.ndarray
    ends: dict[str, np.ndarray]

    @classmethod
    def drawn(cls, rows: Rows, attribute: str, usable: np.ndarray, n_features: int, seed: int) -> "Walks | None":
        """For the largest groups and the reference. None if fewer than two are large enough, or features too many."""
        groups, weight = rows.attributes[attribute], rows.design.weight
        rng, row_codes = np.random.default_rng([seed, 5]), groups.codes[usable]
        sizes = np.bincount(row_codes + 1, None, len(groups.names) + 1)[1:]
        order = sorted(
            np.flatnonzero(sizes >= MIN_ROWS), key=lambda code: (code != rows.references.get(attribute), -sizes[code])
        )
        if len(codes := sorted(order[:MOST_GROUPS])) < 2:
            return None
        n_walks = max(min(len(usable) // 2, _WALKS[1]) // len(codes), _WALKS[0])
        if (n_walks := min(n_walks, _MOST_CELLS // (len(codes) * n_features * (n_features + 1)))) < MIN_ROWS:
            return None

        def sample(among: np.ndarray) -> np.ndarray:
            return rng.choice(among, n_walks, p=weight[among] / weight[among].sum())

        # The groups draw in the order of their first rows, so that their names do not matter.
        drawn = {code: sample(usable[row_codes == code]) for code in pd.unique(row_codes) if code in codes}
        ends = {groups.names[code]: drawn[code] for code in codes}
        return cls(attribute, sample(usable), rng.random((n_walks, n_features)).argsort(1), ends)

    def steps(self, inputs: pd.DataFrame, group: str) -> pd.DataFrame:
        """Each walk's rows in turn, from its start to its end. `inputs` has the features of all the rows."""
        taken = self.turns[:, None] < np.arange(self.turns.shape[1] + 1)[:, None]
        source = np.where(taken, self.ends[group][:, None, None], self.starts[:, None, None]).reshape(
            -1, taken.shape[2]
        )
        return pd.DataFrame(
            {
                name: column.iloc[source[:, index]].reset_index(drop=True)
                for index, (name, column) in enumerate(inputs.items())
            }
        )

    def parts(self, scores: np.ndarray) -> np.ndarray:
        """Each walk's change at each feature, from the scores of its `steps`."""
        return np.take_along_axis(np.diff(scores.reshape(len(self.turns), -1)), self.turns, axis=1)


def shapley_values(differences: np.ndarray, gap: float, n_rows: float) -> Estimate:
    """Each feature's part of a `gap` that is known from all rows, from two groups' differences in each walk.

    Each is regressed on the walk's total and read off at that gap, so they add up to it exactly. The interval joins the
    error of the walks with, cautiously, that of the smaller group's `n_rows`.
    """
    total, n_walks = differences.sum(1), len(differences)
    centred, deviations = differences - differences.mean(0), total - total.mean()
    slopes = (
        deviations @ centred / (deviations @ deviations)
        if deviations @ deviations > 1e-18
        else np.zeros(differences.shape[1])
    )
    value = differences.mean(0) + slopes * (gap - total.mean())
    half = Z95 * np.sqrt(
        (centred - np.outer(deviations, slopes)).var(0, ddof=2) / n_walks + differences.var(0) / n_rows
    )
    return Estimate(value, value - half, value + half)
