"""Shifts anchored to real edits of a random sample of the rows, and the worksheet that draws such a sample."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy

from ...errors import InputError
from ...models.worksheet import COLUMNS
from ...stats.intervals import CLEAR, INCONCLUSIVE, verdict_within
from ...stats.jackknife import mean_with_interval
from ...stats.prediction_powered import anchored_mean
from ..base import MIN_TEXTS
from .intervention import Intervention
from .moves import Key, Move
from .shifts import move_keys
from .twin_answers import TwinAnswers, best_estimator

FEWEST_TO_ANCHOR = 10
ONLY_FOR_TEXTS = "A worksheet is for texts. A model of features needs none: name the column to edit (--edit)."


def anchored_shifts(
    intervention: Intervention, moves: dict[Key, Move], real: TwinAnswers, classes: tuple[str, ...], notices: list[str]
) -> Iterator[dict[str, Any]]:
    """Rows for `shifts`, by prediction-powered inference, with Bonferroni intervals over the edited moves.

    `edits` counts the twins, `real` is their mean effect, and `guess` names the estimator that reduces the variance.
    """
    tolerance, estimator = intervention.settings.shift_tolerance, best_estimator(moves, real)
    edited = {key[1:]: move for key, move in moves.items() if key[0] == estimator and move.twinned.any()}
    people = intervention.model.rows.design.people[intervention.model.inputs.rows]
    for ends, move in edited.items():
        names, sample = move_keys(intervention, ("anchored", *ends)), real.sample(move)
        if len(set(move.design.units[sample])) < FEWEST_TO_ANCHOR:
            notices.append(
                f"The shift from '{names['source']}' to '{names['target']}' is not anchored: that takes real edits of "
                f"{FEWEST_TO_ANCHOR} different held-out texts."
            )
            continue
        change = real.after.probabilities[move.rows[sample]] - real.before.probabilities[move.rows[sample]]
        estimated = move.after - move.before
        shift = anchored_mean(change, estimated, sample, move.design, len(edited))
        verdict = verdict_within(shift, -tolerance, tolerance)
        yield (
            names
            | {"class": classes, "n": len(move.rows), **shift.columns()}
            | {"verdict": np.where((verdict == CLEAR) & (sample.sum() < MIN_TEXTS), INCONCLUSIVE, verdict)}
            | {"edits": int(sample.sum()), "guess": estimator, "unlike": _is_unlike(estimated, sample)}
            | mean_with_interval(change, move.design[sample], comparisons=len(edited)).columns("real")
            | ({"people": int(people[move.rows].sum())} if intervention.model.rows.design.frequency else {})
        )


def _is_unlike(estimated: np.ndarray, sample: np.ndarray) -> bool:
    """Whether the edited rows' estimated effects differ too much for a random sample (Mann-Whitney, p < 0.001)."""
    size = np.abs(estimated).sum(1)
    return bool((~sample).any() and scipy.stats.mannwhitneyu(size[sample], size[~sample]).pvalue < 0.001)


def drawn_worksheet(intervention: Intervention, lines: np.ndarray, rows: int) -> pd.DataFrame:
    """`rows` held-out texts of each group, in a random order, so that whoever stops early has a random sample too.

    They are to be edited to the largest other group.
    """
    model, groups = intervention.model, intervention.groups
    if model.inputs.texts is None:
        raise InputError(ONLY_FOR_TEXTS)
    rng, largest = np.random.default_rng([intervention.settings.seed, 6]), np.argsort(-groups.sizes, kind="stable")
    drawn = [rng.permutation(np.flatnonzero(model.reported & (groups.codes == code)))[:rows] for code in largest]
    ranks = np.concatenate([np.arange(len(sample)) for sample in drawn])
    order = np.concatenate(drawn)[np.argsort(ranks, kind="stable")]
    targets = np.array(groups.names)[np.where(groups.codes[order] == largest[0], largest[1], largest[0])]
    return pd.DataFrame(dict(zip(COLUMNS, (lines[order], targets, model.inputs.texts[order], ""), strict=True)))
