"""Input checks that the analyses would make only after scoring, run early so that no scorer call is wasted."""

from collections.abc import Callable, Collection
from contextlib import suppress

import numpy as np
import pandas as pd

from ..data.values import texts
from ..errors import InputError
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
    """Run the caller's `check`. With a scorer, run the analyses' checks and warnings too, and only then ask it."""
    warned: list[str] = []

    def warn(read: Evidence) -> None:
        if not warned:
            warned.extend(text for analysis in analyses for text in analysis.warnings(read, progress))
            for text in warned:
                progress(text, 0)

    def check_rows(read: Evidence) -> None:
        check(read)
        provisional = read.before_answers()
        for analysis in analyses:
            analysis.check(provisional, progress)
        warn(read)

    if evidence.settings.has_scorer:
        # Columns need no rows, and so not even the call that shows the scorer's classes.
        for name in dict.fromkeys(name for analysis in analyses for name in analysis.columns(evidence.settings)):
            typed_columns(evidence.table, [name], evidence.settings)
        with suppress(InputError):  # Some rows cannot be read until a trial call has shown the scorer's classes.
            warn(Evidence(evidence.given, evidence.settings, evidence.prepare, evidence.weighted_model))
        evidence.run_scorer([analysis.asks for analysis in analyses], check_rows, progress)
    else:
        evidence.infer_roles()
        check(evidence)


def check_model(evidence: Evidence, progress: Progress) -> None:
    """Check the stand-in's inputs. Only a sample of the texts is encoded, so the scorer's cost is announced soon."""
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
