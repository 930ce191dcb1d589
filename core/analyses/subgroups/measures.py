"""The `subgroups` table: rules that half of the rows suggest, and the other half confirms."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...disparity.pairwise import references
from ...errors import InputError, listing
from ...models.evidence import Evidence
from ...models.splits import assign_folds
from ...progress import Progress
from ...results.result import Result
from ...stats.comparisons import between
from ...stats.counts import Rate
from ...stats.design import Design
from ...stats.intervals import FLAGGED, Estimate, critical, wilson
from ...stats.means import Means
from ...stats.shuffling import Keys, shuffled_order
from ...stats.subgroup_discovery import BinnedColumn, Target, covered, search
from ..outcomes import outcomes, used_columns
from .conditions import conditions
from .options import SubgroupOptions

_ERROR_RULES, _GAP_RULES, _MAX_GROUPS = 5, 3, 3
_COLUMNS = "rule columns metric attribute group reference class n units value low high rest rest_low rest_high rest_n"
_COLUMNS += " excess excess_low excess_high verdict"


@dataclass(frozen=True, eq=False)
class _Question:
    """What a search looks for: where `values` are high or, if `side` has both 0 and 1, where the two sides differ.

    A side of -1 leaves a row out. `keys` are the columns that name the search in the table.
    """

    keys: dict[str, Any]
    values: np.ndarray
    side: np.ndarray
    tolerance: float

    @property
    def is_gap(self) -> bool:
        return "group" in self.keys

    def confirmed(self, inside: np.ndarray, design: Design, z: float, least_ratio: float) -> dict[str, Any] | None:
        """The rule's row of the table, if its difference from the rest is significant at `z` and beyond tolerance."""
        count, is_rate = 1 + self.is_gap, self.keys["metric"] in ("error_rate", "selection_gap")
        cell = np.where((self.side < 0) | (design.weight == 0), -1, ~inside * count + self.side)
        means, signs = Means.of(lambda: [(cell, self.values, design)], 2 * count), np.array([1, -1][:count])
        if means.units.min() < 2:
            return None
        if is_rate and not self.is_gap:
            rate = Rate.of(means, (2,))
            subgroup, rest = (wilson(rate.value, rate.effective)[place] for place in (0, 1))
            excess = between(rate, z, np.array(0), np.array(1), False)
        else:
            subgroup, rest = (means.contrast(start + np.arange(count), signs, of_rates=is_rate) for start in (0, count))
            excess = means.contrast(np.arange(2 * count), np.r_[signs, -signs], z, is_rate)
        if not self._stands_out(subgroup, rest, excess, least_ratio):
            return None
        sizes = {
            "n": means.people[:count].sum(),
            "units": means.units[:count].sum(),
            "rest_n": means.people[count:].sum(),
        }
        figures = subgroup.floats() | rest.floats("rest") | excess.floats("excess")
        return self.keys | {name: round(size) for name, size in sizes.items()} | figures | {"verdict": FLAGGED}

    def _stands_out(self, subgroup: Estimate, rest: Estimate, excess: Estimate, least_ratio: float) -> bool:
        if self.is_gap:
            is_significant = excess.low > 0 or excess.high < 0
            return bool(
                is_significant
                and abs(subgroup.value) > np.maximum(abs(rest.value), self.tolerance)
                and abs(excess.value) > self.tolerance
            )
        return bool(excess.low > 0 and (excess.value > self.tolerance or rest.value < least_ratio * subgroup.value))


def search_targets(evidence: Evidence, settings: SubgroupOptions, notices: list[str]) -> Iterator[_Question]:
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
        if rest := [groups.names[code] for code in others[_MAX_GROUPS:]]:
            notices.append(f"Gaps by {attribute} were searched for the largest groups, and not for {listing(rest)}.")
        for group in others[:_MAX_GROUPS]:
            keys = {"metric": "mean_gap" if settings.is_continuous else "selection_gap", "class": outcome.raw.class_}
            keys |= {"attribute": attribute, "group": groups.names[group], "reference": groups.names[base]}
            side = np.select([groups.codes == group, groups.codes == base], [0, 1], -1)
            gap = outcome.raw.contrast(np.array([group]), np.array([base]), outcome.z)
            yield _Question(keys, outcome.values, side, gap.get("tolerance", [settings.gap_tolerance])[0])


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
    """Two random halves, as designs with weight 0 on the other half. Units stay whole; counts split binomially."""
    rng, weight = np.random.default_rng(seed), np.empty(len(design))
    if design.frequency and design.unit is None:
        weight[order] = rng.binomial(design.weight[order].astype(np.int64), 0.5)
    else:
        weight[order] = design.weight[order] * assign_folds(design.units[order], np.zeros_like(order), 2, rng)
    return replace(design, weight=weight), replace(design, weight=design.weight - weight)


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A rule, its rows, and the half that did not suggest it, in which it is tested at the critical value `z`."""

    keys: dict[str, Any]
    inside: np.ndarray
    half: Design
    z: float


def _candidates(
    question: _Question,
    by_column: dict[str, tuple[BinnedColumn, list[str]]],
    order: np.ndarray,
    halves: tuple[Design, Design],
    n_comparisons: int,
) -> Iterator[_Candidate]:
    """Each half's rules. Weighted Bonferroni: they share alpha / `n_comparisons` in proportion to rank^-1.5."""
    names, columns = list(by_column), [binned for binned, _ in by_column.values()]
    for searched, other in (halves, halves[::-1]):
        is_used = (searched.weight > 0) & (question.side >= 0) & ~np.isnan(question.values)
        used = order[is_used[order]]  # Summed in this order, rules that tie are rounded alike however the rows lie.
        weight = searched.weight[used] / (1 if searched.frequency or not len(used) else searched.weight[used].mean())
        sides = [weight * (question.side[used] == side) for side in range(1 + question.is_gap)]
        rules = search(
            columns, Target(question.values[used], sides), _GAP_RULES if question.is_gap else _ERROR_RULES, used
        )
        shares = 1 / np.arange(1, len(rules) + 1) ** 1.5
        for rule, share in zip(rules, shares, strict=True):
            text = " and ".join(by_column[names[column]][1][place] for column, place in rule)
            keys = {"rule": text, "columns": [names[column] for column, _ in rule]}
            yield _Candidate(keys, covered(rule, columns), other, critical(2 * n_comparisons * shares.sum() / share))


def _distinct(question: _Question, candidates: list[_Candidate], least_ratio: float) -> Iterator[dict[str, Any]]:
    """The confirmed rules, the strongest first. One that stands out only through a stronger one's rows is dropped.

    Of two rules with a Jaccard overlap of a half or more, the earlier stays: choosing the larger figure would bias it.
    """
    rows: dict[_Candidate, dict[str, Any]] = {}
    for rule in candidates:
        is_new = all(2 * (rule.inside & other.inside).sum() < (rule.inside | other.inside).sum() for other in rows)
        if is_new and (row := question.confirmed(rule.inside, rule.half, rule.z, least_ratio)):
            rows[rule] = row
    taken = np.zeros(len(question.values), dtype=bool)
    for rule in sorted(rows, key=lambda other: -max(rows[other]["excess_low"], -rows[other]["excess_high"])):
        rest = replace(rule.half, weight=rule.half.weight * ~taken)
        if not taken.any() or question.confirmed(rule.inside, rest, rule.z, least_ratio):
            taken |= rule.inside
            yield rule.keys | rows[rule]


def subgroups(evidence: Evidence, settings: SubgroupOptions, progress: Progress) -> Result:
    """Subgroup discovery by sample splitting. Bonferroni: errors get half of alpha (5%), and gaps share the rest."""
    notices: list[str] = []
    columns = used_columns(evidence, settings.subgroups)
    by_column = {name: conditions(column, notices, evidence.rows.person) for name, column in columns.items()}
    order = _order(evidence, {name: by_column[name][0].bins for name in sorted(by_column)}, settings)
    questions = list(search_targets(evidence, settings, notices))
    halves = _halves(evidence.rows.design, order, settings.seed)
    n_gaps, n_tested = sum(question.is_gap for question in questions), 0
    confirmed: list[dict[str, Any]] = []
    for done, question in enumerate(questions):
        progress("Searching for subgroups", done / len(questions))
        n_comparisons = 2 * n_gaps if question.is_gap else 1  # The test of errors is one-sided, which halves its alpha.
        candidates = list(_candidates(question, by_column, order, halves, n_comparisons))
        confirmed += _distinct(question, candidates, settings.ratio_tolerance)
        n_tested += len(candidates)
    summary = pd.DataFrame([{"suggested": n_tested, "confirmed": len(confirmed)}])
    table = pd.DataFrame(confirmed, columns=_COLUMNS.split())
    return Result({"subgroups": table, "subgroup_search": summary}, tuple(notices))
