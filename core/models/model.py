"""The model that the counterfactual analyses describe, with its held-out predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data import disk
from ..data.rows import Rows
from ..data.table import Table
from ..data.twins import Twins, read_twins
from ..data.values import tidy
from ..errors import InputError, counted
from ..progress import Progress
from ..results.result import Result
from ..stats.intervals import divide, wilson
from .adapter import Predict, adapted
from .classifier import SequenceClassifier, class_names
from .encoder import Encoder
from .features import FeatureCode
from .heads import train_head
from .hub import checkpoint
from .inputs import Inputs, read_inputs, usable_rows
from .options import ModelOptions
from .splits import Split, dealt, drawn_splits, effective_size, given_split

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


def own_classes(settings: ModelOptions) -> tuple[str, ...]:
    """The classes of the user's own model, where it names them."""
    if isinstance(settings.model, str):
        return class_names(checkpoint(settings.model))
    return tuple(map(tidy, getattr(settings.model, "classes_", ())))


def build_model(table: Table, rows: Rows, settings: ModelOptions, progress: Progress) -> Model:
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
    group = list(rows.attributes.values())[-1].codes[usable] if rows.attributes else 0
    strata = group * (len(rows.classes) + 1) + target + 1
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
            predict = _trained(x, target, split, inputs.family, len(rows.classes), settings, notices)
        else:
            predict = adapted(own, x, inputs.features, code, rows.classes, notices)
        folds.append(Fold(split, x, code, predict))
        scored = split.report if len(splits) > 1 else np.arange(len(x))
        for chunk in np.array_split(scored, len(scored) // 4_096 + 1):
            if len(chunk):
                probabilities[chunk] = predict(x[chunk])
                disk.release()
        reported[split.report] = True

    judged = reported & (target >= 0)
    summary = _summary(
        kind, settings, encoder, probabilities[judged].argmax(1), target[judged], inputs.family[judged], notices
    )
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
    if kind == "own" and rows.prediction is not None:
        notices += _disagreement(probabilities[reported].argmax(1), rows.prediction[usable][reported])
    if settings.weight:
        notices.append("The model and the counterfactual analyses count each row once, without the weights.")
    result = Result({"model": pd.DataFrame([summary])}, tuple(dict.fromkeys(notices)))
    return Model(inputs, folds, probabilities, reported, encoder, twins, result)


def _trained(
    x: np.ndarray,
    y: np.ndarray,
    split: Split,
    family: np.ndarray,
    classes: int,
    settings: ModelOptions,
    notices: list[str],
) -> Predict:
    fit, check = (part[y[part] >= 0] for part in (split.train, split.validation))
    if len(np.unique(family[fit])) < 10:
        raise TooFewRows(f"Only {counted(len(fit))} with an outcome can be trained on. Add labelled training rows.")
    inner = not len(check)
    if inner:
        held = dealt(family[fit], y[fit], 5, np.random.default_rng(settings.seed)) == 4
        fit, check = fit[~held], fit[held]
    return train_head(x, y, classes, fit, check, settings.head, settings.seed, inner, notices).predict_proba


def _disagreement(predicted: np.ndarray, recorded: np.ndarray) -> list[str]:
    if not (differing := int((predicted != recorded).sum())):
        return []
    return [
        f"Your model's likeliest class is not the recorded decision in {differing:,} of {counted(len(recorded))}. "
        "The group rates describe the recorded decisions, and the counterfactuals describe the model."
    ]


def _summary(
    kind: str,
    settings: ModelOptions,
    encoder: Encoder | None,
    predicted: np.ndarray,
    target: np.ndarray,
    family: np.ndarray,
    notices: list[str],
) -> dict[str, Any]:
    """What the model is, and how often it matches its target: the label, or for a stand-in the decisions."""
    match = wilson(divide(float((predicted == target).sum()), len(target)), effective_size(family))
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
