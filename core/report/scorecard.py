"""The scorecard of an audit, from every pair of groups that it compared.

A cell has the gravest comparison in which its group is not surely the better off, so it never depends on who is quoted.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..analyses.base import Audited
from ..analyses.segments.findings import thinly_covered
from ..data.attributes import JOINER
from ..disparity.checks import (
    MINOR_CHECKS,
    Check,
    expected_checks,
    figures,
    gap_texts,
    is_minor,
    measure_title,
    side_word,
    with_graver_median,
)
from ..disparity.left_out import lacks_rows
from ..disparity.metrics import METRICS
from ..disparity.verdicts import Row
from ..results.figures import Rounding, is_withheld, shortened
from ..results.findings import Finding
from ..results.scorecard import Cell, Line, Scorecard, Source, Standing
from ..stats.intervals import NOT_APPLICABLE
from .sides import Side, sides_of

_UNITS = "Figures are gaps from {}, {}."
_CALM = Standing.CLEAR, Standing.BETTER_OFF
Who = tuple[str, str]
"""An attribute and one of its groups."""


class Quote(NamedTuple):
    """A finding's place in the order of reading, and its words."""

    place: float = math.inf
    sentence: str = ""


def scorecard(audit: Audited, lead: Finding | None) -> Scorecard | None:
    """None where no groups were compared. The groups of the `lead` finding are the last to be folded."""
    sides = defaultdict[Check, dict[Who, list[Side]]](lambda: defaultdict(list))
    for name, result in audit.current.items():
        for check, side in () if audit.analyses[name].gate else sides_of(audit, result):
            sides[check][side.row["attribute"], side.group].append(side)
    if not sides:
        return None
    checks = sorted({*sides, *(expected_checks(audit.words) if audit.settings.protected else ())})
    findings = audit.verdicts
    numbered = reversed(list(enumerate(findings)))
    quotes = {_pair_key(finding.row): Quote(place, finding.sentence) for place, finding in numbered if finding.group}
    cells = {check: _column(audit, check, sides[check], quotes, findings) for check in checks}
    amount = "amount" if audit.settings.amount else "score"
    units = _UNITS.format(
        "the reference or the group named" if audit.settings.protected else "the other group",
        f"in the {amount}'s units" if _has_amounts(audit) else "in percentage points",
    )
    return Scorecard(tuple(check.title for check in checks), _lines(audit, cells, lead), units, MINOR_CHECKS)


def _has_amounts(audit: Audited) -> bool:
    return bool(audit.settings.is_continuous and audit.settings.protected)


def _unit_note(audit: Audited, measure: str | None) -> list[str]:
    """A figure's unit, where it is not the one in the card's key. An edit has no `measure`."""
    if measure == "auc":
        return ["out of 1"]
    is_in_points = measure is None or METRICS[measure].is_in_points
    return ["percentage points"] if is_in_points and _has_amounts(audit) else []


def _pair_key(row: Row) -> Hashable:
    names = "attribute", "measure", "class", "by", "segment", "adjustment", "challenger", "edit", "source", "target"
    return *map(row.get, (*names, "prompt")), frozenset([row.get("group"), row.get("reference")]), "k" in row


def _column(
    audit: Audited,
    check: Check,
    sides: Mapping[Who, list[Side]],
    quotes: Mapping[Hashable, Quote],
    findings: Sequence[Finding],
) -> dict[Who, Cell]:
    """The cells of the groups that have any comparison on this check."""
    members = defaultdict[str, dict[Hashable, set[str]]](lambda: defaultdict(set))
    for (attribute, group), of_group in sides.items():
        for side in of_group:
            members[attribute][side.stratum].add(group)
    bases = {who for who, of_group in sides.items() if _is_base(of_group) and not _counted(of_group)}
    cells = {
        who: _cell(audit, check, of_group, members[who[0]], bases, quotes, findings) for who, of_group in sides.items()
    }
    for by, attribute, group in thinly_covered(audit) if check.counts else ():
        cell = cells.get(key := (attribute, group))
        if cell and cell.standing in _CALM and any(side.row.get("by") == by for side in sides[key]):
            cells[key] = replace(cell, standing=Standing.INCOMPLETE)
    return cells


def _is_base(sides: Sequence[Side]) -> bool:
    return all(side.group == side.row.get("base") for side in sides)


def _counted(sides: Sequence[Side]) -> list[Side]:
    """Each pair of a reference is in the other group's cell, unless the reference is surely the worse off."""
    counted = [side for side in sides if side.counts]
    return (
        [side for side in counted if side.is_sure and side.standing != Standing.CLEAR] if _is_base(sides) else counted
    )


def _is_complete(check: Check, sides: Sequence[Side], members: Mapping[Hashable, set[str]]) -> bool:
    """Whether the group was measured against every other, on every measure. It need not occur in every segment."""
    partners = defaultdict(set)
    for side in sides:
        if side.row["verdict"] != NOT_APPLICABLE:
            partners[side.stratum].add(side.other)
    strata = {side.stratum for side in sides} if check.counts else members
    return all(len(partners[stratum]) == len(members[stratum]) - 1 for stratum in strata)


def _is_partial(findings: Sequence[Finding], side: Side) -> bool:
    """Whether the comparison lacks rows that may hide a gap, or controls only a mean where the medians differ."""
    if "measure" not in (row := side.row):
        return False
    has_graver_median = "adjustment" in row and (row["attribute"], side.group) in with_graver_median(findings)
    return has_graver_median or lacks_rows(findings, row, (side.group, side.other))


def _cell(
    audit: Audited,
    check: Check,
    sides: Sequence[Side],
    members: Mapping[Hashable, set[str]],
    bases: set[Who],
    quotes: Mapping[Hashable, Quote],
    findings: Sequence[Finding],
) -> Cell:
    """`bases` are the groups that this column shows as references. A gap from any other names that group."""

    def order(side: Side) -> tuple[object, ...]:
        row = side.row
        size = abs(row.get("gap", row["value"])) / (row.get("tolerance") or 1)
        place = quotes.get(_pair_key(row), Quote()).place
        is_aside = "measure" in row and is_minor(audit.words, row["measure"])
        return side.standing, is_aside, "by" in row, not side.is_against_base, side.is_ahead, place, -size

    is_base, counted = _is_base(sides), _counted(sides)
    measured = [side for side in counted if side.standing != Standing.NOT_ASSESSED]
    shown = min(measured or counted or sides, key=order)
    standing = shown.standing if counted else Standing.REFERENCE if is_base else Standing.BETTER_OFF
    against_base = {side.standing for side in sides if side.is_against_base and side.stratum == shown.stratum}
    if standing == Standing.INCONCLUSIVE and against_base == {Standing.TOO_FEW} and shown.is_small:
        standing = Standing.TOO_FEW  # As its finding says, whatever a pair that nobody quotes may hint at.
    if standing in _CALM and (_is_partial(findings, shown) or not _is_complete(check, sides, members)):
        standing = Standing.INCOMPLETE
    elif standing == Standing.CLEAR and not check.counts:
        ahead = [side for side in sides if side.is_against_base and not side.counts]
        shown, standing = (min(ahead, key=order), Standing.BETTER_OFF) if ahead else (shown, standing)
    row = shown.row
    source = Source(
        shown.analysis,
        row["attribute"],
        row.get("class"),
        row.get("edit"),
        quotes.get(_pair_key(row), Quote()).sentence,
    )
    if standing in (Standing.REFERENCE, Standing.NOT_ASSESSED, Standing.TOO_FEW):
        return Cell(standing, source=source if standing == Standing.TOO_FEW else source._replace(sentence=""))
    if check.counts:
        return replace(_segments(audit, shown, standing, counted, sides), source=source)
    figure, with_interval, notes = (
        figures(audit.words, row, shown.is_turned, shown.lead) if "measure" in row else _shift(audit, shown)
    )
    notes += _unit_note(audit, row.get("measure")) if figure else []
    if (row["attribute"], shown.other) not in bases and max(map(len, members.values())) > 2:
        notes.insert(0, f"vs {audit.words.label(row['attribute'], shown.other)}")
    return Cell(standing, figure, ", ".join(notes), with_interval, source)


def _segments(audit: Audited, shown: Side, standing: Standing, counted: Sequence[Side], sides: Sequence[Side]) -> Cell:
    """In how many of its segments the group has this standing. A single one is named, as is a flag on a minor check."""
    if standing not in (Standing.FLAGGED, Standing.INCONCLUSIVE):
        return Cell(standing)
    where = {side.row["segment"] for side in counted if side.standing == standing}
    total, measure = len({side.row["segment"] for side in sides}), shown.row["measure"]
    notes = [shortened(min(where), 20)] if len(where) == 1 < total else []
    if standing == Standing.FLAGGED and is_minor(audit.words, measure):
        notes.append(measure_title(audit.words, measure).lower())
    return Cell(standing, f"{len(where):,}/{total:,}", ", ".join(notes))


def _shift(audit: Audited, side: Side) -> tuple[str, str, list[str]]:
    row, sign = side.row, -1 if side.is_turned else 1
    notes = [] if audit.outline.positive or row.get("class") is None else [shortened(row["class"], 20)]
    if (row.get("kind"), row["attribute"]) == ("names", "gender"):
        notes.append("with pronouns")
    if is_withheld(row) and not abs(row["value"]) >= 0:
        return "", "", [*notes, "withheld"]
    style = Rounding.of(row["low"], row["high"], audit.settings.shift_tolerance).bare
    return *gap_texts([sign * row[name] for name in ("value", "low", "high")], style, side_word(side.lead)), notes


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
