"""A ratio that grows over the periods. It can do so while its gap in points stays or narrows."""

import numpy as np

from ...disparity.metrics import METRICS, RATES
from ...results.figures import metric_name, rough, shortened
from ...results.result import select
from ...stats.intervals import FLAGGED
from ..base import Audited

_PAIR = ["attribute", "class", "metric", "group", "reference"]


def growing_ratio(audit: Audited, attribute: str | None = None) -> str:
    """A sentence on a pair whose ratio is flagged in its last period, and surely further from 1 than in its first."""
    if (checks := audit.tables.get("comparisons")) is None:
        return ""
    by = audit.settings.time
    checks = select(checks, by=by, challenger=False, **({"attribute": attribute} if attribute else {}))
    checks = checks[checks.measure.isin(RATES[:3]) & (checks.metric != checks.measure) & checks.adjustment.isna()]
    # A pair may be either way round in each period.
    is_turned = (checks.group > checks.reference).to_numpy()
    with np.errstate(divide="ignore"):  # A ratio over a rate of 0 has no value, and is taken as infinite.
        logs = np.log(checks[["value", "low", "high"]].fillna({"value": np.inf}).to_numpy(float))
    value, low, high = np.where(is_turned[:, None], -logs[:, [0, 2, 1]], logs).T
    sides = np.sort(checks[["group", "reference"]].to_numpy(object))
    places = {name: place for place, name in enumerate(select(audit.segments, by=by).segment)}
    checks = checks.assign(value=value, low=low, high=high, group=sides[:, 0], reference=sides[:, 1])
    pairs = (
        checks[np.isfinite(low) | np.isfinite(high)]
        .sort_values("segment", key=lambda names: names.map(places))
        .groupby(_PAIR)
    )
    ends = pairs.tail(1).merge(pairs.head(1), on=_PAIR, suffixes=("", "_first"))
    margin = (ends.low - ends.high_first).where(ends.value > 0, ends.low_first - ends.high)
    ends = ends.assign(margin=margin, is_single=ends.attribute.isin(audit.settings.protected))
    ends = ends[(ends.verdict == FLAGGED) & (margin > 0) & (ends.value.abs() > ends.value_first.abs())]
    if ends.empty:
        return ""
    row = ends.sort_values(["is_single", "margin"]).iloc[-1]
    is_harm = row.metric == METRICS[row.measure].harm
    sign = np.sign(row.value) * (1 if is_harm else -1)  # A harm's ratio ends above 1, and an impact ratio below.
    first, last, least = np.exp(sign * np.array([row.value_first, row.value, row.low if row.value > 0 else row.high]))
    end = rough(last) if np.isfinite(last) else f"at least {rough(least)}"
    change = f"from {rough(first)} in {shortened(row.segment_first, 30)} to {end} in {shortened(row.segment, 30)}"
    gap = audit.voice.gap(row.measure, row["class"], audit.words.between(row.attribute, row.group, row.reference))
    name = metric_name(row.metric).lower()
    return f"Over time, the {gap} grew as a ratio: the {name} {'rose' if is_harm else 'fell'} {change}."
