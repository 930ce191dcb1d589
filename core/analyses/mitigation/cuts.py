"""Thresholds on a score."""

import numpy as np


def threshold_for(scores: np.ndarray, weight: np.ndarray, share: float) -> float:
    """The threshold with most nearly `share` of the weight above it. It lies between scores, so there are no ties."""
    values, member = np.unique(scores.round(6), return_inverse=True)
    cuts = np.concatenate([[values[0] - 1e-3], (values[:-1] + values[1:]) / 2, [values[-1] + 1e-3]])
    above = 1 - np.concatenate([[0], np.bincount(member, weight).cumsum()]) / weight.sum()
    return float(cuts[np.abs(above - share).argmin()])


def cheapest_threshold(scores: np.ndarray, is_high: np.ndarray, cost: np.ndarray) -> float | None:
    """The threshold that minimises the summed `cost` of the rows on its wrong side, or None if all scores are equal.

    Rows that are marked `is_high` belong at or above it. It is the roundest number that parts the scores so.
    """
    values, member = np.unique(scores, return_inverse=True)
    if len(values) < 2:
        return None
    last_below = np.bincount(member, np.where(is_high, cost, -cost)).cumsum()[:-1].argmin()
    below, above = map(float, values[last_below : last_below + 2])
    candidates = (
        round(float(np.floor(above * 10.0**digits + 1e-9)) / 10.0**digits, digits) for digits in range(-9, 12)
    )
    return next((cut for cut in candidates if below < cut <= above), above)
