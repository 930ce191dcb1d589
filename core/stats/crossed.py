"""The mean effect of an edit, where the names that it uses are a sample as much as the texts are."""

from collections.abc import Sequence

import numpy as np
import scipy

from .design import Design
from .intervals import Estimate, divide

FEWEST_NAMES = 5


def crossed_mean(
    values: np.ndarray, design: Design, names: Sequence[np.ndarray], comparisons: int = 1
) -> tuple[Estimate, np.ndarray]:
    """The means of the columns of `values`, and the share of their variance that comes from the choice of names.

    Each of `names` has a code for each row, or -1. A name's effect is random, and is shared by the rows that have it.
    The degrees of freedom are Satterthwaite's.
    """
    mean, weight = design.mean(values), design.weight / design.weight.sum()
    parts = [(design.error(values) ** 2, max(design.size - 1, 1))]
    factors = [
        _variance_component(values[codes >= 0], weight[codes >= 0], codes[codes >= 0])
        for codes in names
        if (codes >= 0).any()
    ]
    measured = [(between, df) for between, _, df in factors if df >= FEWEST_NAMES - 1]
    for between, overlap, df in factors:
        # A few names say little of how names vary, and the others say more.
        if measured and df < FEWEST_NAMES - 1:
            between, df = measured[0]
        parts += [(between * overlap, df)] if df else []
    variance = np.asarray(sum(part for part, _ in parts))
    df = np.nan_to_num(divide(variance**2, sum(part**2 / df for part, df in parts)), nan=1.0)
    half_width = scipy.stats.t.isf(0.025 / comparisons, df) * np.sqrt(variance)
    estimate = Estimate(mean, np.maximum(mean - half_width, -1), np.minimum(mean + half_width, 1))
    return estimate, np.nan_to_num(1 - divide(parts[0][0], variance))


def crossed_share(hits: np.ndarray, design: Design, names: Sequence[np.ndarray]) -> Estimate:
    """Wilson's interval, widened by what the choice of names adds."""
    share, (mean, name_share) = design.share(hits), crossed_mean(hits[:, None].astype(float), design, names)
    extra_width = np.nan_to_num(np.maximum(mean.high - mean.value, mean.value - mean.low) * np.sqrt(name_share))[0]
    return share.widened(extra_width)


def _variance_component(values: np.ndarray, weight: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The variance between names (weighted ANOVA), its factor in the mean's variance, and its degrees of freedom.

    The factor counts only pairs of different rows that share a name. The rest is in the rows' own variance already.
    """
    member, total = np.unique(codes, return_inverse=True)[1], weight.sum()
    weight = weight / total
    shares, squares = np.bincount(member, weight), np.bincount(member, weight**2)
    overlap, alone = shares @ shares - squares.sum(), (squares / shares).sum()
    if len(shares) == 1 or alone > 1 - 1e-9:
        return np.zeros(values.shape[1]), total**2 * overlap, 0
    means = np.column_stack([np.bincount(member, weight * column) / shares for column in values.T])
    within = weight @ (values - means[member]) ** 2 / (1 - alone)
    between = shares @ (means - shares @ means) ** 2 - within * (alone - squares.sum())
    return np.maximum(between, 0) / (1 - shares @ shares), total**2 * overlap, len(shares) - 1
