"""The analysis of amounts."""

from collections.abc import Iterator

import pandas as pd

from ...errors import Notice
from ...results.blocks import Step
from ...results.figures import shortened
from ...results.findings import Finding
from ...results.result import Result, select
from ...results.words import joined
from ...stats.intervals import CLEAR, FLAGGED, NOT_APPLICABLE
from ..base import GROUPS, Analysis, Audited, Need, Remark, Section, by_attribute
from .blocks import amount_blocks, picture
from .disclosure import DISCLOSURE
from .measures import amounts
from .sentences import amount_finding

_METHOD = (
    "Amounts are compared by their means, with Welch's intervals, widened on the side of a long tail. Those of the "
    "gaps hold together for all pairs of groups (Bonferroni). Medians have Woodruff's intervals. The tolerance is a "
    "share of the reference's mean or, for a score or a signed amount, of two standard deviations."
)
_LIMIT = "A verdict compares an interval with a tolerance that the auditor chose. It is not a legal conclusion."


def _findings(audit: Audited, result: Result) -> Iterator[Finding]:
    if not audit.settings.is_continuous:
        return
    gaps, medians = result.tables["amount_gaps"], select(result.tables["amounts"], metric="median")
    middle = dict(zip(zip(medians.attribute, medians.group, strict=True), medians.value, strict=True))
    for row in gaps.to_dict("records"):
        both = middle[row["attribute"], row["group"]], middle[row["attribute"], row["reference"]]
        row |= dict(zip(("median", "reference_median"), both, strict=True)) if row["metric"] == "mean" else {}
        yield amount_finding(audit, row)
    for attribute in audit.outline.groups.keys() - set(gaps.get("attribute", ())):
        sentence = f"Fewer than two groups of {attribute} are left to compare."
        yield Finding(attribute, None, None, "mean", NOT_APPLICABLE, sentence, audit.subject)


def _remarks(audit: Audited) -> Iterator[Remark]:
    settings = audit.settings
    if "amounts" not in audit.tables or not settings.is_continuous:
        return
    truth = f"; the true {'amount' if settings.amount else 'outcome'} is in '{shortened(settings.label)}'"
    outcome = f"a higher {audit.words.amount} {'harms' if settings.high_harms else 'helps'}"
    yield Remark("fact", outcome + truth * bool(settings.label), "Outcome")
    gaps = audit.tables.get("amount_gaps", pd.DataFrame()).to_dict("records")
    basis = "the reference's" if any(row["scaled_by"] == "mean" for row in gaps) else "two standard deviations"
    yield Remark("fact", f"gaps in the mean up to {100 * settings.gap_tolerance:g}% of {basis}", "Tolerances")
    for row in [
        own for own in gaps if own["verdict"] == CLEAR and max(own["low"], -own["high"]) > own["deviation"] / 3
    ][:1]:
        size = f"{abs(row['value']) / row['deviation']:.1f} standard deviations"
        yield Remark(
            "but", f"A gap by {row['attribute']} is {size}. If the amount has no true zero, audit it as a score."
        )
    if "amount_omitted" in audit.tables:
        names = [audit.words.name(*who) for who in audit.amount_omitted.to_numpy()]
        yield Remark("caveat", f"Left out at your request, being under 2%: {joined(names, 4)}.")
    if settings.amount and not settings.label:
        yield Remark(
            "unassessed", "Whether the amount is further from the truth in one group: no true amount is given."
        )
    if settings.score:
        yield Remark("unassessed", "Who is selected, and who suffers more errors: the score has no threshold.")
    yield from (Remark("method", _METHOD), Remark("limit", _LIMIT))


def _steps(audit: Audited) -> Iterator[Step]:
    if audit.settings.is_continuous and audit.settings.score:
        text = "Give the threshold at which the score is acted on, to audit the decisions too."
        yield Step("Set a threshold", Notice(text, "threshold"), "data", 3)
    if audit.settings.is_continuous and not any(one.verdict == FLAGGED for one in audit.verdicts):
        yield Step("Download the report", "Keep the report, and audit again when there are new rows.", "report", 6)


_HAS_AMOUNTS = Need(
    lambda audit: audit.settings.amount or audit.settings.score or audit.settings.has_scorer,
    "This needs an amount or a score.",
)
ANALYSES = {
    "amounts": Analysis(
        lambda evidence, settings, progress: amounts(evidence.rows, settings, progress),
        (GROUPS, _HAS_AMOUNTS),
        findings=_findings,
        sections={"amounts": Section("Amounts and scores by group", "amounts", by_attribute("amounts", amount_blocks))},
        remarks=_remarks,
        steps=_steps,
        picture=picture,
        disclosure=DISCLOSURE,
    )
}
