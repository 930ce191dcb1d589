"""The analysis of a challenger."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...data.challenger import read_challenger
from ...disparity.left_out import NOTABLE_SHARE, OF_THE_CHALLENGER, reports_blanks
from ...models.evidence import Evidence
from ...progress import Progress
from ..base import DECISIONS, GROUPS, Analysis, Audited, Need, Remark, Section, Tab, after_decisions, by_attribute
from .answer import answer
from .blocks import challenger_blocks, picture
from .findings import challenger_findings
from .measures import challenged

_METHOD = (
    "The challenger is compared with the audited model row by row, so rows on which they agree add no doubt. Where "
    "several pairs of groups may have the widest gap, the interval of its change holds for any of them. The change in "
    "calibration, AUC or a controlled gap takes the two models as independent. A verdict on the challenger is on its "
    "own gap."
)


def _check(evidence: Evidence, _: Progress) -> None:
    if not evidence.settings.challenger:
        return
    rows = evidence.rows
    if evidence.as_read.prediction is None:  # The scorer will decide, and its scale is that of probabilities.
        rows = replace(rows, score=np.zeros(len(rows)))
    read_challenger(evidence.table, rows, evidence.decided.prediction, evidence.settings, [])


def _undecided(audit: Audited) -> Iterator[Remark]:
    """How many the challenger did not decide, if they are many and no finding says so."""
    if "paired_blanks" in audit.tables and not reports_blanks(audit.verdicts, OF_THE_CHALLENGER):
        sums = audit.paired_blanks.groupby("attribute")[["k", "blank", "weight"]].sum()
        if (sums.blank >= NOTABLE_SHARE * sums.weight).any():
            yield Remark("unassessed", f"The challenger, for {audit.words.count(sums.k.max())} that it left blank.")


def _remarks(audit: Audited) -> Iterator[Remark]:
    if "paired" in audit.tables:
        yield Remark("answer", answer(audit), "Challenger")
        yield from _undecided(audit)
        yield Remark("method", _METHOD)
        if audit.tables.keys() & {"subgroups", "hiring", "shifts"}:
            yield Remark(
                "limit",
                f"Subgroups, hiring tables and shifts are of the audited model, and not of {audit.voice.challenger}.",
            )


ANALYSES = {
    "challenger": Analysis(
        challenged,
        (GROUPS, DECISIONS, Need(lambda audit: audit.settings.challenger, "This needs a second model's column.")),
        after_decisions,
        ("challenger",),
        check=_check,
        findings=challenger_findings,
        sections={
            "challenger": Section("The challenger", "paired", by_attribute("paired", challenger_blocks), "tried")
        },
        tabs=(Tab("Challenger", 50, "paired", challenger_blocks, "challenger_blocks"),),
        remarks=_remarks,
        picture=picture,
    )
}
