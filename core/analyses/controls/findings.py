"""The controlled gaps in words."""

import math
from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from ...disparity.findings import alike, gap_findings
from ...disparity.sentences import standing
from ...disparity.table import pair_rows
from ...disparity.verdicts import SEVERITY, Row, is_sure
from ...results.figures import WITHHELD, Rounding, against_tolerance, estimate, estimate_keys, is_withheld
from ...results.findings import Finding, ranked
from ...results.result import Result
from ...results.words import ANSWER_WORDS, fullest, joined, opened, spoken, within
from ...stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, NOT_APPLICABLE
from ..base import Audited
from .measures import UNMATCHED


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


def _oriented_text(row: Row, source: Row, direction: float, name: str = "") -> str:
    """The estimate of this `name` in `source`, in the row's unit, and counted in this direction."""
    value, *limits = (math.copysign(1, direction) * source[key] for key in estimate_keys(name))
    return size_text(row, value, *sorted(limits))


def _raw_text(row: Row) -> str:
    return _oriented_text(row, row, row["raw"], "raw") + (", the other way" if row["raw"] * row["gap"] < 0 else "")


def _background(row: Row, parts: list[Row]) -> Iterator[str]:
    """The controls' parts are told only where they about add up, which rows with no match can prevent."""
    raw = row["raw"]
    yield f"Without the controls it is {_raw_text(row)}."
    if unmatched := row["unmatched"] + row["reference_unmatched"]:
        yield f"Left out, with nobody comparable: {unmatched:,}."
    if any(part["control"] == UNMATCHED and abs(part["value"]) > abs(raw) / 4 for part in parts):
        return
    sure = [part for part in parts if part["control"] != UNMATCHED and (part["low"] > 0 or part["high"] < 0)]
    named = [
        f"{spoken(part['control'], 30)} {'explains' if part['value'] * raw > 0 else 'hides'} "
        + _oriented_text(row, part, part["value"])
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
        return list(_background(row, parts[tuple(str(row[key]) for key in keys)] if is_overall(row) else []))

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


def overturning(audit: Audited, raw: Finding, controlled: Finding) -> str:
    """A sentence to follow the `raw` finding, if the `controlled` gap reverses or removes it; otherwise nothing."""
    row = controlled.row
    if not has_figures(controlled) or raw.verdict == CLEAR:
        return ""
    if row["raw"] * row["gap"] < 0 and is_sure(row):
        how = "runs the other way"
    elif controlled.verdict == CLEAR:
        how = "is within the tolerance"
    elif raw.verdict == FLAGGED and "doubt" not in row and row["gap_low"] <= 0 <= row["gap_high"]:
        how = "may be nothing"
    else:
        return ""
    return f"But {alike(audit.voice, row, 3)}, the gap {how}."


def answer(audit: Audited) -> str:
    """Page one's answer: the controlled gap that replies to the gravest raw one, unless another is graver."""
    overall = ranked(finding for finding in audit.current["controls"].findings if is_overall(finding.row))
    if not overall:
        return "No two groups could be compared like with like."
    finding = next(filter(None, (counterpart(audit, raw) for raw in raw_findings(audit))), overall[0])
    if SEVERITY[overall[0].verdict] < SEVERITY[finding.verdict] and not overall[0].too_few:
        finding = overall[0] if overall[0].verdict == FLAGGED or not has_figures(finding) else finding
    row, words = finding.row, audit.words
    if not has_figures(finding):
        return fullest(ANSWER_WORDS, finding.claim, f"Like with like, the verdict is: {finding.reading[2:].lower()}.")
    size = _oriented_text(row, row, row["gap"], "gap")
    group, reference = (words.who(finding.attribute, row[side], side == "reference") for side in ("group", "reference"))
    if row["measure"] == "mean" or words.is_negated(row["class"]):
        what = words.amount if row["measure"] == "mean" else f"the share {words.relative} {words.decided(row['class'])}"
        gap = f"{what} was {size} {'lower' if row['gap'] < 0 else 'higher'} for {group} than for {reference}"
    else:
        often = f"{'less' if row['gap'] < 0 else 'more'} often than {reference}"
        gap = f"{group} {words.decided(row['class'])} {often}, by {size}"
    if not is_sure(row):
        gap = f"the gap {words.between(finding.attribute, row['group'], row['reference'])} is {size}"
    stands = standing(row) if row["decided_by"] == "gap" else f"{standing(row, 'beyond')} as a ratio"
    stands = "which is not sure" if "doubt" in row else stands
    wordings = [f"{alike(audit.voice, row, most)}, {gap}, {stands}." for most in (4, 2, 0)]
    wordings += [f"like with like, {gap}, {stands}.", f"like with like, the gravest gap is {size}, {stands}."]
    is_open = any(other.verdict == INCONCLUSIVE for other in overall) and finding.verdict == CLEAR
    open_gaps = "Other gaps are inconclusive." if is_open else ""
    text = opened(fullest(ANSWER_WORDS - len(open_gaps.split()), *wordings))
    return within(ANSWER_WORDS, text, open_gaps, f"Without the controls: {_raw_text(row)}.")
