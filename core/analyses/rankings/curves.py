"""Each group's share of the top k places, against k, beside the share that its lists would give it by chance."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...data.privacy import FEWEST_PEOPLE
from ...data.rankings import Ranking
from ...data.values import Categories
from ...results.result import stacked
from ...stats.design import Design
from ...stats.intervals import critical, divide, student, wilson_or_exact

_EVERY_K_UP_TO, _MORE_KS, _FIRST_K_OF_ONE_LIST = 20, 20, 10


def cuts(ranking: Ranking) -> np.ndarray:
    """Every k at first, and then at growing steps. In a sole list, each of the first places is one person's."""
    last = int(ranking.length.max()) - 1
    if not ranking.has_lists:
        spaced = np.geomspace(_FIRST_K_OF_ONE_LIST, max(last, _FIRST_K_OF_ONE_LIST), 2 * _MORE_KS)
        ks = np.unique(spaced // FEWEST_PEOPLE * FEWEST_PEOPLE)
    else:
        ks = np.r_[1:_EVERY_K_UP_TO, np.geomspace(_EVERY_K_UP_TO, max(last, _EVERY_K_UP_TO), _MORE_KS).round()]
    return np.unique(ks[ks <= last]).astype(int)


def top_shares(ranking: Ranking, attribute: str, groups: Categories, design: Design) -> pd.DataFrame:
    """The band holds for every k and group at once (Bonferroni). The places of a few people are left out."""
    ks, count = cuts(ranking), len(groups.names)
    is_drawn = np.bincount(groups.codes + 1, design.people, count + 1)[1:] >= FEWEST_PEOPLE
    if not len(ks) or is_drawn.sum() < 2:
        return pd.DataFrame()
    weight = design.weight * np.r_[is_drawn, False][groups.codes]
    cell, shape = ranking.lists * count + np.maximum(groups.codes, 0), (int(ranking.lists.max()) + 1, count)
    everyone = np.bincount(cell, weight, shape[0] * count).reshape(shape)
    make_up = np.nan_to_num(divide(everyone, everyone.sum(1, keepdims=True)))
    rows_per_weight, z = divide(weight.sum(), (weight**2 / design.people).sum()), critical(len(ks) * is_drawn.sum())
    names, parts = np.array(groups.names, object), []
    for k, held in zip(ks, _places_held(ranking, ks, cell, weight, shape), strict=True):
        figures = _shares(held, make_up, float(rows_per_weight), z)
        parts.append(
            {"attribute": attribute, "group": names[is_drawn], "k": k}
            | {name: part[is_drawn] for name, part in figures.items()}
        )
    return stacked(parts)


def _places_held(
    ranking: Ranking, ks: np.ndarray, cell: np.ndarray, weight: np.ndarray, shape: tuple[int, int]
) -> Iterator[np.ndarray]:
    """For each k in turn, the weight of the top places by list and group. Only ties are gone through more than once."""
    is_tied, size = ranking.tied != 1, shape[0] * shape[1]
    tied, tied_cell, tied_weight = ranking[is_tied], cell[is_tied], weight[is_tied]
    first_k = np.searchsorted(ks, np.arange(1, ks[-1] + 2)).astype(np.uint8)
    step = np.where(is_tied, np.uint8(len(ks)), first_k.take(ranking.ahead.astype(int), mode="clip"))
    order, held = np.argsort(step, kind="stable"), np.zeros(size)
    for k, rows in zip(ks, np.split(order, np.bincount(step, minlength=len(ks)).cumsum()), strict=False):
        held += np.bincount(cell.take(rows), weight.take(rows), size)
        shared = np.bincount(tied_cell, tied_weight * tied.share(k), size) if len(tied_cell) else 0
        yield (held + shared).reshape(shape)


def _shares(held: np.ndarray, make_up: np.ndarray, rows_per_weight: float, z: float) -> dict[str, Any]:
    """Wilson's limits, for as many places as the lists' departures from chance are worth."""
    places = held @ np.ones(held.shape[1])
    total = max(places.sum(), 1e-300)
    value, expected, size = np.ones(len(held)) @ held / total, places @ make_up / total, total * rows_per_weight
    if (draws := divide(total**2, places @ places)) > 1:
        excess = held - places[:, None] * (make_up + value - expected)
        variance = np.einsum("lg,lg->g", excess, excess) / total**2 * draws / (draws - 1)
        size = np.fmin(size, divide(value * (1 - value), variance * (student(z, draws - 1) / z) ** 2 * (value % 1 > 0)))
    value = np.where(places.any(), np.clip(value, 0, 1), np.nan)
    return wilson_or_exact(value, size + 0 * value, z).columns() | {"expected": expected}
