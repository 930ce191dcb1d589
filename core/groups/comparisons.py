"""Compare one rate across groups, with intervals that hold for all the groups at once.

The highest minus the lowest of many noisy rates is biased upward, so its interval is not built around it: each
limit is the extreme of the limits of all pairs of groups.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .counts import Rate
from .intervals import INCONCLUSIVE, Estimate, difference, divide, guarded, ratio, verdict_within

_GROWTH = (1.2, 1.5, 2, 3, 5, 7, 10, 15, 25, 50, 100, 300, 1000)


def behind(
    rate: Rate, z: float, reference: int | None = None, growth: float = 1, lower_is_better: bool = False
) -> Estimate:
    """Each group's rate minus the reference group's or, with no reference, minus the best group's."""
    limits = guarded(rate.value, rate.effective * growth, z)
    if reference is not None:
        return _except(difference(limits, limits[reference]), reference, 0.0, rate)
    pairs = _except(difference(limits[:, None], limits[None, :]), np.diag_indices(len(rate.rows)), 0.0, rate)
    return extreme(pairs, np.fmax if lower_is_better else np.fmin, axis=1)


def spread(rate: Rate, z: float, growth: float = 1) -> Estimate:
    """The highest rate minus the lowest, over the groups in which it is defined."""
    worst = extreme(behind(rate, z, growth=growth), np.fmin)
    return Estimate(np.abs(worst.value), np.abs(worst.high), np.abs(worst.low))


def impact(rate: Rate, z: float, reference: int | None = None, growth: float = 1) -> Estimate:
    """Each group's rate over the reference group's or, with no reference, over the highest."""
    limits = guarded(rate.value, rate.effective * growth, z)
    if reference is not None:
        ratios = _except(ratio(limits, limits[reference]), reference, 1.0, rate)
    else:
        pairs = _except(ratio(limits[:, None], limits[None, :]), np.diag_indices(len(rate.rows)), 1.0, rate)
        ratios = extreme(pairs, np.fmin, axis=1)
    base = highest(rate) if reference is None else reference
    # One division of exact products, and rounding for weights, keep 12/20 over 15/20 at exactly 0.8.
    value = np.round(divide(rate.hits * rate.total[base], rate.total * rate.hits[base]), 14)
    undefined = np.where(np.isnan(ratios.value), np.nan, 0) + 0 * value
    return Estimate(value + undefined, ratios.low + undefined, ratios.high + undefined)


def highest(rate: Rate) -> int:
    """The group with the highest rate; of several, the largest."""
    return int(np.lexsort((rate.rows, np.nan_to_num(rate.value, nan=-1)))[-1])


def firmest(rate: Rate, z: float, as_ratio: bool, reference: int | None = None) -> tuple[int, int]:
    """The lower and the higher group of the pair with the strongest evidence, which need not be the widest pair."""
    limits = guarded(rate.value, rate.effective, z)
    bound = (ratio if as_ratio else difference)(limits[:, None], limits[None, :]).high
    np.fill_diagonal(bound, np.nan)
    if reference is not None:
        bound[:, np.arange(len(bound)) != reference] = np.nan
    lower, higher = np.unravel_index(np.nan_to_num(bound, nan=np.inf).argmin(), bound.shape)
    return int(lower), int(higher)


def extreme(estimate: Estimate, pick: np.ufunc, axis: int = 0) -> Estimate:
    """The lowest (`np.fmin`) or highest (`np.fmax`) along an axis, skipping what is undefined."""
    return Estimate(*(pick.reduce(part, axis=axis) for part in (estimate.value, estimate.low, estimate.high)))


def _except(estimate: Estimate, itself: Any, exact: float, rate: Rate) -> Estimate:
    """A group compared with itself has no uncertainty, and a group alone has nothing to be compared with."""
    defined = rate.rows > 0
    own = np.where(defined & (defined.sum() > 1), exact, np.nan)
    for part in (estimate.value, estimate.low, estimate.high):
        part[itself] = own[itself] if isinstance(itself, int) else own
    return estimate


@dataclass(frozen=True)
class Judged:
    """`growth` is how many times the rows would settle an inconclusive verdict, if the rates stayed as they are."""

    estimate: Estimate
    verdict: np.ndarray
    growth: np.ndarray


def judge(at: Callable[[float], Estimate], lowest: float, highest: float) -> Judged:
    """Judge the estimate `at(1)` against a tolerated range; `at(g)` is the same from g times the rows."""
    estimate = at(1)
    verdict = verdict_within(estimate, lowest, highest)
    growth = np.full(verdict.shape, np.nan)
    unsettled = verdict == INCONCLUSIVE
    for factor in _GROWTH:
        if not unsettled.any():
            break
        settled = unsettled & (verdict_within(at(factor), lowest, highest) != INCONCLUSIVE)
        growth, unsettled = np.where(settled, factor, growth), unsettled & ~settled
    return Judged(estimate, verdict, growth)


def roughly(rows: np.ndarray) -> np.ndarray:
    """Rounded up to two significant digits."""
    unit = 10 ** np.maximum(np.floor(np.log10(np.fmax(rows, 1))) - 1, 0)
    return np.asarray(np.ceil(rows / unit) * unit)
