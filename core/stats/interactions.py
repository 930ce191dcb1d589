"""Screens for pairs of controls that interact, on the cells of their coarse cross-tabulation."""

from collections.abc import Iterator, Mapping
from itertools import combinations as pairs_of

import numpy as np
from scipy.special import fdtrc

from .design import Design
from .overlap import combinations

_BINS, _ALPHA, _MOST_CROSSED = 4, 0.01, 6
_NEGLIGIBLE = 0.05  # A move of the gap, in standard errors, that is not worth a second fit.


def quartiles(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Each value's quarter of the weighted distribution, by its mid-rank, as codes from 0."""
    places = np.unique(values, return_inverse=True)[1]
    shares = np.bincount(places, weight) / weight.sum()
    return combinations([np.floor((shares.cumsum() - shares / 2) * _BINS + 1e-9)[places]])


def _crossings(codes: Mapping[str, np.ndarray]) -> Iterator[tuple[tuple[str, str], np.ndarray, int]]:
    """Each pair of controls, each row's cell, and the degrees of freedom that the cells add to the two margins."""
    for left, right in pairs_of(codes, 2):
        cell = combinations([codes[left] * (codes[right].max() + 1) + codes[right]])
        if (freedom := int(cell.max() - codes[left].max() - codes[right].max())) > 0:
            yield (left, right), cell, freedom


def interacting(
    codes: Mapping[str, np.ndarray], outcome: np.ndarray, group: np.ndarray, design: Design
) -> list[tuple[str, str]]:
    """The pairs of controls to cross, given an additive model's residuals of the `outcome` and of the `group`.

    A pair is taken if an analysis of variance finds its cells in either residual (double selection: Belloni,
    Chernozhukov and Hansen). Those that would move the gap most come first, and those that would not are left out.
    """
    weight, people, found = design.weight, design.people, {}
    error = np.linalg.norm(design.drawn(weight * outcome * group))
    for names, cell, freedom in _crossings(codes):
        totals, squares = np.bincount(cell, weight), np.bincount(cell, weight**2 / people)
        if (spare := people.sum() - len(totals)) < 1:
            continue
        means = [np.bincount(cell, weight * residual) / totals for residual in (outcome, group)]
        for residual, mean in zip((outcome, group), means, strict=True):
            between, within = totals**2 / squares @ mean**2 / freedom, people @ (residual - mean[cell]) ** 2 / spare
            if fdtrc(freedom, spare, between / (within or np.inf)) < _ALPHA / (len(codes) - 1):
                found[names] = abs(totals @ (means[0] * means[1]))
    moving = [names for names, move in found.items() if move > _NEGLIGIBLE * error]
    return sorted(moving, key=lambda names: -found[names])[:_MOST_CROSSED]


def shifts(
    codes: Mapping[str, np.ndarray], outcome: np.ndarray, group: np.ndarray, design: Design
) -> Iterator[tuple[tuple[str, str], np.ndarray]]:
    """For each pair of controls, each row's part in how far fixed effects for its cells would move the gap.

    It is the change in the slope of the `outcome`'s residuals on the `group`'s (Frisch, Waugh and Lovell).
    """
    weight = design.weight
    total = weight @ group**2
    for names, cell, _ in _crossings(codes):
        within = group - (np.bincount(cell, weight * group) / np.bincount(cell, weight))[cell]
        if (left := weight @ within**2) > 1e-9 * total:
            yield names, weight * (within / left - group / total) * outcome
