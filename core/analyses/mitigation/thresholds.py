"""Per-group thresholds: the unregularised model, with each group's threshold set to give the overall rate."""

from dataclasses import replace

import numpy as np

from ...models.retrained import Offsets
from .candidates import Candidate
from .cuts import threshold_for
from .problem import Problem

_ROUNDS = 12


def with_thresholds(problem: Problem, plain: Candidate, criterion: str) -> Candidate:
    """Fit thresholds on the training rows: equal selection rates for parity, and otherwise equal true positive rates.

    One cut for each group cannot equalise false positive rates as well; that would take decisions made at random.
    """
    assert plain.model is not None
    rows = problem.splits[plain.seed].train
    group, label, design = problem.groups.codes[rows], problem.label[rows], problem.design[rows]
    probabilities, classes = plain.model.probabilities(plain.x[rows], group), len(problem.classes)
    scores, decided = np.log(np.maximum(probabilities, 1e-300)), plain.model.decide(probabilities)
    moved = range(classes) if problem.positive is None else [problem.positive]
    offsets = np.zeros((len(problem.groups.names), classes))
    for position, offset in enumerate(offsets):
        # Classes compete for rows, so with several each takes half steps, in turn.
        for class_ in list(moved) * (_ROUNDS if len(moved) > 1 else 1):
            counted = np.ones(len(rows), dtype=bool) if criterion == "demographic_parity" else label == class_
            if len(logits := scores[members := counted & (group == position)] + offset):
                margin = logits[:, class_] - np.delete(logits, class_, axis=1).max(1)
                step = threshold_for(
                    margin, design.weight[members], float(design[counted].mean(decided[counted] == class_))
                )
                offset[class_] = np.clip(offset[class_] - step / min(len(moved), 2), -30, 30)
    model = replace(plain.model, offsets=Offsets(problem.groups.names, offsets))
    return replace(plain, method="thresholds", strength=np.nan, model=model)
