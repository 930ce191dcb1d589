"""Our corrections beside Fairlearn's and OxonFair's, from the same boosted model, and judged on the same rows.

The curves go to build/frontier/. Our mean lead in accuracy at the peer's gaps, in points, on one split:

                                              Adult   without relationship   ACSIncome
    ExponentiatedGradient                     −0.10   −0.41                  +0.16
    the same, with the model's training rows  −0.56   −0.52                  −0.21
    OxonFair, with inferred groups            +0.17   −0.09                  +0.02

A whole correction is 9.1, 11 and 13 times as fast as ExponentiatedGradient at 11 bounds, and takes 0.4 to 1.3 times as
long as OxonFair.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import oxonfair
import pandas as pd
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from sklearn.base import clone

from benchmarks.corrections import Case, boosted_case, corrected, decisions, performance
from benchmarks.timing import Race, scaled, timed
from evenhand.analyses.mitigation.recipes import CORRECTION
from evenhand.render.svg import svg
from evenhand.results.charts import Plot, Series, marks

OURS, GRADIENT, INFERRED = "Evenhand", "ExponentiatedGradient (at random)", "OxonFair, inferred groups"
LONGER = "ExponentiatedGradient, given the model's rows too"
BLIND = GRADIENT, LONGER, INFERRED
GAPS = np.linspace(0.01, 0.11, len(CORRECTION.lambdas))
CHART = Path("build/frontier")
Fit = Callable[[float], np.ndarray]


def _peers(case: Case, fitting: pd.DataFrame, held_out: pd.DataFrame) -> dict[str, Fit]:
    """By name, functions from a bound on the parity gap to that peer's decisions for the held-out rows."""
    x, new = case.matrix(fitting), case.matrix(held_out)
    y, g, new_g = fitting.y.to_numpy(), fitting.g.to_numpy(), held_out.g.to_numpy()

    def gradient(rows: pd.DataFrame, gap: float) -> np.ndarray:
        """It trains the model again. Its bound is on each group's distance from the mean."""
        peer = ExponentiatedGradient(
            clone(case.model), DemographicParity(difference_bound=gap * max(g.mean(), 1 - g.mean()))
        )
        return np.asarray(peer.fit(case.matrix(rows), rows.y, sensitive_features=rows.g).predict(new, random_state=0))

    def thresholds(gap: float) -> np.ndarray:
        peer = ThresholdOptimizer(estimator=case.model, prefit=True, predict_method="predict_proba", tol=gap)
        return np.asarray(peer.fit(x, y, sensitive_features=g).predict(new, sensitive_features=new_g, random_state=0))

    def oxon(gap: float, **how: Any) -> np.ndarray:
        peer = oxonfair.FairPredictor(case.model, {"data": x, "target": y, "groups": g}, **how)
        peer.fit(oxonfair.group_metrics.accuracy, oxonfair.group_metrics.demographic_parity, gap)
        return np.asarray(peer.predict({"data": new, "target": 0 * new_g, "groups": 0 * new_g if how else new_g}))

    group_model = clone(case.model).fit(case.matrix(case.trained), case.trained.g)
    return {
        INFERRED: lambda gap: oxon(gap, inferred_groups=group_model.predict_proba, use_fast=False),
        "ThresholdOptimizer (reads the group, at random)": thresholds,
        "OxonFair (reads the group)": oxon,
        GRADIENT: partial(gradient, fitting),
        LONGER: partial(gradient, pd.concat([case.trained, fitting])),
    }


def _frontier_points(case: Case, scale: float) -> pd.DataFrame:
    """Accuracy, gap and seconds for each method and bound. Evenhand may read every feature, as the peers do."""
    size = min(3 * len(case.others) // 5, 30_000)
    fitting, held_out = case.others[:size], case.others[size : size + 100_000]
    with_split, options = fitting.assign(part=np.where(np.arange(size) < 500, "test", "train")), {"allow_proxies": True}
    corrected(case, fitting[:2_000], lambdas=[1], epochs=1)  # So that loading torch is not timed.
    seconds, audit = timed(lambda: corrected(case, with_split, split="part", **options), 1)
    models = audit.sweep.query("method in ('yours', 'marginal')").model
    records = [
        {"method": OURS, "seconds": seconds} | performance(decisions(audit, held_out, model), held_out)
        for model in models
    ]
    with warnings.catch_warnings(action="ignore"):
        for name, fit in _peers(case, fitting, held_out).items():
            gaps = GAPS[1::4] if name == LONGER else GAPS
            for gap in gaps[-scaled(len(gaps), scale) :]:
                seconds, decided = timed(lambda fit=fit, gap=gap: fit(gap), 1)
                records.append({"method": name, "seconds": seconds} | performance(decided, held_out))
    return pd.DataFrame(records).sort_values("parity")


def _accuracy_leads(points: pd.DataFrame, peer: str) -> np.ndarray:
    """Our accuracy at each of the peer's gaps, between two λ, minus the peer's. NaN where ours does not reach it."""
    ours, theirs = points[points.method == OURS], points[points.method == peer]
    return np.asarray(np.interp(theirs.parity, ours.parity, ours.accuracy, left=np.nan) - theirs.accuracy)


def _lead_sentence(leads: np.ndarray) -> str:
    if not len(reached := leads[np.isfinite(leads)]):
        return f"BEHIND: it reaches none of the peer's {len(leads)} gaps"
    outcome, spread = "ahead" if reached.mean() >= 0 else "BEHIND", f"{reached.min():+.2f} to {reached.max():+.2f}"
    where = f"at {len(reached)} of its {len(leads)} gaps"
    return f"{outcome} by {abs(reached.mean()):.2f} points of accuracy ({spread}) {where}"


def _draw(name: str, points: pd.DataFrame) -> None:
    mark_of = marks(list(points.method.unique()))
    series = [
        Series(str(method), "joined", rows.parity, rows.accuracy, mark_of[str(method)])
        for method, rows in points.groupby("method", sort=False)
    ]
    CHART.mkdir(parents=True, exist_ok=True)
    (path := CHART / f"{name}.svg").write_text(svg(Plot(name, "Parity gap", "Accuracy", series, "xy")))
    print(
        f"{name}: {path}\n{points.sort_values(['method', 'parity']).round(4).to_string(index=False)}", file=sys.stderr
    )


def races(scale: float = 1) -> Iterator[Race]:
    cases = {
        "Adult": boosted_case("Adult", scale=scale),
        "Adult without relationship": boosted_case("Adult", without=("relationship",), scale=scale),
        "ACSIncome": boosted_case("ACSIncome", scale=scale),
    }
    for name, case in cases.items():
        case.model.max_iter = scaled(case.model.max_iter, scale, 5)  # The peers refit it hundreds of times.
        _draw(name, points := _frontier_points(case, scale))
        for peer in BLIND:
            verdict = _lead_sentence(100 * _accuracy_leads(points, peer))
            ours, theirs = (points[points.method == method].seconds for method in (OURS, peer))
            yield Race(
                f"A whole correction; {name}", f"{peer}, {len(theirs)} bounds", ours.iloc[0], theirs.sum(), verdict
            )
