"""The user's own model with a correction on top: logit(score) + f(x)."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import logit, softmax

from ..data.numbers import numbers
from ..data.table import Table
from ..errors import InputError, counted
from ..progress import Progress
from .retrained import RetrainedModel
from .scorer import AtLeast, likeliest

FLOOR = 1e-9
"""A probability is kept this far from 0 and 1, so that it has a logit."""
_EPSILON = 1e-12


@dataclass(frozen=True)
class Base:
    """The model that is corrected. Its scores are in `column` or, with none, come from a scorer that reads `features`.

    With two classes, a score is one number, and the class at `positive` is given from `threshold` up. One that is no
    probability has a `spread`, which stands for one unit of logit. With more, it is each class's probability.
    With `low_is_positive`, the class that the user called positive is the other one.
    """

    description: str
    column: str | None = None
    positive: int | None = None
    threshold: float | None = None
    spread: float | None = None
    features: tuple[str, ...] = ()
    model_classes: tuple[str, ...] = ()
    low_is_positive: bool = field(default=False, repr=False)

    @property
    def cut(self) -> float:
        """The logit from which the positive class is given."""
        return 0.0 if self.spread or self.threshold is None else float(logit(self.threshold))

    @property
    def rule(self) -> Callable[[np.ndarray], np.ndarray]:
        if self.threshold is None or self.positive is None:
            return likeliest
        return AtLeast((0.5 if self.spread else self.threshold) - _EPSILON, self.positive)

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """The base model's scores as a logit for each row and class."""
        if self.threshold is None:
            return np.asarray(np.log(np.maximum(scores, FLOOR)))
        scores = scores if scores.ndim == 1 else scores[:, self.positive]
        margin = (scores - self.threshold) / self.spread if self.spread else logit(scores.clip(FLOOR, 1 - FLOOR))
        return np.asarray(margin[:, None] * (np.arange(2) == self.positive))

    def applied(self, correction: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The corrected probabilities: softmax(log(`correction`) + base logits). `correction` is softmax(f(x))."""
        return np.asarray(softmax(np.log(np.maximum(correction, 1e-300)) + self.logits(scores), axis=1))


@dataclass(frozen=True, eq=False, kw_only=True)
class Corrected(RetrainedModel):
    """The head is f. `under` gives a table's scores where the base is a scorer, which no exported model can name."""

    base: Base
    under: Callable[[Table, Progress, list[str]], np.ndarray] | None = None

    @classmethod
    def of(cls, correction: RetrainedModel, base: Base) -> "Corrected":
        return replace(cls(**vars(correction), base=base), decide=base.rule)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr((super().fingerprint, self.base)).encode()).hexdigest()

    @property
    def columns(self) -> list[str]:
        base_columns = [self.base.column] if self.base.column else self.base.features or [self.settings.text or ""]
        return list(filter(None, dict.fromkeys([*base_columns, *super().columns])))

    def answers(self, table: Table, vectors: Any, progress: Progress, notices: list[str]) -> np.ndarray:
        correction = super().answers(table, vectors, progress, notices)  # It may refuse, so it precedes paid calls.
        scores = self.under(table, progress, notices) if self.under else self._column_scores(table)
        if blank := int(np.isnan(scores.reshape(len(scores), -1)[:, 0]).sum()):
            notices.append(f"There is no prediction for {counted(blank)} without a score from your model.")
        return self.base.applied(correction, scores)

    def _column_scores(self, table: Table) -> np.ndarray:
        column = table.column(str(self.base.column))
        scores = numbers(column, table.decimal, self.settings.missing, printed=True)
        if not self.base.spread and (invalid := (scores < 0) | (scores > 1)).any():
            raise InputError(
                f"The correction was fitted on probabilities, and '{column.name}' is {scores[invalid][0]:g} in row "
                f"{column.index[invalid][0]}. Give the scores on their old scale."
            )
        return scores
