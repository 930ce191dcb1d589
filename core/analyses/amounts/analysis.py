"""The analysis of amounts."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from ...disparity.findings import gap_findings
from ...disparity.left_out import blank_outcomes, unlike_unknowns
from ...disparity.table import pair_rows
from ...disparity.verdicts import Row, min_rows_for_mean
from ...errors import Notice
from ...results.blocks import Step
from ...results.figures import shortened
from ...results.findings import Finding
from ...results.result import Result, select
from ...results.words import joined
from ...stats.intervals import CLEAR, FLAGGED, NOT_APPLICABLE
from ..base import GROUPS, PLAIN_GROUPS, Analysis, Audited, Need, Remark, Section, Tab, by_attribute, omitted_groups
from .blocks import amount_blocks, picture
from .disclosure import DISCLOSURE
from .measures import amounts

_METHOD = (
    "Every two groups are compared by their means and, for an amount, their medians. Means have Welch's intervals, "
    "widened on the side of a long tail, and medians have Woodruff's. Those of the gaps hold together (Bonferroni). "
    "The tolerance is a share of the reference's mean or median or, for a score or a signed amount, of two standard "
    "deviations. With fewer than {:,} rows in a group, a rare tail may be missing, so an amount's mean is not clear."
)


def _findings(audit: Audited, result: Result) -> Iterator[Finding]:
    if not audit.settings.is_continuous:
        return
    rows = pair_rows(result.tables.get("comparisons"))
    medians = select(result.tables["amounts"], metric="median").set_index(["attribute", "group"]).value.to_dict()

    def with_medians(row: Row) -> Row:
        sides = {"median": row["group"], "reference_median": row["reference"]}
        return {**row, **{name: medians[row["attribute"], group] for name, group in sides.items()}}

    yield from gap_findings(audit.voice, (with_medians(row) if row["measure"] == "mean" else row for row in rows))
    yield from blank_outcomes(audit.voice, audit.settings, audit.settings.gap_tolerance, omitted_groups(result.tables))
    for row in result.tables.get("amount_unknown", pd.DataFrame()).itertuples():
        how = f"{audit.words.amount} was on average {row.side} than for the rest"
        yield unlike_unknowns(audit.voice, row.attribute, row.n, how)
    for attribute in sorted(audit.outline.groups.keys() - {row["attribute"] for row in rows}):
        sentence = f"Fewer than two groups of {attribute} are left to compare."
        yield Finding(attribute, None, None, "mean", NOT_APPLICABLE, sentence, audit.subject)


def _remarks(audit: Audited) -> Iterator[Remark]:
    settings = audit.settings
    if "amounts" not in audit.tables or not settings.is_continuous:
        return
    outcome = f"it {'harms' if settings.high_harms else 'helps'} a person when {audit.words.amount} is higher"
    if settings.label:
        outcome += f"; the true {'amount' if settings.amount else 'outcome'} is in '{shortened(settings.label)}'"
    yield Remark("fact", outcome, "Outcome")
    gaps = audit.tables.get("amount_gaps", pd.DataFrame()).to_dict("records")
    levels = "mean and the median" if any(row["metric"] == "median" for row in gaps) else "mean"
    basis = "the reference's" if any(row["scaled_by"] != "spread" for row in gaps) else "two standard deviations"
    yield Remark("fact", f"gaps in the {levels} up to {100 * settings.gap_tolerance:g}% of {basis}", "Tolerances")
    large = (gap for gap in gaps if gap["verdict"] == CLEAR and max(gap["low"], -gap["high"]) > gap["deviation"] / 3)
    if row := next(large, None):
        size = f"{abs(row['value']) / row['deviation']:.1f} standard deviations"
        yield Remark("but", f"A gap by {row['attribute']} is {size}, which is large beside the spread of the amounts.")
        yield Remark(
            "limit", "If the amount has no true zero, a share of its mean is too wide a tolerance: audit it as a score."
        )
    if "amount_omitted" in audit.tables:
        names = [audit.words.name(*who) for who in omitted_groups(audit.tables)]
        yield Remark("caveat", f"Left out, being under 2%: {joined(names, 4)}.")
    if settings.amount and not settings.label:
        yield Remark("unassessed", "Errors by group: the true amounts are not known.")
    if settings.score:
        yield Remark("unassessed", "Selection and errors by group: the score has no threshold.")
    yield Remark("method", _METHOD.format(min_rows_for_mean(settings)))


def _steps(audit: Audited) -> Iterator[Step]:
    if audit.settings.is_continuous and audit.settings.score:
        text = "Give the threshold at which the score is acted on, to audit the decisions too."
        yield Step("Set a threshold", Notice(text, "threshold"), "data", 3)
    if audit.settings.is_continuous and not any(finding.verdict == FLAGGED for finding in audit.verdicts):
        yield Step("Download the report", "Keep the report, and audit again when there are new rows.", "report", 6)


def _tab(title: str, order: int, suits: Callable[[Any], object]) -> Tab:
    return Tab(
        title, order, lambda audit: "amounts" in audit.tables and suits(audit.settings), amount_blocks, "amount_blocks"
    )


_HAS_AMOUNTS = Need(
    lambda audit: audit.settings.amount or audit.settings.has_scores, "This needs an amount or a score."
)
ANALYSES = {
    "amounts": Analysis(
        lambda evidence, settings, progress: amounts(evidence.rows, settings, progress),
        (GROUPS, _HAS_AMOUNTS, PLAIN_GROUPS),
        findings=_findings,
        sections={"amounts": Section("Amounts and scores by group", "amounts", by_attribute("amounts", amount_blocks))},
        tabs=(
            _tab("Amounts", 0, lambda settings: settings.amount),
            _tab("Scores", 0, lambda settings: settings.is_continuous and not settings.amount),
            _tab("Scores", 100, lambda settings: not settings.is_continuous),
        ),
        remarks=_remarks,
        steps=_steps,
        picture=picture,
        disclosure=DISCLOSURE,
    )
}
