"""Each comparison of an audit, as each of its two groups meets it."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from ..analyses.base import Audited
from ..disparity.checks import Check, check_of, is_group_ahead
from ..disparity.sentences import is_in_lists
from ..disparity.table import pair_rows
from ..disparity.verdicts import FEW, Row, is_sure
from ..results.figures import shortened
from ..results.findings import Finding
from ..results.result import Result
from ..results.scorecard import Standing
from ..stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, NOT_APPLICABLE

_STANDINGS = {
    FLAGGED: Standing.FLAGGED,
    INCONCLUSIVE: Standing.INCONCLUSIVE,
    CLEAR: Standing.CLEAR,
    NOT_APPLICABLE: Standing.NOT_ASSESSED,
}


class Side(NamedTuple):
    """A comparison as one of its two groups meets it. Groups are compared within a `stratum`, such as one segment."""

    analysis: str
    row: Row
    stratum: Hashable
    group: str
    other: str
    is_turned: bool
    has_sides: bool
    is_ahead: bool
    is_sure: bool

    @property
    def standing(self) -> Standing:
        return Standing.TOO_FEW if self.row["too_few"] else _STANDINGS[self.row["verdict"]]

    @property
    def lead(self) -> bool | None:
        """`is_ahead`, or None where neither side is the better."""
        return self.is_ahead if self.has_sides else None

    @property
    def is_against_base(self) -> bool:
        return bool(self.other == self.row.get("base"))

    @property
    def is_small(self) -> bool:
        if is_in_lists(self.row) and (self.row["n"] < self.row["reference_n"]) == self.is_turned:
            return False  # It has few rows in the lists of a smaller group.
        return bool(self.row.get("reference_effective_n" if self.is_turned else "effective_n", 0) < FEW)

    @property
    def counts(self) -> bool:
        """A group answers neither for a gap in its favour, nor for another that is too small or too unlike to judge."""
        if self.is_ahead and self.is_sure and self.row["verdict"] != CLEAR:
            return False
        if self.group == self.row.get("base") and not self.has_sides:
            return False
        if self.is_against_base or "base" not in self.row:
            return True
        return self.standing != Standing.TOO_FEW or self.is_small


def sides_of(audit: Audited, result: Result) -> Iterator[tuple[Check, Side]]:
    """Both sides of each pair. An audit saved before pairs were stored has only those that its findings quote."""
    words, pairs = audit.words, result.tables.get("comparisons")
    if pairs is not None and len(pairs):
        rows = pair_rows(pairs.assign(quoted=True))
    else:
        quoted = (finding for finding in result.findings if "measure" in finding.row)
        rows = [{**finding.row, "verdict": finding.verdict, "too_few": finding.too_few} for finding in quoted]
    for row in rows:
        stratum = row["measure"], row["class"], row.get("by"), row.get("segment"), row.get("adjustment")
        has_sides = (is_first_ahead := is_group_ahead(words, row)) is not None
        is_one_way = row["verdict"] != NOT_APPLICABLE and (row["verdict"] == FLAGGED or is_sure(row))
        check, groups = check_of(words, row), (row["group"], row["reference"])
        for is_turned in (False, True):
            is_ahead = has_sides and is_first_ahead != is_turned
            group, other = groups[::-1] if is_turned else groups
            yield check, Side(result.analysis, row, stratum, group, other, is_turned, has_sides, is_ahead, is_one_way)
    for finding in result.findings:
        if "target" in finding.row:
            yield from _edit_sides(audit, result.analysis, finding)


def _edit_sides(audit: Audited, analysis: str, finding: Finding) -> Iterator[tuple[Check, Side]]:
    """An edit or a counterfactual compares the group that it leads to with the one that it starts from."""
    row = {**finding.row, "attribute": finding.attribute, "verdict": finding.verdict, "too_few": finding.too_few}
    is_refusal = finding.metric == "no_answer"
    title = f"Edits: {shortened(row['edit'], 20)}" if "edit" in row else "Group changed"
    check = Check(51, "Edits unanswered") if is_refusal else Check(50, title)
    check = Check(52, "Second prompt") if "prompt" in row else check
    has_sides = (is_refusal or audit.outline.positive is not None) and abs(row["value"]) > 0
    is_one_way = finding.verdict == FLAGGED or row["low"] * row["high"] > 0
    is_gain = (row["value"] > 0) != (is_refusal or audit.settings.adverse)
    for is_turned in (False, True):
        group, other = (row["source"], row["target"]) if is_turned else (row["target"], row["source"])
        is_ahead = has_sides and is_gain != is_turned
        yield check, Side(analysis, row, row.get("class"), group, other, is_turned, has_sides, is_ahead, is_one_way)
