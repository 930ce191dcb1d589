"""Find an id whose repeats make the intervals too narrow, by the design effect of the gaps between groups."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy

from ..errors import Notice, listing
from ..stats.design import Design
from ..stats.intervals import critical, divide
from . import limits
from .id_names import fewest_ids, id_columns
from .rows import Rows
from .table import Table
from .units import unit_codes
from .values import distinct

_MIN_DESIGN_EFFECT = 1.05
"""A smaller design effect changes an interval's width by under 2.5%."""
_MOST_CLASSES = _MOST_FEATURES = 10


def with_unit(table: Table, rows: Rows, settings: Any) -> tuple[dict[str, Any], list[str]]:
    """The settings to change if an id with no role widens the intervals, and the notices that say so."""
    names = id_columns(name for name in table.header or table.frame if name not in settings.columns)
    if not (settings.seeks_unit and names):
        return {}, []
    notices: list[str] = []
    if unread := [name for name in names if name not in table.frame or len(table.frame) > limits.ID_ROWS]:
        text = (
            f"{listing(unread)} was not checked for repeats, since the table is too large or some of its files lack "
            "it. If one person or site has several rows, the intervals are too narrow: name the id as the unit."
        )
        notices.append(Notice(text, "unit"))
    units = {name: _repeating_units(table, name, rows, settings) for name in names if name not in unread}
    effects = {
        name: _largest_design_effect(table, rows, codes, settings) for name, codes in units.items() if codes is not None
    }
    if not any(effect > _MIN_DESIGN_EFFECT for effect in effects.values()):
        return {}, notices
    unit = max(effects, key=effects.__getitem__)
    text = (
        f"Values of '{unit}' repeat, and allowing for that widens the intervals, so it is used as the unit. "
        "If the rows are independent, say that there is no unit."
    )
    return {"unit": unit, "widen_only": True}, [*notices, Notice(text, "no_unit")]


def _repeating_units(table: Table, name: str, rows: Rows, settings: Any) -> np.ndarray | None:
    """Each used row's unit, if there are enough ids and some repeat. A row with no id is a unit by itself."""
    column = table.column(name)[rows.kept]
    if column.dtype != object and column.is_unique:
        return None
    codes = unit_codes(column, settings.missing)
    if not (fewest_ids(name) or 0) <= codes.max() + 1 < (codes >= 0).sum():
        return None
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def _largest_design_effect(table: Table, rows: Rows, units: np.ndarray, settings: Any) -> float:
    """The largest design effect that chance does not explain (Bonferroni), or 1 if there is none."""
    groupings = [groups.codes for groups in rows.attributes.values()] or [np.zeros(len(rows), int)]
    tests = [
        design_effects(values, groups, units, rows.design)
        for values in _measures(table, rows, units, settings)
        for groups in groupings
    ]
    effect, z = map(np.concatenate, zip(*tests, strict=True))
    return float(effect[z > critical(len(z))].max(initial=1))


def _measures(table: Table, rows: Rows, units: np.ndarray, settings: Any) -> Iterator[np.ndarray]:
    """The values whose means the audit compares, with NaN in the rows that one leaves out."""
    if rows.score is not None:
        yield rows.score
        yield pd.Series(rows.score).rank().to_numpy()  # For the median.
    if rows.score is not None and rows.truth is not None:
        yield rows.score - rows.truth
    if rows.prediction is not None:
        commonest = np.argsort(-np.bincount(rows.prediction, minlength=len(rows.classes)), kind="stable")
        for class_ in commonest[:_MOST_CLASSES] if rows.positive is None else [rows.positive]:
            selected = (rows.prediction == class_).astype(float)
            yield selected
            if rows.label is not None:
                yield np.where(rows.label == class_, selected, np.nan)
                yield np.where((rows.label != class_) & (rows.label >= 0), selected, np.nan)
        return
    if rows.label is not None:
        yield np.where(rows.label < 0, np.nan, rows.label)
    if settings.is_continuous:
        return
    # A model has yet to decide. Its decisions are alike where its inputs are, as one person's texts are taken to be.
    for name in settings.features[:_MOST_FEATURES]:
        yield _ranks(table.column(name)[rows.kept])
    if not 0 < len(settings.features) <= _MOST_FEATURES:
        yield np.random.default_rng(0).random(units.max() + 1)[units]


def _ranks(column: pd.Series) -> np.ndarray:
    """By number or else by spelling, so the same for a file's text as for a DataFrame's numbers."""
    cells = distinct(column)
    names = pd.Series(cells.names, dtype=object)
    values = pd.to_numeric(names, errors="coerce")
    order = np.r_[(values if values.notna().mean() > 0.5 else names).rank(method="dense"), np.nan]
    return pd.Series(order[cells.codes]).rank().to_numpy()


def design_effects(
    values: np.ndarray, groups: np.ndarray, units: np.ndarray, design: Design
) -> tuple[np.ndarray, np.ndarray]:
    """For the gap in mean between each two groups, or for the mean of a sole group: the design effect, and its z.

    The design effect is the cluster-robust variance over that of independent rows. The two differ by the products of
    residuals within units, which z sets against their spread under independence. A group within one unit is left out.
    """
    known = (groups >= 0) & np.isfinite(values)
    shape = units.max() + 1, groups.max() + 1
    values, groups, units, design = values[known], groups[known], units[known], design[known]

    def by_cell(parts: np.ndarray) -> "scipy.sparse.csc_array":
        return scipy.sparse.csc_array((parts, (units, groups)), shape)

    shares = design.weight / np.bincount(groups, design.weight)[groups]
    values = divide(values - np.median(values), np.ptp(values)) if len(values) else values
    errors = np.nan_to_num(shares * (values - np.bincount(groups, shares * values)[groups])).round(15)
    squares = errors**2 / design.people
    sums, cell_squares = by_cell(errors), by_cell(squares)
    covariance, products = (sums.T @ sums).toarray(), (cell_squares.T @ cell_squares).toarray()
    independent = np.bincount(groups, squares, shape[1])
    excess = np.diag(covariance) - independent
    null_variance = np.diag(products) - np.bincount(groups, squares**2 / design.people, shape[1])
    if shape[1] > 1:
        first, second = np.triu_indices(shape[1], 1)
        is_judged = np.diff(by_cell(shares).indptr) > 1
        first, second = (side[is_judged[first] & is_judged[second]] for side in (first, second))
        excess = excess[first] + excess[second] - 2 * covariance[first, second]
        null_variance = null_variance[first] + null_variance[second] + 2 * products[first, second]
        independent = independent[first] + independent[second]
    return 1 + divide(excess, independent), divide(excess, np.sqrt(2 * np.maximum(null_variance, 0)))
