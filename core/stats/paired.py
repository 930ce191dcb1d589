"""Sums and differences of means over the same rows, such as one model's accuracy minus another's."""

from dataclasses import dataclass

import numpy as np

from .design import Design
from .intervals import Z95, Estimate, divide


@dataclass(frozen=True, eq=False)
class Mean:
    """`influence` is what each row adds to its error, so rows on which two models agree cancel in their difference.

    `slack` is the variance of half a row more that differs. It gives an interval width where none of these does.
    """

    value: float
    influence: np.ndarray
    slack: float

    @classmethod
    def of(cls, values: np.ndarray, design: Design, rows: np.ndarray) -> "Mean":
        """Over the marked `rows`. With none, it is undefined."""
        share = divide(design.weight * rows, design.weight @ rows)
        value = float(share @ values)
        return cls(value, share * (values - value), float(share @ share) ** 2 / 2)

    def __add__(self, other: "Mean") -> "Mean":
        return Mean(self.value + other.value, self.influence + other.influence, self.slack + other.slack)

    def __sub__(self, other: "Mean") -> "Mean":
        return self + other * -1

    def __mul__(self, factor: float) -> "Mean":
        return Mean(self.value * factor, self.influence * factor, self.slack * factor**2)

    def estimate(self, z: float = Z95) -> Estimate:
        half = z * np.sqrt(self.influence @ self.influence + self.slack)
        return Estimate(*np.array([self.value, self.value - half, self.value + half]))
