"""The mean outcome of two groups, if both were made up like the two together: direct or regression standardisation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import permutations
from typing import TYPE_CHECKING

import numpy as np

from .design import Design
from .interactions import interacting, quartiles, shifts
from .local_gaps import LocalGaps, Tolerance
from .means import variance_shortfall
from .overlap import combinations, common_support, in_shared_levels
from .paired import Mean

if TYPE_CHECKING:
    from .outcome_model import OutcomeModel, Predictions

_MOSTLY_MATCHED, _FEWEST_DRAWS, _MOST_INFLATION = 0.9, 2, 10
_SURE_REFIT, _SURE_CROSSING = 2, 3  # In standard errors of a shift. There may be many crossings.


@dataclass(frozen=True, eq=False)
class Control:
    """A value for each row, NaN where it is blank. A discrete control's values are codes."""

    values: np.ndarray
    is_discrete: bool

    def __getitem__(self, rows: np.ndarray) -> "Control":
        return replace(self, values=self.values[rows])


@dataclass(frozen=True, eq=False)
class _Fit:
    model: "OutcomeModel"
    predictions: "Predictions | None"
    crossed: Sequence[tuple[str, str]]


@dataclass(frozen=True, eq=False)
class GroupPair:
    """The rows of two groups; `is_first` marks the first. With `is_rate`, each outcome is 0 or 1."""

    outcome: np.ndarray
    is_first: np.ndarray
    controls: dict[str, Control]
    design: Design
    is_rate: bool

    @property
    def method(self) -> str:
        """It is "strata" where the controls are discrete and most rows have an exact match, or else "regression"."""
        return self._support[0]

    @property
    def comparable(self) -> np.ndarray:
        """Whether each row has somebody comparable in the other group."""
        return self._support[1]

    def raw(self) -> tuple[Mean, Mean]:
        """Each group's mean over all its rows, with no control."""
        return self._stratified([], np.ones(len(self.is_first), dtype=bool))

    def standardised(self) -> tuple[Mean, Mean] | None:
        """Each group's mean over the comparable rows, with all the controls.

        It is None where too few rows are comparable, the controls name the group, or the fit did not converge.
        """
        return self._standardised

    def doubt(self, tolerance: float) -> str | None:
        """Why the standardised gap can bear no sure verdict, or None. `tolerance` is in the outcome's unit.

        "little_overlap": the controls leave under a tenth of the variance of group membership, which is a variance
        inflation factor over 10. "fits_disagree": one of the `rivals` moves the gap by more than the tolerance.
        """
        if (means := self.standardised()) is None:
            return None
        if self._overlap() < 1 / _MOST_INFLATION:
            return "little_overlap"
        if self.method == "strata":
            return None
        gap = means[0].value - means[1].value
        moves = [abs(first.value - second.value - gap) for first, second in self.rivals]
        return "fits_disagree" if self._finer is None or max(moves, default=0) > tolerance else None

    @cached_property
    def rivals(self) -> list[tuple[Mean, Mean]]:
        """The standardised means under those more flexible fits that move the gap by more than chance would.

        One has finer curves. Others add the cells of two controls, for which the model may have had no room. Since
        such coarse cells understate a move, the last crosses all those that surely make one.
        """
        if self.method == "strata" or (means := self.standardised()) is None:
            return []
        gap, rivals, rows = means[0] - means[1], [], self.comparable

        def is_sure(shift: Mean, errors: float) -> bool:
            return abs(shift.value) > max(np.sqrt(gap.variance), errors * np.linalg.norm(shift.influence))

        fit, omitted = self._full_fit, []
        if residuals := self._residuals(fit):
            for names, terms in shifts(self._coarsened, *residuals, self.design[rows]):
                errors = np.zeros(len(rows))
                errors[rows] = terms
                if is_sure(shift := Mean(terms.sum(), self.design.drawn(errors), 0), _SURE_CROSSING):
                    rivals.append((means[0] + shift * 0.5, means[1] - shift * 0.5))
                    omitted.append(names)
        refits = [self._finer]
        if omitted := [names for names in omitted if names not in fit.crossed]:
            refits.append(self._regressed(self._fit(sorted(self.controls), [*fit.crossed, *omitted]).predictions))
        return rivals + [refit for refit in refits if refit and is_sure(refit[0] - refit[1] - gap, _SURE_REFIT)]

    def is_uneven(self, tolerance: Tolerance) -> bool:
        """Whether the gap is surely beyond the tolerance at some values of the controls, or in quartiles of them."""
        rows, found = self.comparable, self._full_fit.predictions if self.method == "regression" else None
        fitted, sensitivities, residual, _ = found or self._by_strata(sorted(self.controls), rows)
        design, is_first = self.design[rows], self.is_first[rows]
        gaps = LocalGaps(
            fitted=fitted,
            error=self.outcome[rows] - np.where(is_first, *fitted),
            noise=residual,
            weight=design.weight if found else sensitivities[0] + sensitivities[1],
            is_first=is_first,
            design=design,
        )
        return gaps.any_beyond(list(self._coarsened.values()), tolerance)

    def largest_small_stratum(self, fewest: int, by_unit: bool) -> int:
        """The people in the largest stratum, or level of a regression, in which a group has under `fewest`; or 0.

        With `by_unit`, a unit is one person.
        """
        rows, largest = self.comparable, 0.0
        factors, design = self._columns(sorted(self.controls), rows)[0], self.design[rows]
        for columns in [factors] if self.method == "strata" else [[values] for values in factors]:
            cell, people = 2 * combinations(columns) + self.is_first[rows], design.people
            if by_unit:
                person = combinations([design.units, cell])
                people = 1 / np.bincount(person)[person]
            counts = np.bincount(cell, people, 2 * (cell.max(initial=0) // 2 + 1)).reshape(-1, 2).round(6)
            largest = counts.sum(1)[counts.min(1) < fewest].max(initial=largest)
        return round(largest)

    def explained(self) -> dict[str | None, Mean]:
        """Parts that add up to the raw gap minus the standardised one. The key None has that of the unmatched rows.

        A control's part is what it takes off the gap among the comparable rows, averaged over every order of adding up
        to three controls (Shapley), or over the order of their names and its reverse. The unmatched rows may pull the
        other way, so a control's part can exceed the raw gap although some of that remains.
        """
        names, means = sorted(self.controls), self.standardised()
        if means is None:
            return {}

        @cache
        def gap(used: frozenset[str]) -> Mean:
            first, second = (means if len(used) == len(names) else self._adjusted(sorted(used))) or means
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

    @property
    def _groups(self) -> tuple[np.ndarray, np.ndarray]:
        return self.is_first, ~self.is_first

    def _columns(self, names: Sequence[str], rows: np.ndarray | slice) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The values of the discrete controls, and those of the measurements."""
        controls = [self.controls[name] for name in names]
        factors = [control.values[rows] for control in controls if control.is_discrete]
        return factors, [control.values[rows] for control in controls if not control.is_discrete]

    @cached_property
    def _support(self) -> tuple[str, np.ndarray]:
        factors, measurements = self._columns(sorted(self.controls), slice(None))
        rows = common_support(factors, measurements, self.is_first, self.design.weight)
        if not measurements:
            exact, people = in_shared_levels([combinations(factors)], self.is_first, rows), self.design.people
            if all(people @ (exact & group) >= _MOSTLY_MATCHED * (people @ (rows & group)) for group in self._groups):
                return "strata", exact
        return "regression", rows

    def _draws(self, rows: np.ndarray) -> list[float]:
        """How many independent draws each group is worth among these rows (Kish)."""
        design = self.design
        if design.frequency and design.unit is None:
            return [float(design.weight @ (rows & group)) for group in self._groups]
        sums = (design.by_unit(design.weight * (rows & group)) for group in self._groups)
        return [float(weights.sum() ** 2 / (weights @ weights or 1)) for weights in sums]

    @cached_property
    def _standardised(self) -> tuple[Mean, Mean] | None:
        if min(self._draws(self.comparable)) < _FEWEST_DRAWS:
            return None
        return self._adjusted(sorted(self.controls))

    def _adjusted(self, names: Sequence[str]) -> tuple[Mean, Mean] | None:
        if self.method == "strata" or not names:
            return self._stratified(names, self.comparable)
        fit = self._full_fit
        return self._regressed((fit if len(names) == len(self.controls) else self._fit(names, fit.crossed)).predictions)

    def _fit(self, names: Sequence[str], crossed: Sequence[tuple[str, str]] = ()) -> _Fit:
        from .outcome_model import OutcomeModel  # It loads SciPy's linear algebra, which most audits do without.

        rows, order = self.comparable, sorted(names, key=lambda name: not self.controls[name].is_discrete)
        pairs = [(order.index(left), order.index(right)) for left, right in crossed if {left, right} <= set(names)]
        factors, measurements = self._columns(names, rows)
        model = OutcomeModel(factors, measurements, self.is_first[rows], self.design[rows], self._draws(rows), pairs)
        return _Fit(model, model.predictions(self.outcome[rows], self.is_rate), crossed)

    @cached_property
    def _full_fit(self) -> _Fit:
        """The additive model or, if its residuals show controls that interact, the one that crosses those."""
        fit = self._fit(sorted(self.controls))
        residuals = self._residuals(fit)
        if residuals and (crossed := interacting(self._coarsened, *residuals, self.design[self.comparable])):
            del fit  # It need not stay in memory beside the next.
            return self._fit(sorted(self.controls), crossed)
        return fit

    @cached_property
    def _finer(self) -> tuple[Mean, Mean] | None:
        return self._regressed(self._full_fit.model.predictions(self.outcome[self.comparable], self.is_rate, 2))

    @cached_property
    def _coarsened(self) -> dict[str, np.ndarray]:
        """Each control as codes from 0, over the comparable rows."""
        weight = self.design.weight[self.comparable]
        controls = ((name, self.controls[name][self.comparable]) for name in sorted(self.controls))
        return {
            name: combinations([control.values]) if control.is_discrete else quartiles(control.values, weight)
            for name, control in controls
        }

    def _residuals(self, fit: _Fit) -> tuple[np.ndarray, np.ndarray] | None:
        """Of the outcome and of the group. None if no controls can interact, or if there is no fit."""
        if len(self.controls) < 2 or fit.predictions is None or (propensity := fit.model.propensity()) is None:
            return None
        residual, rows = fit.predictions.residual, self.comparable
        is_noise = abs(residual) > 1e-9 * np.ptp(self.outcome[rows])  # An exact fit leaves only rounding error.
        return residual * is_noise, self.is_first[rows] - propensity

    def _overlap(self) -> float:
        """The share of the variance of group membership that the controls leave. Unmatched rows leave none."""
        rows, share = self.comparable, float(self.design.mean(self.is_first))
        weight = self.design.weight[rows] / self.design.weight.sum()
        if self.method == "strata":
            stratum = combinations(self._columns(sorted(self.controls), rows)[0])
            propensity = (np.bincount(stratum, weight * self.is_first[rows]) / np.bincount(stratum, weight))[stratum]
        elif (propensity := self._full_fit.model.propensity()) is None:
            return 0
        return float(weight @ (self.is_first[rows] - propensity) ** 2 / (share * (1 - share)))

    def _regressed(self, found: "Predictions | None") -> tuple[Mean, Mean] | None:
        if found is None:
            return None
        first, second = (
            self._mean(self.comparable, fitted, sensitivity, found.residual, found.freedom)
            for fitted, sensitivity in zip(found.fitted, found.sensitivities, strict=True)
        )
        return first, second

    def _stratified(self, names: Sequence[str], rows: np.ndarray) -> tuple[Mean, Mean]:
        fitted, sensitivities, residual, freedoms = self._by_strata(names, rows)
        first, second = (
            self._mean(rows, values, sensitivity, residual, freedom)
            for values, sensitivity, freedom in zip(fitted, sensitivities, freedoms, strict=True)
        )
        return first, second

    def _by_strata(
        self, names: Sequence[str], rows: np.ndarray
    ) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray, list[float]]:
        """As a regression's `Predictions`, from the means of the strata, with each group's degrees of freedom."""
        design, outcome, is_first = self.design[rows], self.outcome[rows], self.is_first[rows]
        stratum = combinations([np.zeros(len(outcome)), *self._columns(names, rows)[0]])
        cell, weight = 2 * stratum + is_first, design.weight

        def summarised(within: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The mean for each code and, by row, its draw's share of that mean."""
            totals, drawn = np.bincount(within, weight), weight / design.people
            if design.unit is not None:
                draw = combinations([design.unit, within])
                drawn = np.bincount(draw, weight)[draw]
            return np.bincount(within, weight * outcome) / totals, drawn / totals[within]

        means, leverage = summarised(cell)
        is_alone = leverage > 1 - 1e-9
        residual = (outcome - means[cell]) / np.sqrt(np.where(is_alone, 1, 1 - leverage))
        if is_alone.any():
            # A cell of one draw takes its spread from its stratum. A stratum of one unit shows its error in how far
            # its gap is from the others', which `_mean` counts.
            pooled, leverage = summarised(stratum)
            borrowed = (outcome - pooled[stratum]) / np.sqrt(1 - np.minimum(leverage, 0.5))
            residual = np.where(is_alone & (leverage < 1 - 1e-9), borrowed, residual)
        sensitivity = weight * (np.bincount(stratum, weight) / weight.sum())[stratum] / np.bincount(cell, weight)[cell]
        return (
            [means[2 * stratum + group] for group in (1, 0)],
            [sensitivity * (is_first == group) for group in (1, 0)],
            residual,
            [draws - 1 for draws in self._draws(rows)],
        )

    def _mean(
        self, rows: np.ndarray, fitted: np.ndarray, sensitivity: np.ndarray, residual: np.ndarray, freedom: float
    ) -> Mean:
        """The mean of `fitted` with its influence function. `sensitivity` is its derivative by each row's outcome."""
        design, errors, outcome = self.design[rows], np.zeros(len(rows)), self.outcome[rows]
        value, share = float(design.mean(fitted)), design.weight / design.weight.sum()
        makeup = share * (fitted - value)
        if design.unit is not None:  # A large unit pulls the mean towards itself.
            makeup /= np.sqrt(np.maximum(1 - design.by_unit(share), 0.1))[design.members]
        errors[rows] = sensitivity * residual + makeup
        squares = sensitivity**2 / design.people
        size, spread = 1 / squares.sum(), squares @ residual**2 / squares.sum()
        if self.is_rate:  # What two more rows of each outcome add to the variance (Agresti and Coull).
            slack = 2 * max(1 - 4 * spread, 0.25) / (size * (size + 4))
        else:
            usual = float(design.mean(residual**2))
            slack = float(variance_shortfall(spread, size, usual, float(design.mean(residual**4)) / (usual**2 or 1)))
        return Mean(
            float(np.clip(value, outcome.min(), outcome.max())),
            self.design.drawn(errors),
            slack,
            max(freedom, 1),
            self.design.people if design.unit is None else 1,
        )
