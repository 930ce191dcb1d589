"""How far the model's output moves when rows are moved to another group."""

from itertools import permutations, product

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ...models.splits import rows_needed
from ...results.result import stacked
from ...stats.cfr import ESTIMATORS
from ...stats.intervals import CLEAR, INCONCLUSIVE, Estimate, divide, verdict_within
from ...stats.jackknife import mean_with_interval, with_fit
from .intervention import PERMUTATIONS, Intervention
from .moves import JACKKNIFE, PERMUTED, Fan, Key, Move

_EFFECT_EDGES = np.linspace(0, 1, 21)


def move_keys(intervention: Intervention, key: Key) -> dict[str, str]:
    """The columns that identify a move in a table: attribute, estimator, source and target."""
    estimator, source, target = key
    return {
        "attribute": intervention.attribute,
        "estimator": estimator,
        "source": intervention.groups.names[source],
        "target": intervention.groups.names[target],
    }


def fan_keys(intervention: Intervention, estimator: str, source: int, targets: np.ndarray) -> dict[str, object]:
    """As `move_keys`, with an array of targets."""
    return {
        **move_keys(intervention, (estimator, source, source)),
        "target": np.array(intervention.groups.names)[targets],
    }


def shift_tables(intervention: Intervention, fans: list[Fan], classes: tuple[str, ...]) -> dict[str, pd.DataFrame]:
    """The tables `shifts` and `flips`. Bonferroni: the intervals of `shifts` hold for all moves and classes at once."""
    n_groups, tolerance = len(intervention.groups.names), intervention.settings.shift_tolerance
    n_comparisons = n_groups * (n_groups - 1) * (1 if len(classes) == 2 else len(classes))
    rows, people = intervention.model.rows, intervention.model.rows.design.people[intervention.model.inputs.rows]
    by_source, shifts = {(fan.estimator, fan.source): fan for fan in fans}, []
    for estimator, source in product(ESTIMATORS, range(n_groups)):
        figures, sizes = np.full((4, n_groups, len(classes)), np.nan), np.zeros((2, n_groups, 1), dtype=int)
        if fan := by_source.get((estimator, source)):
            figures[:, fan.targets] = _shifts(fan, n_comparisons)
            sizes[0, fan.targets], sizes[1, fan.targets] = len(fan.rows), people[fan.rows].sum()
        others = np.delete(np.arange(n_groups), source)
        shift, floor = Estimate(*figures[:3, others]), figures[3, others]
        verdict = verdict_within(shift, -tolerance, tolerance)
        growth = divide((shift.high - shift.low) / 2, np.abs(shift.value) - tolerance) ** 2
        # The interval leaves out the method's own error, so it can flag and cannot clear, with any number of rows.
        may_flag = (verdict == INCONCLUSIVE) & (np.abs(shift.value) > tolerance)
        growth = np.where(may_flag & (growth < 1000), growth, np.nan)
        verdict = np.where(verdict == CLEAR, INCONCLUSIVE, verdict)
        needed = rows_needed(growth, rows.size, intervention.model.cross_fitted)
        shifts.append(
            fan_keys(intervention, estimator, source, others[:, None])
            | {"class": classes, "n": sizes[0, others], **shift.columns(), "verdict": verdict}
            | {"rows_needed": needed, "noise_floor": np.minimum(floor, 1)}
            | ({"people": sizes[1, others]} if rows.design.frequency else {})
        )
    flips = [fan_keys(intervention, fan.estimator, fan.source, fan.targets) | _flips(intervention, fan) for fan in fans]
    return {"shifts": stacked(shifts)} | ({"flips": stacked(flips)} if flips else {})


def _shifts(fan: Fan, n_comparisons: int) -> np.ndarray:
    """The value, its limits and the noise floor, each by target and class."""
    changes, refits = np.hstack(list(fan.after - fan.before)), fan.refit_shift.reshape(len(fan.refit_shift), -1)
    shift = mean_with_interval(changes, fan.design, refits[JACKKNIFE], n_comparisons)
    floor = _noise_floor(fan.estimator, refits[PERMUTED])
    return np.reshape([shift.value, shift.low, shift.high, floor], (4, len(fan.targets), -1))


def _noise_floor(estimator: str, shuffled: np.ndarray) -> np.ndarray:
    """The size that the shift seldom passes when the groups are shuffled: a 95% prediction limit."""
    if estimator == "paper":  # Shuffling keeps the group's tie to the label, which this estimator reports.
        return np.asarray(np.abs(shuffled.mean(0)) + stdtrit(PERMUTATIONS - 1, 0.975) * shuffled.std(0, ddof=1))
    return np.asarray(stdtrit(PERMUTATIONS, 0.975) * np.sqrt(np.square(shuffled).mean(0)))


def _flips(intervention: Intervention, fan: Fan) -> dict[str, object]:
    before = intervention.model.scorer.decide(fan.before)[:, None]
    flipped = before != intervention.model.scorer.decide(fan.after).T
    refits = np.array([fan.design.mean(decided != before) for decided in fan.refit_class])
    rate = with_fit(fan.design.share(flipped), refits[JACKKNIFE])
    weight = {"weight": fan.design.weight.sum()} if intervention.settings.weight else {}
    return {"k": flipped.sum(0), "n": len(before), **rate.columns(), "noise_floor": refits[PERMUTED].mean(0)} | weight


def _effects(intervention: Intervention, move: Move) -> dict[str, object]:
    bins = np.searchsorted(_EFFECT_EDGES[1:-1], move.effect, side="right")
    rows, weights = (np.bincount(bins, weight, len(_EFFECT_EDGES) - 1) for weight in (None, move.design.weight))
    share = {"share": weights / weights.sum()} if intervention.settings.weight else {}
    return {"from": _EFFECT_EDGES[:-1], "to": _EFFECT_EDGES[1:], "k": rows, "n": len(move.rows)} | share


def effect_table(intervention: Intervention, moves: dict[Key, Move]) -> pd.DataFrame:
    """`effects`: how many of each move's rows have an effect of each size."""
    return stacked([move_keys(intervention, key) | _effects(intervention, move) for key, move in moves.items()])


def direct_table(intervention: Intervention, classes: tuple[str, ...]) -> pd.DataFrame:
    """Where the protected column is a feature: the effect of changing it alone, to a value from the target group."""
    n_groups, rng, parts = len(intervention.groups.names), np.random.default_rng(intervention.settings.seed), []
    donors = [np.flatnonzero(intervention.groups.codes == target) for target in range(n_groups)]
    weights = [intervention.model.design[rows].weights for rows in donors]
    draw_probs = [None if weight is None else weight / weight.sum() for weight in weights]
    places = [
        fold.scorer.code and fold.scorer.code.columns_of(intervention.attribute) for fold in intervention.model.folds
    ]
    for source, target in permutations(range(n_groups), 2):
        changes, changed = [], []
        for number, fold in enumerate(intervention.model.folds):
            if (place := places[number]) and len(rows := intervention.reported(number, source)):
                drawn = donors[target][rng.choice(len(donors[target]), len(rows), p=draw_probs[target])]
                edited = fold.x[rows]
                edited[:, place] = fold.x[drawn, place]
                changes.append(fold.predict(edited) - intervention.model.probabilities[rows])
                changed.append(rows)
        if changes:
            change = np.concatenate(changes)
            shift = mean_with_interval(change, intervention.model.design[np.concatenate(changed)])
            parts.append(
                move_keys(intervention, ("direct", source, target))
                | {"class": classes, "n": len(change), **shift.columns()}
            )
    return stacked(parts) if parts else pd.DataFrame()
