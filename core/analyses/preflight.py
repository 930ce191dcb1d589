"""Input checks that the analyses would make only after scoring, run early so that no scorer call is wasted."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from ..data.challenger import read_challenger
from ..data.values import texts
from ..models.collapse_check import sample
from ..models.evidence import Evidence
from ..models.features import typed_columns
from ..models.inputs import read_inputs, usable_rows
from ..models.model import MIN_ROWS
from ..models.splits import given_split
from ..progress import Progress
from .controls.reading import read_controls
from .mitigation.recipes import recipe_for
from .subgroups.measures import search_targets

Check = Callable[[Evidence], None]
"""Raises `InputError` for an audit that should not go on. No model has answered yet."""


def no_check(evidence: Evidence) -> None:
    """The `Check` that refuses nothing."""


def check_and_score(
    evidence: Evidence,
    asks: Iterable[Callable[[Evidence, Progress], list[pd.DataFrame]]],
    check: Check,
    progress: Progress,
) -> None:
    """Run the caller's `check`. With a scorer, run the analyses' own too, and only then ask it."""

    def check_rows(read: Evidence) -> None:
        check(read)
        _check_analyses(read.before_answers(), progress)

    if evidence.settings.has_scorer:
        _check_columns(evidence)
        evidence.run_scorer(asks, check_rows, progress)
    else:
        evidence.infer_roles()
        check(evidence)


def _check_columns(evidence: Evidence) -> None:
    """These need no rows, and so not even the call that shows the scorer's classes."""
    settings = evidence.settings
    names = [*settings.control, *settings.subgroups]
    if settings.wants_model or settings.retrain:
        names += settings.features
    if settings.wants_model:
        names += [name for name in settings.adjust_for if name != settings.label]
    for name in dict.fromkeys(names):
        typed_columns(evidence.table, [name], settings)


def _check_analyses(evidence: Evidence, progress: Progress) -> None:
    settings = evidence.settings
    if settings.challenger:
        _check_challenger(evidence)
    if settings.control:
        read_controls(evidence, settings, [])
    if settings.subgroups:
        list(search_targets(evidence, settings, []))
    if settings.wants_model or settings.stress:
        _check_model(evidence, progress)
    if settings.retrain:
        from .mitigation.problem import problem_of

        problem = problem_of(evidence.table, evidence.rows, settings, recipe_for(settings).seeds, progress, [])
        problem.inputs.matrix(problem.first.train)
        if settings.compare_inputs:
            problem.without_group()
    if settings.stress:
        from .mitigation.stress_runs import stress_table

        stress_table(evidence, settings)


def _check_challenger(evidence: Evidence) -> None:
    rows = evidence.rows
    if evidence.as_read.prediction is None:  # The scorer will decide, and its scale is that of probabilities.
        rows = replace(rows, score=np.zeros(len(rows)))
    read_challenger(evidence.table, rows, evidence.decided.prediction, evidence.settings, [])


def _check_model(evidence: Evidence, progress: Progress) -> None:
    """Check the stand-in's inputs. Only a sample of the texts is encoded, so the scorer's cost is announced soon."""
    from .mitigation.problem import encoder_of

    table, rows, settings = evidence.table, evidence.rows, evidence.settings
    usable, encoder = usable_rows(table, rows, settings, []), encoder_of(settings)
    if len(usable) < MIN_ROWS:  # There will be a notice in place of a model.
        return
    design, train = rows.design[usable], np.arange(len(usable))
    if design.split is not None and settings.wants_model:
        train = given_split(design.split, design.units, []).train
    if encoder:
        distinct = pd.unique(texts(table.column(settings.text))[rows.kept][usable])
        encoder.encode(distinct[sample(distinct)], progress)
    else:
        read_inputs(table, rows, usable, settings, None, None, progress, []).matrix(train)
