"""Selection and scoring tables in the form of New York City's Local Law 144. That law sets no pass mark."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from ...data import disk
from ...data.levels import levels
from ...data.values import Categories
from ...stats.comparisons import impact
from ...stats.counts import Counts, Decisions
from ...stats.intervals import critical, wilson
from .rates import stacked

_SMALL_PERCENT = 2


def sample_median(blocks: Iterable[tuple[np.ndarray, np.ndarray]]) -> float:
    """The median of the known scores, from blocks of scores and the whole number of people that each stands for."""
    values, people = levels((scores[~np.isnan(scores)], own[~np.isnan(scores)]) for scores, own in blocks)
    reached = disk.running(people)
    middle = np.searchsorted(reached, [(reached[-1] + 1) // 2, reached[-1] // 2 + 1])
    return float(values[middle].mean())


def hiring_table(
    attribute: str,
    groups: Categories,
    decisions: Decisions,
    classes: dict[int, str],
    basis: str,
    unknown: int,
    adverse: bool,
    omit_small: bool,
) -> pd.DataFrame:
    """People are counted, so sampling weights play no part; ratios are always against the highest rate."""
    if not decisions.frequency:
        decisions = replace(decisions, weight=np.broadcast_to(1.0, len(decisions.weight)))
    counts = Counts.of(
        groups,
        replace(decisions, label=None),
        max(*classes, *(part.max() for (part,) in disk.blocks(decisions.prediction))) + 1,
    )
    parts = []
    for class_, name in classes.items():
        rate = counts.rate("selection_rate", class_)
        rate = rate.complement() if adverse else rate
        omitted = omit_small & (100 * rate.total < _SMALL_PERCENT * (rate.total.sum() + unknown))
        compared = type(rate)(*(np.where(omitted, 0, part) for part in vars(rate).values()))
        pairs = (~omitted).sum() * ((~omitted).sum() - 1) // 2
        parts.append(
            {"attribute": attribute, "basis": basis, "class": name, "group": groups.names}
            | {"applicants": rate.total.round().astype(int), "selected": rate.hits.round().astype(int)}
            | wilson(rate.value, rate.total).columns("rate")
            | impact(compared, critical(pairs)).columns("impact_ratio")
            | {"omitted": omitted, "unknown": unknown}
        )
    return stacked(parts)
