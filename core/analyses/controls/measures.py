"""The controlled comparisons, with the tables `controlled` and `explained`."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ...data.challenger import read_challenger
from ...data.missingness import blanks_by_group
from ...data.privacy import FEWEST_PEOPLE
from ...data.rows import Rows
from ...data.tallies import DecidedRows, crossed
from ...disparity.change import gap_changes, with_change
from ...disparity.estimator import Estimator, columns_of
from ...disparity.left_out import OF_CONTROLS
from ...disparity.pairwise import compare
from ...disparity.rates import scales
from ...disparity.table import gap_view, pair_rows
from ...disparity.verdicts import NOTHING_VARIES, SEVERITY, UNEVEN, Columns, Row, gravest, tolerated_gap
from ...models.evidence import Evidence
from ...progress import Progress
from ...results.result import Result, gathered
from ...stats.intervals import CLEAR, INCONCLUSIVE, Estimate, normal_rates, student
from ...stats.paired import Mean
from ...stats.standardising import Control, GroupPair
from ..blank_gaps import blank_gaps, without_errors
from ..outcomes import Outcome, outcomes
from .options import ControlOptions
from .reading import read_controls

UNMATCHED = "(rows with nobody comparable)"
_RAREST_HARM = 0.01  # An estimate near 0 would tolerate nothing.


@dataclass(eq=False)
class _ControlledGaps:
    """Fits one outcome for any two cells. Only the latest fit is kept, since each holds its rows."""

    rows: Rows
    outcome: Outcome
    controls: dict[str, Control]
    progress: Progress
    _latest: dict[tuple[int, int], GroupPair] = field(default_factory=dict)

    @property
    def estimator(self) -> Estimator:
        return replace(self.outcome.raw, contrast=self._contrast, rows_needed=None)

    @cached_property
    def _members(self) -> dict[int, np.ndarray]:
        grouping = self.outcome.grouping
        cell = self.rows.attributes[grouping.attribute].codes
        cell = crossed(self.rows.segments[grouping.by].codes, cell, len(grouping.groups)) if grouping.by else cell
        return dict(pd.Series(cell).groupby(np.where(np.isnan(self.outcome.values), -1, cell)).indices)

    def pair(self, first: int, second: int) -> GroupPair:
        if (first, second) not in self._latest:
            rows = np.r_[self._members[first], self._members[second]]
            is_first = np.arange(len(rows)) < len(self._members[first])
            controls = {name: control[rows] for name, control in self.controls.items()}
            is_rate = not self.outcome.grouping.settings.is_continuous
            pair = GroupPair(self.outcome.values[rows], is_first, controls, self.rows.design[rows], is_rate)
            self._latest = {(first, second): pair}
        return self._latest[first, second]

    def _contrast(self, first: np.ndarray, second: np.ndarray, z: float) -> Columns:
        """The raw gap has the same interval as it has in the audit without controls."""
        grouping, raw, records = self.outcome.grouping, self.outcome.raw.contrast(first, second, self.outcome.z), []
        tolerances = np.broadcast_to(raw.get("tolerance", grouping.settings.gap_tolerance), len(first))
        for done, cells in enumerate(zip(first.tolist(), second.tolist(), strict=True)):
            self.progress(f"Comparing like with like, by {grouping.attribute}", done / len(first))
            pair, doubt = self.pair(*cells), raw["doubt"][done] if "doubt" in raw else None
            doubt = doubt if doubt in NOTHING_VARIES else self._doubt(pair, float(tolerances[done]), z)
            estimates = self._estimates(pair, pair.standardised(), z)
            records.append(estimates | self._sizes(pair) | {"method": pair.method, "doubt": doubt})
        scale = {name: raw[name] for name in ("tolerance", "scale", "scaled_by", "deviation") if name in raw}
        return columns_of(records) | Estimate.of(raw, "gap").columns("raw") | scale

    def _doubt(self, pair: GroupPair, tolerance: float, z: float) -> str | None:
        """The pair's doubt. Fits also disagree if a rival, however near, would not give the same sure verdict."""
        if doubt := pair.doubt(tolerance):
            return doubt
        fits = columns_of([self._estimates(pair, means, z) for means in (pair.standardised(), *pair.rivals)])
        severity, *of_rivals = gravest(fits | {"tolerance": tolerance}, self.outcome.grouping.settings)
        if severity != SEVERITY[INCONCLUSIVE] and set(of_rivals) - {severity}:
            return "fits_disagree"
        return UNEVEN if severity == SEVERITY[CLEAR] and pair.is_uneven(partial(self._tolerated, tolerance)) else None

    def _tolerated(self, tolerance: float, lower: np.ndarray, higher: np.ndarray) -> np.ndarray | float:
        """The gap that is tolerated between these rates or means. Where a harm is rare, its ratio allows less."""
        settings = self.outcome.grouping.settings
        if settings.is_continuous or self.rows.positive is None:
            return tolerance
        return tolerated_gap(settings, np.maximum(lower if settings.adverse else 1 - higher, _RAREST_HARM))

    def _estimates(self, pair: GroupPair, means: tuple[Mean, Mean] | None, z: float) -> dict[str, Any]:
        first, second = means or [Mean(np.nan, np.zeros(1), np.nan)] * 2
        values, gap = np.array([first.value, second.value]), (first - second).estimate(z, not pair.is_rate)
        figures: dict[str, Any] = gap.columns("gap")
        if pair.is_rate:
            values, cross_term = np.clip(values, 0, 1), first.influence @ second.influence
            covariance = np.array([[first.variance, cross_term], [cross_term, second.variance]])
            sides, correlation = normal_rates(values, covariance, student(z, min(first.freedom, second.freedom)))
            adverse, has_harm = self.outcome.grouping.settings.adverse, self.rows.positive is not None
            clipped = {name: np.clip(figure, -1, 1) for name, figure in figures.items()}
            figures = scales(sides, correlation, adverse, True, has_harm) | clipped
        return figures | {"group_value": values[0], "reference_value": values[1]}

    def _sizes(self, pair: GroupPair) -> dict[str, float]:
        sizes: dict[str, float] = {}
        for side, rows in (("", pair.is_first), ("reference_", ~pair.is_first)):
            design = pair.design[rows & pair.comparable]
            people, has_units = round(design.people.sum()), design.unit is not None
            sizes |= {f"{side}n": people, f"{side}units": len(np.unique(design.units)) if has_units else people}
            sizes[f"{side}effective_n"] = float(people) if design.frequency and not has_units else design.size
            sizes[f"{side}unmatched"] = round(pair.design.people @ (rows & ~pair.comparable))
            sizes[f"{side}unmatched_share"] = float(pair.design[rows].mean(~pair.comparable[rows]))
        if not pair.is_rate:
            sizes["small_stratum"] = pair.largest_small_stratum(FEWEST_PEOPLE, self.rows.by_person)
        return sizes

    def explained(self, rows: list[Row]) -> Iterator[dict[str, Any]]:
        """Each control's part of these pairs' raw gaps."""
        position = self.outcome.grouping.groups.index
        for row in rows:
            if row["class"] == self.outcome.raw.class_ and not np.isnan(row["gap"]):
                keys = {name: row[name] for name in ("attribute", "group", "reference", "class", "metric")}
                for name, part in self.pair(position(row["group"]), position(row["reference"])).explained().items():
                    yield keys | {"control": UNMATCHED if name is None else name, **part.estimate().floats()}


def controlled(evidence: Evidence, settings: ControlOptions, progress: Progress) -> Result:
    """Within segments, only the protected columns themselves are controlled, and only the audited model."""
    rows, parts, notices = evidence.rows, [], list[str]()
    controls, adjustment = read_controls(evidence, settings, notices), ", ".join(settings.control)
    is_blank = np.any([np.isnan(control.values) for control in controls.values()], axis=0)
    if blanks := blanks_by_group(rows.attributes, rows.design, is_blank):
        parts.append({"control_blanks": pd.DataFrame(blanks)})
        parts.append(blank_gaps(evidence, is_blank, OF_CONTROLS, without_errors))

    def fits(attribute: str, by: str | None = None, decided: DecidedRows | None = None) -> list[_ControlledGaps]:
        return [
            _ControlledGaps(rows, outcome, controls, progress) for outcome in outcomes(evidence, attribute, by, decided)
        ]

    for attribute in rows.attributes:
        for by in [None, *(rows.segments if attribute in settings.protected else ())]:
            fitted = fits(attribute, by)
            estimators = [fit.estimator for fit in fitted]
            comparisons = compare(fitted[0].outcome.grouping, estimators, notices, adjustment=adjustment)
            pairs = pair_rows(comparisons, with_reference=True)
            parts.append({"comparisons": comparisons, "segment_controlled" if by else "controlled": gap_view(pairs)})
            if by is None:
                parts.append({"explained": pd.DataFrame(part for fit in fitted for part in fit.explained(pairs))})
    if settings.challenger:
        challenger = read_challenger(evidence.table, rows, evidence.decided.prediction, settings, [])
        models = challenger.decided(rows)[::-1]
        for attribute in rows.attributes:
            after, before = (fits(attribute, decided=decided) for decided in models)
            estimators = [with_change(new.estimator, old.estimator) for new, old in zip(after, before, strict=True)]
            comparisons = compare(
                after[0].outcome.grouping, estimators, notices, adjustment=adjustment, **challenger.labels
            )
            parts.append({"comparisons": comparisons, "gap_changes": gap_changes(comparisons)})
            parts.append({"challenger_controlled": gap_view(pair_rows(comparisons))})
    return gathered(parts, notices)
