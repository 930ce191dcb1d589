"""Rows that share an id: one person, site or matched set."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..errors import InputError, counted
from .roles import TableOptions
from .table import Table
from .values import BLANK, NOT_AVAILABLE, TEXT, Categories, named_in, spelled_out

_FEW_UNITS, _FEWEST_TO_SPLIT = 30, 20
_EXCEL_DIGITS, _FEWEST_CUT = 15, 8


def unit_codes(column: pd.Series, missing: Iterable[str] = ()) -> np.ndarray:
    """A number for each id, or -1 for a blank. Letter case tells ids apart, as it does in many databases."""
    codes, ids = pd.factorize(column if isinstance(column.dtype, pd.CategoricalDtype) else spelled_out(column))
    ids = pd.Series(np.asarray(ids)).astype(TEXT).str.strip().str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
    absent = ids.str.lower().isin(BLANK | NOT_AVAILABLE | {"none"} | named_in(column.name, list(missing)))
    return np.asarray(np.r_[pd.factorize(ids.mask(absent), sort=True)[0], -1][codes])


def _rounded_id(column: pd.Series, codes: np.ndarray) -> str | None:
    """An id that repeats and has lost its last digits, so that it may stand for several."""
    _, first, sizes = np.unique(codes, return_index=True, return_counts=True)
    cells, repeats = column.iloc[first].reset_index(drop=True), (sizes > 1) & (codes[first] >= 0)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(cells.cat.categories.dtype if cells.cat.categories.dtype.kind == "f" else object)
    ids = spelled_out(cells).astype(TEXT).fillna("").str.strip()
    if cells.dtype.kind == "f":
        is_rounded = np.abs(cells.to_numpy(float, na_value=0)) >= 2 ** (53 if cells.dtype.itemsize >= 8 else 24)
    else:
        # Excel writes numbers of 12 digits or more as 4.00012E+15. R's 1e+05 is exact.
        floats = ids[ids.str.fullmatch(r"\d(?:[.,]\d+)?[eE]\+\d\d|\d{16,}\.0")]
        digits = floats.str.replace(r"[.,]|[eE].*", "", regex=True).str.len().max()
        values = floats.str.replace(",", ".").astype(float)
        is_rounded = ids.index.isin(values.index[values >= min(max(10.0**digits, 1e11), 2**53)])
    if not is_rounded.any():  # Excel keeps 15 digits of a number, and puts zeros for the rest.
        long = ids[ids.str.fullmatch(rf"[1-9]\d{{{_EXCEL_DIGITS},}}(?:\.0)?")]
        if len(long) >= _FEWEST_CUT and (long.str[_EXCEL_DIGITS:].str.strip(".0") == "").all():
            is_rounded = ids.index.isin(long.index)
    return next(iter(ids[is_rounded & repeats]), None)


def read_units(table: Table, kept: np.ndarray, settings: TableOptions, notices: list[str]) -> np.ndarray:
    """A unit code from 0 for each row that is `kept`. A row with no id is a unit by itself."""
    codes = unit_codes(table.column(str(settings.unit)), settings.missing)[kept]
    # An audit that an earlier release saved must open with the units that it had.
    if not table.groups_by_row and (rounded := _rounded_id(table.column(str(settings.unit))[kept], codes)):
        raise InputError(
            f"The ids in '{settings.unit}', such as {rounded}, have lost their last digits, as long numbers do in a "
            "spreadsheet or as floats, so different ids look alike. Export them again from their source as text or, "
            "if the rows are independent, go without a unit (--no-unit)."
        )
    if (blank := codes < 0).all():
        raise InputError(f"The column '{settings.unit}' is blank in every row. Choose another as the unit.")
    if blank.any():
        notices.append(f"'{settings.unit}' is blank in {counted(int(blank.sum()))}. Each counts as a unit of its own.")
    ids, units = np.unique(np.where(blank, codes.max() + 1 + np.arange(len(codes)), codes), return_inverse=True)
    if len(ids) < 2:
        raise InputError(f"Every row has the same '{settings.unit}', so there is one draw. Choose another unit.")
    if len(ids) == len(units):
        notices.append(f"No value of '{settings.unit}' repeats, so each row is a unit of its own.")
    elif len(ids) < _FEW_UNITS:
        notices.append(f"With only {len(ids)} values of '{settings.unit}', the intervals are wide, and rough.")
    return units


def are_people(units: np.ndarray, attributes: Iterable[Categories]) -> bool:
    """Whether units are persons: nearly all that have several rows stay in one group. Sites and matched sets do not."""
    mixed = np.zeros(units.max() + 1, dtype=bool)
    for groups in attributes:
        known, unit_group = groups.codes >= 0, np.full(len(mixed), -1)
        unit_group[units[known]] = groups.codes[known]
        mixed[units[known & (unit_group[units] != groups.codes)]] = True
    slips = max(1, 0.01 * len(mixed)) if len(mixed) >= _FEWEST_TO_SPLIT else 0
    return bool(mixed.sum() <= max(0.1 * (np.bincount(units) > 1).sum(), slips))


def stating_rows(
    table: Table, attributes: dict[str, Categories], settings: TableOptions, notices: list[str]
) -> dict[str, np.ndarray]:
    """For each attribute with rows to fill, the position of the row whose group each row takes.

    Where units are persons, a row of unknown group takes the one group that the person's other rows state.
    """
    ids = unit_codes(table.column(str(settings.unit)), settings.missing)
    units, rows = np.where(ids < 0, ids.max() + np.cumsum(ids < 0), ids), np.arange(len(ids))
    by_person, sources = are_people(units, attributes.values()), {}
    for name, groups in attributes.items():
        known, stating = groups.codes >= 0, np.full(units.max() + 1, -1)
        stating[units[known]] = rows[known]
        is_mixed = np.bincount(units, known & (groups.codes != groups.codes[stating[units]])) > 0
        if by_person and (is_filled := ~known & ((stating >= 0) & ~is_mixed)[units]).any():
            sources[name] = np.where(is_filled, stating[units], rows)
            notices.append(
                f"In {counted(int(is_filled.sum()))} where '{name}' is not known, it was taken from another row with "
                f"the same '{settings.unit}'."
            )
        if (mixed := int(is_mixed.sum())) and (by_person or mixed <= 0.1 * len(stating)):
            notices.append(
                f"For {counted(mixed, 'value')} of '{settings.unit}', the rows state different groups of '{name}'. "
                "Each row keeps the group that it states."
            )
    return sources


def can_split_by_unit(units: np.ndarray, attributes: Iterable[np.ndarray]) -> bool:
    """Whether each attribute, given as its rows' codes, has two groups with units enough for a three-way split."""
    counts = (pd.Series(units[codes >= 0]).groupby(codes[codes >= 0]).nunique() for codes in attributes)
    return len(np.unique(units)) >= _FEWEST_TO_SPLIT and all((count >= _FEWEST_TO_SPLIT).sum() > 1 for count in counts)
