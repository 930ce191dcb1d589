"""What the segments and the periods show, in the few words that page one has."""

import pandas as pd

from ...disparity.sentences import worse_off
from ...disparity.table import pair_rows
from ...disparity.verdicts import Row
from ...results.result import select
from ...results.words import ANSWER_WORDS, fullest, opened, within
from ...stats.intervals import FLAGGED
from ..base import Audited
from .findings import (
    count_sentence,
    gap_name,
    gap_trend,
    hidden_widening,
    is_about,
    leading_trend,
    of_column,
    trend_verb,
)

_GREW = "Over time, a gap grew as a ratio."
_MOST_WORDS = 18  # For what must be said beside the main sentence.


def _checks(audit: Audited, by: str, attribute: str | None) -> pd.DataFrame | None:
    """The audited model's `comparisons` within the values of a column. An audit of an early format has none."""
    if (checks := audit.tables.get("comparisons")) is None:
        return None
    checks = select(checks, by=by, challenger=False)
    return select(checks, attribute=attribute) if attribute else checks


def _opposed(audit: Audited, checks: pd.DataFrame) -> list[Row]:
    """The flagged rows of a gap that is flagged with each sign: that of a single column with the most, or none."""
    keys = ["attribute", "class", "measure", "adjustment", "first", "second"]
    flagged = select(checks, verdict=FLAGGED)
    is_sorted = flagged.group.astype(str) < flagged.reference.astype(str)
    flagged = flagged.assign(
        first=flagged.group.where(is_sorted, flagged.reference),
        second=flagged.reference.where(is_sorted, flagged.group),
        sign=(flagged.group_value < flagged.reference_value) == is_sorted,
    ).dropna(subset=["group_value", "reference_value"])
    flagged = flagged[flagged.groupby(keys, dropna=False).sign.transform("nunique") > 1]
    gaps = [rows for _, rows in flagged.groupby(keys, dropna=False, sort=False)]
    if not gaps:
        return []
    rows = max(gaps, key=lambda rows: (rows.attribute.iloc[0] in audit.settings.protected, rows.segment.nunique()))
    gap = rows.iloc[0]
    pair = select(checks, attribute=gap.attribute, measure=gap.measure)
    pair = pair[pair.group.isin(gap[keys[-2:]]) & pair.reference.isin(gap[keys[-2:]])]
    for key in ("class", "adjustment", "segment"):
        pair = pair[pair[key].fillna("").isin(rows[key].fillna(""))]
    return pair_rows(pair.assign(quoted=True))


def both_ways(audit: Audited, by: str, attribute: str | None = None) -> str:
    """A sentence if one gap is flagged in one direction in some segments or periods, and in the opposite in others."""
    if (checks := _checks(audit, by, attribute)) is None or not (rows := _opposed(audit, checks)):
        return ""
    words, attribute, is_time = audit.words, rows[0]["attribute"], by == audit.settings.time
    start = f"{'Periods' if is_time else 'Segments'} are flagged both ways"
    wordings = [f"{start} {words.between(attribute, rows[0]['group'], rows[0]['reference'])}.", f"{start}."]
    start += " for one pair" if len(audit.outline.groups[attribute]) > 2 else ""
    against = [worse_off(audit.voice, row) for row in rows]
    if None not in against and len(groups := list(dict.fromkeys(against))) == 2:
        then = "then " if is_time and against == sorted(against, key=groups.index) else ""
        for name in (words.label, words.who):
            first, second = (f"{against.count(group):,} against {name(attribute, str(group))}" for group in groups)
            wordings.insert(0, f"{start}: {first}, {then}{second}.")
    return fullest(_MOST_WORDS, *wordings)


def _lead_apart(audit: Audited, by: str) -> str:
    """A sentence if the lead finding's two groups are in no segment together, so that none speaks for them."""
    lead = audit.verdicts[0]
    if "measure" not in lead.row or not of_column(audit, by):
        return ""
    cells = select(audit.segment_groups, by=by, attribute=lead.attribute)
    first, second = (set(cells.segment[(cells.group == name) & (cells.n > 0)]) for name in (lead.group, lead.reference))
    if first & second or not (first and second):
        return ""
    pair = audit.words.between(lead.attribute, str(lead.group), str(lead.reference)).removeprefix("between ")
    ending = f"share no {'period' if by == audit.settings.time else 'segment'}, so were not compared."
    return fullest(
        _MOST_WORDS, opened(f"{pair} {ending}"), opened(f"{pair} {ending.partition(',')[0]}."), f"Two groups {ending}"
    )


def segment_answer(audit: Audited, by: str) -> str:
    """Page one's answer: how many segments have a flagged gap and, as room allows, the gravest of them."""
    needed = both_ways(audit, by) or _lead_apart(audit, by)
    counts = [count_sentence(audit, by, most=most) for most in (3, 0)]
    counts.append(count_sentence(audit, by, most=0, is_brief=True))
    text = f"{fullest(ANSWER_WORDS - len(needed.split()), *counts)} {needed}".strip()
    flagged = (finding for finding in of_column(audit, by) if finding.verdict == FLAGGED)
    if not (gravest := next(flagged, None)) or gravest is audit.verdicts[0]:
        return text
    if (with_figures := within(ANSWER_WORDS, text, gravest.claim)) != text:
        return with_figures
    if (group := worse_off(audit.voice, gravest.row)) is None:
        return text
    where, who = audit.words.where(by, gravest.row["segment"]), audit.words.who(gravest.attribute, group)
    return within(ANSWER_WORDS, text, opened(f"{where}, {who} are worse off."))


def trend_answer(audit: Audited) -> str:
    """Page one's answer. If there is no room for both, a sure trend comes before the count of flagged periods.

    Another pair's trend does not, where the lead finding is flagged.
    """
    by, row, lead = audit.settings.time, leading_trend(audit), audit.verdicts[0]
    needed, count = both_ways(audit, by) or _lead_apart(audit, by), count_sentence(audit, by)
    if ratio := hidden_widening(audit):
        ratio = fullest(ANSWER_WORDS - len(needed.split()), ratio, ratio.rpartition(": the ")[0] + ".", _GREW)
        return within(ANSWER_WORDS, ratio, needed, count)
    room, (trend, *more) = ANSWER_WORDS - len(needed.split()), gap_trend(audit)
    counts = count, count_sentence(audit, by, is_brief=True)
    if not row:
        return within(ANSWER_WORDS, f"{fullest(room, *counts)} {needed}".strip(), trend)
    verb, brief = trend_verb(audit, row), gap_trend(audit, is_brief=True)[0]
    wordings = trend, brief, f"Over time, {gap_name(audit, row)} {verb}.", f"Over time, a gap {verb}."
    if not needed and lead.verdict == FLAGGED and not (lead.within or is_about(row, lead)):
        return f"{counts[1]} {fullest(room - len(counts[1].split()), *wordings)}"
    text = fullest(room, *wordings)
    return within(ANSWER_WORDS, text, needed, *(more[:-1] if text in (trend, brief) and not needed else ()), count)
