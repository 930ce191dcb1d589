"""A language model and its prompts as a `Scorer`, in the audit's classes."""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...data.outcomes import MODEL_TRUTH, renamed_classes
from ...data.table import Table
from ...data.values import fold
from ...errors import InputError
from ...progress import Progress
from ..language.answers import NoAnswer
from ..language.asking import prompt_inputs, prompt_numbers
from ..language.states import AnswerStates
from ..options import ScorerOptions
from ..scorer import Answers, AtLeast, Top, VectorScorer
from .backend import Refused
from .batch_client import BatchClient
from .classes import ClassReader
from .prompted import REASONS, prompted_backend
from .replies import BINARY, class_positions
from .reply_log import EXAMPLES, ReplyLog
from .scorer import ExternalScorer

REJECTED = "rejected"
"""The reason for an input that the server turned down, or that is too long for an open model."""
ALL_REASONS = (*REASONS, REJECTED)
UNREAD = (NoAnswer.CUT_OFF.column, NoAnswer.UNREADABLE.column)
"""The reasons that may hide an answer."""
_ROUNDING = 1e-9


def answer_classes(settings: ScorerOptions) -> tuple[str, ...]:
    """The names of the low and the high answer. With none, the high one is the positive class."""
    names = ("no", "yes") if settings.answer_kind.name == "yes-no" else BINARY
    if settings.model_classes:
        return renamed_classes(names, settings.model_classes)
    is_named = all(fold(name) in MODEL_TRUTH["1"] | MODEL_TRUTH["0"] for name in settings.positives)
    return names if is_named and settings.answer_kind.name == "yes-no" else ()


def _rule(settings: ScorerOptions, places: np.ndarray, positive: int | None) -> AtLeast:
    kind, threshold = settings.answer_kind, settings.model_threshold
    if kind.name != "score":
        return AtLeast(0.5 if threshold is None else threshold, positive or 0)
    # An open model's score is an expected one, which is rounded to the nearest that it could write.
    cut = math.ceil(settings.score_threshold) - 0.5 if settings.open_model else settings.score_threshold
    return AtLeast(kind.share(cut) - _ROUNDING, int(places[1]))


class PromptedScorer(ExternalScorer):
    """Its classes are known beforehand, so nothing is asked until the cost has been told."""

    def __init__(self, table: Table, settings: ScorerOptions) -> None:
        self.settings, self.log, self.inputs = settings, ReplyLog(settings.answer_kind), prompt_inputs(table, settings)
        if (self.inputs.iloc[:, 0] == "").all():
            raise InputError(f"The text column '{settings.text}' is blank in every row. Choose another.")
        self.reader = ClassReader(table, settings)  # It is never shown a class, and so passes every reply on.
        backend = prompted_backend(settings, self.log)
        self.client = BatchClient(backend, settings.budget, settings.scorer_reuse, settings.seed)
        self.client.connect(self.inputs)
        self.model_class_names, self.classes, self.notices = answer_classes(settings), (), []
        self.fingerprint, self.has_rule, self.sent_in_trials = "", False, 0
        self.reason_counts: list[Counter[str]] = []
        """For each prompt, the inputs by their `reasons`."""

    def match(self, classes: tuple[str, ...], positive: int | None, score: np.ndarray | None = None) -> None:
        self.classes, self._positive = classes, positive
        if len(classes) != 2:
            raise InputError("A prompt decides between two classes. Name the one that a yes stands for (--positive).")
        self._places = class_positions(self.model_class_names, classes, positive, self.notices)
        self.rule = _rule(self.settings, self._places, positive)
        if not self.model_class_names and (self.settings.label or self.settings.prediction):
            high = "A high score" if self.settings.answer_kind.name == "score" else "A yes"
            self.notices.append(f"{high} is taken to mean '{classes[positive or 0]}'.")

    def gather(self, frames: Sequence[pd.DataFrame], progress: Progress) -> None:
        self.client.gather(frames, showing_replies(self.log, progress))
        asked = [frame for frame in frames if len(frame)]
        numbers = np.array([number for frame in asked for number in prompt_numbers(frame)])
        reasons = np.array([reason for frame in asked for reason in self.reasons(frame)], dtype=object)
        with self.client.keeping():
            for number in np.unique(numbers):
                refuse_unread(self.log, int(number), Counter(reasons[numbers == number]), self.client.refusal)
        distinct = ~pd.Index([key for frame in asked for key in self.client.keys(frame)]).duplicated()
        self.reason_counts = [
            Counter(reasons[distinct & (numbers == number)].tolist()) for number in range(len(self.settings.prompt))
        ]
        answers = b"".join(self.client.answers(frame)[:, :-1].round(6).tobytes() for frame in asked)
        self.fingerprint = hashlib.sha256(repr((self.classes, self.rule)).encode() + answers).hexdigest()

    @property
    def is_coarse(self) -> bool:
        """Whether the answers are mostly words or written scores, and not probabilities."""
        return 2 * self.log.with_probabilities.total() < sum(counts[None] for counts in self.log.counts.values())

    def reasons(self, inputs: pd.DataFrame) -> np.ndarray:
        return reasons_in(self.client.answers(inputs))

    def in_audit_classes(self, answers: np.ndarray) -> Answers:
        shares = np.where(answers[:, 2:-1].any(1, keepdims=True), np.nan, answers[:, :2])
        return super().in_audit_classes(np.column_stack([shares, np.full(len(shares), -1)]))


def reasons_in(answers: np.ndarray) -> np.ndarray:
    """Why each input has no answer: one of `ALL_REASONS`, or "" for those that have one."""
    slots = answers[:, -1 - len(REASONS) : -1]
    return np.select([np.isnan(slots[:, 0]), *(slots == 1).T], [REJECTED, *REASONS], "")


def refuse_unread(log: ReplyLog, prompt: int, reasons: Counter[str], refusal: Refused | None) -> None:
    """Refuse a prompt that got no answer, or whose replies mostly could not be read."""
    if reasons[REJECTED] == reasons.total():
        raise refusal or InputError("Every prompt is too long for the model. Shorten the texts.")
    counts: Counter[NoAnswer | None] = Counter({reason: reasons[reason.column] for reason in NoAnswer})
    counts[None] = reasons[""]
    if not counts[None] or 2 * (counts[NoAnswer.CUT_OFF] + counts[NoAnswer.UNREADABLE]) > counts.total():
        raise log.error(prompt, counts)


def showing_replies(log: ReplyLog, progress: Progress) -> Progress:
    """The same progress, which also tells of the first replies as soon as they are there."""
    is_shown = False

    def report(step: str, fraction: float) -> None:
        nonlocal is_shown
        if not is_shown and len(log.first()) == EXAMPLES:
            is_shown = True
            progress(log.notice(), fraction)
        progress(step, fraction)

    return report


@dataclass(frozen=True, eq=False)
class _InAuditClasses:
    head: Top
    places: np.ndarray

    @property
    def fingerprint(self) -> str:
        return f"{self.head.fingerprint} {self.places}"

    def predict_proba(self, x: np.ndarray, /) -> np.ndarray:
        return np.asarray(self.head.predict_proba(x) @ np.eye(2)[self.places])


def open_scorer(table: Table, settings: ScorerOptions, classes: tuple[str, ...], positive: int | None) -> VectorScorer:
    """An open model as a state and a head, which is what counterfactual representations take."""
    states = AnswerStates(settings, prompt_inputs(table, settings).head(1))
    places = class_positions(answer_classes(settings), classes, positive, [])
    head = _InAuditClasses(states.model.head(settings.answer_kind), places)
    return VectorScorer(classes, head, settings, None, states, _rule(settings, places, positive))
