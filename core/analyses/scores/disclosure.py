"""A bin with one row has that row's score, and each step of a fine ROC curve has a row's score and outcome."""

import numpy as np
import pandas as pd

from ...data.privacy import FEWEST_PEOPLE, round_within
from ..base import Audited
from ..sharing.small_cells import beside_withheld, blanked, group_headcount

_FIGURES = ["value", "low", "high"]


def shareable_calibration(audit: Audited, bins: pd.DataFrame) -> pd.DataFrame:
    """Where a bin is withheld, the others' scores are rounded: with a group's mean, they would give it away."""
    small = np.fmin(bins.n, group_headcount(audit, bins)) < FEWEST_PEOPLE
    step = np.where(small.groupby(bins.attribute).transform("any"), np.ptp(bins.score) / 50, np.nan)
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
    step = (1 / people).where(beside_withheld(audit, table))
    rounded = table.assign(**{name: round_within(table[name], step) for name in figures})
    return blanked(rounded, people < FEWEST_PEOPLE, figures)


DISCLOSURE = {"calibration": shareable_calibration, "roc": shareable_roc, "observed_expected": shareable_expectations}
