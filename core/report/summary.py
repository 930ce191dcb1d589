"""The first thing that is read. Nothing here says "fair" or "compliant": the figures cannot show either."""

from collections import Counter
from dataclasses import replace

from ..analyses.base import Audited, Remark
from ..errors import counted, listing
from ..results.blocks import Block, Notices, Summary
from ..results.figures import shortened
from ..results.findings import GRAVEST_FIRST, Finding
from ..stats.intervals import NOT_APPLICABLE

_KEY = (
    "Flagged: the whole 95% interval is beyond the tolerance. Clear: all of it is within. "
    "Inconclusive: there are too few rows to tell. Intervals are in brackets."
)


def remarks(audit: Audited, *places: str) -> list[Remark]:
    """What the analyses have to say in these places, the first place's first."""
    found = [remark for analysis in audit.analyses.values() for remark in analysis.remarks(audit)]
    return [remark for place in places for remark in found if remark.place == place]


def headline(audit: Audited) -> str:
    if not audit.settings.protected:
        found = [remark.text for remark in remarks(audit, "headline")]
        return " ".join([*found, "No groups are compared, since no column is protected."])
    findings = audit.verdicts
    flagged, unsettled, clear, undefined = map(Counter(one.verdict for one in findings).__getitem__, GRAVEST_FIRST)
    checks = counted(flagged + unsettled + clear, "check")
    if flagged:
        where = listing(dict.fromkeys(one.attribute for one in findings[:flagged]), 3, quote=False)
        return f"Groups differ by more than the tolerance: {flagged:,} of {checks} flagged, on {where}."
    if unsettled:
        return f"There is not enough evidence either way: {unsettled:,} of {checks} inconclusive, and none flagged."
    if clear and undefined:
        return f"Not everything could be measured: {checks} clear, and {undefined:,} that could not be computed."
    return f"No difference goes beyond the tolerance: {checks} clear." if clear else "No check could be computed."


def account(audit: Audited) -> str:
    rows = audit.outline.account
    return f"{counted(rows['read'])} read, {rows['used']:,} used, {rows['read'] - rows['used']:,} left out."


def summary(audit: Audited) -> Summary:
    facts = {"Audited": f"{shortened(audit.outline.name)}: {shortened(audit.subject, 200)}", "Rows": account(audit)}
    findings, unassessed = audit.verdicts, []
    for place, text, name in remarks(audit, "fact", "unassessed"):
        if place == "fact":
            facts[name] = f"{facts[name]}; {text}" if name in facts else text
        else:
            unassessed.append(text)
    if undefined := sum(one.verdict == NOT_APPLICABLE for one in findings):
        unassessed.append(f"{counted(undefined, 'check')} could not be computed.")
    if excluded := audit.outline.excluded:
        unassessed.append(f"{counted(sum(excluded.values()))} left out: {listing(excluded, quote=False)}.")
    return Summary(headline(audit), facts, _leading(findings), _KEY, unassessed)


def _leading(findings: list[Finding]) -> list[Finding]:
    """The gravest finding for each attribute and criterion."""
    alike, leading = Counter((one.attribute, one.metric, one.verdict) for one in findings), {}
    for one in findings:
        if (key := (one.attribute, one.metric)) not in leading:
            more = alike[*key, one.verdict] - 1
            others = f" {counted(more, 'more check')} of this kind had the same verdict." if more else ""
            leading[key] = replace(one, sentence=one.sentence + others)
    return list(leading.values())


def brief(audit: Audited) -> list[Block]:
    """What a terminal shows."""
    own = [block for analysis in audit.analyses.values() for block in analysis.brief(audit)]
    return [summary(audit), *own, Notices(audit.notices)]
