"""The group analyses, and what they add to every report."""

from collections.abc import Iterator

from ...errors import listing
from ...results.figures import points, shortened
from ..base import GROUPS, LABEL, Analysis, Audited, Need, Remark, Section, by_attribute
from .blocks import attribute_blocks, hiring_blocks, score_blocks
from .disparities import disparities, trends
from .findings import group_findings
from .hiring import hiring
from .options import GroupOptions
from .scores import calibration
from .trend_blocks import surest_trend

_METHODS = [
    "Rates have 95% Wilson intervals. Differences and ratios have hybrid score intervals, with exact limits for a rate "
    "that has fewer than ten rows on one side. A rate with no denominator is undefined, and gaps skip it.",
    "The demographic parity gap is the highest selection rate minus the lowest; equal opportunity is the same for true "
    "positive rates; equalized odds is the larger of that and the gap in false positive rates. The impact ratio is a "
    "group's rate of the favourable outcome over the reference group's or, with none, the highest.",
    "Intervals of gaps and ratios hold together for all pairs of groups, classes and rates of one attribute "
    "(Bonferroni). Each attribute is judged on its own.",
]
_LIMITS = [
    "A verdict compares an interval with a tolerance that the auditor chose. It is not a legal conclusion.",
    "Selection rates can differ because outcomes do, and error rates are only as good as the labels. Where outcomes "
    "differ between groups, no useful classifier meets every criterion at once.",
]


def after_decisions(settings: GroupOptions) -> list[str]:
    return [] if settings.has_decisions else ["model"]


def _remarks(audit: Audited) -> Iterator[Remark]:
    settings, outline = audit.settings, audit.outline
    yield Remark("fact", listing(outline.groups, 5, quote=False) or "none", "Protected")
    if "gaps" not in audit.tables:
        yield Remark("unassessed", "Whether groups are treated differently: no column is protected.")
        return
    outcome = f"each of {len(outline.classes):,} classes in turn"
    if outline.positive is not None:
        outcome = f"'{shortened(outline.positive)}', which {'harms' if settings.adverse else 'helps'} the person"
    yield Remark(
        "fact", outcome + f", against the true '{shortened(settings.label)}'" * bool(settings.label), "Outcome"
    )
    yield Remark("fact", f"gaps up to {points(settings.gap_tolerance)} points", "Tolerances")
    yield Remark("fact", f"impact ratios from {settings.ratio_tolerance:g}", "Tolerances")
    if not settings.label:
        yield Remark("unassessed", "Error rates (equal opportunity, equalized odds): the table has no true labels.")
    if skipped := dict.fromkeys(group for groups in audit.gaps.skipped for group in groups):
        yield Remark("unassessed", f"Some rates of {listing(skipped, 3)}: no row in the denominator.")
    yield from (Remark("method", text) for text in _METHODS)
    yield from (Remark("limit", text) for text in _LIMITS)


ANALYSES = {
    "groups": Analysis(
        lambda evidence, settings, progress: disparities(evidence.decided, settings, progress),
        (GROUPS,),
        after_decisions,
        ("ratio_tolerance", "gap_tolerance"),
        findings=group_findings,
        sections={"groups": Section("Group rates and gaps", "screens", by_attribute("gaps", attribute_blocks))},
        remarks=_remarks,
    ),
    "hiring": Analysis(
        lambda evidence, settings, _: hiring(evidence.decided, settings),
        (GROUPS,),
        after_decisions,
        ("omit_small_groups",),
        optional=True,
        sections={"hiring": Section("Hiring tables", "hiring", lambda audit, _: hiring_blocks(audit))},
    ),
    "scores": Analysis(
        lambda evidence, *_: calibration(evidence.rows),
        (GROUPS, Need(lambda audit: audit.settings.score, "This needs a score column."), LABEL),
        sections={"scores": Section("Calibration and ROC", "auc", by_attribute("auc", score_blocks))},
    ),
    "trend": Analysis(
        lambda evidence, settings, _: trends(evidence.decided, settings.seed),
        (GROUPS, LABEL),
        after_decisions,
        sections={
            "trend": Section("TPR gap against group share", "tpr_trend", by_attribute("tpr_trend", surest_trend))
        },
    ),
}
