"""The analysis of a score against the true outcomes."""

from collections.abc import Iterator

from ...disparity.findings import gap_findings
from ...disparity.table import pair_rows
from ...results.figures import percent
from ...results.findings import Finding
from ...results.result import Result, select
from ..base import (
    GROUPS,
    LABEL,
    PLAIN_GROUPS,
    Analysis,
    Audited,
    Choice,
    Need,
    Remark,
    Section,
    Tab,
    after_decisions,
    by_attribute,
    largest_groups,
)
from ..blank_gaps import blank_gap_findings
from .blocks import picture, score_blocks, score_section
from .disclosure import DISCLOSURE
from .gaps import score_result

_METHOD = (
    "Calibration compares a group's share of positive outcomes with what the reference's would be at the group's "
    "scores, over ten bins and allowing for the slope within each. The verdict is the graver of the gap's and the "
    "ratio's, or that of a band of scores in which the gap is sure and graver. AUCs are compared by hybrid score "
    "intervals. The reference is the auditor's or else, of the large groups, the one that the score serves best."
)


def _findings(audit: Audited, result: Result) -> Iterator[Finding]:
    yield from gap_findings(audit.voice, pair_rows(result.tables.get("comparisons")))
    yield from blank_gap_findings(audit, result)


def _remarks(audit: Audited) -> Iterator[Remark]:
    settings, tables = audit.settings, audit.tables
    if "score_gaps" in tables:
        yield Remark("method", _METHOD)
        if settings.is_continuous:
            yield Remark(
                "fact", f"gaps in calibration and AUC up to {100 * settings.gap_tolerance:g} points", "Tolerances"
            )
    elif "auc" in tables or (settings.score and settings.protected and audit.has_run("scores")):
        why = "not judged" if settings.label else "no true outcomes"
        yield Remark("unassessed", f"Whether a score means the same in each group: {why}.")
    if "observed_expected" in tables:
        largest = select(audit.observed_expected, attribute=audit.observed_expected.attribute.iloc[0]).nlargest(1, "n")
        is_off = (largest.high < settings.ratio_tolerance) | (largest.low > 1 / settings.ratio_tolerance)
        happened = audit.words.happened(str(audit.outline.positive))
        for row in largest[is_off].itertuples():
            yield Remark(
                "caveat",
                f"The score is not a true probability: for {audit.words.members(row.attribute, row.group)} "
                f"it averages {percent(row.expected)}, and {percent(row.observed)} {happened or 'had the outcome'}.",
            )


def _groups_to_draw(audit: Audited, attribute: str) -> Choice:
    groups, largest = list(audit.outline.groups[attribute]), largest_groups(audit, attribute, 4)
    return Choice("several", f"view.drawn.{attribute}", "Groups to draw", groups, largest)


_HAS_SCORES = Need(lambda audit: audit.settings.has_scores or audit.settings.challenger, "This needs a score column.")
ANALYSES = {
    "scores": Analysis(
        score_result,
        (GROUPS, _HAS_SCORES, LABEL, PLAIN_GROUPS),
        lambda settings: after_decisions(settings) if settings.challenger else (),
        findings=_findings,
        sections={"scores": Section("Calibration and ROC", "auc", by_attribute("auc", score_section))},
        tabs=(Tab("Calibration and ROC", 90, "auc", score_blocks, choice=_groups_to_draw),),
        remarks=_remarks,
        picture=picture,
        disclosure=DISCLOSURE,
    )
}
