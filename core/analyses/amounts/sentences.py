"""A gap between amounts, in words."""

from ...results.figures import WITHHELD, Style, estimate, fitting, is_withheld, shortened
from ...results.findings import STANDS, Finding
from ...results.words import opened
from ...stats.intervals import CLEAR, NOT_APPLICABLE
from ..against import Row, finding, is_sure
from ..base import Audited
from ..groups.sentences import drawn_from

_KINDS = {"bias": 0, "mae": 0, "mean": 1}


def style_of(row: Row) -> Style:
    return fitting(row["low"], row["high"], row["group_value"])


def claim(audit: Audited, row: Row, opening: str = "") -> str:
    words, style, what, true = audit.words, style_of(row), audit.words.amount, f"'{shortened(audit.settings.label)}'"
    group = words.members(row["attribute"], row["group"])
    reference = words.members(row["attribute"], row["reference"], again=True)
    own, other = row["group_value"], row["reference_value"]
    if row["verdict"] == NOT_APPLICABLE:
        why = "one of them has no true amount" if row["metric"] != "mean" else "no rows of the two are alike"
        return opened(f"{opening}{what} could not be compared for {group} and {reference}: {why}.")
    if row["metric"] == "bias":
        first, second = (f"{style(abs(error))} {'below' if error < 0 else 'above'}" for error in (own, other))
        text = f"was on average {first} {true} for {group}, and {second} it for {reference}"
    elif row["metric"] == "mae":
        text = f"missed {true} by {style(own)} on average for {group}, against {style(other)} for {reference}"
    elif is_sure(row) and row["verdict"] != CLEAR:
        by = f"{abs(own / other - 1):.0%} " if row["scaled_by"] == "mean" and other > 0 else ""
        side = "lower" if own < other else "higher"
        text = f"was on average {by}{side} for {group} than for {reference}: {style(own)} against {style(other)}"
    else:
        text = f"was on average {style(own)} for {group}, against {style(other)} for {reference}"
    return opened(f"{opening}{what} {text}.")


def gap_text(row: Row) -> str:
    """The size of the gap, with its interval; the claim has its direction."""
    if is_withheld(row):
        return WITHHELD
    sign = -1 if row["value"] < 0 else 1
    low, high = sorted(sign * row[end] for end in ("low", "high"))
    return estimate({"value": abs(row["value"]), "low": low, "high": high}, style_of(row))


def verdict_text(audit: Audited, row: Row) -> str:
    share, tolerance = 100 * audit.settings.gap_tolerance, row["tolerance"]
    basis = "the reference's mean" if row["scaled_by"] == "mean" else "two standard deviations"
    limit = fitting(0, tolerance / 5, tolerance)(tolerance)
    return (
        f"The gap is {gap_text(row)}, {STANDS.get(row['verdict'])} the tolerance of {limit}, or {share:g}% of {basis}."
    )


def amount_finding(audit: Audited, row: Row, within: str = "", opening: str = "", turn: int = 0) -> Finding:
    """Errors come before levels. With a true outcome, a score's calibration does too."""
    support = f"That is over {row['n']:,} and {row['reference_n']:,} {audit.words.people}{drawn_from(audit, row)}"
    if "median" in row:
        support += f", whose medians are {style_of(row)(row['median'])} and {style_of(row)(row['reference_median'])}"
    kind = (1, turn, _KINDS[row["metric"]]) if turn else (_KINDS[row["metric"]], 0)
    text = claim(audit, row, opening)
    return finding(audit, row, text, f"{support}. {verdict_text(audit, row)}", kind, within, row["scale"])
