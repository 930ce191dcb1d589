"""How well the CFRs match real edits (Lemberger and Saillenfest 2024, eqs. 8 to 10 and Figure 3)."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...stats.design import Design
from ...stats.intervals import Z95, Estimate, divide
from ...stats.refits import total_variation, with_fit
from .intervention import Intervention
from .moves import JACKKNIFE, Key, Move
from .twinned import Real

_DRAWS = 200
_SUBSETS = 20

Figures = dict[str, np.ndarray]
"""By name, each with an entry for every row."""


def fidelity_tables(of: Intervention, moves: dict[Key, Move], real: Real) -> dict[str, pd.DataFrame]:
    """All estimators are judged on the same rows, against the answers of the user's scorer if there is one."""
    samples = {key[1:]: real.sample(move) for key, move in moves.items() if key[0] == "adjusted"}
    if not (samples := {ends: sample for ends, sample in samples.items() if sample.any()}):
        return {}
    rows = np.concatenate([moves["adjusted", *ends].rows[sample] for ends, sample in samples.items()])
    design, per_row = of.model.design[rows], partial(_per_row, real, rows)
    summaries, subsets = [], []
    for estimator in (*dict.fromkeys(key[0] for key in moves), "none"):
        change, refits = np.zeros_like(real.before.chances[rows]), np.empty(0)
        if estimator != "none":
            own = [(moves[estimator, *ends], sample) for ends, sample in samples.items()]
            change = np.concatenate([(move.after - move.before)[sample] for move, sample in own])
            refits = np.concatenate(
                [move.refit_twins[JACKKNIFE][:, sample[move.twinned]] - move.before[sample] for move, sample in own],
                axis=1,
            )
        who = {"attribute": of.attribute, "estimator": estimator}
        summaries.append(
            who | {"n": len(rows)} | _summary(per_row(change), map(per_row, refits), design, of.settings.seed)
        )
        subsets += [who | subset for subset in _nested(per_row(change), design)]
    return {"fidelity": pd.DataFrame(summaries), "fidelity_subsets": pd.DataFrame(subsets)}


def _per_row(real: Real, rows: np.ndarray, change: np.ndarray) -> Figures:
    before, true = real.before[rows], real.after[rows]
    after = real.guess(rows, change) if change.any() else before.chances
    decided = real.decide(after) if change.any() else before.decided
    return {
        "pip": decided == true.decided,
        "flips": decided != before.decided,
        "flips_true": true.decided != before.decided,
        "atv": total_variation(after, true.chances),
        "ate": total_variation(after, before.chances),
        "ate_true": total_variation(true.chances, before.chances),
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
