"""Compare one rate across groups, with intervals that hold for all the groups at once.

The highest minus the lowest of many noisy rates is biased upward, so its interval is not built around it: each
limit is the extreme of the limits of all pairs of groups.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .counts import Rate
from .intervals import INCONCLUSIVE, Estimate, difference, divide, ratio, verdict_within, wilson_or_exact

Growth = float | np.ndarray
"""A multiple of the rows, or a column of multiples: the result then has a row for each."""

GROWTH = np.array([1.2, 1.5, 2, 3, 5, 7, 10, 15, 25, 50, 100, 300, 1000])
_FEW_GROUPS = 12


def behind(
    rate: Rate, z: float, reference: int | None = None, growth: Growth = 1, lower_is_better: bool = False
) -> Estimate:
    """Each group's rate minus the reference group's or, with no reference, minus the best group's."""
    return _worst_comparison(difference, 0.0, rate, z, reference, growth, lower_is_better)


def spread(rate: Rate, z: float, growth: Growth = 1) -> Estimate:
    """The highest rate minus the lowest, over the groups in which it is defined."""
    worst = extreme(behind(rate, z, growth=growth), np.fmin, axis=-1)
    return Estimate(np.abs(worst.value), np.abs(worst.high), np.abs(worst.low))


def impact(rate: Rate, z: float, reference: int | None = None, growth: Growth = 1) -> Estimate:
    """Each group's rate over the reference group's or, with no reference, over the highest."""
    ratios = _worst_comparison(ratio, 1.0, rate, z, reference, growth)
    base = np.broadcast_to(highest(rate) if reference is None else reference, rate.rows.shape[:-1])[..., None]
    hits, total = (np.take_along_axis(counts, base, -1) for counts in (rate.hits, rate.total))
    # One division of exact products, and rounding for weights, keep 12/20 over 15/20 at exactly 0.8.
    value = np.round(divide(rate.hits * total, rate.total * hits), 14)
    undefined = np.where(np.isnan(ratios.value), np.nan, 0) + 0 * value
    return Estimate(value + undefined, ratios.low + undefined, ratios.high + undefined)


def _worst_comparison(
    compare: Callable[..., Estimate],
    same: float,
    rate: Rate,
    z: float,
    reference: int | None,
    growth: Growth,
    lower_is_better: bool = False,
) -> Estimate:
    """Each group's least favourable comparison. With itself it is exactly `same`; a group alone has none."""
    limits = wilson_or_exact(rate.value, rate.effective * growth, z)
    rivals = _contenders(rate, limits, lower_is_better) if reference is None else np.array([reference])
    everyone, defined = np.arange(rate.rows.shape[-1]), rate.rows > 0
    pairs = compare(limits[..., None, :], limits[..., rivals, None], rate.correlation(everyone, rivals[:, None]))
    has_rival = defined[..., rivals] & (defined.sum(-1, keepdims=True) > 1)
    for part in (pairs.value, pairs.low, pairs.high):
        part[..., np.arange(len(rivals)), rivals] = np.where(has_rival, same, np.nan)
    pick = np.fmax if lower_is_better else np.fmin
    worst = extreme(pairs, pick, axis=-2)
    if reference is not None:
        return worst
    # Any group could itself be the best, even one that is no contender.
    return Estimate(*(np.where(np.isnan(part), part, pick(part, same)) for part in worst.columns().values()))


def _contenders(rate: Rate, limits: Estimate, lower_is_better: bool) -> np.ndarray:
    """The groups that can set another's limit, so that many groups need not be compared in all pairs.

    A limit of a difference or ratio moves one way with the rival's rate and with one of the rival's own limits. So a
    group that two others outdo in both never sets it: one of the two is always there to be compared with.
    """
    value = rate.value
    if value.ndim > 1 or rate.correlations is not None or len(value) <= _FEW_GROUPS:
        return np.arange(value.shape[-1])
    sign = -1 if lower_is_better else 1
    order = np.argsort(-sign * value, kind="stable")
    ends = np.nan_to_num(sign * np.vstack([limits.low, limits.high])[:, order], nan=-2)
    best = np.maximum.accumulate(ends, axis=1)
    second = np.maximum.accumulate(np.minimum(ends[:, 1:], best[:, :-1]), axis=1)
    return np.asarray(order[np.r_[True, True, (ends[:, 2:] > second[:, :-1]).any(0)]])


def highest(rate: Rate) -> Any:
    """The group with the highest rate; of several, the largest."""
    return np.lexsort((rate.rows, np.nan_to_num(rate.value, nan=-1))).take(-1, -1)


def between(
    rate: Rate, z: float, first: np.ndarray, second: np.ndarray, as_ratio: bool, growth: Growth = 1
) -> Estimate:
    """The rate of each `first` group minus, or over, that of its `second`."""
    limits = wilson_or_exact(rate.value, rate.effective * growth, z)
    return (ratio if as_ratio else difference)(limits[..., first], limits[..., second], rate.correlation(first, second))


def deciding_pair(rate: Rate, z: float, as_ratio: bool) -> tuple[int, int]:
    """The lower and the higher group of the pair with the strongest evidence, which need not be the widest pair."""
    limits = wilson_or_exact(rate.value, rate.effective, z)
    rivals = _contenders(rate, limits, False)
    correlations = rate.correlation(np.arange(len(rate.rows))[:, None], rivals)
    pairs = (ratio if as_ratio else difference)(limits[:, None], limits[None, rivals], correlations)
    bound = np.where(np.isnan(pairs.value), np.nan, pairs.high)
    bound[rivals, np.arange(len(rivals))] = np.nan
    lower, higher = np.unravel_index(np.nan_to_num(bound, nan=np.inf).argmin(), bound.shape)
    return int(lower), int(rivals[higher])


def extreme(estimate: Estimate, pick: np.ufunc, axis: int = 0) -> Estimate:
    """The lowest (`np.fmin`) or highest (`np.fmax`) along an axis, skipping what is undefined."""
    return Estimate(*(pick.reduce(part, axis=axis) for part in (estimate.value, estimate.low, estimate.high)))


@dataclass(frozen=True)
class Judged:
    """`growth` is how many times the rows would settle an inconclusive verdict, if the rates stayed as they are."""

    estimate: Estimate
    verdict: np.ndarray
    growth: np.ndarray


def judge(at: Callable[[Growth], Estimate], lowest: float, highest: float, settle: bool = True) -> Judged:
    """Judge the estimate `at(1)` against a tolerated range; `at(g)` is the same from g times the rows."""
    estimate = at(1)
    verdict = verdict_within(estimate, lowest, highest)
    growth = np.full(verdict.shape, np.nan)
    if settle and (unsettled := verdict == INCONCLUSIVE).any():
        settled = verdict_within(at(GROWTH[:, None]), lowest, highest) != INCONCLUSIVE
        growth = np.where(unsettled & settled.any(0), GROWTH[settled.argmax(0)], np.nan)
    return Judged(estimate, verdict, growth)


def round_up_rows(rows: np.ndarray) -> np.ndarray:
    """`rows`, rounded up to two significant digits."""
    unit = 10 ** np.maximum(np.floor(np.log10(np.fmax(rows, 1))) - 1, 0)
    return np.asarray(np.ceil(rows / unit) * unit)
