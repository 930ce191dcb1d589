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
    factors = [_factor(values[own >= 0], weight[own >= 0], own[own >= 0]) for own in names if (own >= 0).any()]
    measured = [(spread, freedom) for spread, _, freedom in factors if freedom >= FEWEST_NAMES - 1]
    for spread, overlap, freedom in factors:
        # A few names say little of how names vary, and the others say more.
        if measured and freedom < FEWEST_NAMES - 1:
            spread, freedom = measured[0]
        parts += [(spread * overlap, freedom)] if freedom else []
    variance = np.asarray(sum(part for part, _ in parts))
    freedom = np.nan_to_num(divide(variance**2, sum(part**2 / own for part, own in parts)), nan=1.0)
    half = scipy.stats.t.isf(0.025 / comparisons, freedom) * np.sqrt(variance)
    estimate = Estimate(mean, np.maximum(mean - half, -1), np.minimum(mean + half, 1))
    return estimate, np.nan_to_num(1 - divide(parts[0][0], variance))


def crossed_share(hits: np.ndarray, design: Design, names: Sequence[np.ndarray]) -> Estimate:
    """Wilson's interval, widened by what the choice of names adds."""
    share, (mean, of_names) = design.share(hits), crossed_mean(hits[:, None].astype(float), design, names)
    more = np.nan_to_num(np.maximum(mean.high - mean.value, mean.value - mean.low) * np.sqrt(of_names))[0]
    return share.widened(more)


def _factor(values: np.ndarray, weight: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The variance between names (by a weighted analysis of variance), its factor in that of the mean, and its freedom.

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
