"""How each group's rates changed from one audit to another."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ...data.values import TEXT
from ...disparity.metrics import RATES, lower_is_better, sparing_error
from ...stats.intervals import critical, difference, guarded
from ..base import Audited
from ..groups.findings import compared_rows
from .matching import name_key, other_outcomes

_KEYS = ["attribute", "class", "metric", "group"]


def group_changes(before: Audited, after: Audited, key: Callable[[object], str]) -> pd.DataFrame:
    """Each rate that is in both audits. Those that surely got worse come first, for the most people first.

    `change` is "worse" or "better" for the people in the group when its interval leaves out 0. The intervals of one
    attribute hold together. It is "changed" where a sure change is neither: in the share given one of several classes,
    or in an error that is in people's favour.
    """
    old, new = _side(before, "before", key), _side(after, "after", name_key)
    both = new.join(old.drop(columns=_KEYS), how="inner").reset_index(drop=True)
    both = both.iloc[:0] if other_outcomes(before, after) else both
    z = both.groupby("attribute").metric.transform("size").map(critical).to_numpy(float)
    parts = []
    for quantile in np.unique(z):
        rows = both[z == quantile]
        now, then = (
            guarded(rows[side].to_numpy(), rows[f"{side}_effective_n"].to_numpy(), quantile)
            for side in ("after", "before")
        )
        parts.append(rows.assign(**difference(now, then).columns()))
    both = pd.concat(parts) if parts else both.assign(value=np.nan, low=np.nan, high=np.nan)
    lower = {
        metric: lower_is_better(metric, after.settings.adverse, after.outline.positive is not None) for metric in RATES
    }
    is_worse, least = (both.value > 0) == both.metric.map(lower), np.maximum(both.low, -both.high)
    is_neutral = both.metric == (sparing_error(after.settings.adverse) if after.outline.positive else "selection_rate")
    both["change"] = np.select([least <= 0, is_neutral, is_worse], ["unsure", "changed", "worse"], "better")
    order = pd.DataFrame(
        {
            "word": both.change.map(["worse", "better", "changed", "unsure"].index),
            "better": ~is_worse | is_neutral,
            "joint": ~both.attribute.isin(after.settings.protected),
            "harm": -np.where(least > 0, least * both.after_n, least),
        }
    )
    kept = [*_KEYS, "before", "before_n", "after", "after_n", "value", "low", "high", "change"]
    return both.loc[order.sort_values(list(order), kind="stable").index, kept].reset_index(drop=True)


def _side(audit: Audited, name: str, key: Callable[[object], str]) -> pd.DataFrame:
    rates = pd.DataFrame(columns=_KEYS, dtype=TEXT).assign(value=0.0, n=0, effective_n=0.0)
    if "groups" in audit.tables:  # An audit of nothing but real edits has none.
        rates = compared_rows(audit.groups[audit.groups.metric.isin(RATES[:3]) & (audit.groups.n > 0)])
    keys = rates[_KEYS].map(name_key).assign(attribute=rates.attribute.map(key))
    keys = keys.assign(**{"class": ""}) if audit.outline.positive else keys  # Yes in one table may be 1 in the other.
    names = {"value": name, "n": f"{name}_n", "effective_n": f"{name}_effective_n"}
    return rates[[*_KEYS, *names]].rename(columns=names).set_index(pd.MultiIndex.from_frame(keys.add_prefix("key ")))
