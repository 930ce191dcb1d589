"""How far apart a scorer's answers are. An answer is a row of probabilities, followed by its own decision."""

import numpy as np

TOLERANCE = 1e-4  # A batch of another size changes the last digits of a network's answers.


def distances(first: np.ndarray, second: np.ndarray, missing: float = 0) -> np.ndarray:
    """The largest difference in any class's probability, or `missing` where either gave no answer."""
    return np.asarray(np.nan_to_num(np.abs(first - second)[..., :-1], nan=missing).max(-1))


def deviations(answers: np.ndarray) -> np.ndarray:
    """Each answer's distance from the mean answer."""
    answered = answers[~np.isnan(answers).any(1)]
    return distances(answers, answered.mean(0)) if len(answered) else np.zeros(len(answers))
