"""The model that the counterfactual analyses describe, with its held-out predictions."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..data.options import file_name
from ..data.outcomes import match_model, renamed_classes
from ..data.role_columns import TRAIN
from ..data.rows import Rows
from ..data.table import Table
from ..data.tallies import DecidedRows
from ..data.values import texts, tidy
from ..data.vectors import rowwise
from ..errors import InputError, counted
from ..progress import Progress
from ..stats.design import Design
from .adapter import adapt_model
from .classifier import SequenceClassifier, class_names
from .encoder import Encoder
from .external.prompted_scorer import answer_classes, open_scorer
from .heads import Head, train_head
from .hub import checkpoint
from .inputs import Inputs, read_inputs, usable_rows
from .language.asking import model_name
from .options import ModelOptions
from .scorer import Answers, Scorer, Top, VectorScorer, likeliest
from .splits import Split, assign_folds, draw_splits, given_split
from .twins import Twins, read_twins

MIN_ROWS = 30
_GOOD_AGREEMENT, _GOOD_KAPPA = 0.9, 0.7


class TooFewRows(InputError):
    pass


@dataclass(frozen=True, eq=False)
class Fold:
    """A split, the representation of every row under it, and a scorer not trained here on its reported rows."""

    split: Split
    x: np.ndarray
    scorer: VectorScorer

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.scorer.head.predict_proba(x)

    def predict_moved(self, x: np.ndarray, steps: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """The probabilities of x + step @ basis.T for each of the `steps`."""
        if isinstance(self.scorer.head, Head):
            return self.scorer.head.predict_moved(x, steps, basis)
        return self.predict((x + steps @ basis.T).reshape(-1, x.shape[1])).reshape(len(steps), len(x), -1)

    def answers(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return rowwise(lambda chunk: self.predict(x[chunk]), rows, x)


@dataclass(frozen=True, eq=False)
class Model:
    """Arrays follow `inputs`. The rows marked `reported` are held out of every fit, that of the counterfactuals too.

    The decisions are `audited` on those or, where the model was not `trained` here, on every row.
    """

    rows: Rows
    inputs: Inputs
    folds: list[Fold]
    probabilities: np.ndarray
    reported: np.ndarray
    trained: bool
    twins: Twins | None
    summary: dict[str, Any] = field(default_factory=dict)
    notices: tuple[str, ...] = ()
    native_decisions: np.ndarray | None = None

    @property
    def design(self) -> Design:
        return self.inputs.design

    @property
    def encoder(self) -> Encoder | None:
        return self.folds[0].scorer.encoder

    @property
    def audited(self) -> np.ndarray:
        return self.reported | (not self.trained)

    @property
    def scorer(self) -> Scorer:
        """The first fold's. All of them have one decision rule."""
        return self.folds[0].scorer

    @property
    def predicted(self) -> np.ndarray:
        return self.scorer.decide(self.probabilities) if self.native_decisions is None else self.native_decisions

    @property
    def cross_fitted(self) -> int:
        return len(self.reported) if len(self.folds) > 1 else 0

    def decided(self, rows: Rows) -> DecidedRows:
        prediction = np.full(len(rows), -1)
        prediction[self.inputs.rows] = np.where(self.audited, self.predicted, -1)
        return DecidedRows(rows, prediction, self.cross_fitted * self.trained)

    def ask(self, table: Table, origins: np.ndarray, progress: Progress, notices: list[str]) -> Answers:
        """Each input goes to the fold that was not trained on its origin, a position in `rows` or -1 for none."""
        folds = np.zeros(len(self.rows) + 1, dtype=int)
        for number, fold in enumerate(self.folds if self.trained else ()):
            folds[self.inputs.rows[fold.split.report]] = number
        if self.encoder and len(origins):
            x = self.encoder.read(texts(table.frame.iloc[:, 0]), "edited text", progress, notices, alike=True)
        answers = Answers.none(len(origins), len(self.rows.classes))
        for number in np.unique(folds[origins]):
            members, fold = np.flatnonzero(folds[origins] == number), self.folds[number]
            part = replace(table, frame=table.frame.iloc[members])
            proba = fold.answers(x, members) if self.encoder else fold.scorer.answers(part, None, progress, [])
            answers[members] = Answers(proba, fold.scorer.decide(proba))
        return answers


def model_class_names(settings: ModelOptions) -> tuple[str, ...]:
    """The classes of the user's own model, where it names them."""
    if settings.is_prompted:
        return () if settings.is_ranked_by_prompt else answer_classes(settings)
    if isinstance(settings.model, str):
        return renamed_classes(class_names(checkpoint(settings.model)), settings.model_classes)
    names = tuple(map(tidy, getattr(settings.model, "classes_", ())))
    return names and renamed_classes(names, settings.model_classes)


def build_model(table: Table, rows: Rows, settings: ModelOptions, progress: Progress) -> Model:
    notices: list[str] = []
    match_model(model_class_names(settings), rows.classes, [])  # Before minutes of encoding.
    usable = usable_rows(table, rows, settings, notices)
    prompted = open_scorer(table, settings, rows.classes, rows.positive) if settings.open_model else None
    if prompted and rows.prediction is not None and (unanswered := rows.prediction[usable] < 0).any():
        notices.append(f"The counterfactual analyses leave out {counted(int(unanswered.sum()))} with no answer.")
        usable = usable[~unanswered]
    twins = read_twins(table, rows, usable, settings, notices)
    user_model, encoder = settings.model, prompted.encoder if prompted else None
    if settings.text and not prompted:
        progress("Loading the model", 0)
        user_model = SequenceClassifier(checkpoint(user_model)) if isinstance(user_model, str) else user_model
        encoder = (
            user_model.encoder
            if isinstance(user_model, SequenceClassifier)
            else Encoder(checkpoint(settings.encoder), settings.pooling)
        )
    if len(usable) < (MIN_ROWS if user_model is None else 1):
        raise TooFewRows(
            f"The table has {counted(len(usable))} with an input; fitting a model takes {MIN_ROWS} or more."
        )
    kind = "own" if user_model is not None else "stand-in" if rows.prediction is not None else "trained"
    outcome = rows.prediction if kind == "stand-in" else rows.label
    target = np.full(len(usable), -1) if outcome is None else outcome[usable]
    if user_model is None and not (twins and settings.has_scorer):  # The scorer's answers to twins need no stand-in.
        _refuse_one_class(target, rows.design[usable], rows.classes, "decision" if kind == "stand-in" else "label")
    inputs = read_inputs(table, rows, usable, settings, encoder, twins.texts if twins else None, progress, notices)
    group = list(rows.attributes.values())[-1].codes[usable] if rows.attributes else 0
    strata = group * (len(rows.classes) + 1) + target + 1
    if (design := inputs.design).split is None:
        splits = draw_splits(design.units, strata, settings.seed, table.draws_by_position)
    else:
        splits = [given_split(design.split, design.units, notices)]

    folds: list[Fold] = []
    decisions: np.ndarray | None = None
    rule: Callable[[np.ndarray], np.ndarray] = likeliest
    probabilities, reported = np.zeros((len(usable), len(rows.classes))), np.zeros(len(usable), dtype=bool)
    for number, split in enumerate(splits):
        progress("Preparing the model", number / len(splits))
        x, code = inputs.matrix(split.train)
        if prompted:
            head: Top = prompted.head
            rule = prompted.decide
        elif user_model is None:
            head = _train_fold(x, target, split, design, len(rows.classes), settings, table, notices)
        else:
            head = adapter = adapt_model(
                user_model, x, inputs.features, code, rows.classes, settings.model_classes, notices
            )
            if adapter.predict and not folds:
                decisions, rule = adapter.decisions(x, notices)
        folds.append(fold := Fold(split, x, VectorScorer(rows.classes, head, settings, code, encoder, rule)))
        if len(scored := split.report if len(splits) > 1 else np.arange(len(x))):
            probabilities[scored] = fold.answers(x, scored)
        reported[split.report] = True
    model = Model(rows, inputs, folds, probabilities, reported, user_model is None, twins, native_decisions=decisions)

    n_fitted, n_held_out = len(np.unique(np.concatenate([split.train for split in splits]))), int(reported.sum())
    summary = _summary(kind, model, target, settings, notices)
    summary |= {"dimensions": folds[0].x.shape[1], "folds": len(splits), "fitted": n_fitted, "reported": n_held_out}
    summary["audited"] = int(model.audited.sum())
    if len(splits) == 1:
        sides = f"on {counted(n_held_out, 'held-out row')}; {n_fitted:,} others were used to fit."
        notices.append(
            f"Figures from the model are {sides}"
            if model.trained
            else f"Your model was not trained here, so it is audited on all {counted(len(usable))}, and any that you "
            f"trained it on may flatter it. The counterfactuals and proxies are {sides}"
        )
    if not model.trained and rows.prediction is not None:
        notices += _disagreement(model.predicted, rows.prediction[usable])
    return replace(model, summary=summary, notices=tuple(dict.fromkeys(notices)))


def _refuse_one_class(target: np.ndarray, design: Design, classes: tuple[str, ...], what: str) -> None:
    """A model that has seen one class gives it to everyone, and no shift of that could be other than clear."""
    seen = np.unique(target if design.split is None else target[design.split == TRAIN])
    if len(seen := seen[seen >= 0]) == 1:
        raise TooFewRows(
            f"Every {'row' if design.split is None else 'training row'} has the {what} '{classes[seen[0]]}', so a "
            "model could learn nothing from them. Add rows of another class."
        )


def _train_fold(
    x: np.ndarray,
    y: np.ndarray,
    split: Split,
    design: Design,
    classes: int,
    settings: ModelOptions,
    table: Table,
    notices: list[str],
) -> Head:
    """Train a head on the split. With no validation rows, a fifth of the training units is held out for tuning."""
    fit, check = (part[y[part] >= 0] for part in (split.train, split.validation))
    if len(np.unique(design.units[fit])) < 10:
        raise TooFewRows(f"Only {counted(len(fit))} with an outcome can be trained on. Add labelled training rows.")
    is_inner_split = not len(check)
    if is_inner_split:
        tune = (
            assign_folds(design.units[fit], y[fit], 5, np.random.default_rng(settings.seed), table.draws_by_position)
            == 4
        )
        fit, check = fit[~tune], fit[tune]
    return train_head(x, y, design, classes, fit, check, settings.head, settings.seed, is_inner_split, notices)


def _disagreement(predicted: np.ndarray, recorded: np.ndarray) -> list[str]:
    if not (differing := int((predicted != recorded).sum())):
        return []
    return [
        f"Your model's decision is not the recorded decision in {differing:,} of {counted(len(recorded))}. "
        "The group rates describe the recorded decisions, and the counterfactuals describe the model."
    ]


def _summary(kind: str, model: Model, target: np.ndarray, settings: ModelOptions, notices: list[str]) -> dict[str, Any]:
    """What the model is, and how often it matches its target: the label, or for a stand-in the decisions."""
    scored, encoder = model.audited & (target >= 0), model.encoder
    predicted, target, design = model.predicted[scored], target[scored], model.design[scored]
    match = design.share(predicted == target)
    reads = "the features" if settings.features else "your vectors"
    if encoder:
        reads = f"{file_name(encoder.source.name)} embeddings"
    head = "an MLP" if settings.head == "mlp" else "a logistic head"
    imitated = "your model" if settings.has_scorer else f"the decisions in '{settings.prediction or settings.score}'"
    description = {
        "trained": f"{head} trained here on '{settings.label}', over {reads}",
        "stand-in": f"a stand-in for {imitated} ({head} over {reads})",
        "own": f"your model {file_name(settings.model)}"
        if isinstance(settings.model, str)
        else f"your {type(settings.model).__name__}",
    }[kind]
    description = model_name(settings) if settings.open_model else description
    warning = None
    if kind == "stand-in":
        chance = design.chance_agreement(predicted, target)
        if chance == 1 or match.value < _GOOD_AGREEMENT or match.value - chance < _GOOD_KAPPA * (1 - chance):
            only = "only " if chance < 1 else ""
            warning = (
                f"The stand-in agrees with {only}{match.value:.1%} ({match.low:.1%} to {match.high:.1%}) of the real "
                f"decisions, where chance gives {chance:.1%}. Its counterfactuals may say little about the system "
                "that made them."
            )
            notices.append(warning)
    return (
        {"kind": kind, "description": description, "metric": "agreement" if kind == "stand-in" else "accuracy"}
        | {"n": len(target), **match.floats(), "warning": warning}
        | {"revision": encoder and encoder.source.revision, "pooling": encoder and encoder.pooling}
    )


def encoder_of(settings: ModelOptions) -> Encoder | None:
    """The text encoder, if any. That of the user's classifier is reused, under a new head."""
    if not settings.text:
        return None
    if isinstance(settings.model, str):
        return Encoder(checkpoint(settings.model))
    return Encoder(checkpoint(settings.encoder), settings.pooling)
