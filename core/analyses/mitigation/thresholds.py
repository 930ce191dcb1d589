"""Per-group thresholds: the unregularised model, with each group's cut moved until its rate is everyone's."""

from dataclasses import replace

import numpy as np

from ...models.fixed import Offsets
from .candidates import Candidate
from .problem import Problem

_ROUNDS = 12


def with_thresholds(problem: Problem, plain: Candidate, criterion: str) -> Candidate:
    """They are set on the training rows: equal selection rates for parity, and otherwise equal true positive rates.

    One cut for each group cannot equalise false positive rates as well; that would take decisions made at random.
    """
    rows = problem.splits[plain.seed].train
    group, label = problem.groups.codes[rows], problem.label[rows]
    scores = np.log(np.maximum(plain.model.chances(plain.x[rows], group), 1e-300))
    decided, classes = scores.argmax(1), len(problem.classes)
    moved = range(classes) if problem.positive is None else [problem.positive]
    offsets = np.zeros((len(problem.groups.names), classes))
    for position, offset in enumerate(offsets):
        # Classes compete for rows, so with several each takes half steps, in turn.
        for class_ in list(moved) * (_ROUNDS if len(moved) > 1 else 1):
            counted = np.ones(len(rows), dtype=bool) if criterion == "demographic_parity" else label == class_
            if len(own := scores[counted & (group == position)] + offset):
                lead = own[:, class_] - np.delete(own, class_, axis=1).max(1)
                step = _cut(lead, float((decided[counted] == class_).mean()))
                offset[class_] = np.clip(offset[class_] - step / min(len(moved), 2), -30, 30)
    model = replace(plain.model, offsets=Offsets(problem.groups.names, offsets))
    return replace(plain, method="thresholds", strength=np.nan, model=model)


def _cut(scores: np.ndarray, share: float) -> float:
    """The cut that puts most nearly this share above it. It lies between two scores, so rounding decides no row."""
    values, counts = np.unique(scores.round(6), return_counts=True)
    cuts = np.concatenate([[values[0] - 1e-3], (values[:-1] + values[1:]) / 2, [values[-1] + 1e-3]])
    above = 1 - np.concatenate([[0], counts.cumsum()]) / len(scores)
    return float(cuts[np.abs(above - share).argmin()])
