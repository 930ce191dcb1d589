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

from benchmarks.corrections import Case, boosted, corrected, decisions, figures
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


def _peers(case: Case, seen: pd.DataFrame, fresh: pd.DataFrame) -> dict[str, Fit]:
    """Each gives its decisions for the fresh rows, under a bound on the gap. The names say who reads the group."""
    x, new = case.matrix(seen), case.matrix(fresh)
    y, g, new_g = seen.y.to_numpy(), seen.g.to_numpy(), fresh.g.to_numpy()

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

    guesser = clone(case.model).fit(case.matrix(case.trained), case.trained.g)
    return {
        INFERRED: lambda gap: oxon(gap, inferred_groups=guesser.predict_proba, use_fast=False),
        "ThresholdOptimizer (reads the group, at random)": thresholds,
        "OxonFair (reads the group)": oxon,
        GRADIENT: partial(gradient, seen),
        LONGER: partial(gradient, pd.concat([case.trained, seen])),
    }


def _points(case: Case, scale: float) -> pd.DataFrame:
    """Ours may read every feature, as the peers do. It sets 500 of its rows aside for its own report."""
    size = min(3 * len(case.others) // 5, 30_000)
    seen, fresh = case.others[:size], case.others[size : size + 100_000]
    split, options = seen.assign(part=np.where(np.arange(size) < 500, "test", "train")), {"allow_proxies": True}
    corrected(case, seen[:2_000], lambdas=[1], epochs=1)  # So that loading torch is not timed.
    seconds, audit = timed(lambda: corrected(case, split, split="part", **options), 1)
    models = audit.sweep.query("method in ('yours', 'marginal')").model
    records = [{"method": OURS, "seconds": seconds} | figures(decisions(audit, fresh, own), fresh) for own in models]
    with warnings.catch_warnings(action="ignore"):
        for name, fit in _peers(case, seen, fresh).items():
            gaps = GAPS[1::4] if name == LONGER else GAPS
            for gap in gaps[-scaled(len(gaps), scale) :]:
                seconds, decided = timed(lambda fit=fit, gap=gap: fit(gap), 1)
                records.append({"method": name, "seconds": seconds} | figures(decided, fresh))
    return pd.DataFrame(records).sort_values("parity")


def _leads(points: pd.DataFrame, peer: str) -> np.ndarray:
    """Our accuracy at each of the peer's gaps, between two λ, minus the peer's. NaN where ours does not reach it."""
    ours, theirs = points[points.method == OURS], points[points.method == peer]
    return np.asarray(np.interp(theirs.parity, ours.parity, ours.accuracy, left=np.nan) - theirs.accuracy)


def _draw(name: str, points: pd.DataFrame) -> None:
    own = marks(list(points.method.unique()))
    series = [
        Series(str(method), "joined", rows.parity, rows.accuracy, own[str(method)])
        for method, rows in points.groupby("method", sort=False)
    ]
    CHART.mkdir(parents=True, exist_ok=True)
    (path := CHART / f"{name}.svg").write_text(svg(Plot(name, "Parity gap", "Accuracy", series, "xy")))
    print(
        f"{name}: {path}\n{points.sort_values(['method', 'parity']).round(4).to_string(index=False)}", file=sys.stderr
    )


def races(scale: float = 1) -> Iterator[Race]:
    cases = {
        "Adult": boosted("Adult", scale=scale),
        "Adult without relationship": boosted("Adult", without=("relationship",), scale=scale),
        "ACSIncome": boosted("ACSIncome", scale=scale),
    }
    for name, case in cases.items():
        case.model.max_iter = scaled(case.model.max_iter, scale, 5)  # The peers refit it hundreds of times.
        _draw(name, points := _points(case, scale))
        for peer in BLIND:
            leads = 100 * _leads(points, peer)
            outcome = "ahead" if np.nanmean(leads) >= 0 else "BEHIND"
            told = f"{outcome} by {abs(np.nanmean(leads)):.2f} points of accuracy ({np.nanmin(leads):+.2f} to "
            told += f"{np.nanmax(leads):+.2f}) at {np.isfinite(leads).sum()} of its {len(leads)} gaps"
            ours, theirs = (points[points.method == own].seconds for own in (OURS, peer))
            yield Race(f"A whole correction; {name}", f"{peer}, {len(theirs)} bounds", ours.iloc[0], theirs.sum(), told)
