"""A retrained model with its preprocessing. The sweep measures this very object, so the two cannot disagree."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from ..data.attributes import JOINER, banded, merged_name, written_groups
from ..data.numbers import numbers
from ..data.reading.grid import RAGGED
from ..data.roles import TableOptions
from ..data.table import Table
from ..data.values import Categories, fold
from ..errors import InputError, counted
from ..progress import Progress, silent
from .heads import Head
from .scorer import VectorScorer

READING = ("text", "missing", "decimal", "protected", "bands", "merge")
"""The settings that a model keeps, to read new tables as it read its own."""
READING_IF_SET = ("one_hot", "blank", "not_missing")


@dataclass(frozen=True, eq=False)
class Offsets:
    """Per-group thresholds: `values[group, class]` is added to the class's log-probability."""

    groups: tuple[str, ...]
    values: np.ndarray

    def applied(self, chances: np.ndarray, group: np.ndarray) -> np.ndarray:
        chances = chances * np.exp(np.vstack([self.values, np.zeros(chances.shape[1])]))[group]
        return np.asarray(chances / chances.sum(1, keepdims=True))


@dataclass(frozen=True, eq=False)
class FixedModel(VectorScorer):
    """A `tuned` encoder belongs to the model and is exported with it. `about` records how the model was chosen."""

    head: Head
    tuned: bool = False
    offsets: Offsets | None = None
    about: Mapping[str, Any] = field(default_factory=dict)

    @property
    def fingerprint(self) -> str:
        offsets = self.offsets and (self.offsets.groups, self.offsets.values.tolist())
        return hashlib.sha256(repr((super().fingerprint, offsets)).encode()).hexdigest()

    def chances(self, x: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Each class's probability, from the representation. Only a model with offsets reads `group`."""
        chances = self.head.predict_proba(x)
        return self.offsets.applied(chances, group) if self.offsets else chances

    def answers(self, table: Table, vectors: Any, progress: Progress, notices: list[str]) -> np.ndarray:
        chances = super().answers(table, vectors, progress, notices)
        return self.offsets.applied(chances, self._groups(self.offsets, table, notices)) if self.offsets else chances

    def apply(self, table: Table, given: TableOptions, progress: Progress = silent) -> tuple[pd.DataFrame, list[str]]:
        """The table with `prediction` and a `probability_<class>` for each class, and what the user must be told.

        `given` may have the table's vectors, its decimal mark and more missing values.
        """
        if table.unreadable.get(RAGGED):
            raise InputError(f"Every row must get a prediction. {' '.join(table.notices)} Mend those lines.")
        # Where training's decimal mark and this file's format disagree, an ambiguous number is asked about.
        marks = {self.settings.decimal, table.decimal} - {None}
        table = replace(table, decimal=given.decimal or (marks.pop() if len(marks) == 1 else None))
        model = replace(self, settings=replace(self.settings, missing=(*self.settings.missing, *given.missing)))
        notices = list(table.notices)
        chances = model.answers(table, given.vectors, progress, notices)
        decided = np.where(np.isnan(chances[:, 0]), -1, self.decide(chances))
        added = pd.DataFrame(chances, table.frame.index, [f"probability_{name}" for name in self.classes])
        added.insert(0, "prediction", Categories(decided, self.classes).spelled())
        frame = table.frame
        for name in added.columns.intersection(frame.columns):
            new = next(own for more in count(1) if (own := name + " (input)" * more) not in frame)
            frame = frame.rename(columns={name: new})
            notices.append(f"The table's own '{name}' is kept as '{new}'.")
        return frame.join(added), notices

    def _vectors(self, given: Any, rows: int) -> np.ndarray:
        if given is None:
            raise InputError("This model reads vectors. Give one for each row (--vectors).")
        x = super()._vectors(given, rows)
        if x.shape[1] != (width := len(self.head.layers[0][0])):
            raise InputError(f"The model reads vectors of {width:,} numbers, not {x.shape[1]:,}. Give those.")
        return x

    def _groups(self, offsets: Offsets, table: Table, notices: list[str]) -> np.ndarray:
        settings, parts = self.settings, []
        for name in settings.protected:
            if cuts := settings.bands.get(name):
                found = banded(numbers(table.column(name), table.decimal, settings.missing), cuts)
            else:
                found = written_groups(table, name, replace(settings, blank=settings.blank or "unknown"), [])
            merged = [fold(merged_name(group, name, settings.merge.get(name, {}))) for group in found.names]
            parts.append(found.renamed(merged).spelled())
        known = {fold(group): position for position, group in enumerate(offsets.groups)}
        codes = np.array(
            [known.get(JOINER.join(map(str, row)), -1) if all(row) else -1 for row in zip(*parts, strict=True)]
        )
        if plain := int((codes < 0).sum()):
            notices.append(f"The model has no threshold for the group of {counted(plain)}; they get the common one.")
        return codes


def reading_from(head: Head, shift: np.ndarray, scale: float | np.ndarray) -> Head:
    """The head that does with x what this one does with (x - shift) / scale."""
    weights, bias = (head.layers[0][0].T / scale).T, head.layers[0][1]
    return Head([(weights, bias - shift @ weights), *head.layers[1:]])
