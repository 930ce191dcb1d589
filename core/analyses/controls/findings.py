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
    """Format an estimate in points or in the amount's unit, to the digits of the row's controlled gap."""
    if is_withheld(row):
        return WITHHELD
    gap_low, gap_high = (
        (row["gap_low"], row["gap_high"]) if row.get("gap_high", 0) > row.get("gap_low", 0) else (low, high)
    )
    if row["metric"] == "mean":
        return estimate({"value": value, "low": low, "high": high}, fitting(gap_low, gap_high, value, sign))
    is_judged = abs(value) == abs(row.get("gap", math.nan))
    return Rounding.of(gap_low, gap_high, row["tolerance"] if is_judged else math.nan).estimate(value, low, high, sign)


def _oriented_text(row: Row, source: Row, direction: float, name: str = "") -> str:
    """The estimate of this `name` in `source`, rounded as the row's gap is, and counted in this direction."""
    value, *limits = (math.copysign(1, direction) * source[key] for key in estimate_keys(name))
    return size_text(row, value, *sorted(limits))


def _background(row: Row, parts: list[Row]) -> str:
    raw = row["raw"]
    turned = ", the other way" if raw * row["gap"] < 0 else ""
    text = f"Without the controls it is {_oriented_text(row, row, raw, 'raw')}{turned}."
    sure = [part for part in parts if part["control"] != UNMATCHED and (part["low"] > 0 or part["high"] < 0)]
    named = [
        f"'{shortened(part['control'], 30)}' {'explains' if part['value'] * raw > 0 else 'hides'} "
        + _oriented_text(row, part, part["value"])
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
    """The unadjusted findings on selection rates and means over all rows, the most severe first."""
    on_all_rows = (finding for finding in audit.verdicts if not finding.within)
    return (finding for finding in on_all_rows if finding.row.get("measure") in ("selection_rate", "mean"))


def counterpart(audit: Audited, raw: Finding) -> Finding | None:
    """The controlled gap between the same two groups."""

    def key(finding: Finding) -> tuple[object, ...]:
        class_ = finding.row["class"] if finding.metric != "mean" else None
        return finding.attribute, {finding.group, finding.reference}, class_

    overall = (finding for finding in audit.current["controls"].findings if is_overall(finding.row))
    return next((finding for finding in overall if key(finding) == key(raw)), None)


def has_figures(finding: Finding) -> bool:
    return finding.verdict != NOT_APPLICABLE and not is_withheld(finding.row)


def reply(audit: Audited, raw: Finding, controlled: Finding) -> str:
    """A sentence on how the `controlled` gap bears on the `raw` finding."""
    row, verdict = controlled.row, controlled.verdict
    if not has_figures(controlled):
        return controlled.claim
    size = _oriented_text(row, row, row["raw"], "gap")
    if row["raw"] * row["gap"] < 0 and is_sure(row):
        return (
            f"But {alike(audit.voice, row)}, the gap runs the other way: {_oriented_text(row, row, row['gap'], 'gap')}."
        )
    if verdict == CLEAR and raw.verdict != CLEAR:
        return f"But {alike(audit.voice, row)}, the gap is within the tolerance: {size}."
    if verdict != FLAGGED and raw.verdict == FLAGGED:
        doubt = "which may or may not be beyond the tolerance" if is_sure(row) else "so there may be none"
        doubt = "but that is not sure" if "doubt" in row else doubt
        return opened(f"{alike(audit.voice, row)}, the gap is {size}, {doubt}.")
    still = "still " if verdict == raw.verdict == FLAGGED else ""
    return opened(f"{alike(audit.voice, row)}, the gap is {still}{size}.")
