"""A contrast in words: the claim, and the counts and interval that support it."""

import math

from ...results.figures import Rounding, rounded, shortened
from ...results.findings import STANDS, settling
from ...results.words import Words, opened
from ...stats.intervals import CLEAR, INCONCLUSIVE
from ..against import FEW, Row
from ..base import Audited


def rounding(audit: Audited, row: Row) -> Rounding:
    return Rounding.of(row["gap_low"], row["gap_high"], audit.settings.gap_tolerance)


def whose(audit: Audited) -> str:
    """Words to open a sentence with, where the decisions are not the table's own."""
    return "" if audit.settings.has_decisions else f"With {audit.actor}, "


def decision(words: Words, class_: str) -> str:
    """A harmful outcome says so, unless the user's own words do."""
    is_mute = words.settings.adverse and not words.settings.call_decision
    return words.decided(class_) + " (the harmful outcome)" * is_mute


def counted_among(words: Words, metric: str, class_: str) -> str:
    """The clause that narrows a group to a rate's denominator; empty where that is the whole group."""
    if metric in ("tpr", "fpr"):
        return words.truly(class_, metric == "tpr")
    return f"who {words.decided(class_)}" if metric == "precision" else ""


def _is_sure(row: Row) -> bool:
    """Whether the direction of the gap is."""
    return bool(row["gap_low"] > 0 or row["gap_high"] < 0)


def _how_often(rate: float, other: float) -> str:
    times = rate / other if other else math.inf
    if 2.75 <= times < 20:
        return f"about {times:.0f} times as often as"
    ranges = {(2.25, 2.75): "more than twice", (1.8, 2.25): "about twice", (0.45, 0.55): "about half"}
    near = next((words for (low, high), words in ranges.items() if low <= times < high), None)
    near = near or ("less than half" if 0 < times < 0.45 else None)
    return f"{near} as often as" if near else f"{'more' if times > 1 else 'less'} often than"


def claim(audit: Audited, row: Row, opening: str = "") -> str:
    """Only a gap whose direction is sure is put as "more often" or "less often"."""
    words, metric, attribute, class_ = audit.words, row["rate"], row["attribute"], row["class"]
    rate, other = map(rounding(audit, row).percent, (row["group_rate"], row["reference_rate"]))
    decided, among = decision(words, class_), counted_among(words, metric, class_)
    group, reference = words.members(attribute, row["group"]), words.members(attribute, row["reference"], again=True)
    opening = whose(audit) + opening
    if among.startswith("who") and words.is_adjective(attribute, row["group"]):
        group = f"{group} {among}"
    elif among:
        opening += f"among {words.people} {among}, "
        group = words.members(attribute, row["group"], again=True)
    if metric in ("precision", "accuracy"):
        about = "" if audit.outline.positive or among else f" on {words.class_name(class_)}"
        text = f"the decision{about} was right for {rate} of {group}, against {other} of {reference}"
    elif _is_sure(row) and row["verdict"] != CLEAR:
        often = _how_often(row["group_rate"], row["reference_rate"])
        text = f"{group} {decided} {often} {reference}: {rate} against {other}"
    else:
        text = f"{rate} of {group} {decided}, against {other} of {reference}"
    return opened(f"{opening}{text}.")


def share(audit: Audited, rate: float, n: int) -> str:
    """The counts behind a rate. Sampling weights leave only its denominator."""
    return f"{n:,} rows, by weight" if audit.settings.has_sampling_weights else f"{round(rate * n):,} of {n:,}"


def gap_text(audit: Audited, row: Row) -> str:
    """The size of the gap, with its interval; the claim has its direction."""
    sign = -1 if row["gap"] < 0 else 1
    low, high = sorted(sign * row[name] for name in ("gap_low", "gap_high"))
    return rounding(audit, row).estimate(abs(row["gap"]), low, high)


def ratio_text(audit: Audited, row: Row) -> str:
    figures = [row[name] for name in ("ratio", "ratio_low", "ratio_high")]
    return Rounding.of(figures[1], figures[2], audit.settings.ratio_tolerance).ratio(*figures)


def has_sides(audit: Audited, row: Row) -> bool:
    """Whether one of the two groups is surely worse off. Being given one of several classes is neither good nor bad."""
    is_neutral = row["rate"] == "selection_rate" and audit.outline.positive is None
    return _is_sure(row) and not is_neutral


def rests_on_few(row: Row) -> bool:
    """Whether the better-off group is too small to be a yardstick by which to count the other's people."""
    return bool(row["effective_n" if row["ahead"] else "reference_effective_n"] < FEW)


def background(audit: Audited, row: Row, true_shares: tuple[float, float]) -> str:
    """A gap in selection may only mirror one in the true outcomes, if that runs the same way."""
    if not (true_shares[0] - true_shares[1]) * row["gap"] > 0 or row["verdict"] == CLEAR:
        return ""
    first, second = map(rounding(audit, row).percent, true_shares)
    return f" It may mirror the true outcomes: those {audit.words.truly(row['class'])} are {first} against {second}."


def drawn_from(audit: Audited, row: Row) -> str:
    """To follow the counts of two groups' rows: the units that those come from."""
    if not audit.settings.unit:
        return ""
    what = "people" if audit.outline.by_person else "sets"
    return f", from {row['units']:,} and {row['reference_units']:,} {what} (by '{shortened(audit.settings.unit)}')"


def judged_text(audit: Audited, row: Row, ratio: str) -> str:
    """The gap of a row that `against.judged` made, and the ratio of this name where the verdict rests on that."""
    row = {**row, "gap": row["value"], "gap_low": row["low"], "gap_high": row["high"]}
    gap, stands = f"The gap is {gap_text(audit, row)}", STANDS[row["verdict"]]
    if not row["by_ratio"]:
        return f"{gap}, {stands} the tolerance of {100 * row['tolerance']:g}."
    least = audit.settings.ratio_tolerance
    return f"{gap}. {ratio} is {ratio_text(audit, row)}, {stands} the tolerance of {least:g} to {1 / least:.3g}."


def support(audit: Audited, row: Row) -> str:
    words, settings, verdict = audit.words, audit.settings, row["verdict"]
    counts = share(audit, row["group_rate"], row["n"]), share(audit, row["reference_rate"], row["reference_n"])
    text = "That is {} against {}".format(*counts) + drawn_from(audit, row)
    size = "units" if (is_by_person := audit.outline.by_person) else "n"
    worse, n = (row["reference"], row[f"reference_{size}"]) if row["ahead"] else (row["group"], row[size])
    if has_sides(audit, row) and verdict != CLEAR and rests_on_few(row):
        text += ", so the better rate is that of a small group"
    elif has_sides(audit, row) and verdict != CLEAR and (people := rounded(abs(row["gap"]) * n)) > 1:
        whom = (
            f"of those people ({words.name(row['attribute'], worse)})"
            if is_by_person
            else words.members(row["attribute"], worse)
        )
        text += f", and leaves {'the equivalent of ' * is_by_person}about {people:,} {whom} worse off"
    parts = {row["rate"]: f"The gap is {gap_text(audit, row)}"}
    if not math.isnan(row["ratio"]):
        parts["impact_ratio"] = f"The impact ratio{' of being spared' * settings.adverse} is {ratio_text(audit, row)}"
    limit = settings.ratio_tolerance if row["metric"] == "impact_ratio" else 100 * settings.gap_tolerance
    parts[row["metric"]] += f", {STANDS[verdict]} the tolerance of {limit:g}"
    text = f"{text}. {'. '.join(parts.values())}."
    if verdict != INCONCLUSIVE:
        return text
    if row["too_few"]:
        return f"{text} Too few to judge."
    width = row["gap_high"] - row["gap_low"]
    return f"{text} {settling(row['rows_needed'], audit.outline.size, width, settings.gap_tolerance)}"
