"""The candidates that keep the user's model: itself, its other thresholds, and corrections on top of it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...models.corrected import LOGIT_SD, Base, Corrected
from ...models.features import FeatureCode
from ...models.heads import Head
from ...progress import Progress, within
from .baseline import Baseline
from .candidates import Candidate, InputSpace, shifted
from .cuts import cheapest_threshold
from .problem import Problem
from .recipes import PENALTIES
from .training import Sample, train

_ODDS_RATIOS = (1 / 3, 2 / 3, 3 / 2, 3)


def uncorrected_candidates(problem: Problem, baseline: Baseline) -> Iterator[Candidate]:
    """The user's model, once for each seed.

    With two classes, it is also tried at thresholds that scale the selection odds, and at the cheapest for any costs.
    """
    base, no_features = baseline.base, np.empty((len(baseline.decided), 0))
    model = _uncorrected(problem, base) if base else None
    for seed in problem.splits:
        yield Candidate("yours", np.nan, seed, model, no_features, baseline.scores, baseline.decided)
    if base is None or base.threshold is None or baseline.scores is None:
        return
    rows = problem.first.train
    scores, design = baseline.scores[rows], problem.design[rows]
    share, odds = design.mean(scores >= base.threshold), np.array(_ODDS_RATIOS)
    below = 1 - share * odds / (share * odds + 1 - share)
    cumulative = design.weight[order := scores.argsort()].cumsum()
    cuts = scores[order[np.searchsorted(cumulative / cumulative[-1], below).clip(max=len(scores) - 1)]]
    digits = 2 - int(np.floor(np.log10(scores.std() or 1)))
    cheapest = _for_costs(base, baseline.scores, rows, problem).threshold or base.threshold
    for cut in sorted({*cuts.round(digits).tolist(), cheapest} - {base.threshold}):
        if base.spread or 0 < cut < 1:
            model = _uncorrected(problem, replace(base, threshold=cut, former_threshold=base.threshold))
            yield Candidate(
                "threshold", np.nan, problem.settings.seed, model, no_features, baseline.scores, variant=f"{cut:g}"
            )


def _uncorrected(problem: Problem, base: Base) -> Corrected:
    head = Head([(np.empty((0, len(problem.classes))), np.zeros(len(problem.classes)))])
    return Corrected(problem.classes, head, problem.settings, FeatureCode(()), decide=base.rule, base=base)


def corrections(space: InputSpace, penalties: tuple[str, ...], progress: Progress) -> Iterator[Candidate]:
    """A correction for each penalty, seed and λ above 0. At λ = 0 it would be the user's model."""
    problem, baseline = space.problem, space.problem.baseline
    assert baseline is not None
    assert baseline.base is not None
    assert baseline.scores is not None
    base, lambdas = baseline.base, [value for value in space.recipe.lambdas if value]
    starts = {seed: _start(base, baseline.scores, sample.rows, problem) for seed, sample in space.samples.items()}
    template = Corrected.of(space.template, base)
    for done, penalty in enumerate(penalties if lambdas else ()):
        samples = [_sample(sample, penalty, starts[seed][0]) for seed, sample in space.samples.items()]
        strengths = np.outer(lambdas, [penalty == name for name in PENALTIES])
        step = within(progress, "Correcting your model", done, len(penalties))
        # Error rates are also equal where nobody is selected, and a correction would drift that way.
        recipe = replace(space.recipe, keeps_rate=True) if penalty == "conditional" else space.recipe
        for sample, heads in zip(samples, train(samples, strengths, len(problem.classes), recipe, step), strict=True):
            _, unit, bias = starts[sample.seed]
            for strength, (*hidden, last) in zip(lambdas, (head.layers for head in heads), strict=True):
                head = space.reading(shifted(Head([*hidden, (last[0] * unit, last[1] * unit)]), bias))
                candidate = Candidate(
                    penalty, strength, sample.seed, replace(template, head=head), space.x, baseline.scores
                )
                if problem.settings.keep_rate:
                    candidate = candidate.matching_rate(problem, sample.rows, baseline.decided)
                yield candidate


def _for_costs(base: Base, scores: np.ndarray, rows: np.ndarray, problem: Problem) -> Base:
    """With error costs, and no rate to keep: the base at the threshold where its errors on `rows` cost least."""
    if problem.costs is None or problem.settings.keep_rate:
        return base
    rows = rows[problem.label[rows] >= 0]
    label = problem.label[rows]
    cut = cheapest_threshold(scores[rows], label == base.positive, problem.costs[label] * problem.design.weight[rows])
    if cut is None:
        return base
    return replace(base, threshold=cut if base.spread else float(np.clip(cut, 1e-6, 1 - 1e-6)))


def _start(base: Base, scores: np.ndarray, train: np.ndarray, problem: Problem) -> tuple[np.ndarray, float, np.ndarray]:
    """The user's logits, centred and scaled for training; their scale; and a correction's initial bias.

    The bias moves the threshold for any error costs on the `train` rows, and puts it midway between the scores on its
    two sides, so that ties are not on the boundary.
    """
    logits, rows = base.logits(scores), problem.first.train
    side = np.arange(logits.shape[1]) == (base.positive if base.threshold is not None else -1)
    logits, bias = logits - base.cut * side, np.zeros(len(side))
    if side.any():
        margin, is_high = logits[rows] @ side, scores[rows] >= _for_costs(base, scores, train, problem).threshold
        if is_high.any() and not is_high.all():
            bias = -(margin[is_high].min() + margin[~is_high].max()) / 2 * side
    logits = logits + bias - (logits + bias).mean(1, keepdims=True)
    unit = 2 * float(np.sqrt(logits[rows].var(0).mean())) / LOGIT_SD or 1.0
    return (logits / unit).astype(np.float32), unit, bias


def _sample(sample: Sample, penalty: str, start: np.ndarray) -> Sample:
    """A row without a label counts for parity, and not for error rates."""
    if penalty == "marginal":
        return replace(sample, label=start.argmax(1), start=start)
    group = np.where(sample.label < 0, -1, sample.group)
    return replace(sample, label=sample.label.clip(0), group=group, start=start)
