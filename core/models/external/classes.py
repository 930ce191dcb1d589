"""A scorer that answers with classes, which are matched to the table's by name.

An answer of 1 may be a class or a probability, and only all the answers together can tell. So the answers of such a
scorer are kept in slots: two for a number from 0 to 1, and one for each of the table's classes. What the first two
stand for is settled at the end.
"""

from collections.abc import Collection
from contextlib import suppress

import numpy as np

from ...data.outcomes import match_model, read_outcomes, renamed_classes, unmatched
from ...data.table import Table
from ...errors import InputError, listing
from ..options import ScorerOptions
from .replies import BINARY, Kind, Reply, class_positions, not_probability, sum_by_class, top_label_only

_MIXED = "The scorer gives classes for some inputs, and probabilities for others. Have it give one of the two."


class ClassReader:
    """Every reply passes through `read`. `classes` are the table's, and are empty unless the first may be classes."""

    def __init__(self, table: Table, settings: ScorerOptions) -> None:
        self._table, self._settings = table, settings
        self.classes: tuple[str, ...] = ()
        self.binary_names: tuple[str, ...] = ()
        """What the user calls its 0 and 1, if anything."""
        self.sole_label: str | None = None
        self.by_name = False
        """Whether it is settled that every answer is a class."""
        self.gives_only_classes = False
        """Whether some answer so far is surely a class, and has no probability beside it."""
        self._positive: int | None = None
        self._has_reply, self._kind = False, Kind.NUMBERS
        self._labels: dict[str, int] = {}
        self._negatives: set[str] = set()
        self._negative_is_unnamed = settings.sole_positive is not None and not (settings.label or settings.prediction)

    @property
    def gives_floats(self) -> bool:
        """Whether its 0 and 1 have the form of probabilities, as a fully grown tree's do."""
        return self._kind is Kind.NUMBERS

    def read(self, reply: Reply) -> Reply:
        if reply.sole_label is not None:
            if self.sole_label not in (None, reply.sole_label):
                raise top_label_only([self.sole_label, reply.sole_label])
            self.sole_label = reply.sole_label
        if reply.kind is Kind.PREDICTIONS and reply.decided is not None:  # An estimator without probabilities.
            self.gives_only_classes = True
        if reply.labels is None and np.isnan(reply.values).all():
            return reply
        if not self._has_reply and reply.labels is not None:
            with suppress(InputError):  # The pairs may be for other classes than 0 and 1.
                pairs = self._settings.model_classes
                self.binary_names = renamed_classes(BINARY, pairs) if pairs else ()
            outcomes = read_outcomes(self._table, self._settings, [], self.binary_names)
            self.classes, self._positive, self._kind = outcomes.classes, outcomes.positive, reply.kind
        self._has_reply = True
        return self._in_slots(reply) if self.classes and (reply.labels is not None or not reply.classes) else reply

    def _in_slots(self, reply: Reply) -> Reply:
        slots = (*BINARY, *(f"class {name}" for name in self.classes))
        values = np.zeros((len(reply.values), len(slots)))
        if reply.classes and reply.labels is not None and len(self.classes) == 2:  # Two nameless probabilities.
            values[:, :2] = reply.values
            decided = [slots[0 if label is None else 2 + self._class_index(label)] for label in reply.labels]
            return Reply(values, slots, np.array(decided, dtype=object))
        if reply.labels is None:
            if self.by_name:
                raise InputError(_MIXED)
            values[:, :2] = reply.probabilities(None)
            return Reply(values, slots)
        for row, label in enumerate(reply.labels):
            if label is None:
                values[row] = np.nan
            else:
                values[row, int(label) if label in BINARY and not self.by_name else 2 + self._class_index(label)] = 1
        self.gives_only_classes |= bool((values[:, 2:] == 1).any())
        return Reply(values, slots)

    def _class_index(self, label: str) -> int:
        """A label's position in `classes`. If no column shows the classes, one negative label may have any name."""
        if label in self._labels:
            return self._labels[label]
        name = _renamed(label, self._settings.model_classes)
        index = position_of(name, self.classes)
        if self._negative_is_unnamed and len(self.classes) == 2 and index != self._positive:
            self._negatives.add(name)
            index = 1 - int(self._positive or 0) if len(self._negatives) == 1 else None
        if index is None:
            if label in BINARY:
                raise unmatched(BINARY, self.classes)
            raise InputError(
                f"{not_probability(label)} If that is a class, it is none of {listing(self.classes)}: pair its classes "
                "with those (--model-classes), or name the positive one as the scorer spells it (--positive)."
            )
        return self._labels.setdefault(label, index)

    def places(self, answers: np.ndarray, classes: tuple[str, ...], positive: int | None) -> tuple[np.ndarray, bool]:
        """Each slot's position in `classes`, as these answers show it, and whether they are probabilities alone."""
        values, decided = _answered(answers)
        named = np.arange(len(classes))
        if classes != self.classes:  # Those of an exported correction, whose table shows none.
            named = class_positions((), classes, positive, [])[:: 1 if self._positive else -1]
        if (decided >= 0).any():
            second = self._class_of_second_column(values[:, 1], decided - 2)
            return np.r_[named[1 - second], named[second], named], False
        given, is_named = _binary_answers(values), values[:, 2:].any()
        if is_binary(values) and (is_named or _are_classes(self._kind, given, classes)):
            return np.r_[[named[self._class_index(label)] if label in given else 0 for label in BINARY], named], False
        if is_named:
            raise InputError(_MIXED)
        pairs = self._settings.model_classes
        return np.r_[
            class_positions(renamed_classes(BINARY, pairs) if pairs else (), classes, positive, []), named
        ], True

    def _class_of_second_column(self, second: np.ndarray, decided: np.ndarray) -> int:
        """Which class an unnamed second probability belongs to: the one for whose decisions it is higher."""
        if decided.min() != decided.max():
            return int(second[decided == 1].mean() > second[decided == 0].mean())
        if "0" in self._labels or second.max() <= 0.5:
            return 1 - int(decided[0])
        if second.min() >= 0.5:
            return int(decided[0])
        raise InputError(
            "The scorer decides every input alike, so nothing shows which of its probabilities is of which class. "
            "Audit more varied rows."
        )

    def settle(self, answers: np.ndarray, notices: list[str]) -> tuple[np.ndarray, bool]:
        """Each slot's class, from all of an audit's answers, and whether they are the positive class's probability.

        Answers that stay ambiguous are refused.
        """
        values, decided = _answered(answers)
        places, are_probabilities = self.places(answers, self.classes, self._positive)
        if are_probabilities:
            if self._settings.model_classes:
                return places, False
            given = _binary_answers(values)
            named = [position_of(label, self.classes) for label in given]
            if is_binary(values) and None not in named and named != [places[int(label)] for label in given]:
                yes, no = self.classes[places[1]], self.classes[places[0]]
                raise InputError(
                    f"The scorer gives only 0 and 1, which may be classes, or the probability of '{yes}'. Say which: "
                    f"0={yes},1={no} for classes, or 1={yes},0={no} for that probability (--model-classes)."
                )
            return places, True
        self.by_name = not (decided >= 0).any()
        names = tuple(dict.fromkeys(_renamed(label, self._settings.model_classes) for label in sorted(self._labels)))
        if all(position_of(name, self.classes) is not None for name in names):
            with suppress(InputError):  # Each has been matched by itself, and this only tells how.
                match_model(names, self.classes, notices)
        elif self._positive not in places[np.where(decided < 0, values.argmax(1), decided)]:
            raise InputError(
                f"The scorer never gives the positive class '{self._settings.sole_positive}', only "
                f"{listing(self._labels)}. Name it as the scorer does (--positive), or pair them (--model-classes)."
            )
        return places, False


def base_scores(reply: Reply, classes: tuple[str, ...], positive: int | None, pairs: tuple[str, ...]) -> np.ndarray:
    """One reply of the model beneath a correction, as a probability for each of the `classes` that it was fitted on."""
    if reply.labels is not None and not reply.classes:
        given = set(reply.labels) - {None}
        if given - set(BINARY) or _are_classes(reply.kind, given, classes):
            scores = np.full((len(reply.labels), len(classes)), np.nan)
            for label in given:
                index = position_of(_renamed(label, pairs), classes)
                if index is None and positive is not None and classes[1 - positive] == f"not {classes[positive]}":
                    index = 1 - positive
                if index is None:
                    raise unmatched((label,), classes)
                scores[reply.labels == label] = np.arange(len(classes)) == index
            return scores
    if reply.sole_label is not None and (index := class_of_logit(reply.sole_label, classes)) is not None:
        positive = index
    names = renamed_classes(reply.classes or (BINARY if pairs else ()), pairs)
    return sum_by_class(reply.probabilities(reply.classes), class_positions(names, classes, positive, []), len(classes))


def class_of_logit(label: str, classes: tuple[str, ...]) -> int | None:
    """The class whose probability a model with one logit gives. LABEL_0 is only what Hugging Face calls any such."""
    index = None if label == "LABEL_0" else position_of(label, classes)
    return position_of("1", classes) if index is None and position_of("0", classes) is not None else index


def position_of(name: str, classes: tuple[str, ...]) -> int | None:
    try:
        return match_model((name,), classes, [])[0]
    except InputError:
        return None


def has_scorer_threshold(settings: ScorerOptions) -> bool:
    """Whether a threshold is given that can only be the scorer's, and not that of a column of scores."""
    return settings.model_threshold is not None


def is_binary(values: np.ndarray) -> bool:
    return bool(np.isin(values[~np.isnan(values)], (0, 1)).all())


def _answered(answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slots' values and the decided slot, or -1, of the inputs that have an answer."""
    answers = answers[~np.isnan(answers).any(1)]
    return answers[:, :-1], answers[:, -1].astype(int)


def _binary_answers(values: np.ndarray) -> list[str]:
    return [label for label in BINARY if values[:, int(label)].any()]


def _are_classes(kind: Kind, given: Collection[str], classes: tuple[str, ...]) -> bool:
    """Whether answers of 0 and 1 are classes. Where the table has no such classes, a function's 1 is the positive."""
    return kind is Kind.PREDICTIONS or (kind is Kind.INTEGERS and set(given) <= set(classes))


def _renamed(label: str, pairs: tuple[str, ...]) -> str:
    for pair in pairs:
        with suppress(InputError):
            return renamed_classes((label,), (pair,))[0]
    return label
