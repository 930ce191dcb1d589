"""How the gaps and shifts changed from one audit to another."""

import numpy as np
import pandas as pd

from ...data.attributes import JOINER
from ...data.outcomes import MODEL_TRUTH
from ...data.values import fold
from ...errors import InputError, listing
from ...results.findings import UNMEASURED
from ...stats.intervals import Estimate, difference
from ..base import Audited

_KEYS = ["attribute", "class", "metric", "source", "target"]


def changes_between(*audits: Audited) -> pd.DataFrame:
    """Each finding in both audits, and its change (`value`, `low`, `high`), the largest first.

    The interval takes the two audits as independent samples; where they share rows it is wider than it need be.
    `change` is "narrowed" or "widened" only when the interval leaves out 0. `note` says what else differs.
    """
    sides = [_side(own, name) for own, name in zip(audits, ("before", "after"), strict=True)]
    if not sides[0].index.intersection(sides[1].index).size:
        named = [f"{listing(own.outline.groups) or 'nothing'}, of {listing(own.outline.classes, 3)}," for own in audits]
        raise InputError(
            f"These audits have no check in common: one is by {named[0]} and the other by {named[1][:-1]}. "
            "Compare audits with the same protected column and classes."
        )
    both = sides[0].combine_first(sides[1]).reset_index(drop=True)
    old, new = (
        Estimate(*(both[f"{side}{end}"].to_numpy(float) for end in ("", "_low", "_high")))
        for side in ("before", "after")
    )
    change = difference(new, old)
    # A gap narrows towards 0, a ratio towards 1, and a shift towards 0 from its own side.
    toward = np.select(
        [both.metric == "impact_ratio", both.metric == "shift"], [1, -np.sign(old.value + new.value)], -1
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
    notes = {attribute: _note(audits[0], audits[1], attribute) for attribute in both.attribute.unique()}
    columns = [*_KEYS, *(f"{side}{end}" for side in ("before", "after") for end in ("", "_low", "_high", "_verdict"))]
    table = both[columns].assign(**change.columns(), change=word, note=both.attribute.map(notes))
    return table.sort_values("value", key=abs, ascending=False, kind="stable").reset_index(drop=True)


def _is_reversed(both: pd.DataFrame, old: Estimate, new: Estimate) -> np.ndarray:
    """Whether a difference is sure in both audits, and runs the other way in the second."""
    level = np.where(both.metric == "impact_ratio", 1, 0)
    sure = np.logical_and.reduce([(own.low > level) | (own.high < level) for own in (old, new)])
    swapped = (both.before_lowest_group == both.after_highest_group) & (
        both.before_highest_group == both.after_lowest_group
    )
    return np.asarray(sure & np.where(both.metric == "shift", old.value * new.value < 0, swapped))


def _key(name: object) -> str:
    """Another spelling, or another order of an intersection's parts, is the same name."""
    return JOINER.join(sorted(map(fold, str(name).split(JOINER))))


def _side(audit: Audited, name: str) -> pd.DataFrame:
    ends = ["lowest_group", "highest_group"]
    findings = audit.findings.loc[lambda own: own.metric != UNMEASURED]
    findings = findings.reindex(columns=[*_KEYS, *ends, "value", "low", "high", "verdict"])
    findings = findings.astype(dict.fromkeys([*_KEYS, *ends], "str"))
    findings[ends], keys = findings[ends].fillna("").map(_key), findings[_KEYS].fillna("").map(_key)
    if audit.outline.positive is not None:  # Yes in one table may be 1 in the other.
        keys["class"] = ""
    own = {"value": name} | {end: f"{name}_{end}" for end in ("low", "high", "verdict", *ends)}
    return findings.rename(columns=own).set_index(pd.MultiIndex.from_frame(keys.add_prefix("key ")))


def _terms(audit: Audited, attribute: str) -> dict[str, object]:
    """What must be the same in two audits for a change to be the classifier's."""
    settings, outline = audit.settings, audit.outline
    positive = fold(outline.positive)
    return {
        "the groups": {
            _key(group) for name, own in outline.groups.items() if _key(name) == _key(attribute) for group in own
        },
        "the positive class": "1" if positive in MODEL_TRUTH["1"] else positive,
        "whether the outcome harms": settings.adverse,
        "the reference group": {fold(given.rpartition("=")[2]) for given in settings.reference},
        "the use of weights": bool(settings.weight),
        "the tolerances": (settings.gap_tolerance, settings.ratio_tolerance, settings.shift_tolerance),
    }


def _note(before: Audited, after: Audited, attribute: str) -> str:
    old, new = _terms(before, attribute), _terms(after, attribute)
    found = [what for what in old if old[what] != new[what]]
    notes = [f"The audits differ in {listing(found, quote=False)}."] if found else []
    if "chosen" in after.tables:
        notes.append(
            "These are the audited decisions, not the retrained model's. To compare that, audit its predictions."
        )
    return " ".join(notes)
