"""The controlled gaps in words."""

import math
from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from ...disparity.findings import alike, gap_findings
from ...disparity.table import pair_rows
from ...disparity.verdicts import Row, is_sure
from ...results.figures import WITHHELD, Rounding, estimate, estimate_keys, fitting, is_withheld, shortened
from ...results.findings import Finding
from ...results.result import Result
from ...results.words import joined, opened
from ...stats.intervals import CLEAR, FLAGGED, NOT_APPLICABLE
from ..base import Audited
from .measures import UNMATCHED


def size_text(row: Row, value: float, low: float, high: float, sign: str = "") -> str:
    """In points, or in the amount's own unit. Every figure about one gap is rounded as that is."""
    if is_withheld(row):
        return WITHHELD
    least, most = (row["gap_low"], row["gap_high"]) if row.get("gap_high", 0) > row.get("gap_low", 0) else (low, high)
    if row["metric"] == "mean":
        return estimate({"value": value, "low": low, "high": high}, fitting(least, most, value, sign))
    is_judged = abs(value) == abs(row.get("gap", math.nan))
    return Rounding.of(least, most, row["tolerance"] if is_judged else math.nan).estimate(value, low, high, sign)


def _along(row: Row, source: Row, direction: float, name: str = "") -> str:
    """The estimate of this `name` in `source`, rounded as the row's gap is, and counted in this direction."""
    value, *limits = (math.copysign(1, direction) * source[key] for key in estimate_keys(name))
    return size_text(row, value, *sorted(limits))


def _background(row: Row, parts: list[Row]) -> str:
    raw = row["raw"]
    turned = ", the other way" if raw * row["gap"] < 0 else ""
    text = f"Without the controls it is {_along(row, row, raw, 'raw')}{turned}."
    sure = [part for part in parts if part["control"] != UNMATCHED and (part["low"] > 0 or part["high"] < 0)]
    named = [
        f"'{shortened(part['control'], 30)}' {'explains' if part['value'] * raw > 0 else 'hides'} "
        + _along(row, part, part["value"])
        + (", more than all of it" if turned and part["value"] * raw > raw * raw else "")
        for part in sorted(sure, key=lambda part: -abs(part["value"]))[:3]
    ]
    text += f" Of that gap, {joined(named)}." if named else ""
    if unmatched := row["unmatched"] + row["reference_unmatched"]:
        text += f" Left out, with nobody comparable in the other group: {unmatched:,}."
    return text


def controlled_findings(audit: Audited, result: Result) -> Iterator[Finding]:
    keys, parts = ("attribute", "group", "reference", "class"), defaultdict(list)
    for part in result.tables.get("explained", pd.DataFrame()).to_dict("records"):
        parts[tuple(str(part[key]) for key in keys)].append(part)

    def background(row: Row) -> str:
        return _background(row, parts[tuple(str(row[key]) for key in keys)] if is_overall(row) else [])

    return gap_findings(audit.voice, pair_rows(result.tables.get("comparisons")), background)


def is_overall(row: Row) -> bool:
    """Whether a finding's row is of a pair, over all rows and under the audited model."""
    return "measure" in row and "segment" not in row and not row["challenger"]


def raw_findings(audit: Audited) -> Iterator[Finding]:
    """Those that a control can answer, the gravest first."""
    on_all_rows = (one for one in audit.verdicts if not one.within)
    return (one for one in on_all_rows if one.row.get("measure") in ("selection_rate", "mean"))


def counterpart(audit: Audited, raw: Finding) -> Finding | None:
    """The controlled gap between the same two groups."""

    def key(one: Finding) -> tuple[object, ...]:
        return one.attribute, {one.group, one.reference}, one.row["class"] if one.metric != "mean" else None

    overall = (one for one in audit.current["controls"].findings if is_overall(one.row))
    return next((one for one in overall if key(one) == key(raw)), None)


def reply(audit: Audited, raw: Finding, controlled: Finding) -> str:
    """What the controls say to a finding on all rows as they are."""
    row, verdict = controlled.row, controlled.verdict
    if verdict == NOT_APPLICABLE or is_withheld(row):
        return controlled.claim
    size = _along(row, row, row["raw"], "gap")
    if row["raw"] * row["gap"] < 0 and is_sure(row):
        return f"But {alike(audit.voice, row)}, the gap runs the other way: {_along(row, row, row['gap'], 'gap')}."
    if verdict == CLEAR and raw.verdict != CLEAR:
        return f"But {alike(audit.voice, row)}, the gap is within the tolerance: {size}."
    if verdict != FLAGGED and raw.verdict == FLAGGED:
        doubt = "which may or may not be beyond the tolerance" if is_sure(row) else "so there may be none"
        doubt = "but that is not sure" if "doubt" in row else doubt
        return opened(f"{alike(audit.voice, row)}, the gap is {size}, {doubt}.")
    return opened(f"{alike(audit.voice, row)}, the gap is {'still ' * (verdict == raw.verdict == FLAGGED)}{size}.")
