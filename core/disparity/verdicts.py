"""From intervals to a verdict. A pair of groups is judged on each scale that it has, and the gravest verdict holds."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..results.findings import GRAVEST_FIRST
from ..stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, NOT_APPLICABLE
from .options import VerdictOptions

FEW = 50
"""A figure over fewer rows than this is too few to judge, unless the direction of its gap is sure."""
TINY = 30
"""A sure gap in fewer rows than this leads only if nothing else is as grave."""
SCALES = ("gap", "ratio", "harm")
"""The difference, the ratio of the favourable outcome, and the ratio of the harm."""
SEVERITY = {verdict: rank for rank, verdict in enumerate(GRAVEST_FIRST)}
"""The lower, the graver."""

Columns = dict[str, Any]
"""Arrays with an entry for each pair of groups. A scale `s` has the columns `s`, `s_low` and `s_high`."""
Row = Mapping[str, Any]


class Doubt(NamedTuple):
    """A reason why an interval does not settle a verdict. It turns each of the verdicts that it `bars` into another."""

    bars: tuple[str, ...]
    verdict: str
    sentence: str = ""


NONE_SELECTED, ALL_SELECTED, FEW_UNITS, UNSEEN_TAIL = "none_selected", "all_selected", "few_units", "unseen_tail"
ONE_VALUE, UNEVEN, UNANCHORED = "one_value", "uneven", "unanchored"
ANCHOR_DISAGREES, ORDER_MAKES_IT, MOSTLY_OPEN = "anchor_disagrees", "order_shown", "mostly_open"
NOTHING_VARIES = (NONE_SELECTED, ALL_SELECTED, ONE_VALUE)
DOUBTS = {
    **dict.fromkeys(NOTHING_VARIES, Doubt(GRAVEST_FIRST, NOT_APPLICABLE)),
    FEW_UNITS: Doubt(
        (CLEAR,), INCONCLUSIVE, "It is not clear, since so few units can all lack a gap that others have."
    ),
    UNSEEN_TAIL: Doubt(
        (CLEAR,),
        INCONCLUSIVE,
        "It is not clear, since so few rows can lack the rare, very high amounts that move a mean.",
    ),
    UNEVEN: Doubt(
        (CLEAR,),
        INCONCLUSIVE,
        "It is not clear, since that is an average: at some values of a control, it is surely above the tolerance.",
    ),
    UNANCHORED: Doubt(
        (CLEAR,), INCONCLUSIVE, "It is not clear, since the interval leaves out the probabilities' own error."
    ),
    ANCHOR_DISAGREES: Doubt((CLEAR,), INCONCLUSIVE, "The probabilities alone flag a gap, so it cannot be clear."),
    ORDER_MAKES_IT: Doubt((CLEAR,), INCONCLUSIVE, "With the order shown left in it is flagged, so it cannot be clear."),
    MOSTLY_OPEN: Doubt(
        (CLEAR,), INCONCLUSIVE, "Most who stopped withdrew or are waiting. If they failed, the gap is flagged."
    ),
    "little_overlap": Doubt(
        (FLAGGED, CLEAR), INCONCLUSIVE, "The groups barely overlap in the controls, so no verdict is sure."
    ),
    "fits_disagree": Doubt((FLAGGED, CLEAR), INCONCLUSIVE, "Two reasonable fits disagree, so no verdict is sure."),
}
BARRING_ONLY_CLEAR = [FEW_UNITS, UNSEEN_TAIL, UNANCHORED]
"""Doubts that are told only of a gap that would otherwise be clear."""
_SITE_GAP, _TAIL_AMOUNT = 0.5, 20


def min_units(settings: VerdictOptions) -> int:
    """The units that "clear" needs: enough to sample sites with a 50-point gap, if they add twice the tolerance."""
    return _draws_to_show(2 * settings.gap_tolerance / _SITE_GAP)


def min_rows_for_mean(settings: VerdictOptions) -> int:
    """The rows that "clear" needs: enough to sample a tail 20 means higher, if it adds twice the tolerance."""
    return _draws_to_show(2 * settings.gap_tolerance / _TAIL_AMOUNT)


def _draws_to_show(share: float) -> int:
    """About how many draws include, with probability 99%, one of a kind that has this share."""
    return int(math.log(0.01) / math.log1p(-min(max(share, 1e-9), 0.9)))


def with_doubt(severity: np.ndarray, doubt: np.ndarray | None) -> np.ndarray:
    """`doubt` has a key of `DOUBTS`, or None, for each severity."""
    for code in set(() if doubt is None else np.ravel(doubt).tolist()) & DOUBTS.keys():
        is_barred = np.isin(severity, [SEVERITY[verdict] for verdict in DOUBTS[code].bars])
        severity = np.where(is_barred & (doubt == code), SEVERITY[DOUBTS[code].verdict], severity)
    return severity


def tolerance_of(scale: str, pairs: Columns, settings: VerdictOptions) -> Any:
    ratios = {"ratio": settings.ratio_tolerance, "harm": settings.harm_tolerance}
    return ratios[scale] if scale in ratios else pairs.get("tolerance", settings.gap_tolerance)


def tolerated_gap(settings: VerdictOptions, harm: np.ndarray | float) -> np.ndarray:
    """The gap in a rate that both scales allow, where the share `harm` are harmed. Give NaN if no outcome harms."""
    return np.asarray(np.fmin(settings.gap_tolerance, (settings.harm_tolerance - 1) * harm))


def severities(pairs: Columns, settings: VerdictOptions) -> dict[str, np.ndarray]:
    """By scale: flagged where the whole interval is beyond the tolerance, and clear where it is all within.

    A tolerance holds both ways, so it is the same whichever group is the reference. A ratio over a rate of 0 has no
    value, and is judged by its limits.
    """
    by_scale = {}
    for scale in (scale for scale in SCALES if scale in pairs):
        low, high, tolerance = pairs[f"{scale}_low"], pairs[f"{scale}_high"], tolerance_of(scale, pairs, settings)
        lowest, highest = (-tolerance, tolerance) if scale == "gap" else sorted([tolerance, 1 / tolerance])
        severity = SEVERITY[INCONCLUSIVE] - ((low > highest) | (high < lowest)) + ((low >= lowest) & (high <= highest))
        severity = np.where(np.isnan(pairs[scale]) & np.isnan(low), SEVERITY[NOT_APPLICABLE], severity)
        by_scale[scale] = with_doubt(severity, pairs.get("doubt"))
    return by_scale


def gravest(pairs: Columns, settings: VerdictOptions) -> np.ndarray:
    """Each pair's severity, over all its scales."""
    return np.asarray(np.minimum.reduce(list(severities(pairs, settings).values())))


def least_gap(pairs: Row) -> Any:
    """How far the gap's interval stays from 0. It is negative where the direction is unsure, and NaN with no limits."""
    return np.maximum(pairs["gap_low"], -pairs["gap_high"])


def fewest(pairs: Row) -> Any:
    """The effective size of the smaller side."""
    return np.minimum(pairs["effective_n"], pairs["reference_effective_n"])


def is_too_few(pairs: Row, severity: Any) -> Any:
    return (severity == SEVERITY[INCONCLUSIVE]) & (fewest(pairs) < FEW) & ~(least_gap(pairs) > 0)


def is_sure(row: Row) -> bool:
    """Whether the gap's interval excludes 0, and no doubt overrules it."""
    return bool(least_gap(row) > 0) and not ("doubt" in row and FLAGGED in DOUBTS[row["doubt"]].bars)


def sparing_error(adverse: bool) -> str:
    """The error rate whose errors are in people's favour."""
    return "tpr" if adverse else "fpr"


def is_overrated(row: Row, adverse: bool) -> bool | None:
    """Whether a gap in calibration is in the group's favour. None if it has no side, as where scores do not rank."""
    has_sides = row.get("is_rising") in (True,) and abs(row["gap"]) > 0
    return bool((row["gap"] > 0) == adverse) if has_sides else None
