"""A verdict as an object. The headline, the gate, the JSON and the comparison of two audits read one list of them."""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from ..errors import InputError
from ..stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, NOT_APPLICABLE
from .figures import VERDICTS, WITHHELD, is_withheld, metric_name, shortened

GRAVEST_FIRST = (FLAGGED, INCONCLUSIVE, CLEAR, NOT_APPLICABLE)
UNMEASURED = "unmeasured"
LEFT_OUT = "left_out"
"""The metric of the finding that the rows with no outcome, or no group, are unlike the rest."""
NO_VARIATION = "no_variation"
"""The metric of the finding that everyone got one decision."""
COLUMNS = [
    "attribute",
    "group",
    "reference",
    "class",
    "metric",
    "value",
    "low",
    "high",
    "verdict",
    "too_few",
    "people",
    "size",
    "model",
    "sentence",
    "within",
    "id",
]
STANDS = {FLAGGED: "surely beyond", CLEAR: "surely within", INCONCLUSIVE: "which may or may not be beyond"}
_WITHIN_REACH = 15  # Nobody is helped by hearing that a thousand times the rows would settle a verdict.


class Concern(IntEnum):
    """What a finding is about, in the order of reading."""

    ERRORS = 0
    CALIBRATION = 1
    OUTCOME = 2
    EDIT = 3
    SHIFT = 4
    QUALITY = 5


class Scope(IntEnum):
    """Where a finding holds, in the order of reading."""

    OVERALL = 0
    OTHER_PAIR = 1
    CONTROLLED = 2
    SEGMENT = 3
    CONTROLLED_SEGMENT = 4
    CHALLENGER = 5
    SUBGROUP = 6


class Priority(NamedTuple):
    """Orders the findings that have one verdict, field by field, with False and lower values first.

    A finding `is_aside` if it leaves out the reference, `is_ahead` if its group is the better off, and `is_secondary`
    if another measure says more of the same, as the error that harms does beside the one that spares.
    """

    is_tiny: bool = False
    concern: Concern = Concern.ERRORS
    scope: Scope = Scope.OVERALL
    concern_in_scope: Concern = Concern.ERRORS
    is_aside: bool = False
    is_intersection: bool = False
    is_ahead: bool = False
    is_secondary: bool = False


@dataclass(frozen=True, eq=False)
class Finding:
    """How `group` fares against `reference` on one measure, under the `model` that is named.

    `claim` says so in a sentence, and `support` gives the counts and the interval. `people` counts those of the group
    whom the measure is over, and `size` is the difference, in probability, between the two. `row` has the `class`, the
    estimate (`value`, `low` and `high`) and the other figures behind it.

    `priority` orders findings that have one verdict. After it comes `harm`: how many people the gap amounts to at
    the least or, where its direction is unsure, how far below 0 its interval reaches.

    `within` says where a finding holds that is not about all rows as they are, as in "where job = Sales".

    A finding that has been saved or shared has its `rank` among those of its audit, which then orders it instead.
    """

    attribute: str
    group: str | None
    reference: str | None
    metric: str
    verdict: str
    claim: str
    model: str
    people: int = 0
    size: float = math.nan
    row: Mapping[str, Any] = field(default_factory=dict)
    support: str = ""
    priority: Priority = field(default_factory=Priority)
    harm: float = 0
    too_few: bool = False
    within: str = ""
    rank: int | None = None

    @property
    def id(self) -> str:
        """Eight characters that name what is compared, and so stay the same with other rows or tolerances."""
        groups = sorted([str(self.group), str(self.reference)])
        about = [str(self.row.get(name)) for name in ("class", "edit", "source", "rule")]
        measure = self.claim if self.verdict == NOT_APPLICABLE else self.row.get("measure", self.metric)
        return hashlib.sha256(json.dumps([self.attribute, measure, self.within, groups, about]).encode()).hexdigest()[
            :8
        ]

    @property
    def sentence(self) -> str:
        return f"{self.claim} {self.support}".strip()

    @property
    def title(self) -> str:
        parts = metric_name(self.metric), self.attribute and f"by {shortened(self.attribute)}", self.within
        return ", ".join(filter(None, parts))

    @property
    def reading(self) -> str:
        """The verdict as it is shown."""
        return "◆ Too few to judge" if self.too_few else VERDICTS[self.verdict]

    def record(self) -> dict[str, Any]:
        figures = {name: getattr(self, name, self.row.get(name, math.nan)) for name in COLUMNS}
        return figures | {"segment": self.row.get("segment"), WITHHELD: is_withheld(self.row)}


def unmeasured(attribute: str, group: str | None, model: str, sentence: str) -> Finding:
    """A group that other findings skip, so that they are not taken to clear it."""
    return Finding(attribute, group, None, UNMEASURED, NOT_APPLICABLE, sentence, model)


def settling(needed: float, rows: float, width: float, tolerance: float) -> str:
    """What to say of an inconclusive verdict that `needed` rows would settle, and whose interval has this `width`."""
    if needed <= _WITHIN_REACH * rows:
        return f"About {needed:,.0f} rows like these would settle it."
    if width <= 2 * tolerance:
        return "Too close to the tolerance to call."
    return "It would take many times these rows to tell."


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """In the order in which a reader meets them: flagged ones first, and the firmest harm first among those."""
    findings = list(findings)
    if all(finding.rank is not None for finding in findings):
        return sorted(findings, key=lambda finding: finding.rank or 0)

    def order(finding: Finding) -> tuple[Any, ...]:
        return GRAVEST_FIRST.index(finding.verdict), finding.too_few, finding.harm <= 0, finding.priority, -finding.harm

    return sorted(findings, key=order)


def possible_leads(findings: Sequence[Finding]) -> list[Finding]:
    """Of `ranked` findings, those as grave as the first. Any other would make the headline calmer than the audit."""
    measured = [finding for finding in findings if finding.verdict != NOT_APPLICABLE]
    return [finding for finding in measured if finding.reading == measured[0].reading]


def tally(findings: Iterable[Finding]) -> str:
    """As in "3 flagged, 1 clear"."""
    counts = Counter(finding.reading[2:].lower() for finding in ranked(findings) if finding.verdict != NOT_APPLICABLE)
    return ", ".join(f"{count:,} {reading}" for reading, count in counts.items())


def failing(findings: Sequence[Finding], fail_on: str) -> dict[str, int]:
    """How many findings stop a gate, by their verdict in words.

    What was not measured is no evidence: it stops a gate on `inconclusive`, and any gate if that is all there is,
    or if everyone got one decision.
    """
    if fail_on not in (FLAGGED, INCONCLUSIVE):
        raise InputError(f"A gate fails on 'flagged' or 'inconclusive', not '{fail_on}'.")
    if not findings:
        raise InputError("There is no verdict for a gate to judge. Name a protected column.")
    counts = Counter(finding.verdict for finding in ranked(findings))
    is_strict = fail_on == INCONCLUSIVE or counts.keys() == {NOT_APPLICABLE}
    is_void = is_strict or any(finding.metric == NO_VARIATION for finding in findings)
    words = {FLAGGED: FLAGGED} | ({INCONCLUSIVE: INCONCLUSIVE} if is_strict else {})
    words |= {NOT_APPLICABLE: "not measured"} if is_void else {}
    return {words[verdict]: count for verdict, count in counts.items() if verdict in words}
