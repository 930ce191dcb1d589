"""Train a sweep's candidates, and collect their out-of-fold decisions under cross-validation."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from ...data.table import Table
from ...data.values import Categories
from ...models.features import typed_columns
from ...models.retrained import RetrainedModel
from ...progress import Progress, within
from ..covariates import Covariates
from .candidates import Candidate, InputSpace, interventions, penalised, without_features
from .corrections import corrections, uncorrected_candidates
from .fine_tuning import Tuning
from .problem import Problem
from .recipes import CRITERIA, PENALTIES, comparison_recipe, recipe_for, recommended
from .thresholds import with_thresholds


class Search:
    """Trains the candidates. `out_of_fold` has, by method and λ, the cross-validated decisions for `problem.pool`."""

    def __init__(self, problem: Problem, table: Table, progress: Progress, notices: list[str]) -> None:
        self.problem, self.settings, self.table = problem, problem.settings, table
        self.progress, self.notices = progress, notices
        self.out_of_fold: dict[tuple[str, str], np.ndarray] = {}
        self.space = InputSpace.of(problem, problem.inputs, recipe_for(self.settings, frozen=True), progress)
        self.variants = dict(self._variants())

    def penalised(self) -> list[Candidate]:
        if self.settings.fine_tune:
            return list(self._tuned())
        return list(self._penalised(InputSpace.pooled if self.settings.correct else lambda same: same, self.progress))

    def candidates(self) -> list[Candidate]:
        """The penalised models, and all that they are compared with."""
        problem, space, candidates = self.problem, self.space, self.penalised()
        if not self.settings.correct:
            candidates += self._baselines(space, candidates, self.progress, self.notices)
        if problem.folds:
            self._cross_validate(within(self.progress, "Cross-validating"))
        if problem.labelled:
            space = space.first(comparison_recipe(self.settings) if self.settings.correct else space.recipe)
            if self.settings.correct:
                retrained = penalised(space, (recommended(self.settings),), self.progress)
                candidates += [replace(candidate, method="retrained") for candidate in retrained]
            candidates += without_features(space, within(self.progress, "Retraining without single features"))
        return candidates + list(uncorrected_candidates(problem, problem.baseline) if problem.baseline else ())

    def _variants(self) -> Iterator[tuple[str, InputSpace]]:
        """Other architectures and inputs to try the recommended penalty with, by the suffix of the method's name."""
        settings, space, read = self.settings, self.space, self.problem.read
        if settings.correct and space.recipe.hidden and not settings.hidden:
            yield "linear", replace(space, recipe=replace(space.recipe, hidden=()))
        if settings.compare_inputs:
            others = self.problem.without_group()
            is_listed = len(others) < len(read)
            names = others if is_listed else [*read, *settings.protected_columns]
            yield "without_group" if is_listed else "with_group", self._reading(names)
        others = [name for name in read if name not in set(self.problem.strong_proxies.feature)]
        if settings.allow_proxies and 0 < len(others) < len(read):
            yield "without_proxies", self._reading(others)

    def _reading(self, names: list[str]) -> InputSpace:
        inputs = self.problem.inputs
        features = typed_columns(self.table, names, self.settings).iloc[inputs.cells].reset_index(drop=True)
        return InputSpace.of(self.problem, replace(inputs, features=features), self.space.recipe, self.progress)

    def _penalised(self, view: Callable[[InputSpace], InputSpace], progress: Progress) -> Iterator[Candidate]:
        settings, fit = self.settings, corrections if self.settings.correct else penalised
        penalties = (settings.penalty,) if settings.penalty else PENALTIES[: 1 + self.problem.labelled]
        yield from fit(view(self.space), penalties, progress)
        for name, space in self.variants.items():
            candidates = fit(view(space), (recommended(settings),), progress)
            yield from (replace(candidate, method=f"{candidate.method}_{name}") for candidate in candidates)

    def _cross_validate(self, progress: Progress) -> None:
        problem, group = self.problem, self.problem.groups.codes
        candidates = list(self._penalised(InputSpace.folded, progress))
        if not self.settings.correct:
            candidates += self._baselines(self.space.folded(), candidates, progress, [])
        decided: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.full(len(group), -1))
        for candidate in candidates:
            rows = problem.folds[candidate.seed].validation
            decided[candidate.key][rows] = candidate.answers(rows, group).decided
        self.out_of_fold = {
            key: decisions[problem.pool] for key, decisions in decided.items() if decisions[problem.pool].min() >= 0
        }

    def _tuned(self) -> Iterator[Candidate]:
        """Fine-tuning is slow, so only one penalty is run."""
        problem, progress = self.problem, self.progress
        tuning, penalty = tuning_of(problem), recommended(problem.settings)
        runs = list(product(problem.splits, tuning.recipe.lambdas))
        for done, (seed, strength) in enumerate(runs):
            step = within(progress, f"Fine-tuning model {done + 1} of {len(runs)}", done, len(runs))
            encoder, head = tuning.fit(problem.splits[seed], penalty, strength, seed, step)
            x = encoder.encode(tuning.texts, within(progress, "Encoding with it", done, len(runs)))[0]
            model = RetrainedModel(problem.classes, head, problem.settings, None, encoder, tuned=True)
            yield Candidate(penalty, strength, seed, model, x).with_threshold(problem)

    def _baselines(
        self, space: InputSpace, candidates: list[Candidate], progress: Progress, notices: list[str]
    ) -> list[Candidate]:
        problem, settings = space.problem, self.settings
        names = [name for name in settings.adjust_for if name != settings.label]
        others = typed_columns(self.table, names, settings).iloc[problem.inputs.cells].reset_index(drop=True)
        label = Categories(problem.label, problem.classes) if settings.anticausal else None
        trained = list(interventions(space, Covariates.of(label, "", others), progress))
        if len(trained) < 4 * len(problem.splits):
            notices.append("What is held fixed tells some groups wholly apart, so adjusted mitigations are missing.")
        if settings.fine_tune:
            notices.append("Erasure and augmentation are trained on frozen embeddings, not fine-tuned.")
        plain = {model.seed: model for model in candidates if model.strength == 0 and model.method in PENALTIES}
        return trained + [with_thresholds(problem, model, CRITERIA[recommended(settings)]) for model in plain.values()]


def tuning_of(problem: Problem) -> Tuning:
    assert problem.encoder is not None
    assert problem.inputs.texts is not None
    recipe, classes = recipe_for(problem.settings), len(problem.classes)
    texts = problem.inputs.texts
    return Tuning(problem.encoder, texts, problem.label, problem.groups.codes, classes, recipe, problem.design)
