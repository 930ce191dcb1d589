"""What the group analyses add to the summary and the record: caveats, limits, and what to do next."""

from collections.abc import Iterator

import pandas as pd

from ...data.attributes import JOINER
from ...data.harms import BENEFIT, HARM, is_assumed_to_help
from ...disparity.verdicts import FEW, min_units
from ...errors import Notice, listing
from ...results.blocks import Step
from ...results.figures import decimal, percent, shortened
from ...results.findings import NO_VARIATION, UNMEASURED, Finding, ranked
from ...results.result import select
from ...results.words import ANSWER_WORDS, fullest, joined, opened, within
from ...stats.intervals import FLAGGED, INCONCLUSIVE, NOT_APPLICABLE
from ..base import Audited, Remark, omitted_groups
from .blocks import class_polarity

_METHODS = [
    "Every two groups are compared. Findings quote each group against a reference: the auditor's or else, for each "
    "rate, the largest of the groups that do at least as well as all together. They quote another pair where that "
    "shows a group to be worse off. A verdict is the gravest of the gap's and the ratios'. "
    f"A rate over fewer than {FEW} rows is too few to judge, unless the direction of its gap is sure.",
    "Rates have 95% Wilson intervals. Differences and ratios have hybrid score intervals, with exact limits for a rate "
    "that has fewer than ten rows on one side. A rate with no denominator is undefined, and gaps skip it.",
    "Intervals of gaps and ratios hold together for all pairs of groups, classes and rates of one attribute "
    "(Bonferroni). Each attribute is judged on its own.",
]
_HIRING = (
    "The hiring tables compare each group with the highest rate, as the law asks, so their ratios may differ from a "
    "finding's."
)
_UNITS = (
    "Rows that share a unit are one draw. Intervals are cluster-robust, with Student's t for the number of units, and "
    "groups that share units are compared in pairs. A unit stays on one side of every split. With fewer than {} units "
    "in a group, no gap is clear."
)
_TABLE_KEYS = ["segment", "basis", "class", "attribute"]
_DIRECTION_SETTINGS = ("low_is_positive", "adverse", "label", "blank", "unit")
"""A notice on one of these settings may reverse the findings, so it is shown beside them."""
_LIMITS = [
    "Selection rates can differ because outcomes do, and error rates are only as good as the labels. Where outcomes "
    "differ between groups, no useful classifier meets every criterion at once.",
]


def remarks(audit: Audited) -> Iterator[Remark]:
    settings, outline, words = audit.settings, audit.outline, audit.words
    yield Remark("fact", listing(outline.groups, 5, quote=False) or "none", "Protected")
    if outline.units:
        what = words.persons if outline.by_person else "sites or matched sets"
        yield Remark("fact", f"they belong to {outline.units:,} {what}, by '{shortened(settings.unit)}'", "Rows")
        if outline.by_person:
            yield Remark("scope", f"of {outline.units:,} {words.persons}")
        yield Remark("method", _UNITS.format(min_units(settings)))
    notices = [notice for notice in map(Notice.of, outline.notices) if notice.setting in _DIRECTION_SETTINGS]
    yield from (Remark("caveat", _without_advice(notice)) for notice in notices)
    is_stated = any(notice.setting == "adverse" for notice in notices)
    if settings.protected and is_assumed_to_help(settings, outline.positive) and not is_stated:
        yield Remark("caveat", _assumed_direction(audit))
    if "gaps" not in audit.tables:
        if not (settings.protected or audit.verdicts):
            yield Remark("unassessed", "Whether groups are treated differently: no groups were named.")
        return
    outcome = f"each of {len(outline.classes):,} classes in turn"
    if outline.positive is not None:
        outcome = (
            f"{words.persons} who {words.decided(outline.positive)} are {'harmed' if settings.adverse else 'helped'}"
        )
    truth = f"; the true outcome is in '{shortened(settings.label)}'" if settings.label else ""
    yield Remark("fact", outcome + truth, "Outcome")
    yield Remark("fact", f"gaps up to {100 * settings.gap_tolerance:g} points", "Tolerances")
    yield Remark("fact", f"impact ratios from {settings.ratio_tolerance:g}", "Tolerances")
    if outline.positive is not None and "comparisons" in audit.tables:
        yield Remark("fact", f"a harm up to {settings.harm_tolerance:g} times as common", "Tolerances")
    yield from (Remark("caveat", text) for text in _unjudged_groups(audit))
    if not (settings.label or settings.stages):
        yield Remark("unassessed", "Errors by group: the true outcomes are not known.")
    yield from (Remark("method", text) for text in _METHODS)
    yield from (Remark("limit", text) for text in _LIMITS)


def _assumed_direction(audit: Audited) -> str:
    settings, words = audit.settings, audit.words
    if settings.is_continuous:
        return f"It is taken to help the person when {words.amount} is {'lower' if settings.high_harms else 'higher'}."
    return opened(f"{words.being(str(audit.outline.positive))} is taken to help the person.")


def _without_advice(notice: Notice) -> str:
    """A notice on a setting says what was seen, and any last sentence after that says what to change."""
    seen = notice.text.rpartition(". ")[0]
    return f"{seen}." if seen else notice.text


def _measured_findings(audit: Audited) -> list[Finding]:
    return ranked(finding for finding in audit.current["groups"].findings if finding.verdict != NOT_APPLICABLE)


def small_groups(audit: Audited) -> list[tuple[str, str]]:
    """The attribute and name of each group that is too few to judge on every rate, unless it is part of another."""
    few: set[tuple[str, str | None]] = set()
    judged = set(few)
    for finding in _measured_findings(audit):
        row = finding.row
        for group, size in ((finding.group, row["effective_n"]), (finding.reference, row["reference_effective_n"])):
            (few if finding.too_few and size < FEW else judged).add((finding.attribute, group))
    everyone = [(name, group) for name, groups in audit.outline.groups.items() for group in groups]
    small = [who for who in everyone if who in few and who not in judged]

    def has_small_part(attribute: str, group: str) -> bool:
        parts = zip(audit.settings.protected, group.split(JOINER), strict=False)
        return attribute not in audit.settings.protected and any(part in small for part in parts)

    return [who for who in small if not has_small_part(*who)]


def _unjudged_groups(audit: Audited) -> Iterator[str]:
    rows = select(audit.groups, metric="selection_rate")
    sizes = dict(zip(zip(rows.attribute, rows.group, strict=True), rows.n, strict=True))
    kinds = {"Too few to judge": small_groups(audit), "Left out, being under 2%": omitted_groups(audit.tables)}
    for why, groups in kinds.items():
        counts = [f"{sizes[who]:,}" if place else audit.words.count(sizes[who]) for place, who in enumerate(groups)]
        if named := [f"{audit.words.name(*who)} ({count})" for who, count in zip(groups, counts, strict=True)]:
            yield f"{why}: {joined(named, 4)}."


def hiring_remarks(audit: Audited) -> Iterator[Remark]:
    if "hiring" in audit.tables:
        yield Remark("answer", _hiring_answer(audit), "Hiring")
        yield Remark("method", _HIRING)


def _hiring_answer(audit: Audited) -> str:
    """The lowest impact ratio in any hiring table: of each attribute, intersection and segment, and of scores too."""
    parts = [audit.hiring.assign(segment=""), *([audit.segment_hiring] if "segment_hiring" in audit.tables else [])]
    rows = pd.concat(parts, ignore_index=True).dropna(subset="impact_ratio").sort_values("impact_ratio", kind="stable")
    if (rows := rows[rows.duplicated(_TABLE_KEYS, keep=False)]).empty:
        return "The hiring tables have no two groups with an impact ratio to compare."
    if audit.outline.positive is None and (rows.basis == "selection").all():
        return _answer_by_class(audit, rows)
    return _lowest_ratio(audit, rows, "the hiring tables' lowest impact ratio")


def _answer_by_class(audit: Audited, rows: pd.DataFrame) -> str:
    """For a tool's several classes. A low ratio harms only in a favourable one; in an unfavourable one, a high rate."""
    polarities = rows["class"].map({name: class_polarity(audit, name) for name in audit.outline.classes})
    harmful = rows[polarities == HARM]
    rows = rows[polarities == BENEFIT] if (polarities == BENEFIT).any() else rows[polarities != HARM]
    harm = ""
    if len(harmful) and (rows.empty or harmful.impact_ratio.min() < rows.impact_ratio.min()):
        lowest, highest, where = _extremes(audit, harmful)
        most, least = (
            f"{percent(row.rate)} of {audit.words.who(row.attribute, row.group)}" for row in (highest, lowest)
        )
        harm = f"The unfavourable {audit.words.class_name(lowest['class'])} went to {most}, against {least}{where}."
    if rows.empty:
        return fullest(ANSWER_WORDS, harm, "Every class is unfavourable, so the highest rates are the worst off.")
    class_ = rows["class"].iloc[0]
    doubt = "" if class_polarity(audit, class_) == BENEFIT else ", which may help or harm"
    subject = f"for {audit.words.class_name(class_)}{doubt}, the lowest impact ratio"
    return _lowest_ratio(audit, rows[rows["class"] == class_], subject, harm)


def _extremes(audit: Audited, rows: pd.DataFrame) -> tuple[pd.Series, pd.Series, str]:
    """Of hiring rows in order of their ratios: the first, the last of its table, and the words for their segment."""
    lowest = rows.iloc[0]
    highest = rows[(rows[_TABLE_KEYS] == lowest[_TABLE_KEYS]).all(axis=1)].iloc[-1]
    return lowest, highest, f", {audit.words.where(audit.settings.segment, lowest.segment)}" if lowest.segment else ""


def _counting(audit: Audited) -> str:
    """How the hiring tables count, where the findings count otherwise."""
    if audit.outline.by_person and audit.outline.units < audit.outline.used:
        return "counting each person once, "
    return "without the weights, " if audit.settings.has_sampling_weights else ""


def _lowest_ratio(audit: Audited, rows: pd.DataFrame, subject: str, harm: str = "") -> str:
    (lowest, highest, where), overall = _extremes(audit, rows), rows[rows.segment == ""]
    group, other = (audit.words.who(row.attribute, row.group) for row in (lowest, highest))
    start = opened(f"{_counting(audit)}{subject} is {decimal(lowest.impact_ratio)}")
    whose = f"{start}, for {'the scores of ' if lowest.basis == 'scoring' else ''}{lowest.applicants:,} {group}"
    wordings = [f"{whose} against {other}{where}.", f"{whose}{where}.", f"{start}."]
    if highest.applicants < FEW:  # The law's reference may be too small for a finding.
        few = f"against just {highest.applicants:,}"
        wordings = [f"{whose} {few} {other}{where}.", f"{start}, {few} {other}{where}.", f"{start}, {few} people."]
    text = fullest(ANSWER_WORDS, *(f"{wording} {harm}" for wording in wordings[:2] if harm), *wordings)
    if lowest.applicants < FEW and not harm and len(large := rows[rows.applicants >= FEW]):
        return within(ANSWER_WORDS, text, f"For groups of {FEW} or more, it is {decimal(large.impact_ratio.min())}.")
    pooled = f"Overall, against the highest rate, the lowest is {decimal(overall.impact_ratio.min())}."
    return within(ANSWER_WORDS, text, pooled if where and len(overall) and not harm else "")


def steps(audit: Audited) -> Iterator[Step]:
    if "gaps" not in audit.tables:
        return
    settings, words, findings = audit.settings, audit.words, _measured_findings(audit)
    if any(finding.metric == NO_VARIATION for finding in audit.current["groups"].findings):
        what, setting = ("threshold", "threshold") if settings.takes_threshold else ("decisions", "prediction")
        what, setting = (
            ("cut", "top") if settings.is_ranked else ("stages", "stages") if settings.stages else (what, setting)
        )
        yield Step(f"Check the {what}", Notice(f"Check the {what}: everyone was treated alike.", setting), "data", 0)
        return
    audited = (finding for finding in audit.verdicts if "measure" in finding.row and not finding.row["challenger"])
    flagged = [finding for finding in audited if finding.verdict == FLAGGED]  # In a segment, or like with like, too.
    lead = next((finding for finding in (*flagged, *findings) if not finding.too_few), None)
    if lead and lead.verdict == FLAGGED:
        if not (settings.label or settings.stages):
            text = "Add the true outcomes, if they are known, to see whether the gap is one of errors."
            yield Step("Add the true outcomes", Notice(text, "label"), "data", 2)
        if settings.takes_input and not (settings.has_input or settings.selected):
            text = "Name the columns or the text that the decision rests on, to learn why the groups differ."
            yield Step("Find out why", Notice(text, "features"), "data", 1)
        if settings.threshold is not None and settings.takes_threshold:
            text = f"Try a threshold other than {settings.threshold:g}: the gap may be narrower there."
            yield Step("Try another threshold", Notice(text, "threshold"), "threshold", 4)
    undersized = [
        (finding.attribute, finding.group)
        for finding in findings
        if finding.verdict == INCONCLUSIVE and not finding.too_few
    ]
    undersized = [*(undersized[:1] if lead and lead.verdict == INCONCLUSIVE else []), *small_groups(audit)]
    undersized += [
        (finding.attribute, finding.group)
        for finding in audit.current["groups"].findings
        if finding.metric == UNMEASURED
    ]
    if names := [words.who(attribute, str(group)) for attribute, group in dict.fromkeys(undersized)]:
        text = f"Collect more rows of {joined(names, 3)}, or audit a longer period."
        yield Step("Add more rows", text, "data", 5 if lead and lead.verdict == FLAGGED else 0)
    elif not lead or lead.verdict != FLAGGED:
        yield Step("Save this audit", "Save this audit, and compare the next one with it.", "report", 6)
