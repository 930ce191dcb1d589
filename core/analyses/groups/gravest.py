"""The gravest pair of groups in each segment, for many segments at once."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from ...models.splits import rows_needed
from ...stats.comparisons import between, typical
from ...stats.counts import Rate
from ...stats.intervals import Estimate
from ..against import FEW, TINY, Row
from .contrasts import RATES, checks_of, favours_lower, judged_pairs, pair_rows
from .rates import Comparison

_UNDEFINED = 3


def _gravity(estimate: Estimate, lowest: float, highest: float) -> np.ndarray:
    """The place of each verdict in `GRAVEST_FIRST`."""
    beyond = (estimate.low > highest) | (estimate.high < lowest)
    within = (estimate.low >= lowest) & (estimate.high <= highest)
    return np.where(np.isnan(estimate.value), _UNDEFINED, 1 - beyond + within)


def _ranks(of: Comparison, metric: str, rate: Rate, lower: bool, base: np.ndarray) -> np.ndarray:
    """For each segment and ordered pair: keys that sort it as its finding would be, the weightiest key last."""
    first, second = np.divmod(np.arange(len(of.groups) ** 2), len(of.groups))
    gravity = np.full((len(rate.rows), len(first)), _UNDEFINED)
    for own, as_ratio, lowest, highest in reversed(checks_of(metric, rate, lower, of.settings).values()):
        gap = between(own, of.z, first, second, as_ratio)
        counts = second == of.reference if as_ratio and of.reference is not None else True
        gravity = np.minimum(gravity, np.where(counts, _gravity(gap, lowest, highest), _UNDEFINED))
    least, is_behind = (gap.low, gap.value >= 0) if lower else (-gap.high, gap.value <= 0)
    fewest = np.minimum(rate.effective[:, first], rate.effective[:, second])
    gravity = np.where(is_behind & (first != second), gravity, _UNDEFINED)
    harm = np.nan_to_num(np.where(least > 0, least * rate.rows[:, first], least))
    too_few = (gravity == 1) & (fewest < FEW) & ~(least > 0)
    return np.array([-harm, second != base[:, None], fewest < TINY, ~(least > 0), too_few, gravity])


def gravest(of: Comparison, has_positive: bool) -> Iterator[Row]:
    """For each segment, the gravest pair in selection, and the gravest in any rate of errors.

    Each row is as `contrasts` gives it, with the position of its segment as `place`, and of its groups as `pair`.
    """
    names, count, tried = np.array(of.groups, dtype=object), len(of.groups), []
    for class_, name in of.classes.items():
        for metric in RATES if of.labelled else RATES[:1]:
            own = of.compared(metric, class_)
            rate = Rate(*(part if part is None or of.segments else part[None] for part in vars(own).values()))
            lower = favours_lower(metric, of.settings.adverse, has_positive)
            base = typical(rate, lower, FEW) if of.reference is None else np.full(len(rate.rows), of.reference)
            ranks = _ranks(of, metric, rate, lower, base)
            best = np.lexsort(ranks)[:, 0]
            keys = ranks[:, np.arange(len(best)), best]
            keys[1] += 2 * (metric in RATES[3:])  # Precision and accuracy follow the error rates.
            tried.append((name, metric, rate, lower, base, best, keys))
    for kind in ([own for own in tried if own[1] == RATES[0]], [own for own in tried if own[1] != RATES[0]]):
        winners = np.lexsort(np.stack([own[-1] for own in kind], -1))[:, 0] if kind else np.empty(0)
        for number, (name, metric, rate, lower, base, best, keys) in enumerate(kind):
            places = np.flatnonzero((winners == number) & (keys[-1] < _UNDEFINED))
            pairs = np.column_stack(np.divmod(best[places], count))
            for place, pair, row in zip(places, pairs, _rows(of, metric, rate, lower, places, pairs), strict=True):
                who = {"attribute": of.attribute, "class": name, "rate": metric, "base": names[base[place]]}
                yield {"place": int(place), "pair": pair, **who, **row}


def _rows(of: Comparison, metric: str, rate: Rate, lower: bool, places: np.ndarray, pairs: np.ndarray) -> Iterator[Row]:
    if not len(places):
        return iter(())
    parts: Iterator[Any] = (
        part if part is None else part[places[:, None], pairs].ravel() for part in list(vars(rate).values())[:-1]
    )
    chosen = Rate(*parts)
    if rate.links is not None:
        chosen = replace(
            chosen, links=scipy.linalg.block_diag(*rate.links[places[:, None, None], pairs[:, :, None], pairs[:, None]])
        )
    order = [(place, place + 1) for place in range(0, pairs.size, 2)]
    judged = judged_pairs(checks_of(metric, chosen, lower, of.settings), of.z, order)
    needed = partial(rows_needed, size=of.size, cross_fitted=of.cross_fitted)
    return pair_rows(np.array(of.groups, dtype=object)[pairs.ravel()], chosen, lower, order, judged, needed)
