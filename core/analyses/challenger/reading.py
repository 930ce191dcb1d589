"""The challenger's column to decisions."""

import numpy as np
import pandas as pd

from ...data import disk, limits
from ...data.numbers import numbers
from ...data.outcomes import match_model, read_classes
from ...data.rows import Rows, decide, threshold_notices
from ...data.table import Table
from ...data.values import are_numbers, occurring
from ...errors import InputError, listing
from ..groups.options import GroupOptions


def challenger_decisions(
    table: Table, rows: Rows, settings: GroupOptions, notices: list[str]
) -> tuple[np.ndarray, float | None]:
    """For the rows in use, -1 where blank; and the threshold, if the column holds scores and not the audit's classes."""
    name = str(settings.challenger)
    column, names = table.column(name), ()
    if not _is_crowded(column):
        found = read_classes(table, name, settings, notices)
        try:
            positions = match_model(found.names, rows.classes, [])
            return disk.chosen(disk.mapped(np.array([*positions, -1]).take, found.codes), rows.kept), None
        except InputError:
            names = found.names
    if (names and not are_numbers(names)) or rows.positive is None or len(rows.classes) != 2:
        raise InputError(
            f"The challenger '{name}' has {listing(names) or 'too many values'}, which cannot be matched to the "
            f"classes ({listing(rows.classes)}). Spell them alike, or name a stray value as missing (--missing)."
        )
    threshold = 0.5 if settings.threshold is None and settings.has_scorer else settings.threshold
    if threshold is None:
        raise InputError(
            f"The challenger '{name}' holds numbers that are not the classes ({listing(rows.classes)}). If they are "
            "scores, give their threshold (--threshold)."
        )
    score = disk.chosen(numbers(column, settings.decimal or table.decimal, settings.missing, printed=True), rows.kept)
    notices += [f"In the challenger '{name}': {text}" for text in threshold_notices(score, threshold)]
    notices.append(f"The challenger '{name}' is read as a score, positive at {threshold:g} or above.")
    return decide(score, threshold, rows.positive), threshold


def _is_crowded(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return len(occurring(column)[0]) > limits.CLASSES
    return any(column.iloc[span].nunique() > limits.CLASSES for span in disk.spans(len(column)))
