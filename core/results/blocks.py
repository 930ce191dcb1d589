"""What an analysis composes, once, for a page, the PDF and a terminal to draw. Users' text in a block is only text."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cache
from itertools import takewhile
from typing import Any, Literal

import pandas as pd

from .charts import Chart
from .findings import Finding
from .scorecard import Scorecard

_PIECE = re.compile(r"[^\W\u0e00-\u0eff\u3000-\u9fff]+ ?|.", re.DOTALL)
_CONTEXT = 100
_MOST_MATCHED = 3_000  # Words. Matching them takes the square of their number.


@dataclass(frozen=True)
class Text:
    """A `part`, the `signature` and the `appendix` are the top headings of a PDF."""

    kind: Literal[
        "part", "signature", "appendix", "section", "subsection", "lead", "paragraph", "note", "warning", "code"
    ]
    text: str


@dataclass(frozen=True)
class Notices:
    """A page folds them away unless they are `urgent`."""

    items: Sequence[str]
    urgent: bool = False


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Marked:
    """A text in a table's cell. Every other one of its `parts`, from the second, is marked."""

    parts: tuple[str, ...]

    def __str__(self) -> str:
        return "".join(self.parts)

    @classmethod
    def pair(cls, old: str, new: str) -> "tuple[Marked, Marked]":
        """Two versions of a text, with the words that differ marked. A long stretch between those is cut short."""
        words = [_PIECE.findall(text) for text in (old, new)]
        sides: tuple[list[str], list[str]] = [""], [""]
        for tag, *ends in _differences(*words):
            for side, tokens, start, end in zip(sides, words, ends[::2], ends[1::2], strict=True):
                part = "".join(tokens[start:end])
                if tag != "equal":
                    side += [part.rstrip(" "), " " if part.endswith(" ") else ""]
                else:
                    side[-1] += part if len(part) <= 3 * _CONTEXT else f"{part[:_CONTEXT]} … {part[-_CONTEXT:]}"
        return cls(tuple(sides[0])), cls(tuple(sides[1]))


def _differences(old: list[str], new: list[str]) -> Sequence[tuple[str, int, int, int, int]]:
    """As difflib's opcodes. In very long texts, everything from the first difference to the last is one."""
    if max(len(old), len(new)) <= _MOST_MATCHED:
        return SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    first, second = len(old) - end, len(new) - end
    return [
        ("equal", 0, start, 0, start),
        ("replace", start, first, start, second),
        ("equal", first, len(old), second, len(new)),
    ]


def _shared(old: list[str], new: list[str]) -> int:
    """How many words both begin with."""
    return sum(takewhile(bool, map(str.__eq__, old, new)))


@dataclass(frozen=True, eq=False)
class Listing:
    """A readable table, and the `data` behind it for a download. Paper has room for `most` of its rows.

    A page reports the index of a row that is clicked, if it `selects`, and marks the one that is `picked`.
    """

    name: str
    shown: pd.DataFrame
    data: pd.DataFrame | None = None
    caption: str = ""
    most: int | None = None
    selects: bool = False
    picked: Hashable = None


@dataclass(frozen=True)
class SideBySide:
    """Charts that stand in `columns` where there is room."""

    charts: Sequence[Chart]
    columns: int = 2


class Deferred:
    """Blocks that are composed when they are first read, which in a closed fold is never."""

    def __init__(self, compose: "Callable[[], Sequence[Block]]") -> None:
        self._compose = cache(compose)

    def __iter__(self) -> "Blocks":
        return iter(self._compose())


@dataclass(frozen=True)
class Detail:
    """Blocks that a report keeps for its appendix. A page draws them where they stand, folded if they have a title."""

    blocks: "Iterable[Block]"
    title: str = ""


@dataclass(frozen=True)
class Step:
    """What to do next. On a page it is a button, which leads to `place` or, with `settings`, audits again with those.

    `text` may be a `Notice`, whose setting a terminal names. Steps are listed by their `order`.
    """

    button: str
    text: str
    place: str
    order: int
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Summary:
    """The first thing that is read: the `scope` of the audit, the `lead` finding with its `picture`, and the scorecard.

    `support` follows the headline, and an `opening` comes before it. `answers` has the name of each question that the
    user put, with its answer, and `caveats` bear on the conclusion. The rest is not for page one: `facts` say how it
    was measured, and `fix` says more of a model that is proposed.
    """

    scope: str
    opening: Sequence[str]
    headline: str
    support: str
    lead: Finding | None
    picture: Chart | None
    scorecard: Scorecard | None
    answers: Sequence[tuple[str, str]]
    caveats: Sequence[str]
    unassessed: Sequence[str]
    steps: Sequence[Step]
    facts: Mapping[str, str]
    fix: Sequence[str]


@dataclass(frozen=True)
class PageOne:
    """A summary for the client, with the auditor's `opinion` under its headings. `continued` points to the rest."""

    summary: Summary
    opinion: Sequence[tuple[str, str]]
    continued: str = ""


Block = Text | Notices | Bullets | Listing | Chart | SideBySide | Detail | Summary | PageOne
Blocks = Iterator[Block]
