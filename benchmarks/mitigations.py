"""What the mitigations achieve on held-out rows, beside Fairlearn's: python -m benchmarks.mitigations.

Means over seeds, from no penalty to the one named:

    COMPAS, race an input, marginal λ = 2   accuracy 0.673 to 0.665, parity gap 0.276 to 0.023
    Biographies, conditional λ = 3          accuracy 0.930 to 0.918, RMS TPR gap 0.198 to 0.074
    Reviews, conditional λ = 1              accuracy 0.719 to 0.685, flips 43.7% to 10.7%

At the peer's three gaps, its accuracy and then ours. Its model is logistic, so part of our lead is the hidden layer's.

    COMPAS, race an input       0.650, 0.655, 0.660    0.665, 0.670, 0.673
    COMPAS, race not an input   0.549, 0.576, 0.608    0.560, 0.598, 0.629
    Adult by sex                0.837, 0.844, 0.850    0.838, 0.849, 0.855
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from sklearn.linear_model import LogisticRegression

import evenhand
from benchmarks.corrections import ADULT
from benchmarks.timing import COMPAS, print_tables, public, scaled, training_options
from evenhand.analyses.mitigation.problem import problem_of
from evenhand.analyses.mitigation.stress import suffix_table
from evenhand.examples import EXAMPLES
from evenhand.progress import silent

FIGURES = ["accuracy", "demographic_parity"]


def reductions(audit: evenhand.Audit) -> pd.DataFrame:
    """ExponentiatedGradient over a logistic regression, on the sweep's own matrix and splits."""
    problem = problem_of(audit.table, audit.data, audit.settings, audit.sweep.seed.nunique(), silent, [])
    x, y, z = problem.inputs.matrix(problem.first.train)[0], problem.label, problem.groups.codes
    records = []
    for seed, split in problem.splits.items():
        train, test = split.train, split.report
        for bound in (0.005, 0.025, 0.05):
            peer = ExponentiatedGradient(LogisticRegression(max_iter=300), DemographicParity(difference_bound=bound))
            decided = peer.fit(x[train], y[train], sensitive_features=z[train]).predict(x[test], random_state=seed)
            gap = abs(decided[z[test] == 0].mean() - decided[z[test] == 1].mean())
            records.append([bound, (decided == y[test]).mean(), gap])
    return pd.DataFrame(records, columns=["bound", *FIGURES]).groupby("bound").mean()


def against_fairlearn(name: str, audit: evenhand.Audit) -> Iterator[pd.DataFrame]:
    """Our accuracy at the peer's gap lies on the line between two λ, which a mixture of those two models reaches."""
    ours = audit.sweep.query("method == 'marginal'").groupby("lambda")[FIGURES].mean()
    frontier = ours.sort_values("demographic_parity").assign(accuracy=lambda frame: frame.accuracy.cummax())
    theirs = reductions(audit)
    theirs["ours"] = np.interp(theirs.demographic_parity, frontier.demographic_parity, frontier.accuracy, left=np.nan)
    yield from (table.reset_index().assign(data=name) for table in (ours, theirs))


def tables(scale: float = 1) -> Iterator[pd.DataFrame]:
    def read(path: Path | str, min_rows: int) -> pd.DataFrame:
        table = pd.read_csv(path, skipinitialspace=True)
        return table.sample(scaled(len(table), scale, min_rows), random_state=0).sort_index()

    def retrain(table: pd.DataFrame, **roles: Any) -> evenhand.Audit:
        return evenhand.retrain(table, **roles | training_options(scale))

    roles = EXAMPLES["compas_race"].roles | {"compare_inputs": False, "penalty": "marginal"}
    for name, more in {"COMPAS, race an input": ["race"], "COMPAS, race not an input": []}.items():
        features = [*roles["features"], *more]
        yield from against_fairlearn(name, retrain(read(COMPAS, 1_000), **roles | {"features": features}))

    roles = {"protected": "sex", "label": "income", "positive": ">50K", "features": ADULT.split(), "seeds": 3}
    roles |= {"penalty": "marginal", "allow_proxies": True}  # The peer reads `relationship` too.
    yield from against_fairlearn("Adult by sex, not an input", retrain(read(public("adult.csv.gz"), 1_000), **roles))

    roles = {"protected": "gender", "label": "profession", "text": "hard_text", "split": "split"}
    sweep = retrain(read(public("bios.csv.gz"), 300), **roles).sweep
    means = sweep.groupby(["method", "lambda"], dropna=False)[["accuracy", "rms_tpr_gap"]].mean()
    yield means.reset_index().assign(data="Biographies")

    reviews = read(public("amazon_reviews.csv.gz"), 1_500).dropna(subset="reviewText")
    table = suffix_table(reviews.reviewText.to_numpy(object), (reviews.overall >= 4).to_numpy())
    stress = retrain(table, protected="z", label="label", text="text", twin_text="twin", penalty="conditional").stress
    means = stress.groupby("lambda")[["accuracy", "perturbed_accuracy", "flip_rate"]].mean()
    yield means.reset_index().assign(data="Reviews")


if __name__ == "__main__":
    print_tables(tables())
