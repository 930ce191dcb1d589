"""An external sort of scores: each block is summed by distinct value, and the blocks are merged range by range."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from . import disk

_PIVOTS_PER_RANGE = 256


def levels(blocks: Iterable[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """From blocks of scores and measures: the distinct scores from the lowest, and each measure's sum at each."""
    step = max(disk.BLOCK_BYTES // 8 // _PIVOTS_PER_RANGE, 1)
    spools: list[disk.Spool] = []
    ends, pivots = [0], []
    for block in blocks:
        tally = _sum_by_value(*block)
        spools = _extended(spools, tally)
        ends.append(spools[0].rows)
        pivots.append(tally[0][step - 1 :: step].copy())
    tallies = [spool.array() for spool in spools]
    if len(ends) == 2:
        return tallies
    edges = np.r_[-np.inf, np.sort(np.concatenate(pivots))[_PIVOTS_PER_RANGE::_PIVOTS_PER_RANGE], np.inf]
    bounds = []
    for start, end in pairwise(ends):
        bounds.append(start + np.searchsorted(tallies[0][start:end], edges))
        disk.release()
    spools = []
    for starts, stops in pairwise(np.transpose(bounds)):
        spools = _extended(spools, _sum_by_value(*(_joined(array, starts, stops) for array in tallies)))
    return [spool.array() for spool in spools]


@dataclass(frozen=True, eq=False)
class EmpiricalDistribution:
    """A weighted empirical distribution: the distinct `values` in rising order, and the cumulative weight `reached`."""

    values: np.ndarray
    reached: np.ndarray

    @classmethod
    def of(cls, blocks: Iterable[tuple[np.ndarray, np.ndarray]]) -> "EmpiricalDistribution":
        """From values and weights. A row with NaN, or with no weight, is left out."""
        known = ((value, weight, np.flatnonzero((weight > 0) & ~np.isnan(value))) for value, weight in blocks)
        values, weights = levels((value[rows], weight[rows]) for value, weight, rows in known)
        return cls(values, disk.running(weights))

    def quantiles(self, shares: Sequence[float] | np.ndarray) -> np.ndarray:
        """Weighted quantiles, midway between two values at a tie. A share that is not between 0 and 1 gives NaN."""
        if not len(self.values):
            return np.full(np.shape(shares), np.nan)
        wanted = np.asarray(shares)
        positions = np.searchsorted(self.reached, np.multiply.outer([1 - 1e-12, 1 + 1e-12], wanted * self.reached[-1]))
        midpoints = self.values[np.minimum(positions, len(self.values) - 1)].mean(0)
        return np.where((wanted > 0) & (wanted < 1), midpoints, np.nan)


def _sum_by_value(scores: np.ndarray, *measures: np.ndarray) -> list[np.ndarray]:
    values, positions = np.unique(scores, return_inverse=True)
    return [values, *(np.bincount(positions, measure, len(values)).astype(float, copy=False) for measure in measures)]


def _extended(spools: list[disk.Spool], parts: list[np.ndarray]) -> list[disk.Spool]:
    spools = spools or [disk.Spool() for _ in parts]
    for spool, part in zip(spools, parts, strict=True):
        spool.append(part)
    return spools


def _joined(values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    joined = np.concatenate([values[start:stop] for start, stop in zip(starts, stops, strict=True)])
    disk.release()
    return joined
