"""The user's own model with a correction on top: logit(score) + f(x)."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit, softmax

from ..data.numbers import numbers
from ..data.table import Table
from ..errors import InputError, Notice, counted
from ..progress import Progress
from .retrained import RetrainedModel
from .scorer import AtLeast, likeliest

FLOOR = 1e-9
"""A probability is kept this far from 0 and 1, so that it has a logit."""
LOGIT_SD = 2.5
"""The standard deviation of a typical model's logits. Any scores are brought to it, so that λ means one thing."""
_EPSILON = 1e-12
_FEW_SCORES, _MANY_SCORES, _HIGH_THRESHOLD = 30, 200, 100


@dataclass(frozen=True)
class Base:
    """The model that is corrected. Its scores are in `column` or, with none, come from a scorer that reads `features`.

    With two classes, a score is one number, and the class at `positive` is given from `threshold` up. One that is no
    probability has a `spread`, which stands for one unit of logit. With more, it is each class's probability.
    With `low_is_positive`, the class that the user called positive is the other one.

    `usual` has the 5th and 95th percentiles of a column's scores and `extent` their whole range, both rounded outwards.
    `former_threshold` is the user's, where `threshold` is another. Earlier exports lack these three.
    """

    description: str
    column: str | None = None
    positive: int | None = None
    threshold: float | None = None
    spread: float | None = None
    features: tuple[str, ...] = ()
    model_classes: tuple[str, ...] = ()
    low_is_positive: bool = field(default=False, repr=False)
    usual: tuple[float, float] | None = field(default=None, repr=False)
    extent: tuple[float, float] | None = field(default=None, repr=False)
    former_threshold: float | None = field(default=None, repr=False)

    @property
    def cut(self) -> float:
        """The logit from which the positive class is given."""
        return 0.0 if self.spread or self.threshold is None else float(logit(self.threshold))

    @property
    def rule(self) -> Callable[[np.ndarray], np.ndarray]:
        if self.threshold is None or self.positive is None:
            return likeliest
        return AtLeast((0.5 if self.spread else self.threshold) - _EPSILON, self.positive)

    @property
    def former_rule(self) -> Callable[[np.ndarray], np.ndarray]:
        """The rule that gives the user's decisions from the uncorrected probabilities."""
        if self.former_threshold is None or self.positive is None:
            return self.rule
        return AtLeast(float(expit(self.logits(np.array([self.former_threshold])).sum())) - _EPSILON, self.positive)

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """The base model's scores as a logit for each row and class."""
        if self.threshold is None:
            return np.asarray(np.log(np.maximum(scores, FLOOR)))
        scores = scores if scores.ndim == 1 else scores[:, self.positive]
        margin = (scores - self.threshold) / self.spread if self.spread else logit(scores.clip(FLOOR, 1 - FLOOR))
        return np.asarray(margin[:, None] * (np.arange(2) == self.positive))

    def check_scale(self, scores: np.ndarray, notices: list[str]) -> None:
        """Refuse a whole table's scores if they are plainly on another scale, and give a notice if they are unusual.

        They are on another scale if their median is outside the `extent`, or if all are under 1 (for probabilities,
        under 0.01) and the fitted ones were not. A few scores may be the tail of a table, so they must be further out.
        """
        if self.threshold is None or not len(scores := scores[np.isfinite(scores)]):
            return
        reach = 2 * LOGIT_SD * (self.spread or 1)
        low, high = self.usual or (self.threshold - reach, self.threshold + reach)
        least, most = self.extent or (-np.inf, np.inf)
        median, width, ceiling = np.median(scores), most - least, 1 if self.spread else 0.01
        is_outside = not least - (width if len(scores) < _FEW_SCORES else 0) <= median <= most + width
        are_fractions = 0 <= scores.min() <= scores.max() <= ceiling and (scores % 1).any()
        were_larger = (low if len(scores) >= _MANY_SCORES else least) >= ceiling or self.threshold > _HIGH_THRESHOLD
        usual = f"mostly from {low:g} to {high:g}, " if self.usual else ""
        fitted = f"The correction was fitted on scores {usual}with a threshold of {self.threshold:g}, and those in"
        found = f"{fitted} '{self.column}' are around {float(f'{median:.2g}'):g}."
        if is_outside or (are_fractions and were_larger):
            raise InputError(f"{found} Give the scores on their old scale.")
        if abs(median - np.clip(median, low, high)) > high - low:
            advice = "Check that they are on their old scale."
            notices.append(Notice(f"{found} {advice}", shareable=f"{fitted} '{self.column}' are far off. {advice}"))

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

    @property
    def positive(self) -> str | None:
        position = self.base.positive
        return super().positive if position is None else self.classes[position ^ self.base.low_is_positive]

    @property
    def takes_codes(self) -> bool:
        return not self.base.column

    def check_table(self, table: Table, notices: list[str]) -> None:
        if self.base.column:
            self.base.check_scale(self._column_scores(table), notices)

    def _column_scores(self, table: Table) -> np.ndarray:
        column = table.column(str(self.base.column))
        scores = numbers(column, table.decimal, self.settings.missing, printed=True)
        if not self.base.spread and (invalid := (scores < 0) | (scores > 1)).any():
            raise InputError(
                f"The correction was fitted on probabilities, and '{column.name}' is {scores[invalid][0]:g} in row "
                f"{column.index[invalid][0]}. Give the scores on their old scale."
            )
        return scores
