"""The analysis of stages."""

from collections.abc import Iterator

from ...disparity.findings import gap_findings
from ...disparity.left_out import uneven_blanks
from ...disparity.sentences import stage_name
from ...disparity.table import pair_rows
from ...results.blocks import Step
from ...results.figures import shortened
from ...results.findings import Finding, unmeasured
from ...results.result import Result
from ...stats.intervals import FLAGGED
from ..base import GROUPS, Analysis, Audited, Need, Remark, Section, Tab, by_attribute, omitted_groups
from .blocks import overall_findings, picture, stage_answer, stage_blocks
from .measures import stages

_METHOD = (
    "A pass rate is among those who got a decision at the stage before. Its intervals hold together over all stages "
    "(Bonferroni). The share that reaches a stage is the product of the pass rates up to it (Kaplan and Meier)."
)
_LIMIT = (
    "Those who reach a stage were chosen by the ones before, so equal pass rates there need not mean equal treatment."
)
_OPEN = "Shares over all stages are projected, as if those who withdrew or are waiting fared as their group did."


def _findings(audit: Audited, result: Result) -> Iterator[Finding]:
    yield from gap_findings(audit.voice, pair_rows(result.tables.get("comparisons")))
    rows, omitted = result.tables["stages"], omitted_groups(audit.tables)
    for row in rows[rows.n == 0].drop_duplicates(["attribute", "group"]).itertuples():
        if (row.attribute, row.group) not in omitted:
            who = audit.words.members(row.attribute, row.group)
            sentence = (
                f"No {who} got a decision on '{shortened(row.stage, 30)}', so they were not compared from there on."
            )
            yield unmeasured(row.attribute, row.group, audit.subject, sentence)
    for stage, at in rows[rows.n + rows.open > 0].groupby("stage", sort=False):
        people = at.n + at.open
        blanks = at[["attribute", "group"]].assign(k=at.open, blank=at.open, weight=people, effective_n=people)
        what, records = f"waiting before '{shortened(stage, 30)}'", blanks.to_dict("records")
        yield from uneven_blanks(
            audit.voice, records, what, audit.settings.gap_tolerance, omitted, verb="withdrew or are"
        )


def _remarks(audit: Audited) -> Iterator[Remark]:
    if "stages" in audit.tables:
        yield from (Remark("answer", stage_answer(audit), "Stages"), Remark("method", _METHOD), Remark("limit", _LIMIT))
        if audit.outline.open_cases:
            yield Remark("caveat", _OPEN)
            yield Remark(
                "fact", f"{audit.outline.open_cases:,} withdrew or are still waiting, and have not failed", "Rows"
            )


def _steps(audit: Audited) -> Iterator[Step]:
    findings = overall_findings(audit) if "stages" in audit.tables else []
    for finding in (finding for finding in findings[:1] if finding.verdict == FLAGGED):
        text = f"To learn why, audit the decision on {stage_name(finding.row)} by itself, with what it rests on."
        yield Step("Audit that stage", text, "data", 1)


ANALYSES = {
    "stages": Analysis(
        stages,
        (GROUPS, Need(lambda audit: audit.settings.stages, "This needs the stages.")),
        findings=_findings,
        sections={"stages": Section("Stages", "stages", by_attribute("stages", stage_blocks))},
        tabs=(Tab("Stages", 5, "stages", stage_blocks, "stage_blocks"),),
        remarks=_remarks,
        steps=_steps,
        picture=picture,
    )
}
