"""Kernel ridge regression, with its bandwidth and its strength chosen by leave-one-out cross-validation."""

from collections.abc import Callable

import numpy as np

_STRENGTHS = np.logspace(-3, 2, 11)
_WIDTHS = (0.25, 1.0)  # Times the inverse of the mean squared distance between rows.


def kernel_ridge(x: np.ndarray, linear: np.ndarray, y: np.ndarray) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """A function that predicts `y` from other rows' `x`, through a Gaussian kernel, and their few `linear` columns."""
    scale, centre, mean = linear.std(0) + 1e-9, linear.mean(0), y.mean(0)
    typical = 2 * float(x.var(0, dtype=float).sum()) or 1.0

    def kernel(other: np.ndarray, columns: np.ndarray, width: float) -> np.ndarray:
        distances = np.square(other).sum(1)[:, None] + np.square(x).sum(1) - 2 * other @ x.T
        products = ((columns - centre) / scale) @ ((linear - centre) / scale).T
        return np.asarray(np.exp(-width * distances.astype(float) / typical) + products / linear.shape[1])

    fits = []
    for width in _WIDTHS:
        eigenvalues, eigenvectors = np.linalg.eigh(kernel(x, linear, width))
        rotated, squares = eigenvectors.T @ (y - mean), eigenvectors**2
        for strength in _STRENGTHS:
            inverse = 1 / (np.maximum(eigenvalues, 0) + strength)
            weights = eigenvectors @ (inverse[:, None] * rotated)
            fits.append((float(np.square(weights / (squares @ inverse)[:, None]).mean()), width, weights))
    _, width, weights = min(fits, key=lambda fit: fit[0])
    return lambda other, columns: mean + kernel(other, columns, width) @ weights
