"""The analysis of a challenger."""

from collections.abc import Iterator

from ..base import DECISIONS, GROUPS, Analysis, Audited, Need, Remark, Section, by_attribute
from ..groups.analysis import after_decisions
from .blocks import challenger_blocks, picture
from .findings import challenger_findings, comparison_sentences, name_of
from .measures import challenged

_METHOD = (
    "The challenger is compared with the audited model row by row, so rows on which they agree add no doubt. Where "
    "several pairs of groups may have the widest gap, the interval of its change holds for any of them. A verdict on "
    "the challenger is on its own gap."
)


def _remarks(audit: Audited) -> Iterator[Remark]:
    if "paired" in audit.tables:
        yield Remark("caveat", " ".join(comparison_sentences(audit)))
        yield Remark("method", _METHOD)
        if audit.tables.keys() & {"subgroups", "score_gaps", "hiring", "shifts"}:
            yield Remark(
                "limit", f"Only rates and gaps are measured for {name_of(audit)}. The rest is of the audited model."
            )


ANALYSES = {
    "challenger": Analysis(
        challenged,
        (GROUPS, DECISIONS, Need(lambda audit: audit.settings.challenger, "This needs a second model's column.")),
        after_decisions,
        ("challenger",),
        findings=challenger_findings,
        sections={
            "challenger": Section("The challenger", "paired", by_attribute("paired", challenger_blocks), "tried")
        },
        remarks=_remarks,
        picture=picture,
    )
}
