"""The blocks of amounts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...disparity.sentences import amount_style, amount_text
from ...results.blocks import Block, Blocks, Detail, Listing, Text
from ...results.charts import Forest, Plot, Series
from ...results.figures import METRICS, Style, estimate, fitting, is_withheld, whole
from ...results.findings import Finding, ranked
from ...results.result import select
from ...results.words import opened
from ..base import Audited, group_marks, largest_groups
from .measures import SHARES

_MAX_GROUPS_DRAWN = 6
_DODGE = 0.012  # Groups stand side by side at each share, or those with equal quantiles would hide each other.


def style_for(rows: pd.DataFrame) -> Style:
    """A number format with the digits that the narrowest of these intervals supports."""
    widths = (rows.high - rows.low).loc[lambda width: width > 0]
    largest = rows.value.abs().max()
    return fitting(0, widths.min(), largest, coarsest=np.inf if (rows.metric == "bias").any() else largest / 10)


def written(rows: pd.DataFrame) -> list[str]:
    style = style_for(rows)
    return [estimate(row, style) for row in rows.to_dict("records")]


def chart(audit: Audited, rows: pd.DataFrame, reference: str | None, suffix: str = "") -> Forest:
    first, marks = rows.iloc[0], group_marks(audit, rows.attribute.iloc[0])
    labels = [audit.words.short_label(first.attribute, group) for group in rows.group]
    lines = rows.assign(label=labels, mark=rows.group.map(marks), reference=rows.group == reference)
    title = f"{METRICS[first.metric]} of {audit.words.amount}, by {first.attribute}{suffix}"
    return Forest(title, lines.assign(text=written(rows)), percent=False)


def picture(audit: Audited, finding: Finding, figures: pd.DataFrame | None = None) -> Forest | None:
    rows = select(audit.amounts if figures is None else figures, attribute=finding.attribute, metric=finding.metric)
    rows = rows.assign(pair=rows.group.isin([finding.group, finding.reference]))
    drawn = rows[rows.n > 0].sort_values(["pair", "n"], ascending=False, kind="stable").head(_MAX_GROUPS_DRAWN)
    suffix = f", {finding.within}" if finding.within else ""
    if len(rows) > _MAX_GROUPS_DRAWN:
        suffix += f" ({len(drawn)} of {len(rows)} groups)"
    return chart(audit, drawn, finding.reference, suffix) if drawn.value.notna().any() else None


def gap_listing(
    audit: Audited, name: str, findings: Sequence[Finding], caption: str, most: int | None = 200
) -> Listing:
    def line(finding: Finding) -> dict[str, str]:
        row = finding.row
        value, reference_value = (
            "" if is_withheld(row) else f": {amount_style(row)(row[name])}"
            for name in ("group_value", "reference_value")
        )
        group, reference = (
            audit.words.short_label(finding.attribute, str(name)) for name in (finding.group, finding.reference)
        )
        return ({"Where": row["segment"]} if "segment" in row else {}) | {
            "Measure": METRICS[finding.metric],
            "Group": f"{group}{value}",
            "Against": f"{reference}{reference_value}",
            "Gap": amount_text(row),
            "Verdict": finding.reading,
        }

    return Listing(
        name, pd.DataFrame(map(line, findings)), pd.DataFrame(finding.row for finding in findings), caption, most
    )


def _distribution(audit: Audited, attribute: str) -> Plot:
    rows = select(audit.quantiles, attribute=attribute)
    drawn, marks = largest_groups(audit, attribute, 6), group_marks(audit, attribute)
    ticks = dict(
        zip(SHARES.tolist(), ["Lowest tenth", "Lower quarter", "Median", "Upper quarter", "Top tenth"], strict=True)
    )
    series = []
    for position, group in enumerate(drawn):
        if len(points := select(rows, group=group).dropna(subset="value")):
            name, x = audit.words.label(attribute, group), points.share + _DODGE * (position - (len(drawn) - 1) / 2)
            hover = [f"{name}, {ticks[share].lower()}" for share in points.share]
            series.append(Series(name, "joined", x, points.value, marks[group], points.low, points.high, hover=hover))
    suffix = f" (the {len(drawn)} largest groups)" if len(drawn) < len(marks) else ""
    title = f"How {audit.words.amount} is spread, from the low end of each group to its high end{suffix}"
    return Plot(title, "", opened(audit.words.amount), series, ticks=ticks)


def amount_blocks(audit: Audited, attribute: str) -> Blocks:
    rows = select(audit.amounts, attribute=attribute)
    findings = ranked(
        finding for finding in audit.current["amounts"].findings if finding.attribute == attribute and finding.row
    )
    means = select(rows, metric="mean")
    shown = {"Group": means.group.tolist(), "Rows": means.n.map(whole).tolist()}
    shown |= {METRICS[metric]: written(part) for metric, part in rows.groupby("metric", sort=False)}
    figures: list[Block] = [
        _distribution(audit, attribute),
        Listing("amounts", pd.DataFrame(shown), rows, "Each with its interval."),
    ]
    if not audit.settings.is_continuous:
        yield Detail([Text("note", "The verdicts are on the decisions. This is the score behind them."), *figures])
        return
    yield gap_listing(audit, "amount gaps", findings, "Each comparison, the gravest first.", 12)
    yield from figures
