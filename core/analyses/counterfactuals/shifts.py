"""How far the model's output moves when rows are moved to another group."""

from itertools import permutations, product

import numpy as np
import pandas as pd
from scipy import stats

from ...models.splits import rows_needed
from ...results.result import stacked
from ...stats.cfr import ESTIMATORS
from ...stats.intervals import INCONCLUSIVE, Estimate, divide, verdict_within
from ...stats.refits import mean_with_interval, with_fit
from .intervention import PERMUTATIONS, Intervention
from .moves import JACKKNIFE, PERMUTED, Key, Move

_EFFECT_EDGES = np.linspace(0, 1, 21)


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
    rows, people = of.model.rows, of.model.rows.design.people[of.model.inputs.rows]
    shifts, flips = [], []
    for estimator, (source, target) in product(ESTIMATORS, permutations(range(count), 2)):
        key = estimator, source, target
        size, floor, shift = 0, np.full(len(classes), np.nan), Estimate.undefined(len(classes))
        if move := moves.get(key):
            size = len(move.rows)
            shift = mean_with_interval(move.after - move.before, move.design, move.refit_shift[JACKKNIFE], comparisons)
            floor = _noise_floor(estimator, move.refit_shift[PERMUTED])
            flips.append(who(of, key) | _flips(of, move))
        verdict = verdict_within(shift, -tolerance, tolerance)
        growth = divide((shift.high - shift.low) / 2, np.abs(shift.value) - tolerance) ** 2
        growth = np.where((verdict == INCONCLUSIVE) & (growth < 1000), growth, np.nan)
        needed = rows_needed(growth, rows.size, of.model.cross_fitted)
        shifts.append(
            who(of, key)
            | {"class": classes, "n": size, **shift.columns(), "verdict": verdict}
            | {
                "rows_needed": needed,
                "noise_floor": np.minimum(floor, 1),
            }
            | ({"people": int(people[move.rows].sum()) if move else 0} if rows.design.frequency else {})
        )
    of_rows = {"flips": stacked(flips), "effects": effect_table(of, moves)} if flips else {}
    return {"shifts": stacked(shifts)} | of_rows


def _noise_floor(estimator: str, shuffled: np.ndarray) -> np.ndarray:
    """The size that the shift seldom passes when the groups are shuffled: a 95% prediction limit."""
    if estimator == "paper":  # Shuffling keeps the group's tie to the label, which this estimator reports.
        return np.asarray(np.abs(shuffled.mean(0)) + stats.t.isf(0.025, PERMUTATIONS - 1) * shuffled.std(0, ddof=1))
    return np.asarray(stats.t.isf(0.025, PERMUTATIONS) * np.sqrt(np.square(shuffled).mean(0)))


def _flips(of: Intervention, move: Move) -> dict[str, object]:
    before = of.model.scorer.decide(move.before)
    flipped, refits = of.model.scorer.decide(move.after) != before, move.design.mean((move.refit_class != before).T)
    rate = with_fit(move.design.share(flipped), refits[JACKKNIFE])
    weight = {"weight": move.design.weight.sum()} if of.settings.weight else {}
    return {
        "k": int(flipped.sum()),
        "n": len(before),
        **rate.columns(),
        "noise_floor": refits[PERMUTED].mean(),
    } | weight


def _effects(of: Intervention, move: Move) -> dict[str, object]:
    rows, weights = (
        np.histogram(np.minimum(move.effect, 1), _EFFECT_EDGES, weights=own)[0] for own in (None, move.design.weight)
    )
    share = {"share": weights / weights.sum()} if of.settings.weight else {}
    return {"from": _EFFECT_EDGES[:-1], "to": _EFFECT_EDGES[1:], "k": rows, "n": len(move.rows)} | share


def effect_table(of: Intervention, moves: dict[Key, Move]) -> pd.DataFrame:
    """`effects`: how many of each move's rows have an effect of each size."""
    return stacked([who(of, key) | _effects(of, move) for key, move in moves.items()])


def direct_table(of: Intervention, classes: tuple[str, ...]) -> pd.DataFrame:
    """Where the protected column is a feature: the effect of changing it alone, to a value from the target group."""
    features, count = of.model.inputs.features, len(of.groups.names)
    assert features is not None
    rng = np.random.default_rng(of.settings.seed)
    parts = []
    for source, target in permutations(range(count), 2):
        donors, weight = (
            features[of.attribute][of.groups.codes == target],
            of.model.design[of.groups.codes == target].weights,
        )
        chances = None if weight is None else weight / weight.sum()
        changes, changed = [], []
        for number, fold in enumerate(of.model.folds):
            if (code := fold.scorer.code) and len(rows := of.reported(number, source)):
                edited = features.iloc[rows].copy()
                edited[of.attribute] = donors.iloc[rng.choice(len(donors), len(rows), p=chances)].array
                changes.append(fold.predict(code.encode(edited)) - of.model.probabilities[rows])
                changed.append(rows)
        if changes:
            change = np.concatenate(changes)
            shift = mean_with_interval(change, of.model.design[np.concatenate(changed)])
            parts.append(who(of, ("direct", source, target)) | {"class": classes, "n": len(change), **shift.columns()})
    return stacked(parts) if parts else pd.DataFrame()
