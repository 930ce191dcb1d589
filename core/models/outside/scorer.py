"""An outside model as a `Scorer`, in the audit's classes."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...data.outcomes import MODEL_TRUTH, renamed_classes
from ...data.table import Table
from ...data.values import fold
from ...errors import InputError, Notice, listing
from ...progress import Progress, silent
from ..options import ScorerOptions
from ..scorer import Answers, AtLeast, likeliest
from .asking import Asker
from .columns import own_columns
from .loading import load_backend
from .replies import in_classes, places_of
from .spelling import in_its_spelling


class Outside:
    """`inputs` has what it reads for every row of the table. It can score once it is matched to the rows' classes."""

    def __init__(self, table: Table, settings: ScorerOptions) -> None:
        self.settings, backend = settings, load_backend(settings)
        self.notices: list[str] = []
        self.inputs = own_columns(table, settings, backend, self.notices)
        tried = self.inputs[self.inputs.iloc[:, 0] != ""] if settings.text else self.inputs
        if tried.empty:
            raise InputError(f"The text column '{settings.text}' is blank in every row. Choose another.")
        self.asker = Asker(backend, settings.budget, settings.scorer_reuse, settings.seed)
        if settings.text:
            self.asker.meet(tried)
        else:
            self.inputs = in_its_spelling(self.asker, self.inputs, table, settings, self.notices)
        # One probability is that of the positive class, unless the user pairs the classes 0 and 1 with others.
        classes = self.asker.classes or (("0", "1") if settings.model_classes else ())
        self.own_classes = renamed_classes(classes, settings.model_classes)
        self.classes: tuple[str, ...] = ()
        self.fingerprint, self.has_rule = "", False

    def match(self, classes: tuple[str, ...], positive: int | None, score: np.ndarray | None = None) -> None:
        """`score` is the table's own column of scores."""
        threshold, is_single = self.settings.threshold, not self.own_classes
        is_other = score is not None and not 0 <= np.fmin.reduce(score) <= np.fmax.reduce(score) <= 1
        if is_other or self.settings.low_is_positive:
            threshold = threshold if self.settings.prediction else None  # It is the column's, and on another scale.
        if threshold is not None and len(classes) != 2:
            raise InputError(
                f"A threshold decides between two classes, and these are {listing(classes)}. "
                "Leave it out (--threshold)."
            )
        self._places = places_of(self.own_classes, classes, positive, self.notices)
        self.classes, positive = classes, positive or 0
        if is_single and fold(classes[positive]) not in MODEL_TRUTH["1"]:
            text = f"The scorer's one probability is taken as that of '{classes[positive]}'."
            self.notices.append(Notice(f"{text} If it is not, pair 1 and 0 with the classes.", "model_classes"))
        self._is_overruled = threshold is not None
        self.rule = (
            AtLeast(0.5 if threshold is None else threshold, positive) if is_single or threshold is not None else None
        )

    def gather(self, frames: Sequence[pd.DataFrame], progress: Progress) -> None:
        """Its fingerprint is that of its answers, since little else of it can be seen."""
        self.asker.gather(frames, progress)
        answers = [self.asker.answers(own) for own in frames]
        if all(np.isnan(own[:, 0]).all() for own in answers) and self.asker.distinct:
            raise self.asker.refusal or InputError("The scorer gave NaN, or no answer, for every input. Check it.")
        self.has_rule = any((own[:, -1] >= 0).any() for own in answers)
        self.rule = None if self.has_rule and not self._is_overruled else self.rule
        rounded = b"".join(own.round(6).tobytes() for own in answers)
        self.fingerprint = hashlib.sha256(repr((self.classes, self.rule)).encode() + rounded).hexdigest()

    def remark_on(self, inputs: pd.DataFrame) -> None:
        if self.asker.backend.remarks:
            self.notices += self.asker.backend.remarks(inputs)

    def answers(self, inputs: pd.DataFrame, progress: Progress = silent) -> Answers:
        return self.placed(self.asker.answers(inputs, progress))

    def placed(self, answers: np.ndarray) -> Answers:
        """Its own decisions stand, unless the user set a threshold."""
        chances = in_classes(answers[:, :-1], self._places, len(self.classes))
        failed, own = np.isnan(chances.sum(1)), np.nan_to_num(answers[:, -1], nan=-1).astype(int)
        decided = np.where((own >= 0) & (self.rule is None), self._places[own], self.decide(chances))
        return Answers(np.where(failed[:, None], np.nan, chances), np.where(failed, -1, decided))

    def score(self, rows: pd.DataFrame) -> np.ndarray:
        return self.answers(rows[list(self.inputs)]).chances

    def decide(self, scores: np.ndarray) -> np.ndarray:
        return (self.rule or likeliest)(scores)
