"""A comparison of two audits in words: a sentence for each change, and the headline."""

from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ...data.attributes import JOINER
from ...disparity.left_out import OF_ERRORS, lacks_rows
from ...disparity.metrics import METRICS
from ...results.figures import WITHHELD, Rounding, estimate, fitting, metric_name, rough, signed_points
from ...results.result import select
from ...results.words import joined, opened
from ...stats.intervals import CLEAR, FLAGGED
from ..base import Audited
from ..edits.findings import METRICS as EDIT_METRICS
from ..edits.findings import change
from .changes import SHIFTS, Changes, follows_net, measure_of, turns_decisions
from .gaps import is_graver
from .matching import SIDES, harms_differ, outcomes_differ

SURE = ("widened", "reversed", "narrowed")

Row = dict[str, Any]


def in_points(metric: str) -> bool:
    return metric not in METRICS or METRICS[metric].is_in_points


def signed(row: Row, name: str = "") -> str:
    """A change with its interval or, by its `name`, a gap in one audit."""
    value, low, high = (
        row[key] for key in ((name, f"{name}_low", f"{name}_high") if name else ("value", "low", "high"))
    )
    if pd.isna(value):
        return WITHHELD if row.get(WITHHELD) else "undefined"
    if (is_share := pd.notna(row.get("share_of"))) and name:
        return estimate(row, Rounding.of(low, high).percent, name)
    if is_share or in_points(row["metric"]):
        return Rounding.of(low, high).estimate(value, low, high, "+")
    return estimate(row, fitting(low, high, value, "+"), name)


def level(row: Row, side: str) -> str:
    """A group's rate or mean in one audit."""
    if in_points(row["metric"]):
        return Rounding.of(row["low"], row["high"]).percent(row[side])
    return WITHHELD if pd.isna(row[side]) else fitting(row["low"], row["high"], row[side])(row[side])


def counted_level(audit: Audited, row: Row, side: str) -> str:
    n = int(row[f"{side}_n"])
    counts = in_points(row["metric"]) and audit.voice.counts(
        row[side], n, audit.voice.is_estimated(row["attribute"], row["metric"])
    )
    return f"{level(row, side)} ({counts if in_points(row['metric']) else audit.words.count(n)})"


def scope(audit: Audited, row: Row) -> list[str]:
    """The segment and the controls within which a row holds, if any."""
    parts = [audit.words.where(row["by"], row["segment"])] if pd.notna(row["by"]) else []
    return [*parts, f"controlled for '{row['adjustment']}'"] if pd.notna(row.get("adjustment")) else parts


def measure_name(audit: Audited, row: Row) -> str:
    of_class = "" if audit.outline.positive or pd.isna(row["class"]) else f" of {row['class']}"
    of_class = {"pass_rate": f" at {row['class']}", "top_share": f" {row['class']}"}.get(row["metric"], of_class)
    return metric_name(row["metric"]).lower().replace("auc", "AUC") + of_class


def group_name(audit: Audited, row: Row) -> str:
    return " ".join([audit.words.name(row["attribute"], row["group"]), *scope(audit, row)])


def pair_name(audit: Audited, row: Row) -> str:
    pair = " minus ".join(audit.words.name(row["attribute"], row[side]) for side in ("group", "reference"))
    return f"{pair} as a share of the latter's {row['share_of']}" if pd.notna(row["share_of"]) else pair


def ratio_change(audit: Audited, row: Row) -> str:
    """A pair's `wider_ratio` in both audits, with the group that is now worse off as the numerator.

    So an impact ratio falls below 1, and a harm's ratio rises above it. One over a rate of 0 has only its lower limit.
    """
    is_harm = row["wider_ratio"] == METRICS[row["measure"]].harm
    is_turned = (pd.isna(row["after_ratio"]) or row["after_ratio"] > 1) != is_harm
    texts = []
    for side in SIDES:
        ratio = np.array([row[f"{side}_ratio{end}"] for end in ("", "_low", "_high")], float)
        ratio[0] = np.inf if np.isnan(ratio[0]) else ratio[0]
        with np.errstate(divide="ignore"):
            value, low, high = 1 / ratio[[0, 2, 1]] if is_turned else ratio
        figures = {"value": value, "low": low, "high": high}
        texts.append(estimate(figures, rough) if np.isfinite(value) else f"at least {rough(low)}")
    worse, other = (
        audit.words.name(row["attribute"], row[side])
        for side in (("reference", "group") if is_turned else ("group", "reference"))
    )
    name = metric_name(row["wider_ratio"]).lower()
    return f"for {worse} against {other}, the {name} {'rose' if is_harm else 'fell'} from {texts[0]} to {texts[1]}"


def _cut(audit: Audited) -> tuple[object, ...]:
    return audit.settings.threshold, audit.settings.top, audit.settings.stages[-1:]


def group_sentence(changes: Changes, row: Row) -> str:
    """A change over all rows also names the segments in which it is sure."""
    audit, metric = changes.after, row["metric"]
    who = audit.words.members(row["attribute"], row["group"], that=audit.voice.denominator(metric, row["class"]))
    if metric in ("mean", "no_answer"):
        what = f"the mean of {audit.words.amount}" if metric == "mean" else "the share who got no answer"
    elif _cut(changes.before) != _cut(audit) and not audit.settings.call_decision:
        what = f"the share who got the {'harmful' if audit.settings.adverse else 'favourable'} decision"
    else:
        what = f"the share who {audit.voice.decision(row['class'])}"
    moved = "rose" if row["value"] > 0 else "fell" if row["value"] < 0 else "went"
    old, new = counted_level(changes.before, row, "before"), counted_level(audit, row, "after")
    text = ", ".join(
        [*scope(audit, row), f"among {who}, {what} {moved} from {old} to {new}, a change of {signed(row)}."]
    )
    if row["change"] != "unsure" and not row["is_firm"]:
        text += " Among all the figures compared, that may be chance."
    if row["change"] == "unsure" or pd.notna(row["by"]):
        return text
    within = select(changes.groups, attribute=row["attribute"], group=row["group"], change=row["change"])
    places = [
        f"{scope(audit, part)[0]} ({measure_name(audit, part)} {level(part, 'before')} to {level(part, 'after')})"
        for part in within.dropna(subset="by").drop_duplicates(["by", "segment"]).to_dict("records")
    ]
    return f"{text} Within segments, it is sure {joined(places, 3)}." if places else text


def gap_sentence(audit: Audited, row: Row) -> str:
    gap = f"the gap in {measure_name(audit, row)}, {pair_name(audit, row)}, was {signed(row, 'before')}"
    text = ", ".join([*scope(audit, row), f"{gap} and is now {signed(row, 'after')}"])
    text += f", a change of {signed(row)}." if row["low"] > 0 or row["high"] < 0 else "."
    if pd.notna(row["wider_ratio"]):
        text += f" {opened(ratio_change(audit, row))}, which is surely worse."
    if is_graver(row):
        by_ratio = f", by the {metric_name(row['decided_by']).lower()}" if row["decided_by"] != row["metric"] else ""
        was = "not measured" if row["before_verdict"] == "not_applicable" else row["before_verdict"]
        text += f" It was {was} and is now {row['after_verdict']}{by_ratio}"
        text += ", though the change itself is not sure." if row["change"] == "unsure" else "."
    return text


def strongest_by_group(changes: Changes, word: str) -> list[Row]:
    """Each group's best-supported change of this kind. An intersection is skipped if a part has as much support."""
    if (rows := changes.groups[changes.groups.change == word]).empty:
        return []
    rows = rows.sort_values("is_firm", ascending=False, kind="stable")
    records, protected = (
        rows.drop_duplicates(["attribute", "group"]).to_dict("records"),
        changes.after.settings.protected,
    )
    is_firm = {row["group"]: row["is_firm"] for row in records if row["attribute"] in protected}
    return [
        row
        for row in records
        if row["attribute"] in protected
        or all(is_firm.get(part, -1) < row["is_firm"] for part in row["group"].split(JOINER))
    ]


def newly_flagged(changes: Changes) -> pd.DataFrame:
    """The gaps that are flagged and were not, with those that were clear first."""
    gaps = changes.gaps[(changes.gaps.after_verdict == FLAGGED) & (changes.gaps.before_verdict != FLAGGED)]
    return gaps.sort_values("before_verdict", key=lambda verdicts: verdicts != CLEAR, kind="stable")


def _worse(changes: Changes, rows: list[Row]) -> str:
    audit = changes.after
    names = [" ".join([audit.words.members(row["attribute"], row["group"]), *scope(audit, row)]) for row in rows]
    names = names if len(names) <= 3 else [*names[:2], f"{len(names) - 2:,} more"]
    listed = ", and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
    count = {1: "One group is", 2: "Two groups are", 3: "Three groups are"}.get(len(rows), f"{len(rows):,} groups are")
    sureness = "" if is_sure(changes, rows[0]) else " perhaps"
    return f"{count}{sureness} worse off than before: {listed}. {opened(group_sentence(changes, rows[0]))}"


def _first_gap(changes: Changes, gaps: pd.DataFrame, opening: str) -> list[str]:
    return [opening.format(**row) + gap_sentence(changes.after, row) for row in gaps.head(1).to_dict("records")]


def is_sure(changes: Changes, row: Row) -> bool:
    """Whether a group's change is firm, and neither audit lacks rows that may be all that changed."""
    findings = [*changes.left_out["before"], *changes.left_out["after"]]
    return bool(row["is_firm"]) and not lacks_rows(findings, row, [row["group"]])


def _was_whole(changes: Changes, gap: Row) -> bool:
    return not lacks_rows(changes.left_out["before"], gap, (gap["group"], gap["reference"]))


def _left_out(changes: Changes) -> list[str]:
    """A sentence for each audit whose figures over all rows lack some that may hide a gap."""
    texts = []
    for side, name in {"after": "The later", "before": "The earlier"}.items():
        findings = (finding for finding in changes.left_out[side] if finding.within in ("", OF_ERRORS))
        texts += [f"{name} audit is incomplete. {finding.claim}" for finding in islice(findings, 1)]
    return texts


def news(changes: Changes) -> list[str]:
    """A sentence or two for each kind of change that there is, the gravest first."""
    gaps, worse = changes.gaps, strongest_by_group(changes, "worse")
    firm = [row for row in worse if row["is_firm"]]
    bad = [_worse(changes, firm)] if firm else []
    bad += _first_gap(changes, gaps[gaps.change.isin(SURE[:2])], "A gap has {change}: ")
    bad += _first_gap(changes, gaps[gaps.change == "ratio_widened"], "A gap has grown as a ratio: ")
    bad += _edit_sentences(changes, SURE[:2])
    bad += [] if bad else _first_gap(changes, newly_flagged(changes), "Newly flagged: ")
    bad += [] if bad else [f"Newly flagged: {finding.claim}" for finding in changes.flagged[:1]]
    bad += [_worse(changes, worse)] if worse and not firm else []
    bad += [] if bad else _first_gap(changes, gaps[is_graver(gaps)], "No longer clear: ")
    good = []
    for word, label in {"better": "Better off", "changed": "Changed"}.items():
        for row in strongest_by_group(changes, word)[:2]:
            opening = label if is_sure(changes, row) else f"Perhaps {label.lower()}"
            good.append(f"{opening}: {group_sentence(changes, row)}")
    if good and harms_differ(changes.before, changes.after):
        good[0] += " The audits disagree on whether the outcome harms, so this is called neither better nor worse."
    elif good and not bad and not _left_out(changes):
        figures = "mean is" if changes.after.settings.is_continuous else "rates are"
        good[0] = f"No group's {figures} surely worse than before. {good[0]}"
    good += _first_gap(changes, gaps[gaps.change == "moved"], "A gap has moved, perhaps to the other side: ")
    good += _first_gap(changes, gaps[gaps.change == "narrowed"], "A gap has narrowed: ")
    return [*bad, *good, *_edit_sentences(changes, SURE[2:])]


def _no_news(changes: Changes) -> str:
    has_gaps, criteria = changes.gaps.value.notna().any(), changes.criteria
    if unsure := strongest_by_group(changes, "unsure"):
        figures = "mean" if changes.after.settings.is_continuous else "rates"
        gaps = ", nor did a gap between two groups" if has_gaps else ""
        text = f"No group's {figures} changed surely{gaps}. For example: {group_sentence(changes, unsure[0])}"
    elif has_gaps:
        text = "No gap between two groups changed surely."
    elif criteria[criteria.metric.isin(EDIT_METRICS.values())].value.notna().any():
        text = "No real edit's effect changed surely."
    else:
        text = "No figure of a group is defined in both audits."
    for row in criteria[criteria.change.isin(SURE) & ~criteria.metric.isin(SHIFTS)].head(1).to_dict("records"):
        name = f"the {metric_name(row['metric']).lower()} check by {row['attribute']}"
        text += f" Taken alone, {name} has {row['change']}; among all the figures compared, that may be chance."
    return text


def headline(changes: Changes) -> str:
    """The gravest change, what is newly flagged, and what was not compared."""
    parts, newly = news(changes)[:1] or [_no_news(changes)], newly_flagged(changes)
    if outcomes_differ(changes.before, changes.after):
        parts = ["The audits are of different outcomes, so the groups' rates are not compared."]
    was_clear = [row for row in select(newly, before_verdict=CLEAR).to_dict("records") if _was_whole(changes, row)]
    told = None
    for row in newly.head(1).to_dict("records"):
        is_told = gap_sentence(changes.after, row) in parts[0]
        told = (row["attribute"], row["measure"]) if is_told or len(was_clear) else None
        if told and not is_told:
            name = [measure_name(changes.after, row), pair_name(changes.after, row), *scope(changes.after, row)]
            opening = "Clear before and flagged now" if _was_whole(changes, row) else "Flagged now and not before"
            parts.append(f"{opening}: {', '.join(name)}.")
    if len(was_clear) > 1:
        parts.append(f"In all, {len(was_clear):,} gaps went from clear to flagged.")
    untold = [
        finding.title[0].lower() + finding.title[1:] if finding.metric != "auc" else finding.title
        for finding in changes.flagged
        if (finding.attribute, measure_of(finding)) != told and finding.claim not in parts[0]
    ]
    if untold:
        more = f"; and {len(untold) - 2:,} more" if len(untold) > 2 else ""
        parts.append(f"Flagged now and not before: {'; '.join(untold[:2])}{more}.")
    if changes.unlisted:
        parts.append(f"Of some pairs of groups by {joined(changes.unlisted)}, an audit lists no gap to compare.")
    if changes.lone:
        parts.append(f"Not compared, being in only one audit: {joined(changes.lone)}.")
    return " ".join([*parts, *_left_out(changes)])


def _edit_sentences(changes: Changes, words: tuple[str, ...]) -> list[str]:
    """A real edit's worst change among `words`, in the direction that harms: now or, if it narrowed, before."""
    before, shifts = changes.before, changes.criteria
    sure = shifts[shifts.change.isin(words) & shifts.metric.isin(EDIT_METRICS.values())]
    by_net = follows_net(before, changes.after)
    if sure.empty or "edits" not in before.tables or (turns_decisions(changes.after) and not by_net):
        return []
    harms = (sure.before.where(sure.change == "narrowed", sure.after) > 0) == before.settings.adverse
    row = sure.assign(harms=harms).sort_values(["change", "harms"], ascending=False, kind="stable").iloc[0]
    edits = select(before.edits, attribute=row.attribute, source=row.source, target=row.target)
    edit = edits[edits.kind.map(EDIT_METRICS) == row.metric].iloc[0]
    old, new = (estimate(row, signed_points, side) for side in SIDES)
    what = f"the rate of {before.words.being(row['class'])}" if by_net else before.words.chance(row["class"])
    return [
        f"A real edit's effect has {row.change}. {opened(change(before, edit))}, {what} "
        f"changed by {old} points before, and changes by {new} now."
    ]
