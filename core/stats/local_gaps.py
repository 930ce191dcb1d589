"""A standardised gap at each value of the controls. Opposite gaps can cancel in the average over all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .design import Design
from .intervals import critical, divide
from .overlap import combinations

_DRAWS_ALONE, _DRAWS_POOLED, _FEWEST_POOLED = 30, 5, 20
_SURE = 3  # In standard errors.
Tolerance = Callable[[np.ndarray, np.ndarray], np.ndarray | float]
"""The gap that is tolerated between two means: the lower and the higher."""


@dataclass(frozen=True, eq=False)
class LocalGaps:
    """By row: the outcome `fitted` in each group, the outcome less its fit (`error`), and that corrected for leverage.

    `weight` is the row's share in its group's mean error, up to a factor.
    """

    fitted: Sequence[np.ndarray]
    error: np.ndarray
    noise: np.ndarray
    weight: np.ndarray
    is_first: np.ndarray
    design: Design

    def any_beyond(self, controls: Sequence[np.ndarray], tolerance: Tolerance) -> bool:
        """Whether a gap is surely beyond the tolerance, at a value of one control or of all together (Bonferroni).

        Each control has a code from 0 for each row. Values that are too rare to judge alone are judged together.
        """
        together = [combinations(controls)] if len(controls) > 1 else []
        parts = [self._at_each(codes, tolerance) for codes in (*controls, *together)]
        values = np.hstack(parts)
        gap, error, allowed, _ = values[:, values[-1] >= _DRAWS_ALONE]
        is_beyond = np.abs(gap) - critical(max(len(gap), 1)) * error > allowed
        return bool(is_beyond.any()) or any(map(_is_typically_beyond, parts))

    def _at_each(self, codes: np.ndarray, tolerance: Tolerance) -> np.ndarray:
        """Rows of the gaps, their standard errors, their tolerances and the smaller group's draws."""
        design, cell, n_cells = self.design, 2 * codes + ~self.is_first, 2 * (codes.max() + 1)
        share = divide(self.weight, np.bincount(cell, self.weight, n_cells)[cell])
        draw = None if design.unit is None else combinations([design.unit, cell])

        def variance(terms: np.ndarray) -> np.ndarray:
            squares = terms**2 / design.people if draw is None else terms * np.bincount(draw, terms)[draw]
            return np.abs(np.bincount(cell, squares, n_cells)).reshape(-1, 2)

        totals = np.bincount(codes, design.weight)
        means = np.column_stack([divide(np.bincount(codes, design.weight * side), totals) for side in self.fitted])
        means += np.bincount(cell, share * self.error, n_cells).reshape(-1, 2)
        gap, error = means[:, 0] - means[:, 1], np.sqrt(variance(share * self.noise).sum(1))
        allowed = np.broadcast_to(tolerance(means.min(1), means.max(1)), len(gap))
        return np.array([gap, error, allowed, np.nan_to_num(divide(1, variance(share))).min(1)])


def _is_typically_beyond(values: np.ndarray) -> bool:
    """Whether the mean square of many values' true gaps, which is theirs less their variance, is surely too large."""
    gap, error, allowed, _ = values[:, values[-1] >= _DRAWS_POOLED]
    if len(gap) < _FEWEST_POOLED:
        return False
    excess = gap**2 - error**2 - allowed.max() ** 2
    return bool(excess.mean() > _SURE * excess.std(ddof=1) / np.sqrt(len(excess)))
