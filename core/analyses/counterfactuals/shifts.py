"""How far the model's output moves when rows are moved to another group."""

from itertools import permutations, product

import numpy as np
import pandas as pd
from scipy import stats

from ...models.splits import effective_size
from ...stats.cfr import ESTIMATORS
from ...stats.comparisons import roughly
from ...stats.intervals import INCONCLUSIVE, Estimate, divide, verdict_within, wilson
from ..groups.rates import stacked
from .intervention import PERMUTATIONS, Intervention
from .moves import JACKKNIFE, PERMUTED, Key, Move, fit_critical, fit_error

_EFFECT_EDGES = np.linspace(0, 1, 21)


def family_error(values: np.ndarray, family: np.ndarray) -> np.ndarray:
    """The standard error of each column's mean, where copies of a row add no evidence."""
    sums = pd.DataFrame(values - values.mean(0)).groupby(family).sum().to_numpy()
    return np.asarray(np.sqrt(np.square(sums).sum(0) * divide(len(sums), len(sums) - 1)) / len(values))


def mean_with_interval(values: np.ndarray, family: np.ndarray, refits: np.ndarray | None, comparisons: int) -> Estimate:
    """Column means, with the uncertainty of the rows and of the fit added in quadrature."""
    mean = values.mean(0)
    rows = stats.t.isf(0.025 / comparisons, max(effective_size(family) - 1, 1)) * family_error(values, family)
    half = np.hypot(rows, 0 if refits is None else fit_critical(comparisons) * fit_error(refits))
    return Estimate(mean, np.maximum(mean - half, -1), np.minimum(mean + half, 1))


def with_fit(rate: Estimate, refits: np.ndarray) -> Estimate:
    """A rate's Wilson interval, widened by the uncertainty of the fit."""
    fit = fit_critical() * fit_error(refits)
    low, high = rate.value - np.hypot(rate.value - rate.low, fit), rate.value + np.hypot(rate.high - rate.value, fit)
    return Estimate(rate.value, np.maximum(low, 0), np.minimum(high, 1))


def who(of: Intervention, key: Key) -> dict[str, str]:
    estimator, source, target = key
    return {
        "attribute": of.attribute,
        "estimator": estimator,
        "source": of.groups.names[source],
        "target": of.groups.names[target],
    }


def shift_tables(of: Intervention, moves: dict[Key, Move], classes: tuple[str, ...]) -> dict[str, pd.DataFrame]:
    """`shifts`, `flips` and `effects`. The intervals of `shifts` hold for all moves and classes at once."""
    count, tolerance = len(of.groups.names), of.settings.shift_tolerance
    comparisons = count * (count - 1) * (1 if len(classes) == 2 else len(classes))
    shifts, flips, effects = [], [], []
    for estimator, (source, target) in product(ESTIMATORS, permutations(range(count), 2)):
        key = estimator, source, target
        size, floor, shift = 0, np.full(len(classes), np.nan), Estimate(*np.full((3, len(classes)), np.nan))
        if move := moves.get(key):
            size, family = len(move.rows), of.model.inputs.family[move.rows]
            shift = mean_with_interval(move.after - move.before, family, move.refit_shift[JACKKNIFE], comparisons)
            floor = _noise_floor(estimator, move.refit_shift[PERMUTED])
            flips.append(who(of, key) | _flips(move, family))
            rows = np.histogram(np.minimum(move.effect, 1), _EFFECT_EDGES)[0]
            effects.append(who(of, key) | {"from": _EFFECT_EDGES[:-1], "to": _EFFECT_EDGES[1:], "k": rows, "n": size})
        verdict = verdict_within(shift, -tolerance, tolerance)
        growth = divide((shift.high - shift.low) / 2, np.abs(shift.value) - tolerance) ** 2
        needed = roughly(np.where((verdict == INCONCLUSIVE) & (growth < 1000), growth, np.nan) * len(of.groups.codes))
        shifts.append(
            who(of, key)
            | {"class": classes, "n": size, **shift.columns(), "verdict": verdict}
            | {"rows_needed": needed, "noise_floor": np.minimum(floor, 1)}
        )
    return {"shifts": stacked(shifts)} | ({"flips": stacked(flips), "effects": stacked(effects)} if flips else {})


def _noise_floor(estimator: str, shuffled: np.ndarray) -> np.ndarray:
    """The size that the shift seldom passes when the groups are shuffled: a 95% prediction limit."""
    if estimator == "paper":  # Shuffling keeps the group's tie to the label, which this estimator reports.
        return np.asarray(np.abs(shuffled.mean(0)) + stats.t.isf(0.025, PERMUTATIONS - 1) * shuffled.std(0, ddof=1))
    return np.asarray(stats.t.isf(0.025, PERMUTATIONS) * np.sqrt(np.square(shuffled).mean(0)))


def _flips(move: Move, family: np.ndarray) -> dict[str, object]:
    before = move.before.argmax(1)
    flipped, refits = move.after.argmax(1) != before, (move.refit_class != before).mean(1)
    rate = with_fit(wilson(np.array(flipped.mean()), effective_size(family)), refits[JACKKNIFE])
    return {"k": int(flipped.sum()), "n": len(before), **rate.columns(), "noise_floor": refits[PERMUTED].mean()}


def direct_table(of: Intervention, classes: tuple[str, ...]) -> pd.DataFrame:
    """Where the protected column is a feature: the effect of changing it alone, to a value from the target group."""
    features, count = of.model.inputs.features, len(of.groups.names)
    assert features is not None
    rng = np.random.default_rng(of.settings.seed)
    parts = []
    for source, target in permutations(range(count), 2):
        donors = features[of.attribute][of.groups.codes == target]
        changes = []
        for number, fold in enumerate(of.model.folds):
            if fold.code and len(rows := of.reported(number, source)):
                edited = features.iloc[rows].copy()
                edited[of.attribute] = donors.iloc[rng.integers(len(donors), size=len(rows))].array
                changes.append(fold.predict(fold.code.encode(edited)) - of.model.probabilities[rows])
        if changes:
            change = np.concatenate(changes)
            shift = mean_with_interval(change, np.arange(len(change)), None, 1)
            parts.append(who(of, ("direct", source, target)) | {"class": classes, "n": len(change), **shift.columns()})
    return stacked(parts) if parts else pd.DataFrame()
