"""Signs that the roles do not mean what the user thinks. Any of them can turn the findings round."""

import numpy as np

from ..errors import Notice
from . import disk
from .outcomes import Outcomes
from .roles import TableOptions
from .values import Categories

_FEWEST_FOR_A_COPY = 100
_SURE_Z = 2


def doubts(outcomes: Outcomes, score: np.ndarray | None, settings: TableOptions) -> list[str]:
    found: list[str] = []
    label, prediction = outcomes.label, outcomes.prediction
    if label is not None and prediction is not None and _is_copy(label, prediction):
        text = f"'{settings.prediction}' is the same as '{settings.label}' in every row, so it makes no error."
        found.append(Notice(f"{text} If one was copied from the other, leave the true outcome out.", "label"))
    if prediction is not None:
        sizes = Categories(prediction, outcomes.classes).sizes
        if (sizes > 0).sum() == 1 and sizes.sum() < len(prediction):
            text = f"Every decision that is known is '{outcomes.classes[sizes.argmax()]}', so no group can differ."
            found.append(Notice(f"{text} Check what the rows without one mean.", "blank"))
    if outcomes.positive is None:
        return found
    positive, classes = outcomes.classes[outcomes.positive], prediction if label is None else label
    if score is not None and classes is not None:
        lead = _lead(score, classes, outcomes.positive)
        if (lead > _SURE_Z) if settings.low_is_positive else (lead < -_SURE_Z):
            taken, seen = ("low", "higher") if settings.low_is_positive else ("high", "lower")
            text = (
                f"The score '{settings.score}' runs against the positive class: a {taken} score is taken as "
                f"'{positive}', but rows with that outcome have {seen} scores."
            )
            remedy = "Check whether low is positive." if settings.low_is_positive else "If low is positive, say so."
            found.append(Notice(f"{text} {remedy}", "low_is_positive"))
    return found


def _is_copy(label: np.ndarray, prediction: np.ndarray) -> bool:
    known, same = disk.summed(
        lambda true, given: np.array([((true >= 0) & (given >= 0)).sum(), ((true >= 0) & (given == true)).sum()]),
        label,
        prediction,
    )
    return bool(same == known >= _FEWEST_FOR_A_COPY)


def _lead(score: np.ndarray, classes: np.ndarray, positive: int) -> float:
    """How much higher the positive class scores than the rest, in standard errors."""

    def moments(own: np.ndarray, of: np.ndarray) -> np.ndarray:
        known = ~np.isnan(own) & (of >= 0)
        side, values = (of[known] == positive).astype(int), own[known]
        return np.array([np.bincount(side, part, 2) for part in (None, values, values**2)], float)

    with np.errstate(all="ignore"):
        rows, sums, squares = disk.summed(moments, score, classes)
        mean = sums / rows
        return float((mean[1] - mean[0]) / np.sqrt((np.maximum(squares / rows - mean**2, 0) / rows).sum()))
