"""The control columns, as codes and measurements."""

import numpy as np
import pandas as pd

from ...data import limits
from ...data.date_controls import day_numbers
from ...errors import InputError, counted, listing
from ...models.evidence import Evidence
from ...stats.standardising import Control
from ..outcomes import used_columns
from .options import NO_DATES, ControlOptions

_FEW_NUMBERS, _TERMS_OF_A_CURVE = 12, 50


def read_controls(evidence: Evidence, settings: ControlOptions, notices: list[str]) -> dict[str, Control]:
    """Each control, over the rows in use. Numbers and dates are measurements, unless they take only a few values."""
    controls, dated = {}, []
    for name in settings.control:
        dates = None if name in settings.categorical else day_numbers(evidence.table.column(name), settings)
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


def _check_size(controls: list[Control]) -> None:
    """The control with the most values is absorbed. The others' terms make up a dense system of equations."""
    counts = sorted(pd.Series(control.values).nunique() for control in controls if control.is_discrete)
    if counts and len(controls) > 1:
        remedy = "Merge rare values, or give fewer controls."
        others, curves = sum(counts[:-1]), len(controls) - len(counts)
        limits.check(others, limits.CONTROL_VALUES, "values in the controls, beside the control with the most", remedy)
        cells = counts[-1] * (others + _TERMS_OF_A_CURVE * curves)
        limits.check(cells, limits.CONTROL_CELLS, "values of the largest control times terms of the others", remedy)
