"""What the challenger changes, and for whom, in the few words that page one has."""

import pandas as pd

from ...disparity.metrics import RATES, lower_is_better
from ...disparity.verdicts import FEW, Row
from ...results.figures import Rounding, is_withheld
from ...results.result import select
from ...results.words import ANSWER_WORDS, fullest, within
from ...stats.intervals import FLAGGED
from ..base import Audited
from .findings import VERBS, challenger_verdicts, widest_change

_FAMILY = ["attribute", "class", "measure", "by", "segment", "adjustment"]


def _changes(audit: Audited, attribute: str | None) -> list[Row]:
    """The rows of `gap_changes`, each with the audited model's reference as its `base`, in the order of telling.

    That is: over all rows, with no controls, of a single column, on the measure of the lead finding, against the
    reference, and then with the firmest change. When one group catches up, its gap to a third that did not is no news.
    """
    if "gap_changes" not in audit.tables:
        return []
    changes, pairs = audit.gap_changes, audit.comparisons
    changes = select(changes, attribute=attribute) if attribute else changes
    audited = pairs[~pairs.challenger & pairs.by.isna()].drop_duplicates(_FAMILY[:3])
    bases = dict(zip(map(tuple, audited[_FAMILY[:3]].to_numpy()), audited.base, strict=True))
    lead = next((finding.row["measure"] for finding in audit.verdicts if "measure" in finding.row), None)
    rows = [row | {"base": bases.get(tuple(row[key] for key in _FAMILY[:3]))} for row in changes.to_dict("records")]
    return sorted(
        rows,
        key=lambda row: (
            pd.notna(row["by"]),
            row["measure"] in RATES[3:],
            row["attribute"] not in audit.settings.protected,
            row["base"] not in (row["group"], row["reference"]),
            pd.notna(row["adjustment"]),
            row["measure"] != lead,
            min(-row["low"], row["high"]),
        ),
    )


def _other_group(row: Row) -> str | None:
    """The group that is set against the reference; None for a pair without that."""
    return {row["group"]: row["reference"], row["reference"]: row["group"]}.get(row["base"])


def _is_behind(audit: Audited, row: Row, group: str, side: str) -> bool:
    """Whether the group is the worse off of the pair, `before` or `after`."""
    is_lower = (row[side] < 0) == (group == row["group"])
    return is_lower != lower_is_better(row["measure"], audit.settings.adverse, audit.outline.positive is not None)


def _figures(row: Row) -> tuple[str, str]:
    """The gap's size before, with its unit, and after, to the digits that their intervals support."""
    style = Rounding.of(row["after_low"], row["after_high"])
    if row["change"] in VERBS and style.points(abs(row["before"])) == style.points(abs(row["after"])):
        style = Rounding(style.digits + 1)
    return style.points(abs(row["before"])), style.percent(abs(row["after"])).removesuffix("%")


def _change(audit: Audited, row: Row, names_measure: bool = True) -> str:
    """As in "narrows the gap for Black patients from 11 points to 1". "For" is said only of the group behind."""
    words, other = audit.words, _other_group(row)
    side = "before" if row["change"] == "narrowed" else "after"
    if other is not None and row["measure"] in RATES and _is_behind(audit, row, other, side):
        whose = f"for {words.who(row['attribute'], other)}"
    else:
        whose = words.between(row["attribute"], row["group"], row["reference"])
    gap = audit.voice.gap(row["measure"], row["class"], whose) if names_measure else f"gap {whose}"
    parts = [VERBS[row["change"]], "the" if pd.isna(row["adjustment"]) else "the like-with-like", gap]
    parts += [words.where(row["by"], row["segment"]) if pd.notna(row["by"]) else ""]
    if not is_withheld(row):
        is_turned = row["before"] * row["after"] < 0 and row["after_low"] * row["after_high"] > 0
        parts += ["from {} to {}".format(*_figures(row)), "the other way" if is_turned else ""]
    return " ".join(filter(None, parts))


def _widest_left(audit: Audited, told: Row, rows: list[Row]) -> str:
    """On the measure that was `told`, the other group that the challenger leaves furthest behind the reference."""
    family = [str(told[key]) for key in _FAMILY]
    left = [
        row
        for row in rows
        if row is not told
        and [str(row[key]) for key in _FAMILY] == family
        and (group := _other_group(row)) is not None
        and row["after_low"] * row["after_high"] > 0
        and row["before"] * row["after"] > 0
        and min(row["n"], row["reference_n"]) >= FEW
        and _is_behind(audit, row, group, "after")
    ]
    if not left or told["measure"] not in RATES:
        return ""
    row = max(left, key=lambda row: abs(row["after"]))
    (before, after), who = _figures(row), audit.words.who(row["attribute"], str(_other_group(row)))
    if row["change"] in VERBS:
        return f"For {who} it {VERBS[row['change']]} from {before.split()[0]} to {after}."
    return f"For {who} it {'stays at' if before.split()[0] == after else 'is still'} {after}."


def _accuracy(audit: Audited) -> str:
    """A sure change over all rows. A rise is told with the last segment or period in which it falls."""
    if not audit.settings.label:
        return ""
    within_segments = audit.tables.get("segment_paired_overall", audit.paired_overall.iloc[:0])
    falls = select(within_segments, metric="accuracy", change="lower").tail(1).to_dict("records")
    places = [f"falls {audit.words.where(row['by'], row['segment'])}" for row in falls]
    for row in select(audit.paired_overall, metric="accuracy").to_dict("records"):
        percent = Rounding.of(row["low"], row["high"]).percent
        figures = f"from {percent(row['before'])} to {percent(row['after'])}"
        if row["change"] == "lower":
            return f"Accuracy falls {figures}."
        if row["change"] == "higher":
            return f"Accuracy rises overall, but {places[0]}." if places else f"Accuracy rises {figures}."
    return f"Accuracy {places[0]}." if places else ""


def _flagged(audit: Audited, attribute: str | None) -> tuple[str, bool]:
    """A sentence if the challenger has a flagged finding, and whether the gravest is on a ratio."""
    for finding in challenger_verdicts(audit, attribute)[:1]:
        if finding.verdict == FLAGGED:
            is_ratio = finding.row["decided_by"] != "gap"
            return f"With it, a {'ratio' if is_ratio else 'gap'} is flagged.", is_ratio
    return "", False


def answer(audit: Audited, attribute: str | None = None) -> str:
    """The leading change in a gap. If that is for the better, any change for the worse follows it, or replaces it."""
    rows = _changes(audit, attribute)
    changed = [row for row in rows if row["change"] in VERBS]
    flagged, is_ratio = _flagged(audit, attribute)
    if not changed:
        change = widest_change(audit, attribute) or f"makes no sure change to {'any' if rows else 'the widest'} gap"
        return within(ANSWER_WORDS, f"The challenger {change}.", flagged, _accuracy(audit))

    def worded(row: Row) -> str:
        wordings = _change(audit, row), _change(audit, row, False), f"{VERBS[row['change']]} a gap"
        return fullest(ANSWER_WORDS, *(f"The challenger {wording}." for wording in wordings))

    first = changed[0]
    text = worded(first)
    worse = (row for row in changed if row["change"] != "narrowed" and _other_group(row) is not None)
    if first["change"] == "narrowed" and (row := next((row for row in worse if row["measure"] not in RATES[3:]), None)):
        both = f"{text} But it {_change(audit, row)}.", f"{text} But it {VERBS[row['change']]} another."
        return fullest(ANSWER_WORDS, *both, worded(row))
    left = _widest_left(audit, first, rows)
    if first["change"] != "narrowed":
        return within(ANSWER_WORDS, text, _accuracy(audit), left or flagged)
    return within(ANSWER_WORDS, text, flagged if is_ratio or not left else "", left, _accuracy(audit))
