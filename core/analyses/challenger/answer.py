"""What the challenger changes, and for whom, in the few words that page one has."""

from itertools import product

import pandas as pd

from ...disparity.metrics import METRICS, RATES, lower_is_better
from ...disparity.sentences import worse_off
from ...disparity.verdicts import ALL_SELECTED, FEW, NOTHING_VARIES, Row
from ...results.figures import Rounding, is_withheld
from ...results.result import select
from ...results.words import ANSWER_WORDS, fullest, joined, within
from ...stats.intervals import FLAGGED
from ..base import Audited
from .findings import VERBS, challenger_verdicts, widest_change

_FAMILY = ["attribute", "class", "measure", "by", "segment", "adjustment"]
_ONE_DECISION, _NO_GAP = "The challenger gives everyone one decision", "So it can show no gap."
_WORSE = "widened", "reversed"
_LEAST_MOVE = 0.01  # Of a ratio, which is written to two decimals.
_LEAST_GAIN = 0.1  # As a share of the narrowing.


def _changes(audit: Audited, attribute: str | None) -> list[Row]:
    """The rows of `gap_changes`, each with the audited model's reference as its `base`, in the order of telling.

    That is: over all rows, with no controls, of a single column, on the measure of the lead finding, against the
    reference, and then with the firmest change. When one group catches up, its gap to a third that did not is no news.
    The two groups of a lead that the auditor chose, or that is the challenger's, come before the others.
    """
    if "gap_changes" not in audit.tables:
        return []
    changes, pairs = audit.gap_changes, audit.comparisons
    changes = select(changes, attribute=attribute) if attribute else changes
    audited = pairs[~pairs.challenger & pairs.by.isna()].drop_duplicates(_FAMILY[:3])
    bases = dict(zip(map(tuple, audited[_FAMILY[:3]].to_numpy()), audited.base, strict=True))
    lead = next((finding.row["measure"] for finding in audit.verdicts if "measure" in finding.row), None)
    first = audit.verdicts[0]
    is_asked = first.row.get("challenger") or first.id == audit.report.get("lead")
    asked = (first.attribute, {first.group, first.reference}) if is_asked else None
    rows = [row | {"base": bases.get(tuple(row[key] for key in _FAMILY[:3]))} for row in changes.to_dict("records")]
    return sorted(
        rows,
        key=lambda row: (
            pd.notna(row["by"]),
            row["measure"] in RATES[3:],
            (row["attribute"], {row["group"], row["reference"]}) != asked,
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


def _change(audit: Audited, row: Row, names_measure: bool = True, has_figures: bool = True) -> str:
    """As in "narrows the gap for Black patients from 11 points to 1". "For" is said only of the group behind."""
    words, other = audit.words, _other_group(row)
    side = "before" if row["change"] == "narrowed" else "after"
    is_theirs = other is not None and row["measure"] in RATES and row["change"] != "moved"
    if other is not None and is_theirs and _is_behind(audit, row, other, side):
        whose = f"for {words.who(row['attribute'], other)}"
    else:
        whose = words.between(row["attribute"], row["group"], row["reference"])
    gap = audit.voice.gap(row["measure"], row["class"], whose) if names_measure else f"gap {whose}"
    parts = [VERBS[row["change"]], "the" if pd.isna(row["adjustment"]) else "the like-with-like", gap]
    parts += [words.where(row["by"], row["segment"]) if pd.notna(row["by"]) else ""]
    if has_figures and not is_withheld(row):
        is_clearly = row["change"] == "moved" or row["after_low"] * row["after_high"] > 0
        is_turned = row["before"] * row["after"] < 0 and is_clearly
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


def _flagged(audit: Audited, attribute: str | None) -> list[str]:
    """Sentences on whom the challenger's flagged findings are against, from the fullest to the briefest."""
    findings = [finding for finding in challenger_verdicts(audit, attribute) if finding.verdict == FLAGGED]
    if not findings:
        return [""]
    findings = [finding for finding in findings if finding.attribute in audit.settings.protected] or findings
    findings = [finding for finding in findings if "adjustment" not in finding.row] or findings
    first, words = findings[0], audit.words
    what = "gap" if first.row["decided_by"] == "gap" else "ratio"
    worse = ((finding.attribute, worse_off(audit.voice, finding.row)) for finding in findings)
    if names := list(dict.fromkeys(words.who(column, group) for column, group in worse if group is not None)):
        whom = [f"against {joined(names, most)}" for most in (3, 2)]
        what = what if len(names) == 1 and worse_off(audit.voice, first.row) else "gap"
    else:
        whom = [words.between(first.attribute, str(first.group), str(first.reference))]
    places = {(finding.row.get("by"), finding.row.get("segment")) for finding in findings}
    if len(places) == 1 and "segment" in first.row:
        whom.insert(0, f"{whom[0]} {words.where(first.row['by'], first.row['segment'])}")
    kind = "like-with-like " if "adjustment" in first.row else ""
    subject = f"{kind}gaps are" if len(names) > 1 else f"a {kind}{what} is"
    return [*(f"With it, {subject} flagged {each}." for each in whom), f"With it, {subject} flagged."]


def _one_decision(audit: Audited) -> str:
    """A sentence if the challenger decides everyone alike, over all rows or else in a segment, and so hides any gap."""
    if (checks := audit.tables.get("comparisons")) is None:
        return ""
    checks = checks[checks.challenger & checks.doubt.isin(NOTHING_VARIES if audit.outline.positive else [ALL_SELECTED])]
    for row in checks.sort_values("by", key=pd.notna, kind="stable").head(1).to_dict("records"):
        if pd.notna(row["by"]):
            where = audit.words.where(row["by"], row["segment"])
            return fullest(12, f"It gives everyone one decision {where}.", "In places it gives everyone one decision.")
        words = audit.voice.of_challenger(row["threshold"]).words
        what = f"{'all' if row['doubt'] == ALL_SELECTED else 'no'} {words.people} {words.decided(row['class'])}"
        return fullest(22, f"{_ONE_DECISION}: {what}. {_NO_GAP}", f"{_ONE_DECISION}. {_NO_GAP}")
    return ""


def _ratios(audit: Audited, row: Row, scale: str) -> list[float]:
    """The lower rate over the higher on this scale, for a row of `gap_changes`: before and after, where both exist."""
    groups = [row["group"], row["reference"]]
    checks = select(audit.comparisons, attribute=row["attribute"], metric=METRICS[row["measure"]].check(scale))
    checks = checks[checks.group.isin(groups) & checks.reference.isin(groups)]
    for key in ("class", "by", "segment", "adjustment"):
        checks = checks[checks[key].isna() if pd.isna(row[key]) else checks[key] == row[key]]
    values = checks.sort_values("challenger").value.fillna(0)  # A ratio over a rate of 0 has no value.
    return [min(value, 1 / value) if value else 0 for value in values] if len(values) == 2 else []


def _ratio_against(audit: Audited, row: Row) -> str:
    """A clause if the pair's ratio moves against its gap. Only the impact ratio is told within the tolerance."""
    if is_withheld(row) or row["measure"] not in RATES:
        return ""
    settings = audit.settings
    for scale, tolerance in {"ratio": settings.ratio_tolerance, "harm": 1 / settings.harm_tolerance}.items():
        if not (ratios := _ratios(audit, row, scale)):
            continue
        before, after = ratios
        is_wider = row["change"] in VERBS and abs(row["after"]) > abs(row["before"])
        is_against = (after - before if is_wider else before - after) > _LEAST_MOVE
        if not is_against or (min(ratios) >= tolerance and (scale == "harm" or row["change"] not in VERBS)):
            continue
        if scale == "ratio":
            return f", but the impact ratio {'falls' if after < before else 'rises'} from {before:.2f} to {after:.2f}"
        if not min(ratios):
            return f", but {'now' if before else 'no longer'} only one of the two groups is ever harmed"
        return f", but the harm goes from {1 / before:.2f} to {1 / after:.2f} times as common"
    return ""


def _levelling_down(audit: Audited, row: Row) -> str:
    """A clause if a gap narrows since the group ahead loses, while the one behind gains next to nothing, or loses."""
    if row["change"] != "narrowed" or row["measure"] not in RATES[:3] or pd.notna(row["by"]) or is_withheld(row):
        return ""
    if audit.outline.positive is None or pd.notna(row["adjustment"]):
        return ""
    behind, ahead = sorted(
        (row["group"], row["reference"]), key=lambda name: not _is_behind(audit, row, name, "before")
    )
    changes = select(audit.paired_groups, attribute=row["attribute"], metric=row["measure"]).set_index("group")
    sign = -1 if lower_is_better(row["measure"], audit.settings.adverse, True) else 1
    gain, loss = sign * changes.value[behind], -sign * changes.value[ahead]
    is_levelled = changes.change[ahead] != "unsure" and loss > 0 and gain < _LEAST_GAIN * (gain + loss)
    if is_levelled and gain < 0 and changes.change[behind] != "unsure":
        return ", but both groups fare worse"
    return f", only because {audit.words.who(row['attribute'], ahead)} fare worse" if is_levelled else ""


def _graver_change(told: Row, changed: list[Row]) -> Row | None:
    """The first gap to the reference that widens or reverses or, failing that, moves.

    Where the one that is `told` is bad news already, it has to end wider than that.
    """
    rows = [row for row in changed if row["measure"] not in RATES[3:] and _other_group(row) is not None]
    worse = [row for row in rows if row["change"] in _WORSE]
    if told["change"] in _WORSE:
        worse = [row for row in worse if row["measure"] == told["measure"] and abs(row["after"]) > abs(told["after"])]
        return next((row for row in worse if row["change"] != told["change"]), None)
    if told["change"] == "narrowed":
        worse += [row for row in rows if row["change"] == "moved"]
    return next(iter(worse), None)


def _in_brief(audit: Audited, row: Row, told: Row) -> str:
    """A sentence on a graver change, after the one that is `told`. It may be of the same gap, in a segment."""
    is_same = all(str(row[key]) == str(told[key]) for key in ("attribute", "class", "measure", "adjustment"))
    if is_same and {row["group"], row["reference"]} == {told["group"], told["reference"]} and pd.notna(row["by"]):
        return f"But {audit.words.where(row['by'], row['segment'])} it {VERBS[row['change']]} it."
    return f"But it {VERBS[row['change']]} another."


def answer(audit: Audited, attribute: str | None = None) -> str:
    """The leading change in a gap. Any graver change follows it, or replaces it.

    A ratio that moves the other way and who is flagged are always said, and the rest is cut to make room for them.
    """
    if (uniform := _one_decision(audit)).startswith(_ONE_DECISION):
        return within(ANSWER_WORDS, uniform, _accuracy(audit))
    rows, flags = _changes(audit, attribute), _flagged(audit, attribute)
    changed = [row for row in rows if row["change"] in VERBS]

    def worded(row: Row) -> list[str]:
        levelled, ratio = _levelling_down(audit, row), _ratio_against(audit, row)
        ratio = levelled + (ratio.replace(", but", " and", 1) if levelled.startswith(", but") else ratio)
        wordings = [_change(audit, row), _change(audit, row, False)]
        wordings.append(_change(audit, row, names_measure=False, has_figures=False))
        return [f"The challenger {wording}{ratio}." for wording in [*wordings, f"{VERBS[row['change']]} a gap"]]

    left = ""
    if not changed:
        change = widest_change(audit, attribute) or f"makes no sure change to {'any' if rows else 'the widest'} gap"
        ratio = _ratio_against(audit, rows[0]) if rows and flags[0] else ""
        texts = [f"The challenger {change}{ratio}.", f"The challenger {change}."]
    else:
        first = changed[0]
        texts, left = worded(first), _widest_left(audit, first, rows)
        if row := _graver_change(first, changed):
            but, another = f"But it {_change(audit, row)}.", _in_brief(audit, row, first)
            both = [*(f"{text} {but}" for text in texts[:3]), *(f"{text} {another}" for text in texts[:2])]
            texts, left = [*both, f"{texts[3]} {but}", *worded(row)], ""
    options = [*product(texts, flags[:-1]), *product(texts, flags[-1:])]
    fitting = (pair for pair in options if len(" ".join([*pair, uniform]).split()) <= ANSWER_WORDS)
    text, flag = next(fitting, options[-1])
    ending = " ".join(filter(None, [flag, uniform]))
    accuracy = _accuracy(audit)
    if accuracy.startswith("Accuracy falls"):  # It comes before what is left of a gap, for which the flag speaks.
        ending = within(ANSWER_WORDS - len(text.split()), ending, accuracy).strip()
        accuracy = ""
    text = within(ANSWER_WORDS - len(ending.split()), text, left)
    return within(ANSWER_WORDS, text, ending, accuracy)
