"""Real edit pairs: an original, and a row in which a person changed one of its concepts."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ...data.role_columns import TEST, TRAIN
from ...data.rows import Rows
from ...data.table import Table
from ...data.values import Categories, categories
from ...errors import counted
from ...models.model import Model
from ...models.row_order import row_order
from ...models.splits import HELD_OUT, assign_folds, joined_units
from .columns import read_edited
from .options import ConceptOptions


def edit_sets(table: Table, settings: ConceptOptions) -> np.ndarray:
    """A number for each row of the table, shared by an original and its edits. A row with no id is alone."""
    codes = categories(table.column(str(settings.edit_set)), settings.missing)[0].codes
    return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)


def split_by_sets(table: Table, rows: Rows, settings: ConceptOptions) -> Rows:
    """With edits and no split, hold out whole sets: an edit is too like its original to be tested on."""
    if not settings.edit_set or rows.design.split is not None:
        return rows
    sets = joined_units(edit_sets(table, settings)[rows.kept], rows.design.unit)
    order, rng = row_order(table, rows, settings), np.random.default_rng(settings.seed)
    held_out = np.empty(len(rows), dtype=bool)
    held_out[order] = assign_folds(sets[order], np.zeros_like(sets), 10, rng, table.draws_by_position) < 10 * HELD_OUT
    return replace(rows, design=replace(rows.design, split=np.where(held_out, TEST, TRAIN)))


def edit_pairs(
    table: Table, model: Model, concepts: Mapping[str, Categories], settings: ConceptOptions, notices: list[str]
) -> pd.DataFrame:
    """The held-out pairs: `concept`, the positions of the `original` and the `edit` among the model's rows, and the
    codes of their values, `source` and `target`."""
    sets = edit_sets(table, settings)[model.inputs.cells]
    edited = read_edited(table, settings).take(model.inputs.cells)
    rows = pd.DataFrame({"set": sets, "concept": edited.spelled()})
    originals = pd.Series(np.flatnonzero(edited.codes < 0), sets[edited.codes < 0])
    edits = rows[model.reported & (edited.codes >= 0)]
    original = originals[~originals.index.duplicated(keep=False)].reindex(edits.set, fill_value=-1).to_numpy()
    pairs = pd.DataFrame({"concept": edits.concept.to_numpy(), "original": original, "edit": edits.index})
    pairs = pairs.assign(source=-1, target=-1)
    for name, values in concepts.items():
        of_concept = pairs.concept == name
        pairs.loc[of_concept, "source"] = values.codes[pairs.original[of_concept]]
        pairs.loc[of_concept, "target"] = values.codes[pairs.edit[of_concept]]

    faults = {
        "of something other than the concept columns": ~pairs.concept.isin(concepts),
        "whose set has no original, or more than one": pairs.original < 0,
        "whose original is not held out": ~model.reported[pairs.original],
        "in which the concept is blank or too rare, before or after": (pairs.source < 0) | (pairs.target < 0),
        "that left the concept as it was": pairs.source == pairs.target,
    }
    usable = np.ones(len(pairs), dtype=bool)
    for why, applies in faults.items():
        if lost := int((usable & applies).sum()):
            notices.append(f"The real edit pairs leave out {counted(lost, 'held-out edit')} {why}.")
        usable &= ~np.asarray(applies)
    fitted = np.concatenate([fold.split.train for fold in model.folds])
    if shared := int(np.isin(sets[pairs.edit[usable]], sets[fitted]).sum()):
        notices.append(
            f"{counted(shared, 'edit pair')} belong to sets that also have training rows, so the errors may flatter "
            "the estimators. Keep each set on one side of the split, or leave the split out."
        )
    if not usable.any():
        notices.append("No held-out row has a real edit, so the concept effects could not be checked.")
    return pairs[usable].reset_index(drop=True)
