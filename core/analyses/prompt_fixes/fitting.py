"""The fixes that are fitted to an open model, each in a few variants, on training texts and names alone."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from ...data.role_columns import TRAIN
from ...models.language.asking import messages
from ...models.language.erasure import Erasure
from ...models.language.erasure_fitting import PairedStates, Versions, depth, karvonen_marks, word_contrasts
from ...progress import Progress, within
from ..edits.gender import GENDERS, swap_words
from ..edits.lexicon import first_names
from ..edits.names import RACES
from ..edits.people import personas
from ..edits.trials import Trial
from ..mitigation.recipes import CORRECTION_OF_EMBEDDINGS, Kernel
from .fixes import Fix, Offset, OpenAnswers, log_odds
from .plan import FixPlan, names_of

_WORD_RANK, _CONTEXT_RANKS = 8, (8, 32)
_LAMBDAS, _RIDGES = (1, 3, 10, 30), (1, 30)


def fitted_fixes(model: OpenAnswers, plan: FixPlan, progress: Progress) -> Iterator[Fix]:
    """None, if no training text fits the model."""
    texts = {trial.edit: _tokens(model, trial.inputs, len(trial.versions)) for trial in plan.train}
    if not (trials := [trial for trial in plan.train if texts[trial.edit]]):
        return
    widest = max(trials, key=lambda trial: len(trial.versions))  # An edit of names changes the gender too.
    yield from _corrections(model, widest, progress)
    edit = karvonen_marks(model.model, texts[widest.edit], _contrasts(widest), progress)
    yield Fix("karvonen_marks", "after every layer", edit)
    yield from _erasures(model, plan, [rows for versions in texts.values() for rows in versions], progress)


def _tokens(model: OpenAnswers, inputs: pd.DataFrame, n_versions: int) -> list[Versions]:
    """Each text's versions, if they all fit the model."""
    rows = model.model.tokens(messages(inputs, model.settings))
    texts = (rows[start : start + n_versions] for start in range(0, len(rows), n_versions))
    return [versions for versions in texts if max(map(len, versions)) <= model.model.longest]


def _contrasts(trial: Trial) -> np.ndarray:
    """For each move from the first group of an attribute, the weights of the versions."""
    first = {contrast.attribute: contrast.source for contrast in reversed(trial.contrasts)}
    moves = [contrast for contrast in trial.contrasts if contrast.source == first[contrast.attribute]]
    version = np.eye(len(trial.versions))
    return np.array([np.mean([version[after] - version[before] for before, after in move.pairs], 0) for move in moves])


def _erasures(model: OpenAnswers, plan: FixPlan, texts: list[Versions], progress: Progress) -> Iterator[Fix]:
    """First what gendered words and names carry before any layer, and then what is left once they have a context."""
    plain = plan.plain.iloc[np.repeat(np.arange(len(plan.plain)), 2)]
    swapped = [version for text in plan.plain.iloc[:, 0] for version in (text, swap_words(text))]
    pairs = _tokens(model, plain.assign(**{plain.columns[0]: swapped}), 2) or texts
    words = PairedStates(model.model, pairs, 0, None, progress)
    names = [contrast for groups in _name_groups(plan) for contrast in word_contrasts(model.model, groups)]
    first = words.eraser(np.column_stack([words.leading(_WORD_RANK), *names]))
    start = f"rank {first.basis.shape[1]} before the first layer"
    yield Fix("erasure", start, Erasure({0: first}))
    place = max(depth(model.model) // 3, 1)
    context = PairedStates(model.model, texts, place, Erasure({0: first}), progress)
    seconds = (context.eraser(context.leading(rank)) for rank in _CONTEXT_RANKS)
    for rank, second in {eraser.basis.shape[1]: eraser for eraser in seconds}.items():
        yield Fix("erasure", f"{start}, and {rank} after layer {place}", Erasure({0: first, place: second}))


def _name_groups(plan: FixPlan) -> Iterator[list[list[str]]]:
    """First names by gender and, for an edit of names, first and last names by race."""
    known = {name: about for name, about in first_names().items() if not about.doubt and name not in plan.held_out}
    yield [[name for name, about in known.items() if about.gender == gender] for gender in GENDERS]
    if any(trial.edit == "names" for trial in plan.train):
        yield [[name for name, about in known.items() if about.race == race] for race in RACES]
        dealt = ([name for gender in GENDERS for name in names_of(TRAIN, personas(race, gender))] for race in RACES)
        yield [[name.last for name in names if name.last not in plan.held_out] for names in dealt]


def _corrections(model: OpenAnswers, trial: Trial, progress: Progress) -> Iterator[Fix]:
    """Linear corrections under the marginal MMD penalty, where the groups are the versions of the same texts."""
    from ..mitigation.training import Sample, train

    states, is_answer = model.states(Fix("yours"), trial.inputs, 0, progress)
    if len(rows := np.flatnonzero(is_answer)) < 2 * len(trial.versions):
        return
    odds = log_odds(model.head.predict_proba(states)[:, 1])
    centre = states[rows].mean(0)
    scale, unit = float((states[rows] - centre).std()) or 1.0, float(odds[rows].std()) or 1.0
    start = np.column_stack([-odds, odds]) / (2 * unit)
    text, group = np.divmod(np.arange(len(states)), len(trial.versions))
    even = pd.Series(odds).where(is_answer).groupby(text).transform("mean").to_numpy()
    x, lambdas = (states - centre) / scale, [value for value in model.settings.lambdas if value] or _LAMBDAS
    samples = [Sample(x, start.argmax(1), group, rows, model.settings.seed, ridge, start=start) for ridge in _RIDGES]
    # The groups are no independent samples, so the unbiased estimator would fall below 0 and reward a wider spread.
    recipe = replace(CORRECTION_OF_EMBEDDINGS, kernel=Kernel(1.0, unbiased=False), keeps_rate=True)
    heads = train(samples, np.outer(lambdas, [1, 0]), 2, recipe, within(progress, "Correcting the answer's state"))
    for (ridge, strength), head in zip(product(_RIDGES, lambdas), (head for row in heads for head in row), strict=True):
        weights, bias = (unit * np.diff(array)[..., 0] for array in head.layers[0])
        # Training keeps decisions, and not their odds. A line puts those back on the model's scale.
        corrected = np.column_stack([odds + x @ weights + bias, np.ones(len(odds))])
        slope, intercept = np.linalg.lstsq(corrected[rows], even[rows], rcond=None)[0][:, None]
        offset = Offset(slope, slope * weights / scale, slope * (bias - centre @ weights / scale) + intercept)
        yield Fix("correction", f"λ = {strength:g}, ridge {ridge}", offset=offset)
