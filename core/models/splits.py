"""Which rows fit and which are reported on. Copies and twins of a text stay on one side."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from ..data.role_columns import TEST, TRAIN, VALIDATION
from ..data.values import TEXT
from ..errors import InputError, counted
from ..stats.comparisons import round_up_rows

CROSS_FIT_UP_TO = 20_000
FOLDS, HELD_OUT = 5, 0.3
MIN_COPY_DIMENSIONS = 32
"""From this many dimensions, equal vectors are copies of one input. With fewer, different people often match."""


@dataclass(frozen=True, eq=False)
class Split:
    """Row positions. `validation` is empty unless the user's split column has such rows."""

    train: np.ndarray
    validation: np.ndarray
    report: np.ndarray


def families(texts: np.ndarray, twins: np.ndarray | None = None) -> np.ndarray:
    """A code for each connected set of rows that share a text or a twin, whatever its case and spacing."""
    both = pd.Series(
        texts if twins is None else np.concatenate([texts, np.where(twins == "", texts, twins)]), dtype=TEXT
    )
    codes, distinct = pd.factorize(both.str.lower().str.replace(r"\s+", " ", regex=True))
    text_code, twin_code = codes[: len(texts)], codes[-len(texts) :]
    graph = scipy.sparse.coo_array((np.ones(len(texts)), (text_code, twin_code)), shape=(len(distinct), len(distinct)))
    return np.asarray(scipy.sparse.csgraph.connected_components(graph, directed=False)[1][text_code])


def joined_units(first: np.ndarray, second: np.ndarray | None) -> np.ndarray:
    """A code for each connected component of rows, where rows are joined by a shared `first` or `second` unit."""
    if second is None:
        return first
    start = first.max() + 1
    graph = scipy.sparse.coo_array(
        (np.ones(len(first)), (first, start + second)), shape=(start + second.max() + 1,) * 2
    )
    return np.asarray(scipy.sparse.csgraph.connected_components(graph, directed=False)[1][first])


def with_units(copies: np.ndarray, units: np.ndarray | None) -> np.ndarray:
    """As `joined_units`. Where chains would link most of the rows, it is the coarser of the two kinds."""
    joined = joined_units(copies, units)
    if units is None:
        return joined
    coarser = min(copies, units, key=lambda codes: len(np.unique(codes)))
    return joined if 2 * len(np.unique(joined)) >= len(np.unique(coarser)) else coarser


def assign_folds(
    family: np.ndarray, strata: np.ndarray, parts: int, rng: np.random.Generator, by_code: bool = False
) -> np.ndarray:
    """Stratified group k-fold: each row's part, with families shuffled within a stratum and assigned round-robin.

    Families and strata are taken in the order of their first rows, so their names do not matter. A table that
    `draws_by_position` takes them `by_code`.
    """
    family, strata = (pd.factorize(codes, sort=by_code)[0] for codes in (family, strata))
    _, first, member = np.unique(family, return_index=True, return_inverse=True)
    order = np.lexsort((rng.random(len(first)), strata[first]))
    part = np.empty(len(first), dtype=int)
    part[order] = np.arange(len(first)) % parts
    return np.asarray(part[member])


def draw_splits(family: np.ndarray, strata: np.ndarray, seed: int, by_code: bool = False) -> list[Split]:
    """Five cross-fitting folds for a small table, so that every row is reported on; a 30% hold-out for a large one."""
    rng, none = np.random.default_rng(seed), np.empty(0, dtype=int)
    if len(family) <= CROSS_FIT_UP_TO:
        part = assign_folds(family, strata, FOLDS, rng, by_code)
        held_out = [part == fold for fold in range(FOLDS)]
    else:
        held_out = [assign_folds(family, strata, 10, rng, by_code) < 10 * HELD_OUT]
    return [Split(np.flatnonzero(~report), none, np.flatnonzero(report)) for report in held_out]


def rows_needed(growth: np.ndarray, size: float, cross_fitted: int) -> np.ndarray:
    """How large a table must become to report on `growth` times the rows. It may then be too large to cross-fit."""
    return round_up_rows(growth * size / np.where(growth * cross_fitted > CROSS_FIT_UP_TO, HELD_OUT, 1))


def given_split(parts: np.ndarray, family: np.ndarray, notices: list[str]) -> Split:
    for code, name in ((TRAIN, "train"), (TEST, "test")):
        if not (parts == code).any():
            raise InputError(f"No usable row of the split column says '{name}'. Mark some, or leave the split out.")
    leaking = (parts != TEST) & np.isin(family, family[parts == TEST])
    if leaking[parts == TRAIN].mean() > 0.5:
        notices.append(
            "Most training rows repeat the input or the unit of a test row, so the test rows are not really held out "
            "and the figures may flatter the model. Leave the split out to have one drawn."
        )
    elif leaking.any():
        notices.append(
            f"Left out of fitting: {counted(int(leaking.sum()))} with the same input as a test row or its twin, "
            "or the same unit."
        )
        parts = np.where(leaking, -1, parts)
    return Split(*(np.flatnonzero(parts == code) for code in (TRAIN, VALIDATION, TEST)))
