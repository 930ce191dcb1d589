"""Count, mean and centred scatter. They add and subtract, so a fit can stream, and a refit needs no second pass."""

from dataclasses import dataclass

import numpy as np
import scipy

_CHUNK = 8_192
CACHED = 128  # Rows that stay in the processor's cache as float64.


@dataclass(frozen=True, eq=False)
class Moments:
    """`count` is the sum of the rows' weights."""

    count: float
    mean: np.ndarray
    scatter: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "Moments":
        origin = np.asarray(rows[0], dtype=np.float64) if len(rows) else np.zeros(rows.shape[1])
        return cls.about(origin, rows - origin)

    @classmethod
    def about(cls, origin: np.ndarray, offsets: np.ndarray, weight: np.ndarray | None = None) -> "Moments":
        """The moments of rows given as `offsets` from one of them, `origin`, which spares a pass to find the mean."""
        weights = np.ones(len(offsets)) if weight is None else weight
        count = float(weights.sum())
        mean = weights @ offsets / (count or 1)
        rooted = offsets if weight is None else offsets * np.sqrt(weight)[:, None]
        scatter = rooted.T @ rooted
        scatter -= np.outer(mean, mean * count)
        return cls(count, origin + mean, scatter)

    def __add__(self, other: "Moments") -> "Moments":
        """Chan's update: it never squares an uncentred value, so a large offset costs no precision."""
        if not self.count or not other.count:
            return self if self.count else other
        count, step = self.count + other.count, other.mean - self.mean
        scatter = np.outer(step, step * (self.count * other.count / count))
        scatter += self.scatter
        scatter += other.scatter
        return Moments(count, self.mean + step * (other.count / count), scatter)

    def __sub__(self, part: "Moments") -> "Moments":
        """The moments without some of their rows."""
        count = self.count - part.count
        if not part.count or not count:
            return self if count else Moments.of(np.empty((0, len(self.mean))))
        mean = self.mean + (self.mean - part.mean) * (part.count / count)
        step = part.mean - mean
        scatter = self.scatter - part.scatter
        scatter -= np.outer(step, step * (count * part.count / self.count))
        return Moments(count, mean, scatter)

    @property
    def trace(self) -> float:
        return float(np.trace(self.scatter))

    def beyond(self, width: int) -> np.ndarray:
        """The scatter's rows after the first `width`."""
        return self.scatter[width:]

    def times(self, matrix: np.ndarray) -> np.ndarray:
        return np.asarray(self.scatter @ matrix)

    def first(self, width: int) -> "Moments":
        return Moments(self.count, self.mean[:width], self.scatter[:width, :width])

    def less(self, a: np.ndarray, b: np.ndarray) -> "Moments":
        """With a.T @ b and its transpose taken from the scatter."""
        scatter = np.vstack([a, b]).T @ -np.vstack([b, a])
        scatter += self.scatter
        return Moments(self.count, self.mean, scatter)

    def ridge(self, strength: float, target: np.ndarray) -> np.ndarray:
        """Solve (scatter + strength I) x = target by Cholesky's method or, where rounding rules that out, Gauss's."""
        if not target.size:
            return target
        matrix = self.scatter.copy()
        matrix.flat[:: len(matrix) + 1] += strength
        _, solution, failed = scipy.linalg.lapack.dposv(matrix.T, target, lower=True, overwrite_a=True)
        return np.asarray(
            np.linalg.solve(self.scatter + strength * np.eye(len(matrix)), target) if failed else solution
        )


def group_moments(
    x: np.ndarray,
    covariates: np.ndarray,
    groups: np.ndarray,
    count: int,
    rows: np.ndarray | None = None,
    weight: np.ndarray | None = None,
) -> list[Moments]:
    """For each of `count` groups, the moments of x with the covariates as further columns, over `rows`."""
    rows = np.arange(len(x)) if rows is None else rows
    width, moments = x.shape[1], []
    buffer = np.empty((min(len(rows), _CHUNK), width + covariates.shape[1]))

    def chunk_moments(chunk: np.ndarray) -> Moments:
        if not len(chunk):
            return Moments.of(buffer[:0])
        origin, block = np.concatenate([x[chunk[0]], covariates[chunk[0]]], dtype=np.float64), buffer[: len(chunk)]
        for start in range(0, len(chunk), CACHED):
            part = slice(start, start + CACHED)
            block[part, :width], block[part, width:] = x[chunk[part]], covariates[chunk[part]]
            block[part] -= origin
        return Moments.about(origin, block, None if weight is None else weight[chunk])

    for group in range(count):
        members = rows[groups[rows] == group]
        parts = map(chunk_moments, np.array_split(members, len(members) // _CHUNK + 1))
        moments.append(sum(parts, next(parts)))
    return moments
