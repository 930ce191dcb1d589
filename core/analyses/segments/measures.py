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
from ...models.evidence import Evidence
from ...progress import Progress
from ...results.result import Result, gathered, stacked
from ...stats.comparisons import typical
from ...stats.intervals import FLAGGED, critical
from ...stats.means import Means
from ..against import FEW, gravity
from ..amounts.measures import Amounts
from ..groups.contrasts import RATES, favours_lower
from ..groups.disparities import comparisons, within
from ..groups.gravest import gravest
from ..groups.options import GroupOptions
from ..groups.rates import group_table, judged_criteria

_MOST_PAIRS = 5_000_000
Tables = dict[str, pd.DataFrame]


def refuse_too_many(table: Table, rows: Rows, settings: GroupOptions) -> Rows:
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
        """A line through the gaps, each weighted by its rows. `value` is its rise from the first period to the last."""
        places, gaps = self._gaps()
        if len(places) > 1:
            weights, time = 1 / (1 / self.means.size[self.cells[places]]).sum(1), np.array(periods.places)[places]
            time = (time - np.average(time, weights=weights)) / np.ptp(time)
            slopes = weights * time / (weights @ time**2)
            rise = self._sum(places, slopes, z)
            first, last = np.average(gaps, weights=weights) + rise["value"] * time[[0, -1]]
            change = "widened" if abs(last) > abs(first) else "narrowed"
            if first * last < 0 and min(abs(first), abs(last)) > (rise["high"] - rise["low"]) / 3:
                change = "reversed"
            change = change if rise["low"] > 0 or rise["high"] < 0 else "unsure"
            ends = {"from": periods.names[places[0]], "to": periods.names[places[-1]], "first": first, "last": last}
            yield self.who | ends | rise | {"change": change}


def _courses(who: dict[str, Any], names: tuple[str, ...], base: int, pooled: np.ndarray, means: Means) -> list[_Course]:
    cells = np.arange(len(means.weight)).reshape(-1, len(names))
    return [
        _Course(
            who | {"group": names[own], "reference": names[base]},
            pooled[own] - pooled[base],
            means,
            cells[:, [own, base]],
        )
        for own in np.flatnonzero(~np.isnan(pooled)).tolist()
        if own != base
    ]


def _of_decisions(evidence: Evidence, by: str, settings: GroupOptions) -> Iterator[tuple[Tables, list[_Course]]]:
    has_positive = evidence.rows.positive is not None
    for pooled in comparisons(evidence.decided, settings):
        of, gaps, courses = within(pooled, evidence.decided, by), [], []
        for class_, name in of.classes.items():
            who = {"attribute": of.attribute, "class": name}
            for metric, own in judged_criteria(of, class_).items():
                gaps.append(
                    {"segment": of.segments, **who, "metric": metric, **own.estimate.columns(), "verdict": own.verdict}
                )
            for metric in RATES[: 3 if of.labelled else 1]:
                rate, lower = pooled.compared(metric, class_), favours_lower(metric, settings.adverse, has_positive)
                base = int(typical(rate, lower, FEW)) if of.reference is None else of.reference
                courses += _courses(
                    who | {"metric": metric}, of.groups, base, rate.value, of.counts.means(metric, class_)
                )
        rows = [
            {"segment": of.segments[row["place"]]} | {key: row[key] for key in row if key not in ("place", "pair")}
            for row in sorted(gravest(of, has_positive), key=lambda own: own["place"])
        ]
        groups = group_table(of).drop(columns="rows_needed")
        yield (
            {"segment_groups": groups, "segment_gaps": stacked(gaps), "segment_contrasts": pd.DataFrame(rows)},
            courses,
        )


def _of_amounts(evidence: Evidence, by: str, settings: GroupOptions) -> Iterator[tuple[Tables, list[_Course]]]:
    rows, segments = evidence.rows, evidence.rows.segments[by]
    for attribute, groups in rows.attributes.items():
        pooled, of = Amounts(rows, attribute, settings), Amounts(rows, attribute, settings, segments)
        figures, courses = [], []
        gaps: list[dict[str, Any]] = []
        for place, name in enumerate(segments.names):
            figures += [{"segment": name, "class": None, **row} for row in of.figures(place)]
            found = sorted(
                of.gaps(place),
                key=lambda row: (-gravity(row), np.nan_to_num(max(row["low"], -row["high"]), nan=-np.inf)),
            )
            gaps += {row["metric"]: {"segment": name, "class": None, **row} for row in found}.values()
        for metric in of.means:
            values = np.where(np.isin(range(len(groups.names)), of.compared), pooled.means[metric].value[:, 0], np.nan)
            who = {"attribute": attribute, "class": None, "metric": metric}
            courses += _courses(who, groups.names, pooled.base(), values, of.means[metric])
        yield {"segment_groups": pd.DataFrame(figures), "segment_gaps": pd.DataFrame(gaps)}, courses


def _first_flagged(gaps: pd.DataFrame, periods: Categories) -> str | None:
    flagged = set(gaps.segment[gaps.verdict == FLAGGED]) if len(gaps) else ()
    return next((name for name in periods.names if name in flagged), None)


def segmented(evidence: Evidence, settings: GroupOptions, progress: Progress) -> Result:
    parts = []
    for done, (by, segments) in enumerate(evidence.rows.segments.items()):
        progress(f"Comparing groups within each {by}", done / len(evidence.rows.segments))
        parts.append({"segments": pd.DataFrame({"by": by, "segment": segments.names, "rows": segments.sizes})})
        for tables, courses in (_of_amounts if settings.is_continuous else _of_decisions)(evidence, by, settings):
            z = critical(len(courses))
            tables["segment_averages"] = pd.DataFrame(row for own in courses for row in own.average(z))
            if isinstance(segments, Periods):
                first = _first_flagged(tables.get("segment_contrasts", tables["segment_gaps"]), segments)
                trends = (row | {"first_flagged": first} for own in courses for row in own.trend(segments, z))
                tables["trends"] = pd.DataFrame(trends)
            parts.append({name: own.assign(by=by) for name, own in tables.items() if len(own)})
    return gathered(parts)
