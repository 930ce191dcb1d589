"""Whether a scorer still gives the answers that an earlier run kept. Every group is sampled and judged by itself."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import scipy

from .distances import TOLERANCE, distances

STEADY_SAMPLE, NOISY_SAMPLE = 20, 64
"""How many of each group's answers are asked for again."""
_ALPHA = 0.01  # A false alarm costs only the kept answers.


def groups_in(frame: pd.DataFrame, keys: np.ndarray) -> Iterator[np.ndarray]:
    """The keys of a frame's inputs: all of them and, if it has a MultiIndex, those of each value of each level."""
    yield keys
    for codes in frame.index.codes if isinstance(frame.index, pd.MultiIndex) else ():
        yield from (keys[members] for members in pd.Series(codes).groupby(codes).indices.values())


def stratified(order: pd.Index, groups: Sequence[np.ndarray], size: int) -> pd.Index:
    """Each group's first `size` keys in one random `order`, so that groups which overlap share their samples."""
    ranks = (order.get_indexer(keys) for keys in groups)
    return order[np.unique(np.concatenate([np.unique(rank[rank >= 0])[:size] for rank in ranks]))]


def same_answers(old: np.ndarray, fresh: np.ndarray) -> bool:
    return bool(np.allclose(old, fresh, rtol=0, atol=TOLERANCE))


def has_drifted(old: pd.DataFrame, fresh: pd.DataFrame, groups: Sequence[np.ndarray], repeat_pairs: np.ndarray) -> bool:
    """`old` and `fresh` have the same keys, and `repeat_pairs` has pairs of fresh answers, which show the noise.

    A noisy scorer has changed if one answer is far beyond its noise, or if any group's answers have moved one way (a
    sign-flip test) or moved more than noise does (Mann-Whitney), with Bonferroni's correction.
    """
    before, after, noise = old.to_numpy(), fresh.to_numpy(), distances(*repeat_pairs)
    if set(before[before[:, -1] < -1, -1]) - set(after[:, -1]):  # The server now names another model.
        return True
    if noise.max(initial=0) <= TOLERANCE:
        return not same_answers(before, after)
    if (distance := distances(before, after, missing=np.inf)).max(initial=0) > 3 * noise.max():
        return True
    shifts = (after - before)[:, :-1]
    alpha = _ALPHA / (len(groups) * (shifts.shape[1] + 1))
    for keys in groups:
        if distance[members := old.index.isin(keys)].any():
            z = np.abs(shifts[members].sum(0)) / np.sqrt((shifts[members] ** 2).sum(0) + TOLERANCE**2)
            test = scipy.stats.mannwhitneyu(distance[members], noise, alternative="greater", method="asymptotic")
            if min(2 * scipy.stats.norm.sf(z.max()), test.pvalue) < alpha:
                return True
    return False
