"""The `paired`, `paired_groups` and `paired_contrasts` tables, and the same within segments."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...data.challenger import read_challenger
from ...data.rows import Rows
from ...data.tallies import DecidedRows, cell_means, group_means
from ...data.values import Categories
from ...disparity.change import gap_changes, with_change
from ...disparity.criteria import CRITERIA, judged_criteria, omitted_cells
from ...disparity.estimator import Estimator
from ...disparity.left_out import OF_THE_CHALLENGER
from ...disparity.metrics import RATES
from ...disparity.options import VerdictOptions
from ...disparity.pairwise import compare
from ...disparity.rates import GroupCounts
from ...disparity.table import pair_rows, rate_view
from ...models.evidence import Evidence
from ...progress import Progress
from ...results.result import Result, gathered
from ...stats.counts import scored
from ...stats.extremes import PairedRates
from ...stats.intervals import Estimate, critical, difference, wilson
from ...stats.means import Means
from ...stats.within_lists import SharedLists
from ..blank_gaps import blank_gaps


@dataclass(frozen=True, eq=False)
class _ModelPair:
    """The two models' decisions for the rows that both decide, over all of those or within the segments of `by`."""

    before: DecidedRows
    after: DecidedRows
    by: str | None

    @property
    def rows(self) -> Rows:
        return self.before.rows

    @property
    def segment_keys(self) -> list[dict[str, str]]:
        """What names each segment in a table."""
        return [{"by": self.by, "segment": name} for name in self.rows.segments[self.by].names] if self.by else [{}]

    def hits(self, metric: str, class_: int) -> np.ndarray:
        """What each row adds to a rate, with a column for each model."""
        return np.column_stack([decided.hits(metric, class_)[0] for decided in (self.before, self.after)])

    def means(self, groups: Categories, metric: str, class_: int) -> Means:
        """Each cell's rate, with a column for each model. The `metric` "right" is the accuracy over all classes."""

        def hits(before: np.ndarray, after: np.ndarray, label: np.ndarray) -> np.ndarray:
            if metric == "right":
                return np.column_stack(
                    [np.where((decided < 0) | (label < 0), np.nan, decided == label) for decided in (before, after)]
                )
            return np.column_stack([scored(metric, class_, decided, label) for decided in (before, after)])

        segments, columns = self.rows.segments.get(self.by or ""), (self.before.prediction, self.after.prediction)
        if not (self.before.are_whole and self.after.are_whole):
            return group_means(
                self.rows, groups, segments, self.hits("accuracy" if metric == "right" else metric, class_)
            )
        return cell_means(self.rows.design, groups, segments, hits, *columns, self.rows.label)


def _possible(change: Estimate) -> Estimate:
    """A figure from 0 to 1 cannot change by more than 1."""
    return Estimate(change.value, np.maximum(change.low, -1), np.minimum(change.high, 1))


def _paired_change(means: Means, cell: int, z: float) -> dict[str, Any]:
    """One cell's rate under each model, and its change."""
    before, after = (wilson(np.clip(rate, 0, 1), means.effective[cell]) for rate in means.value[cell])
    change = _possible(PairedRates.of([(means, np.array([cell]))]).change([0], [1], z))
    word = "higher" if change.low > 0 else "lower" if change.high < 0 else "unsure"
    figures = before.floats("before") | after.floats("after") | change.floats()
    return {"n": round(means.people[cell]), **figures, "change": word}


def _independent_change(metric: str, before: Estimate, after: Estimate) -> dict[str, Any]:
    """For a criterion within lists, whose pairs of groups each have rates of their own."""
    change, sign = difference(after, before), -1 if metric == "impact_ratio" else 1
    word = "unsure" if not change.low * change.high > 0 else "widened" if sign * change.value > 0 else "narrowed"
    return change.floats() | {"change": "not_applicable" if np.isnan(change.value) else word, "turned": False}


def _overall(models: _ModelPair) -> Iterator[dict[str, Any]]:
    """Everyone together: the accuracy, and the share given the positive class."""
    rows = models.rows
    metrics = {"accuracy": "right"} if rows.label is not None else {}
    metrics |= {} if rows.positive is None else {"selection_rate": "selection_rate"}
    for name, metric in metrics.items():
        means = models.means(Categories(np.broadcast_to(0, len(rows)), ("",)), metric, rows.positive or 0)
        for cell, segment in enumerate(models.segment_keys):
            yield segment | {"metric": name} | _paired_change(means, cell, critical(len(models.segment_keys)))


@dataclass(frozen=True, eq=False)
class _PairedGroups:
    models: _ModelPair
    before: GroupCounts
    after: GroupCounts

    @cached_property
    def means(self) -> dict[tuple[str, str], Means]:
        """By class and rate. Precision has no pairs, since the two models count other rows."""
        counts, groups = self.after, self.models.rows.attributes[self.after.attribute]
        rates = (*RATES[:3], "accuracy") if counts.labelled else RATES[:1]
        return {
            (name, rate): self.models.means(groups, rate, class_)
            for class_, name in counts.classes.items()
            for rate in rates
        }

    @cached_property
    def cells(self) -> np.ndarray:
        n_segments = len(self.models.segment_keys)
        return np.arange(n_segments * len(self.after.groups)).reshape(n_segments, -1)

    @property
    def z(self) -> float:
        return critical(len(self.cells) * len(self.after.classes) * (3 if self.after.labelled else 1))

    def groups(self) -> Iterator[dict[str, Any]]:
        z = critical(self.cells.size * len(self.means))
        for (class_, metric), means in self.means.items():
            for segment, cells in zip(self.models.segment_keys, self.cells, strict=True):
                for group, cell in zip(self.after.groups, cells.tolist(), strict=True):
                    keys = {"attribute": self.after.attribute, "group": group, "class": class_, "metric": metric}
                    yield segment | keys | _paired_change(means, cell, z)

    def criteria(self) -> Iterator[dict[str, Any]]:
        counts = self.after
        for class_, name in counts.classes.items():
            before, after = (judged_criteria(side, class_) for side in (self.before, counts))
            for number, segment in enumerate(self.models.segment_keys):
                at = number if counts.segments else ()
                for metric in after:
                    row: dict[str, Any] = segment | {"attribute": counts.attribute, "class": name, "metric": metric}
                    for side, judged in (("before", before[metric]), ("after", after[metric])):
                        row |= judged.estimate[at].floats(side) | {f"{side}_verdict": str(judged.verdict[at])}
                    if counts.lists:
                        yield row | _independent_change(metric, before[metric].estimate[at], after[metric].estimate[at])
                    else:
                        yield row | self._change(name, metric, self.cells[number])

    def _change(self, class_: str, metric: str, cells: np.ndarray) -> dict[str, Any]:
        counts, as_ratio = self.after, metric == "impact_ratio"
        cells, pairs = cells[~np.broadcast_to(omitted_cells(counts), self.cells.shape).ravel()[cells]], []
        parts: list[tuple[Means, np.ndarray]] = []
        for means in (self.means[class_, rate] for rate in CRITERIA.get(metric, RATES[:1])):
            present, start = cells[means.people[cells] > 0], sum(len(earlier) for _, earlier in parts)
            top, bottom = np.divmod(np.arange(len(present) ** 2), max(len(present), 1))
            if len(present) > 1:
                parts.append((means, present))
                pairs.append(start + np.array([top, bottom])[:, top != bottom])
        change, turned = Estimate.undefined(), False
        if parts:
            paired = PairedRates.of(parts)
            if as_ratio and counts.settings.adverse:
                paired = PairedRates(1 - paired.value, paired.covariance, paired.freedom)
            change, turned = paired.widest_change(*np.hstack(pairs), self.z, as_ratio)  # type: ignore[call-arg]
        word = "widened" if change.low > 0 else "reversed" if turned else "narrowed" if change.high < 0 else "unsure"
        change = Estimate(-change.value, -change.high, -change.low) if as_ratio else change
        change = _possible(change)
        return change.floats() | {"change": "not_applicable" if np.isnan(change.value) else word, "turned": turned}

    def estimators(self) -> Iterator[Estimator]:
        for after, before in zip(self.after.estimators(), self.before.estimators(), strict=True):
            paired: Means | SharedLists | None = self.means.get((str(after.class_), after.measure))
            if paired and (lists := self.after.lists):
                old, new = (
                    side.contested_hits(after.measure, *self.after.classes)[0]
                    for side in (self.models.before, self.models.after)
                )
                paired = lists.compared(new - old)
            yield with_change(after, before, paired)


def challenged(evidence: Evidence, settings: VerdictOptions, progress: Progress) -> Result:
    rows, notices = evidence.rows, list[str]()
    challenger = read_challenger(evidence.table, rows, evidence.decided.prediction, settings, notices)
    decisions = challenger.decided(rows)
    parts = [{"challenger": pd.DataFrame([{"column": challenger.column, "threshold": challenger.labels["threshold"]}])}]
    if blanks := challenger.blanks(rows, evidence.decided.prediction):
        parts.append({"paired_blanks": pd.DataFrame(blanks)})
        parts.append(blank_gaps(evidence, challenger.is_blank(evidence.decided.prediction), OF_THE_CHALLENGER))
    for done, by in enumerate([None, *rows.segments]):
        progress("Comparing the two models", done / (1 + len(rows.segments)))
        pair, prefix = _ModelPair(*decisions, by), "segment_" if by else ""
        parts.append({f"{prefix}paired_overall": pd.DataFrame(_overall(pair))})
        for attribute in rows.attributes:
            counts = (GroupCounts.of_decisions(decided, attribute, settings, by) for decided in decisions)
            paired = _PairedGroups(pair, *counts)
            comparisons = compare(paired.after, list(paired.estimators()), notices, **challenger.labels)
            tables = {"paired": paired.criteria(), "paired_groups": paired.groups()}
            parts.append({prefix + name: pd.DataFrame(records) for name, records in tables.items()})
            parts.append({f"{prefix}paired_contrasts": rate_view(pair_rows(comparisons))})
            parts.append({"comparisons": comparisons, "gap_changes": gap_changes(comparisons)})
    return gathered(parts, notices)
