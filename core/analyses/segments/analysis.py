"""The analysis of segments and periods."""

from collections.abc import Callable, Iterator

from ...disparity.left_out import NOTABLE_SHARE, of_segments, reports_blanks
from ...errors import counted
from ...results.blocks import Blocks
from ...results.figures import shortened
from ...results.result import select
from ...stats.intervals import CLEAR
from ..base import GROUPS, Analysis, Audited, Need, Remark, Section, Tab, after_decisions, by_attribute
from ..controls.findings import overturning
from .answers import segment_answer, trend_answer
from .blocks import picture, segment_blocks
from .disclosure import DISCLOSURE
from .findings import segment_findings, simpsons_paradox
from .measures import refuse_too_many, segmented

_METHOD = (
    "Within segments and periods, the intervals of gaps hold together over all of one column's values (Bonferroni). "
    "Each has its gravest pairs of groups as findings. A trend is a line through the periods' gaps, weighted by their "
    "rows."
)


def _remarks(audit: Audited) -> Iterator[Remark]:
    settings, tables = audit.settings, audit.tables
    if "segment_groups" not in tables:
        return
    gravest, is_answered = audit.verdicts[0], bool(overturning(audit))
    lead = None if gravest.verdict == CLEAR or gravest.too_few else gravest  # A calm headline is about no pair.
    for name, by in {"Segments": settings.segment, "Periods": settings.time}.items():
        if not by:
            continue
        reply = simpsons_paradox(audit, by, lead)
        if reply and reply[1] and not is_answered:
            yield Remark("yet", reply[0])
            is_answered = True
        elif reply:
            yield Remark("caveat", reply[0])
        if name == "Periods":
            first, last = (shortened(period, 30) for period in select(audit.segments, by=by).segment.iloc[[0, -1]])
            yield Remark("scope", f"({first})" if first == last else f"({first} to {last})")
            yield Remark("answer", trend_answer(audit), "Trend")
        else:
            yield Remark("answer", segment_answer(audit, by), name)
        sizes = select(audit.segments, by=by).rows
        yield Remark("fact", f"{len(sizes):,}, by '{shortened(by)}'", name)
        if (blank := audit.outline.used - int(sizes.sum())) > 0:
            yield Remark("fact", f"it is blank in {counted(blank)}, which count only overall", name)
            if blank >= NOTABLE_SHARE * audit.outline.used and not reports_blanks(audit.verdicts, of_segments(by)):
                yield Remark("unassessed", f"{name} for {counted(blank)} with no '{shortened(by)}'.")
    yield Remark("method", _METHOD)
    if tables.keys() & {"shifts", "edits", "subgroups", "sweep"}:
        yield Remark(
            "limit",
            "Segments and periods have their own rates, amounts, calibration, AUC, controls and challenger. "
            "Subgroups, edits, counterfactuals and fixes are over all rows together.",
        )


def _blocks(role: str) -> Callable[[Audited, str], Blocks]:
    def blocks(audit: Audited, attribute: str) -> Blocks:
        if by := getattr(audit.settings, role):
            yield from segment_blocks(audit, attribute, by)

    return blocks


def _tab(title: str, order: int, role: str) -> Tab:
    def when(audit: Audited) -> object:
        return getattr(audit.settings, role) and "segment_groups" in audit.tables

    return Tab(title, order, when, _blocks(role), "segment_blocks")


ANALYSES = {
    "segments": Analysis(
        segmented,
        (GROUPS, Need(lambda audit: audit.settings.segment or audit.settings.time, "This needs a segment or a time.")),
        after_decisions,
        ("segment", "time"),
        prepare=refuse_too_many,
        findings=segment_findings,
        sections={
            "segments": Section(
                "Within each segment", "segment_groups", by_attribute("segment_groups", _blocks("segment"))
            ),
            "periods": Section("Over time", "trends", by_attribute("segment_groups", _blocks("time"))),
        },
        tabs=(_tab("Segments", 30, "segment"), _tab("Over time", 40, "time")),
        remarks=_remarks,
        picture=picture,
        disclosure=DISCLOSURE,
    )
}
