"""Linear concept erasure from per-group moments, after adjusting for covariates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .low_rank import LowRankMoments
from .moments import CACHED, Moments

# Relative to the data's spread. Inputs are often float32, whose rounding sits just below this.
_RANK_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The covariates' part of x, from regressing x on the groups and the covariates together.

    `moments` are those of r = x - c @ effect. `comparable[s, t]` is false where the covariates tell two groups apart
    perfectly, so that no data can say which of them a difference belongs to.
    """

    effect: np.ndarray
    moments: list[Moments | LowRankMoments]
    comparable: np.ndarray


def adjust(joint: Sequence[Moments | LowRankMoments], width: int) -> Adjustment:
    """Regress x on the covariates. `joint` has each group's moments of x (the first `width` columns) and of those."""
    x, c = slice(None, width), slice(width, None)
    within = np.sum([group.beyond(width) for group in joint], axis=0)
    effect, comparable = _covariate_effect(within[:, c], within[:, x], np.array([group.mean[c] for group in joint]))

    def residual(group: Moments | LowRankMoments) -> Moments | LowRankMoments:
        if not len(effect):
            return group
        covariate_rows = group.beyond(width)
        rest = group.first(width).less(effect, covariate_rows[:, x] - covariate_rows[:, c] @ effect / 2)
        return replace(rest, mean=rest.mean - group.mean[c] @ effect)

    return Adjustment(effect, [residual(group) for group in joint], comparable)


def _covariate_effect(cc: np.ndarray, cx: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By Frisch, Waugh and Lovell, the joint regression's covariate part is the pooled within-group regression."""
    eigenvalues, vectors = np.linalg.eigh(cc)
    scale = max(eigenvalues.max(initial=0), float(np.square(means - means.mean(0)).sum()))
    varying = eigenvalues > 1e-10 * scale
    fixed = means @ vectors[:, ~varying]
    comparable = np.abs(fixed[:, None] - fixed[None]).max(-1, initial=0) < 1e-6
    return (vectors[:, varying] / eigenvalues[varying]) @ (vectors[:, varying].T @ cx), comparable


@dataclass(frozen=True, eq=False)
class Projection:
    """Splits x into x∥ = (x @ dual) @ basis.T and the rest, x⊥. `basis` is an orthonormal basis of V∥.

    The projection is orthogonal when `dual` is `basis`.
    """

    basis: np.ndarray
    dual: np.ndarray

    def erase(self, x: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """x with its part in V∥ replaced by that of `centre`."""
        return np.asarray(x - ((x - centre) @ self.dual) @ self.basis.T)


def project(groups: Sequence[Moments | LowRankMoments], method: str = "orthogonal") -> Projection:
    """V∥ is spanned by the differences of the group means. LEACE reaches V⊥ by the path that moves x least."""
    means = np.array([group.mean for group in groups])
    variance = sum(group.trace for group in groups) / sum(group.count for group in groups)
    basis = _span(means, variance)
    if method == "orthogonal" or not basis.size:
        return Projection(basis, basis)
    whole = [group for group in groups if isinstance(group, Moments)]
    assert len(whole) == len(groups)
    whitened = np.linalg.pinv(sum(whole[1:], whole[0]).scatter, 1e-10, hermitian=True) @ basis
    return Projection(basis, whitened @ np.linalg.pinv(basis.T @ whitened))


def project_means(x: np.ndarray, covariates: np.ndarray, groups: np.ndarray, count: int) -> Projection:
    """The orthogonal projection after adjusting, straight from the rows. It needs no scatter of x, so it is quick."""
    member, sizes = np.eye(count), np.bincount(groups, minlength=count)[:, None]
    c_means = np.array([covariates[groups == group].mean(0, dtype=float) for group in range(count)])
    centred = covariates - c_means[groups]
    origin, products, squares = x[0].astype(float), np.zeros((count + centred.shape[1], x.shape[1])), 0.0
    for start in range(0, len(x), CACHED):
        part = slice(start, start + CACHED)
        block = x[part] - origin
        products += np.hstack([member[groups[part]], centred[part]]).T @ block
        squares += float(np.vdot(block, block))
    means, cx = products[:count] / sizes, products[count:]
    effect = _covariate_effect(centred.T @ centred, cx, c_means)[0]
    variance = (squares - np.vdot(means, products[:count]) - np.vdot(effect, cx)) / len(x)
    basis = _span(means - c_means @ effect, float(variance))
    return Projection(basis, basis)


def _span(means: np.ndarray, variance: float) -> np.ndarray:
    """An orthonormal basis of the means' differences. `variance` is the total within groups."""
    _, sizes, axes = np.linalg.svd(means - means.mean(0), full_matrices=False)
    basis = axes[sizes > _RANK_TOLERANCE * np.sqrt(max(variance, 0) + sizes[0] ** 2)][: len(means) - 1].T
    return np.asarray(basis * np.where((means[-1] - means[0]) @ basis < 0, -1, 1))  # The SVD's signs are arbitrary.
