"""The model that the counterfactual analyses describe, with its held-out predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, counted, listing
from ..groups.intervals import proportion
from ..progress import Progress
from ..reading.outcomes import match_model
from ..reading.rows import Rows
from ..reading.table import Table
from ..reading.twins import Twins, read_twins
from ..reading.values import tidy
from ..result import Result
from ..settings import Settings
from .classifier import SequenceClassifier, class_names
from .encoder import Encoder
from .features import FeatureCode
from .heads import train_head
from .hub import checkpoint
from .inputs import Inputs, read_inputs, usable_rows
from .splits import Split, dealt, drawn_splits, given_split

Predict = Callable[[np.ndarray], np.ndarray]
FEWEST_ROWS = 30
_GOOD_AGREEMENT, _GOOD_KAPPA = 0.9, 0.7


class TooFewRows(InputError):
    pass


@dataclass(frozen=True, eq=False)
class Fold:
    """A split, the representation of every row under it, and a model that has not seen its reported rows."""

    split: Split
    x: np.ndarray
    code: FeatureCode | None
    predict: Predict


@dataclass(frozen=True, eq=False)
class Model:
    """Arrays follow `inputs`. `probabilities` are held out on the rows marked `reported`."""

    inputs: Inputs
    folds: list[Fold]
    probabilities: np.ndarray
    reported: np.ndarray
    encoder: Encoder | None
    twins: Twins | None
    result: Result

    @property
    def predicted(self) -> np.ndarray:
        return np.asarray(self.probabilities.argmax(1))


def own_classes(settings: Settings) -> tuple[str, ...]:
    """The classes of the user's own model, where it names them."""
    if isinstance(settings.model, str):
        return class_names(checkpoint(settings.model))
    return tuple(map(tidy, getattr(settings.model, "classes_", ())))


def build_model(table: Table, rows: Rows, settings: Settings, progress: Progress) -> Model:
    notices: list[str] = []
    usable = usable_rows(table, rows, settings, notices)
    twins = read_twins(table, rows, usable, settings, notices)
    own, encoder = settings.model, None
    if settings.text:
        progress("Loading the model", 0)
        own = SequenceClassifier(checkpoint(own)) if isinstance(own, str) else own
        encoder = (
            own.encoder
            if isinstance(own, SequenceClassifier)
            else Encoder(checkpoint(settings.encoder), settings.pooling)
        )
    if len(usable) < (FEWEST_ROWS if own is None else 1):
        raise TooFewRows(
            f"The table has {counted(len(usable))} with an input; fitting a model takes {FEWEST_ROWS} or more."
        )
    inputs = read_inputs(table, rows, usable, settings, encoder, twins.texts if twins else None, progress, notices)

    kind = "own" if own is not None else "stand-in" if rows.prediction is not None else "trained"
    known = rows.prediction if kind == "stand-in" else rows.label
    target = np.full(len(usable), -1) if known is None else known[usable]
    strata = list(rows.attributes.values())[-1].codes[usable] * (len(rows.classes) + 1) + target + 1
    if rows.split is None:
        splits = drawn_splits(inputs.family, strata, settings.seed)
    else:
        splits = [given_split(rows.split[usable], inputs.family, notices)]

    folds = []
    probabilities, reported = np.zeros((len(usable), len(rows.classes))), np.zeros(len(usable), dtype=bool)
    for number, split in enumerate(splits):
        progress("Preparing the model", number / len(splits))
        x, code = inputs.matrix(split.train)
        if own is None:
            predict = _trained(x, target, split, inputs.family, len(rows.classes), settings)
        else:
            predict = _adapted(own, x, code, rows.classes, notices)
        folds.append(Fold(split, x, code, predict))
        scored = split.report if len(splits) > 1 else np.arange(len(x))
        for chunk in np.array_split(scored, len(scored) // 20_000 + 1):
            if len(chunk):
                probabilities[chunk] = predict(x[chunk])
        reported[split.report] = True

    summary = _summary(kind, settings, encoder, probabilities.argmax(1)[reported], target[reported], notices)
    fitted = len(np.unique(np.concatenate([split.train for split in splits])))
    summary |= {
        "dimensions": folds[0].x.shape[1],
        "folds": len(splits),
        "fitted": fitted,
        "reported": int(reported.sum()),
    }
    if len(splits) == 1:
        notices.append(
            f"Figures from the model are on {counted(int(reported.sum()), 'held-out row')}; "
            f"{fitted:,} others were used to fit."
        )
    if settings.weight:
        notices.append("The model and the counterfactual analyses count each row once, without the weights.")
    result = Result({"model": pd.DataFrame([summary])}, tuple(dict.fromkeys(notices)))
    return Model(inputs, folds, probabilities, reported, encoder, twins, result)


def _trained(
    x: np.ndarray, y: np.ndarray, split: Split, family: np.ndarray, classes: int, settings: Settings
) -> Predict:
    fit, check = (part[y[part] >= 0] for part in (split.train, split.validation))
    if len(np.unique(family[fit])) < 10:
        raise TooFewRows(f"Only {counted(len(fit))} with an outcome can be trained on. Add labelled training rows.")
    inner = not len(check)
    if inner:
        held = dealt(family[fit], y[fit], 5, np.random.default_rng(settings.seed)) == 4
        fit, check = fit[~held], fit[held]
    return train_head(x, y, classes, fit, check, settings.head, settings.seed, refit=inner).predict_proba


def _adapted(
    model: Any, x: np.ndarray, code: FeatureCode | None, classes: tuple[str, ...], notices: list[str]
) -> Predict:
    """The user's model, reading its input in its own units and answering in the audit's order of classes."""
    if code and any(column.levels is not None or column.flag for column in code.columns):
        raise InputError(
            "Counterfactuals fall between categories, so your own model needs numeric features without blanks. "
            "Give the matrix that it reads as the vectors."
        )

    def own(vectors: np.ndarray) -> np.ndarray:
        vectors = code.original(vectors) if code else vectors
        if (names := getattr(model, "feature_names_in_", None)) is not None:
            vectors = pd.DataFrame(vectors, columns=[column.name for column in code.columns] if code else names)[
                list(names)
            ]
        return np.asarray(model.predict_proba(vectors), dtype=float)

    try:
        trial = own(x[:2])
    except Exception as error:  # This is the user's own code.
        raise InputError(
            f"The model's predict_proba fails on these vectors: {error}. Give those it was fitted on."
        ) from error
    if trial.ndim != 2 or not np.allclose(trial.sum(1), 1, atol=1e-3):
        raise InputError(
            "The model's predict_proba must give one probability for each class, summing to 1 in each row."
        )
    names = tuple(map(tidy, getattr(model, "classes_", range(trial.shape[1]))))
    if len(names) != trial.shape[1]:
        raise InputError(f"The model gives {trial.shape[1]} probabilities for the classes {listing(names)}. Check it.")
    placement = np.eye(len(classes))[match_model(names, classes, notices)]
    return lambda vectors: own(vectors) @ placement


def _summary(
    kind: str,
    settings: Settings,
    encoder: Encoder | None,
    predicted: np.ndarray,
    target: np.ndarray,
    notices: list[str],
) -> dict[str, Any]:
    """What the model is, and how often it matches its target: the label, or for a stand-in the decisions."""
    predicted, target = predicted[target >= 0], target[target >= 0]
    match = proportion(float((predicted == target).sum()), len(target))
    reads = f"{encoder.source.name} embeddings" if encoder else "the features" if settings.features else "your vectors"
    head = "an MLP" if settings.head == "mlp" else "a logistic head"
    description = {
        "trained": f"{head} trained here on '{settings.label}', over {reads}",
        "stand-in": f"a stand-in for the decisions in '{settings.prediction or settings.score}' ({head} over {reads})",
        "own": f"your model {settings.model}"
        if isinstance(settings.model, str)
        else f"your {type(settings.model).__name__}",
    }[kind]
    warning = None
    if kind == "stand-in":
        chance = sum((predicted == class_).mean() * (target == class_).mean() for class_ in np.unique(target))
        if match.value < _GOOD_AGREEMENT or match.value - chance < _GOOD_KAPPA * (1 - chance):
            warning = (
                f"The stand-in agrees with only {match.value:.1%} of the real decisions, where chance gives "
                f"{chance:.1%}. Its counterfactuals may say little about the system that made them."
            )
            notices.append(warning)
    return (
        {"kind": kind, "description": description, "metric": "agreement" if kind == "stand-in" else "accuracy"}
        | {"n": len(target), **{name: float(value) for name, value in match.columns().items()}, "warning": warning}
        | {"revision": encoder and encoder.source.revision, "pooling": encoder and encoder.pooling}
    )
