"""Weighted means in cells, and intervals for any sum of them. Rows that share a unit are one draw, across cells too."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from .design import Design
from .intervals import Z95, Estimate, divide, student, student_interval

Block = tuple[np.ndarray, np.ndarray, Design]
"""Each row's cell, its values in one column or several, and the design. A cell of -1 or a NaN leaves the row out."""
_HIGH_Z = 3.0


@dataclass(frozen=True, eq=False)
class Means:
    """Weighted means by cell. `value` and `spread`, the variance of the rows, also have an axis for the columns.

    `size` is Kish's effective number of rows, and `draws` that of units. `scatter` and `third` are the covariance and
    the third cumulant of a cell's means, and `fourth` is its rows' fourth moment. With units, `errors` has each unit's
    influence on each mean, and `shares` its share of each cell's weight. `widen_only` is the design's.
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
    widen_only: bool = False

    @classmethod
    def of(cls, blocks: Callable[[], Iterable[Block]], cells: int) -> "Means":
        """The means in `cells` cells. `blocks` is gone through twice; with units, it must give a single block."""

        def known() -> Iterator[Block]:
            """With each column's values side by side in memory, which NumPy goes through several times as fast."""
            for cell, values, design in blocks():
                values = np.ascontiguousarray(np.atleast_2d(values.T), float)
                used = (cell >= 0) & ~np.isnan(values).any(0)
                yield (cell, values, design) if used.all() else (cell[used], values.compress(used, 1), design[used])

        def summed(cell: np.ndarray, columns: Iterable[np.ndarray]) -> np.ndarray:
            return np.array([np.bincount(cell, column, cells) for column in columns], float)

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
            residuals, share = values - value.T.take(cell, 1), design.weight / weight[cell]
            errors = _influence(residuals, share / design.people)
            products = (first * second * design.people for first in errors for second in errors)
            moments[: width * width] += summed(cell, products)
            moments[width * width : -2] += summed(cell, (residual * residual * share for residual in residuals))
            moments[-2] += np.bincount(cell, errors[0] ** 2 * errors[0] * design.people, cells)
            moments[-1] += np.bincount(cell, np.square(residuals[0] ** 2) * share, cells)
        size = np.clip(np.nan_to_num(divide(weight**2, squares)), np.minimum(people, 1), people)
        scatter, spread = moments[: width * width].T.reshape(cells, width, width), moments[width * width : -2].T
        plain = cls(value, spread, people, weight, size, people, size, scatter, *moments[-2:])
        plain = replace(plain, widen_only=design.widen_only)
        return plain if design.unit is None else plain._by_unit(design.unit, cell, residuals, share)

    @classmethod
    def of_rates(cls, rate: np.ndarray, people: np.ndarray, weight: np.ndarray, size: np.ndarray) -> "Means":
        """The means for rates that were counted on independent rows."""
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

    def _by_unit(self, unit: np.ndarray, cell: np.ndarray, residuals: np.ndarray, share: np.ndarray) -> "Means":
        (cells, width), count = self.value.shape, int(unit.max(initial=0)) + 1
        keys, member = np.unique(unit.astype(np.int64) * cells + cell, return_inverse=True)
        (unit, cell), parts = np.divmod(keys, cells), np.bincount(member, share)
        errors = _influence(divide(np.array([np.bincount(member, row * share) for row in residuals]), parts), parts)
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
        """The effective sample size of a rate in the first column (Korn and Graubard), from `draws` to `size`.

        Few hits say little of how alike a unit's rows are, so one more is taken to say that they are all alike.
        """
        if self.errors is None:
            return self.size
        variance = self.variances[:, 0] * (student(Z95, self.draws - 1) / Z95) ** 2
        inverse = (self.size * variance + divide(1, self.draws)) / (self.size * self.spread[:, 0] + 1)
        inverse = np.where(self.units > 1, inverse, 1)
        return np.asarray(np.clip(np.nan_to_num(divide(1, inverse)), np.minimum(self.draws, self.size), self.size))

    def covariance(self, cells: np.ndarray) -> np.ndarray:
        """The covariance of the means of these cells, with the axes cell, column, cell, column."""
        width = self.value.shape[1]
        if self.errors is None:
            return np.asarray(np.einsum("ab,aij->aibj", np.eye(len(cells)), self.scatter[cells]))
        errors = self._errors_of(cells)
        return np.asarray((errors.T @ errors).toarray().reshape(len(cells), width, len(cells), width))

    def correlations(self, cells: np.ndarray) -> np.ndarray:
        """The correlations of the first column's rates. A positive one narrows an interval, so it is shrunk to 0."""
        covariance, size = self.covariance(cells)[:, 0, :, 0], self.effective[cells]
        error, freedom = np.sqrt(np.diag(covariance)), np.minimum.outer(*[self.draws[cells] - 1] * 2)
        shrunk = np.maximum(covariance - np.nan_to_num(divide(1, np.outer(size, size))), 0)
        shrunk *= 1 - 4 / np.maximum(freedom, 2) ** 2
        correlations = np.nan_to_num(divide(np.where(covariance > 0, shrunk, covariance), np.outer(error, error)))
        if self.widen_only:  # A correlation may take away only the variance that the units added.
            # A Wilson interval is as wide as if it had z² more rows.
            wide, plain = (self.spread[cells, 0] / (rows + _HIGH_Z**2) for rows in (size, self.size[cells]))
            ceiling = divide(np.add.outer(wide - plain, wide - plain), 2 * np.sqrt(np.outer(wide, wide)))
            correlations = np.where(np.eye(len(cells)), correlations, np.minimum(correlations, np.nan_to_num(ceiling)))
        return np.clip(correlations, -1, 1)

    def slack(self, cells: np.ndarray) -> np.ndarray:
        """For rates: the variance of half a row more that differs. It gives width to a cell whose rows all agree."""
        return np.where(self.units[cells] > 1, 0.5 / np.maximum(self.effective[cells], 1) ** 2, 0.25)

    @cached_property
    def variances(self) -> np.ndarray:
        """The variance of each mean, by cell and column."""
        if self.errors is None:
            return np.diagonal(self.scatter, axis1=1, axis2=2)
        return np.asarray(self.errors.power(2).sum(0).reshape(self.value.shape))

    def covariance_of_sums(self, cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For each row of `cells`, the covariance matrix of several weighted sums of their means.

        `weights` is by row, sum, cell and column.
        """
        if self.errors is None:
            return np.asarray(np.einsum("prci,pcij,pscj->prs", weights, self.scatter[cells], weights))
        width = self.value.shape[1]
        columns = (cells[..., None] * width + np.arange(width)).reshape(len(cells), -1)
        sums = [_weighted_columns(self.errors, columns, part.reshape(columns.shape)) for part in weights.swapaxes(0, 1)]
        return np.array([[first.multiply(second).sum(0) for second in sums] for first in sums]).transpose(2, 0, 1)

    def freedom(self, cells: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Satterthwaite's degrees of freedom, and no more than the units allow, for each row of `cells`.

        `variances` has what each of those cells adds to the variance of their sum.
        """
        parts = np.nan_to_num(divide(variances, variances.sum(1, keepdims=True)), nan=1 / cells.shape[1])
        freedom = 1 / (parts**2 / np.maximum(self.draws[cells] - 1, 1)).sum(1)
        if self.shares is None:
            return np.asarray(freedom)
        return np.asarray(np.fmin(freedom, divide(1, _weighted_columns(self.shares, cells, parts).power(2).sum(0)) - 1))

    def contrast(self, cells: Any, weights: Any, z: float = Z95, of_rates: bool = False) -> Estimate:
        """The sum of the first column's means in these cells, each times its weight; or one for each row of `cells`."""
        chosen = np.atleast_2d(cells)
        factors = np.broadcast_to(np.asarray(weights, float), chosen.shape)
        value, parts = (factors * self.value[chosen, 0]).sum(1), factors**2 * self.variances[chosen, 0]
        if self.errors is None:
            variance, third = parts.sum(1), (factors**3 * self.third[chosen]).sum(1)
        else:
            errors = _weighted_columns(self.errors, chosen * self.value.shape[1], factors)
            variance, third = errors.power(2).sum(0), errors.power(3).sum(0)
            if self.widen_only:
                variance = np.maximum(variance, (factors**2 * self.scatter[chosen, 0, 0]).sum(1))
        if of_rates:
            extra, third = factors**2 * self.slack(chosen), None
        else:
            spread = self.spread[chosen, 0]
            implied_size = np.nan_to_num(divide(factors**2 * spread, parts))
            size = np.maximum(np.clip(implied_size, self.draws[chosen], self.size[chosen]), 1)
            extra = factors**2 * variance_shortfall(spread, size, *self._pooled)
            variance = np.where((self.units[chosen] > 1).all(1), variance, np.nan)
        estimate = student_interval(value, variance + extra.sum(1), third, z, self.freedom(chosen, parts + extra))
        return estimate if np.ndim(cells) > 1 else estimate[0]

    @cached_property
    def _pooled(self) -> tuple[float, float]:
        """The first column's variance and kurtosis within cells, over all of them."""
        spread = self.spread[:, 0]
        kurtosis = divide(self.weight @ self.fourth, self.weight @ spread**2)
        return float(divide(self.weight @ spread, self.weight.sum())), float(np.nan_to_num(kurtosis, nan=3))

    def _errors_of(self, cells: np.ndarray) -> "scipy.sparse.csc_array":
        assert self.errors is not None
        width = self.value.shape[1]
        return self.errors[:, (cells[:, None] * width + np.arange(width)).ravel()]


def _weighted_columns(
    matrix: "scipy.sparse.csc_array", columns: np.ndarray, weights: np.ndarray
) -> "scipy.sparse.csc_array":
    """A column for each row of `columns`: the sum of those columns of the matrix, each times its weight."""
    starts = np.arange(0, columns.size + 1, columns.shape[1])
    return matrix @ scipy.sparse.csc_array(
        (np.array(weights, float).ravel(), columns.flatten(), starts), (matrix.shape[1], len(columns))
    )


def variance_shortfall(spread: np.ndarray, size: np.ndarray, pooled: float, kurtosis: float) -> np.ndarray:
    """What to add to the variance of a mean whose rows' variance, `spread`, is below the `pooled` one.

    With long tails, as where few get a bonus, a small group often shows none of the tail and looks surer than it is.
    So the pooled variance counts for three degrees of freedom, beside the group's, which fall with the kurtosis.
    """
    freedom = 2 * (size - 1) / max(kurtosis - 1, 2)
    return np.asarray(np.maximum(pooled - spread, 0) * 3 / (freedom + 3) / size)


def _influence(residuals: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Each draw's influence on a mean, with Bell and McCaffrey's correction for its leverage, `share`."""
    return np.asarray(residuals * (share / np.sqrt(np.maximum(1 - share, 1e-9))))
