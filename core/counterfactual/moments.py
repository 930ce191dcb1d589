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
        return cls._centring(np.array(rows, dtype=np.float64))

    @classmethod
    def _centring(cls, rows: np.ndarray) -> "Moments":
        """It overwrites the rows, which spares a copy."""
        mean = rows.mean(0) if len(rows) else np.zeros(rows.shape[1])
        rows -= mean
        return cls(len(rows), mean, rows.T @ rows)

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
    width, moments = x.shape[1], []
    buffer = np.empty((min(len(rows), _CHUNK), width + covariates.shape[1]))

    def of(chunk: np.ndarray) -> Moments:
        block = buffer[: len(chunk)]
        block[:, :width], block[:, width:] = x[chunk], covariates[chunk]
        return Moments._centring(block)

    for group in range(count):
        own = rows[groups[rows] == group]
        parts = map(of, np.array_split(own, len(own) // _CHUNK + 1))
        moments.append(sum(parts, next(parts)))
    return moments
