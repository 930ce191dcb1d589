"""Counterfactual representations (Lemberger and Saillenfest 2024, eq. 4), solved in closed form from moments."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .erasure import Projection, adjust, project
from .low_rank import LowRankMoments
from .moments import Moments

ESTIMATORS = ("adjusted", "paper")
_STRENGTHS = np.logspace(-4, 4, 33)  # Times the mean eigenvalue of a group's scatter.


@dataclass(frozen=True, eq=False)
class Regression:
    """One group's ridge regression m(r) = r @ slope + intercept of the V∥ coordinates on r⊥.

    `noise` is a square root of the residual covariance, and `freedom` the residuals' degrees of freedom.
    """

    slope: np.ndarray
    intercept: np.ndarray
    strength: float
    noise: np.ndarray
    freedom: float

    def __call__(self, r: np.ndarray) -> np.ndarray:
        return np.asarray(r @ self.slope + self.intercept)


def regress(
    group: Moments | LowRankMoments,
    projection: Projection,
    like: Regression | None = None,
    distinct: float | None = None,
) -> Regression:
    """Fit a group's ridge regression. Its strength is from generalised cross-validation or, in a refit, from `like`.

    `distinct` counts the rows without their copies, which would otherwise make an exact fit look like a good one.
    """
    basis, dual = projection.basis, projection.dual
    along = group.times(dual)
    yy = dual.T @ along
    xy = along - basis @ yy
    xx = group.less(basis.T, (along - basis @ yy / 2).T)
    if like is None:
        assert isinstance(xx, Moments)
        eigenvalues, eigenvectors = np.linalg.eigh(xx.scatter)
        eigenvalues, rotated = np.maximum(eigenvalues, 0), eigenvectors.T @ xy
        strengths = _STRENGTHS * (max(group.trace, 0) / len(basis) or 1.0)
        inverse = 1 / (eigenvalues + strengths[:, None])
        errors = np.trace(yy) - ((eigenvalues + 2 * strengths[:, None]) * inverse**2) @ np.square(rotated).sum(1)
        size = distinct or group.count
        freedoms = np.maximum(size - 1 - (eigenvalues * inverse).sum(1), 1e-9) * (group.count / size)
        best = int(np.argmin(np.maximum(errors, 0) / freedoms**2))
        strength, freedom, slope = (
            float(strengths[best]),
            float(freedoms[best]),
            eigenvectors @ (inverse[best, :, None] * rotated),
        )
    else:
        strength, freedom = like.strength, like.freedom
        slope = xx.ridge(strength, xy)
    # Scaled as the cross-validated error is, since the noise is added to rows that the fit has not seen.
    variances, directions = np.linalg.eigh((yy - slope.T @ (xy + strength * slope)) * group.count / freedom**2)
    noise = (directions * np.sqrt(np.maximum(variances, 0))) @ directions.T
    slope = slope - dual @ (basis.T @ slope)  # Now it reads r⊥ from r.
    return Regression(slope, group.mean @ (dual - slope), strength, noise, freedom)


@dataclass(frozen=True, eq=False)
class Cfr:
    """A fitted estimator. For `paper`, `effect` has no rows, since it adjusts for nothing."""

    estimator: str
    projection: Projection
    regressions: list[Regression]
    effect: np.ndarray
    comparable: np.ndarray

    def residual(self, x: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        return x - covariates @ self.effect if len(self.effect) else x

    @cached_property
    def _stacked(self) -> tuple[np.ndarray, ...]:
        """Every group's slope, intercept and noise."""
        parts = ((fit.slope, fit.intercept[None], fit.noise) for fit in self.regressions)
        return tuple(map(np.stack, zip(*parts, strict=True)))

    def step(self, r: np.ndarray, source: int, target: int, rng: np.random.Generator | None = None) -> np.ndarray:
        """The move within V∥, in the coordinates of its basis. With `rng`, the stochastic form.

        `paper` puts each row on the target's regression. `adjusted` keeps the row's own distance from its group's
        regression, or in the stochastic form exchanges it for a draw of the target's.
        """
        if self.estimator == "adjusted" and source == target:
            return np.zeros((len(r), self.projection.basis.shape[1]))
        return np.asarray(self.steps(r, source, np.array([target]), [rng] if rng else [])[0])

    def steps(
        self, r: np.ndarray, source: int, targets: np.ndarray, rngs: Sequence[np.random.Generator] = ()
    ) -> np.ndarray:
        """As `step`, to several other groups along a first axis. The stochastic form has a generator for each."""
        slopes, intercepts, noises = self._stacked
        start = self.regressions[source](r) if self.estimator == "adjusted" and not rngs else r @ self.projection.dual
        steps = r @ slopes[targets] + intercepts[targets] - start
        if rngs:
            steps += np.array([rng.standard_normal(start.shape) for rng in rngs]) @ noises[targets]
        return np.asarray(steps)

    def move(
        self, x: np.ndarray, covariates: np.ndarray, source: int, target: int, rng: np.random.Generator | None = None
    ) -> np.ndarray:
        """The CFRs in group `target` of rows of group `source`."""
        return np.asarray(x + self.step(self.residual(x, covariates), source, target, rng) @ self.projection.basis.T)


def fit_cfr(
    joint: Sequence[Moments | LowRankMoments],
    width: int,
    estimator: str,
    erasure: str = "orthogonal",
    like: Cfr | None = None,
    distinct: Sequence[float] | None = None,
) -> Cfr:
    """Fit on each group's moments of x (the first `width` columns) and the covariates.

    A refit keeps the ridge strengths of `like`, which spares it an eigendecomposition for each group. Only a
    refit with the orthogonal erasure takes `LowRankMoments` moments.
    `distinct` has each group's number of different rows, if there may be copies.
    """
    adjustment = adjust(joint if estimator == "adjusted" else [group.first(width) for group in joint], width)
    projection = project(adjustment.moments, erasure)
    regressions = [
        regress(
            group, projection, like.regressions[position] if like else None, distinct[position] if distinct else None
        )
        for position, group in enumerate(adjustment.moments)
    ]
    return Cfr(estimator, projection, regressions, adjustment.effect, adjustment.comparable)
