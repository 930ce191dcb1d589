"""How many people it takes for a figure to be about a group, and rounding that keeps one person's value out of it."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

FEWEST_PEOPLE = 5
"""An amount, a score or a word of fewer people than this is their own data."""


def round_within(values: ArrayLike, step: ArrayLike) -> np.ndarray:
    """Round each value to the largest power of ten that is at most its `step`. With no positive step, it stays."""
    values, step = np.broadcast_arrays(np.asarray(values, float), np.asarray(step, float))
    usable = np.isfinite(step) & (step > 0) & np.isfinite(values)
    digits = -np.floor(np.log10(np.where(usable, step, 1))).astype(int)
    rounded = values.copy()
    for count in np.unique(digits[usable]):
        mask = usable & (digits == count)
        rounded[mask] = values[mask].round(count) + 0.0
    return rounded


def round_significant(values: ArrayLike, digits: int) -> np.ndarray:
    return round_within(values, np.abs(np.asarray(values, float)) / 10 ** (digits - 1))


def round_level(values: ArrayLike, step: ArrayLike) -> np.ndarray:
    """`round_within` for a group's amount, which keeps two significant digits however wide its interval is."""
    return round_within(values, np.minimum(step, np.abs(np.asarray(values, float)) / 10))


def public_cuts(cuts: ArrayLike, values: np.ndarray) -> np.ndarray:
    """Quantiles of `values` as cut points that a report may print: rounded, unless several values equal them."""
    cuts, values = np.asarray(cuts, float), np.sort(values)
    holders = np.searchsorted(values, cuts, "right") - np.searchsorted(values, cuts)
    spread = np.ptp(np.quantile(values, [0.25, 0.75])) or np.ptp(values)
    return np.unique(np.where(holders >= FEWEST_PEOPLE, cuts, round_within(cuts, spread / 5)))


def once_each(column: pd.Series, person: np.ndarray | None) -> pd.Series:
    """A column's known cells, with a person's equal ones as one, so that counting them counts people."""
    if person is not None:
        column = column[~pd.DataFrame({"person": person, "cell": column.array}).duplicated().to_numpy()]
    return column.dropna()


def common_values(column: pd.Series, person: np.ndarray | None) -> pd.Index:
    """The values that at least `FEWEST_PEOPLE` people hold, which a report may therefore name."""
    holders = once_each(column, person).value_counts()
    return holders.index[holders >= FEWEST_PEOPLE]
