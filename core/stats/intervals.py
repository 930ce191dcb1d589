"""Intervals for rates, their differences and their ratios, and the verdicts read from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaincinv, ndtr, ndtri

Z95 = float(ndtri(0.975))
FLAGGED, CLEAR, INCONCLUSIVE, NOT_APPLICABLE = "flagged", "clear", "inconclusive", "not_applicable"
_FEW = 10


@dataclass(frozen=True)
class Estimate:
    """Values with their intervals, all of one shape. NaN is undefined."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def undefined(cls, *shape: int) -> "Estimate":
        return cls(*np.full((3, *shape), np.nan))

    def __getitem__(self, where: Any) -> "Estimate":
        return Estimate(self.value[where], self.low[where], self.high[where])

    def widened(self, by: np.ndarray, least: float = 0) -> "Estimate":
        """With an independent half-width added in quadrature, for a figure from `least` to 1."""
        below, above = np.hypot(self.value - self.low, by), np.hypot(self.high - self.value, by)
        return Estimate(self.value, np.maximum(self.value - below, least), np.minimum(self.value + above, 1))

    def columns(self, prefix: str = "") -> dict[str, np.ndarray]:
        """As table columns: value, low and high, or with a prefix: gap, gap_low and gap_high."""
        names = (prefix, f"{prefix}_low", f"{prefix}_high") if prefix else ("value", "low", "high")
        return dict(zip(names, (self.value, self.low, self.high), strict=True))

    def floats(self, prefix: str = "") -> dict[str, float]:
        """As `columns`, for a single estimate."""
        return {name: float(value) for name, value in self.columns(prefix).items()}


def divide(top: np.ndarray | float, bottom: np.ndarray | float) -> np.ndarray:
    """A quotient that is undefined where the denominator is 0."""
    return np.asarray(top / np.where(np.equal(bottom, 0), np.nan, bottom))


def critical(comparisons: int) -> float:
    """The normal quantile at which that many two-sided intervals all hold with probability 95% (Bonferroni)."""
    return float(-ndtri(0.025 / max(comparisons, 1)))


def wilson(rate: np.ndarray, size: np.ndarray | float, z: float = Z95) -> Estimate:
    spread = divide(z * z, size)
    centre = (rate + spread / 2) / (1 + spread)
    half = np.sqrt(spread * rate * (1 - rate) + spread**2 / 4) / (1 + spread)
    return Estimate(rate, np.where(rate == 0, 0.0, centre - half), np.where(rate == 1, 1.0, centre + half))


def guarded(rate: np.ndarray, size: np.ndarray, z: float) -> Estimate:
    """Wilson limits, widened to Clopper and Pearson's where fewer than ten rows fall on one side.

    Wilson's tail is too thin there, and a comparison corrected for many groups lives in that tail.
    """
    rate, size = np.broadcast_arrays(rate, size)
    score = wilson(rate, size, z)
    hits, misses = rate * size, (1 - rate) * size
    few = np.minimum(hits, misses) < _FEW
    low, high = score.low.copy(), score.high.copy()
    # The exact limits are slow, and small counts repeat.
    distinct, back = np.unique(hits[few] + 1j * misses[few], return_inverse=True)
    low[few] = np.fmin(low[few], betaincinv(distinct.real, distinct.imag + 1, ndtr(-z))[back])
    high[few] = np.fmax(high[few], betaincinv(distinct.real + 1, distinct.imag, ndtr(z))[back])
    return Estimate(rate, low, high)


def difference(a: Estimate, b: Estimate) -> Estimate:
    """Newcombe's hybrid score interval for a - b."""
    value = a.value - b.value
    below = np.sqrt((a.value - a.low) ** 2 + (b.high - b.value) ** 2)
    above = np.sqrt((a.high - a.value) ** 2 + (b.value - b.low) ** 2)
    return Estimate(value, value - below, value + above)


def ratio(a: Estimate, b: Estimate) -> Estimate:
    """The ratios t for which the hybrid score interval of a - t·b holds 0 (Donner and Zou's MOVER-R).

    Where b is 0 the value is undefined and the upper limit is infinite.
    """

    def lower(a: Estimate, b: Estimate) -> np.ndarray:
        product, constant = a.value * b.value, a.low * (2 * a.value - a.low)
        root = np.sqrt(np.maximum(product**2 - constant * b.high * (2 * b.value - b.high), 0))
        return np.where(constant == 0, 0 * product, divide(constant, product + root))

    with np.errstate(divide="ignore"):
        return Estimate(divide(a.value, b.value), lower(a, b), 1 / lower(b, a))


def verdict_within(estimate: Estimate, lowest: float, highest: float) -> np.ndarray:
    """Flagged when the whole interval is outside the tolerated range, and clear when it is all inside."""
    return np.select(
        [
            np.isnan(estimate.value),
            (estimate.low > highest) | (estimate.high < lowest),
            (estimate.low >= lowest) & (estimate.high <= highest),
        ],
        [NOT_APPLICABLE, FLAGGED, CLEAR],
        INCONCLUSIVE,
    )


def auc_interval(area: float, positives: float, negatives: float, z: float = Z95) -> tuple[float, float]:
    """Newcombe's score interval on Hanley and McNeil's variance. Unlike Wald's, it has width at an AUC of 1."""
    size = (positives + negatives) / 2 - 1

    def outside(true: float) -> float:
        variance = true * (1 - true) * (1 + size * ((1 - true) / (2 - true) + true / (1 + true)))
        return float(abs(area - true) - z * np.sqrt(variance / (positives * negatives)))

    inside = min(max(area, 1e-12), 1 - 1e-12)
    return (0.0 if area < 1e-9 else brentq(outside, 0, inside), 1.0 if area > 1 - 1e-9 else brentq(outside, inside, 1))
