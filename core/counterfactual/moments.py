"""Count, mean and centred scatter. They add and subtract, so a fit can stream, and a refit needs no second pass."""

from dataclasses import dataclass

import numpy as np

_CHUNK = 8_192


@dataclass(frozen=True, eq=False)
class Moments:
    count: int
    mean: np.ndarray
    scatter: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "Moments":
        rows = np.asarray(rows, dtype=np.float64)
        mean = rows.mean(0) if len(rows) else np.zeros(rows.shape[1])
        centred = rows - mean
        return cls(len(rows), mean, centred.T @ centred)

    def __add__(self, other: "Moments") -> "Moments":
        """Chan's update: it never squares an uncentred value, so a large offset costs no precision."""
        if not self.count or not other.count:
            return self if self.count else other
        count, step = self.count + other.count, other.mean - self.mean
        between = np.outer(step, step * (self.count * other.count / count))
        return Moments(count, self.mean + step * (other.count / count), self.scatter + other.scatter + between)

    def __sub__(self, part: "Moments") -> "Moments":
        """The moments without some of their rows."""
        count = self.count - part.count
        if not part.count or not count:
            return self if count else Moments.of(np.empty((0, len(self.mean))))
        mean = self.mean + (self.mean - part.mean) * (part.count / count)
        step = part.mean - mean
        between = np.outer(step, step * (count * part.count / self.count))
        return Moments(count, mean, self.scatter - part.scatter - between)


def group_moments(
    x: np.ndarray, covariates: np.ndarray, groups: np.ndarray, count: int, rows: np.ndarray | None = None
) -> list[Moments]:
    """For each of `count` groups, the moments of x with the covariates as further columns, over `rows`."""
    rows = np.arange(len(x)) if rows is None else rows
    moments = []
    for group in range(count):
        own = rows[groups[rows] == group]
        chunks = np.array_split(own, len(own) // _CHUNK + 1)
        parts = (Moments.of(np.hstack([x[chunk], covariates[chunk]], dtype=np.float64)) for chunk in chunks)
        moments.append(sum(parts, next(parts)))
    return moments
