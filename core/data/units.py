"""Rows that share an id: one person, site or matched set."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..errors import InputError, counted
from .roles import TableOptions
from .table import Table
from .values import BLANK, NOT_AVAILABLE, TEXT, Categories, fold, spelled_out

_FEW_UNITS, _FEWEST_TO_SPLIT = 30, 20


def unit_codes(column: pd.Series, missing: Iterable[str] = ()) -> np.ndarray:
    """A number for each id, or -1 for a blank. Letter case tells ids apart, as it does in many databases."""
    codes, ids = pd.factorize(column if isinstance(column.dtype, pd.CategoricalDtype) else spelled_out(column))
    ids = pd.Series(np.asarray(ids)).astype(TEXT).str.strip().str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
    absent = ids.str.lower().isin(BLANK | NOT_AVAILABLE | {"none", *map(fold, missing)})
    return np.asarray(np.r_[pd.factorize(ids.mask(absent), sort=True)[0], -1][codes])


def read_units(table: Table, kept: np.ndarray, settings: TableOptions, notices: list[str]) -> np.ndarray:
    """A unit code from 0 for each row that is `kept`. A row with no id is a unit by itself."""
    codes = unit_codes(table.column(str(settings.unit)), settings.missing)[kept]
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
    return bool(mixed.sum() <= 0.1 * (np.bincount(units) > 1).sum())


def can_split_by_unit(units: np.ndarray, attributes: Iterable[np.ndarray]) -> bool:
    """Whether each attribute, given as its rows' codes, has two groups with units enough for a three-way split."""
    counts = (pd.Series(units[codes >= 0]).groupby(codes[codes >= 0]).nunique() for codes in attributes)
    return len(np.unique(units)) >= _FEWEST_TO_SPLIT and all((count >= _FEWEST_TO_SPLIT).sum() > 1 for count in counts)
