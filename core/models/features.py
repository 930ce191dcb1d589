"""Mixed numeric and categorical columns, blanks and all, to a matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ..data import limits
from ..data.numbers import NotNumbers, numbers
from ..data.privacy import FEWEST_PEOPLE, once_each, round_significant
from ..data.table import Table
from ..data.values import categories
from ..errors import InputError
from ..stats.design import Design
from .options import ModelOptions

MAX_CODES = 20


def typed_columns(table: Table, names: Sequence[str], settings: ModelOptions) -> pd.DataFrame:
    """Each column as floats or as a pandas categorical, with NaN for a blank."""
    return pd.DataFrame({name: _typed(table, name, settings) for name in names}, index=range(len(table.frame)))


def refuse_mostly_numbers(error: NotNumbers, distinct: int) -> None:
    """Many different numbers with a few words among them are a measurement with a fault, and no category."""
    if error.share > 0.8 and distinct > MAX_CODES:
        raise InputError(f"{error} If the column holds categories, say so (--categorical).") from None


def _numbers(column: pd.Series, table: Table, settings: ModelOptions) -> np.ndarray:
    """Parse a column as numbers. A column of words fails on its distinct values, far sooner than on every row."""
    read = partial(numbers, decimal=settings.decimal or table.decimal, missing=settings.missing)
    if (
        isinstance(column.dtype, pd.StringDtype)
        and not (values := column.drop_duplicates()).str.contains("[0-9]").any()
    ):
        read(values)
    return read(column)


def _typed(table: Table, name: str, settings: ModelOptions) -> np.ndarray | pd.Categorical:
    column = table.column(name)
    coded = name in settings.protected and name not in settings.bands and column.nunique() <= MAX_CODES
    # The user's own model was fitted on the codes themselves.
    if name not in settings.categorical and (not coded or settings.model is not None):
        try:
            return _numbers(column, table, settings)
        except NotNumbers as error:
            refuse_mostly_numbers(error, column.nunique())
    values, _ = categories(column, settings.missing)
    if len(values.names) > max(len(column) / 2, 50):
        raise InputError(
            f"The column '{name}' has a new value in most rows, like a name, a date or free text, so it cannot serve "
            "as a category. Leave it out, or give it as the text."
        )
    return pd.Categorical.from_codes(values.codes, list(values.names))


@dataclass(frozen=True)
class ColumnCode:
    """A number is standardised, with a blank at the mean. A category has an indicator for each of `levels`.

    `flag` adds an indicator: of a blank for a number, and of a blank, rare or unseen value for a category.
    """

    name: str
    levels: tuple[str, ...] | None
    mean: float
    scale: float
    flag: bool

    @classmethod
    def fit(cls, column: pd.Series, rarest: int, weight: np.ndarray, person: np.ndarray | None) -> "ColumnCode":
        """Fit the encoding of a column. A level needs at least `rarest` people; `person` is each row's person id."""
        if isinstance(column.dtype, pd.CategoricalDtype):
            sizes = column.value_counts(sort=False)
            common = sizes[once_each(column, person).value_counts(sort=False) >= rarest]
            return cls(
                str(column.name), tuple(common.index), 0.0, 1.0, bool(common.sum() < len(column) or common.empty)
            )
        values = column.to_numpy(float, na_value=np.nan)
        filled = ~np.isnan(values)
        values, design = values[filled], Design(weight[filled])
        centre = design.mean(values)
        mean, scale = np.nan_to_num([centre, np.sqrt(design.mean((values - centre) ** 2))])
        people = len(values if person is None else np.unique(person[filled]))
        if people < FEWEST_PEOPLE < len(filled):  # An export holds these, which would be a few people's own values.
            mean, scale = round_significant([mean, scale], 1)
        varies = (values != values[:1]).any()
        return cls(str(column.name), None, float(mean), float(scale) if varies else 1.0, not filled.all())

    @property
    def width(self) -> int:
        return (1 if self.levels is None else len(self.levels)) + self.flag

    def encode(self, column: pd.Series) -> np.ndarray:
        if self.levels is None:
            values = column.to_numpy(float, na_value=np.nan)
            other = np.isnan(values)
            block = np.where(other, 0, (values - self.mean) / self.scale)[:, None]
        else:
            position = pd.Index(self.levels, dtype=object).get_indexer(column)
            block, other = position[:, None] == np.arange(len(self.levels)), position < 0
        return np.column_stack([block, other]) if self.flag else block


@dataclass(frozen=True)
class FeatureCode:
    columns: tuple[ColumnCode, ...]

    @classmethod
    def fit(
        cls,
        frame: pd.DataFrame,
        rarest: int = FEWEST_PEOPLE,
        weight: np.ndarray | None = None,
        person: np.ndarray | None = None,
    ) -> "FeatureCode":
        weight = np.ones(len(frame)) if weight is None else weight
        code = cls(tuple(ColumnCode.fit(column, rarest, weight, person) for _, column in frame.items()))
        width = sum(column.width for column in code.columns)
        limits.check(width, limits.DIMENSIONS, "feature values", "Leave out the columns with the most categories.")
        return code

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        blocks = [column.encode(frame[column.name]) for column in self.columns]
        return np.hstack([np.empty((len(frame), 0)), *blocks], dtype=np.float32)

    def columns_of(self, name: str) -> slice:
        """The columns of the matrix that come from one feature."""
        position = [column.name for column in self.columns].index(name)
        start = sum(column.width for column in self.columns[:position])
        return slice(start, start + self.columns[position].width)

    def original(self, x: np.ndarray) -> np.ndarray:
        """A matrix of numeric features without blanks, back in the table's units."""
        return np.asarray(x * [column.scale for column in self.columns] + [column.mean for column in self.columns])
