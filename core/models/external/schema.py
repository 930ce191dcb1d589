"""What a model declares of a column, and how the table's cells are spelled so that the model knows them."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...data.values import TEXT, fold


@dataclass(frozen=True, eq=False)
class ColumnType:
    """`levels` are the categories that the model knows, each of its own type, where it shows them.

    A `categorical` is a pandas one with just those levels. An `encoded` column goes to a scikit-learn encoder. Neither
    a `string` nor an `integer` can be blank. One that is `indirect` first passes steps that may change it in any way.
    """

    kind: Literal["number", "integer", "categorical", "encoded", "string"]
    levels: pd.Index = field(default_factory=lambda: pd.Index([]))
    indirect: bool = False

    @property
    def is_category(self) -> bool:
        return self.kind not in ("number", "integer")

    @property
    def is_text(self) -> bool:
        return self.kind == "string" or any(isinstance(level, str) for level in self.levels)


@dataclass(frozen=True, eq=False)
class Spelling:
    """Turns a column into one of this `dtype`, with some `values` replaced and `blank` in each empty cell."""

    dtype: Any
    values: Mapping[Any, Any] = field(default_factory=dict)
    blank: Any = np.nan

    def __call__(self, column: pd.Series) -> pd.Series:
        codes, distinct = pd.factorize(column)
        spelled = [self.values.get(value, value) for value in distinct]
        cells = pd.Series([*spelled, self.blank] if (codes < 0).any() else spelled, dtype=object, name=column.name)
        if isinstance(self.dtype, pd.CategoricalDtype):
            cells = cells.where(cells.isin(self.dtype.categories))
        return cells.astype(self.dtype).take(codes).set_axis(column.index)


class WholeNumbers(Spelling):
    """For a column that is of floats only because some cells are blank: 10451, and not 10451.0."""

    def __call__(self, column: pd.Series) -> pd.Series:
        if not is_whole(column):
            return column
        cells = column.astype("Int64").astype(self.dtype)
        return cells.mask(column.isna(), self.blank)


def is_whole(column: pd.Series) -> bool:
    values = column.dropna()
    return column.dtype.kind == "f" and bool(((values.abs() < 2**53) & (values.round() == values)).all())


def spelled(rows: pd.DataFrame, spellings: Mapping[str, Spelling | None]) -> pd.DataFrame:
    columns = {name: spell(column) if (spell := spellings.get(name)) else column for name, column in rows.items()}
    return pd.DataFrame(columns) if any(spellings.values()) else rows


def as_text(column: pd.Series, write: Callable[[str], str] = str) -> Spelling:
    """Text stays as it is, and a number is written as its user would: 10451, and not 10451.0."""
    values = column.dropna().unique()
    return Spelling(TEXT, {value: write(value if isinstance(value, str) else _digits(value)) for value in values})


def _digits(value: Any) -> str:
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def level_matches(values: Collection[Any], levels: Collection[Any], any_case: bool) -> dict[Any, list[Any]]:
    """For each value, the levels that it may be: the very one, or else the same number or, with `any_case`, word."""
    exact, written = {level: level for level in levels}, {value for value in values if isinstance(value, str)}
    by_word: dict[str, list[Any]] = {}
    by_number: dict[str, list[Any]] = {}
    for level in levels:
        by_word.setdefault(fold(level), []).append(level)
        if level not in written:  # In a column that has both, '01' and '1' are two categories.
            by_number.setdefault(_unpadded(level), []).append(level)

    def matches(value: Any) -> list[Any]:
        if value in exact:
            return [exact[value]]
        if not isinstance(value, str):
            return by_number.get(_unpadded(value), [])
        if re.fullmatch(r"[0-9]+", fold(value)):
            return by_word.get(fold(value)) or by_number.get(_unpadded(value), [])
        return [level for level in by_word.get(fold(value), []) if any_case or not isinstance(level, str)]

    return {value: matches(value) for value in values}


def _unpadded(value: Any) -> str:
    return re.sub(r"^0+(?=[0-9]+$)", "", fold(value))
