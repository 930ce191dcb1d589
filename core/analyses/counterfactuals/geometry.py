"""The picture behind the CFRs (Lemberger and Saillenfest 2024, Figure 1), drawn from the first fold's fit."""

import numpy as np
import pandas as pd

from ...data.privacy import FEWEST_PEOPLE
from ...data.vectors import row_mean
from ...stats.intervals import divide
from ..base import AboutRows, Audited, Disclosure
from .intervention import Intervention

MAX_POINTS = 1_500


def drawn_rows(intervention: Intervention) -> np.ndarray:
    """Held-out rows to draw: all of them, or a sample in which each group has an equal allowance."""
    rng, count = np.random.default_rng(intervention.settings.seed), len(intervention.groups.names)
    members = [intervention.reported(0, group) for group in range(count)]
    allowance = None if sum(map(len, members)) <= MAX_POINTS else MAX_POINTS // count
    return np.sort(np.concatenate([rng.permutation(rows)[:allowance] for rows in members]))


def plane(
    intervention: Intervention, estimator: str, first: int, second: int, lines: np.ndarray
) -> dict[str, pd.DataFrame]:
    """Each drawn row along the line between two groups' means (in V∥), against the direction of V⊥ that predicts it.

    `moved` is where the CFR of a row of either group lies, in the other. `lines` has each row's line in the file.
    """
    fold, cfr, rows = intervention.model.folds[0], intervention.fits[0][estimator], drawn_rows(intervention)
    codes, dual = intervention.groups.codes, cfr.projection.dual

    def residual(part: np.ndarray) -> np.ndarray:
        return cfr.residual(fold.x[part], intervention.covariates.matrix[part])

    def mean(group: int) -> np.ndarray:
        return row_mean(residual, fold.split.train[codes[fold.split.train] == group], fold.x, intervention.model.design)

    means = [mean(first), mean(second)]
    axis = (means[1] - means[0]) @ dual
    axis = np.nan_to_num(divide(axis, float(np.linalg.norm(axis))))
    centred = residual(rows) - (means[0] + means[1]) / 2
    parallel = centred @ dual @ axis
    perpendicular = centred @ ((cfr.regressions[first].slope + cfr.regressions[second].slope) @ axis)
    # Where V∥ is the whole space only rounding error remains, and rescaled it would look like data.
    remains = len(rows) and dual.shape[1] < len(dual)
    perpendicular = np.nan_to_num(divide(perpendicular, perpendicular.std())) if remains else np.zeros(len(rows))

    keys = {
        "attribute": intervention.attribute,
        "estimator": estimator,
        "from": intervention.groups.names[first],
        "to": intervention.groups.names[second],
    }
    moved, fitted = np.full(len(rows), np.nan), []
    for group, name in enumerate(intervention.groups.names):
        in_group = codes[rows] == group
        r = residual(rows[in_group])
        if group in (first, second) and cfr.comparable[first, second]:
            moved[in_group] = parallel[in_group] + cfr.step(r, group, first + second - group) @ axis
        if in_group.sum() > 2 and np.ptp(perpendicular[in_group]) > 1e-9:
            regressed = parallel[in_group] + (cfr.regressions[group](r) - r @ dual) @ axis
            ends = np.array([perpendicular[in_group].min(), perpendicular[in_group].max()])
            line = np.polynomial.Polynomial.fit(perpendicular[in_group], regressed, 1)(ends)
            fitted += [
                keys | {"group": name, "perpendicular": x, "parallel": y} for x, y in zip(ends, line, strict=True)
            ]
    points = keys | {
        "row": lines[rows],
        "group": intervention.groups.spelled()[rows],
        "perpendicular": perpendicular,
        "parallel": parallel,
        "moved": moved,
    }
    columns = [*keys, "group", "perpendicular", "parallel"]
    return {"geometry": pd.DataFrame(points), "geometry_lines": pd.DataFrame(fitted, columns=columns)}


def two_largest(intervention: Intervention) -> tuple[int, int]:
    first, second = sorted(np.argsort(-intervention.groups.sizes, kind="stable")[:2].tolist())
    return first, second


def _shareable_lines(audit: Audited, lines: pd.DataFrame) -> pd.DataFrame:
    """A line ends at its group's outermost rows. Shared, it spans two standard deviations either side of their mean."""
    keys, parts = ["attribute", "estimator", "group"], [lines.iloc[:0]]
    perpendicular = audit.geometry.groupby(keys).perpendicular.agg(["mean", "std", "size"])
    for key, ends in lines.groupby(keys, sort=False):
        centre, deviation, size = perpendicular.loc[key]
        if size >= FEWEST_PEOPLE:
            span = (centre + np.array([-2, 2]) * deviation).round(1)
            line = np.polynomial.Polynomial.fit(ends.perpendicular, ends.parallel, 1)
            parts.append(ends.assign(perpendicular=span, parallel=line(span)))
    return pd.concat(parts)


DISCLOSURE: dict[str, Disclosure] = {
    "geometry": AboutRows(("attribute", "estimator", "from", "to"), ("perpendicular", "parallel")),
    "geometry_lines": _shareable_lines,
}
