"""The order in which models, edits and retraining take the rows. Their splits and samples are drawn by place in it."""

import numpy as np
import pandas as pd

from ..data.numbers import numbers
from ..data.rows import Rows
from ..data.table import Table
from ..data.values import spelled_out, texts
from ..data.vectors import as_given, vector_digests
from ..errors import InputError
from ..stats.shuffling import Keys, shuffled_order
from .options import ScorerOptions


def row_order(table: Table, rows: Rows, settings: ScorerOptions) -> np.ndarray:
    """Every position in `rows`, shuffled by the seed and by each row's input, groups and label.

    Other columns only break ties, so naming one more leaves the model as it was. Each part of a split is shuffled
    alone, so that test rows have no say in a fit.
    """
    if table.draws_by_position:
        return np.arange(len(rows))
    split = np.zeros(len(rows), int) if rows.design.split is None else rows.design.split
    parts = (np.flatnonzero(split == part) for part in np.unique(split))
    return np.concatenate([part[_order_of(part, table, rows, settings)] for part in parts])


def _order_of(part: np.ndarray, table: Table, rows: Rows, settings: ScorerOptions) -> np.ndarray:
    cells, protected = np.flatnonzero(rows.kept)[part], settings.protected_columns

    def read(names: list[str]) -> list[np.ndarray]:
        return [_ranked(table.column(name).iloc[cells], table, settings) for name in names]

    def taken(*columns: np.ndarray | None) -> list[np.ndarray]:
        return [column[part] for column in columns if column is not None]

    inputs = read([name for name in settings.features if name not in protected])
    if settings.text:
        inputs.append(texts(table.column(settings.text).iloc[cells]))
    if settings.vectors is not None:
        inputs.append(vector_digests(settings.vectors, *as_given(table, cells)))
    covered = {*settings.features, *protected, settings.text, settings.label, settings.prediction, settings.unit}
    groups = [attribute.codes for attribute in rows.attributes.values()]  # The last is the intersection.
    keys = Keys(inputs, taken(*groups[-1:], rows.label))
    ties = Keys(
        read([name for name in settings.columns if name not in covered]),
        read([name for name in settings.features if name in protected])
        + taken(*groups[:-1], rows.prediction, rows.design.unit),
    )
    return shuffled_order(len(part), keys, ties, settings.seed)


def _ranked(column: pd.Series, table: Table, settings: ScorerOptions) -> np.ndarray:
    """Each cell's rank as a number or else as text, which is the same in every file format."""
    codes, distinct = pd.factorize(spelled_out(column), use_na_sentinel=False)
    values = pd.Series(distinct)
    try:
        read = numbers(values, settings.decimal or table.decimal)
    except InputError:
        read = texts(values)
    if column.name in settings.categorical:  # Here 01 is not 1.
        read = texts(values)
    return np.asarray(pd.factorize(read, sort=True)[0][codes])
