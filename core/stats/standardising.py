"""The mean outcome of two groups, if both were made up like the two together."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import permutations

import numpy as np
import pandas as pd

from .design import Design
from .means import unseen
from .paired import Mean

_CALIPER = 0.25  # In standard deviations: how far beyond the other group's range a number still has its like.
_MOSTLY = 0.9
_MOST_PIECES, _ROWS_IN_A_PIECE, _UNITS_IN_A_PIECE = 6, 40, 15
_ROWS_FOR_OWN_SLOPE, _EVENTS_FOR_ODDS = 30, 10
_FEWEST = 2


@dataclass(frozen=True, eq=False)
class Control:
    """A value for each row, NaN where it is blank. A discrete control's values are codes."""

    values: np.ndarray
    is_discrete: bool

    def __getitem__(self, rows: np.ndarray) -> "Control":
        return replace(self, values=self.values[rows])


def _patterns(columns: Sequence[np.ndarray]) -> np.ndarray:
    """One number for each combination of values, from 0."""
    pattern = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        pattern = pd.factorize(pattern * len(values) + codes)[0]
    return pattern


@dataclass(frozen=True, eq=False)
class GroupPair:
    """The rows of two groups; `is_first` marks the first. With `is_rate`, each outcome is 0 or 1."""

    outcome: np.ndarray
    is_first: np.ndarray
    controls: dict[str, Control]
    design: Design
    is_rate: bool

    def _shared(self, cell: np.ndarray, rows: np.ndarray) -> np.ndarray:
        sides = (np.bincount(cell[rows & own], minlength=len(cell)) > 0 for own in (self.is_first, ~self.is_first))
        return np.asarray(rows & np.logical_and(*sides)[cell])

    @cached_property
    def _plan(self) -> tuple[str, np.ndarray]:
        """The method, and the rows that have somebody comparable in the other group.

        It is "strata" where the controls are discrete and most rows have their exact like, and otherwise "regression".
        """
        controls = list(self.controls.values())
        rows = np.asarray(~np.isnan([own.values for own in controls]).any(0))
        for own in controls:
            rows = self._shared(_patterns([own.values]), rows) if own.is_discrete else self._in_range(own.values, rows)
        for own in controls[::-1]:  # One control may have taken the last comparable rows of another's value.
            rows = self._shared(_patterns([own.values]), rows) if own.is_discrete else rows
        if all(own.is_discrete for own in controls):
            exact = self._shared(_patterns([own.values for own in controls]), rows)
            if all((exact & own).sum() >= _MOSTLY * (rows & own).sum() for own in (self.is_first, ~self.is_first)):
                return "strata", exact
        return "regression", rows

    def _in_range(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        sides = [values[rows & own] for own in (self.is_first, ~self.is_first)]
        if not all(map(len, sides)):
            return np.zeros(len(rows), dtype=bool)
        margin = _CALIPER * min(map(np.std, sides))
        return np.asarray(
            rows & (values >= max(map(np.min, sides)) - margin) & (values <= min(map(np.max, sides)) + margin)
        )

    def raw(self) -> tuple[Mean, Mean]:
        """Over all the rows, with no control."""
        return self._strata([], np.ones(len(self.is_first), dtype=bool))

    @property
    def method(self) -> str:
        return self._plan[0]

    @property
    def comparable(self) -> np.ndarray:
        """Whether each row has somebody comparable in the other group."""
        return self._plan[1]

    def standardised(self) -> tuple[Mean, Mean] | None:
        """Each group's mean over the comparable rows, with all the controls. None where it cannot be estimated."""
        return self._standardised

    @cached_property
    def _standardised(self) -> tuple[Mean, Mean] | None:
        return self._means(sorted(self.controls))

    def doubt(self, tolerance: float) -> str | None:
        """Why no sure verdict can be given, if so: "little_overlap" or "fits_disagree"."""
        shares = (self.design[group].mean(self.comparable[group]) for group in (self.is_first, ~self.is_first))
        return "little_overlap" if max(shares) < 0.25 else None

    def explained(self) -> dict[str | None, Mean]:
        """Each control's part of the raw gap minus the controlled one (Shapley). None is the unmatched rows."""
        names, both = sorted(self.controls), self.standardised()
        if both is None:
            return {}

        @cache
        def gap(used: frozenset[str]) -> Mean:
            first, second = (both if len(used) == len(names) else self._means(sorted(used))) or both
            return first - second

        orders = list(permutations(names)) if len(names) <= 3 else [tuple(names), tuple(names[::-1])]
        parts: dict[str | None, Mean] = {}
        for name in self.controls:
            earlier = [frozenset(order[: order.index(name)]) for order in orders]
            steps = [gap(before) - gap(before | {name}) for before in earlier]
            parts[name] = sum(steps[1:], steps[0]) * (1 / len(steps))
        if not self.comparable.all():
            first, second = self.raw()
            parts[None] = first - second - gap(frozenset())
        return parts

    def _means(self, names: Sequence[str]) -> tuple[Mean, Mean] | None:
        """Over the comparable rows, with these of the controls. None where there are too few of those."""
        (method, rows), controls = self._plan, [self.controls[name] for name in names]
        if min(self._worth(rows)) < _FEWEST:
            return None
        return self._regression(controls, rows) if controls and method == "regression" else self._strata(controls, rows)

    def _worth(self, rows: np.ndarray) -> list[float]:
        """How many draws each group has among these rows."""
        design = self.design
        if design.frequency and design.unit is None:
            return [float(design.weight @ (rows & own)) for own in (self.is_first, ~self.is_first)]
        sums = (design.by_unit(design.weight * (rows & own)) for own in (self.is_first, ~self.is_first))
        return [float(own.sum() ** 2 / (own @ own or 1)) for own in sums]

    def _mean(
        self, rows: np.ndarray, fitted: np.ndarray, pull: np.ndarray, residual: np.ndarray, freedom: float
    ) -> Mean:
        """`fitted` is each row's outcome in the one group, and `pull` how much a row's own outcome moves their mean."""
        design, errors = self.design[rows], np.zeros(len(rows))
        value = float(design.mean(fitted))
        errors[rows] = pull * residual + design.weight * (fitted - value) / design.weight.sum()
        squares = pull**2 / design.people
        slack = float(squares.sum()) ** 2 / 2
        if not self.is_rate:
            usual, own = float(design.mean(residual**2)), squares @ residual**2 / squares.sum()
            slack = float(unseen(own, 1 / squares.sum(), usual, float(design.mean(residual**4)) / (usual**2 or 1)))
        return Mean(
            value, self.design.drawn(errors), slack, max(freedom, 1), self.design.people if design.unit is None else 1
        )

    def _strata(self, controls: list[Control], rows: np.ndarray) -> tuple[Mean, Mean]:
        design, outcome, side = self.design[rows], self.outcome[rows], self.is_first[rows]
        stratum = _patterns([np.zeros(len(side)), *(own.values[rows] for own in controls)])
        cell, weight = 2 * stratum + side, design.weight

        def apart(within: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            """Each cell's mean, each row's residual without the pull of its own draw, and that draw's share."""
            totals = np.bincount(within, weight)
            means, draw = np.bincount(within, weight * outcome) / totals, _patterns([design.units, within])
            own = np.bincount(draw, weight)[draw] if design.unit is not None else weight / design.people
            share = own / totals[within]
            return means, (outcome - means[within]) / np.sqrt(np.maximum(1 - share, 1e-9)), share

        means, residual, share = apart(cell)
        if (is_alone := share > 1 - 1e-9).any():  # Its spread is taken from both groups.
            residual = np.where(is_alone, apart(stratum)[1], residual)
        pull = weight * (np.bincount(stratum, weight) / weight.sum())[stratum] / np.bincount(cell, weight)[cell]
        first, second = (
            self._mean(rows, means[2 * stratum + own], pull * (side == own), residual, worth - 1)
            for own, worth in zip((1, 0), self._worth(rows), strict=True)
        )
        return first, second

    def _regression(self, controls: list[Control], rows: np.ndarray) -> tuple[Mean, Mean] | None:
        """Rows with the same values are fitted as one, which changes nothing but the time."""
        from statsmodels.genmod import families
        from statsmodels.genmod.generalized_linear_model import GLM

        design, outcome, side, worth = self.design[rows], self.outcome[rows], self.is_first[rows], self._worth(rows)
        pattern = _patterns([side, *(own.values[rows] for own in controls)])
        first, weight = np.unique(pattern, return_index=True)[1], design.weight / design.weight.mean()
        weights, fewest = np.bincount(pattern, weight), min(design.people @ side, design.people @ ~side)
        pieces = int(np.clip(min(fewest // _ROWS_IN_A_PIECE, sum(worth) // _UNITS_IN_A_PIECE), 1, _MOST_PIECES))
        basis = np.hstack([np.ones((len(first), 1)), *(_terms(own[rows], first, pieces) for own in controls)])
        has_own_slopes = min(fewest, _UNITS_IN_A_PIECE * min(worth) / 5) >= _ROWS_FOR_OWN_SLOPE * basis.shape[1]
        if not (layouts := _layouts(basis, side[first], weights, has_own_slopes)):
            return None
        (x, *as_if), terms = layouts, layouts[0].shape[1]
        if design.people.sum() < 2 * terms:
            return None
        hits = design.people @ outcome
        has_odds = self.is_rate and min(hits, design.people.sum() - hits) >= _EVENTS_FOR_ODDS * terms
        # A decision that follows from the controls alone would have infinite odds. So, much as Firth does, each term
        # brings half a row of either outcome, which is taken out of the predictions again.
        inwards = has_odds * terms / 2 / (design.people.sum() + terms)
        outcome = outcome + inwards * (1 - 2 * outcome)
        observed = np.bincount(pattern, weight * outcome) / weights
        family = families.Binomial() if has_odds else families.Gaussian()
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")  # Of a perfect fit, which does no harm to a prediction.
            fit = GLM(observed, x, family, var_weights=weights).fit(scale=1.0)
            fitted, predicted = fit.mu, [fit.predict(own) for own in as_if]
        bread = fit.normalized_cov_params
        leverage = weight * (family.variance(fitted) * ((x @ bread) * x).sum(1))[pattern]
        drawn = leverage / design.people if design.unit is None else design.by_unit(leverage)[design.members]
        residual = (outcome - fitted[pattern]) / (1 - np.minimum(drawn, 0.9)) ** (1 if design.unit is None else 0.5)
        one, other = (
            self._mean(
                rows,
                (mean[pattern] - inwards) / (1 - 2 * inwards),
                weight * (x @ (bread @ slope))[pattern],
                residual / (1 - 2 * inwards),
                min(worth) - 1,
            )
            for mean, own in zip(predicted, as_if, strict=True)
            for slope in [(weights * family.variance(mean)) @ own / weights.sum()]
        )
        return one, other


def _terms(control: Control, rows: np.ndarray, pieces: int) -> np.ndarray:
    """Of these rows: an indicator for each value but the first, or a line that may bend at some quantiles."""
    values = control.values
    if control.is_discrete:
        return np.asarray(values[rows, None] == np.unique(values)[1:], float)
    bends = np.unique(np.quantile(values, np.arange(pieces) / pieces, method="inverted_cdf"))
    return np.asarray(np.maximum(values[rows, None] - bends[bends < values.max()], 0) / (values.std() or 1))


def _layouts(basis: np.ndarray, side: np.ndarray, weights: np.ndarray, has_own_slopes: bool) -> list[np.ndarray]:
    """The regression's terms as they are, as if all were of the first group, and as if all were of the second.

    There are none if the controls all but name the group, so that the rows cannot tell the two apart.
    """
    sides = side[:, None], np.ones((len(side), 1), dtype=bool), np.zeros((len(side), 1), dtype=bool)
    for separately in (True, False) if has_own_slopes else (False,):
        x, *as_if = (np.hstack([basis, basis * own if separately else own]) for own in sides)
        seen, wanted = x.T @ x, np.array([weights @ own / weights.sum() for own in as_if])
        if np.allclose(wanted @ np.linalg.pinv(seen, 1e-11, hermitian=True) @ seen, wanted, atol=1e-5):
            return [x, *as_if]
    return []
