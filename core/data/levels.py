"""Scores in order, without holding them all: each block is tallied, and the tallies are merged range by range."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from . import disk

_MARKS_IN_A_RANGE = 256


def levels(blocks: Iterable[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """From blocks of scores and measures: the distinct scores from the lowest, and each measure's sum at each."""
    step = max(disk.BLOCK_BYTES // 8 // _MARKS_IN_A_RANGE, 1)
    spools: list[disk.Spool] = []
    ends, marks = [0], []
    for block in blocks:
        tally = _tallied(*block)
        spools = _extended(spools, tally)
        ends.append(spools[0].rows)
        marks.append(tally[0][step - 1 :: step].copy())
    tallies = [spool.array() for spool in spools]
    if len(ends) == 2:
        return tallies
    edges = np.r_[-np.inf, np.sort(np.concatenate(marks))[_MARKS_IN_A_RANGE::_MARKS_IN_A_RANGE], np.inf]
    bounds = []
    for start, end in pairwise(ends):
        bounds.append(start + np.searchsorted(tallies[0][start:end], edges))
        disk.release()
    spools = []
    for starts, stops in pairwise(np.transpose(bounds)):
        spools = _extended(spools, _tallied(*(_joined(own, starts, stops) for own in tallies)))
    return [spool.array() for spool in spools]


@dataclass(frozen=True, eq=False)
class Ordered:
    """The distinct values from the lowest, and the weight at or below each."""

    values: np.ndarray
    reached: np.ndarray

    @classmethod
    def of(cls, blocks: Iterable[tuple[np.ndarray, np.ndarray]]) -> "Ordered":
        """From values and weights. A row with NaN, or with no weight, is left out."""
        known = ((own, weight, np.flatnonzero((weight > 0) & ~np.isnan(own))) for own, weight in blocks)
        values, weights = levels((own[rows], weight[rows]) for own, weight, rows in known)
        return cls(values, disk.running(weights))

    def quantiles(self, shares: Sequence[float] | np.ndarray) -> np.ndarray:
        """Midway between two values where the share falls between them. One beyond 0 or 1 is undefined."""
        if not len(self.values):
            return np.full(np.shape(shares), np.nan)
        wanted = np.asarray(shares)
        places = np.searchsorted(self.reached, np.multiply.outer([1 - 1e-12, 1 + 1e-12], wanted * self.reached[-1]))
        found = self.values[np.minimum(places, len(self.values) - 1)].mean(0)
        return np.where((wanted > 0) & (wanted < 1), found, np.nan)


def _tallied(scores: np.ndarray, *measures: np.ndarray) -> list[np.ndarray]:
    values, positions = np.unique(scores, return_inverse=True)
    return [values, *(np.bincount(positions, own, len(values)).astype(float, copy=False) for own in measures)]


def _extended(spools: list[disk.Spool], parts: list[np.ndarray]) -> list[disk.Spool]:
    spools = spools or [disk.Spool() for _ in parts]
    for spool, part in zip(spools, parts, strict=True):
        spool.append(part)
    return spools


def _joined(values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    joined = np.concatenate([values[start:stop] for start, stop in zip(starts, stops, strict=True)])
    disk.release()
    return joined
