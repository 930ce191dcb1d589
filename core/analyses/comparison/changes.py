"""All that a comparison of two audits holds, and how their criteria and shifts changed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...data.values import TEXT, fold
from ...disparity import metrics
from ...errors import InputError, listing
from ...results.findings import LEFT_OUT, NO_VARIATION, UNMEASURED, Finding
from ...stats.intervals import FLAGGED, Estimate, critical, difference
from ..base import Audited, best_shifts, criteria
from ..edits.findings import METRICS, as_decided, is_net
from . import gaps, groups
from .coverage import unlisted, unshared_parts
from .matching import (
    Key,
    class_key,
    differing_settings,
    likely_matches,
    name_key,
    outcomes_differ,
    renaming,
    side_by_side,
    unshared_groups,
)

_KEYS = ["attribute", "class", "metric", "source", "target"]
_OF_PAIRS = {check for metric in metrics.METRICS.values() for check in (metric.name, metric.harm)}
_ROUNDING = 1e-9
_NOT_CRITERIA = [UNMEASURED, LEFT_OUT, NO_VARIATION, "placebo", "unread", *_OF_PAIRS]  # Pairs are followed as gaps.
_BY_NET = "Real edits are followed by their net change in decisions, which is graver than that in the chance."
SHIFTS = ("shift", *METRICS.values())


@dataclass(frozen=True, eq=False)
class Changes:
    """The tables of changes, in which `groups` has the rows of segments too, and the later audit's headline, `now`.

    `lone` names what only one audit has, and `unlisted` the attributes of which not every pair could be followed.
    `flagged` has the later audit's first flagged finding for each attribute and measure in which the earlier had none.
    `left_out` has each side's findings on rows that may hide a gap, in the later audit's names.
    """

    before: Audited
    after: Audited
    criteria: pd.DataFrame
    groups: pd.DataFrame
    gaps: pd.DataFrame
    settings: pd.DataFrame
    notices: list[str]
    lone: list[str]
    unlisted: list[str]
    now: str
    flagged: list[Finding]
    left_out: dict[str, list[Finding]]


def changes_between(before: Audited, after: Audited, match: Mapping[str, str], now: str, notices: list[str]) -> Changes:
    """Compare two audits. `match` gives the later name of a protected column that was renamed.

    Bonferroni: half of alpha goes to the groups' figures over all rows, and half to those in segments and the gaps.
    The former are reported at the level of their attribute alone, and are `is_firm` if they are sure at this one.
    """
    key = renaming(before, after, match)
    offers = [
        f"If '{old}' is now called '{new}', match them (--match {old}={new})."
        for old, new in likely_matches(before, after).items()
        if old not in match and new not in match.values()
    ]
    by_net = follows_net(before, after)
    notices = [*notices, *([_BY_NET] if by_net else [])]
    sides = _side(before, "before", key, by_net), _side(after, "after", name_key, by_net)
    old, new = gaps.gap_figures(before, key), gaps.gap_figures(after, name_key)
    rates = side_by_side(groups.group_figures(before, key), groups.group_figures(after, name_key), groups.KEYS)
    n_gaps = len(new.index.intersection(old.index))
    if not (n_gaps or len(rates) or len(sides[0].index.intersection(sides[1].index))):
        raise _nothing_in_common(before, after, offers)
    lone = [*unshared_groups(before, after, key), *unshared_parts(before, old, new), *unshared_parts(after, new, old)]
    if outcomes_differ(before, after):
        rates, old, lone = rates.iloc[:0], old.iloc[:0], []
    if before.settings.adverse != after.settings.adverse:  # Their ratios are of opposite outcomes.
        old = old.assign(**dict.fromkeys(gaps.RATIO_FIGURES, np.nan))
    is_overall, n_ratios = rates.by.isna(), old.loc[old.index.isin(new.index), gaps.RATIOS].count().sum()
    z = critical(2 * (n_gaps + n_ratios + (~is_overall).sum()))
    sizes = rates.groupby([is_overall, "attribute", rates.metric == "no_answer"]).metric.transform("size")
    reported_z = sizes.map({size: critical(size) for size in sizes.unique()}).where(is_overall, z)
    of_groups = groups.group_changes(
        rates, before, after, reported_z, reported_z.mask(is_overall, critical(2 * is_overall.sum()))
    )
    of_gaps = gaps.gap_changes(old, new, z)
    notices = [*notices, *offers, *(f"The column '{old}' is taken to be '{new}' now." for old, new in match.items())]
    tables = _criteria_changes((before, after), sides, key), of_groups, of_gaps, differing_settings(before, after)
    uncompared = list(dict.fromkeys(lone)), unlisted(of_groups, of_gaps)
    left_out = {"before": _left_out(before, key, after), "after": _left_out(after, name_key, after)}
    flagged = _newly_flagged(before, after, key, old)
    return Changes(before, after, *tables, notices, *uncompared, now, flagged, left_out)


def _left_out(audit: Audited, key: Key, later: Audited) -> list[Finding]:
    attributes = {name_key(name): name for name in later.outline.groups}

    def renamed(finding: Finding) -> Finding:
        attribute = attributes.get(key(finding.attribute), finding.attribute)
        groups = {name_key(name): name for name in later.outline.groups.get(attribute, ())}
        group = finding.group and groups.get(name_key(finding.group), finding.group)
        return replace(finding, attribute=attribute, group=group)

    return [renamed(finding) for finding in audit.verdicts if finding.metric == LEFT_OUT]


def measure_of(finding: Finding) -> str:
    return str(finding.row.get("measure", finding.metric))


def _newly_flagged(before: Audited, after: Audited, key: Key, old_gaps: pd.DataFrame) -> list[Finding]:
    def flagged(audit: Audited, key: Key) -> dict[tuple[str, str, bool], Finding]:
        first: dict[tuple[str, str, bool], Finding] = {}
        for finding in (finding for finding in audit.verdicts if finding.verdict == FLAGGED):
            first.setdefault(
                (key(finding.attribute), measure_of(finding), bool(finding.row.get("challenger"))), finding
            )
        return first

    known, gaps = set(flagged(before, key)), old_gaps[old_gaps.verdict == FLAGGED]
    # One finding can stand for several flagged measures, as the mean's does for the median.
    unquoted = {(key(name), measure, False) for name, measure in zip(gaps.attribute, gaps.measure, strict=True)}
    known |= {check for check in unquoted if check[0] in {name for name, *_ in known}}
    return [finding for check, finding in flagged(after, name_key).items() if check not in known]


def _nothing_in_common(before: Audited, after: Audited, offers: list[str]) -> InputError:
    old, new = (f"{audit.subject}, by {listing(audit.outline.groups) or 'nothing'}" for audit in (before, after))
    return InputError(
        f"These audits have no check in common: one is of {old}, and the other of {new}. "
        + (" ".join(offers) or "Compare audits with the same protected column and classes.")
    )


def _criteria_changes(
    audits: tuple[Audited, Audited], sides: tuple[pd.DataFrame, pd.DataFrame], key: Key
) -> pd.DataFrame:
    """Each criterion in both audits, and its change (`value`, `low`, `high`), the largest first.

    The interval takes the two audits as independent samples; where they share rows it is wider than it need be.
    `change` is "narrowed" or "widened" only when the interval leaves out 0. `note` says what else differs.
    """
    both = sides[0].combine_first(sides[1])
    if audits[0].settings.adverse != audits[1].settings.adverse:  # Their impact ratios are of opposite outcomes.
        both = both[both.metric != "impact_ratio"]
    if outcomes_differ(*audits):  # Only these two are the same for an outcome and its opposite.
        both = both[both.metric.isin(["demographic_parity", "equalized_odds"])]
    notes = {attribute: _note(audits, attribute, key) for attribute in both.index.unique("key attribute")}
    both = both.assign(note=both.index.get_level_values("key attribute").map(notes)).reset_index(drop=True)
    old, new = (
        Estimate(*(both[f"{side}{end}"].to_numpy(float) for end in ("", "_low", "_high")))
        for side in ("before", "after")
    )
    change = difference(new, old)
    # A gap narrows towards 0, a ratio towards 1, and a shift towards 0 from its own side.
    toward = np.select(
        [both.metric == "impact_ratio", both.metric.isin(SHIFTS)], [1, -np.sign(old.value + new.value)], -1
    )
    word = np.select(
        [
            np.isnan(change.value),
            _is_reversed(both, old, new),
            ~((change.low > _ROUNDING) | (change.high < -_ROUNDING)),
            toward * change.value > 0,
        ],
        ["not_applicable", "reversed", "unsure", "narrowed"],
        "widened",
    )
    columns = [*_KEYS, *(f"{side}{end}" for side in ("before", "after") for end in ("", "_low", "_high", "_verdict"))]
    table = both[columns].assign(**change.columns(), change=word, note=both.note)
    return table.sort_values("value", key=abs, ascending=False, kind="stable").reset_index(drop=True)


def _is_reversed(both: pd.DataFrame, old: Estimate, new: Estimate) -> np.ndarray:
    """Whether a difference is sure in both audits, and runs the other way in the second."""
    level = np.where(both.metric == "impact_ratio", 1, 0)
    sure = np.logical_and.reduce([(side.low > level) | (side.high < level) for side in (old, new)])
    swapped = (both.before_lowest_group == both.after_highest_group) & (
        both.before_highest_group == both.after_lowest_group
    )
    return np.asarray(sure & np.where(both.metric.isin(SHIFTS), old.value * new.value < 0, swapped))


def turns_decisions(audit: Audited) -> bool:
    """Whether a real edit is flagged by its net change in decisions alone."""
    return any(is_net(finding.row) and finding.verdict == FLAGGED for finding in audit.verdicts)


def follows_net(*audits: Audited) -> bool:
    """An audit of an earlier release has only the change in the chance."""
    return any(map(turns_decisions, audits)) and all("net" in audit.tables.get("edits", ()) for audit in audits)


def _side(audit: Audited, name: str, key: Key, by_net: bool) -> pd.DataFrame:
    ends = ["lowest_group", "highest_group"]
    findings = criteria(audit).loc[lambda table: ~table.metric.isin(_NOT_CRITERIA)]
    findings = findings[findings.within.fillna("") == ""] if "within" in findings else findings
    if "shifts" in audit.tables:  # A shift that is no finding is followed too, and has no verdict.
        shifts = best_shifts(audit, audit.shifts).assign(metric="shift", verdict=None)
        findings = pd.concat([findings, shifts]).drop_duplicates(_KEYS)
    if "edits" in audit.tables:  # Every move, since the one that harms may be another in each audit.
        edits = audit.edits[
            (audit.edits.kind != "twins") & (audit.edits["class"] == (audit.outline.positive or audit.edits["class"]))
        ]
        edits = as_decided(edits, all_net=True) if by_net else edits
        edits = edits.assign(metric=edits.kind.map(METRICS)).drop_duplicates(_KEYS)
        findings = pd.concat([findings[~findings.metric.isin(METRICS.values())], edits])
    findings = findings.reindex(columns=[*_KEYS, *ends, "value", "low", "high", "verdict"])
    findings = findings.astype(dict.fromkeys([*_KEYS, *ends], TEXT))
    findings[ends], keys = findings[ends].fillna("").map(name_key), findings[_KEYS].fillna("").map(name_key)
    keys["attribute"] = findings.attribute.map(key)
    if audit.outline.positive is not None:  # Yes in one table may be 1 in the other.
        keys["class"] = ""
    names = {"value": name} | {end: f"{name}_{end}" for end in ("low", "high", "verdict", *ends)}
    return findings.rename(columns=names).set_index(pd.MultiIndex.from_frame(keys.add_prefix("key ")))


def _comparable_settings(audit: Audited, attribute: str, key: Key) -> dict[str, object]:
    """What must be the same in two audits for a change to be the classifier's."""
    settings, outline = audit.settings, audit.outline
    return {
        "the groups": {
            name_key(group) for name, groups in outline.groups.items() if key(name) == attribute for group in groups
        },
        "the positive class": class_key(outline.positive),
        "whether the outcome harms": settings.adverse,
        "the reference group": {fold(given.rpartition("=")[2]) for given in settings.reference},
        "the kind of answer": settings.chance,
        "the use of weights": bool(settings.weight),
        "the tolerances": (
            settings.gap_tolerance,
            settings.ratio_tolerance,
            settings.harm_tolerance,
            settings.shift_tolerance,
        ),
    }


def _note(audits: tuple[Audited, Audited], attribute: str, key: Key) -> str:
    old, new = _comparable_settings(audits[0], attribute, key), _comparable_settings(audits[1], attribute, name_key)
    differing = [what for what in old if old[what] != new[what]]
    notes = [f"The audits differ in {listing(differing, quote=False)}."] if differing else []
    if audits[1].tables.keys() & {"chosen", "prompt_fixes"}:
        notes.append(
            "These are the audited decisions, not the retrained model's or a correction's. To compare a fix, audit it."
        )
    return " ".join(notes)
