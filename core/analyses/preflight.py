"""Every question about the input, asked together and before any long work or any call of a scorer."""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..data.date_controls import day_numbers
from ..data.numbers import NotNumbers
from ..data.questions import about_dates, about_numbers, about_roles
from ..data.role_columns import read_columns
from ..data.table import Table
from ..data.values import texts
from ..errors import InputError, ask, gathered, parts_of
from ..models.collapse_check import sample
from ..models.evidence import Evidence
from ..models.features import typed_columns
from ..models.inputs import read_inputs, usable_rows
from ..models.model import MIN_ROWS, encoder_of
from ..models.splits import given_split
from ..progress import Progress
from .base import Analysis

Check = Callable[[Evidence], None]
"""Raises `InputError` for an audit that should not go on. No model has answered yet."""


def no_check(evidence: Evidence) -> None:
    """The `Check` that refuses nothing."""


def check_and_score(evidence: Evidence, analyses: Collection[Analysis], check: Check, progress: Progress) -> None:
    """Run the caller's `check` and those of the analyses. With a scorer, give their warnings, and only then ask it."""
    warned: list[str] = []

    def warn(read: Evidence) -> None:
        if not warned:
            warned.extend(text for analysis in analyses for text in analysis.warnings(read, progress))
            for text in warned:
                progress(text, 0)

    def check_rows(read: Evidence, asked: list[InputError]) -> None:
        with gathered(asked):
            check(read)
        provisional = read.before_answers()
        for analysis in analyses:
            with gathered(asked):
                analysis.check(provisional, progress)
        ask(asked)

    def check_and_warn(read: Evidence) -> None:
        check_rows(read, [])
        warn(read)

    settings = evidence.settings
    inputs = [name for analysis in analyses for name in analysis.columns(settings)]
    asked = _about_columns(evidence.given, settings, inputs)
    if not settings.has_scorer:
        try:
            evidence.infer_roles()
        except InputError as error:
            ask([*asked, *parts_of(error)])
        return check_rows(evidence, asked)
    with gathered(asked):  # Outcomes cannot be read until a trial call has shown the scorer's classes.
        read_columns(evidence.table, settings, [], None)
    ask(asked)
    with suppress(InputError):
        warn(Evidence(evidence.given, settings, evidence.prepare, evidence.weighted_model))
    evidence.run_scorer([analysis.asks for analysis in analyses], check_and_warn, progress)


def _about_columns(table: Table, settings: Any, inputs: list[str]) -> list[InputError]:
    """The questions that need no rows. `inputs` are columns that may hold numbers or categories."""
    asked = about_roles(table, settings)
    for name in dict.fromkeys(inputs):
        with gathered(asked):
            asked += _about_input(table, name, settings)
    if settings.time:
        with gathered(asked):
            asked += about_dates(table, settings.time, settings)
    return asked


def _about_input(table: Table, name: str, settings: Any) -> list[InputError]:
    column, is_coded = table.column(name), name in settings.categorical
    if name in settings.control and not is_coded and day_numbers(column, settings) is not None:
        return about_dates(table, name, settings)
    # The user's model gets its inputs as it always does, with any codes.
    is_passed_on = (settings.has_scorer or settings.model is not None) and name not in settings.control
    if not (is_coded or name in settings.protected):
        with suppress(NotNumbers):
            asked = about_numbers(table, name, settings)
            return [] if is_passed_on and name in settings.features else asked
    typed_columns(table, [name], settings)
    return []


def check_model(evidence: Evidence, progress: Progress) -> None:
    """Check the stand-in's inputs. Only a sample of the texts is encoded, so the scorer's cost is announced soon."""
    table, rows, settings = evidence.table, evidence.rows, evidence.settings
    if settings.open_model or not settings.has_scorer:  # The model's own fit comes as soon.
        return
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
