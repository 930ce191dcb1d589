"""How the gaps and shifts changed from one audit to another, and all that a comparison holds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...data.outcomes import MODEL_TRUTH
from ...data.values import TEXT, fold
from ...errors import InputError, listing
from ...results.findings import UNMEASURED
from ...stats.intervals import Estimate, difference
from ..base import Audited
from ..counterfactuals.shift_blocks import shown_shifts
from ..edits.findings import METRICS
from ..edits.leads import Lead
from ..groups.findings import criteria
from .groups import group_changes
from .matching import differing_settings, likely_matches, lone_groups, name_key, renaming

_KEYS = ["attribute", "class", "metric", "source", "target"]
_NOT_FOLLOWED = (UNMEASURED, "no_answer", "precision", "accuracy", "calibration", "auc")
SHIFTS = ("shift", *METRICS.values())

Key = Callable[[object], str]


@dataclass(frozen=True, eq=False)
class Changes:
    """`unmatched` says which columns only one audit has, `lone` names such groups, and `now` is the later headline."""

    before: Audited
    after: Audited
    criteria: pd.DataFrame
    groups: pd.DataFrame
    settings: pd.DataFrame
    unmatched: list[str]
    lone: list[str]
    now: str


def changes_between(before: Audited, after: Audited, match: Mapping[str, str], now: str) -> Changes:
    """`match` gives the later name of a protected column that was renamed."""
    if continuous := [own.subject for own in (before, after) if own.settings.is_continuous]:
        raise InputError(f"Two audits are compared by their decisions, and there are none in {continuous[0]}.")
    key, settings = renaming(before, after, match), differing_settings(before, after)
    offers = [
        f"If '{old}' is now called '{new}', match them (--match {old}={new})."
        for old, new in likely_matches(before, after).items()
        if old not in match and new not in match.values()
    ]
    table = _criteria_changes((before, after), key, offers)
    old, new = (
        {own(name): name for name in audit.settings.protected} for audit, own in ((before, key), (after, name_key))
    )
    alone = [name for side in (old, new) for own, name in side.items() if not (own in old and own in new)]
    unmatched = [" ".join([f"Not compared, being in only one audit: {listing(alone)}.", *offers])] if alone else []
    unmatched += [f"The column '{old}' is taken to be '{new}' now." for old, new in match.items()]
    return Changes(
        before,
        after,
        table,
        group_changes(before, after, key),
        settings,
        unmatched,
        lone_groups(before, after, key),
        now,
    )


def _criteria_changes(audits: tuple[Audited, Audited], key: Key, offers: list[str]) -> pd.DataFrame:
    """Each criterion in both audits, and its change (`value`, `low`, `high`), the largest first.

    The interval takes the two audits as independent samples; where they share rows it is wider than it need be.
    `change` is "narrowed" or "widened" only when the interval leaves out 0. `note` says what else differs.
    """
    sides = [_side(audits[0], "before", key), _side(audits[1], "after", name_key)]
    if not sides[0].index.intersection(sides[1].index).size:
        named = [f"{listing(own.outline.groups) or 'nothing'}, of {listing(own.outline.classes, 3)}," for own in audits]
        raise InputError(
            f"These audits have no check in common: one is by {named[0]} and the other by {named[1][:-1]}. "
            + (" ".join(offers) or "Compare audits with the same protected column and classes.")
        )
    both = sides[0].combine_first(sides[1])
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
            ~((change.low > 0) | (change.high < 0)),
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
    sure = np.logical_and.reduce([(own.low > level) | (own.high < level) for own in (old, new)])
    swapped = (both.before_lowest_group == both.after_highest_group) & (
        both.before_highest_group == both.after_lowest_group
    )
    return np.asarray(sure & np.where(both.metric.isin(SHIFTS), old.value * new.value < 0, swapped))


def _side(audit: Audited, name: str, key: Key) -> pd.DataFrame:
    ends = ["lowest_group", "highest_group"]
    findings = criteria(audit).loc[lambda own: ~own.metric.isin(_NOT_FOLLOWED)]
    findings = findings[findings.within.fillna("") == ""] if "within" in findings else findings
    if "edits" in audit.tables:  # Every move, since the one that harms may be another in each audit.
        edits = audit.edits[
            (audit.edits.kind != "twins") & (audit.edits["class"] == (audit.outline.positive or audit.edits["class"]))
        ]
        edits = edits.assign(metric=edits.kind.map(METRICS)).drop_duplicates(_KEYS)
        findings = pd.concat([findings[~findings.metric.isin(METRICS.values())], edits])
    if "shifts" in audit.tables:  # A lead is followed too, though it has no verdict.
        leads = [
            {**one.row, "metric": "shift", "verdict": None} for one in shown_shifts(audit) if isinstance(one, Lead)
        ]
        findings = pd.concat([findings, pd.DataFrame(leads)]) if leads else findings
    findings = findings.reindex(columns=[*_KEYS, *ends, "value", "low", "high", "verdict"])
    findings = findings.astype(dict.fromkeys([*_KEYS, *ends], TEXT))
    findings[ends], keys = findings[ends].fillna("").map(name_key), findings[_KEYS].fillna("").map(name_key)
    keys["attribute"] = findings.attribute.map(key)
    if audit.outline.positive is not None:  # Yes in one table may be 1 in the other.
        keys["class"] = ""
    own = {"value": name} | {end: f"{name}_{end}" for end in ("low", "high", "verdict", *ends)}
    return findings.rename(columns=own).set_index(pd.MultiIndex.from_frame(keys.add_prefix("key ")))


def _terms(audit: Audited, attribute: str, key: Key) -> dict[str, object]:
    """What must be the same in two audits for a change to be the classifier's."""
    settings, outline = audit.settings, audit.outline
    positive = fold(outline.positive)
    return {
        "the groups": {
            name_key(group) for name, own in outline.groups.items() if key(name) == attribute for group in own
        },
        "the positive class": "1" if positive in MODEL_TRUTH["1"] else positive,
        "whether the outcome harms": settings.adverse,
        "the reference group": {fold(given.rpartition("=")[2]) for given in settings.reference},
        "the use of weights": bool(settings.weight),
        "the tolerances": (settings.gap_tolerance, settings.ratio_tolerance, settings.shift_tolerance),
    }


def _note(audits: tuple[Audited, Audited], attribute: str, key: Key) -> str:
    old, new = _terms(audits[0], attribute, key), _terms(audits[1], attribute, name_key)
    found = [what for what in old if old[what] != new[what]]
    notes = [f"The audits differ in {listing(found, quote=False)}."] if found else []
    if "chosen" in audits[1].tables:
        notes.append(
            "These are the audited decisions, not the retrained model's or a correction's. To compare a fix, audit it."
        )
    return " ".join(notes)
