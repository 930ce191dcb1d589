"""Cells to dates, in any ordinary spelling, and dates to periods."""

import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from ..errors import InputError, listing
from .values import NOT_AVAILABLE, TEXT, Categories, are_numbers, categories, fold, natural_order, spelled_out

_TIME = r"(?:,?\s+(?:at\s+)?|T)\d{1,2}:\d\d.*?( (?:19|20)\d\d)?$"
_SHORT = r"^(?:[A-Za-z]+,? )?(\d{1,2})([./ -])\s?(\d{1,2})\2\s?(\d{4}|\d\d)$"
_YEAR, _MONTH = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])"
_GRAINS = {"Y": "%Y", "Q": "%Y Q%q", "M": "%Y-%m", "W": "week to %Y-%m-%d", "D": "%Y-%m-%d"}
_RESPELLED = {  # To the first day of the period, as pandas reads it.
    rf"^(?:fy ?)?({_YEAR})[ /-]?q([1-4])$": r"\1Q\2",
    rf"^q([1-4])[ /-]*(?:fy ?)?({_YEAR})$": r"\2Q\1",
    rf"^h1[ /-]*({_YEAR})$|^({_YEAR})[ /-]?h1$": r"\1\2-01",
    rf"^h2[ /-]*({_YEAR})$|^({_YEAR})[ /-]?h2$": r"\1\2-07",
    rf"^({_YEAR})[m.]?({_MONTH})$": r"\1-\2",
    rf"^(\d\d?)[./-]({_YEAR})$": r"\2-\1",
    r"^([a-z]{3,9})[ '-]+(\d\d)$": r"\1 20\2",
}
_EPOCHS = {r"1\d{9}": ("s", "unix"), r"1\d{12}": ("ms", "unix"), r"[3-5]\d{4}": ("D", "1899-12-30")}
"""Unix time, and a spreadsheet's count of days."""
_MOST_AS_WRITTEN, _FEWEST_PERIODS, _MOST_NUMBERED = 24, 4, 120
_YEARS_AHEAD, _LAST_CENTURY = 10, 60


class OrderNeeded(InputError):
    """The dates can be read in more than one order. `example` is one of them."""

    def __init__(self, column: object, example: str) -> None:
        super().__init__(
            f"The dates in '{column}', such as '{example}', can be read in two ways. "
            "Which comes first: the day, the month or the year (--date-order)?"
        )
        self.example = example


@dataclass(frozen=True, eq=False)
class Periods(Categories):
    """In order of time. `places` counts the periods from the first, with any that have no rows."""

    places: tuple[int, ...] = ()

    def take(self, rows: np.ndarray) -> "Periods":
        part = super().take(rows)
        return Periods(part.codes, part.names, tuple(self.places[self.names.index(name)] for name in part.names))


def days(column: pd.Series) -> pd.Series:
    """Without the time of day. A moment belongs to the day that is written, in its own zone."""
    if column.dtype.kind == "M":
        return column.dt.tz_localize(None).dt.normalize()
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, names = pd.factorize(days(pd.Series(column.cat.categories)))
        if names.equals(column.cat.categories):
            return column
        return pd.Series(pd.Categorical.from_codes(np.r_[codes, -1][column.array.codes], names), name=column.name)
    cells = spelled_out(column).astype(TEXT).str.strip()
    for pattern, (unit, origin) in _EPOCHS.items():
        if (counted := cells.str.fullmatch(rf"{pattern}(?:\.\d+)?")).any():
            moments = pd.to_datetime(cells[counted].astype(float), unit=unit, origin=origin)
            cells[counted] = moments.dt.strftime("%Y-%m-%d")
    return cells.str.replace(_TIME, r"\1", regex=True)


def read_dates(names: Collection[str], order: str | None, column: object) -> pd.Series:
    """Each spelling as a date, or NaT. Only 03/04/2026 and its like need an `order`, and one of them may show it."""
    written = pd.Series(list(names), dtype=TEXT).str.replace(_TIME, r"\1", regex=True)
    cells, parts = written.str.lower(), written.str.extract(_SHORT).dropna()
    if len(parts) and _has_year_first(parts, order, column, written):
        cells[parts.index] = "20" + parts[0] + "-" + parts[2] + "-" + parts[3]
    elif len(parts):
        first, second = parts[0].astype(int), parts[2].astype(int)
        shown = {"day": written[first.index[first > 12]], "month": written[second.index[second > 12]]}
        if len(orders := {name for name, proof in shown.items() if len(proof)} | ({order} if order else set())) > 1:
            seen = " and ".join(
                f"'{proof.iloc[0]}' has the {name} first" for name, proof in shown.items() if len(proof)
            )
            raise InputError(f"In '{column}', {seen}, which does not fit the rest. Use one order (--date-order).")
        if not orders and (first != second).any():
            raise OrderNeeded(column, written[(first != second).idxmax()])
        day, month = (parts[0], parts[2]) if orders == {"day"} else (parts[2], parts[0])
        cells[parts.index] = month + "/" + day + "/" + parts[3]
    if cells.str.fullmatch(rf"{_YEAR}\.0\d").any():  # As a number, October loses its 0.
        cells = cells.mask(cells.str.fullmatch(rf"{_YEAR}\.1"), cells + "0")
    for spelling, plain in _RESPELLED.items():
        cells = cells.astype(object).str.replace(spelling, plain, regex=True).astype(TEXT)
    cells = cells.where(~cells.str.fullmatch(r"[a-z]{3,9}\.?"), cells + " 2000")  # A month with no year.
    has_year = cells.str.contains(r"\d{4}|\d[/ -]\w+[/ -]\d\d$")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        dates = pd.to_datetime(cells.where(has_year), format="mixed", errors="coerce", utc=True).dt.tz_localize(None)
    year, has_century = date.today().year, written.str.contains(r"\d{4}").to_numpy(bool)
    for is_wrong, step in ((dates.dt.year > year, -100), (dates.dt.year <= year - 100, 100)):
        dates = dates.mask(is_wrong & ~has_century, dates + pd.DateOffset(years=step))
    return dates.where(dates.dt.year.between(1900, 2200))


def check_centuries(names: pd.Series, dates: pd.Series) -> None:
    """A year of two digits is read as past. Refuse those that would lie as close to the others if they were to come.

    Refuse too what would be put in the order of its numbers, though it may be 99 before 00, or 650315 before 150315.
    """
    years, remedy = dates.dt.year.dropna(), "Write its years with four digits."
    may_be_coming = (years + 100 <= date.today().year + _YEARS_AHEAD) & ~names[years.index].str.contains(r"\d{4}")
    if may_be_coming.any() and np.ptp(years + 100 * may_be_coming) <= np.ptp(years):
        year = int(years[first := may_be_coming.idxmax()])
        raise InputError(f"In '{names.name}', '{names[first]}' may be in {year} or in {year + 100}. {remedy}")
    short = names.str.extract(r"^\D*(\d\d?)\D*$")[0].astype(float).sort_values()
    wraps = short.notna().all() and short.max() > _LAST_CENTURY and short.diff().max() > 100 - np.ptp(short)
    if wraps or (len(names) and names.str.fullmatch(r"\d{6}").all() and not names.str.match(_YEAR).all()):
        raise InputError(f"'{names.name}' has {listing(names, 3)}, whose centuries are not known. {remedy}")


def dated_cells(column: pd.Series, missing: Collection[str]) -> Categories:
    return categories(days(column), {*missing, *NOT_AVAILABLE, "none", "nat"})[0]


def _has_year_first(parts: pd.DataFrame, order: str | None, column: object, written: pd.Series) -> bool:
    """Whether the year comes first. Asks if a date such as 25-03-31 could have it so, and then spans fewer years."""
    first, second, last = (parts[position].astype(int) for position in (0, 2, 3))
    could_be = (parts[0].str.len() == 2).all() and second.max() <= 12 and last.between(1, 31).all()
    if order == "year" and not could_be:
        raise InputError(f"The dates in '{column}' do not all have the year first. Use one order (--date-order).")
    if order is None and could_be and np.ptp(first) < np.ptp(last):
        raise OrderNeeded(column, written[parts.index[0]])
    return order == "year"


def periods(column: pd.Series, order: str | None, missing: Collection[str] = ()) -> Periods:
    """Dates to periods. A few values are each a period; more go by the longest grain that gives at least four."""
    cells = dated_cells(column, missing)
    dates = read_dates(cells.names, order, column.name)
    if not cells.names:
        raise InputError(f"The column '{column.name}' is blank in every row. Choose another for the time.")
    if dates.isna().any():
        return _numbered(
            cells, column.name, [name for name, day in zip(cells.names, dates, strict=True) if day is pd.NaT]
        )
    counts = {grain: dates.dt.to_period(grain).nunique() for grain in _GRAINS}
    wanted = counts["D"] if counts["D"] <= _MOST_AS_WRITTEN else _FEWEST_PERIODS
    grain = next(grain for grain, count in counts.items() if count >= wanted)
    grain = "D" if grain == "W" and wanted == counts["D"] else grain
    date_periods = dates.dt.to_period(grain)
    names = date_periods.dt.strftime(_GRAINS[grain])
    if date_periods.is_unique and not any(map(_has_day, cells.names)):
        names = pd.Series(cells.names)  # They name periods already, in the user's words.
    places = date_periods.astype("int64").groupby(names.to_numpy()).first().sort_values()
    named = cells.renamed(list(names), list(places.index))
    return Periods(named.codes, named.names, tuple((places - places.min()).tolist()))


def _has_day(name: str) -> bool:
    return len(re.findall(r"\d+|[^\W\d]{3,}", name)) > 2 or bool(re.fullmatch(r"\d{8}", name))


def _numbered(cells: Categories, column: object, undated: list[str]) -> Periods:
    """Week 1, week 2 and so on: one pattern of words, with numbers that give the order."""
    patterns = {re.sub(r"\d+", "0", fold(name)) for name in cells.names}
    is_numbered = are_numbers(cells.names) or (len(patterns) == 1 and "0" in patterns.pop())
    if not is_numbered or any(map(_has_day, undated)) or len(cells.names) > _MOST_NUMBERED:
        raise InputError(
            f"The column '{column}' has {listing(undated, 3)}, which cannot be read as a date or a period. Write dates "
            "as 2026-03-31, name such a value as missing (--missing), or give the column as the segment."
        )
    has_year = all(re.search(_YEAR, name) for name in cells.names)
    order = sorted(cells.names, key=lambda name: (re.findall(_YEAR, name) if has_year else [], natural_order(name)))
    return Periods(cells.renamed(cells.names, order).codes, tuple(order), tuple(range(len(order))))
