"""Selection and scoring tables in the form of New York City's Local Law 144. That law sets no pass mark."""

from typing import Any

import numpy as np

from ...data.tallies import Decided
from ...results.result import Result, stacked
from ...stats.comparisons import impact
from ...stats.counts import Rate
from ...stats.intervals import critical, wilson
from .options import GroupOptions

_SMALL_PERCENT = 2


def hiring(decided: Decided, settings: GroupOptions) -> Result:
    """People are counted, so sampling weights play no part; ratios are always against the highest rate."""
    rows, people, parts = decided.rows, decided.of_people(), []
    bases = [("selection", people, {class_: rows.classes[class_] for class_ in rows.reported}, settings.adverse)]
    if scored := people.past_median(below=settings.adverse):
        side = f"score {'below' if settings.adverse else 'above'} the median of {scored[1]:g}"
        bases.append(("scoring", scored[0], {1: side}, False))
    for attribute, groups in rows.attributes.items():
        unknown = round(decided.unknown(attribute)[0].sum())
        for basis, own, classes, adverse in bases:
            for class_, name in classes.items():
                rate = own.counts[attribute].rate("selection_rate", class_)
                who = {"attribute": attribute, "basis": basis, "class": name, "group": groups.names}
                parts.append(
                    who | _figures(rate.complement() if adverse else rate, unknown, settings.omit_small_groups)
                )
    sampled = settings.has_sampling_weights
    return Result(
        {"hiring": stacked(parts)}, ("The hiring tables count people, without the weights.",) if sampled else ()
    )


def is_small(people: np.ndarray, unknown: float) -> np.ndarray:
    """The groups that the law lets an auditor leave out."""
    return np.asarray(100 * people < _SMALL_PERCENT * (people.sum() + unknown))


def _figures(rate: Rate, unknown: int, omit_small: bool) -> dict[str, Any]:
    omitted = omit_small & is_small(rate.total, unknown)
    pairs = (~omitted).sum() * ((~omitted).sum() - 1) // 2
    return (
        {"applicants": rate.total.round().astype(int), "selected": rate.hits.round().astype(int)}
        | wilson(rate.value, rate.total).columns("rate")
        | impact(rate.without(omitted), critical(pairs)).columns("impact_ratio")
        | {"omitted": omitted, "unknown": unknown}
    )
