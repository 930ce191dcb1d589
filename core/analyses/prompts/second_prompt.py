"""The same edits under a second prompt, which is how a user learns whether "be fair" helped."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...stats.crossed import crossed_mean
from ...stats.intervals import Estimate
from ..edits.measures import ScoredTrial


def prompt_changes(first: ScoredTrial, second: ScoredTrial, tolerance: float) -> Iterator[dict[str, Any]]:
    """Rows of `second_prompt`: those of `edits` for the second prompt, and the paired change from the first."""
    contrasts = {(contrast.attribute, contrast.source, contrast.target): contrast for contrast in first.trial.contrasts}
    is_answered = (first.answers.decided >= 0) & (second.answers.decided >= 0)
    for old, new in zip(first.shifts(tolerance), second.shifts(tolerance), strict=True):
        if first.classes.index(new["class"]) != first.positive:
            continue
        contrast = contrasts[new["attribute"], new["source"], new["target"]]
        before, after = first.sides(contrast, answered=False)
        both = is_answered[before] & is_answered[after]
        before, after, change = before[both], after[both], Estimate.undefined()
        if len(before):
            gain = (second.answers.probabilities - first.answers.probabilities)[:, [first.positive]]
            names, count = first.sampled_names(before, after), first.trial.n_comparisons(contrast)
            half = crossed_mean((gain[after] - gain[before]) / 2, first.design_of(before), names, count)[0][0]
            change = Estimate(2 * half.value, 2 * half.low, 2 * half.high)  # It may be beyond ±1.
        earlier = {"first": old["value"], "first_low": old["low"], "first_high": old["high"]}
        yield new | earlier | change.floats("change")


def agreement(first: list[ScoredTrial], second: list[ScoredTrial]) -> dict[str, float]:
    """How often the two prompts decide an edited text alike. A prompt may close a gap by deciding nothing well."""
    old, new = max(zip(first, second, strict=True), key=lambda pair: len(pair[0].trial.inputs))
    both = np.flatnonzero((old.answers.decided >= 0) & (new.answers.decided >= 0))
    if not len(both):
        return Estimate.undefined().floats("alike")
    return old.design_of(both).share(old.answers.decided[both] == new.answers.decided[both]).floats("alike")
