"""A random order of rows that depends on their content and a seed, and not on their position.

The rows are sorted by a digest and then shuffled. Any draw that is made by position in this order is therefore the same
for every arrangement of the table, and identical rows are spread as any others are.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Keys:
    """Columns that tell rows apart. Of `values` only the ranks count, and of `labels` only which rows share one."""

    values: Sequence[np.ndarray | None] = ()
    labels: Sequence[np.ndarray | None] = ()


def shuffled_order(count: int, keys: Keys, ties: Keys, seed: int) -> np.ndarray:
    """A permutation of `count` rows. `ties` only orders rows that are equal in `keys`, and moves no other.

    The shuffle is seeded by the digests too: otherwise all tables of a few distinct rows would get much the same draw.
    """
    labels, tied_labels = _ranks(keys.labels), _ranks(ties.labels)
    digest = _digest(np.zeros(count, np.uint64), _ranks(keys.values), labels)
    labels += tied_labels
    finer = _digest(digest, _ranks(ties.values), labels)
    # The labels' own order decides only between rows that are symmetric in all else.
    order = np.lexsort((*labels[::-1], finer, digest))
    return np.asarray(np.random.default_rng([seed, int(digest.sum())]).permutation(order))


def _ranks(columns: Sequence[np.ndarray | None]) -> list[np.ndarray]:
    """From 1, with 0 for NaN."""
    return [pd.factorize(column, sort=True)[0] + 1 for column in columns if column is not None]


def _digest(digest: np.ndarray, values: list[np.ndarray], labels: list[np.ndarray]) -> np.ndarray:
    """A label is known by the sum of its rows' digests, in two rounds of colour refinement (Weisfeiler and Leman)."""
    for ranks in values:
        digest = _mixed(digest, ranks.astype(np.uint64))
    for ranks in labels * 2:
        sums = np.zeros(ranks.max(initial=0) + 1, np.uint64)
        np.add.at(sums, ranks, digest | np.uint64(1))
        digest = _mixed(digest, sums[ranks])
    return digest


def _mixed(digest: np.ndarray, addition: np.ndarray) -> np.ndarray:
    return np.asarray(pd.util.hash_array(digest + pd.util.hash_array(addition)))
