"""How a gap changes from one model, or one audit, to another."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..stats.intervals import NOT_APPLICABLE, Estimate, difference, student
from ..stats.means import Means
from .estimator import Estimator
from .table import KEYS
from .verdicts import Columns

_DOUBLE_DIFFERENCE = np.array([[-1, 1], [1, -1]])


def with_change(after: Estimator, before: Estimator, paired: Means | None = None) -> Estimator:
    """The `after` estimator, which also gives each gap as it was `before`, and the `change`.

    `paired` has both models' rates on the same rows as its two columns, so rows on which they agree add no variance.
    Without it, the two gaps are taken as independent.
    """

    def contrast(first: np.ndarray, second: np.ndarray, z: float) -> Columns:
        columns = after.contrast(first, second, z)
        old, new = (Estimate.of(side, "gap") for side in (before.contrast(first, second, z), columns))
        change = difference(new, old) if paired is None else _paired(paired, np.column_stack([first, second]), z)
        return columns | old.columns("before") | change.columns("change")

    return replace(after, contrast=contrast)


def _paired(means: Means, cells: np.ndarray, z: float) -> Estimate:
    weights = np.broadcast_to(_DOUBLE_DIFFERENCE, (len(cells), 1, 2, 2))
    variance = means.covariance_of_sums(cells, weights)[:, 0, 0] + means.slack(cells).sum(1)
    value = (means.value[cells] * _DOUBLE_DIFFERENCE).sum((1, 2))
    half = student(z, means.draws[cells].min(1) - 1) * np.sqrt(np.maximum(variance, 0))
    return Estimate(value, value - half, value + half)


def change_words(before: Estimate, after: Estimate, change: Estimate) -> np.ndarray:
    """What became of signed gaps. A gap is "reversed" only if its direction is sure both times."""
    is_reversed = ((before.low > 0) & (after.high < 0)) | ((before.high < 0) & (after.low > 0))
    is_unsure = ~((change.low > 0) | (change.high < 0))
    return np.select(
        [np.isnan(change.value), is_unsure, is_reversed, np.abs(after.value) > np.abs(before.value)],
        [NOT_APPLICABLE, "unsure", "reversed", "widened"],
        "narrowed",
    )


def gap_changes(comparisons: pd.DataFrame) -> pd.DataFrame:
    """The view of `comparisons` with a challenger's change (`value`, `low`, `high`) in each pair's gap."""
    if "change" not in comparisons:
        return pd.DataFrame()
    gaps = comparisons[comparisons.challenger & (comparisons.metric == comparisons.measure)]
    before, after, change = (Estimate.of(gaps, name) for name in ("before", "", "change"))
    keys = [*(key for key in KEYS if key != "challenger"), "metric", "n", "reference_n", "units", "reference_units"]
    figures = before.columns("before") | after.columns("after") | change.columns()
    return gaps[keys].assign(**figures, change=change_words(before, after, change)).reset_index(drop=True)
