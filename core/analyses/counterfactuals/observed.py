"""Bias pairs in their observed form, for audits without counterfactuals."""

from typing import Any

import numpy as np
import pandas as pd

from ...data.tallies import DecidedRows
from ...stats.counts import collapsed
from ...stats.design import Design
from ...stats.intervals import Z95, Estimate, critical, difference, divide, wilson, wilson_or_exact


def _cells(block: tuple[np.ndarray, np.ndarray, np.ndarray, Design], classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The cells of group by label by decision that occur, and the rows, weight and squared weight in each."""
    group, decided, label, design = collapsed(*block, classes)
    known = (group >= 0) & (label >= 0) & (decided >= 0)
    member, cells = pd.factorize(((group * classes + label) * classes + decided)[known])
    return cells, design.sums(member, known, len(cells))


def _totals(keys: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """For each column of `sums`, the total over the columns that have its key."""
    member = np.unique(keys, return_inverse=True)[1]
    return np.array([np.bincount(member, measure)[member] for measure in sums], float)


def _effective_size(rate: Estimate) -> np.ndarray:
    """The sample size behind a 95% Wilson interval, solved from its limit that is farther from the rate."""
    limit = np.where(rate.value < 0.5, rate.high, rate.low)
    return divide(Z95**2 * limit * (1 - limit), (rate.value - limit) ** 2)


def excess(pairs: Any, n_groups: int, n_classes: int) -> Estimate:
    """Each error's rate in its group minus that in the other groups, from one attribute's observed pairs.

    The intervals are Newcombe's, with Bonferroni's correction for every error that each group could have.
    """
    z = critical(n_groups * n_classes * (n_classes - 1))
    rates = Estimate.of(pairs), Estimate.of(pairs, "others")
    group, others = (wilson_or_exact(rate.value, _effective_size(rate), z) for rate in rates)
    return difference(group, others)


def observed_pairs(attribute: str, decided: DecidedRows) -> dict[str, Any]:
    """Of a group's rows of each true class, the share given each wrong class, beside that share in the other groups.

    They are ranked by the lower limit of their `excess`.
    """
    groups, classes = decided.rows.attributes[attribute], np.array(decided.rows.classes)
    n_classes = len(classes)
    keys, sums = map(np.hstack, zip(*(_cells(block, n_classes) for block in decided.blocks(groups)), strict=True))
    cells, first = np.unique(keys, return_index=True)
    sums = _totals(keys, sums)[:, first]
    source, true, predicted = np.unravel_index(cells, (len(groups.names), n_classes, n_classes))
    sums[2] *= decided.counts[attribute].inflation[source, true]

    in_group, everyone = _totals(source * n_classes + true, sums), _totals(true, sums)
    rest = np.where(everyone[0] > in_group[0], everyone - in_group, 0)
    same_error = _totals(true * n_classes + predicted, sums) - sums
    rate, others = (
        wilson(np.clip(divide(errors[1], weight), 0, 1), divide(weight**2, squares))
        for errors, (_, weight, squares) in ((sums, in_group), (same_error, rest))
    )
    columns = {"predicted": classes[predicted], "true": classes[true]}
    columns |= {"k": sums[0].round().astype(int), "n": in_group[0].round().astype(int)}
    columns |= rate.columns() | others.columns("others")
    columns |= excess(columns, len(groups.names), n_classes).columns("excess")
    order = np.argsort(-columns["excess_low"], kind="stable")
    order = order[(true != predicted)[order]]
    move = {"attribute": attribute, "estimator": "observed", "source": np.array(groups.names)[source[order]]}
    return move | {"target": None} | {name: values[order] for name, values in columns.items()}
