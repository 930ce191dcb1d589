"""How well the CFRs match real edits (Lemberger and Saillenfest 2024, eqs. 8 to 10 and Figure 3)."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...stats.design import Design
from ...stats.intervals import Z95, Estimate, divide
from ...stats.jackknife import total_variation, with_fit
from .intervention import Intervention
from .moves import JACKKNIFE, Key, Move
from .twin_answers import TwinAnswers

_N_BOOTSTRAP = 200
_SUBSETS = 20

RowMetrics = dict[str, np.ndarray]
"""By name, each with an entry for every row."""


def fidelity_tables(intervention: Intervention, moves: dict[Key, Move], real: TwinAnswers) -> dict[str, pd.DataFrame]:
    """All estimators are judged on the same rows, against the answers of the user's scorer if there is one."""
    samples = {key[1:]: real.sample(move) for key, move in moves.items() if key[0] == "adjusted"}
    if not (samples := {ends: sample for ends, sample in samples.items() if sample.any()}):
        return {}
    rows = np.concatenate([moves["adjusted", *ends].rows[sample] for ends, sample in samples.items()])
    design, per_row = intervention.model.design[rows], partial(_per_row, real, rows)
    summaries, subsets = [], []
    for estimator in (*dict.fromkeys(key[0] for key in moves), "none"):
        change, refits = np.zeros_like(real.before.probabilities[rows]), np.empty(0)
        if estimator != "none":
            sampled = [(moves[estimator, *ends], sample) for ends, sample in samples.items()]
            change = np.concatenate([(move.after - move.before)[sample] for move, sample in sampled])
            refits = np.concatenate(
                [
                    move.refit_twins[JACKKNIFE][:, sample[move.twinned]] - move.before[sample]
                    for move, sample in sampled
                ],
                axis=1,
            )
        keys = {"attribute": intervention.attribute, "estimator": estimator}
        summaries.append(
            keys
            | {"n": len(rows)}
            | _summary(per_row(change), map(per_row, refits), design, intervention.settings.seed)
        )
        subsets += [keys | subset for subset in _nested(per_row(change), design)]
    return {"fidelity": pd.DataFrame(summaries), "fidelity_subsets": pd.DataFrame(subsets)}


def _per_row(real: TwinAnswers, rows: np.ndarray, change: np.ndarray) -> RowMetrics:
    before, true = real.before[rows], real.after[rows]
    after = real.guess(rows, change) if change.any() else before.probabilities
    decided = real.decide(after) if change.any() else before.decided
    return {
        "pip": decided == true.decided,
        "flips": decided != before.decided,
        "flips_true": true.decided != before.decided,
        "atv": total_variation(after, true.probabilities),
        "ate": total_variation(after, before.probabilities),
        "ate_true": total_variation(true.probabilities, before.probabilities),
    }


def _regression(rows: RowMetrics, design: Design, among: Any = slice(None)) -> dict[str, float]:
    """The correlation and the slope of the estimated effects against the real ones."""
    design = design[among]
    estimated, true = (
        effects - effects[0] - design.mean(effects - effects[0])
        for effects in (rows["ate"][among], rows["ate_true"][among])
    )
    covariance, variance = design.mean(estimated * true), design.mean(true**2)
    return {
        "correlation": float(divide(covariance, np.sqrt(design.mean(estimated**2) * variance))),
        "slope": float(divide(covariance, variance)),
    }


def _statistics(rows: RowMetrics, design: Design) -> dict[str, float]:
    means = {name: float(design.mean(values)) for name, values in rows.items()}
    return means | {"correlation": _regression(rows, design)["correlation"]}


def _summary(rows: RowMetrics, refits: Iterable[RowMetrics], design: Design, seed: int) -> dict[str, float]:
    """Each metric with an interval that adds the jackknife `refits`' variance. The correlation's is a bootstrap."""
    refitted = pd.DataFrame(_statistics(refit, design) for refit in refits)
    summary: dict[str, float] = {}
    for name, value in _statistics(rows, design).items():
        if name == "correlation":
            rng, size = np.random.default_rng(seed), round(replace(Design.plain(len(design)), unit=design.unit).size)
            draws = (rng.integers(len(design), size=size) for _ in range(_N_BOOTSTRAP))
            estimate = _normal_interval(value, np.std([_regression(rows, design, draw)[name] for draw in draws]))
        elif rows[name].dtype == bool:
            estimate = design.share(rows[name])
        else:
            estimate = _normal_interval(value, design.error(rows[name]))
        fits = np.zeros(1) if refitted.empty else refitted[name].to_numpy()
        summary |= with_fit(estimate, fits, least=-1 if name == "correlation" else 0).floats(name)
    return summary


def _normal_interval(value: float, error: Any) -> Estimate:
    return Estimate(*np.array([value, value - Z95 * error, value + Z95 * error]))


def _nested(rows: RowMetrics, design: Design) -> Iterator[dict[str, float]]:
    """The effects on growing subsets of the rows, taken from the best matched to the worst."""
    order = np.argsort(rows["atv"], kind="stable")
    for size in np.unique(np.ceil(np.arange(1, _SUBSETS + 1) / _SUBSETS * len(order)).astype(int)):
        best = order[:size]
        means = {name: float(design[best].mean(rows[name][best])) for name in ("atv", "ate", "ate_true")}
        yield {"fraction": size / len(order), "n": int(size)} | means | _regression(rows, design, best)
