"""A model is a `Scorer`: rows in, scores out, with its classes, its decision rule and a fingerprint."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ..data.numbers import numbers
from ..data.roles import TableOptions
from ..data.table import Table
from ..data.values import TEXT, categories, fold, texts
from ..data.vectors import read_vectors
from ..errors import InputError, Notice, counted, listing
from ..progress import Progress, silent
from .encoder import Encoder
from .features import ColumnCode, FeatureCode

_MAX_Z = 20
_BOOLEANS = {"": np.nan} | {
    style(word): value for word, value in (("true", 1), ("false", 0)) for style in (str.lower, str.title, str.upper)
}


class Scorer(Protocol):
    @property
    def classes(self) -> tuple[str, ...] | None:
        """None where the score is an amount."""

    @property
    def fingerprint(self) -> str:
        """It changes whenever the scores or the rule may."""

    def score(self, rows: pd.DataFrame) -> np.ndarray:
        """Each class's probability for each row, from the user's own columns. NaN where a row has no answer."""

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """The position in `classes` of the decision that these scores lead to."""


class Top(Protocol):
    """The last part of a model, which reads vectors."""

    @property
    def fingerprint(self) -> str: ...

    def predict_proba(self, x: np.ndarray, /) -> np.ndarray: ...


def likeliest(scores: np.ndarray) -> np.ndarray:
    return np.asarray(scores.argmax(-1))


@dataclass(frozen=True)
class AtLeast:
    """The rule that gives the class at `position`, of two, from this probability up."""

    threshold: float
    position: int = 1

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return np.where(scores[..., self.position] >= self.threshold, self.position, 1 - self.position)


@dataclass(frozen=True, eq=False)
class Answers:
    """A model's probabilities and its decisions. Where it gave none, they are NaN and -1."""

    probabilities: np.ndarray
    decided: np.ndarray

    @classmethod
    def none(cls, rows: int, classes: int) -> "Answers":
        return cls(np.full((rows, classes), np.nan), np.full(rows, -1))

    @classmethod
    def of_frame(cls, frame: pd.DataFrame) -> "Answers":
        return cls(frame.iloc[:, :-1].to_numpy(float), frame.decided.to_numpy(int))

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.probabilities).rename(columns=str).assign(decided=self.decided)

    def __getitem__(self, rows: Any) -> "Answers":
        return Answers(self.probabilities[rows], self.decided[rows])

    def __setitem__(self, rows: Any, other: "Answers") -> None:
        self.probabilities[rows], self.decided[rows] = other.probabilities, other.decided

    def rule(self) -> Callable[[np.ndarray], np.ndarray]:
        """Infer the decision rule from these probabilities and decisions: argmax or, with two classes, a threshold."""
        answered = self[self.decided >= 0]
        if self.probabilities.shape[1] != 2 or (likeliest(answered.probabilities) == answered.decided).all():
            return likeliest
        ranked, n_negative = (
            np.r_[0, np.sort(answered.probabilities[:, 1]), 1 + 1e-9],
            int((answered.decided == 0).sum()),
        )
        return AtLeast(float(max(ranked[n_negative : n_negative + 2].mean(), np.nextafter(ranked[n_negative], 2))))


@dataclass(frozen=True, eq=False)
class VectorScorer:
    """A scorer that is a representation and a head, which is what counterfactual representations take.

    It reads features if it has a `code`, text if it has an `encoder`, and otherwise rows that are vectors already.
    """

    classes: tuple[str, ...]
    head: Top
    settings: TableOptions
    code: FeatureCode | None = None
    encoder: Encoder | None = None
    decide: Callable[[np.ndarray], np.ndarray] = likeliest

    @property
    def fingerprint(self) -> str:
        rule = getattr(self.decide, "__name__", self.decide)
        parts = self.classes, self.head.fingerprint, self.code, self.encoder and self.encoder.fingerprint, rule
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        return [column.name for column in self.code.columns] if self.code else [self.settings.text or ""]

    def score(self, rows: pd.DataFrame) -> np.ndarray:
        return self.answers(Table(rows), rows, silent, [])

    def answers(self, table: Table, vectors: Any, progress: Progress, notices: list[str]) -> np.ndarray:
        """As `score`, with what the user must be told."""
        if self.code:
            typed = {column.name: self._feature(table, column, notices) for column in self.code.columns}
            return self.head.predict_proba(self.code.encode(pd.DataFrame(typed, range(len(table.frame)))))
        if not self.encoder:
            return self.head.predict_proba(self._vectors(vectors, len(table.frame)))
        cells = texts(table.column(str(self.settings.text)))
        proba = np.full((len(cells), len(self.classes)), np.nan)
        if not (usable := cells != "").all():
            notices.append(f"There is no prediction for {counted(int((~usable).sum()))} with a blank text.")
        if usable.any():
            proba[usable] = self.head.predict_proba(self.encoder.read(cells[usable], "text", progress, notices))
        return proba

    def _vectors(self, given: Any, rows: int) -> np.ndarray:
        return read_vectors(given, rows, np.arange(rows))

    def _feature(self, table: Table, code: ColumnCode, notices: list[str]) -> np.ndarray | pd.Series:
        """A column typed as it was in training, whatever it looks like in this table."""
        column, missing = table.column(code.name), self.settings.missing
        if code.levels is None:
            if set(texts(column.drop_duplicates())) <= _BOOLEANS.keys():  # A DataFrame's booleans, once saved as text.
                column = column.astype(TEXT).str.strip().map(_BOOLEANS).astype(float)
            values = numbers(column, table.decimal, missing)
            distance = np.abs(values - code.mean) / code.scale
            if (huge := distance > 1e30).any():
                raise InputError(
                    f"'{code.name}' is too large to compute with in row {column.index[huge][0]}. Correct it."
                )
            if far := int((distance > _MAX_Z).sum()):
                text = f"'{code.name}' is over {_MAX_Z} standard deviations from its training mean in {counted(far)}."
                notices.append(Notice(f"{text} Check its unit and its decimal mark.", "decimal"))
            if blank := int(np.isnan(values).sum()):
                notices.append(f"'{code.name}' is blank in {counted(blank)}, and was taken at its training mean.")
            return values
        observed, levels = categories(column, missing)[0], {fold(level): level for level in code.levels}
        matched = observed.renamed([levels.get(fold(name)) for name in observed.names])
        if other := int((matched.codes < 0).sum()):
            unseen = [name for name in observed.names if fold(name) not in levels]
            what = f"'{code.name}' is blank, or was rare or absent in training, in {counted(other)}"
            examples = f" ({listing(unseen, 5)})" if unseen else ""
            handling = "They count as none of the known categories."
            notices.append(Notice(f"{what}{examples}. {handling}", shareable=f"{what}. {handling}"))
        return pd.Series(matched.spelled(), dtype=object)
