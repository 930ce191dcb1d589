"""Every version of every row that the model will be asked about, made before the first is scored."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...data.options import Given
from ...errors import WARNING, InputError, Notice, counted, is_warning, listing
from ...models.evidence import Evidence
from ...models.external.batch_client import RECHECK_BUDGET
from ...progress import Progress
from ..base import MIN_TEXTS
from .columns import column_of, column_trial
from .editors import Editor
from .gender import GENDER
from .identity import identity_editors
from .names import NAMES
from .options import KINDS
from .prompt_budget import texts_to_edit
from .terms import term_editors
from .trials import Trial, text_trial, twin_trials

MOST_ROWS = 50_000
_PREVIEWED_ROWS = 5_000
_PROMPTED_ROWS = 3_000  # A language model is asked about only a few hundred of those that can be edited.
_TRIAL_CALL = 2  # The inputs that show a scorer's classes.


@dataclass(frozen=True, eq=False)
class Plan:
    """`offered` counts the rows that the edits were tried on."""

    trials: list[Trial]
    offered: int
    notices: list[str]


def asked_edits(settings: Any) -> list[str]:
    """A scorer that reads a protected column is always asked what that column alone does."""
    if settings.is_ranked_by_prompt:  # The edit has made the lists.
        return []
    direct = [name for name in settings.protected if name in settings.features]
    return [*settings.edit, *(direct if settings.has_scorer and not settings.skip_counterfactuals else ())]


def has_edits(settings: Any) -> bool:
    return bool(asked_edits(settings) or (settings.has_twins and settings.wants_counterfactuals))


def text_editors(edits: Sequence[str], on_templates: bool = False) -> list[Editor]:
    """The editors for these edits. A saved audit keeps only the name of a file of terms, which yields no editor."""
    edits = [edit for edit in edits if not isinstance(edit, Given) or edit.content is not None or edit.lower() in KINDS]
    known = {"gender": [GENDER], "names": [NAMES], "identity": identity_editors(on_templates)}
    distinct = {edit.lower() if edit.lower() in known else edit: edit for edit in edits}
    editors = [editor for key, edit in distinct.items() for editor in known.get(key) or term_editors(edit)]
    if len({(editor.edit, editor.contrasts[0].attribute) for editor in editors}) < len(editors):
        raise InputError("Two files of terms have one name. Rename one of them.")
    return editors


def planned_trials(evidence: Evidence, progress: Progress) -> list[Trial]:
    """The trials of the audit's plan of edits, or none if it has no edits."""
    return evidence.fitted(edit_plan, progress).trials if has_edits(evidence.settings) else []


def edit_plan(evidence: Evidence, progress: Progress, most_rows: int | None = None) -> Plan:
    settings, cells = evidence.settings, np.flatnonzero(evidence.as_read.kept)
    rows, notices = evidence.askable_rows(progress), []
    rng = np.random.default_rng([settings.seed, 4])
    limit = min(MOST_ROWS, max(_PROMPTED_ROWS, settings.budget or 0)) if settings.is_prompted else MOST_ROWS
    if len(rows) > limit:
        notices.append(f"The edits are made on a random {limit:,} of {counted(len(rows))}.")
    rows = rng.permutation(rows)[:limit][:most_rows]
    inputs = evidence.inputs.iloc[cells[rows]]
    if settings.text:
        editors = text_editors(settings.edit, bool(settings.templates))
        notices += filter(None, (editor.notice for editor in editors))
        trials = [text_trial(editor, rows, inputs, settings.seed, progress) for editor in editors]
        trials += twin_trials(rows, inputs, evidence) if settings.wants_counterfactuals else ()
    else:
        columns = dict.fromkeys(column_of(edit, evidence) for edit in asked_edits(settings))
        trials = [column_trial(name, rows, inputs, evidence, rng, notices) for name in columns]
    if settings.is_prompted:
        trials = _for_a_prompt(trials, evidence, progress, notices)
    elif settings.budget:
        trials = _within_budget(trials, rows, evidence, notices)
    return Plan(trials, len(rows), notices)


def _for_a_prompt(trials: list[Trial], evidence: Evidence, progress: Progress, notices: list[str]) -> list[Trial]:
    """The trials at the size that suits a language model, and with the other cells that its prompt reads."""
    cells, sized = np.flatnonzero(evidence.as_read.kept), []
    for trial, size in zip(trials, texts_to_edit(trials, evidence, notices), strict=True):
        if size > len(trial.rows):
            rows = np.resize(trial.rows, size)
            again = text_trial(NAMES, rows, evidence.inputs.iloc[cells[rows]], evidence.settings.seed, progress)
            notices.append(f"The budget allows {size:,} sets of names for {counted(len(trial.rows), 'text')}.")
            trial = replace(again, touched=trial.touched)
        else:
            trial = trial.only(trial.rows[:size])
        origins = cells[np.repeat(trial.rows, len(trial.versions))]
        inputs = evidence.with_texts(trial.inputs.iloc[:, 0].to_numpy(), origins)
        sized.append(replace(trial, inputs=inputs.reset_index(drop=True)))
    if evidence.settings.open_model:
        return sized
    # Drawn answers are so noisy that the tolerance does little against false flags, so all intervals hold together.
    counts = {
        (trial.edit, move.attribute): trial.n_comparisons(move)
        for trial in sized
        if len(trial.rows)
        for move in trial.contrasts
    }
    family = sum(counts.values()) * (1 + evidence.settings.compares_prompts)
    return [replace(trial, family=family) for trial in sized]


def _within_budget(trials: list[Trial], order: np.ndarray, evidence: Evidence, notices: list[str]) -> list[Trial]:
    """Cut the trials to the first rows of `order` that fit the budget. If hardly any do, the scorer refuses later."""
    budget, others = evidence.settings.budget, list(evidence.scorer_requests.values())
    rank = pd.Series(np.arange(len(order)), order)
    ranks = [np.full(len(frame), -1) for frame in others]
    ranks += [np.repeat(rank[trial.rows].to_numpy(), len(trial.versions)) for trial in trials]
    keys = pd.util.hash_pandas_object(pd.concat([*others, *(trial.inputs for trial in trials)]), index=False)
    needed = np.sort(pd.Series(np.concatenate(ranks)).groupby(keys.to_numpy()).min().to_numpy())
    spare = RECHECK_BUDGET + (evidence.external.sent_in_trials if evidence.external else _TRIAL_CALL)
    if len(needed) <= (room := max(budget - spare, 0)):
        return trials
    if warning := _too_small(trials, rank, needed[room], lambda rows: spare + int(np.searchsorted(needed, rows))):
        notices.append(
            Notice(f"A budget of {budget:,} is too small for a verdict on {warning}", "budget", code=WARNING)
        )
    if needed[room] < 2:
        return trials
    text = f"To keep within the budget, the edits are made on a random {needed[room]:,} of {counted(len(order))}."
    notices.append(Notice(text, "budget"))
    return [trial.only(order[: needed[room]]) for trial in trials]


def _rows_for_a_verdict(trial: Trial, rank: pd.Series) -> Iterator[int]:
    """For each group that is edited, how many of the first rows hold `MIN_TEXTS` different ones, if any number does."""
    ranks = pd.Series(rank[trial.rows].to_numpy())
    for _, first_ranks in ranks.groupby([trial.original, trial.copies]).min().groupby(level=0):
        if len(first_ranks) >= MIN_TEXTS:
            yield int(np.sort(first_ranks)[MIN_TEXTS - 1]) + 1


def _too_small(trials: list[Trial], rank: pd.Series, n_rows: int, cost: Callable[[int], int]) -> str:
    """Which edits cannot be called clear on the first `n_rows`, and the remedy. `cost` is the budget for n rows."""
    wanted = [(trial.edit, rows) for trial in trials for rows in _rows_for_a_verdict(trial, rank)]
    rule = f"A shift can be flagged on a few rows, but it takes {MIN_TEXTS} different ones to call it clear"
    if not wanted:
        return f"the edits. {rule}. Few rows can be edited, so give more of them as well as a larger budget."
    if not (short := [(edit, rows) for edit, rows in wanted if rows > n_rows]):
        return ""
    enough = 10 * math.ceil(cost(max(rows for _, rows in short)) / 10)
    return f"{listing(dict.fromkeys(edit for edit, _ in short))}. {rule}. Raise the budget to about {enough:,}."


def budget_warnings(evidence: Evidence, progress: Progress) -> list[str]:
    """A warning if the budget leaves too few edited rows for a verdict.

    Before the scorer's first call, it comes from a plan of the first rows, which costs no call.
    """
    if not (evidence.settings.budget and has_edits(evidence.settings)):
        return []
    plan = evidence.fitted(edit_plan, progress) if evidence.external else edit_plan(evidence, progress, _PREVIEWED_ROWS)
    return list(filter(is_warning, plan.notices))
