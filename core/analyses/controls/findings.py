"""The controlled gaps in words."""

import math
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from ...results.figures import WITHHELD, Rounding, estimate, fitting, is_withheld, shortened
from ...results.findings import Finding
from ...results.result import Result
from ...results.words import joined, opened
from ...stats.intervals import CLEAR, FLAGGED, NOT_APPLICABLE
from ..against import Row, finding, gravest_in_segments, is_sure
from ..amounts import sentences as amounts
from ..base import Audited
from ..challenger.findings import as_challenger, name_of
from ..groups import sentences as rates
from .measures import UNMATCHED

_MOST = 0.9


def alike(audit: Audited, row: Row) -> str:
    """Where many have nobody comparable, that is part of the claim."""
    names, people = joined([f"'{shortened(name, 30)}'" for name in audit.settings.control], 4), audit.words.people
    shares = [row[f"{side}n"] / (row[f"{side}n"] + row[f"{side}unmatched"]) for side in ("", "reference_")]
    if min(shares) >= _MOST or row["verdict"] == NOT_APPLICABLE:
        return f"among {people} alike in {names}"
    compared = row["n"] + row["reference_n"]
    everyone = compared + row["unmatched"] + row["reference_unmatched"]
    return f"among the {compared:,} of {everyone:,} {people} who are alike in {names}"


def size_text(row: Row, value: float, low: float, high: float, sign: str = "") -> str:
    """In points, or in the amount's own unit. Every figure about one gap is rounded as that is."""
    if is_withheld(row):
        return WITHHELD
    least, most = (row["low"], row["high"]) if row["high"] > row["low"] else (low, high)
    if row["metric"] == "mean":
        return estimate({"value": value, "low": low, "high": high}, fitting(least, most, value, sign))
    tolerance = row.get("tolerance", math.nan) if abs(value) == abs(row["value"]) else math.nan  # Of the judged gap.
    return Rounding.of(least, most, tolerance).estimate(value, low, high, sign)


def _along(row: Row, of: Row, direction: float, name: str = "") -> str:
    """An estimate about the row's gap, counted in the direction of this sign."""
    keys = (name, f"{name}_low", f"{name}_high") if name else ("value", "low", "high")
    value, *limits = (math.copysign(1, direction) * of[key] for key in keys)
    return size_text(row, value, *sorted(limits))


def _background(row: Row, parts: list[Row]) -> str:
    raw = row["raw"]
    text = f"Without the controls it is {_along(row, row, raw, 'raw')}{', the other way' * (raw * row['value'] < 0)}."
    sure = sorted(
        (own for own in parts if own["control"] != UNMATCHED and is_sure(own)), key=lambda own: -abs(own["value"])
    )
    named = [
        f"'{shortened(own['control'], 30)}' {'explains' if own['value'] * raw > 0 else 'hides'} "
        + _along(row, own, own["value"])
        + ", more than all of it" * (own["value"] * raw > raw * raw > 0 > row["value"] * raw)
        for own in sure[:3]
    ]
    text += f" Of that gap, {joined(named)}." if named else ""
    if unmatched := row["unmatched"] + row["reference_unmatched"]:
        text += f" Left out, with nobody comparable in the other group: {unmatched:,}."
    return text


def _finding(audit: Audited, row: Row, parts: list[Row]) -> Finding:
    where = audit.words.where(row["by"], row["segment"]) if "segment" in row else ""
    opening, within = (
        f"{where}, " * bool(where) + f"{alike(audit, row)}, ",
        "like with like" + f", {where}" * bool(where),
    )
    if is_other := "threshold" in row:
        opening, within = f"with {name_of(audit)}, {opening}", f"challenger, {within}"
        audit = as_challenger(audit, row["threshold"])
    if row["verdict"] == NOT_APPLICABLE:
        names = joined([audit.words.name(row["attribute"], row[side]) for side in ("group", "reference")])
        claim, verdict = opened(f"{opening}{names} could not be compared: too few of them are alike."), ""
    elif row["metric"] == "mean":
        claim, verdict = amounts.claim(audit, row, opening), amounts.verdict_text(audit, row)
    else:
        as_rates = {"rate": row["metric"], "group_rate": row["group_value"], "reference_rate": row["reference_value"]}
        claim = rates.claim(audit, {**row, **as_rates, "gap_low": row["low"], "gap_high": row["high"]}, opening)
        verdict = rates.judged_text(audit, row, f"The impact ratio{' of being spared' * audit.settings.adverse}")
    support = f"{verdict} {_background(row, parts)}"
    found = finding(audit, row, claim, support, (1, 5 if is_other else 4 if where else 2), within, row.get("scale", 1))
    return replace(found, model=f"{found.model} (the challenger)") if is_other else found


def controlled_findings(audit: Audited, result: Result) -> Iterator[Finding]:
    """Within a segment, only the gravest of each attribute."""
    tables = {
        name: result.tables.get(name, pd.DataFrame()).to_dict("records")
        for name in ("controlled", "explained", "segment_controlled", "challenger_controlled")
    }
    for row in tables["controlled"]:
        parts = [
            own for own in tables["explained"] if all(own[key] == row[key] for key in ("attribute", "group", "class"))
        ]
        yield _finding(audit, row, parts)
    for row in (*gravest_in_segments(tables["segment_controlled"]), *tables["challenger_controlled"]):
        yield _finding(audit, row, [])


def raw_findings(audit: Audited) -> Iterator[Finding]:
    """Those that a control can answer, the gravest first."""
    on_all_rows = (one for one in audit.verdicts if not one.within)
    return (one for one in on_all_rows if one.row.get("rate", one.metric) in ("selection_rate", "mean"))


def counterpart(audit: Audited, raw: Finding) -> Finding | None:
    """The controlled gap between the same two groups."""

    def key(one: Finding) -> tuple[object, ...]:
        return one.attribute, one.group, one.reference, one.row.get("class") if one.metric != "mean" else None

    overall = (one for one in audit.current["controls"].findings if not one.row.keys() & {"segment", "threshold"})
    return next((one for one in overall if key(one) == key(raw)), None)


def reply(audit: Audited, raw: Finding, controlled: Finding) -> str:
    """What the controls say to a finding on all rows as they are."""
    row, verdict = controlled.row, controlled.verdict
    if verdict == NOT_APPLICABLE or is_withheld(row):
        return controlled.claim
    size = _along(row, row, row["raw"])
    if row["raw"] * row["value"] < 0 and is_sure(row):
        return f"But {alike(audit, row)}, the gap runs the other way: {_along(row, row, row['value'])}."
    if verdict == CLEAR and raw.verdict != CLEAR:
        return f"But {alike(audit, row)}, the gap is within the tolerance: {size}."
    if verdict != FLAGGED and raw.verdict == FLAGGED:
        doubt = "which may or may not be beyond the tolerance" if is_sure(row) else "so there may be none"
        return opened(f"{alike(audit, row)}, the gap is {size}, {doubt}.")
    return opened(f"{alike(audit, row)}, the gap is {'still ' * (verdict == raw.verdict == FLAGGED)}{size}.")
