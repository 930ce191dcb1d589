"""The stages in words and pictures."""

import pandas as pd

from ...disparity.sentences import stage_name, worse_off
from ...disparity.verdicts import is_sure
from ...results.blocks import Blocks, Detail, Listing, Text
from ...results.charts import Forest, Plot, Series
from ...results.figures import Rounding, estimates, percent, rough, shortened, whole
from ...results.findings import Finding, ranked
from ...results.result import select
from ...results.words import ANSWER_WORDS, joined, within
from ...stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE
from ..base import Audited, group_marks, largest_groups
from ..gap_charts import gap_picture
from ..groups.rate_blocks import comparison_listing

_DRAWN = 4
_SPLIT_NOTE = (
    "A group's ratios multiply to its overall one. A stage's part is its share of that ratio's logarithm, which is "
    "given only where the overall ratio is surely not 1. These intervals are each for one figure alone."
)


def overall_findings(audit: Audited, attribute: str | None = None) -> list[Finding]:
    """On the stages of all rows together."""
    findings = (
        finding for finding in audit.current["stages"].findings if "measure" in finding.row and not finding.within
    )
    return ranked(finding for finding in findings if attribute in (None, finding.attribute))


def _deciding(findings: list[Finding]) -> Finding | None:
    """The finding on the stage that matters: the gravest, if its gap is sure and is not within the tolerance."""
    return next((finding for finding in findings[:1] if finding.verdict != CLEAR and is_sure(finding.row)), None)


def _part(audit: Audited, finding: Finding) -> str:
    """A sentence on how much of its pair's overall ratio a stage makes up."""
    if "stage_ratios" not in audit.tables:
        return ""
    rows, pair = (
        select(audit.stage_ratios, attribute=finding.attribute, stage=finding.row["class"]),
        [finding.group, finding.reference],
    )
    for row in rows[rows.group.isin(pair) & rows.reference.isin(pair) & (rows.share > 0)].itertuples():
        if row.share > 1:
            return (
                "Other stages make up for some of that." if row.share_low > 1 else "That may be all of the overall gap."
            )
        return (
            f"It accounts for {row.share:.0%} ({max(row.share_low, 0):.0%} to {row.share_high:.0%}) of the overall gap."
        )
    return ""


def stage_answer(audit: Audited, attribute: str | None = None) -> str:
    if not (findings := overall_findings(audit, attribute)):
        return "There is no second step to compare, so the overall gap is that of the only one."
    flagged, unsure = (
        list(dict.fromkeys(stage_name(finding.row) for finding in findings if finding.verdict == verdict))
        for verdict in (FLAGGED, INCONCLUSIVE)
    )
    if not flagged:
        others = [
            finding for finding in audit.current["stages"].findings if finding.within and finding.verdict == FLAGGED
        ]
        text = f"No stage is flagged{' over all rows together' if others else ''}."
        text += f" The rows cannot rule out a gap at {joined(unsure, 3)}." if unsure else ""
        if lead := _deciding(findings):
            text = within(ANSWER_WORDS, text, f"The surest is at {stage_name(lead.row)}.")
        return text
    lead = findings[0]
    who, style = audit.words.who(lead.attribute, str(worse_off(audit.voice, lead.row))), Rounding(0).percent
    low, high = (lead.row[side] for side in ("group_value", "reference_value")[:: -1 if lead.row["ahead"] else 1])
    text = f"The gravest gap is at {flagged[0]}, to which {style(low)} of {who} went on, against {style(high)}."
    also = f"Also flagged: {joined(flagged[1:], 2)}." if flagged[1:] else "No other stage is flagged."
    return within(ANSWER_WORDS, within(ANSWER_WORDS - len(also.split()), text, _part(audit, lead)), also)


def _drawn(audit: Audited, attribute: str, lead: Finding | None, most: int) -> list[str]:
    pair = [str(lead.group), str(lead.reference)] if lead else []
    return list(dict.fromkeys([*pair, *largest_groups(audit, attribute, most)]))[:most]


def funnel(audit: Audited, attribute: str, lead: Finding | None, most: int = _DRAWN) -> Plot:
    """The share of each group that is left at each stage. The points of the `lead` finding are ringed."""
    rows, marks, drawn = (
        select(audit.stages, attribute=attribute),
        group_marks(audit, attribute),
        _drawn(audit, attribute, lead, most),
    )
    names, series = [rows.before.iloc[0], *rows.stage.unique()], []
    for group in drawn:
        line = select(rows, group=group)
        value, low, high = (pd.Series([1.0, *line[name]]) for name in ("reached", "reached_low", "reached_high"))
        label = audit.words.label(attribute, group)
        hover = [f"{label}, {name}" for name in names]
        series.append(Series(label, "joined", list(range(len(names))), value, marks[group], low, high, hover=hover))
    ticks = {float(position): shortened(name, 16) for position, name in enumerate(names)}
    if lead:
        position, ringed = names.index(lead.row["class"]), select(rows, stage=lead.row["class"])
        values = ringed.reached[ringed.group.isin([lead.group, lead.reference])]
        series.append(Series("", "ring", [position] * len(values), values))
    ringed_stage = f"; the gap at {stage_name(lead.row)} is ringed" if lead else ""
    count = f" ({len(drawn)} of {len(marks)} groups)" if len(drawn) < len(marks) else ""
    return Plot(
        f"The share that reaches each stage, by {attribute}{count}{ringed_stage}",
        "",
        "Share of the group",
        series,
        "y",
        ticks,
    )


def _pass_chart(audit: Audited, attribute: str, lead: Finding | None, most: int = _DRAWN) -> Forest:
    rows, marks = select(audit.stages, attribute=attribute), group_marks(audit, attribute)
    rows = rows[rows.group.isin(_drawn(audit, attribute, lead, most)) & (rows.n > 0)]
    labels = [("▲ " if lead and stage == lead.row["class"] else "") + shortened(stage, 30) for stage in rows.stage]
    series = [audit.words.label(attribute, group) for group in rows.group]
    lines = rows.assign(label=labels, series=series, mark=rows.group.map(marks))
    return Forest(f"The share that went on to each stage, from the one before, by {attribute}", lines)


def picture(audit: Audited, finding: Finding) -> Plot | Forest | None:
    if finding.within:
        return gap_picture(audit, finding)
    return funnel(audit, finding.attribute, _deciding([finding]), 3)


def stage_blocks(audit: Audited, attribute: str) -> Blocks:
    findings, rows = overall_findings(audit, attribute), select(audit.stages, attribute=attribute)
    yield Text("lead", stage_answer(audit, attribute))
    yield from (funnel(audit, attribute, _deciding(findings)), _pass_chart(audit, attribute, _deciding(findings), 3))
    yield comparison_listing(audit, "stage gaps", findings, "Each stage's comparisons, the gravest first.", 12)
    if "stage_ratios" in audit.tables and len(ratios := select(audit.stage_ratios, attribute=attribute)):
        shown = {"Group": ratios.group, "Against": ratios.reference, "Stage": ratios.stage}
        shown |= {
            "Ratio of pass rates": estimates(ratios, rough),
            "Its part": estimates(ratios, Rounding(0).percent, "share"),
        }
        yield Listing("stage ratios", pd.DataFrame(shown), ratios, _SPLIT_NOTE, 24)
    shown = {
        "Stage": rows.stage,
        "Group": rows.group,
        "Decided": rows.n.map(whole),
        "Withdrew or waiting": rows.open.map(whole),
    }
    shown |= {"Went on": estimates(rows), "Of the whole group": estimates(rows, percent, "reached")}
    yield Detail([Listing("stages", pd.DataFrame(shown), rows, "Of those at the stage before.")], "Every pass rate")
    others = [
        finding for finding in audit.current["stages"].findings if finding.within and finding.attribute == attribute
    ]
    lines = pd.DataFrame({"Finding": finding.sentence, "Verdict": finding.reading} for finding in ranked(others))
    if others:
        listing = Listing("stages by segment", lines, pd.DataFrame(finding.row for finding in ranked(others)), most=40)
        yield Detail([listing], "The gravest stage in each segment and period")
