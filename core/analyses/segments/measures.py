"""The tables of segments and periods. Each row names its column as `by`.

A row with a blank segment counts only over all rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...data import limits
from ...data.dates import Periods
from ...data.rows import Rows
from ...data.table import Table
from ...data.values import Categories
from ...disparity.amounts import GroupAmounts
from ...disparity.change import change_words
from ...disparity.criteria import group_table, judged_criteria
from ...disparity.estimator import Estimator
from ...disparity.grouping import Grouping
from ...disparity.options import VerdictOptions
from ...disparity.pairwise import compare, references
from ...disparity.rates import GroupCounts
from ...disparity.table import gap_view, pair_rows, rate_view
from ...models.evidence import Evidence
from ...progress import Progress
from ...results.result import Result, gathered, stacked
from ...stats.intervals import FLAGGED, Estimate, critical
from ...stats.means import Means

_MOST_PAIRS = 5_000_000
Tables = dict[str, pd.DataFrame]


def refuse_too_many(table: Table, rows: Rows, settings: VerdictOptions) -> Rows:
    for by, segments in rows.segments.items():
        groups, remedy = max(len(own.names) for own in rows.attributes.values()), f"Merge groups, or values of '{by}'."
        cells = len(segments.names) * groups * max(len(rows.reported), 1)
        limits.check(cells, limits.GROUP_CLASS_CELLS, "segments times groups times classes", remedy)
        limits.check(len(segments.names) * groups**2, _MOST_PAIRS, "segments times pairs of groups", remedy)
    return rows


@dataclass(frozen=True, eq=False)
class _Course:
    """One figure of two groups over all rows, and in each segment: `cells` has the two cells of each."""

    who: dict[str, Any]
    pooled: float
    means: Means
    cells: np.ndarray

    def _sum(self, places: np.ndarray, weights: np.ndarray, z: float) -> dict[str, float]:
        both = np.outer(weights, [1, -1]).ravel()
        return self.means.contrast(self.cells[places].ravel(), both, z, self.who["class"] is not None).floats()

    def _gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """The segments with two draws of each group, and their gaps."""
        places = np.flatnonzero((self.means.units[self.cells] > 1).all(1))
        return places, self.means.value[self.cells[places], 0] @ [1, -1]

    def average(self, z: float) -> Iterator[dict[str, Any]]:
        places, gaps = self._gaps()
        if len(places):
            weights = self.means.weight[self.cells[places]].sum(1)
            counts = {"segments": len(places), "opposed": int((gaps * self.pooled < 0).sum())}
            yield self.who | {"pooled": self.pooled, **self._sum(places, weights / weights.sum(), z), **counts}

    def trend(self, periods: Periods, z: float) -> Iterator[dict[str, Any]]:
        """A line through the gaps, each weighted by its rows. `value` is its rise from `first` to `last`.

        `change` is sure if that rise is, and says what became of the gap between the first and the last period.
        """
        places, gaps = self._gaps()
        if len(places) > 1:
            weights, time = 1 / (1 / self.means.size[self.cells[places]]).sum(1), np.array(periods.places)[places]
            time = (time - np.average(time, weights=weights)) / np.ptp(time)
            slopes = weights * time / (weights @ time**2)
            rise = self._sum(places, slopes, z)
            first, last = np.average(gaps, weights=weights) + rise["value"] * time[[0, -1]]
            old, new = (Estimate.of(self._sum(places[[end]], np.ones(1), z)) for end in (0, -1))
            change = str(change_words(old, new, Estimate.of(rise)))
            change = change if (new.value - old.value) * rise["value"] > 0 else "unsure"
            ends = {"from": periods.names[places[0]], "to": periods.names[places[-1]], "first": first, "last": last}
            yield self.who | ends | rise | {"change": change}


def _courses(grouping: Grouping, pooled: Estimator, means: Means) -> Iterator[_Course]:
    """Of each group against its reference over all rows. `means` has the same measure in the segments."""
    names, values, ((is_compared,), (base,)) = grouping.groups, pooled.cells.value, references(grouping, pooled)
    cells = np.arange(len(means.weight)).reshape(-1, len(names))
    who = {"attribute": grouping.attribute, "class": pooled.class_, "metric": pooled.measure}
    for group in np.flatnonzero(is_compared & ~np.isnan(values) & (np.arange(len(names)) != base)).tolist():
        pair = {"group": names[group], "reference": names[base]}
        yield _Course(who | pair, values[group] - values[base], means, cells[:, [group, base]])


def _of_decisions(evidence: Evidence, attribute: str, by: str, notices: list[str]) -> tuple[Tables, list[_Course]]:
    pooled, of = (GroupCounts.of_decisions(evidence.decided, attribute, evidence.settings, each) for each in (None, by))
    gaps, courses = [], list[_Course]()
    for class_, name in of.classes.items():
        who = {"segment": of.segments, "attribute": attribute, "class": name}
        for metric, judged in judged_criteria(of, class_).items():
            gaps.append(who | {"metric": metric, **judged.estimate.columns(), "verdict": judged.verdict})
        for measure in of.measures[:3]:
            courses += _courses(pooled, pooled.estimator(measure, class_), of.counts.means(measure, class_))
    comparisons = compare(of, of.estimators(), notices)
    tables = {"segment_groups": group_table(of).drop(columns="rows_needed"), "segment_gaps": stacked(gaps)}
    return tables | {"segment_contrasts": rate_view(pair_rows(comparisons)), "comparisons": comparisons}, courses


def _of_amounts(evidence: Evidence, attribute: str, by: str, notices: list[str]) -> tuple[Tables, list[_Course]]:
    rows, settings = evidence.rows, evidence.settings
    pooled, of = (GroupAmounts(rows, attribute, settings, each) for each in (None, by))
    overall, grouping = (Grouping.of(rows, attribute, settings, each) for each in (None, by))
    who = {"segment": np.repeat(grouping.segments, len(grouping.groups)), "class": None, "attribute": attribute}
    who["group"] = np.tile(grouping.groups, len(grouping.segments))
    figures = stacked([who | {"metric": measure} | columns for measure, columns in of.figures().items()])
    figures = figures.sort_values("segment", key=lambda names: names.map(grouping.segments.index), kind="stable")
    comparisons = compare(grouping, of.estimators(), notices)
    linear = (estimator for estimator in pooled.estimators() if estimator.measure in of.means)
    courses = [course for estimator in linear for course in _courses(overall, estimator, of.means[estimator.measure])]
    return {
        "segment_groups": figures,
        "segment_gaps": gap_view(pair_rows(comparisons)),
        "comparisons": comparisons,
    }, courses


def _first_flagged(gaps: pd.DataFrame, periods: Categories) -> str | None:
    flagged = set(gaps.segment[gaps.verdict == FLAGGED]) if len(gaps) else ()
    return next((name for name in periods.names if name in flagged), None)


def segmented(evidence: Evidence, settings: VerdictOptions, progress: Progress) -> Result:
    parts, notices = [], list[str]()
    for done, (by, segments) in enumerate(evidence.rows.segments.items()):
        progress(f"Comparing groups within each {by}", done / len(evidence.rows.segments))
        parts.append({"segments": pd.DataFrame({"by": by, "segment": segments.names, "rows": segments.sizes})})
        for attribute in evidence.rows.attributes:
            tables, courses = (_of_amounts if settings.is_continuous else _of_decisions)(
                evidence, attribute, by, notices
            )
            z = critical(len(courses))
            tables["segment_averages"] = pd.DataFrame(row for own in courses for row in own.average(z))
            if isinstance(segments, Periods):
                first = _first_flagged(tables["comparisons"], segments)
                trends = (row | {"first_flagged": first} for own in courses for row in own.trend(segments, z))
                tables["trends"] = pd.DataFrame(trends)
            parts.append({name: own.assign(by=by) for name, own in tables.items() if len(own)})
    return gathered(parts, notices)
