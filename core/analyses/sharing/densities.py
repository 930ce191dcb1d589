"""Points that stand for single rows, as counts on a grid."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...data.privacy import FEWEST_PEOPLE, round_within
from ..base import AboutRows

_FEWEST_BINS, _MOST_BINS = 4, 20
_DEVIATIONS = 5  # The width of the grid's middle, in standard deviations.


def density(points: pd.DataFrame, mark: AboutRows) -> pd.DataFrame:
    """For each chart and group, the centre of each cell with its `n` points, and the `total` that the group has.

    The grid's lines are round numbers, so none is a point's own place. A cell with a few points has no row.
    """
    columns = [*mark.charts, "group", *mark.axes, "n", "total"]
    parts = [part for _, chart in points.groupby(list(mark.charts), sort=False) for part in _counted(chart, mark)]
    return pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)


def _counted(chart: pd.DataFrame, mark: AboutRows) -> Iterator[pd.DataFrame]:
    bins = np.clip(np.sqrt(len(chart) / chart.group.nunique() / FEWEST_PEOPLE), _FEWEST_BINS, _MOST_BINS)
    centres = {}
    for axis in mark.axes:
        width = _DEVIATIONS * chart[axis].std(ddof=0) / bins
        width = float(round_within(width, width)) or 1.0
        centres[axis] = ((chart[axis] / width).round() * width).round(12) + 0.0
    counts = chart.assign(**centres).groupby([*mark.charts, "group", *mark.axes]).size().reset_index(name="n")
    counts["total"] = counts.groupby("group").n.transform("sum")
    if len(counts := counts[counts.n >= FEWEST_PEOPLE]):
        yield counts
