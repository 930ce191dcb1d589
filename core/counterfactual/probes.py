"""Can the group still be read from the representation? Probes before and after erasure, on held-out rows."""

import numpy as np
import pandas as pd

from ..errors import counted
from ..groups.intervals import wilson
from ..progress import Progress
from ..representation.heads import train_head
from ..representation.splits import dealt, effective_size
from .intervention import Intervention

_MOST_ROWS = 20_000


def probe_table(of: Intervention, progress: Progress, notices: list[str]) -> pd.DataFrame:
    """Each probe's accuracy beside its `baseline`, the accuracy of a guess that does not read the representation.

    The adjusted eraser leaves what the covariates say about the group. So its probes are also given the covariates,
    and their baseline is a probe of the covariates alone: with a label, the majority group within each label.
    """
    fold, z, rng = of.model.folds[0], of.groups.codes, np.random.default_rng(of.settings.seed)
    train, report = (part[z[part] >= 0] for part in (fold.split.train, fold.split.report))
    if not len(report):
        return pd.DataFrame()
    if len(train) > _MOST_ROWS:
        notices.append(
            f"The probes of '{of.attribute}' are trained on a random {counted(_MOST_ROWS)} of {len(train):,}."
        )
        train = rng.choice(train, _MOST_ROWS, replace=False)
    rows = np.concatenate([train, report])
    x, c, z = fold.x[rows], of.covariates.matrix[rows], z[rows]
    held = dealt(of.model.inputs.family[train], z[: len(train)], 5, rng) == 4
    fit, check, test = np.flatnonzero(~held), np.flatnonzero(held), np.arange(len(train), len(rows))

    def correct(inputs: np.ndarray, kind: str) -> int:
        head = train_head(inputs, z, len(of.groups.names), fit, check, kind, of.settings.seed)
        return int((head.predict_proba(inputs[test]).argmax(1) == z[test]).sum())

    majority = int((z[test] == np.bincount(z[: len(train)]).argmax()).sum())
    records = []
    for number, stage in enumerate(["original", "paper", "adjusted"]):
        inputs, baseline = x, majority
        if stage != "original":
            cfr = of.fits[0][stage]
            r = cfr.residual(x, c)
            inputs = cfr.projection.erase(r, r[fit].mean(0))
            # Where V∥ is the whole space only rounding error remains, and a rescaled probe could learn from it.
            inputs = inputs if inputs.std(0).max() > 1e-5 * x.std(0).max() else np.zeros_like(inputs)
            if len(cfr.effect):
                inputs, baseline = (
                    np.hstack([inputs, c * (np.sqrt(inputs.var(0).sum()) or 1.0)]),
                    correct(c, "logistic"),
                )
        for probe, kind in (("linear", "logistic"), ("nonlinear", "mlp")):
            progress(f"Probing for {of.attribute}", (number + (kind == "mlp") / 2) / 3)
            accuracy = wilson(
                np.array(correct(inputs, kind) / len(test)), effective_size(of.model.inputs.family[report])
            )
            records.append(
                {"attribute": of.attribute, "erasure": stage, "probe": probe, "n": len(test)}
                | {name: float(value) for name, value in accuracy.columns().items()}
                | {"baseline": baseline / len(test)}
            )
    return pd.DataFrame(records)
