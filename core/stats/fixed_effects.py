"""Linear and logistic regression on a sparse design, whose first columns are the indicators of one absorbed factor."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.special import expit

_REDUNDANT = 1e-9  # A column is dropped if the others leave less than this share of its sum of squares.
_CONVERGED, _MOST_STEPS = 1e-10, 60
_CELLS_AT_ONCE = 250_000


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """The first `levels` columns of `x` are indicators, of which each row has exactly one."""

    x: sparse.csr_array
    levels: int

    @cached_property
    def transposed(self) -> sparse.csr_array:
        return self.x.T.tocsr()

    def inverse_gram(self, weight: np.ndarray) -> "InverseGram":
        """Of X'WX. The factor's block is diagonal, so only its Schur complement is dense (Frisch, Waugh and Lovell)."""
        x, levels = self.x, self.levels
        weighted = sparse.csr_array((x.data * np.repeat(weight, np.diff(x.indptr)), x.indices, x.indptr), x.shape)
        gram = self.transposed @ weighted
        diagonal, others = gram.diagonal(), gram[levels:].toarray()
        means = others[:, :levels] / diagonal[:levels]
        scale = np.sqrt(np.where(diagonal[levels:] > 0, diagonal[levels:], 1))
        within = (others[:, levels:] - means @ others[:, :levels].T) / np.outer(scale, scale)
        root = np.zeros((len(within), 0))
        if within.diagonal().max(initial=0) > _REDUNDANT:
            factor, pivots, rank, _ = lapack.dpstrf(within, tol=_REDUNDANT)  # Cholesky, with pivoting.
            root = np.zeros((len(within), rank))
            root[pivots[:rank] - 1] = np.triu(lapack.dtrtri(factor[:rank, :rank])[0])
            root /= scale[:, None]
        return InverseGram(gram, np.r_[1 / diagonal[:levels], np.zeros(len(root))], np.vstack([-means.T @ root, root]))


@dataclass(frozen=True, eq=False)
class InverseGram:
    """A generalised inverse of `gram`, held as diag(`diagonal`) + `root` `root`'."""

    gram: sparse.csr_array
    diagonal: np.ndarray
    root: np.ndarray

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.diagonal) + self.root.shape[1])

    def __matmul__(self, vector: np.ndarray) -> np.ndarray:
        return np.asarray(self.diagonal * vector + self.root @ (vector @ self.root))

    def variance(self, contrast: np.ndarray) -> float:
        """Of a contrast of the coefficients, for errors of variance 1. It is infinite if that is not estimable."""
        solved = self @ contrast
        return float(contrast @ solved) if np.allclose(self.gram @ solved, contrast, atol=1e-4) else np.inf

    def quadratic_forms(self, rows: sparse.csr_array) -> np.ndarray:
        """The diagonal of `rows` @ inverse @ `rows`'."""
        step = max(_CELLS_AT_ONCE // (self.root.shape[1] + 1), 1)
        parts = (rows[start : start + step] @ self.root for start in range(0, rows.shape[0], step))
        forms = np.concatenate([np.einsum("ij,ij->i", part, part) for part in parts])
        return np.asarray(forms + rows.power(2) @ self.diagonal)


def least_squares(matrix: DesignMatrix, outcome: np.ndarray, weight: np.ndarray, inverse: InverseGram) -> np.ndarray:
    """The coefficients, given the `inverse` for these weights."""
    coefficients = np.zeros(matrix.x.shape[1])
    for _ in range(2):  # The second pass removes the rounding error of the normal equations.
        coefficients += inverse @ (matrix.transposed @ (weight * (outcome - matrix.x @ coefficients)))
    return coefficients


def logistic(matrix: DesignMatrix, shares: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, InverseGram] | None:
    """The coefficients and the inverse information, by Newton's method with step halving. None if it fails to converge.

    With `shares` strictly between 0 and 1, the optimum is finite.
    """

    def loss(log_odds: np.ndarray) -> float:
        return float(weight @ (np.logaddexp(0, log_odds) - shares * log_odds))

    coefficients, log_odds = np.zeros(matrix.x.shape[1]), np.zeros(len(shares))
    current = loss(log_odds)
    for _ in range(_MOST_STEPS):
        fitted = expit(log_odds)
        inverse = matrix.inverse_gram(weight * np.maximum(fitted * (1 - fitted), 1e-12))
        gradient = matrix.transposed @ (weight * (shares - fitted))
        step = inverse @ gradient
        if gradient @ step <= _CONVERGED * weight.sum():
            return coefficients, inverse
        change, length = matrix.x @ step, 1.0
        while (lowered := loss(log_odds + length * change)) > current and length > 1e-6:
            length /= 2
        coefficients, log_odds, current = coefficients + length * step, log_odds + length * change, lowered
    return None
