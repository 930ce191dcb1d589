"""The controlled gaps in words."""

from collections.abc import Iterator

import pandas as pd

from ...results.figures import Rounding, estimate, fitting, shortened
from ...results.findings import Finding, ranked
from ...results.result import Result
from ...results.words import joined, opened
from ...stats.intervals import CLEAR, FLAGGED, NOT_APPLICABLE
from ..against import Row, finding, is_sure
from ..amounts import sentences as amounts
from ..base import Audited
from ..groups import sentences as rates
from .measures import UNMATCHED


def alike(audit: Audited) -> str:
    names = [f"'{shortened(name, 30)}'" for name in audit.settings.control]
    return f"among {audit.words.people} alike in {joined(names, 4)}"


def size_text(row: Row, value: float, low: float, high: float, sign: str = "") -> str:
    """In points, or in the amount's own unit."""
    if row["metric"] == "mean":
        return estimate({"value": value, "low": low, "high": high}, fitting(low, high, value, sign))
    return Rounding.of(low, high).estimate(value, low, high, sign)


def _along(row: Row, of: Row, name: str = "") -> str:
    """An estimate, counted in the direction of the raw gap."""
    sign, keys = (
        -1 if row["raw"] < 0 else 1,
        (name, f"{name}_low", f"{name}_high") if name else ("value", "low", "high"),
    )
    value, *limits = (sign * of[key] for key in keys)
    return size_text(row, value, *sorted(limits))


def is_reversed(row: Row) -> bool:
    return bool(row["raw"] * row["value"] < 0) and is_sure(row)


def _background(row: Row, parts: list[Row]) -> str:
    text = f"Without the controls it is {_along(row, row, 'raw')}{', the other way' * bool(row['raw'] * row['value'] < 0)}."
    sure = [own for own in parts if own["control"] != UNMATCHED and is_sure(own) and own["value"] * row["raw"] > 0]
    sure.sort(key=lambda own: -abs(own["value"]))
    if named := [f"'{shortened(own['control'], 30)}' accounts for {_along(row, own)}" for own in sure[:2]]:
        text += f" Of the difference, {joined(named)}."
    if unmatched := row["unmatched"] + row["reference_unmatched"]:
        text += f" Left out, with nobody comparable in the other group: {unmatched:,}."
    return text


def _finding(audit: Audited, row: Row, parts: list[Row]) -> Finding:
    where = audit.words.where(row["by"], row["segment"]) if "segment" in row else ""
    opening, within = (
        f"{where}, " * bool(where) + f"{alike(audit)}, ",
        ", ".join(filter(None, ["like with like", where])),
    )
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
    return finding(audit, row, claim, support, (1, 4 if where else 2), within, row.get("scale", 1))


def controlled_findings(audit: Audited, result: Result) -> Iterator[Finding]:
    """Within a segment, only the gravest of each attribute."""
    tables = {
        name: result.tables.get(name, pd.DataFrame()).to_dict("records")
        for name in ("controlled", "explained", "segment_controlled")
    }
    for row in tables["controlled"]:
        parts = [
            own for own in tables["explained"] if all(own[key] == row[key] for key in ("attribute", "group", "class"))
        ]
        yield _finding(audit, row, parts)
    gravest: dict[tuple[str, ...], Finding] = {}
    for one in ranked(_finding(audit, row, []) for row in tables["segment_controlled"]):
        gravest.setdefault((one.row["by"], one.row["segment"], one.attribute), one)
    yield from gravest.values()


def reply(audit: Audited, raw: Finding) -> tuple[str, bool] | None:
    """What the controls say to a finding on all rows as they are, and whether that changes its conclusion."""
    for one in audit.current["controls"].findings:
        row = one.row
        is_same = (one.attribute, one.group, one.reference) == (raw.attribute, raw.group, raw.reference)
        if not is_same or "segment" in row or row["class"] != raw.row.get("class"):
            continue
        if one.verdict == NOT_APPLICABLE:
            return one.claim, False
        if is_reversed(row):
            return f"But {alike(audit)}, the gap runs the other way: {_along({**row, 'raw': row['value']}, row)}.", True
        if one.verdict == CLEAR and raw.verdict != CLEAR:
            return f"But {alike(audit)}, the gap is within the tolerance: {_along(row, row)}.", True
        if one.verdict != FLAGGED and raw.verdict == FLAGGED:
            return opened(f"{alike(audit)}, the gap is {_along(row, row)}, and may be within the tolerance."), True
        return opened(
            f"{alike(audit)}, the gap {'remains: it ' * (one.verdict == FLAGGED)}is {_along(row, row)}."
        ), True
    return None
