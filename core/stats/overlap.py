"""Common support: the rows of two groups that have somebody comparable in the other group."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

_CALIPER = 0.25  # In standard deviations: how far beyond the other group's range a measurement is still comparable.


def combinations(columns: Sequence[np.ndarray]) -> np.ndarray:
    """A code for each row's combination of values, from 0, in order of first appearance."""
    combined = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        combined = pd.factorize(combined * len(values) + codes)[0]
    return combined


def in_shared_levels(factors: Sequence[np.ndarray], is_first: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Those of the marked `rows` whose level of every factor occurs in both groups. A factor holds codes from 0."""
    while True:  # Dropping one factor's level may take the last match of another's.
        before = rows.sum()
        for codes in factors:
            first, second = (np.bincount(codes, rows & group) > 0 for group in (is_first, ~is_first))
            rows = rows & (first & second)[codes]
        if rows.sum() == before:
            return rows


def common_support(
    factors: Sequence[np.ndarray], measurements: Sequence[np.ndarray], is_first: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """Mark the rows with no blank, with levels that both groups have, and with measurements near both groups' range."""
    rows = np.asarray(~np.isnan([*factors, *measurements]).any(0))
    codes = [combinations([values]) for values in factors]
    rows = in_shared_levels(codes, is_first, rows)
    groups = rows & is_first, rows & ~is_first
    if not all(group.any() for group in groups):
        return np.zeros(len(rows), dtype=bool)
    for values in measurements:
        margin = _CALIPER * min(_deviation(values[group], weight[group]) for group in groups)
        low, high = max(values[group].min() for group in groups), min(values[group].max() for group in groups)
        rows = rows & (values >= low - margin) & (values <= high + margin)
    return in_shared_levels(codes, is_first, rows)


def _deviation(values: np.ndarray, weight: np.ndarray) -> float:
    return float(np.sqrt(np.average((values - np.average(values, weights=weight)) ** 2, weights=weight)))
