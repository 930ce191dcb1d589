"""The area under the ROC curve of each cell: a group, or a group within a segment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...data.scored import ScoredRows
from ...data.tallies import cell_means
from ...data.values import Categories
from ...stats.intervals import Z95, Estimate, auc_interval, divide
from ...stats.means import Means


@dataclass(frozen=True, eq=False)
class Ranking:
    """`sums` are the cells' `ScoredRows.sums`. A cell that lacks either outcome has NaN in `areas`."""

    scored: ScoredRows
    cells: Categories
    sums: np.ndarray
    areas: np.ndarray

    @classmethod
    def within(cls, scored: ScoredRows, by: str, groups: Categories) -> "Ranking":
        cells = scored.within(by, groups)
        return cls(scored, cells, scored.sums(cells), scored.areas(cells))

    @cached_property
    def _placements(self) -> Means | None:
        """With units: what each row adds to its cell's area (DeLong, as Obuchowski extends it to clusters)."""
        scored, codes = self.scored, self.cells.codes
        if scored.design.unit is None:
            return None
        usable = np.flatnonzero(np.isfinite(np.r_[self.areas, np.nan])[codes])
        influence = np.full(len(codes), np.nan)
        cell, actual, sides = codes[usable], scored.actual[usable], self.sums.sum(1)[:, :, 1]
        keys, level = np.unique(cell + 1j * scored.sign * scored.score[usable], return_inverse=True)
        below = []
        for side, rows in enumerate((~actual, actual)):
            mass, owner = np.bincount(level, scored.design.weight[usable] * rows, len(keys)), keys.real.astype(int)
            totals = np.bincount(owner, mass, len(sides))
            below.append((np.cumsum(mass) - mass / 2 - (np.cumsum(totals) - totals)[owner])[level] / sides[cell, side])
        area, share = self.areas[cell], divide(sides[:, 1], sides.sum(1))[cell]
        influence[usable] = np.where(actual, (below[0] - area) / share, (1 - below[1] - area) / (1 - share))
        return cell_means(scored.design, self.cells, None, np.asarray, influence)

    def effective_sizes(self, cell: int) -> np.ndarray:
        """The effective numbers of negatives and of positives in the cell (Kish, over the design effect)."""
        _, weights, squares, _ = self.sums[cell].sum(0).T
        share = self._placements.effective[cell] / self._placements.size[cell] if self._placements else 1
        return np.asarray(np.maximum(weights**2 / squares * share, 1))

    def area(self, cell: int, z: float = Z95) -> Estimate:
        if np.isnan(area := self.areas[cell]):
            return Estimate.undefined()
        negatives, positives = self.effective_sizes(cell)
        return Estimate(*np.array([area, *auc_interval(area, positives, negatives, z)]))

    def correlations(self, first: np.ndarray, second: np.ndarray, n_groups: int) -> np.ndarray | float:
        """The correlations of the areas of pairs of cells within a segment, which only shared units give."""
        if self._placements is None:
            return 0.0
        segments, positions = np.unique(first // n_groups, return_inverse=True)
        matrices = np.array(
            [self._placements.correlations(segment * n_groups + np.arange(n_groups)) for segment in segments]
        )
        return np.asarray(matrices[positions, first % n_groups, second % n_groups])
