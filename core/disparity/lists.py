"""Estimators that compare two groups only within the lists that they share."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..stats.intervals import Estimate
from ..stats.means import Means
from ..stats.within_lists import SharedLists
from .estimator import Cells
from .options import VerdictOptions
from .verdicts import FEW_UNITS, Columns, min_units

_FARTHEST = 1_000


def listed_cells(cells: Cells, above_chance: np.ndarray) -> Cells:
    """With values that say how each group fares in its own lists, so that the reference is one that does well there."""
    overall = np.nansum(cells.value * cells.weight) / max(cells.weight.sum(), 1e-300)
    return cells._replace(value=(overall + above_chance).round(12))


def shared_columns(
    shared: SharedLists, first: np.ndarray, second: np.ndarray, effective: np.ndarray, settings: VerdictOptions
) -> Columns:
    """The pair's own figures and counts, which take the place of the cells'."""
    values, people, lists = (shared.sides(name, first, second) for name in ("value", "people", "lists"))
    columns = {"lists": lists[0], "doubt": np.array([None, FEW_UNITS])[(lists[0] < min_units(settings)).astype(int)]}
    columns |= dict(zip(("group_value", "reference_value"), np.clip(values, 0, 1), strict=True))
    for side, count, size in zip(("", "reference_"), people, effective, strict=True):
        columns |= {f"{side}n": count, f"{side}effective_n": size} | ({} if settings.unit else {f"{side}units": count})
    return columns


def without_far_limits(columns: Columns) -> Columns:
    """Two or three lists can bound a ratio only at a million or so, which is no limit."""
    lows, highs = ({name for name in columns if name in (f"ratio_{end}", f"harm_{end}")} for end in ("low", "high"))
    limits = {name: np.where(columns[name] < 1 / _FARTHEST, 0, columns[name]) for name in lows}
    return limits | {name: np.where(columns[name] > _FARTHEST, np.inf, columns[name]) for name in highs}


def pair_means(shared: SharedLists, group: int, reference: int, z: float) -> Means:
    """Two groups' rates in each segment, side by side, for averages and trends."""
    segments, groups = shared.value.shape[:2]
    cells = np.arange(segments) * groups + group, np.arange(segments) * groups + reference
    rates, people, weight = (shared.sides(name, *cells).T.ravel() for name in ("value", "people", "weight"))
    means = Means.of_rates(np.clip(rates, 0, 1), people, weight, shared.effective(*cells, z).T.ravel())
    return replace(means, units=np.where(means.size > 0, people, 0))


def over_pairs(contrast: Callable[[np.ndarray, np.ndarray], Columns], scale: str, shape: tuple[int, int]) -> Estimate:
    """A scale for every ordered pair: by segment, group and rival. A group has none with itself."""
    segment, first, second = np.indices((*shape, shape[1])).reshape(3, -1)
    estimate = Estimate.of(contrast(segment * shape[1] + first, segment * shape[1] + second), scale)
    return Estimate(*(part.reshape(*shape, -1) for part in (estimate.value, estimate.low, estimate.high)))
