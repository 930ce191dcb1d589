"""Regression standardisation (the g-formula) of two groups, with fixed effects, linear splines and a propensity score.

The model is  link(outcome) = levels + curves + crossings + (propensity + group) * modifiers.  The groups share the
first three, so a small group borrows its shape from the large one. A crossing is the tensor product of two controls
that interact. The modifiers let the gap vary with the controls. The propensity guards against a wrongly shaped outcome.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from .design import Design
from .fixed_effects import DesignMatrix, InverseGram, least_squares, logistic
from .overlap import combinations

_MOST_PIECES, _MOST_PIECES_IN_ALL, _DRAWS_IN_A_PIECE, _NEARLY_REPEATS = 50, 100, 6, 0.99
_DRAWS_FOR_A_MODIFIER, _MOST_MODIFIER_LEVELS, _MOST_MODIFIER_PIECES = 30, 20, 3
_MOST_VARIANCE_FOR_MODIFIERS = 2
_MOST_LEVERAGE = 0.9
_MOST_CROSSED_PIECES, _DRAWS_FOR_A_CROSSED_TERM, _FEWEST_DRAWS_FOR_A_TERM = 4, 20, 2
_MOST_DENSE_TERMS, _MOST_ABSORBED_CELLS = 600, 10_000_000  # Bounds on the time and the memory of the crossings.


class Predictions(NamedTuple):
    """By row, for each group: the outcome in that group, and how much the row's outcome moves the mean of those."""

    fitted: list[np.ndarray]
    sensitivities: list[np.ndarray]
    residual: np.ndarray
    freedom: float


class _Block(NamedTuple):
    """Some columns of a design matrix, of which each row fills the same number: their places and their values."""

    places: np.ndarray
    values: np.ndarray
    width: int

    def times(self, factor: np.ndarray) -> "_Block":
        return self._replace(values=self.values * factor[:, None])

    def crossed(self, other: "_Block") -> "_Block":
        """The product of each of these columns with each of the other's."""
        places = self.places[:, :, None] * other.width + other.places[:, None]
        values = self.values[:, :, None] * other.values[:, None]
        return _Block(places.reshape(len(places), -1), values.reshape(len(places), -1), self.width * other.width)


def _indicators(codes: np.ndarray) -> _Block:
    return _Block(codes[:, None], np.ones((len(codes), 1)), int(codes.max()) + 1)


class _Measurement:
    """A numeric control, and its distribution function under these weights."""

    def __init__(self, values: np.ndarray, weight: np.ndarray) -> None:
        self.distinct, self.places = np.unique(values, return_inverse=True)
        self.cumulative = np.bincount(self.places, weight).cumsum() / weight.sum()

    def nearly_repeats(self, other: "_Measurement") -> bool:
        ranks = self.cumulative[self.places], other.cumulative[other.places]
        return bool(abs(np.corrcoef(*ranks)[0, 1]) > _NEARLY_REPEATS)

    def margins(self, is_first: np.ndarray) -> _Block:
        """Indicators of lying below, in or above the range that both groups have. A step may be where a group ends."""
        groups = self.places[is_first], self.places[~is_first]
        low, high = max(map(np.min, groups)), min(map(np.max, groups))
        return _indicators((self.places >= low).astype(int) + (self.places > high))

    def spline(self, pieces: int) -> _Block:
        """Linear B-splines, with knots at quantiles."""
        inner = np.searchsorted(self.cumulative, np.arange(1, pieces) / pieces - 1e-9)
        knots = np.unique(self.distinct[[0, *inner, -1]])
        position = np.interp(self.distinct, knots, np.arange(len(knots)))[self.places]
        piece = np.minimum(position.astype(np.int32), len(knots) - 2)
        return _Block(np.c_[piece, piece + 1], np.c_[piece + 1 - position, position - piece], len(knots))


def _joined(blocks: Sequence[_Block]) -> _Block:
    starts = np.cumsum([0, *(block.width for block in blocks)])
    values = np.hstack([block.values for block in blocks])
    index = np.int32 if values.size < 2**31 else np.int64
    places = np.hstack([block.places + start for block, start in zip(blocks, starts, strict=False)], dtype=index)
    return _Block(places, values, int(starts[-1]))


def _sparse(blocks: Sequence[_Block]) -> sparse.csr_array:
    places, values, width = _joined(blocks)
    ends = np.arange(0, places.size + 1, places.shape[1], dtype=places.dtype)
    return sparse.csr_array((values.ravel(), places.ravel(), ends), (len(places), width))


class OutcomeModel:
    """The model of some comparable rows. `draws` is how many independent draws each group is worth.

    `crossed` has pairs of positions among the factors and then the measurements, the most needed first. Rows with the
    same group and controls are fitted as one cell, which changes nothing but the time.
    """

    def __init__(
        self,
        factors: Sequence[np.ndarray],
        measurements: Sequence[np.ndarray],
        is_first: np.ndarray,
        design: Design,
        draws: Sequence[float],
        crossed: Sequence[tuple[int, int]] = (),
    ) -> None:
        self.design, self.draws, self.can_interact = design, draws, len(factors) + len(measurements) > 1
        self.cell = combinations([is_first, *factors, *measurements])
        example = np.empty(self.cell.max() + 1, dtype=int)
        example[self.cell] = np.arange(len(self.cell))
        self.is_first, self.weight = is_first[example], np.bincount(self.cell, design.weight) / design.weight.sum()
        indicators = [_indicators(combinations([values[example]])) for values in factors]
        self.factors = sorted(indicators, key=lambda block: -block.width)
        self.constant = _indicators(np.zeros(len(example), dtype=int))
        self.absorbed = self.factors[0] if factors else self.constant
        controls: dict[int, _Block | _Measurement] = dict(enumerate(indicators))
        self.curves: list[_Measurement] = []
        self.other_terms: list[_Block] = []
        # The groups count equally in placing knots, so that those are also close together where a small group is.
        group = self.is_first.astype(int)
        balanced = self.weight / np.bincount(group, self.weight)[group]
        for position, values in enumerate(measurements, len(factors)):
            if not np.ptp(values):
                continue
            measurement = _Measurement(values[example], balanced)
            if any(map(measurement.nearly_repeats, self.curves)):
                self.other_terms.append(measurement.spline(1))  # The earlier control's curve serves for both.
            else:
                self.curves.append(measurement)
                self.other_terms.append(measurement.margins(self.is_first))
                controls[position] = measurement
        self.crossed = [(controls[left], controls[right]) for left, right in crossed if {left, right} <= set(controls)]

    def _matrix(self, blocks: Sequence[_Block]) -> DesignMatrix:
        """The first block has the terms of the absorbed factor."""
        return DesignMatrix(_sparse(blocks), self.absorbed.width, blocks[0].width // self.absorbed.width)

    def _crossings(self, size: float, fineness: float) -> tuple[list[_Block], list[_Block]]:
        """The terms that vary by level of the absorbed factor, and the other crossings, as far as the rows allow."""
        by_level: list[_Block] = []
        dense: list[_Block] = []
        if not self.crossed:
            return by_level, dense
        design, levels = self.design, self.absorbed.width
        draws = design.people.sum() if design.unit is None else combinations([design.unit, self.cell]).max() + 1
        spare = draws / _FEWEST_DRAWS_FOR_A_TERM - sum(block.width for block in self.factors)
        others = sum(block.width for block in self.factors[1:]) + _MOST_PIECES_IN_ALL
        for pair in self.crossed:
            widths = [control.width for control in pair if isinstance(control, _Block)]
            room = min(size, draws) / _DRAWS_FOR_A_CROSSED_TERM / len(self.crossed) / math.prod(widths)
            pieces = np.clip((room if widths else np.sqrt(room)) - 1, 1, _MOST_CROSSED_PIECES) * fineness
            for count in (max(int(pieces + 1e-6), 1), 1):  # Straight lines, if there is no room for curves.
                left, right = (part if isinstance(part, _Block) else part.spline(count) for part in pair)
                left, right = (right, left) if right is self.absorbed else (left, right)
                terms = len(np.unique((product := left.crossed(right)).places)) - left.width - right.width + 1
                slopes, rest = ([*by_level, right], dense) if left is self.absorbed else (by_level, [*dense, product])
                per_level, in_dense = (sum(block.width for block in blocks) for blocks in (slopes, rest))
                cells = levels * per_level * (per_level + in_dense + others)
                if terms <= spare and in_dense <= _MOST_DENSE_TERMS and cells <= _MOST_ABSORBED_CELLS:
                    by_level, dense, spare = slopes, rest, spare - terms
                    break
        return by_level, dense

    def _basis(self, size: float, fineness: float) -> list[_Block]:
        """The shared terms. A curve has more pieces than prediction would want, since too few would bias the gap."""
        levels = sum(block.width - 1 for block in self.factors)
        in_all = min(min(sum(self.draws), self.design.people.sum() - levels) / _DRAWS_IN_A_PIECE, _MOST_PIECES_IN_ALL)
        pieces = np.clip(min(0.8 * np.sqrt(size), in_all / max(len(self.curves), 1)), 1, _MOST_PIECES)
        curves = [curve.spline(math.ceil(pieces * fineness - 1e-6)) for curve in self.curves]
        by_level, dense = self._crossings(size, fineness)
        absorbed = self.absorbed.crossed(_joined(by_level)) if by_level else self.absorbed  # Their sum is an intercept.
        return [absorbed, *self.factors[1:], *curves, *self.other_terms, *dense]

    def _modifiers(self, fineness: float) -> list[_Block]:
        """The controls that the gap may vary with, if the smaller group has the draws for them."""
        factors = [block for block in self.factors if block.width <= _MOST_MODIFIER_LEVELS]
        spare = fineness * min(self.draws) / _DRAWS_FOR_A_MODIFIER - 1 - sum(block.width - 1 for block in factors)
        pieces = int(min(spare / max(len(self.curves), 1) + 1e-6, _MOST_MODIFIER_PIECES * fineness))
        if spare < -1e-6 or (self.curves and not pieces):
            return []
        return [*factors, *(curve.spline(pieces) for curve in self.curves)]

    def _shrinkage(self, terms: int) -> float:
        """How far outcomes are moved from 0 and 1 to keep the odds finite: half a row of each to a term, like Firth."""
        return float(terms / 2 / (self.design.people.sum() + terms))

    @cached_property
    def _propensity(self) -> np.ndarray | None:
        matrix = self._matrix(self._basis(min(self.draws), 0.5))
        shrinkage = self._shrinkage(matrix.x.shape[1]) / 5
        shares = np.where(self.is_first, 1 - shrinkage, shrinkage)
        fit = logistic(matrix, shares, self.weight, matrix.inverse_gram(self.weight))
        return expit(matrix.x @ fit[0]) if fit else None

    def propensity(self) -> np.ndarray | None:
        """Each row's probability of being in the first group, given its controls. None if the fit did not converge."""
        return None if self._propensity is None else self._propensity[self.cell]

    def _specified(self, size: float, fineness: float) -> tuple[DesignMatrix, InverseGram, sparse.csr_array] | None:
        """The design, its inverse Gram matrix, and the terms that the group multiplies, as columns of that design.

        The choice does not look at outcomes. There is none if the controls all but name the group.
        """
        basis = self._basis(size, fineness)
        scores = [self._propensity - 0.5] if self.can_interact and self._propensity is not None else []
        chosen, most = None, np.inf
        for modifiers in filter(None, ([self.constant], self._modifiers(fineness))):
            shared = [*basis, *(block.times(score) for score in scores for block in modifiers)]
            matrix = self._matrix([*shared, *(block.times(self.is_first - 0.5) for block in modifiers)])
            terms, inverse = _sparse(modifiers), matrix.inverse_gram(self.weight)
            start = matrix.x.shape[1] - terms.shape[1]
            terms = sparse.csr_array((terms.data, terms.indices + start, terms.indptr), matrix.x.shape)
            if (variance := inverse.variance(self.weight @ terms)) >= most:
                break
            chosen, most = (matrix, inverse, terms), variance * _MOST_VARIANCE_FOR_MODIFIERS * fineness
        return chosen

    def predictions(self, outcome: np.ndarray, is_rate: bool, fineness: float = 1) -> Predictions | None:
        """Fit the outcome: by logistic regression for a rate, else by least squares. None if there is no sound fit.

        A `fineness` of 2 doubles the pieces of each curve, and allows modifiers more readily.
        """
        design, cell, people = self.design, self.cell, self.design.people.sum()
        events = design.people @ outcome
        specified = self._specified(min(events, people - events) if is_rate else people, fineness)
        if specified is None:
            return None
        matrix, inverse, group_terms = specified
        if (freedom := people - inverse.rank) < 2:
            return None
        shrinkage = self._shrinkage(inverse.rank)
        offset, scale = (shrinkage, 1 - 2 * shrinkage) if is_rate else (-outcome.min(), 1)
        weight, outcome = design.weight / design.weight.sum(), offset + scale * outcome
        observed = np.bincount(cell, weight * outcome) / self.weight
        if not is_rate:
            coefficients = least_squares(matrix, observed, self.weight, inverse)
        elif fit := logistic(matrix, observed, self.weight, inverse):
            coefficients, inverse = fit
        else:
            return None

        def inverse_link(linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The mean, and its derivative."""
            return (mean := expit(linear), mean * (1 - mean)) if is_rate else (linear, np.ones(len(linear)))

        linear, gap = matrix.x @ coefficients, group_terms @ coefficients
        fitted, sensitivities = [], []
        for switch in (1.0 - self.is_first, 0.0 - self.is_first):
            mean, slope = inverse_link(linear + switch * gap)
            gradient = (self.weight * slope) @ matrix.x + (self.weight * slope * switch) @ group_terms
            fitted.append((mean[cell] - offset) / scale)
            sensitivities.append(weight * (matrix.x @ (inverse @ gradient))[cell])
        mean, slope = inverse_link(linear)
        of_gap = sensitivities[0] - sensitivities[1]
        leverage = self._leverage(matrix, inverse, slope, of_gap)
        # HC2, which moves towards HC3 for a heavy sampling weight. A logistic fit, which overfits more, has HC3.
        power = 1 if is_rate else 0.5 if design.frequency else 1 - np.minimum(weight @ weight / weight, 1) / 2
        residual = (outcome - mean[cell]) / scale / (1 - np.minimum(leverage, _MOST_LEVERAGE)) ** power
        return Predictions(fitted, sensitivities, residual, min(freedom, self._freedom(of_gap)))

    def _freedom(self, sensitivity: np.ndarray) -> float:
        """Satterthwaite's degrees of freedom, which are few if a few draws carry the gap."""
        design = self.design
        variances = design.by_unit(sensitivity**2 / design.people)
        squares = variances**2 / (design.people if design.unit is None else 1)
        return min(float(variances.sum() ** 2 / squares.sum()), min(self.draws) - 1)

    def _leverage(
        self, matrix: DesignMatrix, inverse: InverseGram, slope: np.ndarray, sensitivity: np.ndarray
    ) -> np.ndarray:
        """By row, the share of its draw's error that the fit absorbs.

        A unit's is taken in the direction that moves the gap, so a fixed effect of the unit itself adds nothing to it.
        """
        design, cell = self.design, self.cell
        weight = design.weight / design.weight.sum()
        if design.unit is None:
            return np.asarray(weight / design.people * (slope * inverse.quadratic_forms(matrix.x))[cell])
        by_unit = sparse.csr_array((sensitivity * slope[cell], (design.members, cell)))
        total = design.by_unit(sensitivity**2 * slope[cell] / weight)
        return np.asarray((inverse.quadratic_forms(by_unit @ matrix.x) / np.maximum(total, 1e-20))[design.members])
