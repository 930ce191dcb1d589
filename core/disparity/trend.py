"""Each class's TPR gap against the group's share of that class (Lemberger and Saillenfest 2024, eq. 14)."""

import numpy as np
import pandas as pd
import scipy

from ..results.result import stacked
from ..stats.counts import Counts
from ..stats.intervals import Z95, difference, divide, wilson, wilson_or_exact

_DRAWS = 400


def tpr_tables(
    attribute: str, groups: tuple[str, ...], classes: tuple[str, ...], counts: Counts, seed: int
) -> dict[str, pd.DataFrame]:
    """`tpr_gaps` has a point for each group and class, and `tpr_trend` a fit for each group, one versus rest."""
    cells = counts.cells[:, :, :, 1].copy()  # measure, group, class, decision; rows whose label is the class
    cells[2] *= counts.inflation[..., None]
    everyone = cells.sum(1, keepdims=True)
    rest, class_weight = np.where(everyone[0] > cells[0], everyone - cells, 0), everyone[1, 0].sum(-1)
    (rate, size), (rest_rate, rest_size) = _tpr(cells), _tpr(rest)
    gap = difference(wilson_or_exact(rate, size, Z95), wilson_or_exact(rest_rate, rest_size, Z95))
    share = wilson(np.clip(divide(cells[1].sum(-1), class_weight), 0, 1), _tpr(everyone)[1])
    points = {"attribute": attribute, "group": np.array(groups)[:, None], "class": classes}
    points |= {name: side[0].sum(-1).round().astype(int) for name, side in (("n", cells), ("n_rest", rest))}
    points |= {**share.columns("share"), "tpr": rate, "tpr_rest": rest_rate, **gap.columns()}
    trends = []
    for position, (group, usable) in enumerate(zip(groups, ~np.isnan(gap.value), strict=True)):
        at, rng = (position, usable), np.random.default_rng(seed)
        noise = _noise(rate[at], size[at], rng) - _noise(rest_rate[at], rest_size[at], rng)
        figures = _line(share.value[at], gap.value[at]) | _sizes(gap.value[at], noise, class_weight[usable])
        trends.append({"attribute": attribute, "group": group, "classes": int(usable.sum())} | figures)
    return {"tpr_gaps": stacked([points]), "tpr_trend": pd.DataFrame(trends)}


def _tpr(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    total = cells[1].sum(-1)
    return np.clip(divide(cells[1, ..., 1], total), 0, 1), np.nan_to_num(divide(total**2, cells[2].sum(-1)))


def _noise(rate: np.ndarray, size: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draws of each rate's sampling error, from its Jeffreys posterior."""
    draws = rng.beta(rate * size + 0.5, (1 - rate) * size + 0.5, (_DRAWS, len(rate)))
    return np.asarray(draws - draws.mean(0))


def _triple(name: str, value: float = np.nan, low: float = np.nan, high: float = np.nan) -> dict[str, float]:
    return {name: float(value), f"{name}_low": float(low), f"{name}_high": float(high)}


def _line(share: np.ndarray, gap: np.ndarray) -> dict[str, float]:
    """Least squares with the classes as the sample. Two points always lie on a line, so it takes three."""
    line = _triple("correlation") | _triple("slope") | {"intercept": np.nan}
    if len(gap) < 3 or np.ptp(share) < 1e-9:
        return line
    if np.ptp(gap) < 1e-9:
        return line | {"slope": 0.0, "intercept": float(gap[0])}
    fit = scipy.stats.linregress(share, gap)
    half = scipy.stats.t.ppf(0.975, len(gap) - 2) * fit.stderr
    return (
        _triple("correlation", fit.rvalue, *scipy.stats.pearsonr(share, gap).confidence_interval())
        | _triple("slope", fit.slope, fit.slope - half, fit.slope + half)
        | {"intercept": float(fit.intercept)}
    )


def _sizes(gap: np.ndarray, noise: np.ndarray, weight: np.ndarray) -> dict[str, float]:
    """The RMS gap and the weighted mean absolute gap. Noise inflates both, so the lower limit allows for that."""
    if not len(gap):
        return _triple("rms") | _triple("mean_absolute")
    gaps = np.vstack([gap, gap + noise])
    sizes = {"rms": np.sqrt((gaps**2).mean(1)), "mean_absolute": np.abs(gaps) @ weight / weight.sum()}
    floors = {"rms": np.sqrt((noise**2).mean(1)), "mean_absolute": np.abs(noise) @ weight / weight.sum()}
    result: dict[str, float] = {}
    for name, values in sizes.items():
        value, draws = values[0], values[1:]
        half, bias = Z95 * draws.std(), max(draws.mean() - value, 0)
        low = value - bias - half if value - bias > half and value > np.quantile(floors[name], 0.975) else 0
        result |= _triple(name, value, low, min(value + half, 1))
    return result
