"""Figures and terms in a client's words, rounded no further than stays true."""

import math
from typing import Any

from ...data.attributes import JOINER
from ...results.figures import estimate_keys, shortened
from ..base import Audited


def _apart(value: float, digits: int, *lines: float) -> str:
    """`value` to this many decimals, or to more if it would round onto or across one of the `lines`."""

    def sides(number: float) -> list[tuple[bool, bool]]:
        return [(round(number - line, 9) < 0, round(number - line, 9) > 0) for line in lines]

    enough = (more for more in range(digits, digits + 4) if sides(round(value, more)) == sides(value))
    return f"{value:.{next(enough, digits + 4)}f}"


def whole_points(share: float, limit: float = math.nan) -> str:
    """A share in whole points, with decimals where it would be taken for 0 or for the `limit`."""
    return _apart(100 * share, 0, 0, 100 * limit)


def in_points(number: str) -> str:
    return f"{number} {'point' if number == '1' else 'points'}"


def accuracy_cost(change: float) -> str:
    """What a fix does, given its change in accuracy."""
    if abs(change) < 0.0005:
        return "leaves accuracy as it is"
    return f"{'costs' if change < 0 else 'gains'} {in_points(whole_points(abs(change)))} of accuracy"


def ratio(value: float, tolerance: float) -> str:
    return _apart(value, 2, tolerance)


def ratio_standing(row: Any, name: str, tolerance: float, before: float = math.nan) -> str:
    """What follows an impact ratio that is not surely at the tolerance or above. `before` is that without the fix."""
    value, low, _ = (row[key] for key in estimate_keys(name))
    line = "four-fifths" if tolerance == 0.8 else f"{tolerance:g}"
    if value < tolerance:
        return f", {'still ' if before < tolerance else 'now ' if before >= tolerance else ''}under {line}"
    return f", not surely above {line}" if low < tolerance else ""


def by_attribute(attribute: str) -> str:
    return f"by {shortened(attribute.replace(JOINER, ' and '))}"


def rates_name(audit: Audited | None, criterion: str) -> str:
    """What a gap is in. With an `audit`, that is in its words for the decision, if it has any."""
    if criterion != "demographic_parity":
        return "error rates"
    return share_name(audit) if audit and audit.settings.call_decision and audit.outline.positive else "selection rates"


def share_name(audit: Audited) -> str:
    """The selection rate, in the audit's words for the decision if it has any."""
    if audit.settings.call_decision and audit.outline.positive:
        return f"the share {audit.words.decided(audit.outline.positive).removeprefix('were ')}"
    return "the share selected"
