"""Which candidates a sweep tries, and what the cross-validated ones decide for rows that they did not see."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from ...data.table import Table
from ...data.values import Categories
from ...models.features import typed_columns
from ...models.fixed import FixedModel
from ...progress import Progress, within
from ..counterfactuals.covariates import Covariates
from .candidates import Candidate, Space, interventions, penalised, without_features
from .corrections import as_it_is, corrections
from .problem import Problem
from .recipes import CRITERIA, PENALTIES, beside_corrections, recipe_for, recommended
from .thresholds import with_thresholds
from .tuning import Tuning


class Search:
    """`unseen` has, by method and λ, the decisions for the problem's `pool` of models trained without each row."""

    def __init__(self, problem: Problem, table: Table, progress: Progress, notices: list[str]) -> None:
        self.problem, self.settings, self.table = problem, problem.settings, table
        self.progress, self.notices = progress, notices
        self.unseen: dict[tuple[str, str], np.ndarray] = {}
        self.space = Space.of(problem, problem.inputs, recipe_for(self.settings, frozen=True), progress)
        self.variants = dict(self._variants())

    def penalised(self) -> list[Candidate]:
        if self.settings.fine_tune:
            return list(self._tuned())
        return list(self._penalised(Space.pooled if self.settings.correct else lambda same: same, self.progress))

    def candidates(self) -> list[Candidate]:
        """The penalised models, and all that they are compared with."""
        problem, space, found = self.problem, self.space, self.penalised()
        if not self.settings.correct:
            found += self._baselines(space, found, self.progress, self.notices)
        if problem.folds:
            self._cross_validate(within(self.progress, "Cross-validating"))
        if problem.labelled:
            space = space.first(beside_corrections(self.settings) if self.settings.correct else space.recipe)
            if self.settings.correct:
                retrained = penalised(space, (recommended(self.settings),), self.progress)
                found += [replace(one, method="retrained") for one in retrained]
            found += without_features(space, within(self.progress, "Retraining without single features"))
        return found + list(as_it_is(problem, problem.yours) if problem.yours else ())

    def _variants(self) -> Iterator[tuple[str, Space]]:
        """The other shapes and inputs that the recommended penalty is tried with, by the end of their method's name."""
        settings, space, read = self.settings, self.space, self.problem.read
        if settings.correct and space.recipe.hidden and not settings.hidden:
            yield "linear", replace(space, recipe=replace(space.recipe, hidden=()))
        if settings.compare_inputs:
            others = self.problem.without_group()
            is_listed = len(others) < len(read)
            names = others if is_listed else [*read, *settings.protected_columns]
            yield f"with{'out' * is_listed}_group", self._reading(names)
        others = [name for name in read if name not in set(self.problem.giveaways.feature)]
        if settings.allow_proxies and 0 < len(others) < len(read):
            yield "without_proxies", self._reading(others)

    def _reading(self, names: list[str]) -> Space:
        inputs = self.problem.inputs
        features = typed_columns(self.table, names, self.settings).iloc[inputs.cells].reset_index(drop=True)
        return Space.of(self.problem, replace(inputs, features=features), self.space.recipe, self.progress)

    def _penalised(self, view: Callable[[Space], Space], progress: Progress) -> Iterator[Candidate]:
        settings, fit = self.settings, corrections if self.settings.correct else penalised
        penalties = (settings.penalty,) if settings.penalty else PENALTIES[: 1 + self.problem.labelled]
        yield from fit(view(self.space), penalties, progress)
        for name, space in self.variants.items():
            found = fit(view(space), (recommended(settings),), progress)
            yield from (replace(one, method=f"{one.method}_{name}") for one in found)

    def _cross_validate(self, progress: Progress) -> None:
        problem, group, found = self.problem, self.problem.groups.codes, list(self._penalised(Space.folded, progress))
        if not self.settings.correct:
            found += self._baselines(self.space.folded(), found, progress, [])
        decided: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.full(len(group), -1))
        for one in found:
            rows = problem.folds[one.seed].validation
            decided[one.key][rows] = one.answers(rows, group).decided
        self.unseen = {key: own[problem.pool] for key, own in decided.items() if own[problem.pool].min() >= 0}

    def _tuned(self) -> Iterator[Candidate]:
        """Fine-tuning is slow, so only one penalty is run."""
        problem, progress = self.problem, self.progress
        tuning, penalty = tuning_of(problem), recommended(problem.settings)
        runs = list(product(problem.splits, tuning.recipe.lambdas))
        for done, (seed, strength) in enumerate(runs):
            own = within(progress, f"Fine-tuning model {done + 1} of {len(runs)}", done, len(runs))
            encoder, head = tuning.fit(problem.splits[seed], penalty, strength, seed, own)
            x = encoder.encode(tuning.texts, within(progress, "Encoding with it", done, len(runs)))[0]
            model = FixedModel(problem.classes, head, problem.settings, None, encoder, tuned=True)
            yield Candidate(penalty, strength, seed, model, x).as_asked(problem)

    def _baselines(
        self, space: Space, found: list[Candidate], progress: Progress, notices: list[str]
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
        plain = {one.seed: one for one in found if one.strength == 0 and one.method in PENALTIES}
        return trained + [with_thresholds(problem, one, CRITERIA[recommended(settings)]) for one in plain.values()]


def tuning_of(problem: Problem) -> Tuning:
    assert problem.encoder is not None
    assert problem.inputs.texts is not None
    recipe, classes = recipe_for(problem.settings), len(problem.classes)
    texts = problem.inputs.texts
    return Tuning(problem.encoder, texts, problem.label, problem.groups.codes, classes, recipe, problem.design)
