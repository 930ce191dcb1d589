"""The scorer's input: the user's own columns, with the types that they would have in pandas."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from ...data import limits
from ...data.numbers import NotNumbers, numbers
from ...data.roles import TableOptions
from ...data.table import Table
from ...data.values import BLANK, NOT_AVAILABLE, TEXT, categories, fold, spelling_notices, texts
from ...errors import Notice, counted, listing
from ..features import FEW_CODES, refuse_mostly_numbers
from ..options import ScorerOptions
from .backend import Backend

_BLANK_TO_PANDAS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>")


def own_columns(table: Table, settings: ScorerOptions, backend: Backend, notices: list[str]) -> pd.DataFrame:
    """Every row, by its position."""
    if settings.text:
        written = pd.DataFrame({settings.text: texts(table.column(settings.text))}, dtype=TEXT)
        if name := settings.scorer_score:
            written[name] = numbers(
                table.column(name), settings.decimal or table.decimal, settings.missing, printed=True
            )
        return written
    columns = {name: table.column(name) for name in settings.features}
    if table.from_file:
        columns = {name: _typed(own, table, settings) for name, own in columns.items()}
    absent, levels, read = set(map(fold, settings.missing)), backend.levels, set(map(fold, backend.columns or columns))
    for name, own in columns.items():
        if absent and (blank := [value for value in own.dropna().unique() if fold(value) in absent]):
            own = own.mask(own.isin(blank))
        if table.from_file and own.dtype == TEXT:
            if not (levels or name in (*settings.protected, *settings.categorical)):
                own = _blanked(own, name, notices)
            own = _respelled(own, levels) if levels else _one_spelling(own, notices)
        if levels and fold(name) in read and (settings.scorer_base or not backend.remarks):
            notices += _unknown(own, name, levels)
        columns[name] = own
    return pd.DataFrame(columns).reset_index(drop=True)


def _typed(column: pd.Series, table: Table, settings: TableOptions) -> pd.Series:
    """A column that was read as text. Parquet's own types stay."""
    if isinstance(column.dtype, pd.Int64Dtype | pd.UInt64Dtype):  # pandas reads these as floats.
        return column.astype(float)
    if column.dtype != TEXT:
        return column
    cells = column.str.strip().str.normalize("NFC").replace("", np.nan)
    known = cells[~cells.isin(_BLANK_TO_PANDAS)].dropna().drop_duplicates()
    if len(known) and known.str.lower().isin(["true", "false"]).all():
        return cells.str.lower().map({"true": True, "false": False})
    if column.name in settings.categorical and known.str.match(r"0\d").any():
        return cells
    try:
        values = numbers(column, settings.decimal or table.decimal, settings.missing)
    except NotNumbers as error:
        if column.name not in settings.categorical:
            refuse_mostly_numbers(error, len(known))
        return cells
    if cells.notna().all() and known.str.fullmatch(r"[+-]?\d{1,18}").all() and not np.isnan(values).any():
        return cells.astype("int64")
    return pd.Series(values, column.index)


def _blanked(cells: pd.Series, name: str, notices: list[str]) -> pd.Series:
    """Without the words that pandas reads as a blank."""
    if not (is_blank := cells.isin(_BLANK_TO_PANDAS)).any():
        return cells
    words = listing(cells[is_blank].unique())
    notices.append(Notice(f"The scorer gets {words} in '{name}' as a blank, unless it is a category.", "categorical"))
    return cells.mask(is_blank)


def _unknown(cells: pd.Series, name: str, levels: Collection[str]) -> list[str]:
    """A notice of the values that the model's encoders have not seen, if this looks like a column of categories."""
    if cells.dtype.kind != "O":
        return []
    is_known = cells.isin(levels)
    if not ((is_known.any() or cells.nunique() <= FEW_CODES) and len(new := cells[cells.notna() & ~is_known])):
        return []
    return [
        f"The scorer's encoders do not know {listing(new.unique(), 5)} in '{name}' ({counted(len(new))}). "
        "Check that it is spelled as it was in training."
    ]


def _one_spelling(cells: pd.Series, notices: list[str]) -> pd.Series:
    """As everywhere in an audit, 'male' and 'MALE' are one value. Free text stays as it is."""
    if cells.nunique() > limits.CLASSES:
        return cells
    values, merged = categories(cells)
    notices += spelling_notices(str(cells.name), merged, "value")
    is_merged = np.isin(values.spelled(), [own for spellings in merged for own in spellings])
    return cells.mask(is_merged, values.spelled()).astype(TEXT)


def _respelled(cells: pd.Series, levels: Collection[str]) -> pd.Series:
    """As the model spells them: it may have been fitted on ' Male', with the space. Others that mean blank are so."""
    spellings: dict[str, list[str]] = {}
    for level in levels:
        spellings.setdefault(fold(level), []).append(level)
    blank = BLANK | NOT_AVAILABLE | {"none"}

    def spelled(cell: str) -> str | None:
        alike = spellings.get(fold(cell), [])
        return alike[0] if len(alike) == 1 else None if fold(cell) in blank and not alike else cell

    return cells.map({cell: spelled(cell) for cell in cells.dropna().unique()}).astype(TEXT)
