"""The blocks of segments and periods."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from ...disparity.verdicts import Row
from ...results.blocks import Blocks, Detail, Listing, Text
from ...results.charts import Chart, Forest, Plot, Series
from ...results.figures import METRICS, shortened
from ...results.findings import Finding
from ...results.result import select
from ...stats.intervals import CLEAR
from ..amounts import blocks as amounts
from ..base import Audited, group_marks
from ..groups import rate_blocks as rates
from .answers import both_ways
from .findings import count_sentence, leading_trend, of_column, simpsons_paradox, trend_sentences

_DRAWN, _LEADING, _TICKS = 12, 8, 6


def _group_figures(audit: Audited, pair: Row) -> pd.DataFrame:
    """The figure that a pair of groups is compared on, in every group and segment."""
    metric = pair["measure"].replace("median", "mean")
    rows = select(audit.segment_groups, by=pair["by"], attribute=pair["attribute"], metric=metric)
    return rows if audit.settings.is_continuous else select(rows, class_=pair["class"])


def picture(audit: Audited, finding: Finding) -> Chart | None:
    if finding.row.get("measure", "median") == "median":  # The segments' table has no medians.
        return None
    rows = select(_group_figures(audit, finding.row), segment=finding.row["segment"])
    return (amounts if audit.settings.is_continuous else rates).picture(audit, finding, rows[rows.n > 0])


def _segment_chart(audit: Audited, pair: Row, findings: Sequence[Finding]) -> Chart:
    """A pair of groups, side by side in each segment. The segments of the first `findings` are drawn."""
    attribute, is_rate = pair["attribute"], not audit.settings.is_continuous
    rows, by, marks = _group_figures(audit, pair), pair["by"], group_marks(audit, attribute)
    segments, what = list(rows.segment.unique()), METRICS[rows.metric.iloc[0]]
    what += f" for {audit.words.class_name(pair['class'])}" if is_rate and not audit.outline.positive else ""
    what += ", over all lists together" if audit.outline.lists else ""
    rows = rows[rows.group.isin([pair["group"], pair["reference"]]) & (rows.n > 0)]
    names = [audit.words.label(attribute, group) for group in rows.group]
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
        return amounts.gap_listing(audit, name, findings, caption)
    plain = rates.comparison_listing(audit, name, findings, caption, 200)
    where = pd.DataFrame({"Where": plain.data.segment if plain.data is not None and len(plain.data) else []})
    return replace(plain, shown=pd.concat([where, plain.shown], axis=1))


def segment_blocks(audit: Audited, attribute: str, by: str) -> Blocks:
    if not (findings := of_column(audit, by, attribute)):
        yield Text("note", f"No value of '{by}' has two groups of {attribute} to compare.")
        return
    yield Text("lead", f"{count_sentence(audit, by, attribute)} {both_ways(audit, by, attribute)}".strip())
    pair = findings[0].row
    if by == audit.settings.time:
        yield Text("paragraph", " ".join(trend_sentences(audit, attribute)))
        if trend := leading_trend(audit, attribute):  # The chart shows what that sentence names.
            pair = {**trend, "measure": trend["metric"]}
    if reply := simpsons_paradox(audit, by, attribute=attribute):
        yield Text("paragraph", f"{reply[0]} The groups are spread differently over them.")
    yield _segment_chart(audit, pair, findings)
    leading = [finding for finding in findings if finding.verdict != CLEAR and not finding.too_few][:_LEADING]
    yield _listing(
        audit, f"leading gaps by {by}", leading, "The gravest gaps. Verdicts allow for how many were looked at."
    )
    if rest := [finding for finding in findings if finding not in leading]:
        title = f"The gravest gaps in the other values of {by}" if leading else ""
        yield Detail([_listing(audit, f"gaps by {by}", rest, "The gravest gaps in each.")], title)
