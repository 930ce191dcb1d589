"""Whether a gap remains among comparable people, in the few words that page one has."""

from ...disparity.findings import alike
from ...disparity.sentences import standing
from ...disparity.verdicts import SEVERITY, UNEVEN, is_sure
from ...results.findings import Finding
from ...results.words import ANSWER_WORDS, fullest, joined, opened, within
from ...stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, NOT_APPLICABLE
from ..base import Audited
from .findings import (
    OUTCOMES,
    blanks_may_explain,
    counterpart,
    gap_noun,
    has_figures,
    is_overall,
    oriented_text,
    raw_findings,
    raw_text,
    unmatched,
)

_MANY = 0.1  # A share of a group.


def has_graver_median(audit: Audited) -> bool:
    """A median has a finding only where it says something graver than its mean, or the opposite."""
    return any(finding.metric == "median" for finding in audit.verdicts)


def _wordings(audit: Audited, finding: Finding) -> list[str]:
    """Sentences on one controlled gap, from the fullest to the briefest."""
    row, words, noun = finding.row, audit.words, gap_noun(finding.row)
    between = words.between(finding.attribute, row["group"], row["reference"])
    reading = "within the tolerance" if finding.verdict == CLEAR else finding.reading[2:].lower()
    brief = f"Like with like, one {noun} is {reading}."
    if not has_figures(finding):
        return [finding.claim, f"Like with like, the {noun} {between} is {reading}.", brief]
    size = oriented_text(row, row, row["gap"], "gap")
    group, reference = (words.who(finding.attribute, row[side], side == "reference") for side in ("group", "reference"))
    if not is_sure(row):
        gap = f"the {noun} {between} is {size}"
    elif row["measure"] == "mean":
        side = "lower" if row["gap"] < 0 else "higher"
        gap = f"{words.amount} was on average {size} {side} for {group} than for {reference}"
    elif words.is_negated(row["class"]):
        share = f"the share {words.relative} {words.decided(row['class'])}"
        gap = f"{share} was {size} {'lower' if row['gap'] < 0 else 'higher'} for {group} than for {reference}"
    else:
        often = f"{'less' if row['gap'] < 0 else 'more'} often than {reference}"
        gap = f"{group} {words.decided(row['class'])} {often}, by {size}"
    stands = standing(row) if row["decided_by"] == "gap" else f"{standing(row, 'beyond')} as a ratio"
    if "doubt" in row:
        stands = "an average that hides gaps above the tolerance" if row["doubt"] == UNEVEN else "which is not sure"
    openings = [*(opened(alike(audit.voice, row, most)) for most in (4, 2, 0)), "Like with like"]
    return [
        *(f"{opening}, {gap}, {stands}." for opening in openings),
        f"Like with like, the {noun} {between} is {reading}.",
        f"Like with like, one {noun} is {size}, {stands}.",
        brief,
    ]


def _graver(audit: Audited, told: Finding, findings: list[Finding]) -> str:
    """What the controlled `findings`, gravest first, add, where the one that is `told` is calmer than they are."""
    gravest = findings[0]
    if told.verdict != FLAGGED and gravest.verdict == FLAGGED:
        row, words = gravest.row, audit.words
        if row["challenger"]:
            return "But with the challenger, a gap is flagged."
        where = words.where(row["by"], row["segment"]) if "segment" in row else ""
        which = where or words.between(gravest.attribute, row["group"], row["reference"])
        return fullest(12, f"But a gap is flagged {which}.", "But another gap is flagged.")
    if told.verdict in (CLEAR, NOT_APPLICABLE) and gravest.verdict == INCONCLUSIVE:
        return "Other gaps are inconclusive."
    if told.verdict == CLEAR and any(other.verdict == NOT_APPLICABLE for other in findings):
        return "Some groups could not be compared."
    return ""


def _left_out(audit: Audited, told: Finding, overall: list[Finding]) -> str:
    """A sentence on the groups in which many have nobody comparable, so that the gaps are not about them.

    These are the pair that is `told`, and any group that is clear against the reference.
    """
    sides = [(share, told.attribute, name) for name, _, share in unmatched(told.row)]
    for other in overall:
        base = other.row["base"]
        has_base = base in (other.row["group"], other.row["reference"])
        if has_base and other.verdict == CLEAR and other.attribute in audit.settings.protected:
            sides += [(share, other.attribute, name) for name, _, share in unmatched(other.row) if name != base]
    largest = {(column, name): min(share, 0.99) for share, column, name in sorted(sides) if share >= _MANY}
    if not (many := sorted(largest, key=largest.__getitem__, reverse=True)):
        return ""
    parts = [f"{largest[who]:.0%} of {audit.words.who(*who)}" for who in many]
    others = ", and others," if len(many) > 1 else ""
    subjects = joined(parts, len(parts)), parts[0] + others, f"{largest[many[0]]:.0%} of one group{others}"
    why = "were left out" if "control_blanks" in audit.tables else "had nobody comparable"
    return fullest(11, *(f"{subject} {why}." for subject in subjects))


def _uncompared(audit: Audited, finding: Finding, findings: list[Finding], room: int) -> str:
    """The answer where the lead finding's two groups have nobody alike."""
    row = finding.row
    pair = audit.words.between(finding.attribute, row["group"], row["reference"]).removeprefix("between ")
    others = _graver(audit, finding, findings).removeprefix("But ")
    if not others and findings[0].verdict == CLEAR:
        others = "The gaps that could be measured are within the tolerance."
    ending = "could not be compared like with like"
    wordings = f"{pair} {ending}: too few of them are alike.", f"{pair} {ending}.", f"two groups {ending}."
    return fullest(room, *(f"{opened(wording)} {opened(others)}".strip() for wording in wordings))


def answer(audit: Audited) -> str:
    """Page one's answer: the controlled gap of the lead finding's two groups, unless another is graver.

    Whatever would make a calm figure misleading is always said, and the figure is worded more briefly to make room.
    """
    controlled = set(audit.current["controls"].findings)
    findings = [finding for finding in audit.verdicts if finding in controlled and "measure" in finding.row]
    if not (overall := [finding for finding in findings if is_overall(finding.row)]):
        return "No two groups could be compared like with like."
    median = "The median was not compared like with like." if has_graver_median(audit) else ""
    room, lead = ANSWER_WORDS - len(median.split()), audit.verdicts[0]
    finding = counterpart(audit, lead) if "measure" in lead.row else None
    if not (finding and (lead.row["measure"] in OUTCOMES or finding.verdict == NOT_APPLICABLE)):
        finding = next(filter(None, (counterpart(audit, raw) for raw in raw_findings(audit))), overall[0])
    if finding.verdict == NOT_APPLICABLE:
        return f"{_uncompared(audit, finding, findings, room)} {median}".strip()
    is_graver = SEVERITY[overall[0].verdict] < SEVERITY[finding.verdict] and not overall[0].too_few
    if is_graver and (overall[0].verdict == FLAGGED or not has_figures(finding)):
        finding = overall[0]
    graver = f"{_left_out(audit, finding, overall)} {_graver(audit, finding, findings)}".strip()
    text = fullest(room - len(graver.split()), *_wordings(audit, finding))
    ending = " ".join(filter(None, [graver, median]))
    is_alone = has_figures(finding) and not ending  # Or the raw gap would seem to belong to the ending.
    tells_raw = is_alone and not blanks_may_explain(audit, finding.row)
    raw = f"Without the controls: {raw_text(finding.row)}." if tells_raw else ""
    return within(ANSWER_WORDS, text, ending, raw)
