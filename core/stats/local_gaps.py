"""A standardised gap at each value of a control. Opposite gaps can cancel in the average over all of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .design import Design
from .intervals import critical, divide
from .overlap import combinations

_FEWEST_DRAWS = 30


@dataclass(frozen=True, eq=False)
class LocalGaps:
    """By row: the fitted gap (`effect`), the outcome less its fit (`error`), and that corrected for leverage (`noise`).

    `weight` is the row's share in its group's mean error, up to a factor.
    """

    effect: np.ndarray
    error: np.ndarray
    noise: np.ndarray
    weight: np.ndarray
    is_first: np.ndarray
    design: Design

    def any_beyond(self, controls: Sequence[np.ndarray], tolerance: float) -> bool:
        """Whether any gap is surely beyond the tolerance (Bonferroni). Each control has a code from 0 for each row."""
        gap, error = np.hstack([self._at_each(codes) for codes in controls])
        return bool((np.abs(gap) - critical(max(len(gap), 1)) * error > tolerance).any())

    def _at_each(self, codes: np.ndarray) -> np.ndarray:
        """The gaps and their standard errors, at the values of which both groups have enough draws."""
        design, cell, n_cells = self.design, 2 * codes + self.is_first, 2 * (codes.max() + 1)
        share = divide(self.weight, np.bincount(cell, self.weight, n_cells)[cell])

        def variance(terms: np.ndarray) -> np.ndarray:
            if design.unit is None:
                return np.bincount(cell, terms**2 / design.people, n_cells).reshape(-1, 2)
            draw = combinations([design.unit, cell])
            return np.bincount(cell, terms * np.bincount(draw, terms)[draw], n_cells).reshape(-1, 2)

        errors = np.bincount(cell, share * self.error, n_cells).reshape(-1, 2)
        fitted = divide(np.bincount(codes, design.weight * self.effect), np.bincount(codes, design.weight))
        is_large = (variance(share) <= 1 / _FEWEST_DRAWS).all(1) & (variance(share) > 0).all(1)
        figures = [fitted + errors[:, 1] - errors[:, 0], np.sqrt(np.abs(variance(share * self.noise)).sum(1))]
        return np.array(figures)[:, is_large]
