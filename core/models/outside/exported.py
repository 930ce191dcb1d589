"""An exported model as a scorer, so that it can be audited afresh."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...data.table import Table
from ...errors import InputError, listing
from ...progress import silent
from ..corrected import Corrected
from ..export import load_model, standing_on
from ..fixed import FixedModel
from ..options import ScorerOptions
from .backend import Backend, by_name
from .classes import base_scores
from .replies import Reply


def exported_backend(folder: Path, settings: ScorerOptions, beneath: Backend | None) -> Backend:
    """`beneath` calls the model that an exported correction stands on."""
    model = standing_on(load_model(folder), settings.scorer_score, bool(beneath), ("--scorer-base", "--scorer-score"))
    if not (model.code or model.encoder):
        raise InputError(f"The model in {folder} reads vectors, so it is no scorer. Audit what 'predict' writes.")
    base, text = model.base if isinstance(model, Corrected) else None, model.settings.text
    recorded = base and base.column
    if recorded and (settings.marked("judged") or settings.has_twins or _reads_group(settings)):
        raise InputError(
            f"No edit of the input would reach the scores in '{recorded}'. Leave out edits, twins and any protected "
            "feature, or name the model that gave those scores (--scorer-base)."
        )
    groups = model.settings.protected_columns if model.offsets else ()
    columns = () if text else tuple(dict.fromkeys([*model.columns, *groups]))

    def named(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.set_axis([text, *rows.columns[1:]], axis=1) if text else rows

    def table(rows: pd.DataFrame) -> Table:
        return Table(by_name(rows, columns) if columns else named(rows))

    def call(rows: pd.DataFrame) -> Reply:
        chances = (_on(model, beneath, named(rows)) if beneath else model).answers(table(rows), None, silent, [])
        return Reply(chances, model.classes, np.array(model.classes, dtype=object)[model.decide(chances)])

    def remarks(rows: pd.DataFrame) -> list[str]:
        """The model beneath is not asked again, and the texts' vectors are in the cache."""
        notices: list[str] = []
        FixedModel.answers(model, table(rows), None, silent, notices)
        return notices

    roles: dict[str, Any] = {"scorer_score": recorded} if recorded else {}
    if not settings.has_input:
        roles |= {"text": text} if text else {"features": columns}
    elif bool(text) != bool(settings.text):
        raise InputError(f"The model in {folder} reads {listing(model.columns, 20)}. Name that input, or none.")
    elif recorded and not text:
        roles["features"] = (*settings.features, recorded)
    if base and base.positive is not None and not settings.positive:
        roles["positive"] = model.classes[base.positive ^ base.low_is_positive]
    description = f"the {'corrected' if base else 'retrained'} model in {folder.resolve().name}"
    known = frozenset(level for own in (model.code.columns if model.code else ()) for level in own.levels or ())
    like = beneath or Backend("", "", call, levels=frozenset() if base else known)
    identity = model.fingerprint + like.identity
    like = replace(like, description=description, identity=identity, call=call, remarks=remarks)
    return replace(like, classes=model.classes, columns=columns, roles=roles)


def _reads_group(settings: ScorerOptions) -> bool:
    """Such a column is always edited."""
    return bool(set(settings.protected) & set(settings.features))


def _on(model: FixedModel, beneath: Backend, rows: pd.DataFrame) -> Corrected:
    assert isinstance(model, Corrected)
    base = model.base
    reply = beneath.call(by_name(rows, base.features) if base.features else rows.iloc[:, :1])
    scores = base_scores(reply, model.classes, base.positive, base.model_classes)
    return replace(model, under=lambda *_: scores)
