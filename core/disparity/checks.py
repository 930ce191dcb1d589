"""The scorecard's checks: which one a comparison belongs to, and its figure there."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..data.cuts import Cut
from ..data.harms import BENEFIT, HARM, polarity
from ..data.privacy import FEWEST_PEOPLE
from ..results.figures import Rounding, Style, against_tolerance, is_withheld, metric_name, rough, shortened
from ..results.findings import Finding
from ..results.words import Words, opened
from ..stats.intervals import CLEAR, FLAGGED
from .metrics import METRICS
from .verdicts import Row, is_overrated, sparing_error

_AGAINST, _IN_FAVOUR, _ACCURACY, _ERROR_SIZE = (
    "Errors against them",
    "Errors in their favour",
    "Accuracy",
    "Size of errors",
)
_TITLES = {
    "calibration": "Meaning of the score",
    "bias": "Average error",
    "mae": _ERROR_SIZE,
    "no_answer": "No answer",
    "pass_rate": "Gravest stage",
    **dict.fromkeys(["percentile", "top_share"], "Position"),
    **dict.fromkeys(["precision", "accuracy", "auc"], _ACCURACY),
}
_WITHOUT_A_POSITIVE = {"selection_rate": "Classes given", "tpr": "Missed", "fpr": "Wrongly assigned"}
_SHARES_A_TITLE = ("precision", "auc", "median")
_LONGEST_TITLE = 24


class Check(NamedTuple):
    """A column of the scorecard. One that `counts` has the number of segments in place of a gap."""

    order: int
    title: str
    counts: bool = False


def measure_title(words: Words, measure: str) -> str:
    """A measure in a client's words. That of a true positive rate is for its complement, the rate of errors."""
    settings, positive = words.settings, words.outline.positive
    if measure in _TITLES:
        return _TITLES[measure]
    if measure in ("mean", "median"):
        return "Amount" if settings.amount else "Score"
    if positive is None:
        return _WITHOUT_A_POSITIVE[measure]
    if measure != "selection_rate":
        return _IN_FAVOUR if measure == sparing_error(settings.adverse) else _AGAINST
    if settings.stages:
        return "All stages"
    if settings.is_ranked and not settings.call_decision:
        return opened(settings.cut.place)
    verb, _, decision = words.decided(positive).partition(" ")
    if verb == "were" and len(decision) <= _LONGEST_TITLE and decision.replace(" ", "").isalpha():
        return opened(decision)
    return f"{'Harmful' if settings.adverse else 'Favourable'} decisions"


def check_of(words: Words, row: Row) -> Check:
    """For one of `table.pair_rows`."""
    if row["challenger"]:
        return Check(40, "Challenger")
    if "by" in row:
        return Check(31, "Over time", True) if row["by"] == words.settings.time else Check(30, "Segments", True)
    if "adjustment" in row:
        return Check(20, "Like with like")
    return _measure_check(words, row["measure"])


def _measure_check(words: Words, measure: str) -> Check:
    title = measure_title(words, measure)
    orders = {_AGAINST: 1, "Missed": 1, _IN_FAVOUR: 2, _TITLES["no_answer"]: 6, _ACCURACY: 5, _ERROR_SIZE: 4}
    return Check(0 if measure in ("selection_rate", "mean", "median") else orders.get(title, 3), title)


def expected_checks(words: Words) -> list[Check]:
    """The checks that every audit of groups has a column for, assessed or not: the outcome, and the errors."""
    settings = words.settings
    if settings.stages or (settings.is_ranked and not settings.top):  # They have no errors to judge.
        return [_measure_check(words, "selection_rate")]
    if settings.is_continuous:
        return [_measure_check(words, measure) for measure in ("mean", "mae" if settings.amount else "calibration")]
    return [_measure_check(words, measure) for measure in ("selection_rate", "fpr" if settings.adverse else "tpr")]


MINOR_CHECKS = frozenset([_IN_FAVOUR, _ACCURACY])


def is_minor(words: Words, measure: str) -> bool:
    return measure_title(words, measure) in MINOR_CHECKS


def is_group_ahead(words: Words, row: Row) -> bool | None:
    """Whether a pair's group does better than its reference. It is None where neither side is the better.

    One of several classes is good or bad only by its name. A score harms those whose chances it understates.
    """
    if row["measure"] == "calibration":
        return is_overrated(row, words.settings.adverse)
    if row["measure"] == "selection_rate" and words.outline.positive is None:
        side = polarity(row["class"])
        return bool((row["gap"] < 0) == (side == HARM)) if side in (HARM, BENEFIT) else None
    is_private = not METRICS[row["measure"]].is_rate and min(row["units"], row["reference_units"]) < FEWEST_PEOPLE
    return None if is_private and row["verdict"] != FLAGGED else bool(row["ahead"])


def with_graver_median(findings: Iterable[Finding]) -> set[tuple[str, str | None]]:
    """The groups whose medians differ more surely than their means. Controls adjust only means."""
    graver = (finding for finding in findings if finding.metric == "median" and not finding.within)
    return {(finding.attribute, group) for finding in graver for group in (finding.group, finding.reference)}


def gap_texts(gap: Sequence[float], style: Style, side: str) -> tuple[str, str]:
    """A gap's value and limits as "3 worse", and as "3 worse (−2 to 8)". With no `side`, the figure has a sign."""
    sign = -1 if side and gap[0] < 0 else 1
    value, (low, high) = sign * gap[0], sorted(sign * limit for limit in gap[1:])
    figure = style(value)
    if figure.strip("0.,"):
        figure = f"{figure} {side}" if side else figure if value < 0 else f"+{figure}"
    return figure, f"{figure} ({'no interval' if math.isnan(low) else f'{style(low)} to {style(high)}'})"


def side_word(is_ahead: bool | None) -> str:
    return "" if is_ahead is None else "better" if is_ahead else "worse"


def figures(words: Words, row: Row, is_turned: bool, is_ahead: bool | None) -> tuple[str, str, list[str]]:
    """The `gap_texts` of one side of a pair, which is the reference's if `is_turned`, and what to say beside them."""
    measure = row["measure"]
    notes = [] if row["class"] is None or words.outline.positive else [shortened(row["class"], 20)]
    if measure in ("pass_rate", "top_share"):
        notes.append(f"at {shortened(row['class'], 20)}" if measure == "pass_rate" else Cut.of(row["class"]).place)
    if row["challenger"]:
        notes.append(
            "like with like"
            if "adjustment" in row
            else f"in {measure_title(words, measure).lower().removeprefix('in ')}"
        )
        notes += [shortened(row["segment"], 20)] if "by" in row else []
    if measure in _SHARES_A_TITLE or (measure == "mean" and "adjustment" in row):
        notes.append(metric_name(measure) if measure == "auc" else measure)
    if is_withheld(row):
        return "", "", [*notes, "withheld"]
    gap = [(-1 if is_turned else 1) * row[name] for name in ("gap", "gap_low", "gap_high")]
    if METRICS[measure].is_in_points:
        style: Style = Rounding.of(row["gap_low"], row["gap_high"], row["tolerance"]).bare
    else:
        style = against_tolerance(row["gap_low"], row["gap_high"], row["group_value"], row["tolerance"])[0]
    side = side_word(is_ahead)
    if measure_title(words, measure) == _IN_FAVOUR:  # To miss an error in one's favour is to be no worse off.
        side = "more" if is_ahead else "fewer"
    scale = row["decided_by"]
    if row["verdict"] != CLEAR and scale != "gap" and row.get(scale, 0) > 0:
        ratio = 1 / row[scale] if is_turned else row[scale]
        notes.append(f"{ratio:.2g}× as often" if scale == "harm" and 1 < ratio < 100 else f"as a ratio: {rough(ratio)}")
    elif row["verdict"] != CLEAR and scale != "gap":
        notes.append("as a ratio")
    return *gap_texts(gap, style, side), notes
