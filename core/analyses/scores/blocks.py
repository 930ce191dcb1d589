"""The blocks of calibration and ROC."""

from collections.abc import Sequence

import pandas as pd

from ...results.blocks import Blocks, Detail, Listing, SideBySide
from ...results.charts import Plot, Series
from ...results.figures import METRICS, decimal, estimates, figures, percent, rough, whole
from ...results.findings import Finding, ranked
from ...results.result import select
from ...stats.intervals import CLEAR
from ..base import Audited, group_marks, largest_groups

_LEADING = 6


def _charts(audit: Audited, attribute: str, drawn: Sequence[str | None]) -> dict[str, Plot]:
    """The calibration and ROC plots of the `drawn` groups, keyed by metric."""
    bins, curves, tables = [], [], audit.tables
    for group, mark in (item for item in group_marks(audit, attribute).items() if item[0] in drawn):
        name = audit.words.label(attribute, group)
        if len(rows := select(tables["calibration"], attribute=attribute, group=group).dropna(subset="score")):
            bins.append(Series(name, "joined", rows.score, rows.value, mark, rows.low, rows.high))
        if "roc" in tables and len(rows := select(tables["roc"], attribute=attribute, group=group)):
            curves.append(Series(name, "line", rows.fpr, rows.tpr, mark))
    chance = Series("", "dashes", [0, 1], [0, 1])
    calibration = Plot(
        "Calibration: does a score mean the same in each group?", "Score", "Share truly positive", bins, "y"
    )
    roc = Plot("ROC: how well the score ranks each group", METRICS["fpr"], METRICS["tpr"], [chance, *curves], "xy")
    return ({"calibration": calibration} if bins else {}) | ({"auc": roc} if curves else {})


def picture(audit: Audited, finding: Finding) -> Plot | None:
    """The curves are those of all rows, so they do not show a segment's finding."""
    charts = {} if finding.within else _charts(audit, finding.attribute, [finding.group, finding.reference])
    return charts.get(finding.metric)


def _listing(name: str, findings: Sequence[Finding]) -> Listing:
    shown = pd.DataFrame({"Finding": finding.sentence, "Verdict": finding.reading} for finding in findings)
    return Listing(name, shown, pd.DataFrame(finding.row for finding in findings), most=100)


def score_blocks(audit: Audited, attribute: str, drawn: Sequence[str] | None = None) -> Blocks:
    drawn, auc = largest_groups(audit, attribute) if drawn is None else drawn, select(audit.auc, attribute=attribute)
    yield SideBySide(list(_charts(audit, attribute, drawn).values()))
    findings = [finding for finding in audit.current["scores"].findings if finding.attribute == attribute]
    findings = ranked(finding for finding in findings if not finding.row.get("challenger"))
    leading = [finding for finding in findings if finding.verdict != CLEAR and not finding.too_few][:_LEADING]
    yield _listing("leading score gaps", leading)
    shown = pd.DataFrame(
        {"Group": auc.group, "Rows": auc.n.map(whole), "Area under the ROC curve": estimates(auc, decimal)}
    )
    if "observed_expected" in audit.tables:
        rows = select(audit.observed_expected, attribute=attribute).set_index("group").reindex(auc.group)
        shown["Mean score"] = figures(rows, "expected", percent)
        shown["Truly positive"] = list(map(percent, rows.observed))
        shown["Observed over expected"] = estimates(rows, rough)
    caption = f"The charts draw {len(drawn)} of the groups; this table has all." if len(drawn) < len(auc) else ""
    yield Listing("auc", shown, auc, caption)
    if rest := [finding for finding in findings if finding not in leading]:
        yield Detail([_listing("score gaps", rest)], "The other comparisons of the score" if leading else "")


def score_section(audit: Audited, attribute: str) -> Blocks:
    """In the report's body only where something is flagged, or the score is all that is audited."""
    findings = (finding for finding in audit.current["scores"].findings if finding.attribute == attribute)
    blocks = list(score_blocks(audit, attribute))
    is_in_body = audit.settings.is_continuous or any(finding.verdict == "flagged" for finding in findings)
    yield from blocks if is_in_body else [Detail(blocks)]
