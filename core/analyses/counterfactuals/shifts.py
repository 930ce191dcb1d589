"""How far the model's output moves when rows are moved to another group."""

from itertools import permutations, product

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ...models.splits import rows_needed
from ...results.result import stacked
from ...stats.cfr import ESTIMATORS
from ...stats.intervals import CLEAR, INCONCLUSIVE, Estimate, divide, verdict_within
from ...stats.refits import mean_with_interval, with_fit
from .intervention import PERMUTATIONS, Intervention
from .moves import JACKKNIFE, PERMUTED, Fan, Key, Move

_EFFECT_EDGES = np.linspace(0, 1, 21)


def who(of: Intervention, key: Key) -> dict[str, str]:
    estimator, source, target = key
    return {
        "attribute": of.attribute,
        "estimator": estimator,
        "source": of.groups.names[source],
        "target": of.groups.names[target],
    }


def who_each(of: Intervention, estimator: str, source: int, targets: np.ndarray) -> dict[str, object]:
    """As `who`, with an array of targets."""
    return {**who(of, (estimator, source, source)), "target": np.array(of.groups.names)[targets]}


def shift_tables(of: Intervention, fans: list[Fan], classes: tuple[str, ...]) -> dict[str, pd.DataFrame]:
    """`shifts` and `flips`. The intervals of `shifts` hold for all moves and classes at once."""
    count, tolerance = len(of.groups.names), of.settings.shift_tolerance
    comparisons = count * (count - 1) * (1 if len(classes) == 2 else len(classes))
    rows, people = of.model.rows, of.model.rows.design.people[of.model.inputs.rows]
    found, shifts = {(fan.estimator, fan.source): fan for fan in fans}, []
    for estimator, source in product(ESTIMATORS, range(count)):
        figures, sizes = np.full((4, count, len(classes)), np.nan), np.zeros((2, count, 1), dtype=int)
        if fan := found.get((estimator, source)):
            figures[:, fan.targets] = _shifts(fan, comparisons)
            sizes[0, fan.targets], sizes[1, fan.targets] = len(fan.rows), people[fan.rows].sum()
        others = np.delete(np.arange(count), source)
        shift, floor = Estimate(*figures[:3, others]), figures[3, others]
        verdict = verdict_within(shift, -tolerance, tolerance)
        growth = divide((shift.high - shift.low) / 2, np.abs(shift.value) - tolerance) ** 2
        # The interval leaves out the method's own error, so it can flag and cannot clear, with any number of rows.
        may_flag = (verdict == INCONCLUSIVE) & (np.abs(shift.value) > tolerance)
        growth = np.where(may_flag & (growth < 1000), growth, np.nan)
        verdict = np.where(verdict == CLEAR, INCONCLUSIVE, verdict)
        needed = rows_needed(growth, rows.size, of.model.cross_fitted)
        shifts.append(
            who_each(of, estimator, source, others[:, None])
            | {"class": classes, "n": sizes[0, others], **shift.columns(), "verdict": verdict}
            | {"rows_needed": needed, "noise_floor": np.minimum(floor, 1)}
            | ({"people": sizes[1, others]} if rows.design.frequency else {})
        )
    flips = [who_each(of, fan.estimator, fan.source, fan.targets) | _flips(of, fan) for fan in fans]
    return {"shifts": stacked(shifts)} | ({"flips": stacked(flips)} if flips else {})


def _shifts(fan: Fan, comparisons: int) -> np.ndarray:
    """The value, its limits and the noise floor, each by target and class."""
    changes, refits = np.hstack(list(fan.after - fan.before)), fan.refit_shift.reshape(len(fan.refit_shift), -1)
    shift = mean_with_interval(changes, fan.design, refits[JACKKNIFE], comparisons)
    floor = _noise_floor(fan.estimator, refits[PERMUTED])
    return np.reshape([shift.value, shift.low, shift.high, floor], (4, len(fan.targets), -1))


def _noise_floor(estimator: str, shuffled: np.ndarray) -> np.ndarray:
    """The size that the shift seldom passes when the groups are shuffled: a 95% prediction limit."""
    if estimator == "paper":  # Shuffling keeps the group's tie to the label, which this estimator reports.
        return np.asarray(np.abs(shuffled.mean(0)) + stdtrit(PERMUTATIONS - 1, 0.975) * shuffled.std(0, ddof=1))
    return np.asarray(stdtrit(PERMUTATIONS, 0.975) * np.sqrt(np.square(shuffled).mean(0)))


def _flips(of: Intervention, fan: Fan) -> dict[str, object]:
    before = of.model.scorer.decide(fan.before)[:, None]
    flipped = before != of.model.scorer.decide(fan.after).T
    refits = np.array([fan.design.mean(own != before) for own in fan.refit_class])
    rate = with_fit(fan.design.share(flipped), refits[JACKKNIFE])
    weight = {"weight": fan.design.weight.sum()} if of.settings.weight else {}
    return {"k": flipped.sum(0), "n": len(before), **rate.columns(), "noise_floor": refits[PERMUTED].mean(0)} | weight


def _effects(of: Intervention, move: Move) -> dict[str, object]:
    bins = np.searchsorted(_EFFECT_EDGES[1:-1], move.effect, side="right")
    rows, weights = (np.bincount(bins, own, len(_EFFECT_EDGES) - 1) for own in (None, move.design.weight))
    share = {"share": weights / weights.sum()} if of.settings.weight else {}
    return {"from": _EFFECT_EDGES[:-1], "to": _EFFECT_EDGES[1:], "k": rows, "n": len(move.rows)} | share


def effect_table(of: Intervention, moves: dict[Key, Move]) -> pd.DataFrame:
    """`effects`: how many of each move's rows have an effect of each size."""
    return stacked([who(of, key) | _effects(of, move) for key, move in moves.items()])


def direct_table(of: Intervention, classes: tuple[str, ...]) -> pd.DataFrame:
    """Where the protected column is a feature: the effect of changing it alone, to a value from the target group."""
    count, rng, parts = len(of.groups.names), np.random.default_rng(of.settings.seed), []
    donors = [np.flatnonzero(of.groups.codes == target) for target in range(count)]
    weights = [of.model.design[own].weights for own in donors]
    chances = [None if own is None else own / own.sum() for own in weights]
    places = [fold.scorer.code and fold.scorer.code.place_of(of.attribute) for fold in of.model.folds]
    for source, target in permutations(range(count), 2):
        changes, changed = [], []
        for number, fold in enumerate(of.model.folds):
            if (place := places[number]) and len(rows := of.reported(number, source)):
                drawn = donors[target][rng.choice(len(donors[target]), len(rows), p=chances[target])]
                edited = fold.x[rows]
                edited[:, place] = fold.x[drawn, place]
                changes.append(fold.predict(edited) - of.model.probabilities[rows])
                changed.append(rows)
        if changes:
            change = np.concatenate(changes)
            shift = mean_with_interval(change, of.model.design[np.concatenate(changed)])
            parts.append(who(of, ("direct", source, target)) | {"class": classes, "n": len(change), **shift.columns()})
    return stacked(parts) if parts else pd.DataFrame()
