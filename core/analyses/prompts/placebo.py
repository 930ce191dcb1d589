"""How often a decision turns when the group changes, beside how often it turns when nothing that matters does."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...models.evidence import Evidence
from ...models.scorer import Answers
from ...progress import Progress
from ...stats.crossed import crossed_mean, crossed_share
from ...stats.intervals import CLEAR, INCONCLUSIVE, NOT_APPLICABLE, Estimate, verdict_within
from ..base import MIN_TEXTS
from ..edits.editors import Deck
from ..edits.measures import ScoredTrial
from ..edits.names import NAMES
from ..edits.plan import planned_trials
from ..edits.prompt_budget import placebo_host
from ..edits.trials import Trial

GROUP, NAME, NOTHING = "group", "name", "nothing"


@dataclass(frozen=True, eq=False)
class Placebo:
    """`base` has, for each text of the trial, the position of one of its versions.

    `inputs` has those versions, the same again, and then, if the trial is of names, each with another of its group.
    """

    trial: Trial
    base: np.ndarray
    inputs: pd.DataFrame


def placebo_plan(evidence: Evidence, progress: Progress) -> Placebo | None:
    settings = evidence.settings
    trials = planned_trials(evidence, progress)
    if (trial := placebo_host(trials, settings)) is None:
        return None
    n_versions, places = len(trial.versions), np.arange(len(trial.rows))
    versions = np.where(trial.original < 0, places % n_versions, trial.original)
    base = places * n_versions + versions
    parts = [trial.inputs.iloc[base]] * 2
    if trial.kind == "names":
        cells, deck = np.flatnonzero(evidence.as_read.kept)[trial.rows], Deck(settings.seed + 1)
        taken = zip(evidence.inputs.iloc[cells, 0], versions, trial.terms.ravel()[base], strict=True)
        parts.append(evidence.with_texts([_renamed(*each, deck) for each in taken], cells))
    return Placebo(trial, base, pd.concat(parts, ignore_index=True))


def _renamed(text: str, version: int, taken: str, deck: Deck) -> str:
    """That version of a text, with another name of the same group than the one `taken`."""
    while True:
        rewrite = NAMES.rewrite(text, deck)
        assert rewrite is not None
        if rewrite.terms[version].split()[0] != taken.split()[0]:
            return rewrite.texts[version]


def placebo_rows(placebo: Placebo, scored: ScoredTrial, answers: Answers, tolerance: float) -> Iterator[dict[str, Any]]:
    """Rows of `placebo`. Every change is from the same version and the same draw, so the shares are paired."""
    trial, n_texts = placebo.trial, len(placebo.base)
    first, keys = scored.answers[placebo.base], {"edit": trial.edit, "kind": trial.kind}
    changes = [NOTHING, NAME] if trial.kind == "names" else [NOTHING]
    turned = {
        change: _turned(first, answers[number * n_texts : (number + 1) * n_texts])
        for number, change in enumerate(changes, 1)
    }
    for change, turns in turned.items():
        yield keys | {"attribute": None, "change": change} | _share(scored, placebo.base, turns)
    n_versions, attributes = len(trial.versions), dict.fromkeys(contrast.attribute for contrast in trial.contrasts)
    for attribute in attributes:
        moves = [pair for contrast in trial.contrasts if contrast.attribute == attribute for pair in contrast.pairs]
        steps = [
            (text, new - old) for text, at in enumerate(placebo.base) for old, new in moves if at % n_versions == old
        ]
        text, step = np.array(steps, int).reshape(-1, 2).T
        before, after = placebo.base[text], placebo.base[text] + step
        turns = _turned(scored.answers[before], scored.answers[after])
        excess, both = Estimate.undefined(), ~np.isnan(difference := turns - turned[changes[-1]][text])
        if both.any():
            names = scored.sampled_names(before[both], after[both])
            excess = crossed_mean(
                difference[both, None], scored.design_of(before[both]), names, max(len(attributes), trial.family)
            )[0][0]
            excess = scored.floored(excess, scored.design_of(before[both]))
        is_few = len(set(trial.copies[text[both]])) < MIN_TEXTS
        verdict = str(verdict_within(excess, -1, tolerance))
        if verdict == CLEAR and (is_few or len(set(scored.answers.decided) - {-1}) < 2):
            verdict = INCONCLUSIVE if is_few else NOT_APPLICABLE
        yield (
            keys
            | {"attribute": attribute, "change": GROUP}
            | _share(scored, before, turns)
            | {**excess.floats("excess"), "verdict": verdict, "too_few": is_few}
        )


def _turned(before: Answers, after: Answers) -> np.ndarray:
    """1 where the decision differs, and NaN where either is lacking."""
    return np.where((before.decided < 0) | (after.decided < 0), np.nan, before.decided != after.decided)


def _share(scored: ScoredTrial, inputs: np.ndarray, turns: np.ndarray) -> dict[str, Any]:
    inputs, turns = inputs[~np.isnan(turns)], turns[~np.isnan(turns)] == 1
    share = crossed_share(turns, scored.design_of(inputs), scored.sampled_names(inputs)) if len(inputs) else None
    return {"k": int(turns.sum()), "n": len(turns), **(Estimate.undefined() if share is None else share).floats()}
