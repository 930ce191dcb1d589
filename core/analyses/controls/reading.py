"""The control columns, as codes and measurements."""

import numpy as np
import pandas as pd

from ...data import limits
from ...data.dates import days, read_dates
from ...data.numbers import NotNumbers, numbers
from ...data.values import NOT_AVAILABLE, Categories, categories
from ...errors import InputError, counted, listing
from ...models.evidence import Evidence
from ...stats.standardising import Control
from ..outcomes import used_columns
from .options import NO_DATES, ControlOptions

_FEW_NUMBERS, _MOST_VALUES, _MOST_CELLS, _TERMS_OF_A_CURVE = 12, 2_000, 30_000_000, 50
_SAMPLE, _MOSTLY_DATES = 50, 0.8
_PACKED_DATE = r"(?:19|20)\d\d(?:\.(?:0[1-9]|1[12]?)|(?:0[1-9]|1[0-2])(?:[0-3]\d)?\.0)"  # 2026.03, 202603 or 20260331.


def read_controls(evidence: Evidence, settings: ControlOptions, notices: list[str]) -> dict[str, Control]:
    """Each control, over the rows in use. Numbers and dates are measurements, unless they take only a few values."""
    controls, dated = {}, []
    for name in settings.control:
        dates = None if name in settings.categorical else _day_numbers(evidence.table.column(name), settings)
        if dates is None:
            column = used_columns(evidence, (name,))[name]
        else:
            column = pd.Series(dates[evidence.rows.kept])
            dated.append(name)
        count, is_text = column.nunique(), isinstance(column.dtype, pd.CategoricalDtype)
        if not count:
            raise InputError(f"The control '{name}' is blank in every row. Choose another.")
        values = column.cat.codes.replace(-1, np.nan) if is_text else column
        controls[name] = Control(values.to_numpy(float), is_text or count <= _FEW_NUMBERS)
        if blank := int(column.isna().sum()):
            notices.append(
                f"The control '{name}' is blank in {counted(blank)}, which therefore have nobody comparable."
            )
    if settings.date_order and not (settings.time or dated):
        raise InputError(NO_DATES)
    _check_size(list(controls.values()))
    if measured := [name for name, control in controls.items() if not control.is_discrete]:
        notices.append(
            f"Controls read as measurements: {listing(measured)}. If one holds codes, say so (--categorical)."
        )
    return controls


def _day_numbers(column: pd.Series, settings: ControlOptions) -> np.ndarray | None:
    """A column of dates as days since 1970, with NaN for a blank. None for any other column."""
    if not _looks_like_dates(pd.Series(column.dropna().unique()[:_SAMPLE], name=column.name), settings):
        return None
    cells, dates = _dates(column, settings)
    if dates.notna().all():
        return np.asarray(np.r_[(dates - pd.Timestamp(0)).dt.days, np.nan][cells.codes])
    if dates.notna().mean() > _MOSTLY_DATES and len(dates) > _FEW_NUMBERS:
        raise InputError(
            f"The control '{column.name}' holds dates, but also {listing(np.array(cells.names)[dates.isna()], 3)}. "
            "Name such a value as missing (--missing), or say that the column holds categories (--categorical)."
        )
    return None


def _dates(column: pd.Series, settings: ControlOptions) -> tuple[Categories, pd.Series]:
    """The column's distinct values, and each as a date or NaT."""
    cells = categories(days(column), {*settings.missing, *NOT_AVAILABLE, "none", "nat"})[0]
    weeks = pd.to_datetime([f"{name}-1" for name in cells.names], format="%G-W%V-%u", errors="coerce")
    return cells, read_dates(cells.names, settings.date_order, column.name).fillna(pd.Series(weeks))


def _looks_like_dates(sample: pd.Series, settings: ControlOptions) -> bool:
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


def _check_size(controls: list[Control]) -> None:
    """The control with the most values is absorbed. The others' terms make up a dense system of equations."""
    counts = sorted(pd.Series(control.values).nunique() for control in controls if control.is_discrete)
    if counts and len(controls) > 1:
        remedy = "Merge rare values, or give fewer controls."
        others, curves = sum(counts[:-1]), len(controls) - len(counts)
        limits.check(others, _MOST_VALUES, "values in the controls, beside the control with the most", remedy)
        cells = counts[-1] * (others + _TERMS_OF_A_CURVE * curves)
        limits.check(cells, _MOST_CELLS, "values of the largest control times terms of the others", remedy)
