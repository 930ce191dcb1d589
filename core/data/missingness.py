"""How much of each group lacks a value."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..stats.design import Design
from ..stats.latent_groups import FEWEST_ROWS
from . import disk
from .group_probabilities import GroupProbabilities, recorded
from .values import Categories

Blanks = list[dict[str, Any]]
"""A record for each group: `k` people with a blank, their weight `blank` of the group's `weight`, and `effective_n`."""


def blanks_by_group(
    attributes: Mapping[str, Categories], design: Design, is_blank: np.ndarray, is_counted: np.ndarray | None = None
) -> Blanks:
    """Over all rows, or over those that are counted. It is empty if none is blank."""

    def records(attribute: str, groups: Categories) -> Iterator[dict[str, Any]]:
        def sums(codes: np.ndarray, part: Design, blank: np.ndarray, counted: Any, shares: Any) -> np.ndarray:
            rows = (codes >= 0) & (True if counted is None else counted)
            weight, people, blank = part.weight[rows], part.people[rows], blank[rows]
            terms = people * blank, weight * blank, weight, weight**2 / people
            if shares is not None:
                return np.array(terms) @ shares[rows]
            return np.array([np.bincount(codes[rows], term, len(groups.names)) for term in terms])

        shares = groups.shares if isinstance(groups, GroupProbabilities) else None
        totals = disk.summed(sums, groups.codes, design, is_blank, is_counted, shares).T.tolist()
        for group, (k, blank, weight, squares) in zip(groups.names, totals, strict=True):
            if weight:
                figures = {"k": round(k), "blank": blank, "weight": weight, "effective_n": weight**2 / squares}
                yield {"attribute": attribute, "group": group} | figures

    if is_blank.sum() < FEWEST_ROWS:  # A few rows' sums would give their probabilities away.
        attributes = recorded(attributes)
    return [record for item in attributes.items() for record in records(*item)] if is_blank.any() else []
