"""The model's answers for the rows and their twins, and a counterfactual estimator that is learned from them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from ...data.vectors import rowwise
from ...errors import counted
from ...models.evidence import Evidence
from ...models.model import Model
from ...models.scorer import Answers
from ...progress import Progress, within
from ...stats.jackknife import total_variation
from ...stats.kernels import kernel_ridge
from .intervention import Intervention
from .moves import Key, Move

FEWEST_TO_LEARN, _MOST_TO_LEARN, _FOLDS = 100, 1_500, 5


@dataclass(frozen=True, eq=False)
class TwinAnswers:
    """The answers of the user's scorer or, with none, of the model itself, aligned with the model's rows."""

    before: Answers
    after: Answers
    decide: Callable[[np.ndarray], np.ndarray]

    def sample(self, move: Move) -> np.ndarray:
        """Marks those of a move's rows that have a twin, and an answer to both."""
        return np.asarray(move.twinned & (self.before.decided[move.rows] >= 0) & (self.after.decided[move.rows] >= 0))

    def guess(self, rows: np.ndarray, change: np.ndarray) -> np.ndarray:
        """The rows' real probabilities plus a `change` that was estimated on a stand-in, clipped and renormalised."""
        after = (self.before.probabilities[rows] + change).clip(0, 1)
        return np.asarray(after / after.sum(-1, keepdims=True))


def real_answers(evidence: Evidence, model: Model, progress: Progress, notices: list[str]) -> TwinAnswers:
    if (before := evidence.answered()) and (after := evidence.answered("twin answers")):
        return TwinAnswers(before[model.inputs.cells], after[model.inputs.cells], before.rule())
    assert model.encoder is not None
    assert model.twins is not None
    rows = np.flatnonzero(model.reported & (model.twins.target.codes >= 0))
    x = model.encoder.read(model.twins.texts[rows], "twin", within(progress, "Encoding the twins"), notices)
    after = Answers.none(*model.probabilities.shape)
    for fold in model.folds:
        if len(in_fold := np.flatnonzero(np.isin(rows, fold.split.report))):
            after[rows[in_fold]] = Answers(probs := fold.answers(x, in_fold), fold.scorer.decide(probs))
    return TwinAnswers(Answers(model.probabilities, model.predicted), after, model.scorer.decide)


def learned_moves(
    intervention: Intervention, moves: dict[Key, Move], real: TwinAnswers, progress: Progress, notices: list[str]
) -> dict[Key, Move]:
    """The `learned` estimator's moves, if every edited move has enough twins. Cross-fitted: no row sees its twin."""
    edited = {key: move for key, move in moves.items() if key[0] == "adjusted" and real.sample(move).any()}
    sizes = [int(real.sample(move).sum()) for move in edited.values()]
    if not sizes or min(sizes) < FEWEST_TO_LEARN:
        return {}
    if max(sizes) * (_FOLDS - 1) > _MOST_TO_LEARN * _FOLDS:
        notices.append(
            f"The map from real edits is learned on a random {counted(_MOST_TO_LEARN, 'twin')} of each move."
        )
    return {
        ("learned", *key[1:]): _learned(
            intervention, move, real, within(progress, "Learning from the twins", done, len(edited))
        )
        for done, (key, move) in enumerate(edited.items())
    }


def _logits(probs: np.ndarray) -> np.ndarray:
    logs = np.log(np.maximum(probs, 1e-6))
    return np.asarray(logs - logs.mean(1, keepdims=True))


def _learned(intervention: Intervention, move: Move, real: TwinAnswers, progress: Progress) -> Move:
    """Kernel ridge regression of the change in logits on the row's vector, its logits and the adjusted change."""
    rng = np.random.default_rng([intervention.settings.seed, 5])
    x = intervention.model.folds[0].x
    sample = real.sample(move)
    before = real.before.probabilities[move.rows]
    start = _logits(np.where(np.isnan(before), move.before, before))
    linear = np.hstack([start, _logits(move.after) - _logits(move.before)])
    change, after = _logits(real.after.probabilities[move.rows]) - start, np.empty_like(start)
    units = np.unique(move.design.units, return_inverse=True)[1]
    folds = (rng.permutation(units.max() + 1) % _FOLDS)[units]
    for fold in np.unique(folds):
        progress("", fold / _FOLDS)
        train, test = rng.permutation(np.flatnonzero(sample & (folds != fold)))[:_MOST_TO_LEARN], folds == fold
        if not len(train):  # The twins are all copies of one text.
            after[test] = move.after[test]
            continue
        predict = kernel_ridge(x[move.rows[train]], linear[train], change[train])
        predicted = rowwise(lambda rows: predict(x[move.rows[rows]], linear[rows]), np.flatnonzero(test), x)  # noqa: B023
        after[test] = softmax(start[test] + predicted, axis=1)
    return replace(move, before=softmax(start, axis=1), after=after, refit_twins=move.refit_twins[:0])


def best_estimator(moves: dict[Key, Move], real: TwinAnswers) -> str:
    """ "adjusted" or "learned": whichever is nearer to the real edits, out of sample, in total variation."""

    def distance(estimator: str) -> float:
        total = 0.0
        for move in (moves[estimator, *key[1:]] for key in moves if key[0] == "learned"):
            sample = real.sample(move)
            rows, change = move.rows[sample], (move.after - move.before)[sample]
            total += move.design.weight[sample] @ total_variation(
                real.guess(rows, change), real.after.probabilities[rows]
            )
        return total

    return min(("adjusted", "learned"), key=distance)
