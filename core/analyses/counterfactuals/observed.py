"""Bias pairs in their observed form, for tables with decisions but no model input."""

import numpy as np
import pandas as pd

from ...data.values import Categories
from ...stats.counts import Decisions
from ...stats.intervals import divide, wilson

_KEYS = ["source", "true", "predicted"]


def _cells(groups: Categories, decisions: Decisions, classes: int) -> pd.DataFrame:
    assert decisions.label is not None
    codes, shape = (groups.codes, decisions.label, decisions.prediction), (len(groups.names), classes, classes)
    known = np.logical_and.reduce([own >= 0 for own in codes])
    member, cells = pd.factorize(((codes[0] * classes + codes[1]) * classes + codes[2])[known])
    sums = decisions.sums(member, known, len(cells))
    return pd.DataFrame(
        dict(zip([*_KEYS, "rows", "weight", "squares"], [*np.unravel_index(cells, shape), *sums], strict=True))
    )


def observed_pairs(attribute: str, groups: Categories, decisions: Decisions, classes: tuple[str, ...]) -> pd.DataFrame:
    """Of a group's rows of each true class, the share given each wrong class, beside that share in the other groups."""
    cells = (
        pd.concat(_cells(*block, len(classes)) for block in decisions.blocks(groups))
        .groupby(_KEYS, as_index=False)
        .sum()
    )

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
