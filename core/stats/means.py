"""Weighted means in cells, and intervals for any sum of them. Rows that share a unit are one draw, across cells too."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from .design import Design
from .intervals import Z95, Estimate, around, divide, student

Block = tuple[np.ndarray, np.ndarray, Design]
"""Each row's cell, its values in one column or several, and the design. A cell of -1 or a NaN leaves the row out."""


@dataclass(frozen=True, eq=False)
class Means:
    """Every array has an entry for each cell. `value` and `spread`, the variance of the rows, have one for each column.

    `size` is how many rows the cell is worth under its weights, and `draws` how many units. `scatter` and `third` are
    the covariance and the third cumulant of its means, and `fourth` is its rows' fourth moment.
    With units, `errors` has what each adds to each mean, and
    `shares` its part of each cell.
    """

    value: np.ndarray
    spread: np.ndarray
    people: np.ndarray
    weight: np.ndarray
    size: np.ndarray
    units: np.ndarray
    draws: np.ndarray
    scatter: np.ndarray
    third: np.ndarray
    fourth: np.ndarray
    errors: "scipy.sparse.csc_array | None" = None
    shares: "scipy.sparse.csc_array | None" = None

    @classmethod
    def of(cls, blocks: Callable[[], Iterable[Block]], cells: int) -> "Means":
        """`blocks` is gone through twice. With units, it must give all the rows as one block."""

        def known() -> Iterator[Block]:
            """With each column's values side by side in memory, which NumPy goes through several times as fast."""
            for cell, values, design in blocks():
                values = np.ascontiguousarray(np.atleast_2d(values.T), float)
                used = (cell >= 0) & ~np.isnan(values).any(0)
                yield (cell, values, design) if used.all() else (cell[used], values.compress(used, 1), design[used])

        def summed(cell: np.ndarray, columns: Iterable[np.ndarray]) -> np.ndarray:
            return np.array([np.bincount(cell, own, cells) for own in columns], float)

        people, weight, squares, *totals = np.sum(
            [
                np.vstack([design.sums(cell, cell >= 0, cells), summed(cell, values * design.weight)])
                for cell, values, design in known()
            ],
            axis=0,
        )
        value, width = divide(np.array(totals), weight).T, len(totals)
        moments = np.zeros((width * width + width + 2, cells))
        for cell, values, design in known():
            apart, share = values - value.T.take(cell, 1), design.weight / weight[cell]
            errors = _unshrunk(apart, share / design.people)
            products = (first * second * design.people for first in errors for second in errors)
            moments[: width * width] += summed(cell, products)
            moments[width * width : -2] += summed(cell, (own * own * share for own in apart))
            moments[-2] += np.bincount(cell, errors[0] ** 2 * errors[0] * design.people, cells)
            moments[-1] += np.bincount(cell, np.square(apart[0] ** 2) * share, cells)
        size = np.clip(np.nan_to_num(divide(weight**2, squares)), np.minimum(people, 1), people)
        scatter, spread = moments[: width * width].T.reshape(cells, width, width), moments[width * width : -2].T
        plain = cls(value, spread, people, weight, size, people, size, scatter, *moments[-2:])
        return plain if design.unit is None else plain._by_unit(design.unit, cell, apart, share)

    @classmethod
    def of_rates(cls, rate: np.ndarray, people: np.ndarray, weight: np.ndarray, size: np.ndarray) -> "Means":
        """From the counts of rows that are draws of their own."""
        spread = np.nan_to_num(rate * (1 - rate))
        scatter = spread / np.maximum(size - 1, 1)
        return cls(
            rate[:, None],
            spread[:, None],
            people,
            weight,
            size,
            people,
            size,
            scatter[:, None, None],
            0 * size,
            0 * size,
        )

    def _by_unit(self, unit: np.ndarray, cell: np.ndarray, apart: np.ndarray, share: np.ndarray) -> "Means":
        (cells, width), count = self.value.shape, int(unit.max(initial=0)) + 1
        places, member = np.unique(unit.astype(np.int64) * cells + cell, return_inverse=True)
        (unit, cell), parts = np.divmod(places, cells), np.bincount(member, share)
        errors = _unshrunk(divide(np.array([np.bincount(member, own * share) for own in apart]), parts), parts)
        columns = cell * width + np.arange(width)[:, None]
        return replace(
            self,
            units=np.bincount(cell, minlength=cells),
            draws=np.nan_to_num(divide(1, np.bincount(cell, parts**2, cells))).round(9),
            errors=scipy.sparse.csc_array(
                (errors.ravel(), (np.tile(unit, width), columns.ravel())), (count, cells * width)
            ),
            shares=scipy.sparse.csc_array((parts, (unit, cell)), (count, cells)),
        )

    @cached_property
    def effective(self) -> np.ndarray:
        """How many independent rows a rate in the first column is worth (Korn and Graubard): `draws` to `size`.

        Few hits say little of how alike a unit's rows are, so one more is taken to say that they are all alike.
        """
        if self.errors is None:
            return self.size
        variance = self.errors.power(2).sum(0)[:: self.value.shape[1]]
        variance = variance * (student(Z95, self.draws - 1) / Z95) ** 2
        inverse = (self.size * variance + divide(1, self.draws)) / (self.size * self.spread[:, 0] + 1)
        inverse = np.where(self.units > 1, inverse, 1)
        return np.asarray(np.clip(np.nan_to_num(divide(1, inverse)), np.minimum(self.draws, self.size), self.size))

    def covariance(self, cells: np.ndarray) -> np.ndarray:
        """Of the means of these cells: by cell and column, against the same."""
        width = self.value.shape[1]
        if self.errors is None:
            return np.asarray(np.einsum("ab,aij->aibj", np.eye(len(cells)), self.scatter[cells]))
        own = self._errors_of(cells)
        return np.asarray((own.T @ own).toarray().reshape(len(cells), width, len(cells), width))

    def links(self, cells: np.ndarray) -> np.ndarray:
        """The correlations of the first column's rates. One that would narrow an interval is taken with caution."""
        covariance, size = self.covariance(cells)[:, 0, :, 0], self.effective[cells]
        error, freedom = np.sqrt(np.diag(covariance)), np.minimum.outer(*[self.draws[cells] - 1] * 2)
        firm = np.maximum(covariance - np.nan_to_num(divide(1, np.outer(size, size))), 0)
        firm *= 1 - 4 / np.maximum(freedom, 2) ** 2
        return np.clip(np.nan_to_num(divide(np.where(covariance > 0, firm, covariance), np.outer(error, error))), -1, 1)

    def slack(self, cells: np.ndarray) -> np.ndarray:
        """For rates: the variance of half a row more that differs. It gives width to a cell whose rows all agree."""
        return np.where(self.units[cells] > 1, 0.5 / np.maximum(self.effective[cells], 1) ** 2, 0.25)

    def freedom(self, cells: np.ndarray, variances: np.ndarray) -> float:
        """Of a sum to which these cells add these variances (Satterthwaite), and no more than its units allow."""
        parts = variances / variances.sum() if variances.sum() > 0 else np.full(len(cells), 1 / len(cells))
        freedom = 1 / (parts**2 / np.maximum(self.draws[cells] - 1, 1)).sum()
        if self.shares is None:
            return float(freedom)
        shares = self.shares[:, cells] @ parts
        return float(min(freedom, 1 / (shares @ shares) - 1))

    def contrast(self, cells: object, weights: object, z: float = Z95, of_rates: bool = False) -> Estimate:
        """The sum of the first column's means in these cells, each times its weight."""
        chosen, factors = np.asarray(cells), np.asarray(weights, float)
        value = factors @ self.value[chosen, 0]
        if np.isnan(value) or not (of_rates or (self.units[chosen] > 1).all()):
            return Estimate(*np.array([value, np.nan, np.nan]))
        if self.errors is None:
            parts, third = factors**2 * self.scatter[chosen, 0, 0], factors**3 @ self.third[chosen]
            variance = parts.sum()
        else:
            own = self._errors_of(chosen)[:, :: self.value.shape[1]]
            errors, parts = own @ factors, factors**2 * own.power(2).sum(0)
            variance, third = errors @ errors, errors**2 @ errors
        if of_rates:
            slack = factors**2 * self.slack(chosen)
            parts, variance, third = parts + slack, variance + slack.sum(), None
        else:
            spread, worth = self.spread[chosen, 0], np.nan_to_num(divide(factors**2 * self.spread[chosen, 0], parts))
            more = factors**2 * unseen(spread, np.clip(worth, self.draws[chosen], self.size[chosen]), *self._usual)
            parts, variance = parts + more, variance + more.sum()
        return around(value, variance, third, z, self.freedom(chosen, parts))

    @cached_property
    def _usual(self) -> tuple[float, float]:
        """The first column's variance and kurtosis within cells, over all of them."""
        spread = self.spread[:, 0]
        kurtosis = divide(self.weight @ self.fourth, self.weight @ spread**2)
        return float(self.weight @ spread / self.weight.sum()), float(np.nan_to_num(kurtosis, nan=3))

    def _errors_of(self, cells: np.ndarray) -> "scipy.sparse.csc_array":
        assert self.errors is not None
        width = self.value.shape[1]
        return self.errors[:, (cells[:, None] * width + np.arange(width)).ravel()]


def unseen(spread: np.ndarray, size: np.ndarray, usual: float, kurtosis: float) -> np.ndarray:
    """What to add to the variance of a mean whose rows vary less than is `usual`.

    With long tails, as where few get a bonus, a small group often shows none of the tail and looks surer than it is.
    So the usual variance counts for three degrees of freedom, beside those that the kurtosis leaves to its own.
    """
    own = 2 * (size - 1) / max(kurtosis - 1, 2)
    return np.asarray(np.maximum(usual - spread, 0) * 3 / (own + 3) / size)


def _unshrunk(apart: np.ndarray, share: np.ndarray) -> np.ndarray:
    """What a draw adds to a mean. It pulls the mean towards itself, which is undone (Bell and McCaffrey)."""
    return np.asarray(apart * (share / np.sqrt(np.maximum(1 - share, 1e-9))))
