"""The findings within segments and periods, and what they say to those on all rows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...disparity.findings import gap_findings
from ...disparity.left_out import lacks_rows, of_segments, uneven_blanks
from ...disparity.table import pair_rows
from ...disparity.verdicts import Row
from ...disparity.voice import Voice
from ...results.figures import Rounding, estimate, fitting, is_withheld, shortened
from ...results.findings import Finding, ranked
from ...results.result import Result, select
from ...results.words import joined, opened, spoken
from ...stats.intervals import FLAGGED, INCONCLUSIVE, NOT_APPLICABLE
from ..base import Audited, omitted_groups
from ..blank_gaps import blank_gap_findings
from ..controls.answer import has_graver_median
from .ratios import growing_ratio

_NEARLY_ALL = 0.9  # Of a group.


def segment_findings(audit: Audited, result: Result) -> Iterator[Finding]:
    is_continuous, model = audit.settings.is_continuous, audit.subject
    rows = pair_rows(result.tables.get("comparisons"))
    yield from gap_findings(audit.voice, rows)
    measured = {(row["by"], row["attribute"], row["segment"]) for row in rows}
    groups = result.tables["segment_groups"]
    for (by, attribute), segments in groups.groupby(["by", "attribute"], sort=False).segment.unique().items():
        if lone := [shortened(name) for name in segments if (by, attribute, name) not in measured]:
            sentence = (
                f"There are not two groups of {attribute} to compare where '{shortened(by)}' is {joined(lone, 4)}."
            )
            if attribute in audit.settings.group_probabilities:
                sentence = (
                    f"Too little is known of {attribute} to compare it where '{shortened(by)}' is {joined(lone, 4)}."
                )
            metric = "mean" if is_continuous else "selection_rate"
            yield Finding(attribute, None, None, metric, NOT_APPLICABLE, sentence, model, within=of_segments(by))
    yield from blank_gap_findings(audit, result)
    voice, omitted = Voice(audit.words, model), omitted_groups(audit.tables)
    for by, blanks in result.tables["segment_blanks"].groupby("by") if "segment_blanks" in result.tables else ():
        records, what = blanks.to_dict("records"), f"'{shortened(by)}'"
        yield from uneven_blanks(voice, records, what, audit.settings.gap_tolerance, omitted, of_segments(by))


def of_column(audit: Audited, by: str, attribute: str | None = None) -> list[Finding]:
    findings = (finding for finding in audit.current["segments"].findings if finding.row.get("by") == by)
    return ranked(
        finding for finding in findings if "measure" in finding.row and attribute in (None, finding.attribute)
    )


def thinly_covered(audit: Audited) -> set[tuple[str, str, str]]:
    """The column, attribute and group where many of the group share no segment with their reference."""
    if "covered" not in (averages := audit.tables.get("segment_averages", pd.DataFrame())):
        return set()
    return set(map(tuple, averages.loc[averages.covered < _NEARLY_ALL, ["by", "attribute", "group"]].to_numpy()))


def _size(row: Row, sign: float = 1) -> str:
    value, (low, high) = sign * row["value"], sorted([sign * row["low"], sign * row["high"]])
    if pd.isna(row["class"]):
        return estimate({"value": value, "low": low, "high": high}, fitting(low, high, value))
    return Rounding.of(low, high).estimate(value, low, high)


def _gap_text(row: Row, value: float) -> str:
    """A gap, rounded as the row's own estimate is."""
    if pd.isna(row["class"]):
        return fitting(row["low"], row["high"], value)(abs(value))
    return Rounding.of(row["low"], row["high"]).points(abs(value))


def gap_name(audit: Audited, row: Row) -> str:
    """As in "the gap in pay between women and men". Beside a median's finding, a mean is named as one."""
    between = audit.words.between(row["attribute"], row["group"], row["reference"])
    if row["metric"] == "mean" and has_graver_median(audit):
        return f"the gap in the mean {between}"
    return f"the {audit.voice.gap(row['metric'], row['class'], between)}"


def is_about(row: Row, finding: Finding | None) -> bool:
    if not finding or finding.within or finding.row.get("measure") != row["metric"]:
        return False
    is_same_pair = {finding.group, finding.reference} == {row["group"], row["reference"]}
    return (
        is_same_pair
        and finding.attribute == row["attribute"]
        and (pd.isna(row["class"]) or finding.row["class"] == row["class"])
    )


def simpsons_paradox(
    audit: Audited, by: str, lead: Finding | None = None, attribute: str | None = None
) -> tuple[str, bool] | None:
    """Where the pooled gap reverses or halves within segments: a sentence, and whether it is about the `lead`."""
    candidates, each = [], "period" if by == audit.settings.time else spoken(by)
    for row in audit.tables.get("segment_averages", pd.DataFrame()).to_dict("records"):
        if (
            row["by"] != by
            or attribute not in (None, row["attribute"])
            or not abs(row["pooled"] - row["value"]) > (row["high"] - row["low"]) / 2
        ):
            continue
        if lacks_rows(audit.current["segments"].findings, row, (row["group"], row["reference"])):
            continue  # The blank rows may be what sets the two figures apart.
        is_lead = is_about(row, lead)
        noun = "the gap in the mean" if row["metric"] == "mean" else "the gap"
        subject = noun if is_lead else gap_name(audit, row)
        is_everywhere = is_lead and row["opposed"] == row["segments"] > 1
        if row["value"] * row["pooled"] < 0 and (row["low"] > 0 or row["high"] < 0 or is_everywhere):
            text = f"{subject} runs the other way: it is reversed in {row['opposed']} of {row['segments']}, by "
            text += f"{_size(row, -1 if row['value'] < 0 else 1)} on average"
        elif is_lead and abs(row["value"]) < abs(row["pooled"]) / 2:
            text = f"{noun} is only {_size(row, -1 if row['pooled'] < 0 else 1)} on average"
        else:
            continue
        if row.get("covered", 1) < _NEARLY_ALL:
            who = audit.words.members(row["attribute"], row["group"])
            text += f", for the {max(row['covered'], 0.01):.0%} of {who} who could be compared"
        text = f"{'But within' if is_lead else 'Within'} each {each}, {text}."
        candidates.append((not is_lead, -abs(row["pooled"] - row["value"]), text))
    return (min(candidates)[2], not min(candidates)[0]) if candidates else None


def count_sentence(audit: Audited, by: str, attribute: str | None = None, most: int = 5, is_brief: bool = False) -> str:
    """Periods are named in the order of time, and segments in the reader's, `most` of them.

    If it `is_brief`, it has only the counts.
    """
    audited = [
        finding
        for finding in audit.verdicts
        if "measure" in finding.row and not finding.row["challenger"] and attribute in (None, finding.attribute)
    ]
    inside = [finding for finding in audited if finding.row.get("by") == by]
    flagged = list(dict.fromkeys(finding.row["segment"] for finding in inside if finding.verdict == FLAGGED))
    compared = {finding.row["segment"] for finding in inside if finding.verdict != NOT_APPLICABLE}
    names = [name for name in select(audit.segments, by=by).segment if name in compared]
    flagged = sorted(flagged, key=names.index) if by == audit.settings.time else flagged
    noun = audit.words.values_of(by)
    if not names:
        return f"None of the {noun} has two groups to compare."
    is_partial = len(names) < len(select(audit.segments, by=by))
    noun = "segments" if is_brief and by != audit.settings.time else noun
    noun += " compared" if is_brief else " that could be compared" if is_partial else ""
    whose = "under the audited model, " if audit.settings.challenger else ""
    if not (named := [shortened(name, 30) for name in flagged]):
        unsure = len({finding.row["segment"] for finding in inside if finding.verdict == INCONCLUSIVE})
        if len(names) == 1:
            doubt = ", but the rows cannot rule one out" if unsure else ""
            only = f"only one {'period' if by == audit.settings.time else 'segment'} could be compared"
            return opened(f"{only}. {opened(whose + 'no')} gap is flagged in it{doubt}.")
        doubt = f"; {unsure:,} inconclusive" if is_brief else f", but in {unsure:,} the rows cannot rule one out"
        doubt = doubt if unsure else ""
        return opened(f"{whose}no gap is flagged in any of the {len(names):,} {noun}{doubt}.")
    which = f", first in {named[0]}" if by == audit.settings.time else f": {joined(named, most)}" if most else ""
    is_hidden = not any(finding.verdict == FLAGGED and "segment" not in finding.row for finding in audited)
    hidden = f" Over all {audit.words.people} together, none is." if is_hidden else ""
    how_many = f"{len(named):,} of the" if len(named) < len(names) or len(names) == 1 else "each of the"
    return opened(
        f"{whose}a gap is flagged in {how_many} {len(names):,} {noun}" + ("." if is_brief else f"{which}.{hidden}")
    )


def leading_trend(audit: Audited, attribute: str | None = None) -> Row | None:
    """The firmest of the sure trends: one that widened, else reversed, else moved far past 0, else any."""
    if "trends" not in audit.tables:
        return None
    rows = audit.trends if attribute is None else select(audit.trends, attribute=attribute)
    sure = rows[rows.change != "unsure"]
    is_far = (sure.change == "moved") & (sure["last"].abs() >= 2 * sure["first"].abs())
    order = {
        "gravity": np.select([sure.change == "widened", sure.change == "reversed", is_far], [3, 2, 1], 0),
        "firmness": (sure.value / (sure.high - sure.low)).abs(),
        "alone": sure.attribute.isin(audit.settings.protected),
    }
    sure = sure.assign(**order).sort_values(["gravity", "alone", "firmness"], ascending=False)
    return next(iter(sure.to_dict("records")), None)


def _seen_gaps(audit: Audited, row: Row) -> dict[str, float]:
    """A trend's gaps in its first period, in any in which it turned, and in its last."""
    cells = select(audit.segment_groups, by=row["by"], attribute=row["attribute"], metric=row["metric"])
    cells = cells if pd.isna(row["class"]) else select(cells, class_=row["class"])
    values = cells.set_index(["segment", "group"]).value
    periods = filter(pd.notna, (row["from"], row.get("turned"), row["to"]))
    if audit.outline.lists:  # The groups' own rates are not list for list.
        seen = {row["from"]: row["first_seen"], row["turned"]: row["turned_seen"], row["to"]: row["last_seen"]}
        return {period: seen[period] for period in periods}
    return {period: values[period, row["group"]] - values[period, row["reference"]] for period in periods}


def _has_crossed(row: Row, first: float, last: float) -> bool:
    """A gap that ends about as wide on the other side has neither narrowed nor widened, nor surely reversed."""
    return bool(first * last < 0 and 0.5 < abs(last / first) < 2 and row["change"] != "reversed")


def trend_verb(audit: Audited, row: Row) -> str:
    first, *turned, last = _seen_gaps(audit, row).values()
    verb = "moved to the other side" if _has_crossed(row, first, last) else str(row["change"])
    return verb + (", and then turned back" if turned else "")


def hidden_widening(audit: Audited, attribute: str | None = None) -> str:
    """A sentence on a `growing_ratio`, unless the trend in points is bad news already."""
    row = leading_trend(audit, attribute)
    return "" if row and row["change"] in ("widened", "reversed") else growing_ratio(audit, attribute)


def trend_sentences(audit: Audited, attribute: str | None = None) -> list[str]:
    return gap_trend(audit, attribute, ratio=hidden_widening(audit, attribute))


def gap_trend(audit: Audited, attribute: str | None = None, is_brief: bool = False, ratio: str = "") -> list[str]:
    """The trend, with the gaps that were seen at its ends, and then the fitted line, which is told as one.

    `ratio` is a sentence on a growing ratio, which comes first.
    """
    if "trends" not in audit.tables:
        return ["There is no trend to judge: that takes two periods with both groups."]
    if not (row := leading_trend(audit, attribute)):
        if ratio:
            return [ratio, "In points, no gap shows a sure trend."]
        return [f"No gap {'in the mean ' if has_graver_median(audit) else ''}shows a sure trend over time."]
    (start, first), *later = _seen_gaps(audit, row).items()
    is_plain = is_brief and is_about(row, audit.verdicts[0])  # The lead finding has said which gap.
    subject = "The gap" if is_plain else f"Over time, {gap_name(audit, row)}"
    subject = f"{ratio} In points, {gap_name(audit, row)}" if ratio else subject
    opening, last = f"{subject} {trend_verb(audit, row)}", later[-1][1]
    if is_withheld(row) or pd.isna(first + sum(gap for _, gap in later)):
        return [f"{opening}.", "The figures are withheld, being a few people's."]

    def step(period: str, gap: float) -> str:
        size = _gap_text(row, gap).split()[0]
        is_said = row["change"] == "reversed" or _has_crossed(row, first, last)
        is_opposed = gap * first < 0 and not is_said and 0.2 < abs(gap / first) < 5  # Or the smaller is as good as 0.
        return f"to {size}{' the other way' if is_opposed else ''} in {period}"

    lower = audit.words.who(row["attribute"], row["group" if last < 0 else "reference"])
    what = "the rate" if pd.notna(row["class"]) else audit.words.amount if row["metric"] == "mean" else "the error"
    has_side = first * last < 0 or row["change"] == "widened"
    return [
        f"{opening}: from {_gap_text(row, first)} in {start} {', and '.join(step(*end) for end in later)}.",
        *([f"By then {what} was lower for {lower}."] if has_side else []),
        f"A line through all the periods moves by {_size(row, -1 if row['value'] < 0 else 1)}.",
    ]
