"""Move every held-out row to every other group, with the fit and with its refits."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, product

import numpy as np

from ...progress import Progress
from ...stats.cfr import ESTIMATORS
from ...stats.design import Design
from ...stats.jackknife import BLOCKS, total_variation
from .intervention import PERMUTATIONS, Intervention

Key = tuple[str, int, int]
"""An estimator, a source group and a target group."""

JACKKNIFE, PERMUTED = slice(None, BLOCKS), slice(BLOCKS, None)


@dataclass(frozen=True, eq=False)
class Move:
    """The held-out rows of one group, with the model's probabilities before and after their move to another.

    `refit_twins` has the probabilities of the rows that `twinned` marks, with a first axis of refits.
    """

    rows: np.ndarray
    design: Design
    before: np.ndarray
    after: np.ndarray
    twinned: np.ndarray
    refit_twins: np.ndarray

    @property
    def effect(self) -> np.ndarray:
        return total_variation(self.after, self.before)


@dataclass(frozen=True, eq=False)
class Fan:
    """The moves of one group's held-out rows to all of its `targets`, which are the first axis of `after`.

    The `refit_` arrays have a first axis of refits, which `JACKKNIFE` and `PERMUTED` index. Then come the mean change
    by target and class, the class by row and target, and the probabilities of each row that has a `twin`, once moved
    to its twin's group. `twin` is that group's place among the targets, or -1.
    """

    estimator: str
    source: int
    targets: np.ndarray
    rows: np.ndarray
    design: Design
    before: np.ndarray
    after: np.ndarray
    twin: np.ndarray
    refit_shift: np.ndarray
    refit_class: np.ndarray
    refit_twins: np.ndarray

    @classmethod
    def empty(
        cls, intervention: Intervention, estimator: str, source: int, targets: np.ndarray, rows: np.ndarray
    ) -> "Fan":
        model, twin, refits = intervention.model, np.full(len(rows), -1), BLOCKS + PERMUTATIONS
        classes = model.probabilities.shape[1]
        if model.twins and model.twins.attribute == intervention.attribute:
            names = [intervention.groups.names[target] for target in targets]
            twin = model.twins.target.renamed(model.twins.target.names, names).codes[rows]
        return cls(
            estimator=estimator,
            source=source,
            targets=targets,
            rows=rows,
            design=model.design[rows],
            before=model.probabilities[rows],
            after=np.empty((len(targets), len(rows), classes)),
            twin=twin,
            refit_shift=np.zeros((refits, len(targets), classes)),
            refit_class=np.empty((refits, len(rows), len(targets)), dtype=np.int16),
            refit_twins=np.empty((refits, (twin >= 0).sum(), classes), dtype=np.float32),
        )


def all_fans(intervention: Intervention, progress: Progress) -> list[Fan]:
    """For each estimator, each source with held-out rows goes to every target that it can be compared with."""
    n_groups, n_folds, refits = len(intervention.groups.names), len(intervention.model.folds), BLOCKS + PERMUTATIONS
    parts = [[intervention.reported(fold, source) for fold in range(n_folds)] for source in range(n_groups)]
    starts, fans = [np.cumsum([0, *map(len, by_fold)]) for by_fold in parts], []
    for estimator, source in product(ESTIMATORS, range(n_groups)):
        targets = np.flatnonzero(intervention.comparable(estimator)[source] & (np.arange(n_groups) != source))
        if len(targets) and starts[source][-1]:
            fans.append(Fan.empty(intervention, estimator, source, targets, np.concatenate(parts[source])))
    for fold in range(n_folds):
        spans = [(fan, slice(*starts[fan.source][fold : fold + 2])) for fan in fans if len(parts[fan.source][fold])]
        for refit, fits in enumerate(
            chain([intervention.fits[fold]], intervention.jackknife(fold), intervention.permuted(fold)), -1
        ):
            for fan, span in spans:
                progress(
                    f"Refitting the counterfactuals of {intervention.attribute}",
                    (fold + (refit + 1) / (refits + 1)) / n_folds,
                )
                after = intervention.after_each(fits[fan.estimator], fold, fan.rows[span], fan.source, fan.targets)
                if refit < 0:
                    fan.after[:, span] = after
                else:
                    _keep_refit(fan, refit, span, after, intervention.model.scorer.decide(after))
    return fans


def _keep_refit(fan: Fan, refit: int, span: slice, after: np.ndarray, decided: np.ndarray) -> None:
    weight = fan.design.weight
    fan.refit_shift[refit] += weight[span] @ (after - fan.before[span]) / weight.sum()
    fan.refit_class[refit, span] = decided.T
    if fan.refit_twins.size:
        twinned, start = np.flatnonzero(fan.twin[span] >= 0), (fan.twin[: span.start] >= 0).sum()
        fan.refit_twins[refit, start : start + len(twinned)] = after[fan.twin[span][twinned], twinned]


def single_moves(fans: Iterable[Fan]) -> dict[Key, Move]:
    return {
        (fan.estimator, fan.source, target): Move(
            fan.rows,
            fan.design,
            fan.before,
            fan.after[place],
            twinned := fan.twin == place,
            fan.refit_twins[:, twinned[fan.twin >= 0]],
        )
        for fan in fans
        for place, target in enumerate(fan.targets.tolist())
    }
