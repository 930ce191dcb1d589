"""The `score_gaps` and `observed_expected` tables."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from ...data.rows import Rows
from ...data.scored import Scored
from ...data.tallies import cell_means
from ...results.result import Result, gathered
from ...stats.intervals import Z95, Estimate, critical, difference, gap_and_ratio, student
from ...stats.means import Means
from ..against import Row, against, judged, sizes
from ..groups.hiring import compared_groups
from ..groups.options import GroupOptions
from .curves import Curves


def _at_the_same_scores(curves: Curves, group: int, reference: int, z: float) -> dict[str, Any]:
    """The group's share of positive outcomes, against what the reference's would be with the group's scores."""
    means = curves.binned
    cells = np.arange(len(means.weight)).reshape(-1, len(curves.groups.names))[:, [group, reference]]
    shared = (means.people[cells] > 0).all(1)
    row = {"unmatched": round(means.people[cells[~shared, 0]].sum())}
    if not shared.any():
        return row | {"rates": np.full(2, np.nan), "gap": Estimate.undefined(), "ratio": Estimate.undefined()}
    cells, share = cells[shared], means.weight[cells[shared, 0]] / means.weight[cells[shared, 0]].sum()
    # By rate, then by the side and the column whose means it adds up.
    terms = np.array([[[1, 0], [0, 0]], [[1, -1], [0, 1]]])
    weights = np.einsum("b,rsc->rbsc", share, terms).reshape(2, -1)
    covariance = means.covariance(cells.ravel()).reshape(cells.size * 2, -1)
    slack = share[:, None] ** 2 * means.slack(cells)
    parts = np.repeat(share**2, 2) * np.diag(covariance)[1::2] + slack.ravel()
    rates = weights @ means.value[cells].ravel()
    t = float(student(z, means.freedom(cells.ravel(), parts)))
    gap, ratio = gap_and_ratio(rates, weights @ covariance @ weights.T + np.diag(slack.sum(0)), t)
    return row | {"rates": np.clip(rates, 0, 1), "gap": gap, "ratio": ratio}


def _gaps(curves: Curves, means: Means, rows: Rows, settings: GroupOptions) -> Iterator[Row]:
    """The reference is the user's, or else the largest group."""
    names, attribute = curves.groups.names, curves.attribute
    compared = [own for own in compared_groups(rows, attribute, settings).tolist() if means.people[own]]
    given, z = rows.references.get(attribute), critical(len(names) * (len(names) - 1))
    base = given if given is not None and given in compared else max(compared, key=means.people.__getitem__, default=0)
    area, is_rising = cache(partial(curves.area, z=z)), bool(curves.overall[1][-1] > curves.overall[1][0])

    def compare(metric: str, group: int, reference: int) -> Row:
        row: dict[str, Any] = {
            "attribute": attribute,
            "group": names[group],
            "reference": names[reference],
            "metric": metric,
        }
        row |= {"class": rows.classes[rows.reported[0]], **sizes(means, group, reference), "is_rising": is_rising}
        if metric == "auc":
            link = curves.placements.links(np.array([group, reference]))[0, 1] if curves.placements else 0
            row |= {"group_value": float(area(group).value), "reference_value": float(area(reference).value)}
            return row | judged(difference(area(group), area(reference), link), settings.gap_tolerance)
        own = _at_the_same_scores(curves, group, reference, z)
        row |= dict(zip(("group_value", "reference_value"), own["rates"], strict=True), unmatched=own["unmatched"])
        return row | judged(own["gap"], settings.gap_tolerance, own["ratio"], settings.ratio_tolerance)

    for metric in ("calibration", "auc"):
        yield from against(compared, base, partial(compare, metric))


def _observed_over_expected(curves: Curves, means: Means) -> Iterator[Row]:
    for group in np.flatnonzero(means.people).tolist():
        cell = np.array([group])
        covariance = means.covariance(cell)[0, :, 0] + np.diag([means.slack(cell)[0], 0])
        ratio = gap_and_ratio(means.value[group], covariance, float(student(Z95, means.draws[group] - 1)))[1]
        who = {"attribute": curves.attribute, "group": curves.groups.names[group], "n": round(means.people[group])}
        yield who | dict(zip(("observed", "expected"), means.value[group], strict=True)) | ratio.floats()


def score_result(rows: Rows, settings: GroupOptions) -> Result:
    if (scored := Scored.of(rows)) is None:
        return Result(notices=("No row has both a score and a label, so there is no calibration or ROC.",))
    parts = []
    for attribute, groups in scored.attributes.items():
        curves = Curves(attribute, scored)
        means = cell_means(scored.design, groups, None, lambda *own: np.column_stack(own), scored.actual, scored.score)
        parts.append(curves.tables() | {"score_gaps": pd.DataFrame(_gaps(curves, means, rows, settings))})
        if scored.is_probability:
            parts.append({"observed_expected": pd.DataFrame(_observed_over_expected(curves, means))})
    return gathered(parts)
