"""Intervals that join the error of the rows with that of a fit, which a jackknife over blocks of rows measures."""

import numpy as np
from scipy.special import stdtrit

from .design import Design
from .intervals import Estimate

BLOCKS = 20


def total_variation(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(a - b).sum(-1) / 2)


def fit_error(refits: np.ndarray) -> np.ndarray:
    """The jackknife's standard error, from a statistic's values without each block (the first axis)."""
    return np.asarray(np.sqrt((BLOCKS - 1) * refits.var(0)))


def fit_critical(comparisons: int = 1) -> float:
    return float(-stdtrit(BLOCKS - 1, 0.025 / comparisons))


def mean_with_interval(
    values: np.ndarray, design: Design, refits: np.ndarray | None = None, comparisons: int = 1
) -> Estimate:
    """Means along the first axis, with the uncertainty of the rows and of the fit added in quadrature."""
    mean = design.mean(values)
    sampling = -stdtrit(max(design.size - 1, 1), 0.025 / comparisons) * design.error(values)
    half_width = np.hypot(sampling, 0 if refits is None else fit_critical(comparisons) * fit_error(refits))
    return Estimate(mean, np.maximum(mean - half_width, -1), np.minimum(mean + half_width, 1))


def with_fit(rate: Estimate, refits: np.ndarray, least: float = 0) -> Estimate:
    """The interval of a figure from `least` to 1, widened by the uncertainty of the fit."""
    return rate.widened(fit_critical() * fit_error(refits), least)
