"""What an analysis composes, once, for a page, the PDF and a terminal to draw. Users' text in a block is only text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from .charts import Chart
from .findings import Finding


@dataclass(frozen=True)
class Text:
    kind: Literal["section", "subsection", "lead", "paragraph", "note", "warning", "code"]
    text: str


@dataclass(frozen=True)
class Notices:
    """A page folds them away unless they are `urgent`."""

    items: Sequence[str]
    urgent: bool = False


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True, eq=False)
class Listing:
    """A readable table, and the `data` behind it for a download. Paper has room for `most` of its rows.

    A page reports the index of a row that is clicked, if it `selects`.
    """

    name: str
    shown: pd.DataFrame
    data: pd.DataFrame | None = None
    caption: str = ""
    most: int | None = None
    selects: bool = False


@dataclass(frozen=True)
class Beside:
    """Charts that stand in `columns` where there is room."""

    charts: Sequence[Chart]
    columns: int = 2


@dataclass(frozen=True)
class Summary:
    """The first thing that is read. `key` explains the verdicts."""

    headline: str
    facts: Mapping[str, str]
    findings: Sequence[Finding]
    key: str
    unassessed: Sequence[str]


Block = Text | Notices | Bullets | Listing | Chart | Beside | Summary
Blocks = Iterator[Block]
