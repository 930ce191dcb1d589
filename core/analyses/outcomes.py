"""What each row was given, as one number, for the analyses that work on single rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.rows import Rows
from ..data.tallies import cell_means
from ..models.evidence import Evidence
from ..models.features import typed_columns
from ..stats.counts import scored
from ..stats.means import Means
from .against import base_among
from .groups.hiring import compared_groups


@dataclass(frozen=True, eq=False)
class Outcome:
    """The `values` are 1 for the class and 0 for another or, with no class, the amount. NaN is not known."""

    class_: str | None
    values: np.ndarray

    @property
    def metric(self) -> str:
        return "mean" if self.class_ is None else "selection_rate"

    def compared(self, rows: Rows, attribute: str, settings: Any) -> tuple[Means, list[int], int]:
        """The groups' means, the groups to compare, and the reference that the audit of all rows has for them."""
        means = cell_means(rows.design, rows.attributes[attribute], None, np.asarray, self.values)
        groups = [own for own in compared_groups(rows, attribute, settings).tolist() if means.people[own]]
        given = rows.references.get(attribute)
        place = groups.index(given) if given in groups else None
        harms = settings.high_harms if self.class_ is None else settings.adverse
        base = groups[base_among(means, np.array(groups), place, harms, self.class_ is not None)] if groups else 0
        return means, [own for own in groups if own != base], base


def outcomes(evidence: Evidence, decided: np.ndarray | None = None) -> Iterator[Outcome]:
    """Of the audited model, or of one with these decisions."""
    rows = evidence.rows
    if evidence.settings.is_continuous:
        yield Outcome(None, np.asarray(rows.score))
        return
    decided = evidence.decided.prediction if decided is None else decided
    yield from (Outcome(rows.classes[own], scored("selection_rate", own, decided, None)) for own in rows.reported)


def held_columns(evidence: Evidence, names: tuple[str, ...]) -> pd.DataFrame:
    """Of the rows in use, as numbers or categories."""
    return typed_columns(evidence.table, names, evidence.settings)[evidence.rows.kept].reset_index(drop=True)
