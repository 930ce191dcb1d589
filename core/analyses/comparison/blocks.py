"""The blocks of the comparison of two audits: who got worse, and then how the gaps and the criteria moved."""

from datetime import date

import pandas as pd

from ...data.privacy import FEWEST_PEOPLE
from ...disparity.left_out import lacks_rows
from ...errors import counted
from ...results.blocks import Blocks, Detail, Listing, Text
from ...results.charts import Forest, Mark
from ...results.figures import VERDICTS, decimal, estimate, metric_name, points, signed_points
from ...results.words import joined, opened
from ...stats.intervals import CLEAR
from ..base import Audited, group_marks
from . import sentences
from .changes import SHIFTS, Changes
from .chronology import AUDIT_DATES, audit_name, order_of, periods_of
from .gaps import is_graver
from .matching import SIDES
from .sentences import Row, counted_level, group_sentence, measure_name, scope, signed

_NOTE = (
    "A change is sure only when its interval, in brackets, leaves out 0 and allows for the number of figures compared. "
    "The audits are taken as independent samples, which is cautious where they share rows. A group's rates are those "
    "of selection, of true and false positives and of refusals; other measures are followed as gaps."
)
_WORDS = {
    "worse": "▲ Worse off",
    "better": "● Better off",
    "changed": "◇ Changed",
    "narrowed": "▼ Narrowed",
    "widened": "▲ Widened",
    "ratio_widened": "▲ Widened as a ratio",
    "graver": "◇ Smaller, with a graver verdict",
    "reversed": "◀ Reversed",
    "moved": "◇ Moved, perhaps to the other side",
    "unsure": "◆ No sure change",
    "not_applicable": "– Not defined in both",
}
_NO_NEWS = ("unsure", "not_applicable")
_MOST_SENTENCES, _MOST_DRAWN, _MOST_LISTED = 3, 8, 12


def _chart(changes: Changes, first: Row) -> Forest:
    """A forest plot of each group's change in the measure that `first` is about."""
    groups, audit, keys = changes.groups, changes.after, ["by", "segment", "attribute", "class", "metric"]
    rows = groups[(groups[keys].fillna("") == pd.Series(first)[keys].fillna("")).all(axis=1)].dropna(subset="value")
    cut = f" (the first {_MOST_DRAWN} of {len(rows)} groups)" if len(rows) > _MOST_DRAWN else ""
    rows = rows.head(_MOST_DRAWN)
    texts = [" → ".join(sentences.level(row, side) for side in SIDES) for row in rows.to_dict("records")]
    rows = rows.assign(label=rows.group, mark=rows.group.map(group_marks(audit, first["attribute"])), text=texts)
    title = ", ".join([f"Change in the {measure_name(audit, first)}", f"by {first['attribute']}", *scope(audit, first)])
    return Forest(title + cut, rows, sentences.in_points(first["metric"]), (0, 0))


def _reading(changes: Changes, row: Row) -> str:
    is_plain = row["change"] in _NO_NEWS or sentences.is_sure(changes, row)
    return _WORDS[row["change"]] + ("" if is_plain else ", perhaps")


def _verdict(changes: Changes, row: Row, side: str) -> str:
    """As on the audit's scorecard, what lacks rows that may hide a gap is not clear."""
    findings, verdict = changes.left_out[side], row[f"{side}_verdict"]
    groups = (row["group"], row["reference"]) if "group" in row else None
    is_partial = verdict == CLEAR and lacks_rows(findings, row, groups)
    return "◆ Incomplete" if is_partial else VERDICTS.get(verdict, "")


def _group_listing(changes: Changes, shown: pd.DataFrame, rows: pd.DataFrame, name: str, caption: str) -> Listing:
    lines = [
        {"Group": sentences.group_name(changes.after, row), "Measure": opened(measure_name(changes.after, row))}
        | {"Before": counted_level(changes.before, row, "before"), "After": counted_level(changes.after, row, "after")}
        | {"Change": signed(row), "Reading": _reading(changes, row)}
        for row in shown.to_dict("records")
    ]
    return Listing(name, pd.DataFrame(lines), rows, caption, 200)


def _leading(rows: pd.DataFrame, is_news: pd.Series, noun: str) -> tuple[pd.DataFrame, str]:
    """The rows marked `is_news`, filled up with others to `_MOST_LISTED`, and a caption that counts any others."""
    shown = pd.concat([rows[is_news], rows[~is_news]]).head(max(int(is_news.sum()), _MOST_LISTED))
    cut = f" The other {len(rows) - len(shown):,} show no sure change." if len(shown) < len(rows) else ""
    return shown, f"{opened(counted(len(shown), noun))}.{cut}" if cut else f"Each {noun}, before and after."


def _group_blocks(changes: Changes) -> Blocks:
    is_overall = changes.groups.by.isna()
    overall, within = changes.groups[is_overall], changes.groups[~is_overall]
    leads = (
        row for word in ("worse", "better", "changed", "unsure") for row in sentences.strongest_by_group(changes, word)
    )
    if first := next(leads, None):
        yield _chart(changes, first)
    if len(top := overall.head(_MOST_LISTED)):
        yield _group_listing(changes, top, top, "group changes", "Each group over all rows, the worse off first.")
    if len(rest := overall.iloc[_MOST_LISTED:]):
        yield Detail(
            [_group_listing(changes, rest, rest, "other group changes", "The other rates.")], "The other rates"
        )
    if len(within):
        shown, caption = _leading(within, ~within.change.isin(_NO_NEWS), "figure")
        yield Text("section", "Within segments")
        yield _group_listing(changes, shown, within, "segment group changes", caption)


def _gap_listing(changes: Changes) -> Listing:
    gaps, audit = changes.gaps, changes.after
    shown, caption = _leading(gaps, ~gaps.change.isin(_NO_NEWS) | is_graver(gaps), "gap")
    lines = [
        {"Gap": ", ".join([opened(measure_name(audit, row)), sentences.pair_name(audit, row), *scope(audit, row)])}
        | {"Before": signed(row, "before"), "After": signed(row, "after"), "Change": signed(row)}
        | {"Reading": _WORDS[row["change"]]}
        | (
            {"Reading": f"{_WORDS[row['change']]}: {sentences.ratio_change(audit, row)}"}
            if row["change"] == "ratio_widened"
            else {}
        )
        | {"Verdict": " → ".join(dict.fromkeys(_verdict(changes, row, side) for side in SIDES))}
        for row in shown.to_dict("records")
    ]
    return Listing("gap changes", pd.DataFrame(lines), gaps, caption, 200)


def _name(changes: Changes, row: Row) -> str:
    check = "Shift" if row["metric"] == "shift" else metric_name(row["metric"])
    check += f" {row['source']} → {row['target']}" if row["metric"] in SHIFTS else ""
    of_class = "" if changes.after.outline.positive or pd.isna(row["class"]) else f": {row['class']}"
    return f"{check}, by {row['attribute']}{of_class}"


def _criteria_blocks(changes: Changes) -> Blocks:
    mixed = set(changes.gaps.attribute[changes.gaps.change.isin(["ratio_widened", "graver"])])

    def line(row: Row) -> dict[str, str]:
        style, signed = (decimal, decimal) if row["metric"] == "impact_ratio" else (points, signed_points)
        sides = {side.capitalize(): estimate(row, style, side) for side in ("before", "after")}
        reading = {"Reading": _WORDS[row["change"]], "Verdict now": _verdict(changes, row, "after")}
        if row["change"] == "narrowed" and row["attribute"] in mixed:
            reading["Reading"] = "◇ Smaller, but a pair's ratio or verdict is worse"
        return {"Check": _name(changes, row), **sides, "Change": estimate(row, signed), **reading}

    table = changes.criteria
    rows = table[table.metric != "impact_ratio"].dropna(subset="value").head(_MOST_LISTED)
    if len(rows):
        records = rows.to_dict("records")
        rows = rows.assign(label=[_name(changes, row) for row in records], text=list(map(signed, records)))
        rows = rows.assign(mark=Mark("#7755CC"))
        yield Forest(f"The largest changes in gaps and shifts (at most {_MOST_LISTED})", rows, band=(0, 0))
    caption = (
        "Gaps and shifts are in points. A gap is the widest over all groups, which may be others in each audit. "
        "Each check is taken alone, with no allowance for their number."
    )
    yield Listing("changes", pd.DataFrame(map(line, table.to_dict("records"))), table, caption, 200)


def warnings_of(changes: Changes) -> list[str]:
    audits = {"Before": changes.before, "After": changes.after}
    warnings = [f"{side}: {sentence}" for side, audit in audits.items() for sentence in audit.judged_again]
    if (order := order_of(changes.before, changes.after)).is_reversed and order.basis != AUDIT_DATES:
        warnings.append(f"By {order.basis}, the audit that is called “before” here is the later one.")
    if len(changes.settings):
        pairs = [f"{name} {old} against {new}" for name, old, new in changes.settings.to_numpy()]
        warnings.append(f"The settings differ, which may be what changed the figures: {'; '.join(pairs)}.")
    warnings += [*changes.notices, *(note for note in changes.criteria.note.unique() if note)]
    if joined(changes.lone) != (lone := joined(changes.lone, 30)):
        warnings.append(f"Not compared, being in only one audit: {lone}.")
    gaps, undefined = changes.gaps, changes.gaps.value.isna().sum() + changes.groups.value.isna().sum()
    if undefined:
        warnings.append(
            f"No change could be measured in {counted(undefined, 'figure')}. In one audit or both, such a figure is "
            f"withheld for being of fewer than {FEWEST_PEOPLE} people, is undefined or rests on a doubtful fit, or it "
            "is of another band of scores."
        )
    if (gaps.turned & ~gaps.change.isin(_NO_NEWS) & (gaps.adjustment.notna() | (gaps.measure == "calibration"))).any():
        warnings.append(
            "A gap in calibration or with controls changed where the audits take its two groups the other way round, "
            "which can itself move such a gap. Auditing both with one reference group would rule that out."
        )
    if any(audit.settings.challenger or audit.settings.subgroups for audit in audits.values()):
        warnings.append("A challenger, and subgroups that a search found, are not compared.")
    return warnings


def _described(audit: Audited) -> str:
    """As in "hires.xlsx (sheet Q3), 2,000 rows, 2026-07 to 2026-09, audited on 5 October 2026"."""
    periods, made = periods_of(audit), date.fromisoformat(audit.outline.made)
    span = " to ".join(dict.fromkeys([*periods[:1], *periods[-1:]]))
    parts = [counted(audit.outline.used), span, f"audited on {made.day} {made:%B %Y}"]
    return f"{audit_name(audit)}, {', '.join(filter(None, parts))}"


def comparison_blocks(changes: Changes) -> Blocks:
    yield Text("lead", sentences.headline(changes))
    yield Text("note", f"Before: {_described(changes.before)}. After: {_described(changes.after)}.")
    news = sentences.news(changes)
    others = [row for row in sentences.strongest_by_group(changes, "worse")[1:_MOST_SENTENCES] if row["is_firm"]]
    yield from (Text("paragraph", f"Also worse off: {group_sentence(changes, row)}") for row in others)
    yield from (Text("paragraph", text) for text in news[1:])
    for row in sentences.newly_flagged(changes).head(_MOST_SENTENCES).to_dict("records"):
        if (text := sentences.gap_sentence(changes.after, row)) not in " ".join(news):
            yield Text("paragraph", f"Newly flagged: {text}")
    yield from (Text("warning", warning) for warning in warnings_of(changes))
    yield Text("paragraph", f"The later audit's own finding: {changes.now}")
    yield from _group_blocks(changes)
    yield Text("note", _NOTE)
    if len(changes.gaps):
        yield from (Text("section", "The gaps between groups"), _gap_listing(changes))
    if len(changes.criteria):
        yield from (Text("section", "The criteria"), Detail(list(_criteria_blocks(changes))))
