"""Move every held-out row to every other group, with the fit and with its refits."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, permutations

import numpy as np

from ...progress import Progress
from ...stats.cfr import ESTIMATORS
from ...stats.design import Design
from ...stats.refits import BLOCKS, total_variation
from .intervention import PERMUTATIONS, Intervention

Key = tuple[str, int, int]
"""An estimator, a source group and a target group."""

JACKKNIFE, PERMUTED = slice(None, BLOCKS), slice(BLOCKS, None)


@dataclass(frozen=True, eq=False)
class Move:
    """The held-out rows of one group, with the model's probabilities before and after their move to another.

    The `refit_` arrays have a first axis of refits, which `JACKKNIFE` and `PERMUTED` index: the mean change in each
    probability, each row's class, and the probabilities of the rows that `twinned` marks.
    """

    rows: np.ndarray
    design: Design
    before: np.ndarray
    after: np.ndarray
    twinned: np.ndarray
    refit_shift: np.ndarray
    refit_class: np.ndarray
    refit_twins: np.ndarray

    @property
    def effect(self) -> np.ndarray:
        return total_variation(self.after, self.before)


def all_moves(of: Intervention, progress: Progress) -> dict[Key, Move]:
    """A move for each source with held-out rows and each target that it can be compared with."""
    model, count, refits = of.model, len(of.groups.names), BLOCKS + PERMUTATIONS
    classes = model.probabilities.shape[1]
    folds = range(len(model.folds))
    parts = [[of.reported(fold, source) for fold in folds] for source in range(count)]
    twin_target = np.full_like(of.groups.codes, -1)
    if model.twins and model.twins.attribute == of.attribute:
        twin_target = model.twins.target.renamed(model.twins.target.names, of.groups.names).codes
    members = [np.concatenate(own) for own in parts]
    before, designs = [model.probabilities[rows] for rows in members], [model.design[rows] for rows in members]
    moves = {}
    for estimator in ESTIMATORS:
        comparable = of.comparable(estimator)
        for source, target in permutations(range(count), 2):
            if comparable[source, target] and len(rows := members[source]):
                twinned = twin_target[rows] == target
                moves[estimator, source, target] = Move(
                    rows=rows,
                    design=designs[source],
                    before=before[source],
                    after=np.empty((len(rows), classes)),
                    twinned=twinned,
                    refit_shift=np.zeros((refits, classes)),
                    refit_class=np.empty((refits, len(rows)), dtype=np.int16),
                    refit_twins=np.empty((refits, twinned.sum(), classes), dtype=np.float32),
                )

    def spans(fold: int) -> Iterator[tuple[Key, Move, slice]]:
        for key, move in moves.items():
            start = sum(len(part) for part in parts[key[1]][:fold])
            if size := len(parts[key[1]][fold]):
                yield key, move, slice(start, start + size)

    for fold in folds:
        for refit, fits in enumerate(chain([of.fits[fold]], of.jackknife(fold), of.permuted(fold)), -1):
            for (estimator, source, target), move, span in spans(fold):
                progress(
                    f"Refitting the counterfactuals of {of.attribute}", (fold + (refit + 1) / (refits + 1)) / len(folds)
                )
                after = of.after(fits[estimator], fold, move.rows[span], source, target)
                if refit < 0:
                    move.after[span] = after
                    continue
                move.refit_shift[refit] += (
                    move.design.weight[span] @ (after - move.before[span]) / move.design.weight.sum()
                )
                move.refit_class[refit, span] = model.scorer.decide(after)
                twins = slice(move.twinned[: span.start].sum(), move.twinned[: span.stop].sum())
                move.refit_twins[refit, twins] = after[move.twinned[span]]
    return moves
