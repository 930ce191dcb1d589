"""The `amounts`, `quantiles` and `amount_gaps` tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ...data.rows import Rows
from ...data.tallies import cell_means
from ...data.values import Categories
from ...progress import Progress
from ...results.result import Result, gathered
from ...stats.intervals import Z95, critical
from ...stats.means import Means
from ..against import Row, against, base_among, judged, sizes
from ..groups.hiring import compared_groups, is_small
from ..groups.options import GroupOptions

SHARES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
_SIGNED_FROM = 0.05  # With this share of the amounts below 0, a percentage of their mean means nothing.


@dataclass(frozen=True, eq=False)
class Amounts:
    """One attribute's groups, over all rows or in each of the `segments`."""

    rows: Rows
    attribute: str
    settings: GroupOptions
    segments: Categories | None = None

    @property
    def groups(self) -> Categories:
        return self.rows.attributes[self.attribute]

    @cached_property
    def means(self) -> dict[str, Means]:
        """By metric."""
        rows = self.rows
        of = partial(cell_means, rows.design, self.groups, self.segments)
        found = {"mean": of(np.asarray, rows.score)}
        if rows.truth is not None:
            found["bias"] = of(np.subtract, rows.score, rows.truth)
            found["mae"] = of(lambda given, true: np.abs(given - true), rows.score, rows.truth)
        return found

    @cached_property
    def cells(self) -> np.ndarray:
        """By segment and group."""
        return np.arange(len(self.means["mean"].weight)).reshape(-1, len(self.groups.names))

    @cached_property
    def compared(self) -> np.ndarray:
        return compared_groups(self.rows, self.attribute, self.settings)

    def base(self, segment: int = 0) -> int:
        given = next(iter(np.flatnonzero(self.compared == self.rows.references.get(self.attribute)).tolist()), None)
        cells = self.cells[segment, self.compared]
        return int(self.compared[base_among(self.means["mean"], cells, given, self.settings.high_harms)])

    @cached_property
    def _deviation(self) -> float:
        means = self.means["mean"]
        share, value = means.weight / means.weight.sum(), np.nan_to_num(means.value[:, 0])
        return float(np.sqrt(share @ (means.spread[:, 0] + (value - share @ value) ** 2)))

    def scale(self, cell: int) -> dict[str, Any]:
        """What the gap tolerance is a share of: this cell's mean, for an amount with a true zero.

        A score's zero could be anywhere. For that it is two standard deviations, which an even rate's 100 points are.
        """
        mean = self.means["mean"].value[cell, 0]
        has_zero = self.settings.amount and self.rows.negative_share < _SIGNED_FROM and mean > 0
        scale, by = (mean, "mean") if has_zero else (2 * self._deviation, "spread")
        return {"scale": scale, "scaled_by": by, "deviation": self._deviation}

    def counts(self, means: Means, cell: int) -> dict[str, int]:
        """Its rows and, where a person has several, its people."""
        return {"n": round(means.people[cell])} | ({"units": round(means.units[cell])} if self.rows.by_person else {})

    def figures(self, segment: int = 0) -> Iterator[dict[str, Any]]:
        for metric, means in self.means.items():
            for group, cell in zip(self.groups.names, self.cells[segment], strict=True):
                who = {"attribute": self.attribute, "group": group, "metric": metric} | self.counts(means, cell)
                own = means.contrast([cell], [1]).floats()
                yield who | own | ({"low": max(own["low"], 0)} if metric == "mae" else {})

    def gaps(self, segment: int = 0) -> Iterator[Row]:
        names, cells, base = self.groups.names, self.cells[segment], self.base(segment)
        z = critical(len(names) * (len(names) - 1) // 2 * len(self.means) * len(self.cells))

        def compare(metric: str, group: int, reference: int) -> Row:
            means, pair, scale = self.means[metric], cells[[group, reference]], self.scale(cells[reference])
            row = {"attribute": self.attribute, "group": names[group], "reference": names[reference], "metric": metric}
            row |= dict(zip(("group_value", "reference_value"), means.value[pair, 0], strict=True))
            gap = means.contrast(pair, [1, -1], z)
            return row | sizes(means, *pair) | judged(gap, self.settings.gap_tolerance * scale["scale"]) | scale

        people = self.means["mean"].people[cells]
        is_compared = np.isin(range(len(names)), self.compared) | (bool(self.segments) & ~is_small(people, 0))
        present = np.flatnonzero(is_compared & (people > 0)).tolist()
        for metric in self.means:
            yield from against(present, base, partial(compare, metric))


def _quantiles(of: Amounts) -> pd.DataFrame:
    """The limits are the quantiles at each share's limits (Woodruff), and undefined where too few rows lie beyond."""
    rows, groups, means = of.rows, of.groups, of.means["mean"]
    at = partial(rows.scores_of, of.attribute)
    worth = np.tile(means.size[:, None], len(SHARES))
    if rows.design.unit is not None:
        for place, cuts in enumerate(np.transpose([at(group).quantiles(SHARES) for group in range(len(worth))])):
            below = np.where(np.isnan(rows.score), np.nan, rows.score <= cuts[groups.codes])  # type: ignore[arg-type]
            worth[:, place] = cell_means(rows.design, groups, None, np.asarray, below).effective
    parts = []
    for group, name in enumerate(groups.names):
        size = np.maximum(worth[group], 1)
        half = Z95 * np.sqrt(SHARES * (1 - SHARES) / size) + 0.5 / size
        value, low, high = at(group).quantiles(np.array([SHARES, SHARES - half, SHARES + half]))
        who = {"attribute": of.attribute, "group": name, "share": SHARES} | of.counts(means, group)
        parts.append(pd.DataFrame(who | {"value": value, "low": low + 0 * high, "high": high + 0 * low}))
    return pd.concat(parts)


def amounts(rows: Rows, settings: GroupOptions, progress: Progress) -> Result:
    """Beside decisions, a score's distribution is background, and its gaps get no verdict."""
    if not rows.has_scores:
        return Result()
    parts = []
    for done, attribute in enumerate(rows.attributes):
        progress("Comparing amounts", done / len(rows.attributes))
        of = Amounts(rows, attribute, settings)
        figures, quantiles = pd.DataFrame(of.figures()), _quantiles(of)
        medians = quantiles[quantiles.share == 0.5].assign(metric="median")[figures.columns]
        parts += [{"amounts": own} for own in (figures[: len(medians)], medians, figures[len(medians) :])]
        parts.append({"quantiles": quantiles})
        if settings.is_continuous:
            parts.append({"amount_gaps": pd.DataFrame(of.gaps())})
            omitted = np.delete(of.groups.names, of.compared)
            parts.append(
                {"amount_omitted": pd.DataFrame({"attribute": attribute, "group": omitted})} if len(omitted) else {}
            )
    is_unused = "ratio_tolerance" in settings.chosen() and (
        settings.amount or (settings.is_continuous and not settings.label)
    )
    return gathered(
        parts, ["The ratio tolerance had no effect: it is for decisions and calibration."] * bool(is_unused)
    )
