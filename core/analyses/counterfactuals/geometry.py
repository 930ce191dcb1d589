"""The picture behind the CFRs (Lemberger and Saillenfest 2024, Figure 1), drawn from the first fold's fit."""

import numpy as np
import pandas as pd

from ...data.privacy import FEWEST_PEOPLE
from ...data.vectors import row_mean
from ...stats.intervals import divide
from ..base import AboutRows, Audited, Disclosure
from .intervention import Intervention

DRAWN = 1_500


def drawn_rows(of: Intervention) -> np.ndarray:
    """Held-out rows to draw: all of them, or a sample in which each group has an equal allowance."""
    rng, count = np.random.default_rng(of.settings.seed), len(of.groups.names)
    members = [of.reported(0, group) for group in range(count)]
    allowance = None if sum(map(len, members)) <= DRAWN else DRAWN // count
    return np.sort(np.concatenate([rng.permutation(rows)[:allowance] for rows in members]))


def plane(of: Intervention, estimator: str, first: int, second: int, lines: np.ndarray) -> dict[str, pd.DataFrame]:
    """Each drawn row along the line between two groups' means (in V∥), against the direction of V⊥ that predicts it.

    `moved` is where the CFR of a row of either group lies, in the other. `lines` has each row's line in the file.
    """
    fold, cfr, rows = of.model.folds[0], of.fits[0][estimator], drawn_rows(of)
    codes, dual = of.groups.codes, cfr.projection.dual

    def residual(part: np.ndarray) -> np.ndarray:
        return cfr.residual(fold.x[part], of.covariates.matrix[part])

    def mean(group: int) -> np.ndarray:
        return row_mean(residual, fold.split.train[codes[fold.split.train] == group], fold.x, of.model.design)

    means = [mean(first), mean(second)]
    between = (means[1] - means[0]) @ dual
    between = np.nan_to_num(divide(between, float(np.linalg.norm(between))))
    centred = residual(rows) - (means[0] + means[1]) / 2
    parallel = centred @ dual @ between
    across = centred @ ((cfr.regressions[first].slope + cfr.regressions[second].slope) @ between)
    # Where V∥ is the whole space only rounding error remains, and rescaled it would look like data.
    remains = len(rows) and dual.shape[1] < len(dual)
    across = np.nan_to_num(divide(across, across.std())) if remains else np.zeros(len(rows))

    who = {
        "attribute": of.attribute,
        "estimator": estimator,
        "from": of.groups.names[first],
        "to": of.groups.names[second],
    }
    moved, fitted = np.full(len(rows), np.nan), []
    for group, name in enumerate(of.groups.names):
        own = codes[rows] == group
        r = residual(rows[own])
        if group in (first, second) and cfr.comparable[first, second]:
            moved[own] = parallel[own] + cfr.step(r, group, first + second - group) @ between
        if own.sum() > 2 and np.ptp(across[own]) > 1e-9:
            regressed = parallel[own] + (cfr.regressions[group](r) - r @ dual) @ between
            ends = np.array([across[own].min(), across[own].max()])
            line = np.polynomial.Polynomial.fit(across[own], regressed, 1)(ends)
            fitted += [
                who | {"group": name, "perpendicular": x, "parallel": y} for x, y in zip(ends, line, strict=True)
            ]
    points = who | {
        "row": lines[rows],
        "group": of.groups.spelled()[rows],
        "perpendicular": across,
        "parallel": parallel,
        "moved": moved,
    }
    columns = [*who, "group", "perpendicular", "parallel"]
    return {"geometry": pd.DataFrame(points), "geometry_lines": pd.DataFrame(fitted, columns=columns)}


def two_largest(of: Intervention) -> tuple[int, int]:
    first, second = sorted(np.argsort(-of.groups.sizes, kind="stable")[:2].tolist())
    return first, second


def _shareable_lines(audit: Audited, lines: pd.DataFrame) -> pd.DataFrame:
    """A line ends at its group's outermost rows. Shared, it spans two standard deviations either side of their mean."""
    keys, parts = ["attribute", "estimator", "group"], [lines.iloc[:0]]
    across = audit.geometry.groupby(keys).perpendicular.agg(["mean", "std", "size"])
    for key, ends in lines.groupby(keys, sort=False):
        centre, deviation, size = across.loc[key]
        if size >= FEWEST_PEOPLE:
            span = (centre + np.array([-2, 2]) * deviation).round(1)
            line = np.polynomial.Polynomial.fit(ends.perpendicular, ends.parallel, 1)
            parts.append(ends.assign(perpendicular=span, parallel=line(span)))
    return pd.concat(parts)


DISCLOSURE: dict[str, Disclosure] = {
    "geometry": AboutRows(("attribute", "estimator", "from", "to"), ("perpendicular", "parallel")),
    "geometry_lines": _shareable_lines,
}
