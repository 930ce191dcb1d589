"""The models of a sweep: the penalised ones, and the other mitigations on the same splits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss

from ...models.corrected import Corrected
from ...models.features import FeatureCode
from ...models.heads import Head
from ...models.inputs import Inputs
from ...models.retrained import RetrainedModel, fold_scaling
from ...models.scorer import Answers
from ...progress import Progress
from ...stats.cfr import Cfr, fit_cfr
from ...stats.moments import group_moments
from ..covariates import Covariates
from .cuts import threshold_for
from .problem import Problem
from .recipes import PENALTIES, Recipe
from .training import Sample, train

_N_DROPPED = 3


@dataclass(frozen=True, eq=False)
class Candidate:
    """`strength` is λ, or NaN for a method without one. `x` is what the model's head reads for each row.

    A candidate built on the user's model has that model's `scores`; the user's model itself also has its `recorded`
    decisions. `variant` is a threshold, or the name of a dropped feature.
    """

    method: str
    strength: float
    seed: int
    model: RetrainedModel | None
    x: np.ndarray
    scores: np.ndarray | None = None
    recorded: np.ndarray | None = None
    variant: str = ""

    @property
    def key(self) -> tuple[str, str]:
        """Method and λ, which identify the candidate across seeds and folds."""
        return self.method, str(float(self.strength))

    @property
    def kind(self) -> str:
        return (
            "yours" if self.method in ("yours", "threshold") else "retrained" if self.scores is None else "correction"
        )

    def identity(self, number: int) -> dict[str, Any]:
        return {"model": number, "method": self.method, "lambda": self.strength, "seed": self.seed}

    def answers(
        self, rows: np.ndarray, group: np.ndarray, x: np.ndarray | None = None, scores: np.ndarray | None = None
    ) -> Answers:
        """Probabilities and decisions for `rows`. `x` and `scores`, if given, replace the stored values."""
        if (model := self.model) is None:  # Recorded decisions only. Any scores serve only to rank the rows.
            assert self.recorded is not None
            order = np.full(len(rows), np.nan) if self.scores is None else self.scores[rows]
            return Answers(np.column_stack([order, order]), self.recorded[rows])
        probabilities = model.probabilities(self.x[rows] if x is None else x, group[rows])
        if isinstance(model, Corrected) and self.scores is not None:
            probabilities = model.base.applied(probabilities, self.scores[rows] if scores is None else scores)
        return Answers(probabilities, model.decide(probabilities) if self.recorded is None else self.recorded[rows])

    def shift(self, positive: int | None, by: float) -> "Candidate":
        """A copy with `by` added to the positive class's logit."""
        assert self.model is not None
        return replace(self, model=replace(self.model, head=shifted(self.model.head, by * (np.arange(2) == positive))))

    def matching_rate(self, problem: Problem, rows: np.ndarray, decided: np.ndarray) -> "Candidate":
        """A copy whose threshold matches the selection rate of `decided` on `rows`."""
        probabilities, design = self.answers(rows, problem.groups.codes).probabilities, problem.design[rows]
        margin = np.log(np.maximum(probabilities, 1e-300)) @ np.where(np.arange(2) == problem.positive, 1, -1)
        cut = threshold_for(margin, design.weight, float(design.mean(decided[rows] == problem.positive)))
        if isinstance(self.model, Corrected):
            cut -= self.model.base.cut if self.model.base.positive == problem.positive else -self.model.base.cut
        return self.shift(problem.positive, -cut)

    def with_threshold(self, problem: Problem) -> "Candidate":
        """A copy whose threshold keeps the selection rate or follows the error costs, if asked; otherwise 0.5."""
        if problem.settings.keep_rate:
            current = problem.baseline.decided if problem.baseline else problem.label
            return self.matching_rate(problem, problem.splits[self.seed].train, current)
        if problem.costs is None:
            return self
        return self.shift(
            problem.positive, float(np.log(problem.settings.error_costs[1] / problem.settings.error_costs[0]))
        )


def shifted(head: Head, bias: np.ndarray) -> Head:
    return Head([*head.layers[:-1], (head.layers[-1][0], head.layers[-1][1] + bias)])


@dataclass(frozen=True, eq=False)
class InputSpace:
    """The input matrix `x`, each seed's standardised training sample, and the scaling to fold back into a model.

    One scaling serves every seed, so that their models stack. It comes from the first seed's training rows.
    """

    problem: Problem
    x: np.ndarray
    centre: np.ndarray
    scale: float
    template: RetrainedModel
    recipe: Recipe
    samples: dict[int, Sample]

    @classmethod
    def of(cls, problem: Problem, inputs: Inputs, recipe: Recipe, progress: Progress) -> "InputSpace":
        x, code = inputs.matrix(problem.first.train)
        centre, scale = np.zeros(x.shape[1]), 1.0
        if code is None:
            train_x = x[problem.first.train]
            centre, scale = train_x.mean(0, dtype=float), float(np.sqrt(train_x.var(0, dtype=float).mean())) or 1.0
        template = RetrainedModel(problem.classes, Head([]), problem.settings, code, problem.encoder)
        scaled, samples = (x - centre.astype(np.float32)) / np.float32(scale), {}
        for done, (seed, split) in enumerate(problem.splits.items()):
            progress("Preparing to retrain", done / len(problem.splits))
            trials = [
                Sample(scaled, problem.label, problem.groups.codes, split.train, seed, ridge, problem.design.weights)
                for ridge in recipe.ridges
            ]
            samples[seed] = _best_ridge(trials, split.validation, problem, recipe)
        return cls(problem, x, centre, scale, template, recipe, samples)

    @property
    def sample(self) -> Sample:
        return self.samples[self.problem.settings.seed]

    def folded(self) -> "InputSpace":
        """With the folds of cross-validation in place of the seeds."""
        folds = self.problem.folds
        samples = {seed: replace(self.sample, rows=fold.train, seed=seed) for seed, fold in folds.items()}
        return replace(self, problem=replace(self.problem, splits=folds), samples=samples)

    def pooled(self) -> "InputSpace":
        """Under cross-validation, a copy in which the first seed trains on its validation rows too."""
        rows = self.problem.pool if self.problem.folds else self.sample.rows
        return replace(self, samples=self.samples | {self.sample.seed: replace(self.sample, rows=rows)})

    def first(self, recipe: Recipe) -> "InputSpace":
        """Only the first seed's labelled training rows, under this recipe."""
        sample, rows = self.sample, self.sample.rows
        ridge = sample.ridge if sample.ridge in recipe.ridges else recipe.ridges[0]
        sample = replace(sample, rows=rows[sample.label[rows] >= 0], ridge=ridge)
        return replace(self, recipe=recipe, samples={sample.seed: sample})

    def reading(self, head: Head) -> Head:
        return fold_scaling(head, self.centre, self.scale)

    def candidate(self, method: str, strength: float, seed: int, head: Head) -> Candidate:
        model = replace(self.template, head=self.reading(head))
        return Candidate(method, strength, seed, model, self.x).with_threshold(self.problem)


def _best_ridge(trials: list[Sample], validation: np.ndarray, problem: Problem, recipe: Recipe) -> Sample:
    if len(trials) == 1:
        return trials[0]
    x, label, classes = trials[0].x[validation], trials[0].label[validation], len(problem.classes)
    loss = partial(log_loss, label, labels=range(classes), sample_weight=problem.design[validation].weights)
    probabilities = [head.predict_proba(x) for (head,) in train(trials, np.zeros((1, 2)), classes, recipe)]
    return trials[int(np.argmin([loss(predicted) for predicted in probabilities]))]


def penalised(space: InputSpace, penalties: tuple[str, ...], progress: Progress) -> Iterator[Candidate]:
    """λ = 0 is trained once, and listed under each penalty."""
    settings = [(penalty, value) for penalty in penalties for value in space.recipe.lambdas if value]
    strengths = np.array([[0, 0], *([value * (penalty == name) for name in PENALTIES] for penalty, value in settings)])
    heads = train(list(space.samples.values()), strengths, len(space.problem.classes), space.recipe, progress)
    for seed, (plain, *others) in zip(space.samples, heads, strict=True):
        yield from (space.candidate(penalty, 0.0, seed, plain) for penalty in penalties)
        yield from (space.candidate(*setting, seed, head) for setting, head in zip(settings, others, strict=True))


def without_features(space: InputSpace, progress: Progress) -> Iterator[Candidate]:
    """Unpenalised models, each without one of the features that most widen the gap.

    A feature's part in the gap comes from a ridge surrogate of the user's decisions or, with none, of the labels.
    """
    problem, code, sample = space.problem, space.template.code, space.sample
    if code is None or len(code.columns) < 2:
        return
    rows, owner = sample.rows, np.repeat(np.arange(len(code.columns)), [column.width for column in code.columns])
    decided = (problem.baseline.decided if problem.baseline else problem.label)[rows]
    x, group = sample.x[rows], sample.group[rows]
    slopes = Ridge().fit(x, np.eye(len(problem.classes))[decided], problem.design[rows].weights).coef_
    means = np.array(
        [problem.design[rows[group == value]].mean(x[group == value]) for value in np.unique(group[group >= 0])]
    )
    parts = np.stack([means[:, owner == index] @ slopes[:, owner == index].T for index in range(len(code.columns))])
    class_ = np.ptp(totals := parts.sum(0), axis=0).argmax()
    widening = parts[:, totals[:, class_].argmax(), class_] - parts[:, totals[:, class_].argmin(), class_]
    dropped = np.argsort(-widening, kind="stable")[:_N_DROPPED]
    samples = [replace(sample, x=sample.x * (owner != index)) for index in dropped]
    heads = train(samples, np.zeros((1, 2)), len(problem.classes), space.recipe, progress)
    for index, (head,) in zip(dropped, heads, strict=True):
        kept, ((weights, bias), *later) = owner != index, head.layers
        smaller = FeatureCode(code.columns[:index] + code.columns[index + 1 :])
        model = replace(space.template, head=Head([(weights[kept], bias), *later]), code=smaller)
        candidate = Candidate("dropped", np.nan, sample.seed, model, space.x[:, kept], variant=code.columns[index].name)
        yield candidate.with_threshold(problem)


def interventions(space: InputSpace, covariates: Covariates, progress: Progress) -> Iterator[Candidate]:
    """Erasure and CFR augmentation (Lemberger and Saillenfest 2024, appendix D), as published and adjusted."""
    problem, c = space.problem, covariates.matrix
    for done, (seed, plain) in enumerate(space.samples.items()):
        progress("Training the other mitigations", done / len(problem.splits))
        moments = group_moments(plain.x, c, plain.group, len(problem.groups.names), plain.rows, plain.weight)
        x, label, group = plain.x[plain.rows], plain.label[plain.rows], plain.group[plain.rows]
        weight = problem.design[plain.rows].weights
        for estimator in ("paper", "adjusted"):
            cfr = fit_cfr(moments, x.shape[1], estimator, problem.settings.erasure)
            if not cfr.comparable.all():
                continue
            centre = x.mean(0)
            erased = Sample(cfr.projection.erase(x, centre), label, group, np.arange(len(x)), seed, plain.ridge, weight)
            (head,), (augmented,) = (
                train([sample], np.zeros((1, 2)), len(problem.classes), space.recipe)[0]
                for sample in (erased, _augmented(replace(erased, x=x), c[plain.rows], cfr))
            )
            (weights, bias), (basis, dual) = head.layers[0], (cfr.projection.basis, cfr.projection.dual)
            removed = dual @ (basis.T @ weights)
            head = Head([(weights - removed, bias + centre @ removed), *head.layers[1:]])
            yield space.candidate(f"erasure_{estimator}", np.nan, seed, head)
            yield space.candidate(f"augmentation_{estimator}", np.nan, seed, augmented)


def _augmented(sample: Sample, covariates: np.ndarray, cfr: Cfr) -> Sample:
    """Each row of a known group, followed by its CFR in one of the other groups, under the same label."""
    count, known = len(cfr.regressions), np.flatnonzero(sample.group >= 0)
    source = sample.group[known]
    target = (source + np.random.default_rng(sample.seed).integers(1, count, len(known))) % count
    moved = sample.x[known]
    for origin, goal in np.unique(np.column_stack([source, target]), axis=0):
        pair = (source == origin) & (target == goal)
        moved[pair] = cfr.move(moved[pair], covariates[known[pair]], origin, goal)
    label, group = np.concatenate([sample.label, sample.label[known]]), np.concatenate([sample.group, target])
    weight = None if sample.weight is None else np.concatenate([sample.weight, sample.weight[known]])
    return Sample(
        np.vstack([sample.x, moved]), label, group, np.arange(len(label)), sample.seed, 2 * sample.ridge, weight
    )
