"""A verdict as an object. The headline, the gate, the JSON and the comparison of two audits read one list of them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import InputError
from ..stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, NOT_APPLICABLE
from .figures import metric_name, shortened

GRAVEST_FIRST = (FLAGGED, INCONCLUSIVE, CLEAR, NOT_APPLICABLE)
UNMEASURED = "unmeasured"
COLUMNS = "attribute group reference class metric value low high verdict people size model sentence".split()  # noqa: SIM905


@dataclass(frozen=True, eq=False)
class Finding:
    """How `group` fares against `reference` on one measure, under the `model` that is named.

    `people` counts those of the group whom the measure is over. `size` puts all measures on one scale: the difference,
    in probability, between the two groups. `row` has the `class`, the estimate (`value`, `low` and `high`) and the
    other figures behind it.
    """

    attribute: str
    group: str | None
    reference: str | None
    metric: str
    verdict: str
    sentence: str
    model: str
    people: int = 0
    size: float = math.nan
    row: Mapping[str, Any] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"{metric_name(self.metric)}, by {shortened(self.attribute)}"

    def record(self) -> dict[str, Any]:
        return {name: vars(self).get(name, self.row.get(name, math.nan)) for name in COLUMNS}


def unmeasured(attribute: str, group: str, model: str, why: str, what: str = "Nothing was") -> Finding:
    """A group that other findings skip, so that they are not taken to clear it."""
    sentence = f"{what} measured for '{shortened(group)}': {why}."
    return Finding(attribute, group, None, UNMEASURED, NOT_APPLICABLE, sentence, model)


def settling(row: Mapping[str, Any]) -> str:
    needed = row.get("rows_needed", math.nan)
    return (
        f" About {needed:,.0f} rows like these would settle it."
        if row["verdict"] == INCONCLUSIVE and needed > 0
        else ""
    )


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Flagged ones first, and the largest first among them."""
    return sorted(findings, key=lambda one: (GRAVEST_FIRST.index(one.verdict), -one.size if one.size > 0 else 0))


def failing(findings: Sequence[Finding], fail_on: str) -> dict[str, int]:
    """How many findings stop a gate, by their verdict in words.

    What was not measured is no evidence: it stops a gate on `inconclusive`, and any gate if that is all there is.
    """
    if fail_on not in (FLAGGED, INCONCLUSIVE):
        raise InputError(f"A gate fails on 'flagged' or 'inconclusive', not '{fail_on}'.")
    if not findings:
        raise InputError("There is no verdict for a gate to judge. Name a protected column.")
    counts = Counter(one.verdict for one in ranked(findings))
    is_strict = fail_on == INCONCLUSIVE or counts.keys() == {NOT_APPLICABLE}
    words = {FLAGGED: FLAGGED} | ({INCONCLUSIVE: INCONCLUSIVE, NOT_APPLICABLE: "not measured"} if is_strict else {})
    return {words[verdict]: count for verdict, count in counts.items() if verdict in words}
