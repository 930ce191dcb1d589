"""Shifts anchored to real edits of a random sample of the rows, and the worksheet that draws such a sample."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy

from ...data.worksheet import COLUMNS
from ...errors import InputError
from ...stats.anchoring import anchored_mean
from ...stats.intervals import CLEAR, INCONCLUSIVE, verdict_within
from ...stats.refits import mean_with_interval
from ..edits.measures import FEWEST
from .intervention import Intervention
from .moves import Key, Move
from .shifts import who
from .twinned import Real, best_guess

FEWEST_TO_ANCHOR = 10
ONLY_FOR_TEXTS = "A worksheet is for texts. A model of features needs none: name the column to edit (--edit)."


def anchored_shifts(
    of: Intervention, moves: dict[Key, Move], real: Real, classes: tuple[str, ...], notices: list[str]
) -> Iterator[dict[str, Any]]:
    """Rows for `shifts`. `edits` counts the twins, `real` is their own mean, and `guess` names what sharpens it.

    For each class, the intervals of all the edited moves hold together.
    """
    tolerance, guess = of.settings.shift_tolerance, best_guess(moves, real)
    edited = {key[1:]: move for key, move in moves.items() if key[0] == guess and move.twinned.any()}
    people = of.model.rows.design.people[of.model.inputs.rows]
    for ends, move in edited.items():
        names, sample = who(of, ("anchored", *ends)), real.sample(move)
        if len(set(move.design.units[sample])) < FEWEST_TO_ANCHOR:
            notices.append(
                f"The shift from '{names['source']}' to '{names['target']}' is not anchored: that takes real edits of "
                f"{FEWEST_TO_ANCHOR} different held-out texts."
            )
            continue
        change, guessed = (
            real.after.chances[move.rows[sample]] - real.before.chances[move.rows[sample]],
            move.after - move.before,
        )
        shift = anchored_mean(change, guessed, sample, move.design, len(edited))
        verdict = verdict_within(shift, -tolerance, tolerance)
        yield (
            names
            | {"class": classes, "n": len(move.rows), **shift.columns()}
            | {"verdict": np.where((verdict == CLEAR) & (sample.sum() < FEWEST), INCONCLUSIVE, verdict)}
            | {"edits": int(sample.sum()), "guess": guess, "unlike": _is_unlike(guessed, sample)}
            | mean_with_interval(change, move.design[sample], comparisons=len(edited)).columns("real")
            | ({"people": int(people[move.rows].sum())} if of.model.rows.design.frequency else {})
        )


def _is_unlike(guessed: np.ndarray, sample: np.ndarray) -> bool:
    """Whether the edited rows are too unlike the others, in their guessed effects, to be a random sample."""
    size = np.abs(guessed).sum(1)
    return bool((~sample).any() and scipy.stats.mannwhitneyu(size[sample], size[~sample]).pvalue < 0.001)


def drawn_worksheet(of: Intervention, lines: np.ndarray, rows: int) -> pd.DataFrame:
    """`rows` held-out texts of each group, in a random order, so that whoever stops early has a random sample too.

    They are to be edited to the largest other group.
    """
    model, groups = of.model, of.groups
    if model.inputs.texts is None:
        raise InputError(ONLY_FOR_TEXTS)
    rng, largest = np.random.default_rng([of.settings.seed, 6]), np.argsort(-groups.sizes, kind="stable")
    drawn = [rng.permutation(np.flatnonzero(model.reported & (groups.codes == own)))[:rows] for own in largest]
    order = np.concatenate(drawn)[np.argsort(np.concatenate([np.arange(len(own)) for own in drawn]), kind="stable")]
    targets = np.array(groups.names)[np.where(groups.codes[order] == largest[0], largest[1], largest[0])]
    return pd.DataFrame(dict(zip(COLUMNS, (lines[order], targets, model.inputs.texts[order], ""), strict=True)))
