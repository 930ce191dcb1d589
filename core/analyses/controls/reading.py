"""The control columns, as codes and measurements."""

import numpy as np
import pandas as pd

from ...data import limits
from ...errors import InputError, counted, listing
from ...models.evidence import Evidence
from ...stats.standardising import Control
from ..outcomes import held_columns
from .options import ControlOptions

_FEW_NUMBERS, _MOST_TERMS, _MOST_CELLS = 12, 200, 100_000_000


def read_controls(evidence: Evidence, settings: ControlOptions, notices: list[str]) -> dict[str, Control]:
    """A column with a few numbers is discrete too."""
    columns, found, terms = held_columns(evidence, settings.control), {}, 0
    for name, column in columns.items():
        count, is_text = column.nunique(), isinstance(column.dtype, pd.CategoricalDtype)
        if not count:
            raise InputError(f"The control '{name}' is blank in every row. Choose another.")
        values = column.cat.codes.replace(-1, np.nan) if is_text else column
        found[name] = Control(values.to_numpy(float), is_text or count <= _FEW_NUMBERS)
        terms += count if found[name].is_discrete else 6
        if blank := int(column.isna().sum()):
            notices.append(
                f"The control '{name}' is blank in {counted(blank)}, which therefore have nobody comparable."
            )
    if len(found) > 1 or not is_text:
        remedy = "Merge rare values, or give fewer controls."
        limits.check(terms, _MOST_TERMS, "values in the controls together", remedy)
        limits.check(
            terms * len(columns.drop_duplicates()), _MOST_CELLS, "distinct rows times values of controls", remedy
        )
    if numbers := [name for name, own in found.items() if not own.is_discrete]:
        notices.append(
            f"Controls read as measurements: {listing(numbers)}. If one holds codes, say so (--categorical)."
        )
    return found
