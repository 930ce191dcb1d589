"""The `score_gaps`, `segment_score_gaps` and `observed_expected` tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ...data.rows import Rows
from ...data.scored import Scored
from ...data.tallies import cell_means
from ...results.result import Result, gathered
from ...stats.intervals import FLAGGED, Z95, Estimate, critical, difference, gap_and_ratio, student
from ...stats.means import Means
from ..against import Row, against, gravity, is_sure, judged, sizes
from ..groups.hiring import compared_groups
from ..groups.options import GroupOptions
from .curves import Curves
from .ranking import Ranking

_TERMS = np.array([[[1, 0], [0, 0]], [[1, -1], [0, 1]]])
"""The observed rate and the expected one, as sums of the binned means of the group and of the reference."""


@dataclass(frozen=True, eq=False)
class _Alike:
    """A group and its reference, in the bins of scores that both have. `cells` has the two of each bin."""

    means: Means
    cells: np.ndarray

    @cached_property
    def _covariance(self) -> np.ndarray:
        return self.means.covariance(self.cells.ravel()).reshape(self.cells.size * 2, -1)

    def compared(self, z: float, band: slice = slice(None)) -> tuple[np.ndarray, Estimate, Estimate]:
        """The group's share of positive outcomes, and the reference's at its scores; their gap and their ratio."""
        means, cells, share = self.means, self.cells, np.zeros(len(self.cells))
        if not len(cells):
            return np.full(2, np.nan), Estimate.undefined(), Estimate.undefined()
        share[band] = means.weight[cells[band, 0]] / means.weight[cells[band, 0]].sum()
        weights, slack = (
            np.einsum("b,rsc->rbsc", share, _TERMS).reshape(2, -1),
            share[:, None] ** 2 * means.slack(cells),
        )
        parts = np.repeat(share**2, 2) * np.diag(self._covariance)[1::2] + slack.ravel()
        rates, t = weights @ means.value[cells].ravel(), float(student(z, means.freedom(cells.ravel(), parts)))
        return np.clip(rates, 0, 1), *gap_and_ratio(
            rates, weights @ self._covariance @ weights.T + np.diag(slack.sum(0)), t
        )

    def oddest_band(self) -> tuple[slice, int]:
        """The run of bins in which the two differ most surely, and the number of runs."""
        weight, apart = self.means.weight[self.cells[:, 0]], self.means.value[self.cells, 1] @ [1, -1]
        variance = (np.diag(self._covariance)[1::2].reshape(-1, 2) + self.means.slack(self.cells)).sum(1)
        sums = np.cumsum(np.c_[[0, 0], [weight * apart, weight**2 * variance]], 1)
        start, stop = np.triu_indices(len(weight) + 1, 1)
        gaps, variances = sums[:, stop] - sums[:, start]
        best = int(np.argmax(gaps**2 / np.maximum(variances, 1e-300)))
        return slice(start[best], stop[best]), len(start)


@dataclass(frozen=True, eq=False)
class _Judge:
    """One attribute's groups, over all rows or within the segments of `by`."""

    curves: Curves
    rows: Rows
    settings: GroupOptions
    by: str | None = None

    @cached_property
    def means(self) -> Means:
        """Of the outcome and the score."""
        scored = self.curves.scored
        segments = scored.segments.get(self.by or "")
        return cell_means(scored.design, self.curves.groups, segments, _side_by_side, scored.actual, scored.score)

    @cached_property
    def _binned(self) -> Means:
        return self.curves.binned_within(self.by) if self.by else self.curves.binned

    @cached_property
    def _cells(self) -> np.ndarray:
        """Of the binned means: by segment, bin and group."""
        return np.arange(len(self._binned.weight)).reshape(
            -1, len(self.curves.scored.cuts) + 1, len(self.curves.groups.names)
        )

    def _yardstick(self, place: int, compared: list[int]) -> int:
        """Of the groups at least half as large as any, that with the truest probabilities or the kindest scores."""
        own = place * len(self.curves.groups.names) + np.array(compared)
        if self.curves.scored.is_probability:
            badness = np.abs(self.means.value[own] @ [1, -1])
        else:
            above = (np.nan_to_num(self._binned.value[:, 1]) * self._binned.weight)[self._cells[place]].sum(0)
            badness = above[compared] / self.means.weight[own] * (-1 if self.settings.adverse else 1)
        return compared[np.lexsort((badness, 2 * self.means.people[own] < self.means.people[own].max()))[0]]

    def _calibration(self, place: int, pair: list[int], comparisons: int) -> dict[str, Any]:
        """Errors at low and high scores can cancel, so a sure gap in a band of scores stands in if it is graver."""
        cells, settings = self._cells[place][:, pair], self.settings
        bins = np.flatnonzero((self._binned.people[cells] > 0).all(1))
        alike, people = _Alike(self._binned, cells[bins]), self._binned.people[cells[:, 0]]

        def figures(z: float, band: slice = slice(None)) -> dict[str, Any]:
            rates, gap, ratio = alike.compared(z, band)
            row = {
                "group_value": rates[0],
                "reference_value": rates[1],
                "unmatched": round(people.sum() - people[bins].sum()),
            }
            return row | judged(gap, settings.gap_tolerance, ratio, settings.ratio_tolerance)

        whole = figures(critical(comparisons))
        if whole["verdict"] == FLAGGED or len(bins) < 2:
            return whole
        band, bands = alike.oddest_band()
        part, ends = figures(critical(comparisons * bands), band), np.r_[np.nan, self.curves.scored.cuts, np.nan]
        if not (is_sure(part) and abs(part["value"]) > settings.gap_tolerance and gravity(part) < gravity(whole)):
            return whole
        counts = self._binned.people[alike.cells[band]].sum(0).round().astype(int)
        return part | {
            "above": ends[bins[band][0]],
            "up_to": ends[bins[band][-1] + 1],
            "band_n": counts[0],
            "band_reference_n": counts[1],
        }

    def gaps(self) -> Iterator[Row]:
        curves, rows, names, attribute = self.curves, self.rows, self.curves.groups.names, self.curves.attribute
        comparisons, given = len(names) * (len(names) - 1) * len(self._cells), rows.references.get(attribute)
        ranking = Ranking.within(curves.scored, self.by, curves.groups) if self.by else curves.ranking
        area = cache(partial(ranking.area, z=critical(comparisons)))
        common = {
            "class": rows.classes[rows.reported[0]],
            "is_rising": bool(curves.scored.sign * (curves.overall[1][-1] - curves.overall[1][0]) > 0),
        }

        def compare(metric: str, place: int, group: int, reference: int) -> Row:
            row: dict[str, Any] = {"by": self.by, "segment": rows.segments[self.by].names[place]} if self.by else {}
            row |= {"attribute": attribute, "group": names[group], "reference": names[reference], "metric": metric}
            own, other = place * len(names) + group, place * len(names) + reference
            row |= common | sizes(self.means, own, other)
            if metric == "calibration":
                return row | self._calibration(place, [group, reference], comparisons)
            row |= {"group_value": float(ranking.areas[own]), "reference_value": float(ranking.areas[other])}
            gap = difference(area(own), area(other), ranking.link(own, other))
            return row | judged(gap, self.settings.gap_tolerance)

        everyone = compared_groups(rows, attribute, self.settings).tolist()
        for place in range(len(self._cells)):
            if compared := [own for own in everyone if self.means.people[place * len(names) + own]]:
                base = given if given is not None and given in compared else self._yardstick(place, compared)
                for metric in ("calibration", "auc"):
                    yield from against(compared, base, partial(compare, metric, place))

    def observed_over_expected(self) -> Iterator[Row]:
        means = self.means
        for group in np.flatnonzero(means.people).tolist():
            cell = np.array([group])
            covariance = means.covariance(cell)[0, :, 0] + np.diag([means.slack(cell)[0], 0])
            ratio = gap_and_ratio(means.value[group], covariance, float(student(Z95, means.draws[group] - 1)))[1]
            who = {
                "attribute": self.curves.attribute,
                "group": self.curves.groups.names[group],
                "n": round(means.people[group]),
            }
            yield who | dict(zip(("observed", "expected"), means.value[group], strict=True)) | ratio.floats()


def _side_by_side(*columns: np.ndarray) -> np.ndarray:
    """Not `column_stack`: `Means` would copy that to bring each column's values together."""
    return np.array(columns).T


def score_result(rows: Rows, settings: GroupOptions) -> Result:
    if (scored := Scored.of(rows)) is None:
        return Result(notices=("No row has both a score and a label, so there is no calibration or ROC.",))
    parts = []
    for attribute in scored.attributes:
        whole = _Judge(curves := Curves(attribute, scored), rows, settings)
        parts.append(curves.tables() | {"score_gaps": pd.DataFrame(whole.gaps())})
        parts += [
            {"segment_score_gaps": pd.DataFrame(_Judge(curves, rows, settings, by).gaps())} for by in rows.segments
        ]
        if scored.is_probability:
            parts.append({"observed_expected": pd.DataFrame(whole.observed_over_expected())})
    return gathered(parts)
