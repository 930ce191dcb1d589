"""What the scorer's behaviour adds to every report."""

from collections.abc import Iterator

import pandas as pd

from ...disparity.findings import gap_findings
from ...disparity.table import pair_rows
from ...disparity.voice import Voice
from ...errors import counted
from ...models.external.prompted_scorer import ALL_REASONS
from ...results.blocks import Blocks, Listing, Text
from ...results.figures import VERDICTS, estimates, percent, points, whole
from ...results.findings import Finding
from ...results.result import Result
from ...results.words import opened
from ..base import Analysis, Audited, Need, Remark, Section, Tab
from .measures import agreement, scorer_result

_CLOSE_AGREEMENT = 0.99


def _findings(audit: Audited, result: Result) -> Iterator[Finding]:
    voice = Voice(audit.words, result.tables["scorer"].description.iloc[0])
    return gap_findings(voice, pair_rows(result.tables.get("comparisons")))


def _remarks(audit: Audited) -> Iterator[Remark]:
    if "scorer" not in audit.tables:
        return
    row, settings = audit.tables["scorer"].iloc[0], audit.settings
    yield Remark("fact", f"{row.description}, asked about {counted(row.inputs, 'input')}; {row.rule}", "Scorer")
    yield Remark("record", row.fingerprint, "SHA-256 of the scorer's answers")
    if row.agreement_n:
        yield Remark("caveat" if row.agreement < _CLOSE_AGREEMENT else "fact", agreement(row, settings), "Agreement")
    for name, what in {"agreement": "recorded decisions", "accuracy": "true outcomes"}.items():
        if row[f"{name}_high"] < row[f"{name}_chance"]:
            text = (
                f"The model matches the {what} less often than chance would ({percent(row[name])} against "
                f"{percent(row[f'{name}_chance'])}). If its classes are the wrong way round, so is every figure here."
            )
            yield Remark("caveat", text)
    if row.noise and "placebo" not in audit.tables:
        yield Remark(
            "caveat",
            f"The model answers differently when asked twice: by about {points(row.noise)} points, and with another "
            f"decision in {row.unsteady:,} of {row.twice:,}. The figures include that noise.",
        )


def _unchecked_answers(audit: Audited) -> list[str]:
    """Why no gate passes on answers that were kept from an earlier run."""
    if not (count := int(audit.tables.get("scorer", {}).get("unchecked", [0])[0])):
        return []
    return [f"{counted(count, 'answer')} kept from an earlier run went unchecked (audit again with fail_on set)"]


def _has_refusals(audit: Audited) -> bool:
    return "refusals" in audit.tables and bool(audit.refusals.k.any())


def refusal_blocks(audit: Audited, _: bool = False) -> Blocks:
    if not _has_refusals(audit):
        return
    rows = audit.tables["refusals"]
    shown = {
        "Group": [audit.words.name(*who) for who in zip(rows.attribute, rows.group, strict=True)],
        "No answer": rows.k.map(whole) + " of " + rows.n.map(whole),
        "Share": estimates(rows),
    }
    if "edit" in rows:
        shown = {"Edit": rows.edit.fillna("None")} | shown
    reasons = (why for why in ALL_REASONS if why in rows and rows[why].any())
    shown |= {opened(why.replace("_", " ")): rows[why].map(whole) for why in reasons}
    shown["Verdict"] = rows.verdict.map(VERDICTS)
    yield Text("note", "No answer is ever filled in, so the model's rates are over the rows that it answered.")
    yield Listing("refusals", pd.DataFrame(shown), rows)


ANALYSES = {
    "scorer": Analysis(
        scorer_result,
        (Need(lambda audit: audit.settings.has_scorer, "This needs your model, as a scorer."),),
        findings=_findings,
        sections={"refusals": Section("Rows that the model did not answer", "refusals", refusal_blocks)},
        tabs=(Tab("No answer", 130, _has_refusals, refusal_blocks, by=()),),
        objections=_unchecked_answers,
        called="your model's answers",
        remarks=_remarks,
    )
}
