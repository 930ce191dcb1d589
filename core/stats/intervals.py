"""Intervals for rates, their differences and their ratios, and the verdicts read from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from scipy.special import betaincinv, ndtr, ndtri, stdtrit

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

    @classmethod
    def of(cls, columns: Any, prefix: str = "") -> "Estimate":
        """The inverse of `columns`, from a table or a mapping."""
        return cls(*(np.asarray(columns[name], float) for name in cls.undefined().columns(prefix)))

    @classmethod
    def stacked(cls, estimates: "list[Estimate]") -> "Estimate":
        return cls(*np.array([(each.value, each.low, each.high) for each in estimates]).swapaxes(0, 1))

    def complement(self) -> "Estimate":
        """1 minus a rate, with its limits."""
        return Estimate(1 - self.value, 1 - self.high, 1 - self.low)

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


def critical(comparisons: float) -> float:
    """The normal quantile at which that many two-sided intervals all hold with probability 95% (Bonferroni)."""
    return float(-ndtri(0.025 / max(comparisons, 1)))


def student(z: np.ndarray | float, freedom: np.ndarray | float) -> np.ndarray:
    """Student's quantile with the same tail as the normal quantile z."""
    return np.where(np.isinf(freedom), z, -stdtrit(np.clip(freedom, 1, 1e9), ndtr(-z)))


def student_interval(value: Any, variance: Any, third: Any, z: float, freedom: Any) -> Estimate:
    """Student's interval. For a long-tailed amount, `third` is the estimate's third cumulant; otherwise it is None.

    The limit on the long tail's side then moves out by Cornish and Fisher's term. Few draws seldom show the whole
    tail, so that term counts double, and the variance has half its degrees of freedom.
    """
    half = student(z, freedom if third is None else np.maximum(freedom / 2, np.minimum(freedom, 4))) * np.sqrt(variance)
    skew = 0 if third is None else np.nan_to_num(divide(third, variance)) * (2 * z * z + 1) / 3
    return Estimate(*np.array([value, value - half + np.minimum(skew, 0), value + half + np.maximum(skew, 0)]))


def wilson(rate: np.ndarray, size: np.ndarray | float, z: float = Z95) -> Estimate:
    z2_over_n = divide(z * z, size)
    centre = (rate + z2_over_n / 2) / (1 + z2_over_n)
    half = np.sqrt(z2_over_n * rate * (1 - rate) + z2_over_n**2 / 4) / (1 + z2_over_n)
    return Estimate(rate, np.where(rate == 0, 0.0, centre - half), np.where(rate == 1, 1.0, centre + half))


def wilson_or_exact(rate: np.ndarray, size: np.ndarray, z: float) -> Estimate:
    """Wilson limits, widened to Clopper and Pearson's where fewer than ten rows fall on one side.

    Wilson's tail is too thin there, and a comparison corrected for many groups lives in that tail.
    """
    rate, size = np.broadcast_arrays(rate, size)
    score = wilson(rate, size, z)
    hits, misses = rate * size, (1 - rate) * size
    few = np.minimum(hits, misses) < _FEW
    if not few.any():
        return score
    low, high = score.low.copy(), score.high.copy()
    # The exact limits are slow, and small counts repeat.
    distinct, inverse = np.unique(hits[few] + 1j * misses[few], return_inverse=True)
    low[few] = np.fmin(low[few], betaincinv(distinct.real, distinct.imag + 1, ndtr(-z))[inverse])
    high[few] = np.fmax(high[few], betaincinv(distinct.real + 1, distinct.imag, ndtr(z))[inverse])
    return Estimate(rate, low, high)


def difference(a: Estimate, b: Estimate, correlation: np.ndarray | float = 0.0) -> Estimate:
    """Newcombe's hybrid score interval for a - b, where `correlation` is their correlation."""

    def half(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.asarray(np.sqrt(np.maximum(first**2 + second**2 - 2 * correlation * first * second, 0)))

    value = a.value - b.value
    below, above = half(a.value - a.low, b.high - b.value), half(a.high - a.value, b.value - b.low)
    return Estimate(value, value - below, value + above)


def ratio(a: Estimate, b: Estimate, correlation: np.ndarray | float = 0.0) -> Estimate:
    """The ratios t for which the hybrid score interval of a - t·b holds 0 (Donner and Zou's MOVER-R).

    Where b is 0 the value is undefined and the upper limit is infinite.
    """

    def lower(a: Estimate, b: Estimate) -> np.ndarray:
        product = a.value * b.value - correlation * (a.value - a.low) * (b.high - b.value)
        constant = a.low * (2 * a.value - a.low)
        root = np.sqrt(np.maximum(product**2 - constant * b.high * (2 * b.value - b.high), 0))
        return np.where(constant == 0, 0 * np.abs(product), divide(constant, product + root))

    a, b = (Estimate(*np.maximum([side.value, side.low, side.high], 0)) for side in (a, b))
    with np.errstate(divide="ignore"):
        return Estimate(divide(a.value, b.value), lower(a, b), 1 / lower(b, a))


def normal_rates(rates: np.ndarray, covariance: np.ndarray, t: Any) -> tuple[list[Estimate], np.ndarray]:
    """Two rates, along the last axis, with Wald's limits at the quantile `t`, and their correlation.

    `difference` then gives Wald's interval, and `ratio` gives Fieller's.
    """
    error = np.sqrt(np.maximum(np.diagonal(covariance, axis1=-2, axis2=-1), 0))
    half = np.expand_dims(t, -1) * error
    both = Estimate(rates, rates - half, rates + half)
    return [both[..., 0], both[..., 1]], np.nan_to_num(divide(covariance[..., 0, 1], error.prod(-1)))


def surely_differ(shares: np.ndarray, sizes: np.ndarray, comparisons: int = 1) -> bool:
    """Whether the interval of the gap between two independent shares leaves out 0."""
    limits = wilson(shares, sizes, critical(comparisons))
    gap = difference(limits[0], limits[1])
    return bool(gap.low * gap.high > 0)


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
    low = 0.0 if area < 1e-9 else scipy.optimize.brentq(outside, 0, inside)
    high = 1.0 if area > 1 - 1e-9 else scipy.optimize.brentq(outside, inside, 1)
    return low, high
