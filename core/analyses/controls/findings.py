"""The controlled gaps in words."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

import pandas as pd

from ...disparity.findings import alike, gap_findings
from ...disparity.left_out import OF_CONTROLS, lacks_rows, uneven_blanks
from ...disparity.table import pair_rows
from ...disparity.verdicts import Row, is_sure, least_gap
from ...disparity.voice import Voice
from ...results.figures import WITHHELD, Rounding, against_tolerance, estimate, estimate_keys, is_withheld
from ...results.findings import Finding
from ...results.result import Result
from ...results.words import joined, spoken
from ...stats.intervals import CLEAR, FLAGGED, NOT_APPLICABLE
from ..base import Audited, omitted_groups
from ..blank_gaps import blank_gap_findings
from .measures import UNMATCHED

OUTCOMES = ("selection_rate", "mean", "median")
_MEAN_ONLY = "Only means are compared like with like, not medians."


def size_text(row: Row, value: float, low: float, high: float, sign: str = "") -> str:
    """Format an estimate in points or in the amount's unit. The raw and the controlled gap are as in their findings."""
    if is_withheld(row):
        return WITHHELD
    is_judged = abs(value) in (abs(row.get("gap", math.nan)), abs(row.get("raw", math.nan)))
    tolerance = row["tolerance"] if is_judged else math.nan
    if row["metric"] == "mean":
        style = against_tolerance(low, high, row.get("group_value", value), tolerance, sign)[0]
        return estimate({"value": value, "low": low, "high": high}, style)
    return Rounding.of(low, high, tolerance).estimate(value, low, high, sign)


def oriented_text(row: Row, source: Row, direction: float, name: str = "") -> str:
    """The estimate of this `name` in `source`, in the row's unit, and counted in this direction."""
    value, *limits = (math.copysign(1, direction) * source[key] for key in estimate_keys(name))
    return size_text(row, value, *sorted(limits))


def raw_text(row: Row) -> str:
    is_opposed = row["raw"] * row["gap"] < 0 and least_gap(row) > 0
    return oriented_text(row, row, row["raw"], "raw") + (", the other way" if is_opposed else "")


def unmatched(row: Row) -> list[tuple[str, int, float]]:
    """Each of the pair's groups that has people with nobody comparable, their number, and their share of its weight.

    An audit that was saved in format 4 or earlier has only the counts.
    """
    return [
        (row[side], count, row.get(f"{prefix}unmatched_share", count / (count + row[f"{prefix}n"])))
        for side, prefix in (("group", ""), ("reference", "reference_"))
        if (count := row[f"{prefix}unmatched"])
    ]


def _background(audit: Audited, row: Row, parts: list[Row]) -> Iterator[str]:
    """The controls' parts are told only where they about add up, which rows with no match can prevent."""
    raw = row["raw"]
    yield f"Without the controls it is {raw_text(row)}."
    if left_out := [f"{count:,} of the {audit.words.who(row['attribute'], name)}" for name, count, _ in unmatched(row)]:
        yield f"Left out, with nobody comparable: {' and '.join(left_out)}."
    if any(part["control"] == UNMATCHED and abs(part["value"]) > abs(raw) / 4 for part in parts):
        return
    sure = [part for part in parts if part["control"] != UNMATCHED and (part["low"] > 0 or part["high"] < 0)]
    named = [
        f"{spoken(part['control'], 30)} {'explains' if part['value'] * raw > 0 else 'hides'} "
        + oriented_text(row, part, part["value"])
        + (", more than all of it" if raw * row["gap"] < 0 and is_sure(row) and part["value"] * raw > raw * raw else "")
        for part in sorted(sure, key=lambda part: -abs(part["value"]))[:2]
    ]
    if named:
        yield f"Of the gap without them, {joined(named)}."


def controlled_findings(audit: Audited, result: Result) -> Iterator[Finding]:
    keys, parts = ("attribute", "group", "reference", "class"), defaultdict(list)
    for part in result.tables.get("explained", pd.DataFrame()).to_dict("records"):
        parts[tuple(str(part[key]) for key in keys)].append(part)

    def background(row: Row) -> list[str]:
        return list(_background(audit, row, parts[tuple(str(row[key]) for key in keys)] if is_overall(row) else []))

    rows = pair_rows(result.tables.get("comparisons"))
    rows = [{**row, "disagreement": _MEAN_ONLY} if row["measure"] == "mean" else row for row in rows]
    yield from gap_findings(audit.voice, rows, background)
    if "control_blanks" in result.tables:
        blanks, tolerance = result.tables["control_blanks"].to_dict("records"), audit.settings.gap_tolerance
        voice, omitted = Voice(audit.words, audit.subject), omitted_groups(audit.tables)
        yield from uneven_blanks(voice, blanks, "value in a control", tolerance, omitted, OF_CONTROLS)
    yield from blank_gap_findings(audit, result)


def blanks_may_explain(audit: Audited, row: Row) -> bool:
    """Whether blanks in a control, and not the control, may be what sets this controlled gap apart from the raw one."""
    return lacks_rows(audit.current["controls"].findings, row, (row["group"], row["reference"]))


def is_overall(row: Row) -> bool:
    """Whether a finding's row is of a pair, over all rows and under the audited model."""
    return "measure" in row and "segment" not in row and not row["challenger"]


def raw_findings(audit: Audited) -> Iterator[Finding]:
    """The unadjusted findings on selection rates, means and medians over all rows, in the reader's order."""
    on_all_rows = (finding for finding in audit.verdicts if not finding.within)
    return (finding for finding in on_all_rows if finding.row.get("measure") in OUTCOMES)


def counterpart(audit: Audited, raw: Finding) -> Finding | None:
    """The controlled gap between the same two groups over all rows. It is worded here if no finding quotes it."""

    def key(finding: Finding) -> tuple[object, ...]:
        class_ = finding.row["class"] if pd.notna(finding.row["class"]) else None
        return finding.attribute, {finding.group, finding.reference}, class_

    def matching(findings: Iterable[Finding]) -> Finding | None:
        return next((finding for finding in findings if is_overall(finding.row) and key(finding) == key(raw)), None)

    result, groups = audit.current["controls"], [raw.group, raw.reference]
    if (quoted := matching(result.findings)) or (pairs := result.tables.get("comparisons")) is None:
        return quoted
    pairs = pairs[pairs.by.isna() & pairs.group.isin(groups) & pairs.reference.isin(groups)]
    return matching(gap_findings(audit.voice, pair_rows(pairs.assign(quoted=True))))


def has_figures(finding: Finding) -> bool:
    return finding.verdict != NOT_APPLICABLE and not is_withheld(finding.row)


def overturning(audit: Audited) -> str:
    """A sentence to follow the lead finding, if the controls reverse or remove its gap. No median is controlled."""
    raw = audit.verdicts[0]
    if "controlled" not in audit.tables or raw not in raw_findings(audit) or raw.metric == "median":
        return ""
    if raw.verdict == CLEAR or not (controlled := counterpart(audit, raw)) or not has_figures(controlled):
        return ""
    if blanks_may_explain(audit, row := controlled.row):
        return ""
    if row["raw"] * row["gap"] < 0 and is_sure(row):
        how = "runs the other way"
    elif controlled.verdict == CLEAR:
        how = "is within the tolerance"
    elif raw.verdict == FLAGGED and "doubt" not in row and row["gap_low"] <= 0 <= row["gap_high"]:
        how = "may be nothing"
    else:
        return ""
    return f"But {alike(audit.voice, row, 3)}, the {gap_noun(row)} {how}."


def gap_noun(row: Row) -> str:
    return "gap in the mean" if row["measure"] == "mean" else "gap"
