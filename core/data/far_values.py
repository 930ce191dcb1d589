"""Values that lie far from the rest of their column: codes for "not known", caps, floors, or another unit."""

from dataclasses import dataclass

import numpy as np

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
        values, counts, rows = np.empty(0), np.empty(0, int), 0
        for (block,) in disk.blocks(column):
            more, more_counts = _thinned(*np.unique(block[np.isfinite(block)], return_counts=True))
            values, places = np.unique(np.r_[values, more + 0.0], return_inverse=True)
            values, counts = _thinned(values, np.bincount(places, np.r_[counts, more_counts]).astype(int))
            rows += int(np.isfinite(block).sum())
        return cls(values, counts, rows)

    def without(self, values: list[float]) -> "Tally":
        is_named = np.isin(self.values, values)
        return Tally(self.values[~is_named], self.counts[~is_named], self.rows - int(self.counts[is_named].sum()))

    def count(self, value: float) -> int:
        return int(self.counts[self.values == value].sum())


def _thinned(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keep both ends, any common value, and an even share of the rest."""
    place, step = np.arange(len(values)), len(values) // (2 * _KEPT_AT_AN_END) + 1
    is_kept = (np.minimum(place, place[::-1]) < _KEPT_AT_AN_END) | (place % step == 0)
    is_kept |= counts * _KEPT_AT_AN_END >= counts.sum()
    return values[is_kept], counts[is_kept]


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
    if not len(others := tally.without(found).values):
        return []
    # The one negative amount of a column may be a real one, such as a fee.
    found = [value for value in found if value > 0 or _is_code(value) or others[0] - value > np.ptp(others)]
    found += _negative_codes(tally.without(found))
    if is_measurement or len(tally.values) > FEW_CODES:
        for find in (_code_past_strays, _tenfold, _zero) if far == FAR else (_tenfold,):
            found += find(tally.without(found))
    found += _nines(tally.without(found)) if is_measurement else []
    return sorted(found)


def _is_code(value: float) -> bool:
    return value in range(-9, 0) or is_conventional(value)


def _negative_codes(tally: Tally) -> list[float]:
    """A few whole numbers below zero, as surveys have, that do not run on from the values above them."""
    is_negative = tally.values < 0
    codes, rest = tally.values[is_negative], tally.values[~is_negative]
    if not (0 < len(codes) <= _MOST_CODES and len(rest) > 1 and all(map(_is_code, codes))):
        return []
    runs_on = (np.diff(np.r_[codes, rest[0]]) <= np.median(np.diff(rest))).all()
    is_scale = (rest % 1).any() or (rest[-1] >= _TENFOLD and (rest[0] > 0 or -codes[0] < rest[-1] / 2))
    return codes.tolist() if is_scale and not runs_on and tally.counts[is_negative].max() >= REPEATS else []


def _code_past_strays(tally: Tally) -> list[float]:
    """A highest value such as 999 that is the commonest of many, or is far from all but a few single ones."""
    values, counts = tally.values, tally.counts
    if len(values) <= FEW_CODES or counts[-1] < REPEATS or not is_conventional(values[-1]):
        return []
    body = values[: -1 - _MOST_STRAYS] if counts[-1 - _MOST_STRAYS : -1].max() < REPEATS else values[:-1]
    is_spike = counts[-1] > counts[:-1].max() and values[-1] - values[-2] > REPEATS * np.median(np.diff(values))
    return [float(values[-1])] if is_spike or values[-1] - body[-1] > FAR * np.ptp(body) else []


def _nines(tally: Tally) -> list[float]:
    """9 past a scale of 1 to 5, or 99 well past the oldest age, where whole numbers otherwise run on."""
    values = tally.values
    if len(values) < 4 or values[-1] not in (9, 99) or tally.counts[-1] < REPEATS or (values % 1).any():
        return []
    steps = np.diff(values)
    return [float(values[-1])] if steps[-1] >= max(FAR * steps[:-1].max(), values[-1] / _TENFOLD) else []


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
        is_apart = others[0] >= _TENFOLD and others[0] > FAR * np.ptp(others)
    else:
        low, middle = np.quantile(others, [0.05, 0.5])
        is_apart = low > middle / 4 and others[0] > FAR * np.median(np.diff(others))
    return [0.0] if is_apart else []


def unit_break(tally: Tally) -> tuple[float, float] | None:
    """The values on either side of a leap such as that from hourly rates to salaries, with many rows on both."""
    is_positive = tally.values > 0
    values, below = tally.values[is_positive], np.cumsum(tally.counts[is_positive])
    if len(values) < 4:
        return None
    leaps = values[1:] / values[:-1] * (np.minimum(below, below[-1] - below)[:-1] >= REPEATS) * (values[:-1] >= 1)
    at = int(leaps.argmax())
    return (float(values[at]), float(values[at + 1])) if leaps[at] >= _ANOTHER_UNIT else None
