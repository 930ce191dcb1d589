"""The baseline: the user's model, which every cost is measured against."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...data.rows import Rows
from ...errors import InputError
from ...models.corrected import LOGIT_SD, Base
from ...models.evidence import Evidence
from ...models.scorer import Answers, AtLeast
from ...progress import Progress
from ...results.figures import percent
from .cuts import cheapest_threshold
from .options import RetrainOptions

_MAX_OVERRIDES = 0.25  # As a share of the rarer decision. With more, the score is not what decides.


@dataclass(frozen=True, eq=False)
class Baseline:
    """`decided` has each row's class, or -1. With a `base`, the model can be corrected, from its `scores`.

    It `has_overrides` if some recorded decisions are not those of the `base`.
    """

    description: str
    decided: np.ndarray
    scores: np.ndarray | None = None
    base: Base | None = None
    has_overrides: bool = False

    def __getitem__(self, rows: np.ndarray) -> "Baseline":
        return replace(self, decided=self.decided[rows], scores=None if self.scores is None else self.scores[rows])


def baseline_of(
    evidence: Evidence, settings: RetrainOptions, progress: Progress, notices: list[str]
) -> Baseline | None:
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
    if settings.correct:
        return _of_decisions_and_scores(rows, settings, notices)
    order = -rows.score if rows.score is not None and rows.low_is_positive else rows.score
    return Baseline(f"the decisions in '{settings.prediction}'", rows.prediction, order)


def _of_decisions_and_scores(rows: Rows, settings: RetrainOptions, notices: list[str]) -> Baseline:
    """The recorded decisions, on a base whose threshold and direction reproduce the most of them."""
    assert rows.prediction is not None
    assert rows.score is not None
    known, named = ~np.isnan(rows.score), f"the decisions in '{settings.prediction}'"
    scores, decided, design = rows.score[known], rows.prediction[known], rows.design[known]
    if len(rows.classes) != 2 or len(np.unique(decided)) < 2:
        raise InputError(f"A score can be corrected where it parts two decisions, and {named} are not two. Retrain.")
    fits = [
        (float(design.mean((scores >= cut) != (decided == high))), high, cut)
        for high in (0, 1)
        if (cut := cheapest_threshold(scores, decided == high, design.weight)) is not None
    ]
    share = float(design.mean(decided == 1))
    missed, high, cut = min(fits, default=(min(share, 1 - share), 1, 0.0))
    if missed > _MAX_OVERRIDES * min(share, 1 - share):
        raise InputError(
            f"A correction moves '{settings.score}', and {named} do not follow that score: at its best threshold, "
            f"{percent(missed)} of them go the other way. Retrain, or give the score a threshold in place of them."
        )
    rule = f"'{rows.classes[high]}' from {cut:g} up"
    text = f"A correction starts from the threshold on '{settings.score}' that best gives {named}: {rule}."
    if missed:
        text += f" {percent(missed)} of them go the other way, and a correction does not repeat those."
    notices.append(text)
    base = Base(
        f"the score '{settings.score}', {rule}", settings.score, high, cut, low_is_positive=high != rows.positive
    )
    return Baseline(named, np.where(known, rows.prediction, -1), rows.score, _scaled(base, rows.score), missed > 0)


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
    """The base with the scale of its column of scores."""
    deviation, (least, low, high, most) = float(np.nanstd(scores)), np.nanquantile(scores, [0, 0.05, 0.95, 1])
    base = replace(base, usual=_outwards(low, high, deviation / 10), extent=_outwards(least, most, (most - least) / 2))
    are_probabilities = 0 <= least <= most <= 1 and 0 < float(base.threshold or 0) < 1
    return base if are_probabilities else replace(base, spread=deviation / LOGIT_SD or 1.0)


def _outwards(low: float, high: float, coarseness: float) -> tuple[float, float]:
    """A range, widened to multiples of the largest power of ten within `coarseness`, so that it is nobody's score."""
    digits = -int(np.floor(np.log10(coarseness or 1)))
    step = 10.0**-digits
    return round(math.floor(low / step) * step, digits), round(math.ceil(high / step) * step, digits)
