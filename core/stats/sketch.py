"""A count sketch of a table's rows (Charikar, Chen and Farach-Colton), to tell whether another table repeats them.

Each row adds 1 or -1 to a bucket that its digest picks. Some sixteen rows share a bucket, so the sketch shows that
hundreds of rows recur, and next to nothing of any one. The digests are salted with a hash of them all: otherwise two
sketches whose rows differ by one would differ in just that row's bucket.
"""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

_ROWS_PER_BUCKET, _FEWEST_BUCKETS, _MOST_BUCKETS = 16, 16, 2**14
_SURE = 3.5  # In standard errors.
_LEAST_OVERLAP = 0.05  # As a share of the other table's rows.


@dataclass(frozen=True, eq=False)
class RowSketch:
    """`sums` cover the rows that occur once. `chance` is the share of new rows that would equal one of those anyway."""

    sums: np.ndarray
    chance: float
    salt: str

    @classmethod
    def of(cls, digests: np.ndarray) -> "RowSketch | None":
        """None where the rows are too few, or too alike, to be told from new ones."""
        values, counts = np.unique(digests, return_counts=True)
        single = values[counts == 1]
        buckets = min(len(single) // _ROWS_PER_BUCKET, _MOST_BUCKETS)
        if buckets < _FEWEST_BUCKETS or len(single) < len(digests) / 4:
            return None
        chance = float(2 * (counts == 2).sum() / len(digests))  # Good and Turing's estimate.
        salt = hashlib.sha256(single.astype("<u8").tobytes()).hexdigest()[:16]
        return cls(_sums(single, buckets, salt), chance, salt)

    @property
    def is_sharp(self) -> bool:
        """Whether chance matches are too rare to mask an overlap that matters."""
        return 2 * self.chance < _LEAST_OVERLAP

    def recurs_in(self, digests: np.ndarray) -> bool:
        """Whether these rows surely include more of the sketched ones than chance, taken twice over, would give."""
        other = _sums(np.unique(digests), len(self.sums), self.salt)
        overlap, error = self.sums @ other, np.linalg.norm(self.sums) * np.linalg.norm(other) / np.sqrt(len(other))
        share, lowest = np.array([overlap, overlap - _SURE * error]) / max(len(digests), 1)
        return bool(lowest > 2 * self.chance and share > _LEAST_OVERLAP)


def _sums(digests: np.ndarray, buckets: int, salt: str) -> np.ndarray:
    bucket, sign = np.divmod(pd.util.hash_array(digests ^ np.uint64(int(salt, 16))), np.uint64(2))
    return np.bincount((bucket % np.uint64(buckets)).astype(int), 2.0 * sign - 1, buckets)
