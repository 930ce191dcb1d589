"""A control that holds dates, to a measurement."""

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from .dates import dated_cells, read_dates
from .numbers import NotNumbers, numbers
from .roles import TableOptions
from .values import Categories

_FEW_DATES = 12
_SAMPLE, _MOSTLY_DATES = 50, 0.8
_PACKED_DATE = r"(?:19|20)\d\d(?:\.(?:0[1-9]|1[12]?)|(?:0[1-9]|1[0-2])(?:[0-3]\d)?\.0)"  # 2026.03, 202603 or 20260331.


def day_numbers(column: pd.Series, settings: TableOptions) -> np.ndarray | None:
    """A column of dates as days since 1970, with NaN for a blank. None for any other column."""
    if not _looks_like_dates(pd.Series(column.dropna().unique()[:_SAMPLE], name=column.name), settings):
        return None
    cells, dates = _dates(column, settings)
    if dates.notna().all():
        return np.asarray(np.r_[(dates - pd.Timestamp(0)).dt.days, np.nan][cells.codes])
    if dates.notna().mean() > _MOSTLY_DATES and len(dates) > _FEW_DATES:
        raise InputError(
            f"The control '{column.name}' holds dates, but also {listing(np.array(cells.names)[dates.isna()], 3)}. "
            "Name such a value as missing (--missing), or say that the column holds categories (--categorical)."
        )
    return None


def _dates(column: pd.Series, settings: TableOptions) -> tuple[Categories, pd.Series]:
    """The column's distinct values, and each as a date or NaT."""
    cells = dated_cells(column, settings.missing)
    weeks = pd.to_datetime([f"{name}-1" for name in cells.names], format="%G-W%V-%u", errors="coerce")
    return cells, read_dates(cells.names, settings.date_order, column.name).fillna(pd.Series(weeks))


def _looks_like_dates(sample: pd.Series, settings: TableOptions) -> bool:
    """Years, Unix time and a spreadsheet's count of days do not: they are measurements as they stand."""
    try:
        values = pd.Series(numbers(sample, missing=settings.missing)).dropna()
        return len(values) > 0 and bool(values.astype(str).str.fullmatch(_PACKED_DATE).all())
    except NotNumbers as error:
        if error.share > 0.5:
            return False
    try:
        return bool(_dates(sample, settings)[1].notna().mean() > 0.5)
    except InputError:  # Of the order of day and month, which the whole column may settle.
        return True
