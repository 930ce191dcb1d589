"""Tables in which the group follows the label, and leaks into the input by a known amount or not at all.

Run this file to measure how often each design is flagged: `python simulations.py [runs] [design ...]`.
"""

import sys
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import softmax

from evenhand import Audit, Settings
from evenhand.data.reading.files import read_frame


@dataclass
class Known:
    """A model with fixed weights."""

    weights: np.ndarray

    def predict_proba(self, x):
        return softmax(x @ self.weights, axis=1)


def people(rng, rows, classes=2, tie=0.8):
    """Labels, and groups that equal them with probability `tie`."""
    label = rng.integers(classes, size=rows)
    return label, np.where(rng.random(rows) < tie, label, (label + rng.integers(1, classes, size=rows)) % classes)


def shifts_of(frame, **roles):
    """An audit that has run its model and counterfactuals, and nothing else."""
    audit = Audit(read_frame(frame), Settings.of(**{"protected": "group", "label": "label"} | roles))
    audit.run("model")
    audit.run("shifts")
    return audit


def gaussian(rng, leak, rows=2_000, width=16):
    """A head trained here, which learns to use the leak."""
    label, group = people(rng, rows)
    x, step = rng.normal(size=(rows, width)), leak * np.eye(width)[0]
    x[:, 0] += 1.5 * label
    return pd.DataFrame({"label": label, "group": group}), {"vectors": x + np.outer(group, step)}, step


def uneven(rng, leak):
    """Three classes and groups, heavy tails, a covariance for each class, and a fixed model."""
    label, group = people(rng, 3_000, 3, 0.7)
    fixed = np.random.default_rng(0)
    mixing, centres = fixed.normal(size=(3, 12, 12)) / np.sqrt(12), fixed.normal(size=(3, 12)) / 2
    x = centres[label] + np.einsum("ni,nij->nj", rng.standard_t(4, (3_000, 12)), mixing[label]) / np.sqrt(2)
    step = leak * (centres[1] - centres[0]) / 2
    roles = {"vectors": x + np.outer(group == 1, step), "model": Known(centres.T)}
    return pd.DataFrame({"label": label, "group": group}), roles, step


def mixed(rng, leak):
    """Skewed and categorical features with blanks, and a 90/10 tie."""
    label, group = people(rng, 3_000, tie=0.9)
    frame = pd.DataFrame(
        {
            "label": label,
            "group": group,
            "a": rng.normal(label + leak * group),
            "b": np.where(rng.random(3_000) < 0.1 + 0.1 * label, np.nan, rng.lognormal(label / 2)),
            "c": np.array(list("pqrs"))[rng.binomial(3, 0.3 + 0.3 * label)],
        }
    )
    return frame, {"features": ["a", "b", "c"], "direction": "anticausal"}, leak


DESIGNS = {
    "gaussian": gaussian,
    "uneven": uneven,
    "mixed": mixed,
    "small": partial(gaussian, rows=400),
    "wide": partial(gaussian, rows=200, width=100),
}


def simulate(design, seed, leak):
    """Whether any adjusted shift is flagged, and the estimated and true shift of class 1 from group 0 to 1."""
    frame, roles, step = design(np.random.default_rng(seed), leak)
    audit = shifts_of(frame, seed=seed, **roles)
    model, changes = audit.counterfactuals.model, []
    for fold in model.folds:
        rows = fold.split.report[frame.group.to_numpy()[model.inputs.cells[fold.split.report]] == 0]
        features, code = model.inputs.features, fold.scorer.code
        edited = code.encode(features.assign(a=features.a + step)) if code else fold.x + step
        changes.append((fold.predict(edited[rows]) - model.probabilities[rows])[:, 1])
    shifts = audit.shifts.query("estimator == 'adjusted'")
    one, true = (
        shifts.query("source == '0' and target == '1' and `class` == '1'").iloc[0],
        np.concatenate(changes).mean(),
    )
    return {
        "flagged": (shifts.verdict == "flagged").any(),
        "paper_flagged": (audit.shifts.query("estimator == 'paper'").verdict == "flagged").any(),
        "value": one.value,
        "true": true,
        "covered": one.low <= true <= one.high,
        "over_floor": abs(one.value) > one.noise_floor,
    }


def rates(design, runs, leak):
    return pd.DataFrame(simulate(design, seed, leak) for seed in range(runs)).mean()


def leak_for(design, shift):
    """The leak that moves the prediction by `shift`, found on seeds that are not measured."""

    def excess(leak):
        return np.mean([simulate(design, seed, leak)["true"] for seed in range(10_000, 10_004)]) - shift

    return brentq(excess, 0, 1.5, xtol=0.005)


if __name__ == "__main__":
    for name in sys.argv[2:] or DESIGNS:
        for size in (0, leak_for(DESIGNS[name], 0.1)):
            measured = rates(DESIGNS[name], int(sys.argv[1]) if sys.argv[1:] else 200, size)
            print(name, f"leak {size:.3f}", measured.round(3).to_dict(), flush=True)
