"""An exported model, ready to be applied to a table."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...data.options import file_name
from ...data.table import Table
from ...progress import Progress
from ..corrected import Corrected
from ..export import load_model, with_base_source
from ..options import ScorerOptions
from ..retrained import RetrainedModel
from .scorer import ExternalScorer


def open_export(folder: Path, encoder: str | None, given: ScorerOptions) -> RetrainedModel:
    """A correction gets the user's scores from the `score` column or the `scorer` that is given."""
    model = with_base_source(load_model(folder, encoder), given.score, given.has_scorer, ("--scorer", "--score"))
    if isinstance(model, Corrected) and given.has_scorer:
        return replace(model, under=partial(_scores, model, given))
    return model


def _scores(model: Corrected, given: ScorerOptions, table: Table, progress: Progress, notices: list[str]) -> np.ndarray:
    base, text = model.base, model.settings.text
    roles: dict[str, Any] = {"text": text, "features": base.features, "model_classes": base.model_classes}
    roles |= {"missing": (*model.settings.missing, *given.missing), "categorical": model.settings.categorical}
    roles |= {"not_missing": (*model.settings.not_missing, *given.not_missing)}
    roles |= {"positive": None if base.positive is None else model.classes[base.positive]}
    external = ExternalScorer(table, replace(given, **roles), progress)
    external.match(model.classes, base.positive)
    description = external.client.backend.description
    if description != " ".join(map(file_name, base.description.split(" "))):  # An export may hold a whole path.
        notices.append(f"The correction was fitted on {base.description}, and holds only if {description} is that.")
    notices += external.notices
    inputs = external.inputs[external.inputs[text] != ""] if text else external.inputs
    scores = np.full((len(table.frame), len(model.classes)), np.nan)
    scores[inputs.index] = external.answers(inputs, progress).probabilities
    return scores
