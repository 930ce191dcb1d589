"""Groups' rates where each row's group is known only as probabilities, or is known for some rows.

Every estimator takes the rows' values, probabilities and design, and gives a `Fit`. What a row's probabilities lack
of 1 belongs to none of the groups.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy

from .design import Design
from .intervals import divide
from .means import Means

FEWEST_ROWS = 20
"""Fewer rows than this give no estimate. Their sums would show single people's probabilities."""
_ADDED_ROWS = 4  # As in Agresti and Coull's interval.
# How many rows a known one can be worth, and how many of a group must be known for each. Few seldom show the
# probabilities' errors.
_MOST_GAIN, _KNOWN_FOR_A_GAIN = 4, 15
_RIDGE, _NEWTON_STEPS = 2, 25


class Fit(NamedTuple):
    """Each group's rate, each row's influence on it, its people, and the most independent rows that it is worth.

    `least_variance` is a floor for the variance, from the model.
    """

    value: np.ndarray
    influence: np.ndarray
    people: np.ndarray
    most_rows: np.ndarray
    least_variance: np.ndarray | float = 0


def _kish(shares: np.ndarray, design: Design) -> np.ndarray:
    """The effective rows of each group, of which each row is this share."""
    return np.nan_to_num(divide((design.weight @ shares) ** 2, (design.weight**2 / design.people) @ shares))


def weighted(values: np.ndarray, shares: np.ndarray, design: Design) -> Fit:
    """Each row counts towards each group by its share. On probabilities, this draws the groups' rates together."""
    weights = divide(design.weight[:, None] * shares, design.weight @ shares)
    value = values @ weights
    return Fit(value, weights * (values[:, None] - value), design.people @ shares, _kish(shares, design))


def regressed(values: np.ndarray, probabilities: np.ndarray, design: Design) -> Fit:
    """Least squares of the values on the probabilities (Chen, Kallus, Mao, Svacha and Udell 2019).

    It assumes that the probabilities are calibrated, and bear on the values only through the group. Each group gets up
    to four added rows at the overall rate, by how unsure its members are, so that a rate is defined however little
    the probabilities say. With probabilities of 0 and 1 there are none, and this is each group's plain rate.
    """
    groups, overall = probabilities.shape[1], design.mean(values)
    columns = np.column_stack([probabilities, np.maximum(1 - probabilities.sum(1), 0)])
    weight = design.weight * design.weight.sum() / (design.weight**2 / design.people).sum()  # They add up to Kish's n.
    gram = (columns.T * weight) @ columns
    certainty = np.nan_to_num(divide(np.diag(gram), weight @ columns))
    inverse = np.linalg.inv(gram + np.diag(_ADDED_ROWS * np.maximum(1 - certainty, 0)))
    slopes, levers = inverse @ (columns.T @ (weight * (values - overall))), columns @ inverse
    leverage = (levers * columns).sum(1) * weight / design.people
    residuals = (values - overall - columns @ slopes) / np.sqrt(np.maximum(1 - leverage, 0.1))
    posterior = design.mean((values - overall) ** 2) * np.diag(inverse) * (1 - certainty)
    value = np.where(design.weight @ probabilities > 0, overall + slopes[:groups], np.nan)
    influence, people = levers[:, :groups] * (weight * residuals)[:, None], design.people @ probabilities
    return Fit(value, influence, people, _kish(probabilities, design), posterior[:groups])


def response_rates(outcomes: np.ndarray, probabilities: np.ndarray, is_known: np.ndarray, design: Design) -> np.ndarray:
    """Each row's chance that its group is known, by ridge logistic regression on its outcomes and probabilities."""
    if is_known.all():
        return np.ones(len(outcomes))
    columns = np.column_stack([np.ones(len(outcomes)), outcomes, probabilities, probabilities * outcomes[:, :1]])
    weight = design.weight * design.people.sum() / design.weight.sum()
    penalty = np.diag([1e-6, *[1e-2] * outcomes.shape[1], *[0.1] * 2 * probabilities.shape[1]])
    slopes = np.zeros(columns.shape[1])
    for _ in range(_NEWTON_STEPS):
        rates = scipy.special.expit(columns @ slopes)
        curvature = (columns.T * (weight * rates * (1 - rates))) @ columns + penalty
        step = np.linalg.solve(curvature, columns.T @ (weight * (is_known - rates)) - penalty @ slopes)
        slopes += step / max(1, np.abs(step).max() / 2)
        if np.abs(step).max() < 1e-9:
            break
    return np.asarray(np.maximum(scipy.special.expit(columns @ slopes), 1e-6))


def anchored(
    values: np.ndarray, probabilities: np.ndarray, design: Design, known: np.ndarray, context: np.ndarray
) -> Fit:
    """Augmented inverse-probability weighting: memberships are predicted in all rows, and corrected on the `known`.

    Each group's membership is regressed on its probability, the value and the `context`, among the rows whose group is
    known. Poor probabilities then cost width and add no bias, if those rows are like the rest in all else. Residuals
    are leave-one-out, since the known rows may be few. The model's variance covers rows that are seldom known.
    """
    is_known, groups = known >= 0, probabilities.shape[1]
    if not is_known.any():
        return Fit(np.full(groups, np.nan), np.zeros(probabilities.shape), *np.zeros((2, groups)))
    members, sample = (known[is_known, None] == np.arange(groups)).astype(float), design[is_known]
    outcomes = np.column_stack([context, values])
    outcomes = outcomes - design.mean(outcomes)
    rates = response_rates(outcomes, probabilities, is_known, design)
    inverse_rates = 1 / rates[is_known]
    weight = sample.weight * inverse_rates
    weight *= sample.people.sum() / weight.sum()
    shares, unseen, doubts = probabilities.copy(), np.zeros(probabilities.shape), np.zeros(probabilities.shape)
    for group, probability in enumerate(probabilities.T):
        spread = probability - design.mean(probability)
        columns = np.column_stack([np.ones(len(values)), outcomes, spread, spread * outcomes[:, -1]])
        seen, errors = columns[is_known], members[:, group] - probability[is_known]
        # The slopes on the probability are drawn towards those of a calibrated one.
        ridge = np.diag([1e-9, *[1e-4] * outcomes.shape[1], *(_RIDGE * design.mean(columns[:, -2:] ** 2) + 1e-9)])
        inverse = np.linalg.inv((seen.T * weight) @ seen + ridge)
        slopes = inverse @ (seen.T @ (weight * errors))
        residuals, leverage = errors - seen @ slopes, ((seen @ inverse) * seen).sum(1) * weight / sample.people
        shares[:, group] += columns @ slopes
        fitted = np.clip(shares[:, group], 0, 1)
        doubts[:, group] = fitted * (1 - fitted) * (1 / rates - 1)
        shares[is_known, group] += inverse_rates * residuals
        unseen[is_known, group] = (inverse_rates - 1) * residuals * leverage / np.maximum(1 - leverage, 0.1)
    totals = design.weight @ shares
    totals = np.where((totals > 0) & members.any(0), totals, np.nan)
    value = (design.weight * values) @ shares / totals
    influence = design.weight[:, None] * (shares + unseen) * (values[:, None] - value) / totals
    people = np.maximum(design.people @ shares, sample.people @ members) * ~np.isnan(value)
    reweighted = replace(sample, weight=sample.weight * inverse_rates, frequency=False)
    known_rows = sample.people @ members if design.frequency else _kish(members, reweighted)
    gain = np.clip(known_rows / _KNOWN_FOR_A_GAIN, 1, _MOST_GAIN)
    least = (design.weight**2 / design.people) @ (doubts * (values[:, None] - value) ** 2) / totals**2
    return Fit(value, influence, people, np.minimum(gain * known_rows, people), np.nan_to_num(least))


@dataclass(frozen=True, eq=False)
class LatentGroups:
    """The rows' probabilities and design. `known` has each row's group, or -1. One past the last is none of them.

    `context` has columns that may bear on whose group is known, the audited decision first.
    """

    probabilities: np.ndarray
    design: Design
    known: np.ndarray | None = None
    context: np.ndarray | None = None

    def fit(self, method: str, values: np.ndarray, rows: np.ndarray, design: Design) -> Fit:
        probabilities, values = self.probabilities[rows], values[rows]
        if method in ("regression", "weighted"):
            return (regressed if method == "regression" else weighted)(values, probabilities, design)
        codes = probabilities.argmax(1) if method == "likeliest" else np.asarray(self.known)[rows]
        if method == "anchored":
            return anchored(values, probabilities, design, codes, np.asarray(self.context)[rows])
        return weighted(values, (codes[:, None] == np.arange(probabilities.shape[1])).astype(float), design)

    def means(
        self, method: str, values: np.ndarray, portion: np.ndarray | None, segments: np.ndarray, n_segments: int
    ) -> Means:
        """The rates in each segment's groups, with a column for each of those of `values`. NaN leaves a row out."""
        values, groups = values.reshape(len(values), -1), self.probabilities.shape[1]
        width, cells = values.shape[1], n_segments * groups
        design = self.design if portion is None else replace(self.design, weight=self.design.weight * portion)
        is_used = ~np.isnan(values).any(1) & ~np.isnan(self.probabilities[:, 0]) & (design.weight > 0)
        value, (people, weight, size) = np.full((cells, width), np.nan), np.zeros((3, cells))
        units = design.members if design.unit is not None else np.arange(len(design))
        errors = [scipy.sparse.csc_array((units.max() + 1, groups * width)) for _ in range(n_segments)]
        for segment in range(n_segments):
            if len(rows := np.flatnonzero(is_used & (segments == segment))) < FEWEST_ROWS:
                continue
            part, at = design[rows], slice(segment * groups, (segment + 1) * groups)
            gather = _summing(units[rows], units.max() + 1, part)
            fits = [self.fit(method, column, rows, part) for column in values.T]
            terms, sizes = zip(*(_errors(fit, gather) for fit in fits), strict=True)
            value[at], size[at] = np.clip([fit.value for fit in fits], 0, 1).T, np.min(sizes, 0)
            people[at] = fits[0].people * ~np.isnan(value[at, 0]) * (size[at] > 0) * (fits[0].people >= 1)
            weight[at] = people[at] * part.weight.sum() / part.people.sum()
            side_by_side = np.arange(groups * width).reshape(width, groups).T.ravel()
            errors[segment] = scipy.sparse.csc_array(scipy.sparse.hstack(terms, "csc")[:, side_by_side])
        value[people == 0] = np.nan
        plain = Means.of_rates(value[:, 0], people, weight, size)
        counted = people * min(1, (units.max() + 1) / design.people.sum()) if design.unit is not None else people
        stacked = scipy.sparse.csc_array(scipy.sparse.hstack(errors, "csc"))
        return replace(plain, value=value, units=np.round(counted).astype(int), errors=stacked)


_Gather = Callable[[np.ndarray], "scipy.sparse.csc_array"]


def _summing(units: np.ndarray, count: int, design: Design) -> _Gather:
    """Turns the rows' influence into a term for each of all `count` units, whose squares add up to the variance."""
    factors = np.ones(len(units)) if design.unit is not None else 1 / np.sqrt(design.people)
    matrix = scipy.sparse.csr_array((factors, (units, np.arange(len(units)))), (count, len(units)))
    return lambda influence: scipy.sparse.csc_array(matrix @ scipy.sparse.csr_array(np.nan_to_num(influence)))


def _errors(fit: Fit, gather: _Gather) -> tuple["scipy.sparse.csc_array", np.ndarray]:
    """The units' terms, raised to the fit's floors, and the independent rows that each rate is worth."""
    terms = gather(fit.influence)
    seen = np.asarray(terms.power(2).sum(0))
    variance = np.maximum(seen, fit.least_variance)
    margin = np.minimum(np.sqrt(variance), 0.5)  # A noisy rate near 0 or 1 may truly lie well inside.
    rate = np.clip(np.nan_to_num(fit.value), margin, 1 - margin)
    size = np.fmin(divide(rate * (1 - rate), variance), np.ceil(np.round(fit.most_rows, 6)))
    variance = np.fmax(variance, divide(rate * (1 - rate), size))
    return terms.multiply(np.sqrt(np.nan_to_num(divide(variance, seen)))), size
