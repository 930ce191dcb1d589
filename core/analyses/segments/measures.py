"""The tables of segments and periods. Each row names its column as `by`.

A row with a blank segment counts only over all rows.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...data import limits
from ...data.dates import Periods
from ...data.missingness import blanks_by_group
from ...data.rows import Rows
from ...data.table import Table
from ...data.values import Categories
from ...disparity.amounts import GroupAmounts
from ...disparity.change import change_words
from ...disparity.criteria import group_table, judged_criteria
from ...disparity.estimator import Estimator
from ...disparity.grouping import Grouping
from ...disparity.left_out import of_segments
from ...disparity.lists import pair_means
from ...disparity.options import VerdictOptions
from ...disparity.pairwise import compare, references
from ...disparity.rates import GroupCounts
from ...disparity.table import gap_view, pair_rows, rate_view
from ...models.evidence import Evidence
from ...progress import Progress
from ...results.result import Result, gathered, stacked
from ...stats.intervals import FLAGGED, Z95, Estimate, critical
from ...stats.means import Means
from ..blank_gaps import blank_gaps

Tables = dict[str, pd.DataFrame]


def refuse_too_many(table: Table, rows: Rows, settings: VerdictOptions) -> Rows:
    for by, segments in rows.segments.items():
        groups = max(len(attribute.names) for attribute in rows.attributes.values())
        remedy = f"Merge groups, or values of '{by}'."
        cells = len(segments.names) * groups * max(len(rows.reported), 1)
        limits.check(cells, limits.GROUP_CLASS_CELLS, "segments times groups times classes", remedy)
        limits.check(
            len(segments.names) * math.comb(groups, 2), limits.SEGMENT_PAIRS, "segments times pairs of groups", remedy
        )
    return rows


@dataclass(frozen=True, eq=False)
class _GapSeries:
    """The gap between two groups, `pooled` and in each segment. `cells` has a row of two cells for each segment.

    Within lists the `means` are of the rows that share one, and `whole` is the weight of all the group's rows.
    """

    keys: dict[str, Any]
    pooled: float
    means: Means
    cells: np.ndarray
    whole: float | None = None

    def _weighted_gap(self, positions: np.ndarray, weights: np.ndarray, z: float) -> dict[str, float]:
        both = np.outer(weights, [1, -1]).ravel()
        return self.means.contrast(self.cells[positions].ravel(), both, z, self.keys["class"] is not None).floats()

    def _gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """The segments in which each group has at least two independent units, and their gaps."""
        positions = np.flatnonzero((self.means.units[self.cells] > 1).all(1))
        return positions, self.means.value[self.cells[positions], 0] @ [1, -1]

    def average(self, z: float) -> Iterator[dict[str, Any]]:
        positions, gaps = self._gaps()
        if len(positions):
            weights = self.means.weight[self.cells[positions]].sum(1)
            of_group = self.means.weight[self.cells[:, 0]]
            counts = {"segments": len(positions), "opposed": int((gaps * self.pooled < 0).sum())}
            yield self.keys | {
                "pooled": self.pooled,
                "covered": float(of_group[positions].sum() / (self.whole or of_group.sum())),
                **self._weighted_gap(positions, weights / weights.sum(), z),
                **counts,
            }

    def trend(self, periods: Periods, z: float) -> Iterator[dict[str, Any]]:
        """A line through the gaps, each weighted by its rows. `value` is its rise from `first` to `last`.

        `change` is sure if that rise is, and says what became of the gap between the first and the last period.
        """
        positions, gaps = self._gaps()
        if len(positions) > 1:
            weights, time = 1 / (1 / self.means.size[self.cells[positions]]).sum(1), np.array(periods.places)[positions]
            time = (time - np.average(time, weights=weights)) / np.ptp(time)
            slopes = weights * time / (weights @ time**2)
            rise = self._weighted_gap(positions, slopes, z)
            first, last = np.average(gaps, weights=weights) + rise["value"] * time[[0, -1]]
            old, new = (Estimate.of(self._weighted_gap(positions[[end]], np.ones(1), z)) for end in (0, -1))
            change = str(change_words(old, new, Estimate.of(rise)))
            change = change if (new.value - old.value) * rise["value"] > 0 else "unsure"
            ends = {
                "from": periods.names[positions[0]],
                "to": periods.names[positions[-1]],
                "first": first,
                "last": last,
            }
            turn = self._turning_point(positions, gaps * np.sign(rise["value"]), z)
            if self.whole is not None:
                at_turn = np.nan if turn is None else gaps[positions == turn][0]
                ends |= {"first_seen": gaps[0], "turned_seen": at_turn, "last_seen": gaps[-1]}
            yield self.keys | ends | rise | {"change": change, "turned": None if turn is None else periods.names[turn]}

    def _turning_point(self, positions: np.ndarray, progress: np.ndarray, z: float) -> int | None:
        """The period in which the gap had gone furthest along its trend, if it has surely come back since."""
        if not 0 < (furthest := int(progress.argmax())) < len(positions) - 1:
            return None
        z = max(z, critical(len(positions)))
        since = self._weighted_gap(positions[[furthest, -1]], np.array([-1.0, 1.0]), z)
        return int(positions[furthest]) if since["low"] * since["high"] > 0 else None


def _gap_series(grouping: Grouping, pooled: Estimator, means: Means) -> Iterator[_GapSeries]:
    """A series for each group against its overall reference. `means` has the same measure in the segments."""
    names, values, ((is_compared,), (base,)) = grouping.groups, pooled.cells.value, references(grouping, pooled)
    cells = np.arange(len(means.weight)).reshape(-1, len(names))
    keys = {"attribute": grouping.attribute, "class": pooled.class_, "metric": pooled.measure}
    for group in np.flatnonzero(is_compared & ~np.isnan(values) & (np.arange(len(names)) != base)).tolist():
        pair = {"group": names[group], "reference": names[base]}
        yield _GapSeries(keys | pair, values[group] - values[base], means, cells[:, [group, base]])


def _in_lists(series: _GapSeries, pooled: GroupCounts, grouped: GroupCounts, class_: int) -> _GapSeries:
    measure, (group, base) = series.keys["metric"], series.cells[0]
    overall, means = (
        pooled.shared(measure, class_).value[0],
        pair_means(grouped.shared(measure, class_), group, base, Z95),
    )
    whole = series.means.weight[series.cells[:, 0]].sum()
    cells = np.arange(len(means.weight)).reshape(-1, 2)
    return _GapSeries(series.keys, overall[group, base] - overall[base, group], means, cells, whole)


def _decision_tables(
    evidence: Evidence, attribute: str, by: str, notices: list[str]
) -> tuple[Tables, list[_GapSeries]]:
    pooled = GroupCounts.of_decisions(evidence.decided, attribute, evidence.settings)
    grouped = GroupCounts.of_decisions(evidence.decided, attribute, evidence.settings, by)
    gaps, series = [], list[_GapSeries]()
    for class_, name in grouped.classes.items():
        keys = {"segment": grouped.segments, "attribute": attribute, "class": name}
        for metric, judged in judged_criteria(grouped, class_).items():
            gaps.append(keys | {"metric": metric, **judged.estimate.columns(), "verdict": judged.verdict})
        for measure in grouped.measures[:3]:
            plain = _gap_series(pooled, pooled.estimator(measure, class_), grouped.counts.means(measure, class_))
            series += (_in_lists(each, pooled, grouped, class_) if grouped.lists else each for each in plain)
    comparisons = compare(grouped, grouped.estimators(), notices)
    tables = {"segment_groups": group_table(grouped).drop(columns="rows_needed"), "segment_gaps": stacked(gaps)}
    return tables | {"segment_contrasts": rate_view(pair_rows(comparisons)), "comparisons": comparisons}, series


def _amount_tables(evidence: Evidence, attribute: str, by: str, notices: list[str]) -> tuple[Tables, list[_GapSeries]]:
    rows, settings = evidence.rows, evidence.settings
    pooled, amounts = (GroupAmounts(rows, attribute, settings, column) for column in (None, by))
    overall, grouping = (Grouping.of(rows, attribute, settings, column) for column in (None, by))
    keys = {"segment": np.repeat(grouping.segments, len(grouping.groups)), "class": None, "attribute": attribute}
    keys["group"] = np.tile(grouping.groups, len(grouping.segments))
    figures = stacked([keys | {"metric": measure} | columns for measure, columns in amounts.figures().items()])
    figures = figures.sort_values("segment", key=lambda names: names.map(grouping.segments.index), kind="stable")
    comparisons = compare(grouping, amounts.estimators(), notices)
    linear = (estimator for estimator in pooled.estimators() if estimator.measure in amounts.means)
    series = [
        gaps for estimator in linear for gaps in _gap_series(overall, estimator, amounts.means[estimator.measure])
    ]
    return {
        "segment_groups": figures,
        "segment_gaps": gap_view(pair_rows(comparisons)),
        "comparisons": comparisons,
    }, series


def _first_flagged(gaps: pd.DataFrame, periods: Categories) -> str | None:
    flagged = set(gaps.segment[gaps.verdict == FLAGGED]) if len(gaps) else ()
    return next((name for name in periods.names if name in flagged), None)


def segmented(evidence: Evidence, settings: VerdictOptions, progress: Progress) -> Result:
    parts, notices = [], list[str]()
    for done, (by, segments) in enumerate(evidence.rows.segments.items()):
        progress(f"Comparing groups within each {by}", done / len(evidence.rows.segments))
        parts.append({"segments": pd.DataFrame({"by": by, "segment": segments.names, "rows": segments.sizes})})
        if blanks := blanks_by_group(evidence.rows.attributes, evidence.rows.design, is_blank := segments.unknown):
            parts.append({"segment_blanks": pd.DataFrame(blanks).assign(by=by)})
            parts.append(blank_gaps(evidence, is_blank, of_segments(by)))
        for attribute in evidence.rows.attributes:
            measure = _amount_tables if settings.is_continuous else _decision_tables
            tables, series = measure(evidence, attribute, by, notices)
            z = critical(len(series))
            tables["segment_averages"] = pd.DataFrame(row for gaps in series for row in gaps.average(z))
            if isinstance(segments, Periods):
                first = _first_flagged(tables["comparisons"], segments)
                trends = (row | {"first_flagged": first} for gaps in series for row in gaps.trend(segments, z))
                tables["trends"] = pd.DataFrame(trends)
            parts.append({name: table.assign(by=by) for name, table in tables.items() if len(table)})
    return gathered(parts, notices)
