"""What a report says about the audited table, without any of its rows."""

import platform
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from ..data.missingness import Blanks
from ..data.roles import TableOptions
from ..data.rows import Rows
from ..data.table import Table

_version = cache(version)  # Each call reads the package's metadata from disk.


@dataclass(frozen=True)
class Outline:
    """`groups` has the number of rows in each group of each attribute. With no `positive`, each class is in turn.

    `size` is that of `Rows`. `weighted_model` is False for an audit that fitted its model without the weights.
    `units` counts the user's units, if any, and they are persons if `by_person`. `blank` is that of `Rows`.
    `lists` counts those of a ranking that has several, and `open_cases` the rows whose next stage is undecided.
    """

    name: str
    sha256: str
    from_file: bool
    used: int
    excluded: dict[str, int]
    notices: list[str]
    classes: list[str]
    positive: str | None
    groups: dict[str, dict[str, int]]
    versions: dict[str, str]
    made: str
    size: float
    weighted_model: bool = True
    units: int = 0
    by_person: bool = False
    blank: dict[str, Blanks] = field(default_factory=dict)
    lists: int = 0
    open_cases: int = 0

    @property
    def account(self) -> dict[str, Any]:
        return {"read": self.used + sum(self.excluded.values()), "used": self.used, "excluded": dict(self.excluded)}

    @classmethod
    def of(cls, table: Table, rows: Rows, settings: TableOptions) -> "Outline":
        libraries = ["evenhand", "numpy", "pandas", "scipy", "scikit-learn"]
        libraries += ["torch", "transformers"] if settings.has_input else []
        return cls(
            name=table.name,
            sha256=table.sha256,
            from_file=table.from_file,
            used=len(rows) - rows.unanswered,
            excluded=rows.excluded | ({"no answer from the scorer": rows.unanswered} if rows.unanswered else {}),
            notices=list(rows.notices),
            classes=list(rows.classes),
            positive=None if rows.positive is None else rows.classes[rows.positive],
            groups={
                name: dict(zip(groups.names, groups.sizes.tolist(), strict=True))
                for name, groups in rows.attributes.items()
            },
            versions={name: _version(name) for name in libraries} | {"Python": platform.python_version()},
            made=date.today().isoformat(),
            size=rows.size,
            units=0 if rows.design.unit is None else int(rows.design.members.max()) + 1,
            by_person=rows.by_person,
            blank=rows.blank,
            lists=int((np.bincount(rows.ranking.lists) > 0).sum()) if rows.ranking and rows.has_lists else 0,
            open_cases=int(rows.funnel.is_open.sum()) if rows.funnel else 0,
        )
