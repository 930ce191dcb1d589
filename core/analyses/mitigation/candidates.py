"""The models of a sweep: the penalised ones, and the other mitigations on the same splits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.metrics import log_loss

from ...models.fixed import FixedModel, reading_from
from ...models.heads import Head
from ...models.inputs import Inputs
from ...progress import Progress
from ...stats.cfr import Cfr, fit_cfr
from ...stats.moments import group_moments
from ..counterfactuals.covariates import Covariates
from .problem import Problem
from .recipes import PENALTIES, Recipe
from .training import Sample, train


@dataclass(frozen=True, eq=False)
class Candidate:
    """`strength` is λ, or NaN for a method without one. `x` is what the model's head reads for each row."""

    method: str
    strength: float
    seed: int
    model: FixedModel
    x: np.ndarray

    def decide(self, rows: np.ndarray, group: np.ndarray) -> np.ndarray:
        return self.model.decide(self.model.chances(self.x[rows], group[rows]))


@dataclass(frozen=True, eq=False)
class Space:
    """The representation `x`, each seed's scaled sample of it, and the way back to a model that reads `x` itself.

    One scaling serves every seed, so that their models stack. It comes from the first seed's training rows.
    """

    problem: Problem
    x: np.ndarray
    centre: np.ndarray
    scale: float
    template: FixedModel
    recipe: Recipe
    samples: dict[int, Sample]

    @classmethod
    def of(cls, problem: Problem, inputs: Inputs, recipe: Recipe, progress: Progress) -> "Space":
        x, code = inputs.matrix(problem.first.train)
        centre, scale = np.zeros(x.shape[1]), 1.0
        if code is None:
            own = x[problem.first.train]
            centre, scale = own.mean(0, dtype=float), float(np.sqrt(own.var(0, dtype=float).mean())) or 1.0
        template = FixedModel(problem.classes, Head([]), problem.settings, code, problem.encoder)
        scaled, samples = (x - centre.astype(np.float32)) / np.float32(scale), {}
        for done, (seed, split) in enumerate(problem.splits.items()):
            progress("Preparing to retrain", done / len(problem.splits))
            tried = [
                Sample(scaled, problem.label, problem.groups.codes, split.train, seed, own, problem.design.weights)
                for own in recipe.ridges
            ]
            samples[seed] = _best_ridge(tried, split.validation, problem, recipe)
        return cls(problem, x, centre, scale, template, recipe, samples)

    def candidate(self, method: str, strength: float, seed: int, head: Head) -> Candidate:
        model = replace(self.template, head=reading_from(head, self.centre, self.scale))
        return Candidate(method, strength, seed, model, self.x)


def _best_ridge(tried: list[Sample], validation: np.ndarray, problem: Problem, recipe: Recipe) -> Sample:
    if len(tried) == 1:
        return tried[0]
    x, label, classes = tried[0].x[validation], tried[0].label[validation], len(problem.classes)
    loss = partial(log_loss, label, labels=range(classes), sample_weight=problem.design[validation].weights)
    chances = [head.predict_proba(x) for (head,) in train(tried, np.zeros((1, 2)), classes, recipe)]
    return tried[int(np.argmin([loss(own) for own in chances]))]


def penalised(space: Space, penalties: tuple[str, ...], progress: Progress) -> Iterator[Candidate]:
    """λ = 0 is trained once, and listed under each penalty."""
    settings = [(penalty, value) for penalty in penalties for value in space.recipe.lambdas if value]
    strengths = np.array([[0, 0], *([value * (penalty == own) for own in PENALTIES] for penalty, value in settings)])
    heads = train(list(space.samples.values()), strengths, len(space.problem.classes), space.recipe, progress)
    for seed, (plain, *others) in zip(space.samples, heads, strict=True):
        yield from (space.candidate(penalty, 0.0, seed, plain) for penalty in penalties)
        yield from (space.candidate(*setting, seed, head) for setting, head in zip(settings, others, strict=True))


def interventions(space: Space, covariates: Covariates, progress: Progress) -> Iterator[Candidate]:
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
        own = (source == origin) & (target == goal)
        moved[own] = cfr.move(moved[own], covariates[known[own]], origin, goal)
    label, group = np.concatenate([sample.label, sample.label[known]]), np.concatenate([sample.group, target])
    weight = None if sample.weight is None else np.concatenate([sample.weight, sample.weight[known]])
    return Sample(
        np.vstack([sample.x, moved]), label, group, np.arange(len(label)), sample.seed, 2 * sample.ridge, weight
    )
