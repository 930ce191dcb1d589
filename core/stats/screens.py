"""The plain checks that auditors expect beside a verdict, and what rows of unknown group could change."""

import numpy as np
from scipy.special import ndtr

from .counts import Rate
from .intervals import divide


def screens(rate: Rate, base: int, ratios: np.ndarray, exact: bool) -> dict[str, np.ndarray]:
    """Each group's favourable rate against that of group `base`, with no correction for the number of groups.

    Fisher's test needs whole counts, so it is undefined unless `exact`. The shortfall is how many more of a group
    would have the favourable outcome at the base group's rate.
    """
    value, size = rate.value, rate.effective
    other = (np.arange(len(value)) != base) & (size > 0) & (size[base] > 0)
    pooled = divide(value * size + value[base] * size[base], size + size[base])
    error = np.sqrt(np.maximum(pooled * (1 - pooled), 0) * (divide(1, size) + divide(1, size[base])))
    z = np.where(other, divide(value - value[base], error), np.nan)
    fisher = np.full(len(value), np.nan)
    cells = np.column_stack([rate.hits, rate.total - rate.hits]).round()
    for group in np.flatnonzero(other & exact).tolist():
        fisher[group] = fisher_p(*cells[group].tolist(), *cells[base].tolist())
    return {
        "four_fifths": np.where(np.isnan(ratios), "not_applicable", np.where(ratios < 0.8, "below", "meets")),
        "z": z,
        "z_p": 2 * ndtr(-np.abs(z)),
        "fisher_p": fisher,
        "shortfall": np.where(other, np.maximum(value[base] - value, 0) * rate.total, np.nan),
    }


def fisher_p(a: float, b: float, c: float, d: float) -> float:
    """Fisher's two-sided test of [[a, b], [c, d]].

    SciPy's takes a millisecond a table and overflows at census counts; an audit can have 100,000 tables.
    """
    row, column, total = a + b, a + c, a + b + c + d
    mean = row * column / total
    reach = 40 * abs(min(mean, row - mean, column - mean, d - a + mean)) ** 0.5 + 200  # Beyond it lies 0.
    first, last = max(0, a - d, (mean - reach) // 1), min(row, column, (mean + reach) // 1)
    if not first <= a <= last:
        return 0.0
    k = np.arange(first, last)
    logs = np.zeros(len(k) + 1)
    np.cumsum(np.log((row - k) * (column - k) / ((k + 1) * (d - a + k + 1))), out=logs[1:])
    likelihoods = np.exp(logs - logs.max())
    return min(float(likelihoods[logs <= logs[int(a - first)] + 1e-9].sum() / likelihoods.sum()), 1.0)


def ratio_range(rate: Rate, favoured: float, unfavoured: float, reference: int | None) -> tuple[float, float]:
    """The least and the most that the lowest impact ratio could be, however the unknown rows fell into the groups.

    `favoured` and `unfavoured` are the unknown rows with and without the favourable outcome. Rows are treated as
    divisible, so the range may be slightly wider than whole rows allow.
    """
    present = rate.total > 0
    hits, total = rate.hits, np.where(present, rate.total, np.nan)
    worst = divide((hits / (total + unfavoured))[:, None], ((hits + favoured) / (total + favoured))[None, :])
    np.fill_diagonal(worst, np.nan)
    least = np.fmin.reduce(worst if reference is None else worst[:, reference], axis=None)

    others = present & (np.arange(len(hits)) != reference)
    floor = _raised_to(hits[others], total[others], favoured)
    if reference is None:
        ceiling = 1 - _raised_to((total - hits)[present], total[present], unfavoured)
    else:
        ceiling = hits[reference] / (total[reference] + unfavoured)
    if np.isnan(least):
        return np.nan, np.nan
    return float(min(least, 1)), 1.0 if floor >= ceiling else float(floor / ceiling)


def _raised_to(hits: np.ndarray, total: np.ndarray, extra: float) -> float:
    """The rate to which `extra` more hits can lift the lowest groups together, by water-filling."""
    lowest = float((hits / total).min(initial=1))
    if extra <= 0 or lowest >= 1:
        return lowest
    order = np.argsort(hits / total)
    return float(((hits[order].cumsum() + extra) / (total[order].cumsum() + extra)).min())
