"""The blocks of the comparison of two audits: who got worse, and then how the criteria moved."""

from typing import Any

import pandas as pd

from ...data.attributes import JOINER
from ...results.blocks import Blocks, Detail, Listing, Text
from ...results.charts import Forest, Mark
from ...results.figures import METRICS, VERDICTS, Rounding, decimal, estimate, metric_name, points, signed_points
from ...results.result import select
from ...results.words import joined, opened
from ..base import Audited, group_marks
from ..edits.findings import METRICS as EDIT_METRICS
from ..edits.findings import change
from .changes import SHIFTS, Changes
from .matching import other_outcomes

_NOTE = (
    "A change is sure only when its 95% interval, in brackets, leaves out 0. The audits are taken as independent "
    "samples, which is cautious where they share rows."
)
_WORDS = {
    "worse": "▲ Worse off",
    "better": "● Better off",
    "changed": "◇ Changed",
    "narrowed": "▼ Narrowed",
    "widened": "▲ Widened",
    "reversed": "◀ Reversed",
    "unsure": "◆ No sure change",
    "not_applicable": "– Not defined in both",
}
_MOST_SENTENCES, _MOST_DRAWN, _MOST_LISTED = 3, 8, 12

Row = dict[str, Any]


def _change(row: Row) -> str:
    return Rounding.of(row["low"], row["high"]).estimate(row["value"], row["low"], row["high"], "+")


def _rate(audit: Audited, row: Row, side: str) -> str:
    return (
        f"{Rounding.of(row['low'], row['high']).percent(row[side])} ({audit.voice.counts(row[side], row[f'{side}_n'])})"
    )


def _sentence(changes: Changes, row: Row) -> str:
    words, class_ = changes.after.words, row["class"]
    that = changes.after.voice.denominator(row["metric"], class_)
    who, what = words.members(row["attribute"], row["group"], that=that), changes.after.voice.decision(class_)
    if changes.before.settings.threshold != changes.after.settings.threshold and not words.settings.call_decision:
        what = "got the harmful decision" if words.settings.adverse else "got the favourable decision"
    moved = "rose" if row["value"] > 0 else "fell" if row["value"] < 0 else "went"
    return (
        f"among {who}, the share who {what} {moved} from "
        f"{_rate(changes.before, row, 'before')} to {_rate(changes.after, row, 'after')}, a change of {_change(row)}."
    )


def _firmest_by_group(changes: Changes, word: str) -> list[Row]:
    """Each group's firmest change of this kind. A part of a group that is told of is no more news."""
    rows = changes.groups[changes.groups.change == word].drop_duplicates(["attribute", "group"])
    whole = rows.attribute.isin(changes.after.settings.protected)
    is_news = [not set(group.split(JOINER)) & set(rows.group[whole]) for group in rows.group]
    return list(rows[whole | pd.Series(is_news, rows.index, bool)].to_dict("records"))


def headline(changes: Changes) -> str:
    lone = f" Not compared, being in only one audit: {joined(changes.lone)}." * bool(changes.lone)
    return _leading(changes) + lone


def _leading(changes: Changes) -> str:
    if worse := _firmest_by_group(changes, "worse"):
        names = joined([changes.after.words.name(row["attribute"], row["group"]) for row in worse], 3)
        return f"Worse off than before: {names}. {opened(_sentence(changes, worse[0]))}"
    if better := _firmest_by_group(changes, "better"):
        return f"No group is surely worse off than before. Better off: {_sentence(changes, better[0])}"
    if changed := _firmest_by_group(changes, "changed"):
        return f"No group is surely worse off than before. Changed: {_sentence(changes, changed[0])}"
    if other_outcomes(changes.before, changes.after):
        return "The audits are of different outcomes, so the groups' rates are not compared."
    if unsure := _firmest_by_group(changes, "unsure"):
        return f"No group's rates changed surely. The nearest to it: {_sentence(changes, unsure[0])}"
    if not changes.after.settings.protected and len(shifts := changes.criteria[changes.criteria.metric.isin(SHIFTS)]):
        return _edit_sentence(changes.before, shifts)
    return "The audits have no group in common, so only their gaps are compared."


def _edit_sentence(before: Audited, shifts: pd.DataFrame) -> str:
    """The worst kind of change, told of the direction that harms: now or, if it narrowed, before."""
    if (sure := shifts[shifts.change.isin(["widened", "reversed", "narrowed"])]).empty:
        return "No real edit's effect changed surely."
    harms = (sure.before.where(sure.change == "narrowed", sure.after) > 0) == before.settings.adverse
    row = sure.assign(harms=harms).sort_values(["change", "harms"], ascending=False, kind="stable").iloc[0]
    edits = select(before.edits, attribute=row.attribute, source=row.source, target=row.target)
    edit = edits[edits.kind.map(EDIT_METRICS) == row.metric].iloc[0]
    old, new = (estimate(row, signed_points, side) for side in ("before", "after"))
    return (
        f"A real edit's effect has {row.change}. {opened(change(before, edit))}, the chance of "
        f"{before.words.being(row['class'])} changed by {old} points before, and changes by {new} now."
    )


def _chart(changes: Changes) -> Forest:
    """The rate that the headline is about, for each group."""
    first = changes.groups.iloc[0]
    same = (changes.groups[["attribute", "class", "metric"]] == first[["attribute", "class", "metric"]]).all(axis=1)
    rows, marks = changes.groups[same], group_marks(changes.after, first.attribute)
    cut = f" (the first {_MOST_DRAWN} of {len(rows)} groups)" * (len(rows) > _MOST_DRAWN)
    rows = rows.head(_MOST_DRAWN)
    texts = [
        " → ".join(Rounding.of(row["low"], row["high"]).percent(row[side]) for side in ("before", "after"))
        for row in rows.to_dict("records")
    ]
    title = f"Change in the {_measure(changes, first).lower()}, by {first.attribute}{cut}"
    return Forest(title, rows.assign(label=rows.group, mark=rows.group.map(marks), text=texts), band=(0, 0))


def _measure(changes: Changes, row: Any) -> str:
    return METRICS[row["metric"]] + ("" if changes.after.outline.positive else f" of {row['class']}")


def _group_listing(changes: Changes, rows: pd.DataFrame, name: str, caption: str) -> Listing:
    lines = [
        {"Group": changes.after.words.name(row["attribute"], row["group"]), "Measure": _measure(changes, row)}
        | {"Before": _rate(changes.before, row, "before"), "After": _rate(changes.after, row, "after")}
        | {"Change": _change(row), "Reading": _WORDS[row["change"]]}
        for row in rows.to_dict("records")
    ]
    return Listing(name, pd.DataFrame(lines), rows, caption, 200)


def _name(changes: Changes, row: Row) -> str:
    check = "Shift" if row["metric"] == "shift" else metric_name(row["metric"])
    check += f" {row['source']} → {row['target']}" * (row["metric"] in SHIFTS)
    of_class = "" if changes.after.outline.positive or pd.isna(row["class"]) else f": {row['class']}"
    return f"{check}, by {row['attribute']}{of_class}"


def _criteria_blocks(changes: Changes) -> Blocks:
    def line(row: Row) -> dict[str, str]:
        style, signed = (decimal, decimal) if row["metric"] == "impact_ratio" else (points, signed_points)
        sides = {side.capitalize(): estimate(row, style, side) for side in ("before", "after")}
        reading = {"Reading": _WORDS[row["change"]], "Verdict now": VERDICTS.get(row["after_verdict"], "")}
        return {"Check": _name(changes, row), **sides, "Change": estimate(row, signed), **reading}

    table = changes.criteria
    rows = table[table.metric != "impact_ratio"].dropna(subset="value").head(_MOST_LISTED)
    if len(rows):
        records = rows.to_dict("records")
        rows = rows.assign(label=[_name(changes, row) for row in records], text=list(map(_change, records)))
        rows = rows.assign(mark=Mark("#7755CC"))
        yield Forest(f"The largest changes in gaps and shifts (at most {_MOST_LISTED})", rows, band=(0, 0))
    caption = "Gaps and shifts are in points. A gap is the widest over all groups, which may be others in each audit."
    yield Listing("changes", pd.DataFrame(map(line, table.to_dict("records"))), table, caption, 200)


def warnings_of(changes: Changes) -> list[str]:
    audits = {"Before": changes.before, "After": changes.after}
    warnings = [f"{side}: {sentence}" for side, audit in audits.items() for sentence in audit.judged_again]
    if len(changes.settings):
        pairs = [f"{name} {old} against {new}" for name, old, new in changes.settings.to_numpy()]
        warnings.append(f"The settings differ, which may be what changed the figures: {'; '.join(pairs)}.")
    warnings += [*changes.unmatched, *(note for note in changes.criteria.note.unique() if note)]
    return warnings


def comparison_blocks(changes: Changes) -> Blocks:
    old, new, groups = changes.before.outline, changes.after.outline, changes.groups
    yield Text("lead", headline(changes))
    worse, better = _firmest_by_group(changes, "worse"), _firmest_by_group(changes, "better")
    yield from (Text("paragraph", f"Also worse off: {_sentence(changes, row)}") for row in worse[1:_MOST_SENTENCES])
    yield from (
        Text("paragraph", f"Better off: {_sentence(changes, row)}") for row in better[not worse : _MOST_SENTENCES - 1]
    )
    yield from (Text("warning", warning) for warning in warnings_of(changes))
    yield Text("note", f"Before: {old.name}, {old.made}. After: {new.name}, {new.made}. {_NOTE}")
    yield Text("paragraph", f"The later audit's own finding: {changes.now}")
    if len(groups):
        yield _chart(changes)
        yield _group_listing(changes, groups.head(_MOST_LISTED), "group changes", "Each group, the worse off first.")
    if len(groups) > _MOST_LISTED:
        yield Detail(
            [_group_listing(changes, groups.iloc[_MOST_LISTED:], "other group changes", "The other rates.")],
            "The other rates",
        )
    yield from (Text("section", "The criteria"), Detail(list(_criteria_blocks(changes))))
