"""How the widest gap between groups changes from one model to another, on the same rows.

The widest of several noisy gaps has no plain standard error, since another pair may truly be the widest. So each limit
is the most cautious over the pairs that the rows cannot rule out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from scipy.special import ndtr, ndtri

from .intervals import Estimate, divide, student
from .means import Means

BEFORE, AFTER = 0, 1
_RULE_OUT_Z = 2.5  # A pair this many standard errors behind the widest is ruled out.


@dataclass(frozen=True, eq=False)
class PairedRates:
    """Rates under two models. `value` is by cell and model, and `covariance` is over those, laid end to end."""

    value: np.ndarray
    covariance: np.ndarray
    freedom: np.ndarray

    @classmethod
    def of(cls, parts: Sequence[tuple[Means, np.ndarray]]) -> "PairedRates":
        """From some cells of several rates, whose two columns are the models."""
        blocks = (
            means.covariance(cells).reshape(2 * len(cells), -1) + np.diag(np.repeat(means.slack(cells) / 2, 2))
            for means, cells in parts
        )
        value, draws = (
            np.concatenate([getattr(means, name)[cells] for means, cells in parts]) for name in ("value", "draws")
        )
        return cls(value, scipy.linalg.block_diag(*blocks), draws - 1)

    def _error(self, indices: np.ndarray, gradients: np.ndarray) -> np.ndarray:
        covariance = self.covariance[indices[:, :, None], indices[:, None]]
        return np.asarray(np.sqrt(np.maximum(np.einsum("pi,pij,pj->p", gradients, covariance, gradients), 0)))

    def change(self, cells: Sequence[int], weights: Sequence[float], z: float) -> Estimate:
        """The change from one model to the other in the sum of these cells' rates, each times its weight."""
        indices = np.asarray(cells)
        positions, gradients = (
            (2 * indices[:, None] + [BEFORE, AFTER]).reshape(1, -1),
            np.outer(weights, [-1, 1]).reshape(1, -1),
        )
        value = gradients[0] @ self.value[indices].ravel()
        half_width = student(z, self.freedom[indices].min()) * self._error(positions, gradients)[0]
        most = np.abs(weights).sum()
        return Estimate(*np.clip([value, value - half_width, value + half_width], -most, most))

    def widest_change(self, top: np.ndarray, bottom: np.ndarray, z: float, as_ratio: bool) -> tuple[Estimate, bool]:
        """The change in the widest gap (top minus bottom, or 1 minus bottom / top), and whether it surely reversed."""
        high, low = self.value[top].T, self.value[bottom].T
        gaps = 1 - divide(low, high) if as_ratio else high - low
        gradients = np.stack([divide(low, high**2), divide(-1, high)] if as_ratio else [1 + 0 * high, 0 * low - 1], -1)
        if np.isnan(gaps).all(1).any():
            return Estimate.undefined(), False
        cells, everyone = np.column_stack([top, bottom]), np.arange(len(top))
        widest, freedom = np.nanargmax(gaps, 1), self.freedom[cells].min(1)

        def gap_difference(
            first: tuple[int, object], second: tuple[int, object], z: float
        ) -> tuple[np.ndarray, np.ndarray]:
            """One model's gaps of some pairs minus another's, and their half-widths."""
            models, pairs = (first[0], second[0]), np.broadcast_arrays(first[1], second[1])  # type: ignore[arg-type]
            indices = np.hstack([2 * cells[pair] + model for model, pair in zip(models, pairs, strict=True)])
            error = self._error(indices, np.hstack([gradients[models[0], pairs[0]], -gradients[models[1], pairs[1]]]))
            distinct, inverse = np.unique(np.minimum(*(freedom[pair] for pair in pairs)), return_inverse=True)
            return gaps[models[0], pairs[0]] - gaps[models[1], pairs[1]], student(z, distinct)[inverse] * error

        rivals = [
            np.flatnonzero(np.less_equal(*gap_difference((model, widest[model]), (model, everyone), _RULE_OUT_Z)))
            for model in (BEFORE, AFTER)
        ]

        def lower_limit(first: int, second: int) -> float:
            """A lower limit of the first model's widest gap minus the second's. Any gap of the first gives one."""
            chosen = float(-ndtri(ndtr(-z) / len(rivals[first])))
            limits = (
                np.subtract(*gap_difference((first, pair), (second, rivals[second]), level))
                for pair, level in ((rivals[second], z), (widest[first], chosen))
            )
            return float(np.fmin.reduce(np.fmax(*limits)))

        value = gaps[AFTER, widest[AFTER]] - gaps[BEFORE, widest[BEFORE]]
        turned = (cells[widest[AFTER]] == cells[widest[BEFORE], ::-1]).all() and max(map(len, rivals)) == 1
        limits = min(lower_limit(AFTER, BEFORE), value), max(-lower_limit(BEFORE, AFTER), value)
        return Estimate(*np.array([value, *limits])), bool(turned and top[widest[AFTER]] != bottom[widest[AFTER]])
