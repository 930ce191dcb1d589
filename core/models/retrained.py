"""A retrained model with its preprocessing. The sweep measures this very object, so the two cannot disagree."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from ..data.attributes import JOINER, banded, merged_name, written_groups
from ..data.numbers import NotNumbers, numbers
from ..data.questions import about_new_rows
from ..data.reading.grid import RAGGED
from ..data.roles import TableOptions
from ..data.table import Table
from ..data.values import Categories, fold
from ..errors import WARNING, InputError, Notice, ask, counted, gathered
from ..progress import Progress, silent
from ..stats.design import Design
from .heads import Head
from .scorer import Answers, VectorScorer

READ_SETTINGS = ("text", "missing", "decimal", "protected", "bands", "merge")
"""The settings that a model keeps, to read new tables as it read its own."""
OPTIONAL_READ_SETTINGS = ("one_hot", "blank", "not_missing")
_FAR_ODDS_RATIO, _ORDINARY_Z = 2, 1.75


def is_far(before: float, after: float) -> bool:
    """Whether one share has over twice the odds of the other."""
    lower, higher = sorted([before * (1 - after), after * (1 - before)])
    return bool(higher > _FAR_ODDS_RATIO * lower)


def share_change(before: float, after: float) -> str:
    """Two shares as "from 44% to 0.2%", with as many decimals as keep them from 0 and 100%."""

    def percent(share: float) -> str:
        nearest = min(share, 1 - share) or 1
        return f"{share:.{max(0, -int(np.floor(np.log10(100 * nearest / 2))))}%}"

    return f"from {percent(before)} to {percent(after)}"


@dataclass(frozen=True, eq=False)
class Offsets:
    """Per-group thresholds: `values[group, class]` is added to the class's log-probability."""

    groups: tuple[str, ...]
    values: np.ndarray

    def applied(self, probabilities: np.ndarray, group: np.ndarray) -> np.ndarray:
        probabilities = probabilities * np.exp(np.vstack([self.values, np.zeros(probabilities.shape[1])]))[group]
        return np.asarray(probabilities / probabilities.sum(1, keepdims=True))


@dataclass(frozen=True, eq=False)
class RetrainedModel(VectorScorer):
    """A `tuned` encoder belongs to the model and is exported with it. `about` records how the model was chosen."""

    head: Head
    tuned: bool = False
    offsets: Offsets | None = None
    about: Mapping[str, Any] = field(default_factory=dict)

    @property
    def fingerprint(self) -> str:
        offsets = self.offsets and (self.offsets.groups, self.offsets.values.tolist())
        return hashlib.sha256(repr((super().fingerprint, offsets)).encode()).hexdigest()

    @property
    def promise(self) -> Mapping[str, Any]:
        """What an audit of the export checks. An earlier release stored none."""
        return dict(self.about.get("promise", {}))

    @property
    def positive(self) -> str | None:
        """The class that counted as selected when the model was chosen."""
        return self.promise.get("class")

    def moved_share(self, is_selected: np.ndarray, design: Design) -> tuple[float, float] | None:
        """The share selected on the test rows and on these, if the two are far apart and their intervals disjoint."""
        tested, low, high = (self.about.get(f"selection_rate{end}") for end in ("", "_low", "_high"))
        if tested is None or not len(design):
            return None
        share = design.share(is_selected)
        is_sure = share.high < (low or tested) or share.low > (high or tested)
        return (tested, float(share.value)) if is_sure and is_far(tested, float(share.value)) else None

    def probabilities(self, x: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Each class's probability, from the representation. Only a model with offsets reads `group`."""
        proba = self.head.predict_proba(x)
        return self.offsets.applied(proba, group) if self.offsets else proba

    def answers(self, table: Table, vectors: Any, progress: Progress, notices: list[str]) -> np.ndarray:
        proba = super().answers(table, vectors, progress, notices)
        return self.offsets.applied(proba, self._groups(self.offsets, table, notices)) if self.offsets else proba

    def check_table(self, table: Table, notices: list[str]) -> None:
        """Refuse what shows only in a whole table, and not in the batches that `answers` may get."""

    def apply(self, table: Table, given: TableOptions, progress: Progress = silent) -> tuple[pd.DataFrame, list[str]]:
        """The table with `prediction` and a `probability_<class>` for each class, and what the user must be told.

        `given` may have the table's vectors, its decimal mark and more missing values.
        """
        refuse_ragged(table)
        # Where training's decimal mark and this file's format disagree, an ambiguous number is asked about.
        marks = {self.settings.decimal, table.decimal} - {None}
        table = replace(table, decimal=given.decimal or (marks.pop() if len(marks) == 1 else None))
        missing, real = (*self.settings.missing, *given.missing), (*self.settings.not_missing, *given.not_missing)
        model = replace(self, settings=replace(self.settings, missing=missing, not_missing=real))
        model._ask_about(table, replace(model.settings, decimal=given.decimal or self.settings.decimal))
        notices = list(table.notices)
        model.check_table(table, notices)
        probabilities = model.answers(table, given.vectors, progress, notices)
        decided = np.where(np.isnan(probabilities[:, 0]), -1, self.decide(probabilities))
        notices[:0] = self._share_warnings(decided[decided >= 0])
        return with_predictions(table, Answers(probabilities, decided), self.classes, notices), notices

    @property
    def takes_codes(self) -> bool:
        """Whether its inputs were taken as they are in training, with no question on far values."""
        return False

    def _ask_about(self, table: Table, settings: TableOptions) -> None:
        asked: list[InputError] = []
        for column in (column for column in (self.code.columns if self.code else ()) if column.levels is None):
            with gathered(asked), suppress(NotNumbers):  # The model's own reading knows true and false.
                reach = np.inf if self.takes_codes else _ORDINARY_Z * column.scale
                asked += about_new_rows(table, table.resolve(column.name), settings, column.mean, reach)
        ask(asked)

    def _share_warnings(self, decided: np.ndarray) -> list[str]:
        is_selected = np.array(self.classes)[decided] == self.positive
        if not (self.positive and (shares := self.moved_share(is_selected, Design.plain(len(decided))))):
            return []
        text = (
            f"The share given '{self.positive}' {'fell' if shares[1] < shares[0] else 'rose'} {share_change(*shares)} "
            "since the fix was tested. Unless these rows were picked to be so, check that every input is on its old "
            "scale before you use these decisions."
        )
        return [Notice(text, code=WARNING)]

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
                groups = banded(numbers(table.column(name), table.decimal, settings.missing), cuts)
            else:
                groups = written_groups(table, name, replace(settings, blank=settings.blank or "unknown"), [])
            merged = [fold(merged_name(group, name, settings.merge.get(name, {}))) for group in groups.names]
            parts.append(groups.renamed(merged).spelled())
        code_of = {fold(group): position for position, group in enumerate(offsets.groups)}
        codes = np.array(
            [code_of.get(JOINER.join(map(str, row)), -1) if all(row) else -1 for row in zip(*parts, strict=True)]
        )
        if unknown := int((codes < 0).sum()):
            notices.append(f"The model has no threshold for the group of {counted(unknown)}; they get the common one.")
        return codes


def refuse_ragged(table: Table) -> None:
    if table.unreadable.get(RAGGED):
        raise InputError(f"Every row must get a prediction. {' '.join(table.notices)} Mend those rows.")


def with_predictions(table: Table, answers: Answers, classes: tuple[str, ...], notices: list[str]) -> pd.DataFrame:
    added = pd.DataFrame(answers.probabilities, table.frame.index, [f"probability_{name}" for name in classes])
    added.insert(0, "prediction", Categories(answers.decided, classes).spelled())
    frame = table.frame
    for name in added.columns.intersection(frame.columns):
        new = next(candidate for n in count(1) if (candidate := name + " (input)" * n) not in frame)
        frame = frame.rename(columns={name: new})
        notices.append(f"The table's own '{name}' is kept as '{new}'.")
    return frame.join(added)


def fold_scaling(head: Head, shift: np.ndarray, scale: float | np.ndarray) -> Head:
    """Fold a standardisation into the first layer: the result on x equals `head` on (x - shift) / scale."""
    weights, bias = (head.layers[0][0].T / scale).T, head.layers[0][1]
    return Head([(weights, bias - shift @ weights), *head.layers[1:]])
