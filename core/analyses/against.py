"""One group against another, on a figure that is no plain rate: whom to compare, the verdict, and the finding."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ..results.findings import GRAVEST_FIRST, Finding
from ..stats.comparisons import typical
from ..stats.counts import Rate
from ..stats.intervals import INCONCLUSIVE, NOT_APPLICABLE, Estimate, verdict_within
from ..stats.means import Means
from .base import Audited

FEW = 50
"""A figure over fewer rows than this is too few to judge, unless its gap is sure all the same."""
TINY = 30
"""A sure gap in fewer rows than this leads only if nothing else is as grave."""

Row = Mapping[str, Any]


def base_among(
    means: Means, cells: np.ndarray, given: int | None, lower_is_better: bool, of_rates: bool = False
) -> int:
    """The position in `cells` of the user's reference or, if that has no rows, of the largest that is doing well."""
    if given is not None and means.people[cells[given]]:
        return given
    weight, worth = means.weight[cells], means.effective if of_rates else means.draws
    sums = Rate(np.nan_to_num(means.value[cells, 0]) * weight, weight, means.people[cells], worth[cells])
    return int(typical(sums, lower_is_better, FEW))


def against(groups: Iterable[int], base: int, compare: Callable[[int, int], Row]) -> list[Row]:
    """Each group against the `base`, and the two that are furthest apart too, if their verdict is graver."""
    found = {group: compare(group, base) for group in groups if group != base}
    sure = [group for group, row in found.items() if not math.isnan(row["low"])]
    ends = (min(sure, key=lambda own: found[own]["high"]), max(sure, key=lambda own: found[own]["low"])) if sure else ()
    extra = [compare(*ends)] if len(set(ends)) == 2 else []
    return [*found.values(), *(row for row in extra if gravity(row) < min(map(gravity, found.values())))]


def gravity(row: Row) -> int:
    return GRAVEST_FIRST.index(row["verdict"])


def gravest_in_segments(rows: Iterable[Row]) -> list[Row]:
    """For each segment and attribute, the row with the gravest verdict and then the firmest gap."""
    found: dict[tuple[str, ...], Row] = {}
    for row in sorted(rows, key=lambda own: (gravity(own), -np.nan_to_num(max(own["low"], -own["high"]), nan=-np.inf))):
        found.setdefault((row["by"], row["segment"], row["attribute"]), row)
    return list(found.values())


def sizes(means: Means, group: int, reference: int) -> dict[str, float]:
    """The rows, the units and the draws behind the means of two cells."""
    return {
        f"{side}{name}": figure
        for side, cell in (("", group), ("reference_", reference))
        for name, figure in {
            "n": round(means.people[cell]),
            "units": round(means.units[cell]),
            "effective_n": means.draws[cell],
        }.items()
    }


def judged(gap: Estimate, tolerance: float, ratio: Estimate | None = None, least: float = 1) -> dict[str, Any]:
    """The gap and its verdict. A `ratio` is tolerated from `least` to its inverse; the graver verdict holds."""
    verdict = str(verdict_within(gap, -tolerance, tolerance))
    row: dict[str, Any] = {**gap.floats(), "tolerance": tolerance, "verdict": verdict}
    if ratio is None:
        return row
    other = str(verdict_within(ratio, least, 1 / least))
    by_ratio = GRAVEST_FIRST.index(other) < GRAVEST_FIRST.index(verdict)
    return row | ratio.floats("ratio") | {"by_ratio": by_ratio, "verdict": other if by_ratio else verdict}


def is_sure(row: Row) -> bool:
    """Whether the direction of the gap is."""
    return bool(row["low"] > 0 or row["high"] < 0)


def finding(
    audit: Audited, row: Row, claim: str, support: str, kind: tuple[int, ...], within: str = "", scale: float = 1
) -> Finding:
    """`kind` is its place among findings of one verdict. `scale` is the gap that would count as 100 points."""
    fewest = min(row["effective_n"], row["reference_effective_n"])
    too_few = row["verdict"] == INCONCLUSIVE and fewest < FEW and not is_sure(row)
    least = float(np.nan_to_num(max(row["low"], -row["high"]) / (scale or 1), nan=-1))
    return Finding(
        **{name: row[name] for name in ("attribute", "group", "reference", "metric", "verdict")},
        claim=claim,
        model=audit.subject,
        people=row["units" if audit.outline.by_person else "n"],
        size=abs(row["value"]) / (scale or 1),
        row=row,
        support="" if row["verdict"] == NOT_APPLICABLE else support + " Too few to judge." * too_few,
        precedence=(fewest < TINY, *kind, row["attribute"] not in audit.settings.protected),
        harm=least * row["n"] if least > 0 else least,
        too_few=too_few,
        within=within,
    )
