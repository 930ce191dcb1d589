"""A retrained model with its preprocessing. The sweep measures this very object, so the two cannot disagree."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from ..data.attributes import JOINER, banded
from ..data.numbers import numbers
from ..data.reading.grid import RAGGED
from ..data.roles import TableOptions
from ..data.table import Table
from ..data.values import Categories, categories, fold, texts
from ..errors import InputError, counted, listing
from ..progress import Progress, silent
from .encoder import Encoder
from .features import ColumnCode, FeatureCode
from .heads import Head
from .inputs import own_vectors

READING = ("text", "missing", "decimal", "protected", "bands", "merge")
"""The settings that a model keeps, to read new tables as it read its own."""
_FAR = 20
_BOOLEANS = {"": np.nan} | {
    style(word): value for word, value in (("true", 1), ("false", 0)) for style in (str.lower, str.title, str.upper)
}


@dataclass(frozen=True, eq=False)
class Offsets:
    """Per-group thresholds: `values[group, class]` is added to the class's log-probability."""

    groups: tuple[str, ...]
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class FixedModel:
    """It reads features if it has a `code`, text if it has an `encoder`, and otherwise vectors.

    A `tuned` encoder belongs to the model and is exported with it. `about` records how the model was chosen.
    """

    classes: tuple[str, ...]
    head: Head
    settings: TableOptions
    code: FeatureCode | None = None
    encoder: Encoder | None = None
    tuned: bool = False
    offsets: Offsets | None = None
    about: Mapping[str, Any] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        return [column.name for column in self.code.columns] if self.code else [self.settings.text or ""]

    def chances(self, x: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Each class's probability, from the representation. Only a model with offsets reads `group`."""
        chances = self.head.predict_proba(x)
        if self.offsets is None:
            return chances
        chances = chances * np.exp(np.vstack([self.offsets.values, np.zeros(len(self.classes))]))[group]
        return np.asarray(chances / chances.sum(1, keepdims=True))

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
        usable, x = model._represent(table, given.vectors, progress, notices)
        chances = np.full((len(usable), len(self.classes)), np.nan)
        if usable.any():
            chances[usable] = self.chances(x, model._groups(table, notices)[usable])
        added = pd.DataFrame(chances, table.frame.index, [f"probability_{name}" for name in self.classes])
        added.insert(0, "prediction", Categories(np.where(usable, chances.argmax(1), -1), self.classes).spelled())
        frame = table.frame
        for name in added.columns.intersection(frame.columns):
            new = next(own for more in count(1) if (own := name + " (input)" * more) not in frame)
            frame = frame.rename(columns={name: new})
            notices.append(f"The table's own '{name}' is kept as '{new}'.")
        return frame.join(added), notices

    def _represent(
        self, table: Table, vectors: Any, progress: Progress, notices: list[str]
    ) -> tuple[np.ndarray, np.ndarray]:
        everyone = np.ones(len(table.frame), dtype=bool)
        if self.code:
            typed = {column.name: self._feature(table, column, notices) for column in self.code.columns}
            return everyone, self.code.encode(pd.DataFrame(typed))
        if self.encoder:
            written = texts(table.column(str(self.settings.text)))
            x, cut = self.encoder.encode(written[usable := written != ""], progress)
            if not usable.all():
                notices.append(f"There is no prediction for {counted(int((~usable).sum()))} with a blank text.")
            if cut.any():
                notices.append(f"The encoder read only the start of {counted(int(cut.sum()), 'text')}, being too long.")
            return usable, x
        if vectors is None:
            raise InputError("This model reads vectors. Give one for each row (--vectors).")
        x = own_vectors(vectors, len(everyone), np.flatnonzero(everyone))
        if x.shape[1] != (width := len(self.head.layers[0][0])):
            raise InputError(f"The model reads vectors of {width:,} numbers, not {x.shape[1]:,}. Give those.")
        return everyone, x

    def _feature(self, table: Table, code: ColumnCode, notices: list[str]) -> np.ndarray | pd.Series:
        """A column typed as it was in training, whatever it looks like in this table."""
        column, missing = table.column(code.name), self.settings.missing
        if code.levels is None:
            if set(texts(column.drop_duplicates())) <= _BOOLEANS.keys():  # A DataFrame's booleans, once saved as text.
                column = column.astype("str").str.strip().map(_BOOLEANS).astype(float)
            values = numbers(column, table.decimal, missing)
            distance = np.abs(values - code.mean) / code.scale
            if (huge := distance > 1e30).any():
                raise InputError(
                    f"'{code.name}' is too large to compute with in row {column.index[huge][0]}. Correct it."
                )
            if far := int((distance > _FAR).sum()):
                notices.append(
                    f"'{code.name}' is over {_FAR} standard deviations from its training mean in {counted(far)}. "
                    "Check its unit and its decimal mark (--decimal)."
                )
            if blank := int(np.isnan(values).sum()):
                notices.append(f"'{code.name}' is blank in {counted(blank)}, and was taken at its training mean.")
            return values
        found, known = categories(column, missing)[0], {fold(level): level for level in code.levels}
        matched = found.renamed([known.get(fold(name)) for name in found.names])
        if other := int((matched.codes < 0).sum()):
            unseen = [name for name in found.names if fold(name) not in known]
            notices.append(
                f"'{code.name}' is blank, or was rare or absent in training, in {counted(other)}"
                f"{f' ({listing(unseen, 5)})' if unseen else ''}. They count as none of the known categories."
            )
        return pd.Series(matched.spelled(), dtype=object)

    def _groups(self, table: Table, notices: list[str]) -> np.ndarray:
        if self.offsets is None:
            return np.full(len(table.frame), -1)
        settings, parts = self.settings, []
        for name in settings.protected:
            if cuts := settings.bands.get(name):
                found = banded(numbers(table.column(name), table.decimal, settings.missing), cuts)
            else:
                found = categories(table.column(name), settings.missing)[0]
            merges = {fold(old): new for old, new in settings.merge.get(name, {}).items()}
            parts.append(found.renamed([fold(merges.get(fold(group), group)) for group in found.names]).spelled())
        known = {fold(group): position for position, group in enumerate(self.offsets.groups)}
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
