"""Signs that the roles do not mean what the user thinks. Any of them can turn the findings round."""

import numpy as np

from ..errors import InputError, Notice
from . import disk
from .harms import outcome_polarity, polarity
from .outcomes import Outcomes
from .roles import TableOptions
from .values import Categories

_FEWEST_FOR_A_COPY = 100
_CRITICAL_Z, _CRITICAL_Z_WITHOUT_NAMES = 2, 3


def role_notices(outcomes: Outcomes, score: np.ndarray | None, settings: TableOptions) -> list[str]:
    notices: list[str] = []
    label, prediction = outcomes.label, outcomes.prediction
    if label is not None and prediction is not None and _is_copy(label, prediction):
        text = f"'{settings.prediction}' is the same as '{settings.label}' in every row, so it makes no error."
        notices.append(Notice(f"{text} If one was copied from the other, leave the true outcome out.", "label"))
    if prediction is not None:
        sizes = Categories(prediction, outcomes.classes).sizes
        if (sizes > 0).sum() == 1 and sizes.sum() < len(prediction):
            text = f"Every decision that is known is '{outcomes.classes[sizes.argmax()]}', so no group can differ."
            notices.append(Notice(f"{text} Check what the rows without one mean.", "blank"))
    if outcomes.positive is None:
        return notices
    positive, classes = outcomes.classes[outcomes.positive], prediction if label is None else label
    if score is not None and classes is not None:
        z = _score_gap_z(score, classes, outcomes.positive)
        if (z > _CRITICAL_Z) if settings.low_is_positive else (z < -_CRITICAL_Z):
            taken, seen = ("low", "higher") if settings.low_is_positive else ("high", "lower")
            text = (
                f"The score '{settings.score}' runs against the positive class: a {taken} score is taken as "
                f"'{positive}', but rows with that outcome have {seen} scores."
            )
            remedy = "Check whether low is positive." if settings.low_is_positive else "If low is positive, say so."
            notices.append(Notice(f"{text} {remedy}", "low_is_positive"))
    return notices


def check_label_direction(outcomes: Outcomes, people: np.ndarray, settings: TableOptions) -> list[str]:
    """Notices that a positive decision may stand for the label's other class, which swaps right and wrong decisions.

    It raises `InputError` if the names and the rows both say so, as `approved` and `defaulted` do.
    """
    label, prediction, positive = outcomes.label, outcomes.prediction, outcomes.positive
    if label is None or prediction is None or positive is None or not settings.prediction:
        return []
    class_, names = outcomes.classes[positive], f"'{settings.prediction}' and '{settings.label}'"
    decided = polarity(settings.call_decision or "") or outcome_polarity(settings.prediction, class_)
    true = polarity(settings.call_outcome or "") or outcome_polarity(settings.label, class_)
    are_opposite, z = decided * true < 0, _agreement_z(label, prediction, people, positive)
    remedy = f"Give a true outcome that is '{class_}' where that decision would be right, or leave it out."
    if are_opposite and z < -_CRITICAL_Z:
        cause = f"{names} are opposites, by their names and in the rows, so right decisions would count as errors."
        raise InputError(Notice(f"{cause} {remedy}", "label"))
    if z < -_CRITICAL_Z_WITHOUT_NAMES:
        seen = f"{names} agree less often than by chance"
    elif are_opposite and not z > _CRITICAL_Z:
        seen = f"{names} are named as opposites"
    else:
        return []
    return [Notice(f"{seen}, so right decisions may be counted as errors. {remedy}", "label")]


def _agreement_z(label: np.ndarray, prediction: np.ndarray, people: np.ndarray, positive: int) -> float:
    """The correlation of a positive label and a positive decision (phi), in standard errors. It is NaN if undefined."""

    def cells(true: np.ndarray, given: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.bincount(2 * (true == positive) + (given == positive), counts * ((true >= 0) & (given >= 0)), 4)

    table = disk.summed(cells, label, prediction, people).reshape(2, 2)
    with np.errstate(all="ignore"):
        return float(np.linalg.det(table) * np.sqrt(table.sum() / table.sum(0).prod() / table.sum(1).prod()))


def _is_copy(label: np.ndarray, prediction: np.ndarray) -> bool:
    known, same = disk.summed(
        lambda true, given: np.array([((true >= 0) & (given >= 0)).sum(), ((true >= 0) & (given == true)).sum()]),
        label,
        prediction,
    )
    return bool(same == known >= _FEWEST_FOR_A_COPY)


def _score_gap_z(score: np.ndarray, classes: np.ndarray, positive: int) -> float:
    """The positive class's mean score minus that of the rest, in standard errors (a two-sample z)."""

    def moments(scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
        known = ~np.isnan(scores) & (codes >= 0)
        side, values = (codes[known] == positive).astype(int), scores[known]
        return np.array([np.bincount(side, part, 2) for part in (None, values, values**2)], float)

    with np.errstate(all="ignore"):
        rows, sums, squares = disk.summed(moments, score, classes)
        mean = sums / rows
        return float((mean[1] - mean[0]) / np.sqrt((np.maximum(squares / rows - mean**2, 0) / rows).sum()))
