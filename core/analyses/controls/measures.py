"""The `controlled`, `explained` and `segment_controlled` tables."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...data.challenger import both_decisions
from ...data.rows import Rows
from ...data.tallies import crossed
from ...models.evidence import Evidence
from ...progress import Progress
from ...results.result import Result, gathered
from ...stats.intervals import INCONCLUSIVE, Estimate, critical, gap_and_ratio, student
from ...stats.paired import Mean
from ...stats.standardising import Control, GroupPair
from ..against import judged
from ..amounts.measures import Amounts
from ..outcomes import Outcome, outcomes
from .options import ControlOptions
from .reading import read_controls

UNMATCHED = "(rows with nobody comparable)"


@dataclass(frozen=True, eq=False)
class _Controlled:
    """One outcome, for the groups of one attribute."""

    rows: Rows
    attribute: str
    outcome: Outcome
    controls: dict[str, Control]
    settings: ControlOptions

    @cached_property
    def _compared(self) -> tuple[Any, list[int], int]:
        return self.outcome.compared(self.rows, self.attribute, self.settings)

    @cached_property
    def _scale(self) -> dict[str, Any]:
        return Amounts(self.rows, self.attribute, self.settings).scale(self._compared[2])

    def pairs(self, by: str | None) -> Iterator[tuple[dict[str, Any], GroupPair]]:
        """Each group with the reference, in each segment that has both."""
        groups, (_, others, base) = self.rows.attributes[self.attribute], self._compared
        segments, count = self.rows.segments[by].names if by else [None], len(groups.names)
        cell = crossed(self.rows.segments[by].codes, groups.codes, count) if by else groups.codes
        members = pd.Series(cell).groupby(np.where(np.isnan(self.outcome.values), -1, cell)).indices
        for place, segment in enumerate(segments):
            for group in (own for own in others if {place * count + own, place * count + base} <= members.keys()):
                rows = np.r_[members[place * count + group], members[place * count + base]]
                who = ({"by": by, "segment": segment} if by else {}) | {"attribute": self.attribute}
                who |= {"group": groups.names[group], "reference": groups.names[base]}
                controls = {name: own[rows] for name, own in self.controls.items()}
                values, side = self.outcome.values[rows], groups.codes[rows] == group
                two = GroupPair(values, side, controls, self.rows.design[rows], self.outcome.class_ is not None)
                yield who | {"class": self.outcome.class_, "metric": self.outcome.metric}, two

    def figures(self, two: GroupPair, both: tuple[Mean, Mean] | None, comparisons: int) -> dict[str, Any]:
        (method, comparable), (first, second), z = (two.method, two.comparable), two.raw(), critical(comparisons)
        row: dict[str, Any] = {"raw": first.value - second.value}
        raw = (first - second).estimate(z, not two.is_rate)
        row |= {"raw_low": float(raw.low), "raw_high": float(raw.high)}
        values = np.array([own.value for own in both] if both else [np.nan] * 2)
        gap = (both[0] - both[1]).estimate(z, not two.is_rate) if both else Estimate.undefined()
        if two.is_rate:
            ratio = self._ratio(both, z) if both else Estimate.undefined()
            row |= judged(gap, self.settings.gap_tolerance, ratio, self.settings.ratio_tolerance)
        else:
            row |= judged(gap, self.settings.gap_tolerance * self._scale["scale"]) | self._scale
        if both and two.doubt(self.settings.gap_tolerance * (1 if two.is_rate else self._scale["scale"])):
            row["verdict"] = INCONCLUSIVE
        row |= zip(("group_value", "reference_value"), np.clip(values, 0, 1) if two.is_rate else values, strict=True)
        for name, side in (("", two.is_first), ("reference_", ~two.is_first)):
            design = two.design[side & comparable]
            people = round(design.people.sum())
            row |= {f"{name}n": people, f"{name}units": len(np.unique(design.units)) if self.settings.unit else people}
            row[f"{name}effective_n"] = float(people) if design.frequency and design.unit is None else design.size
            row[f"{name}unmatched"] = round(two.design.people @ (side & ~comparable))
        return row | {"method": method}

    def _ratio(self, both: tuple[Mean, Mean], z: float) -> Estimate:
        """Of the favourable outcome."""
        values, shared = np.array([own.value for own in both]), both[0].influence @ both[1].influence
        covariance = np.array([[both[0].variance, shared], [shared, both[1].variance]])
        t = float(student(z, min(own.freedom for own in both)))
        return gap_and_ratio(np.clip(1 - values if self.settings.adverse else values, 0, 1), covariance, t)[1]


def controlled(evidence: Evidence, settings: ControlOptions, progress: Progress) -> Result:
    notices: list[str] = []
    rows, controls = evidence.rows, read_controls(evidence, settings, notices)
    tables: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for model, outcome, about in _models(evidence, settings):
        for attribute, groups in rows.attributes.items():
            of = _Controlled(rows, attribute, outcome, controls, settings)
            for by in [None, *(rows.segments if attribute in settings.protected and not model else ())]:
                count = (len(groups.names) - 1) * (len(rows.segments[by].names) if by else 1)
                for done, (who, two) in enumerate(of.pairs(by)):
                    progress(f"Comparing like with like, by {attribute}", done / count)
                    both = two.standardised()
                    figures = of.figures(two, both, count * max(len(rows.reported), 1))
                    tables[f"{'segment_' if by else model}controlled"].append(who | figures | about)
                    for name, part in two.explained().items() if not (by or model) else ():
                        tables["explained"].append(who | {"control": name or UNMATCHED, **part.estimate().floats()})
    return gathered([{name: pd.DataFrame(own) for name, own in tables.items()}], notices)


def _models(evidence: Evidence, settings: ControlOptions) -> Iterator[tuple[str, Outcome, dict[str, float]]]:
    """Each outcome of the audited model and of any challenger, with the start of its table's name and its threshold."""
    yield from (("", own, {}) for own in outcomes(evidence))
    if settings.challenger:
        _, decided, threshold = both_decisions(evidence.table, evidence.rows, evidence.decided.prediction, settings, [])
        about = {"threshold": np.nan if threshold is None else threshold}
        yield from (("challenger_", own, about) for own in outcomes(evidence, decided))
