"""How well the CFRs match real edits (Lemberger and Saillenfest 2024, eqs. 8 to 10 and Figure 3)."""

import numpy as np
import pandas as pd

from ...models.splits import effective_size
from ...stats.cfr import ESTIMATORS
from ...stats.intervals import Z95, Estimate, divide, wilson
from .intervention import Intervention
from .moves import JACKKNIFE, Key, Move, fit_critical, fit_error, total_variation
from .shifts import family_error

_DRAWS = 200
_SUBSETS = 20


def fidelity_tables(of: Intervention, moves: dict[Key, Move], real: np.ndarray) -> dict[str, pd.DataFrame]:
    """`real` has the model's probabilities for each row's twin. All estimators are judged on the same rows."""
    shared = [key[1:] for key, move in moves.items() if key[0] == "adjusted" and move.twinned.any()]
    if not shared:
        return {}
    own = {estimator: [moves[estimator, *pair] for pair in shared] for estimator in ESTIMATORS}
    rows = np.concatenate([move.rows[move.twinned] for move in own["adjusted"]])
    before, real, family = of.model.probabilities[rows], real[rows], of.model.inputs.family[rows]
    summaries, subsets = [], []
    for estimator in (*ESTIMATORS, "none"):
        after, refits = before, None
        if estimator != "none":
            after = np.concatenate([move.after[move.twinned] for move in own[estimator]])
            refits = np.concatenate([move.refit_twins[JACKKNIFE] for move in own[estimator]], axis=1)
        who = {"attribute": of.attribute, "estimator": estimator}
        summaries.append(who | {"n": len(rows)} | _summary(before, after, real, refits, family, of.settings.seed))
        subsets += [who | subset for subset in _nested(before, after, real)]
    return {"fidelity": pd.DataFrame(summaries), "fidelity_subsets": pd.DataFrame(subsets)}


def _per_row(before: np.ndarray, after: np.ndarray, real: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "pip": after.argmax(1) == real.argmax(1),
        "flips": after.argmax(1) != before.argmax(1),
        "flips_true": real.argmax(1) != before.argmax(1),
        "atv": total_variation(after, real),
        "ate": total_variation(after, before),
        "ate_true": total_variation(real, before),
    }


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    return float(divide(np.mean((a - a.mean()) * (b - b.mean())), a.std() * b.std()))


def _statistics(rows: dict[str, np.ndarray]) -> dict[str, float]:
    return {name: float(values.mean()) for name, values in rows.items()} | {
        "correlation": _correlation(rows["ate"], rows["ate_true"])
    }


def _summary(
    before: np.ndarray, after: np.ndarray, real: np.ndarray, refits: np.ndarray | None, family: np.ndarray, seed: int
) -> dict[str, float]:
    rows = _per_row(before, after, real)
    refitted = None if refits is None else pd.DataFrame(_statistics(_per_row(before, own, real)) for own in refits)
    summary: dict[str, float] = {}
    for name, value in _statistics(rows).items():
        if name == "correlation":
            rng = np.random.default_rng(seed)
            draws = (rng.integers(len(before), size=round(effective_size(family))) for _ in range(_DRAWS))
            half = Z95 * np.std([_correlation(rows["ate"][draw], rows["ate_true"][draw]) for draw in draws])
            own = Estimate(*np.array([value, value - half, value + half]))
        elif rows[name].dtype == bool:
            own = wilson(np.array(value), effective_size(family))
        else:
            half = Z95 * family_error(rows[name][:, None], family)[0]
            own = Estimate(*np.array([value, value - half, value + half]))
        fit = 0 if refitted is None else fit_critical() * fit_error(refitted[name].to_numpy())
        low, high = value - np.hypot(value - own.low, fit), value + np.hypot(own.high - value, fit)
        least = -1 if name == "correlation" else 0
        summary |= {
            name: value,
            f"{name}_low": float(np.maximum(low, least)),
            f"{name}_high": float(np.minimum(high, 1)),
        }
    return summary


def _nested(before: np.ndarray, after: np.ndarray, real: np.ndarray) -> list[dict[str, float]]:
    """The effects on growing subsets of the rows, taken from the best matched to the worst."""
    rows = _per_row(before, after, real)
    order = np.argsort(rows["atv"], kind="stable")
    subsets = []
    for size in np.unique(np.ceil(np.arange(1, _SUBSETS + 1) / _SUBSETS * len(order)).astype(int)):
        estimated, true = rows["ate"][order[:size]], rows["ate_true"][order[:size]]
        subsets.append(
            {"fraction": size / len(order), "n": int(size), "atv": rows["atv"][order[:size]].mean()}
            | {"ate": estimated.mean(), "ate_true": true.mean(), "correlation": _correlation(estimated, true)}
            | {"slope": float(divide(np.mean((true - true.mean()) * (estimated - estimated.mean())), true.var()))}
        )
    return subsets
