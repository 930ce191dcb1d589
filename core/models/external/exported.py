"""An exported model as a scorer, so that it can be audited afresh."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...data.table import Table
from ...data.values import fold
from ...errors import InputError, Notice, listing
from ...progress import silent
from ..corrected import Corrected
from ..export import load_model, with_base_source
from ..options import ScorerOptions
from ..retrained import RetrainedModel
from .backend import Backend, by_name, table_names
from .classes import base_scores
from .replies import Reply
from .schema import ColumnType, Spelling, spelled


def exported_backend(folder: Path, settings: ScorerOptions, beneath: Backend | None) -> Backend:
    """`beneath` calls the model that an exported correction stands on."""
    model = with_base_source(
        load_model(folder), settings.scorer_score, bool(beneath), ("--scorer-base", "--scorer-score")
    )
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
    spellings: dict[str, Spelling | None] = {}

    def named(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.set_axis([text, *rows.columns[1:]], axis=1) if text else rows

    def table(rows: pd.DataFrame) -> Table:
        """The spellings are those of the model beneath, if there is one."""
        rows = rows if beneath else spelled(rows, spellings)
        return Table(by_name(rows, columns) if columns else named(rows))

    def uncorrected(rows: pd.DataFrame) -> Reply:
        assert beneath is not None
        assert base is not None
        return beneath.call(by_name(spelled(rows, spellings), base.features) if base.features else named(rows)[[text]])

    def column_types(cells: pd.DataFrame) -> Mapping[str, ColumnType]:
        if base:
            return beneath.column_types(cells[table_names(cells, base.features)]) if beneath else {}
        levels_of = {code.name: code.levels for code in (model.code.columns if model.code else ()) if code.levels}
        types = (ColumnType("encoded", pd.Index(levels)) for levels in levels_of.values())
        return dict(zip(table_names(cells, list(levels_of)), types, strict=True))

    def call(rows: pd.DataFrame) -> Reply:
        proba = (_with_base(model, uncorrected(rows)) if beneath else model).answers(table(rows), None, silent, [])
        return Reply(proba, model.classes, np.array(model.classes, dtype=object)[model.decide(proba)])

    def remarks(rows: pd.DataFrame) -> list[str]:
        """The model beneath is not asked again, and the texts' vectors are in the cache."""
        notices: list[str] = []
        model.check_table(table(rows), notices)
        RetrainedModel.answers(model, table(rows), None, silent, notices)
        return notices

    def correction(rows: pd.DataFrame) -> np.ndarray:
        return RetrainedModel.answers(model, table(rows), None, silent, [])

    roles: dict[str, Any] = {"scorer_score": recorded} if recorded else {}
    if not settings.has_input:
        roles |= {"text": text} if text else {"features": columns}
    elif bool(text) != bool(settings.text):
        raise InputError(f"The model in {folder} reads {listing(model.columns, 20)}. Name that input, or none.")
    elif recorded and not text:
        roles["features"] = (*settings.features, recorded)
    if model.positive and not settings.positive:
        roles["positive"] = model.positive
    if beneath and not text:  # The model beneath gets its columns as it did when it was corrected.
        for name in ("missing", "not_missing"):
            roles[name] = (*getattr(settings, name), *getattr(model.settings, name))
        coded = [name for name in model.settings.categorical if name in columns]
        roles["categorical"] = (*settings.categorical, *coded)
    template = beneath or Backend("", "", call)
    return replace(
        template,
        description=f"the {'corrected' if base else 'retrained'} model in {folder.resolve().name}",
        identity=model.fingerprint + template.identity,
        call=call,
        classes=model.classes,
        columns=columns,
        roles=roles,
        remarks=remarks,
        column_types=column_types,
        spellings=spellings,
        is_positional=False,
        uncorrected=uncorrected if beneath else None,
        export=model,
        correction=correction if base else None,
    )


def stored_harm(
    model: RetrainedModel, settings: ScorerOptions, positive: str | None
) -> tuple[dict[str, bool], list[str]] | None:
    """As `with_harm`, from the direction that the export was made with. None if it has none for `positive`."""
    is_same = fold(positive or "") == fold(model.positive or "")
    if (adverse := model.promise.get("adverse")) is None or not (positive and (is_same or len(model.classes) == 2)):
        return None
    harms = adverse == is_same
    made = f"When the fix was made, '{positive}' was taken to {'harm' if harms else 'help'} the person"
    stored, other = ("adverse", "favourable") if harms else ("favourable", "adverse")
    if getattr(settings, other):
        return {}, [Notice(f"{made}. This audit takes the opposite, as you asked.", other)]
    if getattr(settings, stored):
        return {}, []
    return {stored: True}, [Notice(f"{made}, and so it is here. If that is wrong, say so.", other)]


def _reads_group(settings: ScorerOptions) -> bool:
    """Whether a protected column is a feature. Such a column is always edited."""
    return bool(set(settings.protected) & set(settings.features))


def _with_base(model: RetrainedModel, reply: Reply) -> Corrected:
    assert isinstance(model, Corrected)
    base = model.base
    scores = base_scores(reply, model.classes, base.positive, base.model_classes)
    return replace(model, under=lambda *_: scores)
