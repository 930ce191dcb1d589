"""What a scorer answers, in any of its usual shapes, to checked probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...data.outcomes import match_model
from ...data.values import tidy
from ...errors import InputError, counted, listing

_WANTED = "It must give one probability for each, or one for each class."
_ROUNDING = 1e-4  # A forest adds up hundreds of float32 terms, and each may be off by 1e-7.


@dataclass(frozen=True, eq=False)
class Reply:
    """`values` has a column for each of `classes` or, with none, just the probability of the positive class.

    NaN is no answer. `decided` has the names of the decisions, where the model has a rule of its own.
    """

    values: np.ndarray
    classes: tuple[str, ...] | None = None
    decided: np.ndarray | None = None

    def chances(self, classes: tuple[str, ...] | None) -> np.ndarray:
        """In the order of the `classes` of an earlier reply. One probability becomes the second of two."""
        if np.isnan(self.values).all():
            return np.full((len(self.values), len(classes or "01")), np.nan)
        if set(self.classes or ()) != set(classes or ()):
            now, before = (listing(own) if own else "one probability" for own in (self.classes, classes))
            raise InputError(f"The scorer gave {before}, and then {now}. It must give the same classes every time.")
        if classes is None or self.classes is None:
            return np.hstack([1 - self.values, self.values])
        return self.values[:, list(map(self.classes.index, classes))]


def places_of(own: tuple[str, ...], classes: tuple[str, ...], positive: int | None, notices: list[str]) -> np.ndarray:
    """The position in `classes` of each of the model's `own`. With none, its one probability is the positive's."""
    if own:
        return np.array(match_model(own, classes, notices))
    if len(classes) != 2 or positive is None:
        raise InputError(
            f"The scorer gives one probability, and the table has the classes {listing(classes)}. "
            "Have it give a probability for each class, by name."
        )
    return np.array([1 - positive, positive])


def in_classes(chances: np.ndarray, places: np.ndarray, classes: int) -> np.ndarray:
    placed = np.zeros((len(chances), classes))
    np.add.at(placed.T, places, chances.T)
    return placed


def read_reply(answer: Any, rows: int, positive: str | None = None, decided: Any = None) -> Reply:
    """`positive` picks one label of a model whose labels do not exclude each other."""
    cells, classes = _cells(answer, rows)
    if len(cells) != rows:
        raise InputError(f"The scorer gave {counted(len(cells), 'answer')} for {counted(rows, 'input')}. {_WANTED}")
    try:
        values = np.where(pd.isna(cells), np.nan, cells).astype(float)
    except (TypeError, ValueError):
        raise InputError(
            f"The scorer gave {listing(np.ravel(cells)[:1])}, which is no probability. {_WANTED} If it decides by "
            "name, have it give 1 for the positive class and 0 for the others."
        ) from None
    if len(outside := values[(values < -_ROUNDING) | (values > 1 + _ROUNDING)]):
        raise InputError(
            f"The scorer gave {outside[0]:g}, which is outside 0 to 1. It must give probabilities: turn a logit, a "
            "percentage or a rating into one."
        )
    values, labels = values.clip(0, 1), None if decided is None else np.ravel(decided)
    if values.shape[1] == 1:
        return Reply(values, None, labels)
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


def _cells(answer: Any, rows: int) -> tuple[np.ndarray, tuple[str, ...] | None]:
    """A row of cells for each input, and the names of the columns if they have any."""
    if hasattr(answer, "detach"):  # A torch tensor.
        answer = answer.detach().cpu()
    if isinstance(answer, list | tuple) and any(isinstance(own, Mapping | list | tuple) for own in answer):
        answer = _records(list(answer), rows)
    try:
        if isinstance(answer, Mapping):
            answer = pd.DataFrame(answer)
        cells = np.asarray(answer, dtype=None if isinstance(answer, np.ndarray) else object)
    except ValueError:
        cells = np.array(None)
    if cells.ndim > 2 or (cells.ndim == 2 and not cells.shape[1]) or (cells.ndim == 0 and (rows > 1 or answer is None)):
        shape = f"an array of shape {cells.shape}" if cells.ndim else f"a single {type(answer).__name__}"
        raise InputError(f"The scorer gave {shape} for {counted(rows, 'input')}. {_WANTED}")
    names = tuple(map(tidy, answer.columns)) if isinstance(answer, pd.DataFrame) else None
    return cells if cells.ndim == 2 else cells.reshape(-1, 1), names


def _is_labelled(item: Any) -> bool:
    return isinstance(item, Mapping) and {"label", "score"} <= item.keys()


def _records(items: list[Any], rows: int) -> pd.DataFrame:
    """Lists of probabilities, objects of them by class, or Hugging Face's lists of labels with their scores."""
    if all(map(_is_labelled, items)):  # All the labels of one text, or else the top label of each.
        items = [items] if rows == 1 else [[own] for own in items]
    records: list[Mapping[Any, Any]] = []
    for own in items:
        if isinstance(own, list | tuple) and own and all(map(_is_labelled, own)):
            if len(own) == 1:
                raise InputError(
                    f"The scorer gave only its top label, {listing([own[0]['label']])}. Ask for every label: "
                    "top_k=None in a pipeline, or the request shape 'huggingface' for an endpoint (--scorer-request)."
                )
            own = {one["label"]: one["score"] for one in own}
        listed = own if isinstance(own, list | tuple) else [] if own is None else [own]
        records.append(own if isinstance(own, Mapping) else dict(enumerate(listed)))
    if len(kinds := {frozenset(own) for own in records if own}) > 1:
        found = "; ".join(sorted(listing(sorted(map(str, own))) for own in kinds)[:2])
        raise InputError(f"The scorer gave different classes for different inputs ({found}). Have it give them all.")
    return pd.DataFrame(records, range(len(records)), dtype=object) if kinds else pd.DataFrame([None] * len(records))
