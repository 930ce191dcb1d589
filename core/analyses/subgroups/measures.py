"""The `subgroups` table: rules that half of the rows suggest, and the other half confirms."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...disparity.pairwise import references
from ...errors import InputError, listing
from ...models.evidence import Evidence
from ...models.splits import dealt
from ...progress import Progress
from ...results.result import Result
from ...stats.comparisons import between
from ...stats.counts import Rate
from ...stats.design import Design
from ...stats.intervals import FLAGGED, Estimate, critical, wilson
from ...stats.means import Means
from ...stats.pockets import Binned, Target, covered, search
from ...stats.shuffling import Keys, shuffled_order
from ..outcomes import held_columns, outcomes
from .conditions import conditions
from .options import SubgroupOptions

_OF_ERRORS, _OF_A_GAP, _GROUPS = 5, 3, 3
_COLUMNS = "rule columns metric attribute group reference class n units value low high rest rest_low rest_high rest_n"
_COLUMNS += " excess excess_low excess_high verdict"


@dataclass(frozen=True, eq=False)
class _Question:
    """Where `values` are high or, if `side` has both 0 and 1, where the two differ. A side of -1 leaves a row out."""

    who: dict[str, Any]
    values: np.ndarray
    side: np.ndarray
    tolerance: float

    @property
    def is_gap(self) -> bool:
        return "group" in self.who

    def confirmed(self, inside: np.ndarray, design: Design, z: float, least_ratio: float) -> dict[str, Any] | None:
        """The figures, if the rule's rows surely stand out from the rest, and by more than the tolerance as seen."""
        count, is_rate = 1 + self.is_gap, self.who["metric"] in ("error_rate", "selection_gap")
        cell = np.where((self.side < 0) | (design.weight == 0), -1, ~inside * count + self.side)
        means, signs = Means.of(lambda: [(cell, self.values, design)], 2 * count), np.array([1, -1][:count])
        if means.units.min() < 2:
            return None
        if is_rate and not self.is_gap:
            rate = Rate.of(means, (2,))
            own, rest = (wilson(rate.value, rate.effective)[place] for place in (0, 1))
            excess = between(rate, z, np.array(0), np.array(1), False)
        else:
            own, rest = (means.contrast(start + np.arange(count), signs, of_rates=is_rate) for start in (0, count))
            excess = means.contrast(np.arange(2 * count), np.r_[signs, -signs], z, is_rate)
        if not self._stands_out(own, rest, excess, least_ratio):
            return None
        sizes = {
            "n": means.people[:count].sum(),
            "units": means.units[:count].sum(),
            "rest_n": means.people[count:].sum(),
        }
        figures = own.floats() | rest.floats("rest") | excess.floats("excess")
        return self.who | {name: round(size) for name, size in sizes.items()} | figures | {"verdict": FLAGGED}

    def _stands_out(self, own: Estimate, rest: Estimate, excess: Estimate, least_ratio: float) -> bool:
        if self.is_gap:
            is_sure = excess.low > 0 or excess.high < 0
            return bool(
                is_sure
                and abs(own.value) > np.maximum(abs(rest.value), self.tolerance)
                and abs(excess.value) > self.tolerance
            )
        return bool(excess.low > 0 and (excess.value > self.tolerance or rest.value < least_ratio * own.value))


def questions_of(evidence: Evidence, settings: SubgroupOptions, notices: list[str]) -> Iterator[_Question]:
    rows, everyone = evidence.rows, np.zeros(len(evidence.rows), dtype=int)
    if rows.truth is not None:
        yield _Question({"metric": "mae"}, np.abs(rows.score - rows.truth), everyone, np.inf)
    elif rows.label is not None and not settings.is_continuous:
        decided = evidence.decided.prediction
        wrong = np.where((decided < 0) | (rows.label < 0), np.nan, decided != rows.label)
        yield _Question({"metric": "error_rate"}, wrong, everyone, settings.gap_tolerance)
    if rows.classes and rows.positive is None:
        if rows.label is None:
            raise InputError(
                "With several classes, the subgroup search needs a label or a positive class (--positive)."
            )
        notices.append("With no positive class, the subgroup search is for errors, and not for gaps.")
        return
    for attribute in settings.protected:
        groups, outcome = rows.attributes[attribute], next(outcomes(evidence, attribute))
        (is_compared,), (base,) = references(outcome.grouping, outcome.raw)
        others = [
            group for group in np.argsort(-outcome.raw.cells.n, kind="stable") if is_compared[group] and group != base
        ]
        if rest := [groups.names[own] for own in others[_GROUPS:]]:
            notices.append(f"Gaps by {attribute} were searched for the largest groups, and not for {listing(rest)}.")
        for group in others[:_GROUPS]:
            who = {"metric": "mean_gap" if settings.is_continuous else "selection_gap", "class": outcome.raw.class_}
            who |= {"attribute": attribute, "group": groups.names[group], "reference": groups.names[base]}
            side = np.select([groups.codes == group, groups.codes == base], [0, 1], -1)
            gap = outcome.raw.contrast(np.array([group]), np.array([base]), outcome.z)
            yield _Question(who, outcome.values, side, gap.get("tolerance", [settings.gap_tolerance])[0])


def _order(evidence: Evidence, bins: dict[str, np.ndarray], settings: SubgroupOptions) -> np.ndarray:
    """The rows, shuffled by all that the search reads of them. Names of groups, classes and units play no part."""
    rows, protected = evidence.rows, settings.protected_columns
    values = [column for name, column in bins.items() if name not in protected]
    labels = [groups.codes for groups in rows.attributes.values()]
    labels += [column for name, column in bins.items() if name in protected]
    if settings.is_continuous:
        keys = Keys([*values, rows.score, rows.truth], labels)
    else:
        keys = Keys(values, [*labels, rows.label, evidence.decided.prediction])
    return shuffled_order(len(rows), keys, Keys([rows.design.weight], [rows.design.unit]), settings.seed)


def _halves(design: Design, order: np.ndarray, seed: int) -> tuple[Design, Design]:
    """Each has all the rows, with no weight for the other's. A unit goes whole, and counted people one by one."""
    rng, weight = np.random.default_rng(seed), np.empty(len(design))
    if design.frequency and design.unit is None:
        weight[order] = rng.binomial(design.weight[order].astype(np.int64), 0.5)
    else:
        weight[order] = design.weight[order] * dealt(design.units[order], np.zeros_like(order), 2, rng)
    return replace(design, weight=weight), replace(design, weight=design.weight - weight)


@dataclass(frozen=True, eq=False)
class _Suggested:
    """A rule, its rows, and the half that did not suggest it, in which it is tested at the critical value `z`."""

    who: dict[str, Any]
    inside: np.ndarray
    half: Design
    z: float


def _suggestions(
    question: _Question,
    read: dict[str, tuple[Binned, list[str]]],
    order: np.ndarray,
    halves: tuple[Design, Design],
    parts: int,
) -> Iterator[_Suggested]:
    """The question has one of so many `parts` of the doubt, and the first rule of a search gets the most of that."""
    names, columns = list(read), [own for own, _ in read.values()]
    for searched, other in (halves, halves[::-1]):
        is_used = (searched.weight > 0) & (question.side >= 0) & ~np.isnan(question.values)
        used = order[is_used[order]]  # Summed in this order, rules that tie are rounded alike however the rows lie.
        weight = searched.weight[used] / (1 if searched.frequency or not len(used) else searched.weight[used].mean())
        sides = [weight * (question.side[used] == own) for own in range(1 + question.is_gap)]
        rules = search(
            columns, Target(question.values[used], sides), _OF_A_GAP if question.is_gap else _OF_ERRORS, used
        )
        shares = 1 / np.arange(1, len(rules) + 1) ** 1.5
        for rule, share in zip(rules, shares, strict=True):
            text = " and ".join(read[names[column]][1][place] for column, place in rule)
            who = {"rule": text, "columns": [names[column] for column, _ in rule]}
            yield _Suggested(who, covered(rule, columns), other, critical(2 * parts * shares.sum() / share))


def _distinct(question: _Question, suggested: list[_Suggested], least_ratio: float) -> Iterator[dict[str, Any]]:
    """The confirmed rules, the firmest first. One that stands out only through a firmer one's people is dropped.

    Of two rules for much the same people, the earlier stays: taking the one with the larger figure would overstate it.
    """
    rows: dict[_Suggested, dict[str, Any]] = {}
    for one in suggested:
        is_new = all(2 * (one.inside & own.inside).sum() < (one.inside | own.inside).sum() for own in rows)
        if is_new and (row := question.confirmed(one.inside, one.half, one.z, least_ratio)):
            rows[one] = row
    taken = np.zeros(len(question.values), dtype=bool)
    for one in sorted(rows, key=lambda own: -max(rows[own]["excess_low"], -rows[own]["excess_high"])):
        rest = replace(one.half, weight=one.half.weight * ~taken)
        if not taken.any() or question.confirmed(one.inside, rest, one.z, least_ratio):
            taken |= one.inside
            yield one.who | rows[one]


def subgroups(evidence: Evidence, settings: SubgroupOptions, progress: Progress) -> Result:
    """Errors get half of the 5% of doubt, and the gaps share the rest."""
    notices: list[str] = []
    columns = held_columns(evidence, settings.subgroups)
    read = {name: conditions(column, notices, evidence.rows.person) for name, column in columns.items()}
    order = _order(evidence, {name: binned.bins for name, (binned, _) in read.items()}, settings)
    questions, halves = (
        list(questions_of(evidence, settings, notices)),
        _halves(evidence.rows.design, order, settings.seed),
    )
    gaps, tried = sum(own.is_gap for own in questions), 0
    found: list[dict[str, Any]] = []
    for done, question in enumerate(questions):
        progress("Searching for subgroups", done / len(questions))
        parts = 2 * gaps if question.is_gap else 1  # Only more errors are reported, which is half of a test's doubt.
        suggested = list(_suggestions(question, read, order, halves, parts))
        found += _distinct(question, suggested, settings.ratio_tolerance)
        tried += len(suggested)
    about = pd.DataFrame([{"suggested": tried, "confirmed": len(found)}])
    table = pd.DataFrame(found, columns=_COLUMNS.split())
    return Result({"subgroups": table, "subgroup_search": about}, tuple(notices))
