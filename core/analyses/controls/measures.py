"""The `controlled`, `explained` and `segment_controlled` tables."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from ...data import limits
from ...data.challenger import both_decisions
from ...data.rows import Rows
from ...data.tallies import crossed
from ...errors import InputError, counted, listing
from ...models.evidence import Evidence
from ...progress import Progress
from ...results.result import Result, gathered
from ...stats.intervals import Estimate, critical, gap_and_ratio, student
from ...stats.paired import Mean
from ...stats.standardising import Control, Two
from ..against import judged
from ..amounts.measures import Amounts
from ..outcomes import Outcome, held_columns, outcomes
from .options import ControlOptions

UNMATCHED = "(rows with nobody comparable)"
_FEW_NUMBERS, _MOST_TERMS, _MOST_CELLS = 12, 200, 100_000_000


def read_controls(evidence: Evidence, settings: ControlOptions, notices: list[str]) -> dict[str, Control]:
    """A column with a few numbers is discrete too."""
    columns, found, terms = held_columns(evidence, settings.control), {}, 0
    for name, column in columns.items():
        count, is_text = column.nunique(), isinstance(column.dtype, pd.CategoricalDtype)
        if not count:
            raise InputError(f"The control '{name}' is blank in every row. Choose another.")
        values = column.cat.codes.replace(-1, np.nan) if is_text else column
        found[name] = Control(values.to_numpy(float), is_text or count <= _FEW_NUMBERS)
        terms += count if found[name].is_discrete else 6
        if blank := int(column.isna().sum()):
            notices.append(
                f"The control '{name}' is blank in {counted(blank)}, which therefore have nobody comparable."
            )
    if len(found) > 1 or not is_text:
        remedy = "Merge rare values, or give fewer controls."
        limits.check(terms, _MOST_TERMS, "values in the controls together", remedy)
        limits.check(
            terms * len(columns.drop_duplicates()), _MOST_CELLS, "distinct rows times values of controls", remedy
        )
    if numbers := [name for name, own in found.items() if not own.is_discrete]:
        notices.append(
            f"Controls read as measurements: {listing(numbers)}. If one holds codes, say so (--categorical)."
        )
    return found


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

    def pairs(self, by: str | None) -> Iterator[tuple[dict[str, Any], Two]]:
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
                two = Two(values, side, controls, self.rows.design[rows], self.outcome.class_ is not None)
                yield who | {"class": self.outcome.class_, "metric": self.outcome.metric}, two

    def figures(self, two: Two, both: tuple[Mean, Mean] | None, comparisons: int) -> dict[str, Any]:
        (method, comparable), (first, second), z = two.plan, two.raw(), critical(comparisons)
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
        row |= zip(("group_value", "reference_value"), np.clip(values, 0, 1) if two.is_rate else values, strict=True)
        for name, side in (("", two.side), ("reference_", ~two.side)):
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


def _explained(two: Two, both: tuple[Mean, Mean]) -> dict[str, Mean]:
    """Parts that add up to the raw gap minus the controlled one.

    A control's is what it takes off the gap, averaged over every order of adding up to three controls (Shapley), or
    over the order of their names and its reverse.
    """
    names = sorted(two.controls)

    @cache
    def gap(used: frozenset[str]) -> Mean:
        first, second = (both if len(used) == len(names) else two.means(sorted(used))) or both
        return first - second

    orders = list(permutations(names)) if len(names) <= 3 else [tuple(names), tuple(names[::-1])]
    parts = {}
    for name in two.controls:
        steps = [gap(before) - gap(before | {name}) for own in orders for before in [frozenset(own[: own.index(name)])]]
        parts[name] = sum(steps[1:], steps[0]) * (1 / len(steps))
    raw = two.raw()
    return parts | ({} if two.plan[1].all() else {UNMATCHED: raw[0] - raw[1] - gap(frozenset())})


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
                    both = two.means(list(controls))
                    figures = of.figures(two, both, count * max(len(rows.reported), 1))
                    tables[f"{'segment_' if by else model}controlled"].append(who | figures | about)
                    for name, part in _explained(two, both).items() if both and not (by or model) else ():
                        tables["explained"].append(who | {"control": name, **part.estimate().floats()})
    return gathered([{name: pd.DataFrame(own) for name, own in tables.items()}], notices)


def _models(evidence: Evidence, settings: ControlOptions) -> Iterator[tuple[str, Outcome, dict[str, float]]]:
    """Each outcome of the audited model and of any challenger, with the start of its table's name and its threshold."""
    yield from (("", own, {}) for own in outcomes(evidence))
    if settings.challenger:
        _, decided, threshold = both_decisions(evidence.table, evidence.rows, evidence.decided.prediction, settings, [])
        about = {"threshold": np.nan if threshold is None else threshold}
        yield from (("challenger_", own, about) for own in outcomes(evidence, decided))
