"""Bias pairs in their observed form, for audits without counterfactuals."""

import numpy as np
import pandas as pd

from ...data.tallies import Decided
from ...stats.design import Design
from ...stats.intervals import divide, wilson

_KEYS = ["source", "true", "predicted"]


def _cells(
    group: np.ndarray, decided: np.ndarray, label: np.ndarray, design: Design, shape: tuple[int, ...]
) -> pd.DataFrame:
    known = (group >= 0) & (label >= 0) & (decided >= 0)
    member, cells = pd.factorize(((group * shape[1] + label) * shape[2] + decided)[known])
    columns = [*np.unravel_index(cells, shape), *design.sums(member, known, len(cells))]
    return pd.DataFrame(dict(zip([*_KEYS, "rows", "weight", "squares"], columns, strict=True)))


def observed_pairs(attribute: str, decided: Decided) -> pd.DataFrame:
    """Of a group's rows of each true class, the share given each wrong class, beside that share in the other groups."""
    groups, classes = decided.rows.attributes[attribute], decided.rows.classes
    shape = len(groups.names), len(classes), len(classes)
    cells = pd.concat(_cells(*block, shape) for block in decided.blocks(groups)).groupby(_KEYS, as_index=False).sum()
    cells["squares"] *= decided.counts[attribute].inflation[cells.source, cells.true]

    def summed(*keys: str) -> pd.DataFrame:
        return cells.groupby(list(keys))[["rows", "weight", "squares"]].transform("sum")

    own, everyone, same_error = summed("source", "true"), summed("true"), summed("true", "predicted")
    rate = wilson((cells.weight / own.weight).clip(0, 1).to_numpy(), (own.weight**2 / own.squares).to_numpy())
    rest = (everyone - own).where(everyone.rows > own.rows, 0, axis=0)
    others = wilson(
        np.clip(divide((same_error.weight - cells.weight).to_numpy(), rest.weight.to_numpy()), 0, 1),
        divide(rest.weight.to_numpy() ** 2, rest.squares.to_numpy()),
    )
    names = np.array(classes)
    table = pd.DataFrame(
        {
            "attribute": attribute,
            "estimator": "observed",
            "source": np.array(groups.names)[cells.source],
            "target": None,
        }
        | {"predicted": names[cells.predicted], "true": names[cells.true]}
        | {"k": cells.rows.round().astype(int), "n": own.rows.round().astype(int), **rate.columns()}
        | others.columns("others")
    )
    return table[cells.true != cells.predicted].sort_values("low", ascending=False, kind="stable")
