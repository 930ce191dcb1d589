"""Can the group still be read from the representation? Probes before and after erasure, on held-out rows."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ...data.vectors import rowwise
from ...errors import counted
from ...models.heads import train_head
from ...models.splits import assign_folds
from ...progress import Progress
from ...stats.cfr import Cfr
from ...stats.intervals import Estimate
from .intervention import Intervention

_MOST_ROWS = 20_000

View = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From some rows' representation and covariates to what a probe reads."""


def probe_table(intervention: Intervention, progress: Progress, notices: list[str]) -> pd.DataFrame:
    """Each probe's accuracy beside its `baseline`, the accuracy of a guess that does not read the representation.

    The adjusted eraser leaves what the covariates say about the group. So its probes are also given the covariates,
    and their baseline is a probe of the covariates alone: with a label, the majority group within each label.
    """
    fold = intervention.model.folds[0]
    z = intervention.groups.codes
    rng = np.random.default_rng(intervention.settings.seed)
    train, report = (part[z[part] >= 0] for part in (fold.split.train, fold.split.report))
    if not len(report):
        return pd.DataFrame()
    if len(train) > _MOST_ROWS:
        notices.append(
            f"The probes of '{intervention.attribute}' are trained on a random {counted(_MOST_ROWS)} of {len(train):,}."
        )
        train = rng.choice(train, _MOST_ROWS, replace=False)
    x, c, design = fold.x[train], intervention.covariates.matrix[train], intervention.model.design
    is_validation = assign_folds(design.units[train], z[train], 5, rng) == 4
    fit = np.flatnonzero(~is_validation)
    check = np.flatnonzero(is_validation)
    n_groups = len(intervention.groups.names)
    seed = intervention.settings.seed

    def accuracy(view: View, kind: str) -> Estimate:
        head = train_head(view(x, c), z[train], design[train], n_groups, fit, check, kind, seed, probing=True)
        probs = rowwise(
            lambda rows: head.predict_proba(view(fold.x[rows], intervention.covariates.matrix[rows])), report, x
        )
        return design[report].share(probs.argmax(1) == z[report])

    majority = design[report].share(z[report] == np.bincount(z[train], design.weight[train]).argmax())
    records: list[dict[str, object]] = []
    for number, stage in enumerate(["original", "paper", "adjusted"]):
        cfr = intervention.fits[0].get(stage)
        if stage == "adjusted" and cfr and not len(cfr.effect):  # With nothing held fixed, the two erasures are one.
            records += [record | {"erasure": stage} for record in records if record["erasure"] == "paper"]
            continue
        view = _erased(cfr, x, c, fit) if cfr else lambda x, _: x
        baseline = accuracy(lambda _, c: c, "logistic") if cfr and len(cfr.effect) else majority
        for probe, kind in (("linear", "logistic"), ("nonlinear", "mlp")):
            progress(f"Probing for {intervention.attribute}", (number + (kind == "mlp") / 2) / 3)
            records.append(
                {"attribute": intervention.attribute, "erasure": stage, "probe": probe, "n": len(report)}
                | accuracy(view, kind).floats()
                | {"baseline": float(baseline.value)}
            )
    return pd.DataFrame(records)


def _erased(cfr: Cfr, x: np.ndarray, c: np.ndarray, fit: np.ndarray) -> View:
    """What a probe reads after erasure. Its centre and scale come from the training rows `x` and `c`."""
    r = cfr.residual(x, c)
    centre = r[fit].mean(0, dtype=float)
    spread = cfr.projection.erase(r, centre).std(0)
    # Where V∥ is the whole space only rounding error remains, and a rescaled probe could learn from it.
    remains = bool(spread.max() > 1e-5 * x.std(0).max())
    scale = float(np.linalg.norm(spread)) if remains else 1.0

    def view(x: np.ndarray, c: np.ndarray) -> np.ndarray:
        inputs = cfr.projection.erase(cfr.residual(x, c), centre) if remains else np.zeros(x.shape)
        return np.hstack([inputs, c * scale]) if len(cfr.effect) else inputs

    return view
