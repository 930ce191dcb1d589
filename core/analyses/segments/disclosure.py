"""An average or a trend over segments has no counts of its own, so those of its cells decide."""

from functools import partial

import numpy as np
import pandas as pd

from ..base import Audited
from ..sharing.differencing import cells
from ..sharing.small_cells import without_small_cells

_KEYS = ["by", "attribute", "metric"]


def _shareable(audit: Audited, table: pd.DataFrame, parameters: int) -> pd.DataFrame:
    """Withhold fits with too few people for each of the `parameters`. A saturated fit reveals its smallest cell."""
    if not audit.settings.is_continuous:
        return table
    sizes = {
        key: family.pivot(index="segment", columns="group", values="people")
        for key, family in cells(audit).query("by != ''").groupby(_KEYS)
    }

    def people(row: pd.Series) -> float:
        pair = sizes[tuple(row[_KEYS])][[row.group, row.reference]].dropna()
        pair = pair[(pair > 1).all(axis=1)] if (pair > 1).all(axis=1).any() else pair
        return float(pair.min().min() if len(pair) <= parameters else np.floor(pair.sum().min() / parameters))

    return without_small_cells(audit, table, table.apply(people, axis=1))


DISCLOSURE = {"segment_averages": partial(_shareable, parameters=1), "trends": partial(_shareable, parameters=2)}
