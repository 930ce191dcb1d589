"""Disclosure control for quantiles: each is a single row's value, and a few of them reveal a small group."""

import numpy as np
import pandas as pd

from ...data.privacy import FEWEST_PEOPLE, round_level, round_significant
from ...disparity.verdicts import TINY
from ..base import Audited
from ..sharing.small_cells import blanked, group_headcount, without_small_cells

_FIGURES = ["value", "low", "high"]


def shareable_quantiles(audit: Audited, quantiles: pd.DataFrame) -> pd.DataFrame:
    """A quantile other than the median is withheld unless several people lie beyond it."""
    people, is_median = group_headcount(audit, quantiles), quantiles.share == 0.5
    beyond = (people * np.minimum(quantiles.share, 1 - quantiles.share)).round(9).mask(is_median, people)
    return blanked(_rounded(quantiles, is_median, people), beyond < FEWEST_PEOPLE, _FIGURES)


def shareable_amounts(audit: Audited, amounts: pd.DataFrame) -> pd.DataFrame:
    is_median, amounts = amounts.metric == "median", amounts.copy()
    medians = amounts[is_median]
    amounts.loc[is_median, _FIGURES] = _rounded(medians, True, group_headcount(audit, medians))[_FIGURES]
    return without_small_cells(audit, amounts)


def _rounded(quantiles: pd.DataFrame, is_median: pd.Series | bool, people: pd.Series) -> pd.DataFrame:
    """Round to the digit that the interval supports, or to two digits with none. A large group's median is kept."""
    width = quantiles.high - quantiles.low
    rounded = {name: round_level(quantiles[name], width / 3) for name in _FIGURES}
    value = np.where(width.isna(), round_significant(quantiles.value, 2), rounded["value"])
    return quantiles.assign(**rounded | {"value": np.where(is_median & (people >= TINY), quantiles.value, value)})


DISCLOSURE = {"amounts": shareable_amounts, "quantiles": shareable_quantiles}
