"""A pair of groups in words: each measure's claim, the sample behind it, and its gap against the tolerance.

Every function takes one of `table.pair_rows`. A claim has no capital and no opening; `findings` adds those.
"""

import math
from typing import Any

import pandas as pd

from ..data.cuts import Cut
from ..errors import counted
from ..results.figures import (
    WITHHELD,
    Rounding,
    Style,
    against_tolerance,
    estimate,
    fitting,
    is_withheld,
    rounded,
    shortened,
)
from ..results.findings import settling
from ..results.words import opened
from ..stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, NOT_APPLICABLE
from .verdicts import FEW, Row, is_overrated, is_sure, sparing_error
from .voice import Voice


def sides(voice: Voice, row: Row) -> tuple[str, str]:
    words, attribute = voice.words, row["attribute"]
    return words.members(attribute, row["group"]), words.members(attribute, row["reference"], again=True)


def rounding(row: Row) -> Rounding:
    """The digits to which a pair's rates and their gap are written."""
    return Rounding.of(row["gap_low"], row["gap_high"], row["tolerance"])


def amount_style(row: Row) -> Style:
    """For the two groups' figures. However wide the gap's interval is, each keeps two significant digits."""
    sizes = abs(row["group_value"]), abs(row["reference_value"])
    level = max(sizes) if row["scaled_by"] == "spread" else min(sizes)  # A signed amount may truly be near 0.
    coarsest = math.inf if row["measure"] == "bias" else level / 10
    return fitting(row["gap_low"], row["gap_high"], row["group_value"], coarsest=coarsest)


def _gap_style(row: Row) -> tuple[Style, str]:
    return against_tolerance(row["gap_low"], row["gap_high"], row["group_value"], row["tolerance"])


def unsigned(row: Row, name: str = "gap") -> dict[str, Any]:
    """The size of an estimate, with its limits; the claim has its direction."""
    sign = -1 if row[name] < 0 else 1
    low, high = sorted(sign * row[f"{name}_{end}"] for end in ("low", "high"))
    return {"value": abs(row[name]), "low": low, "high": high}


def points_text(row: Row) -> str:
    return rounding(row).estimate(**unsigned(row))


def amount_text(row: Row) -> str:
    return WITHHELD if is_withheld(row) else estimate(unsigned(row), _gap_style(row)[0])


def ratio_text(row: Row, tolerance: float, scale: str = "ratio") -> str:
    value, low, high = (row[f"{scale}{end}"] for end in ("", "_low", "_high"))
    is_mirrored = (value > 1) != (tolerance > 1)  # A tolerance holds both ways.
    return Rounding.of(low, high, 1 / tolerance if is_mirrored else tolerance).ratio(value, low, high)


def has_sides(voice: Voice, row: Row) -> bool:
    """Whether one of the two groups is surely worse off. Being given one of several classes is neither good nor bad."""
    return is_sure(row) and not (row["measure"] == "selection_rate" and voice.words.outline.positive is None)


def is_spared(voice: Voice, row: Row) -> bool:
    """Whether a pair is compared on the error that is in people's favour. Missing that leaves nobody worse off."""
    return voice.words.outline.positive is not None and row["measure"] == sparing_error(voice.words.settings.adverse)


def worse_off(voice: Voice, row: Row) -> str | None:
    """The group that a gap surely harms, unless the gap is clear or its measure has no better side."""
    if is_spared(voice, row) or row["measure"] in ("bias", "auc") or row["verdict"] == CLEAR:
        return None
    is_ahead = is_overrated(row, voice.words.settings.adverse) if row["measure"] == "calibration" else row["ahead"]
    return str(row["reference" if is_ahead else "group"]) if is_ahead is not None and has_sides(voice, row) else None


def who_is_worse_off(voice: Voice, row: Row) -> str:
    group = worse_off(voice, row)
    return "" if group is None else opened(f"{voice.words.who(row['attribute'], group)} are worse off.")


def has_small_baseline(row: Row) -> bool:
    """Whether the better-off group is too small for its rate to be the baseline for counting people harmed."""
    return bool(row["effective_n" if row["ahead"] else "reference_effective_n"] < FEW)


def _is_notable(row: Row) -> bool:
    return is_sure(row) and row["verdict"] != CLEAR


def _how_often(rate: float, other: float) -> str:
    times = rate / other if other else math.inf
    if 2.75 <= times < 20:
        return f"about {times:.0f} times as often as"
    ranges = {(2.25, 2.75): "more than twice", (1.8, 2.25): "about twice", (0.45, 0.55): "about half"}
    near = next((words for (low, high), words in ranges.items() if low <= times < high), None)
    near = near or ("less than half" if 0 < times < 0.45 else None)
    return f"{near} as often as" if near else f"{'more' if times > 1 else 'less'} often than"


def rate_claim(voice: Voice, row: Row) -> str:
    """Only a gap whose direction is sure, in an event that is not negated, is put as "more often" or "less often"."""
    words, measure, attribute, class_ = voice.words, row["measure"], row["attribute"], row["class"]
    rate, other = map(rounding(row).percent, (row["group_value"], row["reference_value"]))
    decided, among = voice.decision(class_), voice.denominator(measure, class_)
    group, reference = sides(voice, row)
    opening = f"among {'those' if words.are_people else words.people} {among}, " if among else ""
    if measure in ("precision", "accuracy"):
        about = "" if words.outline.positive or among else f" on {words.class_name(class_)}"
        return f"{opening}the decision{about} was right for {rate} of {group}, against {other} of {reference}."
    if not words.are_people:
        rows, whom = words.members(attribute, row["group"], that=among), words.who(attribute, row["reference"])
        if words.outline.by_person and not among:
            who = words.who(attribute, row["group"])
            return f"{who} {decided} in {rate} of their {words.people}, against {other} for {whom}."
        whom = reference if reference.startswith("those with ") else whom
        return f"of {rows}, {rate} {decided}, against {other} for {whom}."
    is_plain = not (words.is_negated(class_) or decided.startswith("had "))
    return opening + _share_claim(voice, row, decided, is_plain)


def refusal_claim(voice: Voice, row: Row) -> str:
    (group, reference), percent = sides(voice, row), rounding(row).percent
    return (
        f"the model gave no answer for {percent(row['group_value'])} of {group}, "
        f"against {percent(row['reference_value'])} of {reference}."
    )


def _share_claim(voice: Voice, row: Row, event: str, may_say_how_often: bool = True) -> str:
    (group, reference), percent = sides(voice, row), rounding(row).percent
    rate, other = percent(row["group_value"]), percent(row["reference_value"])
    if _is_notable(row) and may_say_how_often:
        often = _how_often(row["group_value"], row["reference_value"])
        return f"{group} {event} {often} {reference}: {rate} against {other}."
    return f"{rate} of {group} {event}, against {other} of {reference}."


def stage_claim(voice: Voice, row: Row) -> str:
    return f"from the stage before, {_share_claim(voice, row, f'went on to {stage_name(row)}')}"


def stage_name(row: Row) -> str:
    return f"'{shortened(row['class'], 30)}'"


def _if_harmful(voice: Voice) -> str:
    return " (the harmful outcome)" if voice.words.settings.adverse else ""


def top_claim(voice: Voice, row: Row) -> str:
    return _share_claim(voice, row, f"were {Cut.of(row['class']).place}{_if_harmful(voice)}")


def position_claim(voice: Voice, row: Row) -> str:
    (group, reference), percent = sides(voice, row), rounding(row).percent
    share, other = percent(row["group_value"]), percent(row["reference_value"])
    if not _is_notable(row):
        return f"{group} were on average ranked above {share} of the others, against {other} for {reference}."
    side = "lower" if row["gap"] < 0 else f"higher{_if_harmful(voice)}"
    return f"{group} were ranked {side} than {reference}: on average above {share} of the others, against {other}."


def amount_claim(voice: Voice, row: Row) -> str:
    (group, reference), style, measure = sides(voice, row), amount_style(row), row["measure"]
    amount, truth = voice.words.amount, f"'{shortened(voice.words.settings.label)}'"
    value, other = row["group_value"], row["reference_value"]
    if row["verdict"] == NOT_APPLICABLE:
        return f"{amount} could not be compared for {group} and {reference}: one of them has no true amount."
    if measure == "bias":
        first, second = (f"{style(abs(error))} {'below' if error < 0 else 'above'}" for error in (value, other))
        return f"{amount} was on average {first} {truth} for {group}, and {second} it for {reference}."
    if measure == "mae":
        missed = f"missed {truth} by {style(value)} on average"
        return f"{amount} {missed} for {group}, against {style(other)} for {reference}."
    subject = f"{voice.words.median} was" if measure == "median" else f"{amount} was on average"
    if not _is_notable(row):
        return f"{subject} {style(value)} for {group}, against {style(other)} for {reference}."
    by = f"{abs(value / other - 1):.0%} " if row["scaled_by"] == measure and other > 0 else ""
    side = "lower" if value < other else "higher"
    return f"{subject} {by}{side} for {group} than for {reference}: {style(value)} against {style(other)}."


def _band(row: Row) -> str:
    """As in " above 0.5", where a finding is about some of the scores."""
    ends = [f"{name.replace('_', ' ')} {row[name]:.4g}" for name in ("above", "up_to") if pd.notna(row.get(name))]
    return f" {' and '.join(ends)}" if ends else ""


def calibration_claim(voice: Voice, row: Row) -> str:
    group, reference = sides(voice, row)
    if row["verdict"] == NOT_APPLICABLE:
        return f"the score's meaning could not be compared for {group} and {reference}: no scores are alike."
    percent = Rounding.of(row["gap_low"], row["gap_high"]).percent
    had = voice.true_outcome(row["class"])
    start = f"at the same scores{_band(row)}, {percent(row['group_value'])} of"
    end = f"{had}, against {percent(row['reference_value'])} of {reference}."
    if not _is_notable(row):
        return f"{start} {group} {end}"
    risk = "risk" if voice.words.settings.adverse else "chances"
    misstates = f"{'overstates' if row['gap'] < 0 else 'understates'} the {risk} of"
    how, who = (
        misstates if row["is_rising"] else "means something else for",
        voice.words.who(row["attribute"], row["group"]),
    )
    return f"the score {how} {who}: {start} {'them' if voice.words.are_people else f'their {voice.words.people}'} {end}"


def auc_claim(voice: Voice, row: Row) -> str:
    group, reference = sides(voice, row)
    if row["verdict"] == NOT_APPLICABLE:
        return f"the score's ranking could not be compared for {group} and {reference}: one has a single outcome."
    area, other = map(fitting(row["gap_low"], row["gap_high"], 1), (row["group_value"], row["reference_value"]))
    if not _is_notable(row):
        return f"the score tells outcomes apart with an AUC of {area} for {group}, against {other} for {reference}."
    how = "less well" if (row["gap"] < 0) == row["is_rising"] else "better"
    return f"the score tells outcomes apart {how} for {group} than for {reference}: an AUC of {area} against {other}."


def is_in_lists(row: Row) -> bool:
    return bool(pd.notna(row.get("lists")))


def _units(voice: Voice, row: Row) -> str:
    """To follow the counts of two groups' rows: the units that those come from."""
    if is_in_lists(row):
        return f", in {counted(int(row['lists']), 'list')}"
    if not (unit := voice.words.settings.unit):
        return ""
    what = voice.words.persons if voice.words.outline.by_person else f"sets (by '{shortened(unit)}')"
    return f", from {row['units']:,} and {row['reference_units']:,} {what}"


def sizes(voice: Voice, row: Row) -> str:
    text = f"That rests on {row['n']:,} and {row['reference_n']:,} {voice.words.people}{_units(voice, row)}"
    if "median" in row:
        median, other = map(amount_style(row), (row["median"], row["reference_median"]))
        text += f", whose medians are {median} and {other}"
    return f"{text}. {who_is_worse_off(voice, row)}".strip()


def calibration_sizes(voice: Voice, row: Row) -> str:
    text = sizes(voice, row)
    if _band(row):
        text = f"That rests on {row['band_n']:,.0f} and {row['band_reference_n']:,.0f} with such scores."
        text = f"{text} {who_is_worse_off(voice, row)}".strip()
    if row["unmatched"]:
        text += f" Left out, with scores that the reference lacks: {row['unmatched']:,.0f}."
    return text


def rate_counts(voice: Voice, row: Row) -> str:
    words, by_person = voice.words, voice.words.outline.by_person
    counts = voice.counts(row["group_value"], row["n"]), voice.counts(row["reference_value"], row["reference_n"])
    rows = "" if words.are_people or words.settings.has_sampling_weights else f" {words.people}"
    text = f"That is {counts[0]}{rows} against {counts[1]}{_units(voice, row)}"
    if is_estimate := is_in_lists(row) or voice.is_estimated(row["attribute"], row["measure"]):
        about = "an estimated " if row["attribute"] in words.settings.group_probabilities else ""
        text = f"That rests on {about}{row['n']:,} and {row['reference_n']:,} {words.people}{_units(voice, row)}"
    if (worse := worse_off(voice, row)) is None:
        return f"{text}."
    if has_small_baseline(row):
        if is_estimate and row["n" if row["ahead"] else "reference_n"] >= FEW:
            return f"{text}. {who_is_worse_off(voice, row)}"
        return f"{text}, so the better rate is that of a small group."
    side, who = "reference_" if row["ahead"] else "", words.who(row["attribute"], worse)
    if (people := rounded(abs(row["gap"]) * row[f"{side}{'units' if by_person else 'n'}"])) <= 1:
        return f"{text}. {who_is_worse_off(voice, row)}"
    if words.are_people or by_person:
        return f"{text}, and leaves {'the equivalent of ' if by_person else ''}about {people:,} {who} worse off."
    return f"{text}, and leaves {who} worse off in about {people:,} {words.people}."


def standing(row: Row, beyond: str = "above") -> str:
    """How an interval lies to the tolerance. Where a doubt overrules it, that has a sentence of its own."""
    stands = {FLAGGED: beyond, CLEAR: "within", INCONCLUSIVE: f"which may or may not be {beyond}"}
    return f"{'against' if 'doubt' in row else stands[row['verdict']]} the tolerance"


def _gap_is(estimate: str) -> str:
    """The first interval of a finding says what it is."""
    return "The gap is " + (estimate if "(no interval" in estimate else estimate.replace("(", "(95% interval ", 1))


def _harm_text(row: Row, settings: Any) -> str:
    subject = "Having no answer" if row["measure"] == "no_answer" else "The harm" if settings.adverse else "Missing out"
    if math.isfinite(row["harm"]):
        value, _, limits = ratio_text(row, settings.harm_tolerance, "harm").partition(" ")
        return f"{subject} is {value} times as common {limits}"
    if row["harm_low"] > 1:
        return f"{subject} is at least {math.floor(10 * row['harm_low']) / 10:g} times as common"
    return f"{subject} is too rare here to bound its ratio"


def gap_in_points(voice: Voice, row: Row) -> str:
    """The ratio of the harm is told only where the verdict rests on it, and so is that of calibration."""
    settings: Any = voice.words.settings
    scale, is_calibration = row["decided_by"], row["measure"] == "calibration"
    parts, least = {"gap": _gap_is(points_text(row))}, settings.ratio_tolerance
    limits = {"gap": f"{100 * row['tolerance']:g}", "ratio": f"{least:g}", "harm": f"{settings.harm_tolerance:g}"}
    if is_calibration and scale == "ratio":
        parts["ratio"] = f"The ratio of observed to expected is {ratio_text(row, least)}"
        limits["ratio"] += f" to {1 / least:.3g}"
    elif scale == "ratio" or (pd.notna(row.get("ratio")) and not is_calibration and "adjustment" not in row):
        parts["ratio"] = f"The impact ratio{' of being spared' if settings.adverse else ''} is {ratio_text(row, least)}"
    if scale == "harm":
        parts["harm"] = _harm_text(row, settings)
    beyond = "above" if scale != "ratio" else "outside" if is_calibration or row["ratio"] > 1 else "below"
    beyond = "outside" if scale == "harm" and row["harm"] < 1 else beyond
    parts[scale] += f", {standing(row, beyond)} of {limits[scale]}"
    text = f"{'. '.join(parts.values())}."
    if row["verdict"] != INCONCLUSIVE or row["too_few"] or "doubt" in row or "rows_needed" not in row:
        return text
    width = row["gap_high"] - row["gap_low"] if scale == "gap" else math.inf
    return f"{text} {settling(row['rows_needed'], voice.words.outline.size, width, row['tolerance'])}"


def gap_in_amount(voice: Voice, row: Row) -> str:
    settings: Any = voice.words.settings
    reference = voice.words.who(row["attribute"], row["reference"])
    basis = "two standard deviations" if row["scaled_by"] == "spread" else f"the {row['scaled_by']} for {reference}"
    share = f"{100 * settings.gap_tolerance:g}% of {basis}"
    return f"{_gap_is(amount_text(row))}, {standing(row)} of {_gap_style(row)[1]} ({share})."


def gap_in_auc(voice: Voice, row: Row) -> str:
    gap = estimate(unsigned(row), _gap_style(row)[0])
    return f"{_gap_is(gap)}, {standing(row)} of {row['tolerance']:g}. An AUC of 0.5 is chance, and 1 is perfect."


def change_text(row: Row) -> str:
    """What a challenger does to a gap in points."""
    if pd.isna(row.get("change")) or row["measure"] == "auc":
        return ""
    change = unsigned(row, "change")
    style = Rounding.of(change["low"], change["high"])
    is_turned, size = row["before"] * row["gap"] < 0, style.estimate(**change)
    verb = "moves" if is_turned else "widens" if row["change"] * row["gap"] > 0 else "narrows"
    text = f"the challenger {verb} it by {size}" if change["low"] > 0 else "the change is not sure"
    before = rounding(row).points(abs(row["before"])) + (" the other way" if is_turned else "")
    return f"Under the audited model this gap is {before}; {text}."
