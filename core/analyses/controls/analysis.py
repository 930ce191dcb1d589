"""The analysis of controls."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...data.privacy import round_within
from ...disparity.verdicts import UNEVEN
from ...errors import Notice, listing
from ...models.evidence import Evidence
from ...progress import Progress
from ...results.blocks import Step
from ...stats.intervals import FLAGGED
from ..base import GROUPS, Analysis, Audited, Need, Remark, Section, Tab, after_decisions, by_attribute
from ..sharing.differencing import has_few_unmatched, headcount
from ..sharing.small_cells import small_stratum_step, without_small_cells
from .answer import answer, has_graver_median
from .blocks import BIAS, control_blocks, picture
from .findings import controlled_findings, overturning, raw_findings
from .measures import UNMATCHED, controlled
from .reading import read_controls

_METHOD = (
    "A controlled gap is that between two groups if both were made up like the two together. It is standardised over "
    "strata where the controls are discrete and nine rows in ten have an exact match. Otherwise it comes from a "
    "regression with a fixed effect for each value of a control, a shared curve for each number or date, and "
    "interactions where rows show them. Rows with a value that the other group lacks, or far beyond its range, are "
    "left out and counted. Intervals are robust, and hold together for all pairs of one attribute (Bonferroni). A gap "
    "is inconclusive where the groups barely overlap, where a more flexible fit surely disagrees, or where it is small "
    "only on average, and surely above the tolerance at some value of a control."
)


def _check(evidence: Evidence, _: Progress) -> None:
    if evidence.settings.control:
        read_controls(evidence, evidence.settings, [])


def _remarks(audit: Audited) -> Iterator[Remark]:
    if "controlled" not in audit.tables:
        return
    settings = audit.settings
    if yet := overturning(audit):
        yield from (
            Remark("yet", yet),
            Remark("caveat", "A control may itself carry bias, so it does not justify a gap."),
        )
    yield from (Remark("answer", answer(audit), "Controls"), Remark("limit", BIAS))
    yield Remark("fact", listing(settings.control, 6, quote=False), "Controls")
    yield Remark("method", _METHOD)
    if has_graver_median(audit):
        yield Remark("unassessed", "The median among comparable people: only the mean is controlled.")
    if settings.label and (settings.amount or not settings.is_continuous):
        yield Remark("unassessed", "Errors among comparable people: the controls apply only to outcomes.")
    if "segment_controlled" in audit.tables and len(settings.protected) > 1:
        yield Remark(
            "limit", "Within segments, the controls apply to each protected column, and not to their intersection."
        )


def _steps(audit: Audited) -> Iterator[Step]:
    takes_controls = not (audit.settings.list or audit.settings.stages or audit.settings.group_probabilities)
    if (
        takes_controls
        and not audit.settings.control
        and any(finding.verdict == FLAGGED for finding in raw_findings(audit))
    ):
        text = "Ask whether the groups differ in something that rightly bears on the outcome: name it as a control."
        yield Step("Compare like with like", Notice(text, "control"), "data", 3)
    if not audit.settings.segment and any(finding.row.get("doubt") == UNEVEN for finding in audit.verdicts):
        text = "The gap differs between the values of a control. To see where, name that column as the segment."
        yield Step("See where", Notice(text, "segment"), "data", 0)


def _shareable_parts(audit: Audited, parts: pd.DataFrame) -> pd.DataFrame:
    """Withhold small cells of `explained`. A part counts its gap's people; the unmatched part counts its own rows.

    The parts add up to the raw gap less the controlled one, so a small stratum has them rounded as that gap is.
    """
    keys, gaps = ["attribute", "group", "reference"], audit.controlled
    sizes = gaps[keys].assign(
        people=headcount(audit, gaps), has_few=has_few_unmatched(audit, gaps), step=small_stratum_step(gaps)
    )
    sizes = parts[keys].merge(sizes.drop_duplicates(keys), "left").set_axis(parts.index)
    step = np.minimum(sizes.step, (parts.high - parts.low) / 3)
    parts = parts.assign(**{name: round_within(parts[name], step) for name in ("value", "low", "high")})
    return without_small_cells(audit, parts, sizes.people.mask(sizes.has_few & (parts.control == UNMATCHED), 1))


ANALYSES = {
    "controls": Analysis(
        controlled,
        (GROUPS, Need(lambda audit: audit.settings.control, "This needs a control column.")),
        after_decisions,
        ("control",),
        columns=lambda settings: settings.control,
        check=_check,
        findings=controlled_findings,
        sections={"controls": Section("Like with like", "controlled", by_attribute("controlled", control_blocks))},
        tabs=(Tab("Like with like", 20, "controlled", control_blocks, "control_blocks"),),
        remarks=_remarks,
        steps=_steps,
        picture=picture,
        disclosure={"explained": _shareable_parts},
    )
}
