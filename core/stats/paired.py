"""Sums and differences of means over the same rows, such as one model's accuracy minus another's."""

from dataclasses import dataclass, replace

import numpy as np

from .design import Design
from .intervals import Z95, Estimate, divide, student_interval


@dataclass(frozen=True, eq=False)
class Mean:
    """`influence` is what each draw adds to its error, so rows on which two models agree cancel in their difference.

    `slack` is the variance of half a row more that differs. It gives an interval width where none of these does.
    An entry of `influence` may stand for several `people` who are each a draw.
    """

    value: float
    influence: np.ndarray
    slack: float
    freedom: float = np.inf
    people: np.ndarray | float = 1

    @classmethod
    def of(cls, values: np.ndarray, design: Design, rows: np.ndarray) -> "Mean":
        """Over the marked `rows`. With none, it is undefined."""
        share = divide(design.weight * rows, design.weight @ rows)
        value = float(share @ values)
        freedom = np.inf if design.unit is None else design[rows].size - 1
        return cls(value, design.drawn(share * (values - value)), float(share @ share) ** 2 / 2, freedom)

    def __add__(self, other: "Mean") -> "Mean":
        freedom = min(self.freedom, other.freedom)
        return Mean(
            self.value + other.value, self.influence + other.influence, self.slack + other.slack, freedom, self.people
        )

    def __sub__(self, other: "Mean") -> "Mean":
        return self + other * -1

    def __mul__(self, factor: float) -> "Mean":
        return replace(self, value=self.value * factor, influence=self.influence * factor, slack=self.slack * factor**2)

    @property
    def variance(self) -> float:
        return float(self.influence @ self.influence + self.slack)

    def estimate(self, z: float = Z95, skewed: bool = False) -> Estimate:
        return student_interval(
            self.value,
            self.variance,
            float((self.influence**3 / np.sqrt(self.people)).sum()) if skewed else None,
            z,
            self.freedom,
        )
