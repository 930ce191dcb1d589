"""Wrap the user's model so that it takes the audit's representation and returns the audit's order of classes."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.outcomes import match_model, renamed_classes
from ..data.values import tidy
from ..data.vectors import rowwise
from ..errors import InputError, counted, listing
from .external.backend import by_name, guarded
from .external.estimators import column_types, feature_names, predict_decisions, predict_probabilities
from .external.feature_order import order_notice
from .features import FeatureCode
from .scorer import Answers

_TRIAL_ROWS, _STD_ROWS = 64, 20_000
_NEEDS_NUMERIC = (
    "Counterfactuals fall between categories, so your own model needs numeric features without blanks. "
    "Give it as the scorer instead (scorer=), or give its last step with the matrix that it reads as the vectors."
)


@dataclass(frozen=True, eq=False)
class AdaptedModel:
    """`predict` gives the model's own decisions, if it makes any, and `predict_table` those for the table's features.

    Single precision can merge two values of a feature that a tree tells apart, so the table's rows go as they are.
    """

    predict_proba: Callable[[np.ndarray], np.ndarray]
    fingerprint: str
    predict: Callable[[np.ndarray], np.ndarray] | None = None
    predict_table: Callable[[], np.ndarray] | None = None

    def _answers(self, x: np.ndarray) -> Answers:
        predict, all_rows = self.predict, np.arange(len(x))
        assert predict is not None
        probabilities = rowwise(lambda rows: self.predict_proba(x[rows]), all_rows, x)
        return Answers(probabilities, rowwise(lambda rows: predict(x[rows]), all_rows, x))

    def decisions(self, x: np.ndarray, notices: list[str]) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """The model's decisions, and a rule that gives them from its probabilities.

        With two classes, the threshold is located by a grid along the line between the nearest row on either side.
        """
        seen = answers = self._answers(x)
        if answers.probabilities.shape[1] == 2 and 0 < answers.decided.sum() < len(x):
            below = x[np.where(answers.decided == 0, answers.probabilities[:, 1], -1).argmax()]
            above = x[np.where(answers.decided == 1, answers.probabilities[:, 1], 2).argmin()]
            line = self._answers(np.linspace(below, above, 200))
            seen = Answers(np.vstack([answers.probabilities, line.probabilities]), np.r_[answers.decided, line.decided])
        rule = seen.rule()
        if differing := int((rule(answers.probabilities) != answers.decided).sum()):
            notices.append(
                f"In {counted(differing)}, your model's decision does not follow from its probabilities. The group "
                "rates are of its own decisions, and the counterfactuals go by its probabilities."
            )
        return self.predict_table() if self.predict_table else answers.decided, rule


def adapt_model(
    model: Any,
    x: np.ndarray,
    features: pd.DataFrame | None,
    code: FeatureCode | None,
    classes: tuple[str, ...],
    pairs: tuple[str, ...],
    notices: list[str],
) -> AdaptedModel:
    """Wrap `model` to take the representation `x`, and refuse it if it reads categories.

    If `x` was encoded from `features`, `code` is that encoding. `pairs` rename the model's classes.
    """
    restore = _unscaler(x, features, code) if features is not None and code else None
    if features is not None:
        if any(kind.is_text or kind.kind == "categorical" for kind in column_types(model, features).values()):
            raise InputError(f"The model reads some features as categories. {_NEEDS_NUMERIC}")
        if features.shape[1] > 1 and not feature_names(model):
            notices.append(order_notice(list(features)))

    def predict_proba(vectors: np.ndarray) -> np.ndarray:
        return _probabilities(model, restore(vectors) if restore else vectors, features)

    trial = predict_proba(x[:_TRIAL_ROWS])
    names = tuple(map(tidy, getattr(model, "classes_", range(trial.shape[1]))))
    if len(names) != trial.shape[1]:
        raise InputError(f"The model gives {trial.shape[1]} probabilities for the classes {listing(names)}. Check it.")
    # A model that one-hot encodes a number takes any nudge, up or down, for the same unknown category.
    nudge = 1e-4 * x[:: len(x) // _STD_ROWS + 1].std(0)
    up, down = predict_proba(x[:_TRIAL_ROWS] + nudge), predict_proba(x[:_TRIAL_ROWS] - nudge)
    if np.mean(np.abs(up - trial).max(1) > 1e-3 + 10 * np.abs(up - down).max(1)) > 0.25:
        raise InputError(f"The model seems to read some numbers as categories. {_NEEDS_NUMERIC}")
    class_index = match_model(renamed_classes(names, pairs), classes, notices)
    to_classes, positions = np.eye(len(classes))[class_index], dict(zip(names, class_index, strict=True))

    def decisions(vectors: np.ndarray, is_restored: bool = False) -> np.ndarray | None:
        values = restore(vectors) if restore and not is_restored else vectors
        return predict_decisions(model, _model_input(model, values, features), len(vectors))

    def predict(vectors: np.ndarray, is_restored: bool = False) -> np.ndarray:
        with guarded("The model's predict fails on these vectors"):
            codes, labels = pd.factorize(decisions(vectors, is_restored))
            return np.array([positions[tidy(label)] for label in labels])[codes]

    # An object has no files to hash, so it is known by its answers.
    fingerprint = getattr(model, "fingerprint", None) or hashlib.sha256(trial.tobytes()).hexdigest()
    with guarded("The model's predict fails on these vectors"):
        decides = decisions(x[:_TRIAL_ROWS]) is not None
    predict_table = None if features is None else lambda: predict(features.to_numpy(float), is_restored=True)
    return AdaptedModel(
        lambda vectors: predict_proba(vectors) @ to_classes, fingerprint, predict if decides else None, predict_table
    )


def _unscaler(x: np.ndarray, features: pd.DataFrame, code: FeatureCode) -> Callable[[np.ndarray], np.ndarray]:
    """Undo the standardising exactly: rounded to 24.999999, an age of 25 would fail the rule "25 or over"."""
    if any(column.levels is not None for column in code.columns) or features.isna().any(axis=None):
        raise InputError(_NEEDS_NUMERIC)
    rounding, errors = features.to_numpy(dtype=float) - code.original(x), []
    for column, error in zip(x.T, rounding.T, strict=True):
        values, first = np.unique(column, return_index=True)
        errors.append((values.astype(float), error[first]))
    return lambda vectors: (
        code.original(vectors)
        + np.column_stack([np.interp(column, *table) for column, table in zip(vectors.T, errors, strict=True)])
    )


def _model_input(model: Any, vectors: np.ndarray, features: pd.DataFrame | None) -> np.ndarray | pd.DataFrame:
    """The vectors as the model takes them: a frame with its column names, or else the array itself."""
    if not (names := feature_names(model)):
        return vectors
    return by_name(pd.DataFrame(vectors, columns=list(names) if features is None else features.columns), names)


def _probabilities(model: Any, vectors: np.ndarray, features: pd.DataFrame | None) -> np.ndarray:
    try:
        probabilities = np.asarray(predict_probabilities(model, _model_input(model, vectors, features)), dtype=float)
    except Exception as error:  # This is the user's own code.
        raise InputError(
            f"The model's predict_proba fails on these vectors: {error}. Give those it was fitted on; "
            "it must also accept values between and around them."
        ) from error
    has_shape = probabilities.ndim == 2 and len(probabilities) == len(vectors)
    if not has_shape or not np.allclose(probabilities.sum(1), 1, atol=1e-3) or (probabilities < 0).any():
        raise InputError(
            "The model's predict_proba must give one probability for each class, summing to 1 in each row."
        )
    return probabilities
