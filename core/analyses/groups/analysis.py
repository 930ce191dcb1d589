"""The group analyses."""

from typing import Final

from ..base import (
    DECISIONS,
    GROUPS,
    LABEL,
    PLAIN_GROUPS,
    UNRANKED,
    Analysis,
    Section,
    Tab,
    after_decisions,
    by_attribute,
)
from . import advice
from .blocks import has_threshold, hiring_blocks, segment_choice, threshold_choice
from .disparities import disparities, trends
from .findings import group_findings
from .hiring import hiring, shareable_hiring, with_positive
from .rate_blocks import attribute_blocks, leading_classes, picture, rate_blocks, ratio_blocks
from .trend_blocks import strongest_trend_blocks

_BOTH: Final = "attribute", "class"
ANALYSES = {
    "groups": Analysis(
        lambda evidence, settings, progress: disparities(evidence.decided, settings, progress),
        (GROUPS, DECISIONS),
        after_decisions,
        ("ratio_tolerance", "gap_tolerance", "harm_tolerance"),
        findings=group_findings,
        sections={"groups": Section("Group rates and gaps", "screens", by_attribute("gaps", attribute_blocks))},
        tabs=(
            Tab("Rates and gaps", 10, DECISIONS.met, rate_blocks, "rates", _BOTH),
            Tab("Impact ratios", 70, DECISIONS.met, ratio_blocks, "ratios", _BOTH),
            Tab("Threshold", 80, has_threshold, rate_blocks, "tried", _BOTH, threshold_choice),
        ),
        classes=leading_classes,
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
        tabs=(Tab("Hiring tables", 140, "hiring", hiring_blocks, by=("class",), choice=segment_choice),),
        remarks=advice.hiring_remarks,
        disclosure={"hiring": shareable_hiring, "segment_hiring": shareable_hiring},
    ),
    "trend": Analysis(
        lambda evidence, settings, _: trends(evidence.decided, settings.seed),
        (GROUPS, DECISIONS, LABEL, PLAIN_GROUPS, UNRANKED),
        after_decisions,
        sections={
            "trend": Section(
                "TPR gap against group share", "tpr_trend", by_attribute("tpr_trend", strongest_trend_blocks)
            )
        },
    ),
}
