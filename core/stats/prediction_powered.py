"""Prediction-powered inference (Angelopoulos and others 2023): a mean known on a sample and predicted on all rows."""

import numpy as np
import scipy

from .design import Design
from .intervals import Estimate, divide


def anchored_mean(
    real: np.ndarray, guessed: np.ndarray, sample: np.ndarray, design: Design, comparisons: int = 1
) -> Estimate:
    """The sample mean of each column of `real`, plus a slope times the mean `guessed` on all rows less the sample's.

    `real` has the rows that `sample` marks. The slope is that of the real values on the guessed, so a poor guess costs
    width and adds no bias. Residuals are leave-one-out, since a sample may be small. Bonferroni: alpha is divided by
    `comparisons`.
    """
    sampled = design[sample]
    centred = guessed[sample] - sampled.mean(guessed[sample])
    shortfall = design.mean(guessed) - sampled.mean(guessed[sample])
    variance = sampled.mean(centred**2)
    inverse = np.nan_to_num(divide(1, np.where(variance > 1e-14, variance, 0)))
    slope = sampled.mean(centred * real) * inverse
    mean = sampled.mean(real) + slope * shortfall
    leverage = (sampled.weight / sampled.weight.sum())[:, None] * (1 + centred**2 * inverse)
    residuals = (
        (real - sampled.mean(real) - slope * centred)
        * (1 + shortfall * centred * inverse)
        / np.maximum(1 - leverage, 0.1)
    )
    sampled_share = min(sampled.size / design.size, 1) if not sample.all() else 1
    error = np.sqrt(sampled_share * sampled.error(real) ** 2 + (1 - sampled_share) * sampled.error(residuals) ** 2)
    half_width = scipy.stats.t.isf(0.025 / comparisons, max(sampled.size - 2, 1)) * error
    return Estimate(mean.clip(-1, 1), np.maximum(mean - half_width, -1), np.minimum(mean + half_width, 1))
