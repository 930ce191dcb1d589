"""The findings in plain sentences. Nothing here says "fair" or "compliant": the figures cannot show either."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..auditing import Audit
from ..errors import counted, listing
from ..results.figures import METRICS, VERDICTS, decimal, estimate, percent, points, shortened, signed_points
from .concepts import concept_sentence, plain_concepts
from .retraining import chosen_sentence
from .shifts import fitted_groups

KEY = (
    "Flagged: the whole 95% interval is beyond the tolerance. Clear: all of it is within. "
    "Inconclusive: there are too few rows to tell. Intervals are in brackets."
)


@dataclass(frozen=True)
class Finding:
    verdict: str
    about: str
    sentence: str


def headline(audit: Audit) -> str:
    if not audit.settings.protected:
        found = concept_sentence(audit) if "concepts" in audit.tables else ""
        return f"{found} No groups are compared, since no column is protected.".strip()
    counts = audit.findings.verdict.value_counts()
    flagged, unsettled, clear = (int(counts.get(verdict, 0)) for verdict in ("flagged", "inconclusive", "clear"))
    checks = counted(flagged + unsettled + clear, "check")
    if flagged:
        where = listing(audit.findings.query("verdict == 'flagged'").attribute.unique(), 3, quote=False)
        return f"Groups differ by more than the tolerance: {flagged:,} of {checks} flagged, on {where}."
    if unsettled:
        return f"There is not enough evidence either way: {unsettled:,} of {checks} inconclusive, and none flagged."
    return f"No difference goes beyond the tolerance: {checks} clear." if clear else "No check could be computed."


def leading(audit: Audit) -> list[Finding]:
    """The largest finding for each attribute and criterion."""
    if (findings := audit.findings).empty:
        return []
    alike = findings.groupby(["attribute", "metric", "verdict"]).verdict.transform("size") - 1
    return [
        Finding(
            row["verdict"],
            f"{METRICS[row['metric']]}, by {shortened(row['attribute'])}",
            _sentence(audit, row)
            + (f" {counted(row['alike'], 'more check')} of this kind had the same verdict." if row["alike"] else ""),
        )
        for row in findings.assign(alike=alike).drop_duplicates(["attribute", "metric"]).to_dict("records")
    ]


def _sentence(audit: Audit, row: dict[str, Any]) -> str:
    row = {key: shortened(value) if isinstance(value, str) else value for key, value in row.items()}
    if pd.isna(row["value"]):
        if row["metric"] == "shift":
            return f"{row['source']} cannot be compared with {row['target']}."
        if row["metric"] == "impact_ratio":
            return "The group to compare with has no favourable outcomes, so there is no ratio."
        return "Fewer than two groups have the rows that this rate needs."
    text = _shift(audit, row) if row["metric"] == "shift" else _gap(audit, row)
    if row["verdict"] == "inconclusive" and pd.notna(row["rows_needed"]):
        text += f" About {row['rows_needed']:,.0f} rows like these would settle it."
    return text


def _gap(audit: Audit, row: dict[str, Any]) -> str:
    def group(end: str) -> str:
        return f"{percent(row[f'{end}_rate'])} for '{shortened(row[f'{end}_group'])}'"

    decision = f"'{row['class']}'"
    rate = {
        "selection_rate": f"The share given the decision {decision}",
        "tpr": f"Where the true outcome is {decision}, the share given that decision",
        "fpr": f"Where the true outcome is not {decision}, the share wrongly given that decision",
        "favourable_rate": f"The share {'spared' if audit.settings.adverse else 'given'} the decision {decision}",
    }[row["basis"]]
    size = (
        f"a ratio of {estimate(row, decimal)}"
        if row["metric"] == "impact_ratio"
        else f"a gap of {estimate(row, points)} points"
    )
    text = f"{rate} is {group('lowest')} and {group('highest')}: {size}."
    ends = [
        (row[f"{low}_group"], row[f"{high}_group"])
        for low, high in (("lowest", "highest"), ("firmest_lower", "firmest_higher"))
    ]
    if row["verdict"] == "flagged" and ends[0] != ends[1]:
        text += f" The firmest evidence is {group('firmest_lower')} against {group('firmest_higher')}."
    return text


def _shift(audit: Audit, row: dict[str, Any]) -> str:
    model = audit.model.iloc[0]
    whose = f"the stand-in model's ({percent(model.value)} agreement)" if model.kind == "stand-in" else "the model's"
    held = list(audit.held_fixed.column)
    how = f"with {listing(held, 3, quote=False)} held fixed" if held else "with all that differs between them"
    return (
        f"Moving rows from '{row['source']}' to '{row['target']}', {how}, changes {whose} probability of "
        f"'{row['class']}' by {estimate(row, signed_points)} points."
    )


def unassessed(audit: Audit) -> list[str]:
    """What this audit could not judge, and why."""
    if not audit.settings.protected:
        return ["Whether groups are treated differently: no column is protected."]
    gaps, reasons = audit.gaps, []
    if not audit.settings.label:
        reasons.append("Error rates (equal opportunity, equalized odds): the table has no true labels.")
    if not audit.settings.has_input:
        reasons.append("Why groups differ (counterfactuals, proxies): the model's input was not given.")
    elif audit.settings.skip_counterfactuals:
        reasons.append("Why groups differ (counterfactuals, proxies): these analyses were not asked for.")
    elif lacking := audit.lacks("shifts"):
        reasons.append(lacking)
    elif audit.has_run("shifts"):
        fitted = fitted_groups(audit)
        small = [
            group
            for name, groups in audit.outline.groups.items()
            for group in groups
            if group not in fitted.get(name, ())
        ]
        if small:
            reasons.append(f"Counterfactuals of {listing(small, 3)}: too few rows.")
        if warning := audit.model.warning.iloc[0]:
            reasons.append(warning)
        if audit.settings.anticausal and not audit.settings.label:
            reasons.append("Whether a shift is the group's or the true class's: without labels, it may be either.")
    if skipped := list(dict.fromkeys(group for groups in gaps.skipped for group in groups)):
        reasons.append(f"Some rates of {listing(skipped, 3)}: no row in the denominator.")
    if undefined := int((audit.findings.verdict == "not_applicable").sum()):
        reasons.append(f"{counted(undefined, 'check')} could not be computed.")
    if excluded := audit.rows["excluded"]:
        reasons.append(f"{counted(sum(excluded.values()))} left out: {listing(excluded, quote=False)}.")
    return reasons


def account(audit: Audit) -> str:
    rows = audit.rows
    return f"{counted(rows['read'])} read, {rows['used']:,} used, {rows['read'] - rows['used']:,} left out."


def decisions(audit: Audit) -> str:
    """Whose decisions the group figures describe."""
    settings = audit.settings
    if settings.prediction:
        return f"the decisions in '{settings.prediction}'"
    if settings.score:
        return f"the score '{settings.score}', positive at {settings.threshold:g} or above"
    return f"the held-out decisions of {audit.model.description.iloc[0]}"


def plain_summary(audit: Audit) -> str:
    """The summary for a terminal."""
    lines = [headline(audit), f"Audited: {decisions(audit)}. {account(audit)}", ""]
    for finding in leading(audit):
        lines += [f"{VERDICTS[finding.verdict][2:].upper()}  {finding.about}", f"    {finding.sentence}"]
    if "chosen" in audit.tables:
        lines += ["", chosen_sentence(audit)]
    if "concepts" in audit.tables:
        lines += ["", plain_concepts(audit)]
    lines += ["", KEY] if audit.settings.protected else [""]
    return "\n".join([*lines, *(f"Notice: {notice}" for notice in audit.notices)])
