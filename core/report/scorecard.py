"""The scorecard of an audit, from every pair of groups that it compared.

A cell has the gravest comparison in which its group is not surely the better off, so it never depends on who is quoted.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..analyses.base import Audited
from ..data.attributes import JOINER
from ..disparity.checks import MINOR_CHECKS, Check, check_of, expected_checks, figures, has_worse_side
from ..disparity.table import pair_rows
from ..disparity.verdicts import FEW, Row, is_sure
from ..results.figures import Rounding, estimate, is_withheld, shortened
from ..results.findings import Finding
from ..results.result import Result
from ..results.scorecard import Cell, Line, Scorecard, Source, Standing
from ..stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, NOT_APPLICABLE

_STANDINGS = {
    FLAGGED: Standing.FLAGGED,
    INCONCLUSIVE: Standing.INCONCLUSIVE,
    CLEAR: Standing.CLEAR,
    NOT_APPLICABLE: Standing.NOT_ASSESSED,
}
_UNITS = "Figures are gaps from {}, {}."
Who = tuple[str, str]
"""An attribute and one of its groups."""


class Quote(NamedTuple):
    """A finding's place in the order of reading, and its words."""

    place: float = math.inf
    sentence: str = ""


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
    def is_against_base(self) -> bool:
        return bool(self.other == self.row.get("base"))

    @property
    def counts(self) -> bool:
        """A group answers neither for a gap in its favour, nor for another that is too small or too unlike to judge."""
        if self.is_ahead and self.is_sure and self.row["verdict"] != CLEAR:
            return False
        if self.group == self.row.get("base") and not self.has_sides:
            return False
        if self.is_against_base or "base" not in self.row:
            return True
        is_small = self.row["reference_effective_n" if self.is_turned else "effective_n"] < FEW
        return self.standing != Standing.TOO_FEW or bool(is_small)


def scorecard(audit: Audited, lead: Finding | None) -> Scorecard | None:
    """None where no groups were compared. The groups of the `lead` finding are the last to be folded."""
    sides = defaultdict[Check, dict[Who, list[Side]]](lambda: defaultdict(list))
    for name, result in audit.current.items():
        for check, side in () if audit.analyses[name].gate else _sides(audit, result):
            sides[check][side.row["attribute"], side.group].append(side)
    if not sides:
        return None
    checks = sorted({*sides, *(expected_checks(audit.words) if audit.settings.protected else ())})
    numbered = reversed(list(enumerate(audit.verdicts)))
    quotes = {_pair_key(finding.row): Quote(place, finding.sentence) for place, finding in numbered if finding.group}
    cells = {check: _column(audit, check, sides[check], quotes) for check in checks}
    has_amounts = audit.settings.is_continuous and audit.settings.protected
    units = _UNITS.format(
        "the reference or the group named" if audit.settings.protected else "the other group",
        "in the amount's own units" if has_amounts else "in percentage points",
    )
    return Scorecard(tuple(check.title for check in checks), _lines(audit, cells, lead), units, MINOR_CHECKS)


def _sides(audit: Audited, result: Result) -> Iterator[tuple[Check, Side]]:
    """Both sides of each pair. An audit saved before pairs were stored has only those that its findings quote."""
    words, pairs = audit.words, result.tables.get("comparisons")
    if pairs is not None and len(pairs):
        rows = pair_rows(pairs.assign(quoted=True))
    else:
        rows = [finding.row for finding in result.findings if "measure" in finding.row]
    for row in rows:
        stratum = row["measure"], row["class"], row.get("by"), row.get("segment"), row.get("adjustment")
        has_sides = has_worse_side(words, row["measure"])
        is_one_way = row["verdict"] != NOT_APPLICABLE and (row["verdict"] == FLAGGED or is_sure(row))
        check, groups = check_of(words, row), (row["group"], row["reference"])
        for is_turned in (False, True):
            is_ahead = has_sides and bool(row["ahead"]) != is_turned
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
    has_sides = (is_refusal or audit.outline.positive is not None) and abs(row["value"]) > 0
    is_one_way = finding.verdict == FLAGGED or row["low"] * row["high"] > 0
    is_gain = (row["value"] > 0) != (is_refusal or audit.settings.adverse)
    for is_turned in (False, True):
        group, other = (row["source"], row["target"]) if is_turned else (row["target"], row["source"])
        is_ahead = has_sides and is_gain != is_turned
        yield check, Side(analysis, row, row.get("class"), group, other, is_turned, has_sides, is_ahead, is_one_way)


def _pair_key(row: Row) -> Hashable:
    names = "attribute", "measure", "class", "by", "segment", "adjustment", "challenger", "edit", "source", "target"
    return *map(row.get, names), frozenset([row.get("group"), row.get("reference")]), "k" in row


def _column(
    audit: Audited, check: Check, sides: Mapping[Who, list[Side]], quotes: Mapping[Hashable, Quote]
) -> dict[Who, Cell]:
    """The cells of the groups that have any comparison on this check."""
    members = defaultdict[str, dict[Hashable, set[str]]](lambda: defaultdict(set))
    for (attribute, group), of_group in sides.items():
        for side in of_group:
            members[attribute][side.stratum].add(group)
    return {who: _cell(audit, check, of_group, members[who[0]], quotes) for who, of_group in sides.items()}


def _is_complete(check: Check, sides: Sequence[Side], members: Mapping[Hashable, set[str]]) -> bool:
    """Whether the group was measured against every other, on every measure. It need not occur in every segment."""
    partners = defaultdict(set)
    for side in sides:
        if side.row["verdict"] != NOT_APPLICABLE:
            partners[side.stratum].add(side.other)
    strata = {side.stratum for side in sides} if check.counts else members
    return all(len(partners[stratum]) == len(members[stratum]) - 1 for stratum in strata)


def _cell(
    audit: Audited,
    check: Check,
    sides: Sequence[Side],
    members: Mapping[Hashable, set[str]],
    quotes: Mapping[Hashable, Quote],
) -> Cell:
    def order(side: Side) -> tuple[object, ...]:
        row = side.row
        size = abs(row.get("gap", row["value"])) / (row.get("tolerance") or 1)
        place = quotes.get(_pair_key(row), Quote()).place
        return side.standing, "by" in row, not side.is_against_base, side.is_ahead, place, -size

    is_base = all(side.group == side.row.get("base") for side in sides)
    counted = [side for side in sides if side.counts]
    if is_base:  # Each of its pairs is in the other group's cell, unless it is surely the worse off.
        counted = [side for side in counted if side.is_sure and side.standing != Standing.CLEAR]
    measured = [side for side in counted if side.standing != Standing.NOT_ASSESSED]
    shown = min(measured or counted or sides, key=order)
    standing = shown.standing if counted else Standing.REFERENCE if is_base else Standing.BETTER_OFF
    if standing in (Standing.CLEAR, Standing.BETTER_OFF) and not _is_complete(check, sides, members):
        standing = Standing.INCOMPLETE
    elif standing == Standing.CLEAR and not check.counts:
        ahead = [side for side in sides if side.is_against_base and not side.counts]
        shown, standing = (min(ahead, key=order), Standing.BETTER_OFF) if ahead else (shown, standing)
    row = shown.row
    source = Source(shown.analysis, row["attribute"], row.get("class"), quotes.get(_pair_key(row), Quote()).sentence)
    if standing in (Standing.REFERENCE, Standing.NOT_ASSESSED, Standing.TOO_FEW):
        return Cell(standing, source=source if standing == Standing.TOO_FEW else source._replace(sentence=""))
    if check.counts:
        return Cell(standing, *_segments(standing, counted, sides), source=source)
    figure, with_interval, notes = (
        figures(audit.words, row, shown.is_turned) if "measure" in row else _shift(audit, shown)
    )
    if not shown.is_against_base and max(map(len, members.values())) > 2:
        notes.insert(0, f"vs {audit.words.label(row['attribute'], shown.other)}")
    return Cell(standing, figure, ", ".join(notes), with_interval, source)


def _segments(standing: Standing, counted: Sequence[Side], sides: Sequence[Side]) -> tuple[str, str]:
    """In how many of its segments the group has this standing. A single one is named."""
    if standing not in (Standing.FLAGGED, Standing.INCONCLUSIVE):
        return "", ""
    where = {side.row["segment"] for side in counted if side.standing == standing}
    total = len({side.row["segment"] for side in sides})
    return f"{len(where):,}/{total:,}", shortened(min(where), 20) if len(where) == 1 < total else ""


def _shift(audit: Audited, side: Side) -> tuple[str, str, list[str]]:
    row, sign = side.row, -1 if side.is_turned else 1
    notes = [] if audit.outline.positive or row.get("class") is None else [shortened(row["class"], 20)]
    if is_withheld(row) and not abs(row["value"]) >= 0:
        return "", "", [*notes, "withheld"]
    value, (low, high) = sign * row["value"], sorted([sign * row["low"], sign * row["high"]])
    style = Rounding.of(low, high, audit.settings.shift_tolerance).signed
    return style(value), estimate({"value": value, "low": low, "high": high}, style), notes


def _lines(audit: Audited, cells: Mapping[Check, Mapping[Who, Cell]], lead: Finding | None) -> tuple[Line, ...]:
    """The protected groups in their order, and then those that only edits have. "Women" in both is one line."""
    sizes = {(attribute, group): n for attribute, groups in audit.outline.groups.items() for group, n in groups.items()}
    everyone = dict.fromkeys([*sizes, *(who for column in cells.values() for who in column)])
    labels = {who: audit.words.label(*who) for who in everyone}
    uses = Counter(labels[who] for who in sizes)
    aliases = {who: [who] for who in everyone if who in sizes or uses[labels[who]] != 1}
    for who in everyone.keys() - aliases.keys():
        next(names for first, names in aliases.items() if labels[first] == labels[who]).append(who)

    def cell(column: Mapping[Who, Cell], names: list[Who]) -> Cell:
        found = (column[who] for who in names if who in column)
        return min(found, key=lambda cell: cell.standing, default=Cell(Standing.NOT_ASSESSED))

    lines = {
        who: Line(
            labels[who] if uses[labels[who]] < 2 else f"{labels[who]} ({shortened(who[0], 20)})",
            tuple(cell(column, names) for column in cells.values()),
        )
        for who, names in aliases.items()
    }
    gravest = {who: min(cell.standing for cell in line.cells) for who, line in lines.items()}
    leading = {(lead.attribute, group) for group in (lead.group, lead.reference)} if lead else set()

    def repeats(who: Who) -> bool:
        """A combination of groups adds something only if it is flagged and none of its parts is."""
        if who[0] in audit.settings.protected or who not in sizes or who in leading:
            return False
        parts = zip(audit.settings.protected, who[1].split(JOINER), strict=False)
        return gravest[who] != Standing.FLAGGED or any(gravest.get(part) == Standing.FLAGGED for part in parts)

    ranking = sorted(lines, key=lambda who: (not leading & set(aliases[who]), gravest[who], -sizes.get(who, 0)))
    ranks = {who: rank for rank, who in enumerate(ranking)}
    return tuple(replace(line, rank=ranks[who], repeats=repeats(who)) for who, line in lines.items())
