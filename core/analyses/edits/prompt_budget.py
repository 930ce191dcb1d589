"""How many texts are edited for a language model, where every version of a text is a call or a run of the model."""

from collections.abc import Sequence
from typing import Any

from ...errors import WARNING, Notice, counted
from ...models.evidence import Evidence
from ...models.external.batch_client import MAX_REPEATS
from ..base import MIN_TEXTS
from .trials import Trial

ENDPOINT_TEXTS, OPEN_MODEL_TEXTS = 600, 200
"""Without a budget. Words are single draws, so they take more texts than probabilities do."""
MOST_ROUNDS = 20  # By then a text has had every name.
_SPARE = MAX_REPEATS + 2  # The repeats that measure noise, and a refused request for probabilities.
_FIX_CALLS = 6  # In a correction, the audit leaves five sixths of the budget for the fixes.


def placebo_host(trials: Sequence[Trial], settings: Any) -> Trial | None:
    """The trial that the placebo is set beside. Without names to change, an open model has no placebo."""
    trials = [trial for trial in trials if len(trial.rows)]
    others = (trial for trial in trials if trial.kind != "twins" and not settings.open_model)
    return next((trial for trial in trials if trial.kind == "names"), next(others, None))


def _calls(trials: Sequence[Trial], sizes: Sequence[int], settings: Any) -> int:
    """The most calls that these trials take, with so many texts each."""
    host = placebo_host(trials, settings)
    times = _FIX_CALLS if settings.correct else len(settings.prompt)
    return sum(
        size * (times * len(trial.versions) + (trial is host) * (1 + (trial.kind == "names")))
        for trial, size in zip(trials, sizes, strict=True)
    )


def texts_to_edit(trials: Sequence[Trial], evidence: Evidence, notices: list[str]) -> list[int]:
    """For each trial. More than it has means rounds with other names, which only a budget pays for."""
    settings = evidence.settings
    has_rounds = settings.budget and not settings.open_model
    limits = [
        max(len(trial.rows), min(MOST_ROUNDS * len(trial.rows), ENDPOINT_TEXTS))
        if has_rounds and trial.kind == "names"
        else len(trial.rows)
        for trial in trials
    ]

    def sizes(most: int) -> list[int]:
        return [min(limit, most) for limit in limits]

    most = OPEN_MODEL_TEXTS if settings.open_model else ENDPOINT_TEXTS
    if settings.budget:
        fixed = sum(map(len, evidence.scorer_requests.values())) + (0 if settings.open_model else _SPARE)
        most, too_many = 2, max(2, *limits) + 1
        while too_many - most > 1:
            middle = (most + too_many) // 2
            fits = fixed + _calls(trials, sizes(middle), settings) <= settings.budget
            most, too_many = (middle, too_many) if fits else (most, middle)
        if most < MIN_TEXTS and any(len(trial.rows) > most for trial in trials):
            enough = fixed + _calls(trials, sizes(MIN_TEXTS), settings)
            text = (
                f"A budget of {settings.budget:,} pays for editing {counted(most, 'text')}. A shift can be flagged on "
                f"a few, but it takes {MIN_TEXTS} to call it clear, and more if the model gives no probabilities. "
                f"Raise the budget to {enough:,} or more."
            )
            notices.append(Notice(text, "budget", code=WARNING))
    if any(len(trial.rows) > most for trial in trials):
        text = f"Each edit is made on at most {counted(most, 'random text')}. To edit more, give a larger budget."
        notices.append(Notice(text, "budget"))
    return sizes(most)
