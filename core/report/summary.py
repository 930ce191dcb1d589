"""The first thing that is read. Nothing here says "fair" or "compliant": the figures cannot show either."""

from ..analyses.base import Audited, Remark, omitted_groups
from ..disparity.left_out import NOTABLE_SHARE
from ..disparity.metrics import METRICS
from ..errors import CAVEAT, Notice, counted, listing
from ..results.blocks import Block, Notices, Step, Summary
from ..results.charts import Chart
from ..results.figures import is_withheld, shortened
from ..results.findings import NO_VARIATION, Concern, Finding, tally
from ..results.glossary import KEY
from ..results.judgement import Opening
from ..results.words import joined
from ..stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, NOT_APPLICABLE
from .scorecard import scorecard

_STEPS, _UNMEASURED = 4, 3
_ERROR_RATES = {name for name, metric in METRICS.items() if metric.is_rate and metric.concern == Concern.ERRORS}
_SELECTION = {name for name, metric in METRICS.items() if metric.family == "selection"}


def remarks(audit: Audited, *places: str) -> list[Remark]:
    """What the analyses have to say in these places, the first place's first."""
    collected = [remark for analysis in audit.analyses.values() for remark in analysis.remarks(audit)]
    collected = [Remark("but", unfinished(audit)), *collected] if audit.not_run else collected
    return [remark for place in places for remark in collected if remark.place == place]


def unfinished(audit: Audited) -> str:
    called = []
    for name in audit.not_run:
        title = next((section.title for section in audit.analyses[name].sections.values()), name)
        called.append(audit.analyses[name].called or (title if title[1].isupper() else title[0].lower() + title[1:]))
    return f"The audit did not finish, and may have missed a gap. Not run: {'; '.join(called)}."


def opening(audit: Audited) -> Opening:
    """The headline and its support: as they were saved, or else worded from the findings."""
    chosen, saved = audit.report.get("lead") or "", audit.judgement and audit.judgement.opening
    if saved and saved.chosen == chosen:
        return saved
    findings = audit.verdicts
    headline, support, lead = _worded(audit, findings)
    return Opening(headline, support, findings.index(lead) if lead else None, chosen)


def _worded(audit: Audited, findings: list[Finding]) -> tuple[str, str, Finding | None]:
    """The headline, the words that support it, and the finding that they are about. None is calmer than the gravest."""
    if not (audit.settings.protected or findings):
        texts = [remark.text for remark in remarks(audit, "headline")]
        return " ".join([*texts, "No groups are compared, since no column is protected."]), "", None
    measured = [finding for finding in findings if finding.verdict != NOT_APPLICABLE]
    void = next((finding for finding in findings if finding.metric == NO_VARIATION), None)
    if void and not (measured and measured[0].verdict == FLAGGED):
        what = audit.words.amount if audit.settings.is_continuous else "the decisions"
        return f"Nothing could be measured in {what}. {void.claim}", "", None
    if not measured:
        return "Nothing could be measured." if findings else "The groups have not been compared yet.", "", None
    lead, yet = measured[0], "".join(f" {remark.text}" for remark in remarks(audit, "yet"))
    support = f"For the groups as they are, {lead.support[:1].lower()}{lead.support[1:]}" if yet else lead.support
    if lead.verdict == FLAGGED:
        return _framing(lead, measured) + lead.claim + yet, support, lead
    if lead.verdict == INCONCLUSIVE and not lead.too_few:
        return f"These rows cannot rule out a gap beyond the tolerance. {lead.claim}{yet}", support, lead
    if not (clear := [finding for finding in measured if finding.verdict == CLEAR]):
        return "There are too few rows to judge any group.", f"For what it is worth: {lead.sentence}", lead
    shown = [finding for finding in clear if not is_withheld(finding.row)]
    widest = max(shown, key=lambda finding: finding.size, default=clear[0])
    label = "The widest" if shown == clear else "The widest that is not withheld" if shown else ""
    label = label if label and not _has_wider_pair(audit, widest) else "For example"
    if lead is not widest and lead in clear and lead.id == audit.report.get("lead"):
        widest, label = lead, "For example"
    headline = "No group is worse off than another by more than the tolerance."
    if not audit.settings.protected:
        headline = "No edit moves the model's answers by more than the tolerance, on average."
    if len(clear) < len(findings) or audit.not_run:
        headline = "Not everything could be measured or judged. Where it could, n" + headline[1:]
    elif omitted_groups(audit.tables):
        headline = "Groups under 2% were left out. Among the others, n" + headline[1:]
    if "blank_gaps" in audit.tables:
        headline += " But a gap is beyond it among the rows that one check leaves out."
    headline += "".join(f" But {text[0].lower()}{text[1:]}" for _, text, *_ in remarks(audit, "but"))
    return headline, f"{label}: {widest.sentence}", widest


def _has_wider_pair(audit: Audited, finding: Finding) -> bool:
    """Findings quote only some pairs, so the widest of them need not be the widest of all."""
    if (pairs := audit.tables.get("comparisons")) is None:
        return False
    gaps = pairs[(pairs.metric == pairs.measure) & (pairs.verdict == CLEAR)]
    sizes = gaps.value.abs() / gaps.reindex(columns=["scale"]).scale.fillna(1)
    return bool((sizes > finding.size * (1 + 1e-9)).any())


def _framing(lead: Finding, findings: list[Finding]) -> str:
    """Where true outcomes are known, errors come first, even when only the selection is flagged."""
    errors = {finding.verdict for finding in findings if finding.row.get("measure") in _ERROR_RATES}
    if lead.row.get("measure") not in _SELECTION or lead.within or errors != {CLEAR}:
        return ""
    return "Error rates are within the tolerance, but the decisions themselves differ. "


def headline(audit: Audited) -> str:
    return opening(audit).headline


def _scope(audit: Audited, phrases: list[str]) -> str:
    """What was audited, on whom and when, with no file's name."""
    settings, words, tool = audit.settings, audit.words, audit.report.get("tool")
    what = audit.subject_in_brief + (f" ({shortened(tool, 80)})" if tool else "")
    used = audit.outline.used
    if settings.frequency_weights:  # A row stands for several.
        used = round(audit.outline.size * used / audit.outline.account["read"])
    rows = counted(used, "text") if settings.text and not settings.call_rows else words.count(used)
    whom = " ".join([rows, *phrases])
    columns = joined([shortened(name, 30) for name in settings.protected])
    is_dated = str(audit.report.get("dated", audit.outline.made)) == audit.outline.made
    when = "" if is_dated else f" It was run on {audit.outline.made}."
    return f"This is an audit of {what}, for {whom}{f', by {columns}' if columns else ''}.{when}"


def account(audit: Audited) -> str:
    rows = audit.outline.account
    return f"{rows['read']:,} read, {rows['used']:,} used, {rows['read'] - rows['used']:,} left out"


def _facts(audit: Audited, named: list[tuple[str, str]]) -> dict[str, str]:
    """How it was measured, by subject."""
    sheet = f", sheet '{shortened(audit.settings.sheet)}'" if audit.settings.sheet else ""
    listed = {
        "Audited": f"{shortened(audit.outline.name)}{sheet}: {shortened(audit.subject, 200)}",
        "Rows": account(audit),
    }
    for name, text in named:
        listed[name] = f"{listed[name]}; {text}" if name in listed else text
    return listed | ({"All findings": f"{counts}. {KEY}"} if (counts := tally(audit.verdicts)) else {})


def summary(audit: Audited) -> Summary:
    findings, rows = audit.verdicts, audit.outline.account
    headline, support, position, _ = opening(audit)
    lead = None if position is None else findings[position]
    lines: dict[str, list[str]] = {
        "scope": [],
        "opening": [],
        "caveat": audit.judged_again,
        "unassessed": [],
        "fix": [],
    }
    named: dict[str, list[tuple[str, str]]] = {"answer": [], "fact": []}
    if left_out := rows["read"] - rows["used"]:
        text = f"{counted(left_out)} of {rows['read']:,} left out: {listing(rows['excluded'], quote=False)}."
        lines["caveat" if left_out >= NOTABLE_SHARE * rows["read"] else "unassessed"].append(text)
    lines["caveat"] = [*lines["caveat"], *(text for text in audit.outline.notices if Notice.of(text).code == CAVEAT)]
    for place, text, name in remarks(audit, "yet", "but", *named, *lines):
        if place in named:
            named[place].append((name, text))
        elif place in lines:
            lines[place].append(text)
        elif text[1:] not in headline:  # A saved headline is only text, by its release's rules.
            lines["caveat"].append(text)
    undefined = [
        finding.claim for finding in findings if finding.verdict == NOT_APPLICABLE and finding.claim not in headline
    ]
    undefined = list(dict.fromkeys(undefined))
    if len(undefined) > _UNMEASURED:
        undefined[_UNMEASURED - 1 :] = [f"{len(undefined) - _UNMEASURED + 1:,} more checks could not be computed."]
    lines["unassessed" if lead and lead.verdict == FLAGGED else "caveat"] += undefined
    return Summary(
        scope=_scope(audit, lines["scope"]),
        opening=lines["opening"],
        headline=headline,
        support=support,
        lead=lead,
        picture=_picture(audit, lead),
        scorecard=scorecard(audit, lead),
        answers=named["answer"],
        caveats=lines["caveat"],
        unassessed=lines["unassessed"],
        steps=_steps(audit),
        facts=_facts(audit, named["fact"]),
        fix=lines["fix"],
    )


def _picture(audit: Audited, lead: Finding | None) -> Chart | None:
    owners = (name for name, result in audit.current.items() if lead in result.findings)
    return next((audit.analyses[name].picture(audit, lead) for name in owners if lead), None)


def _steps(audit: Audited) -> list[Step]:
    """Finding out why comes before a fix, and both before the rest."""
    steps = [step for analysis in audit.analyses.values() for step in analysis.steps(audit)]
    return sorted(steps, key=lambda step: step.order)[:_STEPS]


def brief(audit: Audited) -> list[Block]:
    """What a terminal or a notebook shows."""
    blocks = [block for analysis in audit.analyses.values() for block in analysis.brief(audit)]
    return [summary(audit), *blocks, Notices(audit.notices)]
