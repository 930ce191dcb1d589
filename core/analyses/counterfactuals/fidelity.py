"""How well the CFRs match real edits (Lemberger and Saillenfest 2024, eqs. 8 to 10 and Figure 3)."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...stats.cfr import ESTIMATORS
from ...stats.design import Design
from ...stats.intervals import Z95, Estimate, divide
from ...stats.refits import total_variation, with_fit
from .intervention import Intervention
from .moves import JACKKNIFE, Key, Move

_DRAWS = 200
_SUBSETS = 20

Figures = dict[str, np.ndarray]
"""By name, each with an entry for every row."""


def fidelity_tables(of: Intervention, moves: dict[Key, Move], real: np.ndarray) -> dict[str, pd.DataFrame]:
    """`real` has the model's probabilities for each row's twin. All estimators are judged on the same rows."""
    shared = [key[1:] for key, move in moves.items() if key[0] == "adjusted" and move.twinned.any()]
    if not shared:
        return {}
    own = {estimator: [moves[estimator, *pair] for pair in shared] for estimator in ESTIMATORS}
    rows = np.concatenate([move.rows[move.twinned] for move in own["adjusted"]])
    before, design = of.model.probabilities[rows], of.model.design[rows]
    per_row = partial(_per_row, of.model.scorer.decide, before, real[rows])
    summaries, subsets = [], []
    for estimator in (*ESTIMATORS, "none"):
        after, refits = before, np.empty(0)
        if estimator != "none":
            after = np.concatenate([move.after[move.twinned] for move in own[estimator]])
            refits = np.concatenate([move.refit_twins[JACKKNIFE] for move in own[estimator]], axis=1)
        who = {"attribute": of.attribute, "estimator": estimator}
        summaries.append(
            who | {"n": len(rows)} | _summary(per_row(after), map(per_row, refits), design, of.settings.seed)
        )
        subsets += [who | subset for subset in _nested(per_row(after), design)]
    return {"fidelity": pd.DataFrame(summaries), "fidelity_subsets": pd.DataFrame(subsets)}


def _per_row(
    decide: Callable[[np.ndarray], np.ndarray], before: np.ndarray, real: np.ndarray, after: np.ndarray
) -> Figures:
    return {
        "pip": decide(after) == decide(real),
        "flips": decide(after) != decide(before),
        "flips_true": decide(real) != decide(before),
        "atv": total_variation(after, real),
        "ate": total_variation(after, before),
        "ate_true": total_variation(real, before),
    }


def _line(rows: Figures, design: Design, among: Any = slice(None)) -> dict[str, float]:
    """The correlation and the slope of the estimated effects against the real ones."""
    design = design[among]
    estimated, true = (
        own - own[0] - design.mean(own - own[0]) for own in (rows["ate"][among], rows["ate_true"][among])
    )
    both, spread = design.mean(estimated * true), design.mean(true**2)
    return {
        "correlation": float(divide(both, np.sqrt(design.mean(estimated**2) * spread))),
        "slope": float(divide(both, spread)),
    }


def _statistics(rows: Figures, design: Design) -> dict[str, float]:
    return {name: float(design.mean(own)) for name, own in rows.items()} | {
        "correlation": _line(rows, design)["correlation"]
    }


def _summary(rows: Figures, refits: Iterable[Figures], design: Design, seed: int) -> dict[str, float]:
    refitted = pd.DataFrame(_statistics(own, design) for own in refits)
    summary: dict[str, float] = {}
    for name, value in _statistics(rows, design).items():
        if name == "correlation":
            rng, size = np.random.default_rng(seed), round(replace(Design.plain(len(design)), unit=design.unit).size)
            draws = (rng.integers(len(design), size=size) for _ in range(_DRAWS))
            own = _around(value, np.std([_line(rows, design, draw)[name] for draw in draws]))
        elif rows[name].dtype == bool:
            own = design.share(rows[name])
        else:
            own = _around(value, design.error(rows[name]))
        fits = np.zeros(1) if refitted.empty else refitted[name].to_numpy()
        summary |= with_fit(own, fits, least=-1 if name == "correlation" else 0).floats(name)
    return summary


def _around(value: float, error: Any) -> Estimate:
    return Estimate(*np.array([value, value - Z95 * error, value + Z95 * error]))


def _nested(rows: Figures, design: Design) -> Iterator[dict[str, float]]:
    """The effects on growing subsets of the rows, taken from the best matched to the worst."""
    order = np.argsort(rows["atv"], kind="stable")
    for size in np.unique(np.ceil(np.arange(1, _SUBSETS + 1) / _SUBSETS * len(order)).astype(int)):
        best = order[:size]
        means = {name: float(design[best].mean(rows[name][best])) for name in ("atv", "ate", "ate_true")}
        yield {"fraction": size / len(order), "n": int(size)} | means | _line(rows, design, best)
