"""Linear and logistic regression on a sparse design, whose first columns are the terms of one absorbed factor."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.special import expit

_REDUNDANT = 1e-9  # A column is dropped if the others leave less than this share of its sum of squares.
_CONVERGED, _MOST_STEPS, _STEPS_TO_A_NEWTON = 1e-10, 200, 6  # For weights that add up to 1.
_ROWS_AT_ONCE, _CELLS_AT_ONCE = 8_000, 250_000  # About what stays in the processor's cache.


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """`x` begins with `terms` columns for each of the `levels`, like an intercept and a slope. A row has one level."""

    x: sparse.csr_array
    levels: int
    terms: int = 1

    @cached_property
    def _parts(self) -> list[tuple[slice, sparse.csr_array, sparse.csr_array]]:
        spans = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, self.x.shape[0], _ROWS_AT_ONCE)]
        parts = [self.x[rows] for rows in spans]
        return [(rows, part, part.T.tocsr()) for rows, part in zip(spans, parts, strict=True)]

    def _gram(self, weight: np.ndarray) -> sparse.csr_array:
        products = (
            sparse.csr_array((left.data * weight[rows][left.indices], left.indices, left.indptr), left.shape) @ right
            for rows, right, left in self._parts
        )
        return sum(products, next(products))

    def inverse_gram(self, weight: np.ndarray) -> "InverseGram":
        """Of X'WX. The factor's part is block diagonal, so only its Schur complement is dense (Frisch-Waugh-Lovell)."""
        gram, start = self._gram(weight), self.levels * self.terms
        absorbed, diagonal = _inverse_root(gram[:start, :start], self.terms), gram.diagonal()[start:]
        whitened = absorbed.T @ gram[:start, start:].toarray()
        scale = np.sqrt(np.where(diagonal > 0, diagonal, 1))
        within = (gram[start:, start:].toarray() - whitened.T @ whitened) / np.outer(scale, scale)
        root = np.zeros((len(within), 0))
        if within.diagonal().max(initial=0) > _REDUNDANT:
            factor, pivots, rank, _ = lapack.dpstrf(within, tol=_REDUNDANT)  # Cholesky, with pivoting.
            root = np.zeros((len(within), rank))
            root[pivots[:rank] - 1] = np.triu(lapack.dtrtri(factor[:rank, :rank])[0])
            root /= scale[:, None]
        root = np.vstack([absorbed @ (whitened @ -root), root])
        absorbed.resize((len(root), absorbed.shape[1]))
        return InverseGram(gram, absorbed, root)


def _inverse_root(gram: sparse.csr_array, size: int) -> sparse.csr_array:
    """R of full column rank, such that RR' is a generalised inverse of a matrix with diagonal blocks of this size."""
    entries, diagonal = gram.tocoo(), gram.diagonal()
    scale = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    blocks = np.zeros((len(scale), size))
    blocks[entries.row, entries.col % size] = entries.data / (scale[entries.row] * scale[entries.col])
    values, vectors = np.linalg.eigh(blocks.reshape(-1, size, size))
    level, kept = np.nonzero(values > _REDUNDANT)
    rows = level[:, None] * size + np.arange(size)
    columns = vectors[level, :, kept] / np.sqrt(values[level, kept, None]) / scale[rows]
    ends = np.arange(0, rows.size + 1, size)
    return sparse.csc_array((columns.ravel(), rows.ravel(), ends), (len(scale), len(level))).tocsr()


@dataclass(frozen=True, eq=False)
class InverseGram:
    """A generalised inverse of `gram`, held as `absorbed` `absorbed`' + `root` `root`'."""

    gram: sparse.csr_array
    absorbed: sparse.csr_array
    root: np.ndarray

    @property
    def rank(self) -> int:
        return int(self.absorbed.shape[1] + self.root.shape[1])

    def __matmul__(self, vector: np.ndarray) -> np.ndarray:
        return np.asarray(self.absorbed @ (vector @ self.absorbed) + self.root @ (vector @ self.root))

    def variance(self, contrast: np.ndarray) -> float:
        """Of a contrast of the coefficients, for errors of variance 1. It is infinite if that is not estimable."""
        solved = self @ contrast
        return float(contrast @ solved) if np.allclose(self.gram @ solved, contrast, atol=1e-4) else np.inf

    def quadratic_forms(self, rows: sparse.csr_array) -> np.ndarray:
        """The diagonal of `rows` @ inverse @ `rows`'."""
        step = max(_CELLS_AT_ONCE // (self.root.shape[1] + 1), 1)
        parts = (rows[start : start + step] @ self.root for start in range(0, rows.shape[0], step))
        forms = np.concatenate([np.einsum("ij,ij->i", part, part) for part in parts])
        return np.asarray(forms + (rows @ self.absorbed).power(2).sum(axis=1))


def least_squares(matrix: DesignMatrix, outcome: np.ndarray, weight: np.ndarray, inverse: InverseGram) -> np.ndarray:
    """The coefficients, given the `inverse` for these weights."""
    coefficients = np.zeros(matrix.x.shape[1])
    for _ in range(2):  # The second pass removes the rounding error of the normal equations.
        coefficients += inverse @ ((weight * (outcome - matrix.x @ coefficients)) @ matrix.x)
    return coefficients


def logistic(
    matrix: DesignMatrix, shares: np.ndarray, weight: np.ndarray, inverse: InverseGram
) -> tuple[np.ndarray, InverseGram] | None:
    """The coefficients and the inverse information, or None if the fit does not converge.

    With `shares` strictly between 0 and 1, the optimum is finite. It is found by conjugate gradients (Polak and
    Ribière), preconditioned at first by `inverse`. Every few steps, and last of all, is a costly step of Newton's.
    """

    def loss(log_odds: np.ndarray) -> float:
        return float(weight @ (np.log1p(np.exp(-abs(log_odds))) + np.maximum(log_odds, 0) - shares * log_odds))

    coefficients, direction, previous = np.zeros((3, matrix.x.shape[1]))
    log_odds, decrement, current = np.zeros(len(shares)), np.inf, np.inf
    for count in range(1, _MOST_STEPS):
        fitted = expit(log_odds)
        gradient, curvature = (weight * (shares - fitted)) @ matrix.x, weight * np.maximum(fitted * (1 - fitted), 1e-12)
        if count % _STEPS_TO_A_NEWTON == 0 or gradient @ (inverse @ gradient) <= _CONVERGED:
            inverse, decrement = matrix.inverse_gram(curvature), np.inf
            if gradient @ (inverse @ gradient) <= _CONVERGED:
                return coefficients + inverse @ gradient, inverse
        step = inverse @ gradient
        direction = step + max(step @ (gradient - previous) / decrement, 0) * direction
        previous, decrement, change = gradient, gradient @ step, matrix.x @ direction
        length = gradient @ direction / (curvature @ change**2)
        while (lowered := loss(log_odds + length * change)) > current and abs(length) > 1e-9:
            length /= 2
        coefficients, log_odds, current = coefficients + length * direction, log_odds + length * change, lowered
    return None
