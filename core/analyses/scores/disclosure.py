"""A bin with one row has that row's score, and each step of a fine ROC curve has a row's score and outcome."""

import numpy as np
import pandas as pd

from ...data.privacy import FEWEST_PEOPLE, round_within
from ...results.result import select
from ..base import Audited
from ..sharing.differencing import exposure, is_few
from ..sharing.small_cells import blanked, group_headcount

_FIGURES = ["value", "low", "high"]


def _is_exposed(audit: Audited, table: pd.DataFrame) -> pd.Series:
    """These scores are of the labelled rows. Taken from those of all rows, they would give the few with no label."""
    keys = ["attribute", "group"]
    unlabelled = pd.Series(0, table.index)
    if "amounts" in audit.tables:
        everyone = table[keys].merge(select(audit.amounts, metric="mean"), "left").n.set_axis(table.index)
        unlabelled = everyone - table.groupby(keys).n.transform("sum")
    return is_few(audit, unlabelled).groupby(table.attribute).transform("any") | exposure(audit, table).notna()


def shareable_calibration(audit: Audited, bins: pd.DataFrame) -> pd.DataFrame:
    """Where a bin is withheld, the others' scores are rounded: with a group's mean, they would give it away."""
    small = np.fmin(bins.n, group_headcount(audit, bins)) < FEWEST_PEOPLE
    is_exposed = small.groupby(bins.attribute).transform("any") | _is_exposed(audit, bins)
    step = np.where(is_exposed, np.ptp(bins.score) / 50, np.nan)
    return blanked(bins.assign(score=round_within(bins.score, step)), small, ["score", *_FIGURES])


def shareable_roc(audit: Audited, curves: pd.DataFrame) -> pd.DataFrame:
    """Each curve keeps its ends and as many points as leave several people to a step. Its thresholds are rounded."""
    people, by_group = group_headcount(audit, curves), curves.groupby(["attribute", "group"], sort=False)
    place, last = by_group.cumcount(), by_group.tpr.transform("size") - 1
    stride = np.ceil(FEWEST_PEOPLE * last / people)
    kept = (place == 0) | (place == last) | ((place % stride == 0) & (last - place >= stride))
    spread = curves.threshold.max() - curves.threshold.min()
    threshold = round_within(curves.threshold.mask(place == last), spread / 20)  # The last is a group's lowest score.
    return curves.assign(threshold=threshold)[kept & (people >= FEWEST_PEOPLE)]


def shareable_expectations(audit: Audited, table: pd.DataFrame) -> pd.DataFrame:
    """`expected` is a group's mean score, and so is `observed` over the ratio."""
    people, figures = np.fmin(table.n, group_headcount(audit, table)), ["expected", *_FIGURES]
    step = (1 / people).where(_is_exposed(audit, table))
    rounded = table.assign(**{name: round_within(table[name], step) for name in figures})
    return blanked(rounded, people < FEWEST_PEOPLE, figures)


DISCLOSURE = {"calibration": shareable_calibration, "roc": shareable_roc, "observed_expected": shareable_expectations}
