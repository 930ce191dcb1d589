"""How each group's rates, or its mean, changed from one audit to another: over all rows and within segments."""

import numpy as np
import pandas as pd

from ...disparity.change import rescaled
from ...disparity.metrics import RATES, lower_is_better
from ...disparity.verdicts import sparing_error
from ...stats.intervals import Z95, Estimate, difference, wilson_or_exact
from ..base import Audited
from .matching import SIDES, Key, harms_differ, keyed

KEYS = ["by", "segment", "attribute", "class", "metric", "group"]
_FIGURES = ["value", "low", "high", "n", "units", "effective_n"]


def group_figures(audit: Audited, key: Key) -> pd.DataFrame:
    """An audit's figures of single groups, indexed by `keyed`. Omitted groups, and cells with nobody, have none.

    Nor has an audit of lists, where a group's plain rate moves with the lists that it is in.
    """
    tables, is_continuous = audit.tables, audit.settings.is_continuous
    parts = [tables.get("amounts" if is_continuous else "groups"), tables.get("segment_groups")]
    parts.append(tables["refusals"].assign(metric="no_answer") if "refusals" in tables else None)
    rows = pd.concat([pd.DataFrame(), *parts], ignore_index=True).reindex(columns=[*KEYS, *_FIGURES, "omitted", "edit"])
    rows = rows[rows.pop("edit").isna()]  # The refusals of edited texts are those of no group of rows.
    rows = rows[rows.metric.isin([*RATES[:3], "no_answer", "mean"]) & (rows.n > 0) & rows.omitted.ne(True)]
    rows = rows.iloc[:0] if audit.outline.lists else rows
    if "amount_omitted" in tables:
        rows = rows[~rows.set_index(["attribute", "group"]).index.isin(pd.MultiIndex.from_frame(audit.amount_omitted))]
    freedom = np.minimum(rows.units.fillna(rows.n), audit.outline.units or np.inf) - 1
    return keyed(audit, rows.assign(freedom=freedom), KEYS, key)


def _estimate(rows: pd.DataFrame, side: str, z: float) -> Estimate:
    """At the normal quantile `z`: Wilson's limits for a rate, and for a mean its stored 95% interval, rescaled."""
    stored, size = Estimate.of(rows, side), rows[f"{side}_effective_n"].to_numpy(float)
    other = rescaled(stored, Z95, z, rows[f"{side}_freedom"].to_numpy(float))
    rate = wilson_or_exact(np.where(np.isnan(size), np.nan, stored.value), size, z)
    return Estimate(stored.value, *np.where(np.isnan(size), [other.low, other.high], [rate.low, rate.high]))


def group_changes(
    rows: pd.DataFrame, before: Audited, after: Audited, z: pd.Series, joint_z: pd.Series
) -> pd.DataFrame:
    """Newcombe's interval, at each row's quantile `z`, for the change in `group_figures` that are `side_by_side`.

    `change` is "worse" or "better" for the people in the group when the interval leaves out 0. It is "changed" where
    that is neither: in the share given one of several classes, in an error that is in people's favour, or if the
    audits disagree on what harms. A change `is_firm` if it is sure at `joint_z` too. Those that got worse come first,
    for the most people first.
    """

    def change_at(quantiles: pd.Series) -> Estimate:
        estimates = np.empty((3, len(rows)))
        for quantile in quantiles.unique():
            chosen = (quantiles == quantile).to_numpy()
            old, new = (_estimate(rows[chosen], side, quantile) for side in SIDES)
            estimates[:, chosen] = list(difference(new, old).columns().values())
        return Estimate(*estimates)

    settings, has_positive, joint = after.settings, after.outline.positive is not None, change_at(joint_z)
    rows = rows.assign(**change_at(z).columns(), is_firm=(joint.low > 0) | (joint.high < 0))
    lower = {metric: lower_is_better(metric, settings.adverse, has_positive) for metric in RATES}
    lower |= {"no_answer": True, "mean": settings.high_harms}
    is_worse, least = (rows.value > 0) == rows.metric.map(lower), np.maximum(rows.low, -rows.high)
    is_neutral = rows.metric == (sparing_error(settings.adverse) if has_positive else "selection_rate")
    is_neutral |= (rows.metric != "no_answer") & harms_differ(before, after)
    words = ["not_applicable", "unsure", "changed", "worse"]
    rows["change"] = np.select([least.isna(), least <= 0, is_neutral, is_worse], words, "better")
    order = pd.DataFrame(
        {
            "word": rows.change.map(["worse", "better", "changed", "unsure", "not_applicable"].index),
            "better": ~is_worse | is_neutral,
            "in_segment": rows.by.notna(),
            "joint": ~rows.attribute.isin(settings.protected),
            "harm": -np.where(least > 0, least * rows.after_n, least),
        }
    )
    kept = [*KEYS, "before", "before_n", "after", "after_n", "value", "low", "high", "change", "is_firm"]
    return rows.loc[order.sort_values(list(order), kind="stable").index, kept].reset_index(drop=True)
