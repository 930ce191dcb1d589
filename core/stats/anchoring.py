"""A mean that is known on a random sample and guessed on every row (Angelopoulos and others 2023)."""

import numpy as np
import scipy

from .design import Design
from .intervals import Estimate, divide


def anchored_mean(
    real: np.ndarray, guessed: np.ndarray, sample: np.ndarray, design: Design, comparisons: int = 1
) -> Estimate:
    """The sample's mean of each column, plus a tuned multiple of how far its guesses fall short of all the guesses.

    `real` has the rows that `sample` marks. The multiple is the slope of the real values on the guessed, so a poor
    guess costs width and adds no bias. Residuals are those of a fit without the row, since a sample may be small.
    """
    own = design[sample]
    spread, short = guessed[sample] - own.mean(guessed[sample]), design.mean(guessed) - own.mean(guessed[sample])
    variance = own.mean(spread**2)
    inverse = np.nan_to_num(divide(1, np.where(variance > 1e-14, variance, 0)))
    slope = own.mean(spread * real) * inverse
    mean = own.mean(real) + slope * short
    leverage = (own.weight / own.weight.sum())[:, None] * (1 + spread**2 * inverse)
    residuals = (
        (real - own.mean(real) - slope * spread) * (1 + short * spread * inverse) / np.maximum(1 - leverage, 0.1)
    )
    covered = min(own.size / design.size, 1) if not sample.all() else 1
    error = np.sqrt(covered * own.error(real) ** 2 + (1 - covered) * own.error(residuals) ** 2)
    half = scipy.stats.t.isf(0.025 / comparisons, max(own.size - 2, 1)) * error
    return Estimate(mean.clip(-1, 1), np.maximum(mean - half, -1), np.minimum(mean + half, 1))
