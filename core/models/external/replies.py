"""What a scorer answers, in any of its usual shapes, to checked probabilities, or to the names of classes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ...data.outcomes import match_model
from ...data.values import are_numbers, tidy
from ...errors import InputError, counted, listing

BINARY = ("0", "1")
_EXPECTED = "It must give one probability for each, or one for each class."
_ROUNDING = 1e-4  # A forest adds up hundreds of float32 terms, and each may be off by 1e-7.


class Kind(Enum):
    """How far a reply's form says that its answers are classes."""

    NUMBERS = auto()
    BOOLEANS = auto()
    INTEGERS = auto()
    PREDICTIONS = auto()  # A model's `predict`, or a protocol's place for what that gives.


@dataclass(frozen=True, eq=False)
class Reply:
    """`values` has a column for each of `classes` or, with none, just the probability of the positive class.

    NaN is no answer. `decided` has the names of the decisions, where the model has a rule of its own.
    """

    values: np.ndarray
    classes: tuple[str, ...] | None = None
    decided: np.ndarray | None = None
    labels: np.ndarray | None = None
    """Each answer as the name of a class, or None, if all are words or whole numbers."""
    kind: Kind = Kind.NUMBERS
    sole_label: str | None = None
    """The label that came with each one probability, as from a classifier with one logit."""
    version: int = 0
    """A digest of the name that a chat endpoint gives its model."""

    def probabilities(self, classes: tuple[str, ...] | None) -> np.ndarray:
        """In the order of the `classes` of an earlier reply. One probability becomes the second of two."""
        if self.labels is not None and not self.classes and (others := set(self.labels) - {*BINARY, None}):
            raise InputError(not_probability(min(others)))
        if np.isnan(self.values).all():
            return np.full((len(self.values), len(classes or "01")), np.nan)
        if set(self.classes or ()) != set(classes or ()):
            now, before = (listing(names) if names else "one probability" for names in (self.classes, classes))
            raise InputError(f"The scorer gave {before}, and then {now}. It must give the same classes every time.")
        if classes is None or self.classes is None:
            return np.hstack([1 - self.values, self.values])
        return self.values[:, list(map(self.classes.index, classes))]


def class_positions(
    names: tuple[str, ...], classes: tuple[str, ...], positive: int | None, notices: list[str]
) -> np.ndarray:
    """The position in `classes` of each of the model's class `names`. With none: the negative, then the positive."""
    if names:
        return np.array(match_model(names, classes, notices))
    if len(classes) != 2 or positive is None:
        raise InputError(
            f"The scorer gives one probability, and the table has the classes {listing(classes)}. "
            "Have it give a probability for each class, by name."
        )
    return np.array([1 - positive, positive])


def sum_by_class(probabilities: np.ndarray, positions: np.ndarray, classes: int) -> np.ndarray:
    totals = np.zeros((len(probabilities), classes))
    np.add.at(totals.T, positions, probabilities.T)
    return totals


def not_probability(answer: object) -> str:
    if are_numbers([str(answer)]) or isinstance(answer, float):
        shown = f"{answer:g}" if isinstance(answer, float) else answer
        return (
            f"The scorer gave {shown}, which is outside 0 to 1. It must give probabilities: turn a logit, a "
            "percentage or a rating into one."
        )
    return f"The scorer gave {listing([answer])}, which is no probability. {_EXPECTED}"


def top_label_only(labels: Iterable[object]) -> InputError:
    return InputError(
        f"The scorer gave only its top label, {listing(labels, 2)}. Have it give every label: with top_k=None in a "
        "pipeline, which the request shape 'huggingface' asks of an endpoint (--scorer-request)."
    )


def read_reply(answer: Any, rows: int, positive: str | None = None, decided: Any = None) -> Reply:
    """Check a scorer's raw `answer` for `rows` inputs. `positive` picks one label of a multi-label model."""
    answer, sole_label = _sole_scores(answer, rows)
    cells, classes = _cells(answer, rows)
    if len(cells) != rows:
        raise InputError(f"The scorer gave {counted(len(cells), 'answer')} for {counted(rows, 'input')}. {_EXPECTED}")
    if cells.shape[1] == 1 and decided is None and sole_label is None and (reply := _as_classes(cells[:, 0])):
        return reply
    try:
        values = np.where(pd.isna(cells), np.nan, cells).astype(float)
    except (TypeError, ValueError):
        raise InputError(
            f"The scorer gave {listing(np.ravel(cells)[:1])}, which is no probability. {_EXPECTED}"
        ) from None
    if len(invalid := values[(values < -_ROUNDING) | (values > 1 + _ROUNDING)]):
        raise InputError(not_probability(float(invalid[0])))
    values, labels = values.clip(0, 1), None if decided is None else np.ravel(decided)
    if values.shape[1] == 1:
        return Reply(values, None, labels, sole_label=sole_label)
    classes = classes or tuple(map(str, range(values.shape[1])))
    if len(set(classes)) < len(classes):
        raise InputError(f"The scorer gives two classes one name: {listing(classes)}. Give each its own.")
    totals = values.sum(1, keepdims=True)
    if len(odd := totals[np.abs(totals - 1) > 0.005 * len(classes) + _ROUNDING]):  # Each may be rounded to hundredths.
        if positive in classes and labels is None:
            return Reply(values[:, [classes.index(positive)]])
        raise InputError(
            f"The scorer's probabilities of {listing(classes)} add up to {odd[0]:.3g}, and not to 1. If several can "
            "hold at once, name the one to audit (--positive)."
        )
    return Reply(np.where(np.isnan(totals), np.nan, values), classes, labels)


def _as_classes(cells: np.ndarray) -> Reply | None:
    """A reply of class labels, or None unless all cells are words or whole numbers. 0 and 1 may be either."""
    is_known = ~pd.isna(cells)
    if not len(known := cells[is_known]):
        return None
    types = infer_dtype(known)
    try:
        numbers = known.astype(float)
    except (TypeError, ValueError):
        if types != "string":
            return None
    else:
        if not (np.isfinite(numbers) & (numbers == numbers.round())).all():
            return None
        known = known if types == "string" else numbers
    codes, distinct = pd.factorize(known)
    labels = np.full(len(cells), None, dtype=object)
    labels[is_known] = np.array([tidy(label) or None for label in distinct], dtype=object)[codes]
    values = np.select([labels == "0", labels == "1"], [0.0, 1.0], np.nan)[:, None]
    kinds = {"integer": Kind.INTEGERS, "string": Kind.INTEGERS, "boolean": Kind.BOOLEANS}
    return Reply(values, labels=labels, kind=kinds.get(types, Kind.NUMBERS))


def _sole_scores(answer: Any, rows: int) -> tuple[Any, str | None]:
    """Hugging Face's answers with one label each, as plain scores. With one logit, the label is always the same."""
    if not isinstance(answer, list | tuple) or len(answer) != rows:
        return answer, None
    items = [item[0] if isinstance(item, list | tuple) and len(item) == 1 else item for item in answer]
    if not all(item is None or is_labelled(item) for item in items):
        return answer, None
    if len(labels := list(dict.fromkeys(str(item["label"]) for item in items if item))) > 1:
        raise top_label_only(labels)
    return [item and item["score"] for item in items], next(iter(labels), None)


def _cells(answer: Any, rows: int) -> tuple[np.ndarray, tuple[str, ...] | None]:
    """A row of cells for each input, and the names of the columns if they have any."""
    if hasattr(answer, "detach"):  # A torch tensor.
        answer = answer.detach().cpu()
    if isinstance(answer, list | tuple) and any(isinstance(item, Mapping | list | tuple) for item in answer):
        answer = _records(list(answer))
    try:
        if isinstance(answer, Mapping):
            answer = pd.DataFrame(answer)
        cells = np.asarray(answer, dtype=None if isinstance(answer, np.ndarray) else object)
    except ValueError:
        cells = np.array(None)
    if cells.ndim > 2 or (cells.ndim == 2 and not cells.shape[1]) or (cells.ndim == 0 and (rows > 1 or answer is None)):
        shape = f"an array of shape {cells.shape}" if cells.ndim else f"a single {type(answer).__name__}"
        raise InputError(f"The scorer gave {shape} for {counted(rows, 'input')}. {_EXPECTED}")
    names = tuple(map(tidy, answer.columns)) if isinstance(answer, pd.DataFrame) else None
    return cells if cells.ndim == 2 else cells.reshape(-1, 1), names


def is_labelled(item: Any) -> bool:
    return isinstance(item, Mapping) and {"label", "score"} <= item.keys()


def _records(items: list[Any]) -> pd.DataFrame:
    """Lists of probabilities, objects of them by class, or Hugging Face's lists of labels with their scores."""
    if all(map(is_labelled, items)):  # All the labels of one text.
        items = [items]
    records: list[Mapping[Any, Any]] = []
    for item in items:
        if isinstance(item, list | tuple) and item and all(map(is_labelled, item)):
            item = {entry["label"]: entry["score"] for entry in item}
        listed = item if isinstance(item, list | tuple) else [] if item is None else [item]
        records.append(item if isinstance(item, Mapping) else dict(enumerate(listed)))
    if len(key_sets := {frozenset(record) for record in records if record}) > 1:
        examples = "; ".join(sorted(listing(sorted(map(str, keys))) for keys in key_sets)[:2])
        raise InputError(f"The scorer gave different classes for different inputs ({examples}). Have it give them all.")
    return pd.DataFrame(records, range(len(records)), dtype=object) if key_sets else pd.DataFrame([None] * len(records))
