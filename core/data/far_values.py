"""Values that lie far from the rest of their column: codes for "not known", caps, floors, or another unit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from . import disk
from .sentinels import FAR, FEW_CODES, REPEATS, is_conventional, sentinels_among

_KEPT_AT_AN_END, _MOST_CODES, _MOST_STRAYS = 500, 4, 3
_TENFOLD, _ANOTHER_UNIT = 10, 20


@dataclass(frozen=True, eq=False)
class Tally:
    """A column's distinct `values` in rising order, with their `counts`. The middle of a long one is thinned."""

    values: np.ndarray
    counts: np.ndarray
    rows: int

    @classmethod
    def of(cls, column: np.ndarray) -> "Tally":
        parts, rows = [], 0
        for (block,) in disk.blocks(column):
            values, counts = np.unique(block[np.isfinite(block)], return_counts=True)
            place, step = np.arange(len(values)), len(values) // (2 * _KEPT_AT_AN_END) + 1
            is_kept = (np.minimum(place, place[::-1]) < _KEPT_AT_AN_END) | (place % step == 0)
            is_kept |= counts * _KEPT_AT_AN_END >= counts.sum()
            parts.append(pd.Series(counts[is_kept], values[is_kept] + 0.0))
            rows += int(counts.sum())
        merged = pd.concat(parts).groupby(level=0).sum()
        return cls(merged.index.to_numpy(float), merged.to_numpy(), rows)

    def without(self, values: list[float]) -> "Tally":
        is_named = np.isin(self.values, values)
        return Tally(self.values[~is_named], self.counts[~is_named], self.rows - int(self.counts[is_named].sum()))

    def count(self, value: float) -> int:
        return int(self.counts[self.values == value].sum())


def far_values(tally: Tally, is_measurement: bool) -> list[float]:
    """The values that are far from all the others, and repeat exactly or have a code's form, in rising order.

    A column that is not surely a measurement may hold a few codes of any size, so less stands out there.

    >>> far_values(Tally.of(np.repeat([25.0, 70, 8888, -1], 10)), True)
    [-1.0, 8888.0]
    """
    if len(tally.values) < 2 or (tally.values[0] >= 0 and tally.values[-1] <= 1):
        return []
    # A column that is mostly zeros has a long tail by nature, as capital gains do.
    far = _TENFOLD if 2 * tally.count(0) > tally.rows else FAR
    found = sentinels_among(tally.values, tally.counts, far)
    found += _negative_codes(tally.without(found))
    if is_measurement or len(tally.values) > FEW_CODES:
        for find in (_code_past_strays, _tenfold, _zero) if far == FAR else (_tenfold,):
            found += find(tally.without(found))
    return sorted(found)


def _negative_codes(tally: Tally) -> list[float]:
    """A few whole numbers below zero, as surveys have, that do not run on from the values above them."""
    is_negative = tally.values < 0
    codes, rest = tally.values[is_negative], tally.values[~is_negative]
    if not (0 < len(codes) <= _MOST_CODES and len(rest) > 1 and rest[-1] >= 2 * REPEATS):
        return []
    runs_on = (np.diff(np.r_[codes, rest[0]]) <= max(np.median(np.diff(rest)), 1)).all()
    are_codes = (codes % 1 == 0).all() and codes[0] > -100 and tally.counts[is_negative].max() >= REPEATS
    return codes.tolist() if are_codes and not runs_on and (rest[0] > 0 or -codes[0] < rest[-1] / 2) else []


def _code_past_strays(tally: Tally) -> list[float]:
    """A highest value such as 999 that is the commonest of many, or is far from all but a few single ones."""
    values, counts = tally.values, tally.counts
    if len(values) <= FEW_CODES or counts[-1] < REPEATS or not is_conventional(values[-1]) or values[-1] < 100:
        return []
    body = values[: -1 - _MOST_STRAYS] if counts[-1 - _MOST_STRAYS : -1].max() < REPEATS else values[:-1]
    is_spike = counts[-1] > counts[:-1].max() and values[-1] - values[-2] > REPEATS * np.median(np.diff(values))
    return [float(values[-1])] if is_spike or values[-1] - body[-1] > FAR * np.ptp(body) else []


def _tenfold(tally: Tally) -> list[float]:
    """A repeated value of a minority that is ten times all the others, or a tenth of them."""
    is_positive = tally.values > 0
    values, counts = tally.values[is_positive], tally.counts[is_positive]
    if len(values) < 3:
        return []
    is_apart = {-1: values[-1] >= _TENFOLD * max(values[-2], -tally.values[0], 1)}
    is_apart[0] = tally.values[0] >= 0 and values[1] >= _TENFOLD * max(values[0], 1)
    return [float(values[end]) for end, apart in is_apart.items() if apart and REPEATS <= counts[end] < tally.rows / 2]


def _zero(tally: Tally) -> list[float]:
    """Zeros of a minority, where the other values start well above: pay and ages do, and counts and claims do not."""
    others = tally.values[1:]
    if len(others) < 2 or tally.values[0] != 0 or not REPEATS <= tally.counts[0] < tally.rows / 2:
        return []
    if len(others) <= FEW_CODES:
        is_apart = others[0] > FAR * np.ptp(others)
    else:
        low, middle = np.quantile(others, [0.05, 0.5])
        is_apart = low > middle / 4 and others[0] > FAR * np.median(np.diff(others))
    return [0.0] if is_apart and others[0] >= _TENFOLD else []


def unit_break(tally: Tally) -> tuple[float, float] | None:
    """The values on either side of a leap such as that from hourly rates to salaries, with many rows on both."""
    is_positive = tally.values > 0
    values, below = tally.values[is_positive], np.cumsum(tally.counts[is_positive])
    if len(values) < 4:
        return None
    leaps = values[1:] / values[:-1] * (np.minimum(below, below[-1] - below)[:-1] >= REPEATS) * (values[:-1] >= 1)
    at = int(leaps.argmax())
    return (float(values[at]), float(values[at + 1])) if leaps[at] >= _ANOTHER_UNIT else None
