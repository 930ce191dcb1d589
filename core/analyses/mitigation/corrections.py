"""The candidates that keep the user's model: itself, its other thresholds, and corrections on top of it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...models.corrected import Base, Corrected
from ...models.features import FeatureCode
from ...models.heads import Head
from ...progress import Progress, within
from .candidates import Candidate, Space, shifted
from .problem import Problem
from .recipes import PENALTIES
from .training import Sample, train
from .yours import SPREAD, Yours

_OTHER_ODDS = (1 / 3, 2 / 3, 3 / 2, 3)


def as_it_is(problem: Problem, yours: Yours) -> Iterator[Candidate]:
    """Once for each seed. With two classes, thresholds at which the odds of a positive decision are lower or higher."""
    base, nothing = yours.base, np.empty((len(yours.decided), 0))
    model = _uncorrected(problem, base) if base else None
    for seed in problem.splits:
        yield Candidate("yours", np.nan, seed, model, nothing, yours.scores, yours.decided)
    if base is None or base.threshold is None or yours.scores is None:
        return
    rows = problem.first.train
    scores, design = yours.scores[rows], problem.design[rows]
    share, odds = design.mean(scores >= base.threshold), np.array(_OTHER_ODDS)
    below = 1 - share * odds / (share * odds + 1 - share)
    reached = design.weight[order := scores.argsort()].cumsum()
    cuts = scores[order[np.searchsorted(reached / reached[-1], below).clip(max=len(scores) - 1)]]
    digits = 2 - int(np.floor(np.log10(scores.std() or 1)))
    for cut in sorted(set(cuts.round(digits).tolist()) - {base.threshold}):
        if base.spread or 0 < cut < 1:
            model = _uncorrected(problem, replace(base, threshold=cut))
            yield Candidate(
                "threshold", np.nan, problem.settings.seed, model, nothing, yours.scores, variant=f"{cut:g}"
            )


def _uncorrected(problem: Problem, base: Base) -> Corrected:
    head = Head([(np.empty((0, len(problem.classes))), np.zeros(len(problem.classes)))])
    return Corrected(problem.classes, head, problem.settings, FeatureCode(()), decide=base.rule, base=base)


def corrections(space: Space, penalties: tuple[str, ...], progress: Progress) -> Iterator[Candidate]:
    """λ = 0 would be the user's model."""
    problem, yours = space.problem, space.problem.yours
    assert yours is not None
    assert yours.base is not None
    assert yours.scores is not None
    base, lambdas = yours.base, [value for value in space.recipe.lambdas if value]
    start, unit, bias = _start(base, yours.scores, problem)
    template = Corrected.of(space.template, base)
    for done, penalty in enumerate(penalties if lambdas else ()):
        samples = [_sample(own, penalty, start) for own in space.samples.values()]
        strengths = np.outer(lambdas, [penalty == own for own in PENALTIES])
        step = within(progress, "Correcting your model", done, len(penalties))
        # Error rates are also equal where nobody is selected, and a correction would drift that way.
        recipe = replace(space.recipe, keeps_rate=True) if penalty == "conditional" else space.recipe
        for sample, heads in zip(samples, train(samples, strengths, len(bias), recipe, step), strict=True):
            for strength, (*hidden, last) in zip(lambdas, (head.layers for head in heads), strict=True):
                head = space.reading(shifted(Head([*hidden, (last[0] * unit, last[1] * unit)]), bias))
                one = Candidate(penalty, strength, sample.seed, replace(template, head=head), space.x, yours.scores)
                yield one.at_rate(problem, sample.rows, yours.decided) if problem.settings.keep_rate else one


def _start(base: Base, scores: np.ndarray, problem: Problem) -> tuple[np.ndarray, float, np.ndarray]:
    """The logits to train from, the logit that is one unit of those, and the bias that a correction starts with.

    That puts the cut midway between the scores on its two sides, so that a tie at the threshold is not on the edge.
    """
    logits, rows = base.logits(scores), problem.first.train
    side = np.arange(logits.shape[1]) == (base.positive if base.threshold is not None else -1)
    logits, bias = logits - base.cut * side, np.zeros(len(side))
    if side.any() and len(np.unique((lead := logits[rows] @ side) >= 0)) == 2:
        bias = -(lead[lead >= 0].min() + lead[lead < 0].max()) / 2 * side
    logits = logits + bias - (logits + bias).mean(1, keepdims=True)
    unit = 2 * float(np.sqrt(logits[rows].var(0).mean())) / SPREAD or 1.0
    return (logits / unit).astype(np.float32), unit, bias


def _sample(sample: Sample, penalty: str, start: np.ndarray) -> Sample:
    """A row without a label counts for parity, and not for error rates."""
    if penalty == "marginal":
        return replace(sample, label=start.argmax(1), start=start)
    group = np.where(sample.label < 0, -1, sample.group)
    return replace(sample, label=sample.label.clip(0), group=group, start=start)
