"""The baseline: the user's model, which every cost is measured against."""

from dataclasses import dataclass, replace

import numpy as np

from ...models.corrected import Base
from ...models.evidence import Evidence
from ...models.scorer import Answers, AtLeast
from ...progress import Progress
from .options import RetrainOptions

LOGIT_SD = 2.5
"""The standard deviation of a typical model's logits. Any scores are brought to it, so that λ means one thing."""


@dataclass(frozen=True, eq=False)
class Baseline:
    """`decided` has each row's class, or -1. With a `base`, the model can be corrected, from its `scores`."""

    description: str
    decided: np.ndarray
    scores: np.ndarray | None = None
    base: Base | None = None

    def __getitem__(self, rows: np.ndarray) -> "Baseline":
        return replace(self, decided=self.decided[rows], scores=None if self.scores is None else self.scores[rows])


def baseline_of(evidence: Evidence, settings: RetrainOptions, progress: Progress) -> Baseline | None:
    """The baseline, from the first that exists: a column of scores, the model itself, or a column of decisions."""
    rows = evidence.rows
    if settings.score and not settings.prediction:
        assert rows.prediction is not None
        assert rows.score is not None
        description = f"the score '{settings.score}', positive {settings.positive_side}"
        base = Base(
            description, settings.score, rows.high_class, settings.threshold, low_is_positive=rows.low_is_positive
        )
        return Baseline(description, rows.prediction, rows.score, _scaled(base, rows.score))
    if answers := evidence.answered():
        description = evidence.external.client.backend.description if evidence.external else "your model"
        return _of_answers(description, answers[rows.kept], rows.positive, settings)
    if settings.model is not None:
        model, answers = evidence.model(progress), Answers.none(len(rows), len(rows.classes))
        answers[model.inputs.rows] = Answers(model.probabilities, model.predicted)
        return _of_answers(model.summary["description"], answers, rows.positive, settings)
    if rows.prediction is None:
        return None
    order = -rows.score if rows.score is not None and rows.low_is_positive else rows.score
    return Baseline(f"the decisions in '{settings.prediction}'", rows.prediction, order)


def _of_answers(description: str, answers: Answers, positive: int | None, settings: RetrainOptions) -> Baseline:
    base = Base(description, features=settings.features, model_classes=settings.model_classes)
    if answers.probabilities.shape[1] > 2:
        return Baseline(description, answers.decided, answers.probabilities, base)
    scores, rule, threshold = answers.probabilities[:, positive], answers.rule(), 0.5
    if isinstance(rule, AtLeast):
        threshold = rule.threshold if rule.position == positive else 1 - rule.threshold
    known = answers.decided >= 0
    for guess in (0.5 + 1e-9, 0.5, settings.threshold):  # Prefer a round threshold that decides alike.
        if guess is not None and ((scores[known] >= guess) == (answers.decided[known] == positive)).all():
            threshold = guess
    base = replace(base, positive=positive, threshold=float(np.clip(threshold, 1e-6, 1 - 1e-6)))
    return Baseline(description, answers.decided, scores, base)


def _scaled(base: Base, scores: np.ndarray) -> Base:
    if 0 <= np.nanmin(scores) <= np.nanmax(scores) <= 1 and 0 < float(base.threshold or 0) < 1:
        return base
    return replace(base, spread=float(np.nanstd(scores)) / LOGIT_SD or 1.0)
