"""The group analyses."""

from ..base import DECISIONS, GROUPS, LABEL, Analysis, Section, after_decisions, by_attribute
from . import advice
from .blocks import hiring_blocks
from .disparities import disparities, trends
from .findings import group_findings
from .hiring import hiring, shareable_hiring, with_positive
from .rate_blocks import attribute_blocks, picture
from .trend_blocks import strongest_trend_blocks

ANALYSES = {
    "groups": Analysis(
        lambda evidence, settings, progress: disparities(evidence.decided, settings, progress),
        (GROUPS, DECISIONS),
        after_decisions,
        ("ratio_tolerance", "gap_tolerance", "harm_tolerance"),
        findings=group_findings,
        sections={"groups": Section("Group rates and gaps", "screens", by_attribute("gaps", attribute_blocks))},
        remarks=advice.remarks,
        steps=advice.steps,
        picture=picture,
    ),
    "hiring": Analysis(
        lambda evidence, settings, _: hiring(evidence, settings),
        (GROUPS,),
        after_decisions,
        ("omit_small_groups",),
        optional=True,
        prepare=with_positive,
        sections={"hiring": Section("Hiring tables", "hiring", lambda audit, _: hiring_blocks(audit))},
        disclosure={"hiring": shareable_hiring, "segment_hiring": shareable_hiring},
    ),
    "trend": Analysis(
        lambda evidence, settings, _: trends(evidence.decided, settings.seed),
        (GROUPS, DECISIONS, LABEL),
        after_decisions,
        sections={
            "trend": Section(
                "TPR gap against group share", "tpr_trend", by_attribute("tpr_trend", strongest_trend_blocks)
            )
        },
    ),
}
