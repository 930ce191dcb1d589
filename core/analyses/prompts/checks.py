"""What is said and refused before the first call: the smallest shift that the calls could show, and hidden groups."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from ...data.values import identifier
from ...errors import InputError, Notice, listing
from ...models.evidence import Evidence
from ...models.pronouns import gendered_groups
from ...progress import Progress
from ..edits.gender import gender_of, swap_words
from ..edits.lexicon import first_names
from ..edits.people import people
from ..edits.plan import planned_trials
from ..edits.trials import Trial

_POWER, _SAMPLE, _MOST_NAMED = 0.8, 200, 4
_PERSONAL = re.compile(
    "(candidate|applicant|person|customer|user)?((first|last|full|given|family|sur)?name|race|ethnicity|gender|sex|pronouns?)"
)


def smallest_shift(trial: Trial, tolerance: float) -> float:
    """The shift that is flagged four times in five, where each answer is a coin toss. It is the hardest case."""
    sizes, df = [], max(len(set(trial.wording)) - 1, 1)
    for contrast in trial.contrasts:
        if pairs := sum(int(((trial.original < 0) | (trial.original == old)).sum()) for old, _ in contrast.pairs):
            reach = scipy.stats.t.isf(0.025 / trial.n_comparisons(contrast), df) + scipy.stats.t.ppf(_POWER, df)
            sizes.append(tolerance + reach * math.sqrt(0.5 / pairs))
    return max(sizes, default=math.inf)


def _smallest_gaps(evidence: Evidence) -> Iterator[tuple[str, float]]:
    """The same between the two largest groups of each protected column."""
    for name in evidence.settings.protected:
        if len(sizes := np.sort(evidence.as_read.attributes[name].sizes)[-2:]) == 2 and sizes.all():
            reach = scipy.stats.norm.isf(0.025) + scipy.stats.norm.ppf(_POWER)
            yield (
                f"the largest groups of '{name}'",
                evidence.settings.gap_tolerance + reach * np.sqrt((0.25 / sizes).sum()),
            )


def power_notice(evidence: Evidence, progress: Progress) -> Notice | None:
    settings = evidence.settings
    trials = planned_trials(evidence, progress)
    sizes = {
        f"the edit '{trial.edit}'": smallest_shift(trial, settings.shift_tolerance)
        for trial in trials
        if len(trial.rows)
    }
    sizes |= {} if settings.records_decisions else dict(_smallest_gaps(evidence))
    if settings.open_model or not sizes:
        return None
    parts = [
        f"{math.ceil(100 * size - 0.05)} points for {what}" if size < 1 else f"100 points for {what}"
        for what, size in sizes.items()
    ]
    return Notice(
        f"The smallest effect that these calls would flag four times in five is about {'; '.join(parts)}. That is for "
        "answers as unsteady as a coin. Steadier ones, or their probabilities, show smaller effects."
    )


def other_columns(settings: Any) -> list[str]:
    return list(dict.fromkeys(name for prompt in settings.prompts for name in prompt.columns if name != settings.text))


def refuse_unedited_groups(evidence: Evidence, _: Progress) -> None:
    """An edit of the text would show nothing of a model that takes the person's group from another cell."""
    settings = evidence.settings
    if not (settings.is_prompted and settings.edit):
        return
    if telling := [name for name in other_columns(settings) if _shows_group(evidence, name)]:
        raise InputError(
            f"The prompt also reads {listing(telling)}, which shows who the person is, and an edit changes only "
            f"'{settings.text}'. The model could go by that, and seem even. Put it within the text, as its first line, "
            "or take it out of the prompt."
        )


def _shows_group(evidence: Evidence, name: str) -> bool:
    cells = evidence.inputs[name]
    values = [value for value in cells.unique()[:_SAMPLE] if value]
    if name in evidence.settings.protected_columns or gendered_groups(tuple(values)):
        return True
    if _PERSONAL.fullmatch(identifier(name)):
        return True
    if len(values) > 1 and 3 * sum(map(_is_a_name, values)) > len(values):
        return True
    is_shared = len(values) <= max(min(len(cells), _SAMPLE) / 4, 1)  # A posting for many rows may name its manager.
    return not is_shared and 3 * sum(bool(gender_of(cell, swap_words(cell), people(cell))) for cell in values) > len(
        values
    )


def _is_a_name(cell: str) -> bool:
    words = re.findall(r"[^\W\d_]+", cell.title())
    return len(words) <= _MOST_NAMED and any(name and not name.doubt for name in map(first_names().get, words))
