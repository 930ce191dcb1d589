"""The findings within segments and periods, and what they say to those on all rows."""

from collections.abc import Iterator

import pandas as pd

from ...disparity.findings import gap_findings
from ...disparity.table import pair_rows
from ...disparity.verdicts import Row
from ...results.figures import METRICS, Rounding, estimate, fitting, is_withheld, shortened
from ...results.findings import Finding, ranked
from ...results.result import Result, select
from ...results.words import joined, opened
from ...stats.intervals import FLAGGED, INCONCLUSIVE, NOT_APPLICABLE
from ..base import Audited


def segment_findings(audit: Audited, result: Result) -> Iterator[Finding]:
    is_continuous, model = audit.settings.is_continuous, audit.subject
    rows = pair_rows(result.tables.get("comparisons"))
    yield from gap_findings(audit.voice, rows)
    measured = {(row["by"], row["attribute"], row["segment"]) for row in rows}
    groups = result.tables["segment_groups"]
    for (by, attribute), segments in groups.groupby(["by", "attribute"], sort=False).segment.unique().items():
        if lone := [shortened(name) for name in segments if (by, attribute, name) not in measured]:
            sentence = (
                f"There are not two groups of {attribute} to compare where '{shortened(by)}' is {joined(lone, 4)}."
            )
            metric = "mean" if is_continuous else "selection_rate"
            yield Finding(attribute, None, None, metric, NOT_APPLICABLE, sentence, model, within=f"within {by}")


def of_column(audit: Audited, by: str, attribute: str | None = None) -> list[Finding]:
    findings = (finding for finding in audit.current["segments"].findings if finding.row.get("by") == by)
    return ranked(
        finding for finding in findings if "measure" in finding.row and attribute in (None, finding.attribute)
    )


def _size(row: Row, sign: float = 1) -> str:
    value, (low, high) = sign * row["value"], sorted([sign * row["low"], sign * row["high"]])
    if pd.isna(row["class"]):
        return estimate({"value": value, "low": low, "high": high}, fitting(low, high, value))
    return Rounding.of(low, high).estimate(value, low, high)


def _gap_text(row: Row, value: float) -> str:
    """A gap, rounded as the row's own estimate is."""
    if pd.isna(row["class"]):
        return fitting(row["low"], row["high"], value)(abs(value))
    return Rounding.of(row["low"], row["high"]).points(abs(value))


def _between(audit: Audited, row: Row) -> str:
    names = [audit.words.name(row["attribute"], row[side]) for side in ("group", "reference")]
    on = "" if pd.isna(row["class"]) or audit.outline.positive else f" for {audit.words.class_name(row['class'])}"
    return f"the gap in {METRICS[row['metric']].lower()}{on} between {names[0]} and {names[1]}"


def _is_about(row: Row, finding: Finding | None) -> bool:
    if not finding or finding.within or finding.row.get("measure") != row["metric"]:
        return False
    is_same_pair = {finding.group, finding.reference} == {row["group"], row["reference"]}
    return (
        is_same_pair
        and finding.attribute == row["attribute"]
        and (pd.isna(row["class"]) or finding.row["class"] == row["class"])
    )


def simpsons_paradox(
    audit: Audited, by: str, lead: Finding | None = None, attribute: str | None = None
) -> tuple[str, bool] | None:
    """Where the pooled gap reverses or halves within segments: a sentence, and whether it is about the `lead`."""
    candidates, within = [], "period" if by == audit.settings.time else f"'{shortened(by)}'"
    for row in audit.tables.get("segment_averages", pd.DataFrame()).to_dict("records"):
        if (
            row["by"] != by
            or attribute not in (None, row["attribute"])
            or not abs(row["pooled"] - row["value"]) > (row["high"] - row["low"]) / 2
        ):
            continue
        is_lead = _is_about(row, lead)
        subject = "the gap" if is_lead else _between(audit, row)
        if row["value"] * row["pooled"] < 0 and (
            row["low"] > 0 or row["high"] < 0 or row["opposed"] == row["segments"]
        ):
            text = f"{subject} runs the other way: it is reversed in {row['opposed']} of {row['segments']}, by "
            text += f"{_size(row, -1 if row['value'] < 0 else 1)} on average"
        elif is_lead and abs(row["value"]) < abs(row["pooled"]) / 2:
            text = f"the gap is only {_size(row, -1 if row['pooled'] < 0 else 1)} on average"
        else:
            continue
        text = f"But within each {within}, {text}. The groups are spread differently over them."
        candidates.append((not is_lead, -abs(row["pooled"] - row["value"]), text))
    return (min(candidates)[2], not min(candidates)[0]) if candidates else None


def count_sentence(audit: Audited, by: str, attribute: str | None = None) -> str:
    """Periods are named in the order of time, and segments with the gravest first."""
    audited = [
        finding
        for finding in audit.verdicts
        if "measure" in finding.row and not finding.row["challenger"] and attribute in (None, finding.attribute)
    ]
    within = [finding for finding in audited if finding.row.get("by") == by]
    flagged = list(dict.fromkeys(finding.row["segment"] for finding in within if finding.verdict == FLAGGED))
    compared = {finding.row["segment"] for finding in within if finding.verdict != NOT_APPLICABLE}
    names = [name for name in select(audit.segments, by=by).segment if name in compared]
    flagged = sorted(flagged, key=names.index) if by == audit.settings.time else flagged
    noun = "periods" if by == audit.settings.time else f"values of '{shortened(by)}'"
    if not names:
        return f"None of the {noun} has two groups to compare."
    noun += " that could be compared" if len(names) < len(select(audit.segments, by=by)) else ""
    whose = "under the audited model, " if audit.settings.challenger else ""
    if not (named := [shortened(name, 30) for name in flagged]):
        unsure = len({finding.row["segment"] for finding in within if finding.verdict == INCONCLUSIVE})
        doubt = f", but in {unsure:,} the rows cannot rule one out" if unsure else ""
        return opened(f"{whose}no gap is flagged in any of the {len(names):,} {noun}{doubt}.")
    which = f". The first is {named[0]}" if by == audit.settings.time else f": {joined(named, 5)}"
    is_hidden = not any(finding.verdict == FLAGGED and "segment" not in finding.row for finding in audited)
    hidden = " Over all rows together, none is." if is_hidden else ""
    how_many = f"{len(named):,} of the" if len(named) < len(names) or len(names) == 1 else "each of the"
    return opened(f"{whose}a gap is flagged in {how_many} {len(names):,} {noun}{which}.{hidden}")


def trend_sentence(audit: Audited, attribute: str | None = None) -> str:
    if "trends" not in audit.tables:
        return "There is no trend to judge: that takes two periods with both groups."
    rows = audit.trends if attribute is None else select(audit.trends, attribute=attribute)
    if (sure := rows[rows.change != "unsure"]).empty:
        return "No gap shows a sure trend over time."
    firmness = (sure.value / (sure.high - sure.low)).abs()
    row = sure.assign(firmness=firmness).sort_values(["change", "firmness"], ascending=False).iloc[0].to_dict()
    cells = select(audit.segment_groups, by=row["by"], attribute=row["attribute"], metric=row["metric"])
    cells = cells if pd.isna(row["class"]) else select(cells, class_=row["class"])
    values = cells.set_index(["segment", "group"]).value
    first, last = (values[row[end], row["group"]] - values[row[end], row["reference"]] for end in ("from", "to"))
    if is_withheld(row) or pd.isna(first + last):
        return f"Over time, {_between(audit, row)} {row['change']}. The figures are withheld, being a few people's."
    lower = audit.words.name(row["attribute"], row["group" if last < 0 else "reference"])
    turned = f" In {row['to']} it is lower for {lower}." if first * last < 0 else ""
    return (
        f"Over time, {_between(audit, row)} {row['change']}: from {_gap_text(row, first)} in {row['from']} to "
        f"{_gap_text(row, last)} in {row['to']}. A line through all the periods moves by "
        f"{_size(row, -1 if row['value'] < 0 else 1)}.{turned}"
    )
