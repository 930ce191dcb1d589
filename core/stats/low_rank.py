"""A scatter matrix as a low-rank update, never formed, for refits in which few rows differ from a known fit.

A ridge regression on it takes Woodbury's identity, which is exact. The work grows with the square of the width or
less, where a fresh solution grows with its cube.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from .moments import Moments


@dataclass(frozen=True, eq=False)
class BaseScatter:
    """A scatter that many refits start from, with the inverses that they share."""

    scatter: np.ndarray
    _inverses: dict[float, np.ndarray] = field(default_factory=dict)

    def inverse(self, width: int, strength: float) -> np.ndarray:
        if strength not in self._inverses:
            self._inverses[strength] = np.linalg.inv(self.scatter[:width, :width] + strength * np.eye(width))
        return self._inverses[strength]


@dataclass(frozen=True, eq=False)
class LowRankMoments:
    """It stands for `Moments` whose scatter is left.T @ right, plus the leading part of any that is `known`."""

    count: float
    mean: np.ndarray
    left: np.ndarray
    right: np.ndarray
    known: BaseScatter | None = None

    @classmethod
    def of(cls, rows: np.ndarray, weight: np.ndarray) -> "LowRankMoments":
        count, offsets = float(weight.sum()), rows - rows[:1]
        mean = weight @ offsets / (count or 1)
        rooted = (offsets - mean) * np.sqrt(weight)[:, None]
        return cls(count, rows[:1].sum(0) + mean, rooted, rooted)

    @classmethod
    def between(cls, whole: Moments, known: BaseScatter, part: "LowRankMoments") -> "LowRankMoments":
        """The moments of the `whole`, whose scatter is `known`, without some of its rows."""
        if not (count := whole.count - part.count):
            return cls.of(part.right[:0], np.empty(0))
        mean = whole.mean + (whole.mean - part.mean) * (part.count / count)
        lost = np.vstack([part.right, (part.mean - mean) * np.sqrt(count * part.count / whole.count)])
        return cls(count, mean, -lost, lost, known)

    @property
    def _base(self) -> np.ndarray | None:
        return self.known.scatter[: len(self.mean), : len(self.mean)] if self.known else None

    @property
    def trace(self) -> float:
        return float(np.vdot(self.left, self.right) + (0 if self._base is None else np.trace(self._base)))

    def beyond(self, width: int) -> np.ndarray:
        return np.asarray(self.left[:, width:].T @ self.right + (0 if self._base is None else self._base[width:]))

    def times(self, matrix: np.ndarray) -> np.ndarray:
        return np.asarray(self.left.T @ (self.right @ matrix) + (0 if self._base is None else self._base @ matrix))

    def first(self, width: int) -> "LowRankMoments":
        return replace(self, mean=self.mean[:width], left=self.left[:, :width], right=self.right[:, :width])

    def less(self, a: np.ndarray, b: np.ndarray) -> "LowRankMoments":
        return replace(self, left=np.vstack([self.left, -a, -b]), right=np.vstack([self.right, b, a]))

    def ridge(self, strength: float, target: np.ndarray) -> np.ndarray:
        both = np.vstack([self.left, target.T])
        both = both @ self.known.inverse(len(self.mean), strength) if self.known else both / strength
        left, start = both[: len(self.left)].T, both[len(self.left) :].T
        return np.asarray(
            start - left @ np.linalg.solve(np.eye(len(self.left)) + self.right @ left, self.right @ start)
        )
