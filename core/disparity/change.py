"""How a gap changes from one model, or one audit, to another."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..stats.intervals import FLAGGED, INCONCLUSIVE, NOT_APPLICABLE, Estimate, critical, difference, student
from ..stats.means import Means
from ..stats.within_lists import SharedLists
from .estimator import Estimator
from .metrics import METRICS
from .table import KEYS
from .verdicts import DOUBTS, SCALES, SEVERITY, Columns

_DOUBLE_DIFFERENCE = np.array([[-1, 1], [1, -1]])
_NEAR_ZERO = 0.1  # As a share of the gap on the other side. At 0.25, over 5% of equal sizes are told as changed.
_UNTRUSTED = [code for code, doubt in DOUBTS.items() if FLAGGED in doubt.bars and doubt.verdict == INCONCLUSIVE]


def with_change(after: Estimator, before: Estimator, paired: Means | SharedLists | None = None) -> Estimator:
    """The `after` estimator, which also gives each gap as it was `before`, and the `change`.

    `paired` has both models' rates on the same rows as its two columns, so rows on which they agree add no variance.
    Within lists it has each row's change. Without it, the two gaps are taken as independent.
    """

    def contrast(first: np.ndarray, second: np.ndarray, z: float) -> Columns:
        columns = after.contrast(first, second, z)
        old, new = (Estimate.of(side, "gap") for side in (before.contrast(first, second, z), columns))
        if isinstance(paired, SharedLists):
            change = paired.gap(first, second, z)
        else:
            change = difference(new, old) if paired is None else _paired(paired, np.column_stack([first, second]), z)
        return columns | old.columns("before") | change.columns("change")

    return replace(after, contrast=contrast)


def _paired(means: Means, cells: np.ndarray, z: float) -> Estimate:
    weights = np.broadcast_to(_DOUBLE_DIFFERENCE, (len(cells), 1, 2, 2))
    variance = means.covariance_of_sums(cells, weights)[:, 0, 0] + means.slack(cells).sum(1)
    value = (means.value[cells] * _DOUBLE_DIFFERENCE).sum((1, 2))
    half = student(z, means.draws[cells].min(1) - 1) * np.sqrt(np.maximum(variance, 0))
    return Estimate(*np.clip([value, value - half, value + half], -2, 2))


def change_words(before: Estimate, after: Estimate, change: Estimate) -> np.ndarray:
    """What became of signed gaps. A gap is "reversed" only if its direction is sure both times.

    Otherwise, one that crosses 0 has only "moved" if it ends well on the other side, and at no surely different size.
    """
    is_reversed = ((before.low > 0) & (after.high < 0)) | ((before.high < 0) & (after.low > 0))
    is_unsure = ~((change.low > 0) | (change.high < 0))
    old, new = np.abs(before.value), np.abs(after.value)
    growth = difference(after, Estimate(-before.value, -before.high, -before.low))  # For gaps of opposite signs.
    has_crossed = (before.value * after.value < 0) & (np.minimum(old, new) > _NEAR_ZERO * np.maximum(old, new))
    has_moved = has_crossed & ~((growth.low > 0) | (growth.high < 0))
    return np.select(
        [np.isnan(change.value), is_unsure, is_reversed, has_moved, new > old],
        [NOT_APPLICABLE, "unsure", "reversed", "moved", "widened"],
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


def rescaled(estimate: Estimate, z: np.ndarray | float, to: float, freedom: np.ndarray) -> Estimate:
    """An interval at the normal quantile `z`, widened to hold at `to` by the ratio of Student's quantiles."""
    factor, value = np.maximum(student(to, freedom) / student(z, freedom), 1), estimate.value
    return Estimate(value, value - factor * (value - estimate.low), value + factor * (estimate.high - value))


def model_gaps(comparisons: pd.DataFrame) -> pd.DataFrame:
    """A row for each gap of the audited model in `comparisons`, whose rows also name their `analysis`.

    `verdict` is the gravest of the pair's scales, and `decided_by` that scale's metric. `z` is the quantile of the
    interval, or less where not all pairs are listed. It is NaN for a fit that is not to be trusted. The pair's ratios
    are in `ratio`, `ratio_low`, `harm` and so on.
    """
    rows = comparisons[~comparisons.challenger].reset_index(drop=True)
    is_gap = rows.metric == rows.measure
    gaps, gravest = rows[is_gap], rows.loc[rows.verdict.map(SEVERITY).groupby(is_gap.cumsum()).idxmin()]
    count = gaps.groupby(["analysis", "by", "adjustment", "attribute"], dropna=False).metric.transform("size")
    for scale in SCALES[1:]:
        is_scale = rows.metric == rows.measure.map({name: metric.check(scale) for name, metric in METRICS.items()})
        ratios = rows[is_scale].set_index(is_gap.cumsum()[is_scale] - 1).reindex(range(len(gaps)))
        gaps = gaps.assign(**Estimate.of(ratios, "").columns(scale))
    return gaps.assign(
        verdict=gravest.verdict.to_numpy(),
        decided_by=gravest.metric.to_numpy(),
        z=count.map({size: critical(size) for size in count.unique()}).mask(gaps.doubt.isin(_UNTRUSTED)),
        freedom=gaps[["units", "reference_units"]].min(axis=1) - 1,
    )


def independent_changes(pairs: pd.DataFrame, z: float) -> Columns:
    """The change in each gap between two independent samples, at the quantile `z` (MOVER), and its `change_words`.

    `pairs` has the figures of `model_gaps` twice, as `before`, `before_low`, `before_z` and so on, and as `after`.
    """
    stored = {side: Estimate.of(pairs, side) for side in ("before", "after")}
    old, new = (
        rescaled(gap, pairs[f"{side}_z"].to_numpy(float), z, pairs[f"{side}_freedom"].to_numpy(float))
        for side, gap in stored.items()
    )
    change = difference(new, old)
    change = replace(change, value=np.where(np.isnan(change.low), np.nan, change.value))
    return change.columns() | {"change": change_words(stored["before"], stored["after"], change)}


def ratio_widens(pairs: pd.DataFrame, scale: str, z: float) -> np.ndarray:
    """Mark the `pairs` whose ratio on this scale has surely moved away from 1: `independent_changes` in its log.

    A ratio of 0, or over 0, is taken at its finite limit.
    """
    for side in ("before", "after"):
        ratio = Estimate.of(pairs, f"{side}_{scale}")
        value = np.select([ratio.value == 0, np.isnan(ratio.value)], [ratio.high, ratio.low], ratio.value)
        logs = np.log(np.clip([np.where(value > 0, value, np.nan), ratio.low, ratio.high], 1e-12, 1e12))
        pairs = pairs.assign(**Estimate(*logs).columns(side))
    is_sure = np.isin(independent_changes(pairs, z)["change"], ["widened", "reversed"])
    return np.asarray(is_sure & (pairs.after.abs() > pairs.before.abs()))
