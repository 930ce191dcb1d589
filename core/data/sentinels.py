"""Sentinel values: numbers such as -999 or 8888 that may stand for "not known" in a column of measurements."""

import re

import numpy as np

_MOST_AT_AN_END, FEW_CODES, REPEATS = 3, 20, 5
FAR = 3
"""A gap is wide from this many times the range of the ordinary values."""
_CONVENTIONAL = re.compile(r"-?(([1-9])\2{2,}|9+[6-9]|77|88)(\.9+)?|-[7-9]")
_NEGATIVE_NINES = [-(10.0**digits - 1) for digits in range(3, 10)]


def find_sentinels(column: np.ndarray) -> list[float]:
    """The values of a numeric column that look like codes for "not known", in rising order. Zero never does.

    Such a value is far from all the others, or is the only negative one, or is a spike at -999, -9999 and so on.

    >>> find_sentinels(np.array([25, 31, 48, 70, 8888, 8888, -1, -1]))
    [-1.0, 8888.0]
    """
    return sentinels_among(*np.unique(column[np.isfinite(column)].astype(float), return_counts=True))


def is_conventional(value: float) -> bool:
    """Whether a number has the form of a code, as 8888, 999 and -9 do."""
    return bool(_CONVENTIONAL.fullmatch(f"{value:.15g}"))


def sentinels_among(values: np.ndarray, counts: np.ndarray, far: float = FAR) -> list[float]:
    """As `find_sentinels`, from the distinct `values` in rising order."""
    if len(values) < 2:
        return []
    # Among a few codes, one may well lie apart. It takes a conventional form to stand out there.
    is_suspect = (counts >= REPEATS) & (len(values) > FEW_CODES) & (values != 0)
    ends = np.r_[: min(_MOST_AT_AN_END, len(values)), max(len(values) - _MOST_AT_AN_END, 0) : len(values)]
    is_suspect[ends] |= list(map(is_conventional, values[ends]))
    is_ordinary = _within_the_body(values, is_suspect, far)
    ordinary = values[is_ordinary]
    is_spike = np.isin(values, _NEGATIVE_NINES) & (counts >= REPEATS * np.median(counts))
    is_lone_negative = (values == ordinary[0]) & (values < 0) & (values % 1 == 0) & (counts > 1)
    is_lone_negative &= (ordinary[1:] >= 0).all() and ordinary[-1] >= REPEATS
    return [float(value) for value in values[~is_ordinary | is_spike | is_lone_negative]]


def has_spike_at_zero(column: np.ndarray) -> bool:
    """Whether zero is out of place in a continuous column: far too common amid its values, or well short of them all.

    The zeros of counts, and of amounts that start near zero, are ordinary.
    """
    values, counts = np.unique(column[np.isfinite(column) & (column != 0)], return_counts=True)
    if len(values) <= FEW_CODES or (zeros := (column == 0).sum()) < REPEATS:
        return False
    if values[0] < 0 < values[-1]:
        return bool(zeros >= REPEATS * counts.max())
    return bool(np.abs(values).min() > np.ptp(values) / REPEATS)


def _within_the_body(values: np.ndarray, is_suspect: np.ndarray, far: float) -> np.ndarray:
    """Marks the shortest run of the sorted `values` that wide gaps part from suspects at either end."""
    size, best = len(values), (0, len(values))
    for start in range(min(_MOST_AT_AN_END + 1, size)):
        for stop in range(max(size - _MOST_AT_AN_END, start + 1), size + 1):
            body, outside = values[start:stop], np.r_[:start, stop:size]
            gaps = np.maximum(body[0] - values[outside], values[outside] - body[-1])
            is_separated = is_suspect[outside].all() and (gaps > far * (np.ptp(body) or abs(body[0]))).all()
            if is_separated and stop - start < best[1] - best[0]:
                best = start, stop
    return np.isin(np.arange(size), np.arange(*best))
