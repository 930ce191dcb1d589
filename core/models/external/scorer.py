"""An outside model as a `Scorer`, in the audit's classes."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ...data.outcomes import MODEL_TRUTH, renamed_classes
from ...data.table import Table
from ...data.values import fold
from ...errors import InputError, Notice, listing
from ...progress import Progress, silent
from ..options import ScorerOptions
from ..scorer import Answers, AtLeast, likeliest
from .batch_client import BatchClient
from .classes import ClassReader, class_of_logit, has_scorer_threshold, is_binary
from .columns import scorer_inputs
from .loading import load_backend
from .replies import BINARY, class_positions, sum_by_class, top_label_only
from .served import ServedBackend
from .spelling import choose_spellings


class ExternalScorer:
    """`inputs` has what it reads for every row of the table. It can score once it is matched to the rows' classes."""

    def __init__(self, table: Table, settings: ScorerOptions, progress: Progress = silent) -> None:
        self.settings, backend = settings, load_backend(settings)
        self.notices: list[str] = []
        self.inputs = scorer_inputs(table, settings, backend)
        nonblank = self.inputs[self.inputs.iloc[:, 0] != ""] if settings.text else self.inputs
        if nonblank.empty:
            raise InputError(f"The text column '{settings.text}' is blank in every row. Choose another.")
        reader = self.reader = ClassReader(table, settings)
        call = backend.padded_call if isinstance(backend, ServedBackend) else backend.call
        reading = replace(backend, call=lambda rows: reader.read(call(rows)))
        self.client = BatchClient(reading, settings.budget, settings.scorer_reuse, settings.seed)

        def connect() -> None:
            if settings.text:
                self.client.connect(nonblank)
            else:
                self.inputs = choose_spellings(self.client, self.inputs, table, settings, self.notices, progress)

        if isinstance(backend, ServedBackend):
            backend.learn_cells(self.inputs)
            backend.cancellably(connect, progress)
            backend.learn_cells(self.inputs)  # They may be spelled otherwise now.
            self.notices += backend.notices
        else:
            connect()
        # One probability is that of the positive class, unless the user pairs the classes 0 and 1 with others.
        classes = self.client.classes or (BINARY if settings.model_classes else ())
        self.model_class_names = (
            reader.binary_names if reader.classes else renamed_classes(classes, settings.model_classes)
        )
        self.classes: tuple[str, ...] = ()
        self.fingerprint, self.has_rule = "", False
        self.sent_in_trials = self.client.sent

    def match(self, classes: tuple[str, ...], positive: int | None, score: np.ndarray | None = None) -> None:
        """Map the scorer's classes to the audit's, and set its decision rule. `score` is the table's score column."""
        threshold = self.settings.threshold
        is_other_scale = score is not None and not 0 <= np.fmin.reduce(score) <= np.fmax.reduce(score) <= 1
        if is_other_scale or self.settings.low_is_positive:
            threshold = threshold if self.settings.prediction else None  # It is the column's, and on another scale.
        if threshold is not None and len(classes) != 2:
            raise InputError(
                f"A threshold decides between two classes, and these are {listing(classes)}. "
                "Leave it out (--threshold)."
            )
        self.classes, self._positive, self._threshold = classes, positive, threshold
        self._places: np.ndarray | None = None
        if self.reader.classes:  # Only all its answers can tell classes from probabilities.
            if self.reader.gives_only_classes:
                self._refuse_threshold()
            self._set_rule(is_single=False)
            return
        label = self.reader.sole_label
        named = None if label is None or self.model_class_names else class_of_logit(label, classes)
        self._places = class_positions(
            self.model_class_names, classes, positive if named is None else named, self.notices
        )
        self._set_rule(is_single=not self.model_class_names)
        if named is None and not self.model_class_names:
            self._notify_positive()

    def _set_rule(self, is_single: bool) -> None:
        threshold = 0.5 if self._threshold is None and is_single else self._threshold
        self.rule = None if threshold is None else AtLeast(threshold, self._positive or 0)

    def _notify_positive(self) -> None:
        if fold(name := self.classes[self._positive or 0]) not in MODEL_TRUTH["1"]:
            text = f"The scorer's one probability is taken as that of '{name}'."
            self.notices.append(Notice(f"{text} If it is not, pair 1 and 0 with the classes.", "model_classes"))

    def _refuse_threshold(self) -> None:
        if has_scorer_threshold(self.settings):
            raise InputError(
                "A threshold needs probabilities, and the scorer gives only classes, or whole numbers. Have it give a "
                "probability for each class (in MLflow, log it with pyfunc_predict_fn='predict_proba'), or leave the "
                "threshold out, to audit its own decisions (--threshold)."
            )

    def _settle(self, answers: np.ndarray) -> None:
        """Read a scorer that may give classes, from all of an audit's answers."""
        may_be_probabilities = self.reader.gives_floats and not self.reader.gives_only_classes
        if is_binary(answers[:, :-1]) and not (may_be_probabilities or (answers[:, -1] >= 0).any()):
            self._refuse_threshold()
        self._places, is_single = self.reader.settle(answers, self.notices)
        if self.reader.by_name:
            self._threshold = None
        self._set_rule(is_single)
        if is_single:
            self._notify_positive()

    def gather(self, frames: Sequence[pd.DataFrame], progress: Progress) -> None:
        """Score all `frames`, settle how the answers are read, and take their digest as the model's fingerprint."""
        self.client.gather(frames, progress)
        answers = np.vstack([self.client.answers(frame) for frame in frames])
        if np.isnan(answers[:, 0]).all() and self.client.distinct:
            raise self.client.refusal or InputError("The scorer gave NaN, or no answer, for every input. Check it.")
        if self._places is None:
            self._settle(answers)
        elif self.reader.gives_only_classes:
            self._refuse_threshold()
        if (label := self.reader.sole_label) is not None and len(answers) and not (answers[:, 1] < 0.5).any():
            raise InputError(
                f"{top_label_only([label])} If it has one logit, and that is 0.5 or more for every input, have it give "
                "the score alone (for an endpoint, --scorer-reply score)."
            )
        self.has_rule = self.reader.by_name or bool((answers[:, -1] >= 0).any())
        self.rule = None if self.has_rule and self._threshold is None else self.rule
        rounded = answers.round(6).tobytes()
        self.fingerprint = hashlib.sha256(repr((self.classes, self.rule)).encode() + rounded).hexdigest()

    def remark_on(self, inputs: pd.DataFrame) -> None:
        if self.client.backend.remarks:
            self.notices += self.client.backend.remarks(inputs)

    def answers(self, inputs: pd.DataFrame, progress: Progress = silent) -> Answers:
        return self.in_audit_classes(self.client.answers(inputs, progress))

    def in_audit_classes(self, answers: np.ndarray) -> Answers:
        """Raw answers as `Answers` in the audit's classes. The model's decisions stand, unless a threshold is set."""
        if (places := self._places) is None:  # Outside an audit, or before it has all its answers.
            places, _ = self.reader.places(answers, self.classes, self._positive)
        proba = sum_by_class(answers[:, :-1], places, len(self.classes))
        failed, native = np.isnan(proba.sum(1)), np.nan_to_num(answers[:, -1], nan=-1).astype(int)
        decided = np.where((native >= 0) & (self.rule is None), places[native], self.decide(proba))
        return Answers(np.where(failed[:, None], np.nan, proba), np.where(failed, -1, decided))

    def score(self, rows: pd.DataFrame) -> np.ndarray:
        return self.answers(rows[list(self.inputs)]).probabilities

    def decide(self, scores: np.ndarray) -> np.ndarray:
        return (self.rule or likeliest)(scores)
