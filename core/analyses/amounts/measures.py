"""The `amounts`, `quantiles` and `amount_gaps` tables."""

import numpy as np
import pandas as pd

from ...data.rows import Rows
from ...data.tallies import scores_of_unknown_group
from ...disparity.amounts import GroupAmounts
from ...disparity.grouping import Grouping
from ...disparity.left_out import largest_share
from ...disparity.options import VerdictOptions
from ...disparity.pairwise import compare
from ...disparity.table import gap_view, pair_rows
from ...disparity.verdicts import TINY
from ...progress import Progress
from ...results.result import Result, gathered, select, stacked
from ...stats.means import Means

SHARES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
_SURE = 3  # In standard errors of the unknown rows' mean, which leaves room for that of the rest.


def _figures(grouped: GroupAmounts) -> dict[str, pd.DataFrame]:
    keys, figures = {"attribute": grouped.attribute, "group": np.array(grouped.groups.names, object)}, grouped.figures()
    counts, quantiles = grouped.counts(grouped.means["mean"]), grouped.quantiles(SHARES)
    figures = {"mean": figures["mean"], "median": counts | quantiles[:, len(SHARES) // 2].columns()} | figures
    by_share = {name: np.array(part, object).reshape(-1, 1) for name, part in keys.items()} | {"share": SHARES}
    return {
        "amounts": stacked([keys | {"metric": measure} | columns for measure, columns in figures.items()]),
        "quantiles": stacked([by_share | {name: part[:, None] for name, part in counts.items()} | quantiles.columns()]),
    }


def _unlike_unknowns(rows: Rows, attribute: str, means: Means, comparisons: pd.DataFrame) -> pd.DataFrame:
    """A record if the rows of unknown group have so different a mean that they may hide a gap. It has no amount."""
    values, design = scores_of_unknown_group(rows, attribute)
    if (count := round(design.people.sum())) < TINY or comparisons.empty:
        return pd.DataFrame()
    mean, tolerance = design.mean(values), select(comparisons, metric="mean").tolerance.min()
    gap = mean - np.average(np.nan_to_num(means.value[:, 0]), weights=means.weight)
    error = np.linalg.norm(design.drawn(design.weight * (values - mean))) / design.weight.sum()
    reach = largest_share(design.weight.sum(), means.weight, means.people)
    if not (abs(gap) > _SURE * error and abs(gap) * reach > tolerance):
        return pd.DataFrame()
    return pd.DataFrame([{"attribute": attribute, "n": count, "side": "lower" if gap < 0 else "higher"}])


def amounts(rows: Rows, settings: VerdictOptions, progress: Progress) -> Result:
    """Beside decisions, a score's distribution is background, and its gaps get no verdict."""
    if not rows.has_scores:
        return Result()
    parts, notices = [], list[str]()
    for done, attribute in enumerate(rows.attributes):
        progress("Comparing amounts", done / len(rows.attributes))
        grouped = GroupAmounts(rows, attribute, settings)
        parts.append(_figures(grouped))
        if settings.is_continuous:
            comparisons = compare(grouping := Grouping.of(rows, attribute, settings), grouped.estimators(), notices)
            parts.append({"comparisons": comparisons, "amount_gaps": gap_view(pair_rows(comparisons))})
            if attribute in settings.protected:
                unknown = _unlike_unknowns(rows, attribute, grouped.means["mean"], comparisons)
                parts += [{"amount_unknown": unknown}] if len(unknown) else []
            if omitted := [grouping.groups[group] for group in np.flatnonzero(grouping.omitted)]:
                parts.append({"amount_omitted": pd.DataFrame({"attribute": attribute, "group": omitted})})
    if settings.is_continuous and "harm_tolerance" in settings.chosen():
        notices.append("The harm tolerance had no effect: it is for decisions.")
    if "ratio_tolerance" in settings.chosen() and (settings.amount or (settings.is_continuous and not settings.label)):
        notices.append("The ratio tolerance had no effect: it is for decisions and calibration.")
    return gathered(parts, notices)
