"""Calibration and ROC by group, for tables with a score and a label."""

import numpy as np
import pandas as pd

from ...data.rows import Rows
from ...data.scored import Scored
from ...data.values import Categories
from ...results.result import Result, gathered, stacked
from ...stats.intervals import auc_interval, divide, wilson


def score_tables(attribute: str, groups: Categories, scored: Scored) -> dict[str, pd.DataFrame]:
    """`calibration`, `roc` and `auc`."""
    calibration, curves, areas = [], [], []
    for position, (group, sums) in enumerate(zip(groups.names, scored.sums(groups), strict=True)):
        who = {"attribute": attribute, "group": group}
        rows, total, square, scores = sums.sum(1).T
        observed = wilson(np.clip(divide(sums[:, 1, 1], total), 0, 1), divide(total**2, square))
        calibration.append(who | {"score": divide(scores, total), "n": rows.round().astype(int), **observed.columns()})

        area = low = high = np.nan
        people, weights, squares, _ = sums.sum(0).T
        if people.all():
            area, thresholds, fpr, tpr = scored.roc(groups, position)
            negatives, positives = weights**2 / squares
            low, high = auc_interval(area, positives, negatives)
            curves.append(
                who
                | {"threshold": thresholds}
                | wilson(fpr, negatives).columns("fpr")
                | wilson(tpr, positives).columns("tpr")
            )
        areas.append(who | {"n": round(people.sum()), "value": area, "low": low, "high": high})
    tables = {"calibration": stacked(calibration).query("n > 0"), "auc": pd.DataFrame(areas)}
    return tables | ({"roc": stacked(curves)} if curves else {})


def calibration(rows: Rows) -> Result:
    if (scored := Scored.of(rows)) is None:
        return Result(notices=("No row has both a score and a label, so there is no calibration or ROC.",))
    return gathered(score_tables(name, groups, scored) for name, groups in scored.attributes.items())
