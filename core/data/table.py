"""A table as it was read, before any column has a role."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from .values import fold, identifier

FRAME = "DataFrame"
"""The name of a table that came from no file."""


def matching(name: str, names: Collection[str]) -> list[str]:
    """Those of `names` that `name` may mean: itself, or else in any case, or with other punctuation, or with none."""
    if name in names:
        return [name]
    for key in (fold, _underscored, identifier):
        if (wanted := key(name)) and (alike := [other for other in names if key(other) == wanted]):
            return alike
    return []


def _underscored(name: str) -> str:
    return re.sub(r"[\W_]+", "_", fold(name)).strip("_")


class NoColumn(InputError):
    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


@dataclass(frozen=True, eq=False)
class Table:
    """Cells, indexed by the row's number in a spreadsheet (for sources with no header row, by position from 1).

    `unreadable` counts, by reason, the rows that are not in `frame`. `decimal` is the decimal mark where the
    format implies one. `header` names all of the file's columns where `frame` has only some. In the columns that
    are `indented`, the file's cells start with a space, which those here may lack. A table that `hides_errors` has
    blanks for errors such as #N/A.

    A table `is_literal` if it was saved by a release that took ticks, lists, shares and refusals to answer as they
    stand. It is read so again, to give the rows that its results describe. For the same reason, one that was saved by a
    release that split rows by their position `draws_by_position`, and one whose release did not carry a
    person's group from row to row has `groups_by_row`. That release also took Withdrawn for a class like any other.

    `refusals` has the error of each column whose numbers could not be settled, to be raised beside any others.
    Where rows were excluded, `sources` marks the rest among all that were read, and `undecided` says who was excluded
    for their outcome. In a ranking, those who were excluded for their group still compete, as `rivals`.
    Where a language model made the ranks, `replies` has the tables on how it replied.
    """

    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    name: str = ""
    sha256: str = ""
    notices: tuple[str, ...] = ()
    unreadable: dict[str, int] = field(default_factory=dict)
    decimal: str | None = "point"
    from_file: bool = True
    header: tuple[str, ...] = ()
    indented: frozenset[str] = frozenset()
    hides_errors: bool = False
    is_literal: bool = False
    draws_by_position: bool = False
    groups_by_row: bool = False
    refusals: dict[str, InputError] = field(default_factory=dict)
    sources: np.ndarray | None = None
    rivals: pd.DataFrame | None = None
    undecided: list[dict[str, Any]] = field(default_factory=list)
    replies: dict[str, pd.DataFrame] = field(default_factory=dict)

    def resolve(self, name: str) -> str:
        """The column that a user means by `name`, whatever its case, spacing and punctuation."""
        names = self.header or self.frame.columns
        matches = matching(name, names)
        if len(matches) == 1:
            return str(matches[0])
        if matches:
            raise InputError(f"The name '{name}' could mean {listing(matches)}. Spell it exactly as one of them.")
        raise NoColumn(f"There is no column '{name}'. Choose one of {listing(names, 30)}.", name)

    @property
    def with_rivals(self) -> "Table":
        """The columns of a ranking, for these rows and then for the `rivals`."""
        if self.rivals is None:
            return self
        return replace(self, frame=pd.concat([self.frame[list(self.rivals)], self.rivals]), rivals=None)

    def column(self, name: str) -> pd.Series:
        if (name := self.resolve(name)) in self.refusals:
            raise self.refusals[name]
        return self.frame[name]
