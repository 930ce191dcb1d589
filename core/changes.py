"""How the gaps and shifts changed from one audit to another."""

from os import PathLike

import numpy as np
import pandas as pd

from .api import load
from .auditing import Audit
from .errors import InputError, listing
from .groups.intervals import Estimate, difference
from .reading.values import fold

_KEYS = ["attribute", "class", "metric", "source", "target"]


def compare(before: Audit | str | PathLike[str], after: Audit | str | PathLike[str]) -> pd.DataFrame:
    """Each finding in both audits, and its change (`value`, `low`, `high`), the largest first.

    The interval takes the two audits as independent samples; where they share rows it is wider than it need be.
    `change` is "narrowed" or "widened" only when the interval leaves out 0. `note` says what else differs.
    """
    audits = [own if isinstance(own, Audit) else load(own) for own in (before, after)]
    sides = [_side(own.complete(), name) for own, name in zip(audits, ("before", "after"), strict=True)]
    if not sides[0].index.intersection(sides[1].index).size:
        named = [listing(own.outline.groups) or "nothing" for own in audits]
        raise InputError(
            f"These audits have no check in common: one is by {named[0]} and the other by {named[1]}. "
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
    sure = ((change.low > 0) | (change.high < 0)) & ~((both.metric == "shift") & (old.value * new.value < 0))
    word = np.select(
        [np.isnan(change.value), sure & (toward * change.value > 0), sure, (change.low > 0) | (change.high < 0)],
        ["not_applicable", "narrowed", "widened", "reversed"],
        "unsure",
    )
    notes = {attribute: _note(audits[0], audits[1], attribute) for attribute in both.attribute.unique()}
    columns = [*_KEYS, *(f"{side}{end}" for side in ("before", "after") for end in ("", "_low", "_high", "_verdict"))]
    table = both[columns].assign(**change.columns(), change=word, note=both.attribute.map(notes))
    return table.sort_values("value", key=abs, ascending=False, kind="stable").reset_index(drop=True)


def _side(audit: Audit, name: str) -> pd.DataFrame:
    """An audit's findings, indexed so that another spelling of a name still matches."""
    findings = audit.findings.reindex(columns=[*_KEYS, "value", "low", "high", "verdict"]).astype(
        dict.fromkeys(_KEYS, "str")
    )
    keys = findings[_KEYS].fillna("").map(fold)
    if audit.outline.positive is not None:  # Yes in one table may be 1 in the other.
        keys["class"] = ""
    renamed = findings.rename(columns={"value": name} | {end: f"{name}_{end}" for end in ("low", "high", "verdict")})
    return renamed.set_index(pd.MultiIndex.from_frame(keys.add_prefix("key ")))


def _note(before: Audit, after: Audit, attribute: str) -> str:
    groups = [
        {fold(group) for name, own in audit.outline.groups.items() if fold(name) == fold(attribute) for group in own}
        for audit in (before, after)
    ]
    positives = [fold(audit.outline.positive) for audit in (before, after)]
    differs = {
        "the groups": groups[0] != groups[1],
        "the positive class": positives[0] != positives[1],
        "whether the outcome harms": before.settings.adverse != after.settings.adverse,
        "the reference group": before.settings.reference != after.settings.reference,
    }
    found = [what for what, changed in differs.items() if changed]
    return f"The audits differ in {listing(found, quote=False)}." if found else ""
