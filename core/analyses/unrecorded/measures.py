"""The gap by each way of using the probabilities, and the probabilities against the groups that are known."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...data.group_probabilities import GroupProbabilities
from ...disparity.options import VerdictOptions
from ...disparity.pairwise import references
from ...disparity.rates import GroupCounts, RateContrast
from ...models.evidence import Evidence
from ...progress import Progress
from ...results.result import Result, stacked
from ...stats.counts import Rate
from ...stats.design import Design
from ...stats.intervals import Z95, Estimate, divide, wilson

WITHOUT_KNOWN, WITH_KNOWN = ("weighted", "likeliest", "regression"), ("known", "anchored")


def _estimates(evidence: Evidence, attribute: str, groups: GroupProbabilities) -> Iterator[dict[str, Any]]:
    """Each interval is at the level of the findings', so that the method in use has one interval everywhere."""
    rows, grouped = evidence.rows, GroupCounts.of_decisions(evidence.decided, attribute, evidence.settings)
    latent, names = groups.latent(rows.design), np.array(groups.names, object)
    for class_, name in grouped.classes.items():
        values = evidence.decided.hits("selection_rate", class_)[0]
        (is_compared,), (base,) = references(grouped, grouped.estimator("selection_rate", class_))
        others = np.flatnonzero(is_compared & (np.arange(len(names)) != base))
        for method in WITHOUT_KNOWN + (() if groups.known is None else WITH_KNOWN):
            rate = Rate.of(latent.means(method, values, None, np.zeros(len(rows), int), 1), (len(names),))
            gaps = Estimate.of(RateContrast(rate)(others, np.full(len(others), base), grouped.z), "gap")
            keys = {
                "attribute": attribute,
                "class": name,
                "method": method,
                "group": names[others],
                "reference": names[base],
            }
            sides = {"group_value": rate.value[others], "reference_value": rate.value[base]}
            yield (
                keys
                | {"n": rate.rows[others].round().astype(int)}
                | sides
                | gaps.columns()
                | {"used": method == groups.method}
            )


def _check(attribute: str, groups: GroupProbabilities, design: Design) -> pd.DataFrame:
    """Among the known rows: each group's share beside its mean probability, and the slope of one on the other."""
    known = np.asarray(groups.known)
    members = (known[known >= 0, None] == np.arange(len(groups.names))).astype(float)
    probabilities, design = groups.probabilities[known >= 0], design[known >= 0]
    centred, share = probabilities - design.mean(probabilities), design.mean(members)
    spread = design.mean(centred**2).round(15)
    slope = divide(design.mean(centred * members), spread)
    error = divide(design.error(centred * (members - share - np.nan_to_num(slope) * centred)), spread)
    figures = {"attribute": attribute, "group": groups.names, "n": (design.people @ members).round().astype(int)}
    figures |= {"known": round(design.people.sum()), "expected": design.mean(probabilities)} | wilson(
        share, design.people.sum() if design.frequency else design.size
    ).columns()
    return pd.DataFrame(figures | Estimate(slope, slope - Z95 * error, slope + Z95 * error).columns("slope"))


def unrecorded(evidence: Evidence, settings: VerdictOptions, _: Progress) -> Result:
    (attribute,) = settings.group_probabilities
    groups = evidence.rows.attributes[attribute]
    assert isinstance(groups, GroupProbabilities)
    tables = {"group_estimates": stacked(list(_estimates(evidence, attribute, groups)))}
    if groups.known is not None:
        tables["probability_check"] = _check(attribute, groups, evidence.rows.design)
    return Result(tables)
