"""The scorecard: groups down the side, checks across, and a verdict with its figure in each cell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import pandas as pd

from .words import opened

_VERDICTS = (
    "Flagged: a gap is surely beyond the auditor's tolerance. Clear: surely within it. "
    "Inconclusive: the data cannot tell."
)
_INCOMPLETE = " Incomplete: only a part was measured."


class Standing(IntEnum):
    """How a group fares on a check, the gravest first.

    It is `INCOMPLETE` where what was measured is clear, but not all was measured.
    """

    FLAGGED = 0
    INCONCLUSIVE = 1
    TOO_FEW = 2
    INCOMPLETE = 3
    NOT_ASSESSED = 4
    CLEAR = 5
    BETTER_OFF = 6
    REFERENCE = 7

    @property
    def label(self) -> str:
        return opened(self.name.lower().replace("_", " "))


class Source(NamedTuple):
    """Where a cell's evidence is: the analysis that measured it, and the `sentence` of a finding on it, if any."""

    analysis: str
    attribute: str
    class_: str | None
    edit: str | None
    sentence: str


@dataclass(frozen=True)
class Cell:
    """`estimate` is the `figure` with its interval. `note` says what the check's title does not, as in "vs Asian"."""

    standing: Standing
    figure: str = ""
    note: str = ""
    estimate: str = ""
    source: Source | None = None

    def text(self, with_interval: bool = False) -> str:
        figure = self.estimate if with_interval and self.estimate else self.figure
        return " ".join(filter(None, [self.standing.label, figure, self.note and f"({self.note})"]))


@dataclass(frozen=True)
class Line:
    """A group's cells. Those with the lowest `rank` stay when the card is folded, and one that `repeats` never does."""

    label: str
    cells: tuple[Cell, ...]
    rank: int = 0
    repeats: bool = False


@dataclass(frozen=True, eq=False)
class Scorecard:
    """`minor` names the checks that may be left out for room. `units` explains the figures."""

    checks: tuple[str, ...]
    lines: tuple[Line, ...]
    units: str
    minor: frozenset[str] = frozenset()

    @property
    def key(self) -> str:
        counts = (cell.figure for line in self.lines for cell in line.cells if "/" in cell.figure)
        count = next(counts, "")
        meaning = f" {count}: in {count.replace('/', ' of ')} segments, periods or groups." if count else ""
        is_partial = any(cell.standing == Standing.INCOMPLETE for line in self.lines for cell in line.cells)
        return f"{_VERDICTS}{_INCOMPLETE if is_partial else ''} {self.units}{meaning}"

    def folded(self, most: int) -> "Scorecard":
        """With at most `most` groups by name. The others share a line, and so do those that repeat."""
        ranks = sorted(line.rank for line in self.lines if not line.repeats)[:most]
        lines = [line for line in self.lines if line.rank in ranks]
        for repeats, kind in ((False, "other"), (True, "combined")):
            rest = [line for line in self.lines if line.rank not in ranks and line.repeats == repeats]
            columns = zip(*(line.cells for line in rest), strict=True)
            lines += [Line(f"{len(rest):,} {kind} groups", tuple(map(_gravest, columns)))] if len(rest) > 1 else rest
        return replace(self, lines=tuple(lines))

    def without_minor_checks(self, keep_flagged: bool = False) -> "Scorecard":
        """One stays if it flags a group that no other does or, with `keep_flagged`, if it flags any."""
        kept = [position for position, check in enumerate(self.checks) if check not in self.minor]
        for line in self.lines:
            flagged = [position for position, cell in enumerate(line.cells) if cell.standing == Standing.FLAGGED]
            kept = kept if set(kept) & set(flagged) and not keep_flagged else sorted({*kept, *flagged})
        lines = (replace(line, cells=tuple(line.cells[position] for position in kept)) for line in self.lines)
        return replace(self, checks=tuple(self.checks[position] for position in kept), lines=tuple(lines))

    def without_figures(self) -> "Scorecard":
        """Each cell's verdict alone, or with its count."""

        def bare(cell: Cell) -> Cell:
            return Cell(cell.standing, "" if cell.estimate else cell.figure)

        lines = (replace(line, cells=tuple(map(bare, line.cells))) for line in self.lines)
        return replace(self, lines=tuple(lines), units="The figures follow in the evidence.")

    def table(self, with_intervals: bool = False) -> pd.DataFrame:
        rows = [[line.label, *(cell.text(with_intervals) for cell in line.cells)] for line in self.lines]
        return pd.DataFrame(rows, columns=pd.Index(["Group", *self.checks], dtype=object), dtype=object)


def _gravest(cells: Sequence[Cell]) -> Cell:
    first = min(cells, key=lambda cell: cell.standing)
    count = sum(cell.standing == first.standing for cell in cells)
    is_plain = count == len(cells) and first.standing > Standing.INCONCLUSIVE
    return Cell(first.standing, "" if is_plain else f"{count:,}/{len(cells):,}", source=first.source)
