"""The blocks of segments and periods."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from ...results.blocks import Blocks, Detail, Listing, Text
from ...results.charts import Chart, Forest, Plot, Series
from ...results.figures import METRICS, shortened
from ...results.findings import Finding
from ...results.result import select
from ...stats.intervals import CLEAR
from ..amounts import blocks as amounts
from ..base import Audited, group_marks
from ..groups import rate_blocks as rates
from .findings import count_sentence, of_column, simpsons_paradox, trend_sentence

_DRAWN, _LEADING, _TICKS = 12, 8, 6


def _group_figures(audit: Audited, finding: Finding) -> pd.DataFrame:
    """The figure that a finding is about, in every group and segment."""
    row = finding.row
    metric = row["measure"].replace("median", "mean")
    rows = select(audit.segment_groups, by=row["by"], attribute=finding.attribute, metric=metric)
    return rows if audit.settings.is_continuous else select(rows, class_=row["class"])


def picture(audit: Audited, finding: Finding) -> Chart | None:
    if finding.row.get("measure", "median") == "median":  # The segments' table has no medians.
        return None
    rows = select(_group_figures(audit, finding), segment=finding.row["segment"])
    return (amounts if audit.settings.is_continuous else rates).picture(audit, finding, rows[rows.n > 0])


def _segment_chart(audit: Audited, findings: Sequence[Finding]) -> Chart:
    """The two groups of the gravest finding, side by side in each segment."""
    lead, is_rate = findings[0], not audit.settings.is_continuous
    rows, by, marks = _group_figures(audit, lead), lead.row["by"], group_marks(audit, lead.attribute)
    segments, what = list(rows.segment.unique()), METRICS[rows.metric.iloc[0]]
    what += f" for {audit.words.class_name(lead.row['class'])}" if is_rate and not audit.outline.positive else ""
    rows = rows[rows.group.isin([lead.group, lead.reference]) & (rows.n > 0)]
    names = [audit.words.name(lead.attribute, group) for group in rows.group]
    rows = rows.assign(series=names, mark=rows.group.map(marks))
    if by == audit.settings.time:
        series = []
        for name, line in rows.groupby("series", sort=False):
            x = line.segment.map(segments.index)
            series.append(Series(str(name), "joined", x, line.value, line.mark.iloc[0], line.low, line.high))
        ticks = {
            float(at): shortened(name, 20) for at, name in list(enumerate(segments))[:: -(-len(segments) // _TICKS)]
        }
        return Plot(f"{what}, in each period", "", METRICS[rows.metric.iloc[0]], series, "y" if is_rate else "", ticks)
    drawn = list(dict.fromkeys(finding.row["segment"] for finding in findings))[:_DRAWN]
    rows = rows[rows.segment.isin(drawn)].assign(label=rows.segment)
    rows = rows.sort_values("segment", key=lambda column: column.map(drawn.index), kind="stable")
    rows = rows if is_rate else rows.assign(text=amounts.written(rows))
    suffix = f" (the {len(drawn)} gravest of {len(segments)})" if len(drawn) < len(segments) else ""
    return Forest(f"{what}, in each {shortened(by)}{suffix}", rows, percent=is_rate)


def _listing(audit: Audited, name: str, findings: Sequence[Finding], caption: str) -> Listing:
    if audit.settings.is_continuous:
        return amounts.gap_listing(name, findings, caption)
    plain = rates.comparison_listing(audit, name, findings, caption, 200)
    where = pd.DataFrame({"Where": [finding.row["segment"] for finding in findings]})
    return replace(plain, shown=pd.concat([where, plain.shown], axis=1))


def segment_blocks(audit: Audited, attribute: str, by: str) -> Blocks:
    if not (findings := of_column(audit, by, attribute)):
        yield Text("note", f"No value of '{by}' has two groups of {attribute} to compare.")
        return
    yield Text("lead", count_sentence(audit, by, attribute))
    if by == audit.settings.time:
        yield Text("paragraph", trend_sentence(audit, attribute))
    if reply := simpsons_paradox(audit, by, attribute=attribute):
        yield Text("paragraph", reply[0])
    yield _segment_chart(audit, findings)
    leading = [finding for finding in findings if finding.verdict != CLEAR and not finding.too_few][:_LEADING]
    yield _listing(
        audit, f"leading gaps by {by}", leading, "The gravest gaps. Verdicts allow for how many were looked at."
    )
    if rest := [finding for finding in findings if finding not in leading]:
        title = f"The gravest gaps in the other values of {by}" if leading else ""
        yield Detail([_listing(audit, f"gaps by {by}", rest, "The gravest gaps in each.")], title)
