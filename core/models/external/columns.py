"""The scorer's input: the user's own columns, with the types that they would have in pandas."""

import numpy as np
import pandas as pd

from ...data.numbers import NotNumbers, numbers
from ...data.roles import TableOptions
from ...data.table import Table
from ...data.values import TEXT, fold, named_in, texts
from ..features import refuse_mostly_numbers
from ..options import ScorerOptions
from .backend import Backend
from .schema import ColumnType
from .words import BLANK_TO_PANDAS


def scorer_inputs(table: Table, settings: ScorerOptions, backend: Backend) -> pd.DataFrame:
    """The columns that the scorer reads, for every row of the table, indexed by position."""
    if settings.text:
        written = pd.DataFrame({settings.text: texts(table.column(settings.text))}, dtype=TEXT)
        if name := settings.scorer_score:
            written[name] = numbers(
                table.column(name), settings.decimal or table.decimal, settings.missing, printed=True
            )
        return written
    columns = {name: table.column(name) for name in settings.features}
    types = {}
    if table.from_file:
        types = dict(backend.column_types(pd.DataFrame({name: _filled(cells) for name, cells in columns.items()})))
    for name, cells in columns.items():
        kind, absent = types.get(name), named_in(name, settings.missing)
        cells = _typed(cells, table, settings, kind) if table.from_file else cells
        if absent and (blank := [value for value in cells.dropna().unique() if fold(value) in absent]):
            cells = cells.mask(cells.isin(blank))
        columns[name] = cells
    return pd.DataFrame(columns).reset_index(drop=True)


def _stripped(column: pd.Series) -> pd.Series:
    return column.str.strip().str.normalize("NFC").replace("", np.nan)


def _filled(column: pd.Series) -> pd.Series:
    return _stripped(column).mask(lambda cells: cells.isin(BLANK_TO_PANDAS)) if column.dtype == TEXT else column


def _typed(column: pd.Series, table: Table, settings: TableOptions, kind: ColumnType | None) -> pd.Series:
    """A column that was read as text. Parquet's own types stay, and so does text that the model reads as such."""
    if isinstance(column.dtype, pd.Int64Dtype | pd.UInt64Dtype):  # pandas reads these as floats.
        return column.astype(float)
    if column.dtype != TEXT:  # To an encoder, None is another category than NaN.
        return column.mask(column.isna(), np.nan) if column.dtype == object else column
    cells, is_category = _stripped(column), column.name in settings.categorical or bool(kind and kind.is_category)
    if kind and kind.is_text and not kind.indirect:
        return cells
    known = cells[~cells.isin(BLANK_TO_PANDAS)].dropna().drop_duplicates()
    if len(known) and known.str.lower().isin(["true", "false"]).all():
        return cells.str.lower().map({"true": True, "false": False})
    if column.name in settings.categorical and known.str.match(r"0\d").any():
        return cells
    try:
        values = numbers(column, settings.decimal or table.decimal, settings.missing)
    except NotNumbers as error:
        if not is_category:
            refuse_mostly_numbers(error, len(known))
        return cells
    if cells.notna().all() and known.str.fullmatch(r"[+-]?\d{1,18}").all() and not np.isnan(values).any():
        return cells.astype("int64")
    return pd.Series(values, column.index)
