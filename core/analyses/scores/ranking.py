"""The area under the ROC curve of each cell: a group, or a group within a segment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...data.scored import Scored
from ...data.tallies import cell_means
from ...data.values import Categories
from ...stats.intervals import Z95, Estimate, auc_interval, divide
from ...stats.means import Means


@dataclass(frozen=True, eq=False)
class Ranking:
    """`sums` are the cells' `Scored.sums`. A cell that lacks either outcome has NaN in `areas`."""

    scored: Scored
    cells: Categories
    sums: np.ndarray
    areas: np.ndarray

    @classmethod
    def within(cls, scored: Scored, by: str, groups: Categories) -> "Ranking":
        cells = scored.within(by, groups)
        return cls(scored, cells, scored.sums(cells), scored.areas(cells))

    @cached_property
    def _placements(self) -> Means | None:
        """With units: what each row adds to its cell's area (DeLong, as Obuchowski extends it to clusters)."""
        scored, codes = self.scored, self.cells.codes
        if scored.design.unit is None:
            return None
        own, added = np.flatnonzero(np.isfinite(np.r_[self.areas, np.nan])[codes]), np.full(len(codes), np.nan)
        cell, actual, sides = codes[own], scored.actual[own], self.sums.sum(1)[:, :, 1]
        keys, level = np.unique(cell + 1j * scored.sign * scored.score[own], return_inverse=True)
        under = []
        for side, rows in enumerate((~actual, actual)):
            at, of = np.bincount(level, scored.design.weight[own] * rows, len(keys)), keys.real.astype(int)
            totals = np.bincount(of, at, len(sides))
            under.append((np.cumsum(at) - at / 2 - (np.cumsum(totals) - totals)[of])[level] / sides[cell, side])
        area, share = self.areas[cell], divide(sides[:, 1], sides.sum(1))[cell]
        added[own] = np.where(actual, (under[0] - area) / share, (1 - under[1] - area) / (1 - share))
        return cell_means(scored.design, self.cells, None, np.asarray, added)

    def worth(self, cell: int) -> np.ndarray:
        """How many independent negatives and positives the cell has."""
        _, weights, squares, _ = self.sums[cell].sum(0).T
        share = self._placements.effective[cell] / self._placements.size[cell] if self._placements else 1
        return np.asarray(np.maximum(weights**2 / squares * share, 1))

    def area(self, cell: int, z: float = Z95) -> Estimate:
        if np.isnan(area := self.areas[cell]):
            return Estimate.undefined()
        negatives, positives = self.worth(cell)
        return Estimate(*np.array([area, *auc_interval(area, positives, negatives, z)]))

    def links(self, first: np.ndarray, second: np.ndarray, n_groups: int) -> np.ndarray | float:
        """The correlations of the areas of pairs of cells within a segment, which only shared units give."""
        if self._placements is None:
            return 0.0
        segments, positions = np.unique(first // n_groups, return_inverse=True)
        links = np.array([self._placements.links(segment * n_groups + np.arange(n_groups)) for segment in segments])
        return np.asarray(links[positions, first % n_groups, second % n_groups])
