"""What each of two audits is called, and which of them is the earlier."""

import re
from calendar import month_abbr, month_name
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ...data.dates import days, read_dates
from ...data.guess import likely_time
from ...data.table import Table
from ...data.values import texts, words_of
from ...errors import InputError
from ...results.result import select
from ..base import Audited

_MONTHS = {name.lower(): number for names in (month_name, month_abbr) for number, name in enumerate(names) if name}
_PERIOD_WORDS = {"quarter", "month", "period", "year"}
_SAMPLE = 500
AUDIT_DATES = "the audits' dates"
"""The weakest basis of an order: last quarter's table may well be audited after this quarter's."""


@dataclass(frozen=True)
class Order:
    """`basis` says what shows the order, as in "the dates in their rows". It is empty if nothing does."""

    is_reversed: bool = False
    basis: str = ""


def table_name(file: str, sheet: str | None) -> str:
    return f"{file} (sheet {sheet})" if sheet else file


def audit_name(audit: Audited) -> str:
    """The audited file's name, with the workbook's sheet if one was chosen."""
    return table_name(audit.outline.name, audit.settings.sheet)


def periods_of(audit: Audited) -> list[str]:
    """The periods of the audit's time column, in order. With no such column there are none."""
    has_periods = audit.settings.time and "segments" in audit.tables
    return list(select(audit.segments, by=audit.settings.time).segment) if has_periods else []


def _mean_date(names: Collection[str]) -> pd.Timestamp | None:
    """Names without a digit are left out, since "January" may come before or after "December"."""
    with suppress(InputError):
        if len(dates := read_dates([name for name in names if re.search(r"\d", name)], None, "").dropna()):
            return dates.mean().normalize()
    return None


def typical_date(table: Table) -> pd.Timestamp | None:
    """The mean of an evenly spaced sample of the table's dates or period, if it has one that reads in one way."""
    named = (name for name in table.frame if set(words_of(name)) & _PERIOD_WORDS and table.frame[name].nunique() == 1)
    if not (column := next(named, None) or likely_time(table)):
        return None
    cells = table.column(column)
    return _mean_date(list(filter(None, texts(days(cells.iloc[:: max(len(cells) // _SAMPLE, 1)])))))


def _named_period(name: str) -> tuple[int | None, int | None]:
    """The year and the first month of a period such as "2026 Q3", "2026-07" or "July" in a name. Either may be None."""
    text = " ".join(re.findall(r"[qh]\d(?!\d)|[a-z]+?(?=[qh]\d|[^a-z]|$)|\d+", name.lower()))
    if dated := re.search(r"\b((?:19|20)\d\d) ?(0[1-9]|1[0-2])(\d\d)?\b", text):
        return int(dated[1]), int(dated[2])
    starts = _MONTHS | {"q1": 1, "q2": 4, "q3": 7, "q4": 10, "h1": 1, "h2": 7}
    years = {int(year) for year in re.findall(r"\b(?:19|20)\d\d\b", text)}
    months = {starts[word] for word in text.split() if word in starts}
    return years.pop() if len(years) == 1 else None, months.pop() if len(months) == 1 else None


def _months_between(first: str, second: str) -> int:
    """From the period in one name to that in another, or 0 if they do not tell. Q4 may precede or follow Q1."""
    (old_year, old_month), (new_year, new_month) = _named_period(first), _named_period(second)
    months = new_month - old_month if old_month and new_month else 0
    if old_year and new_year:
        return 12 * (new_year - old_year) + months
    return months if abs(months) <= 6 and not (old_year or new_year) else 0


def order_of(
    first: Audited, second: Audited, dates: tuple[pd.Timestamp | None, pd.Timestamp | None] = (None, None)
) -> Order:
    """Whether `second` is in fact the earlier audit, by the first kind of evidence that tells them apart.

    That is their periods, periods in the names of their sheets or files, their tables' `typical_date`s if given as
    `dates`, and last the dates on their reports.
    """
    audits = first, second
    evidence: dict[str, Sequence[Any]] = {
        "their periods": [_mean_date(periods_of(audit)) for audit in audits],
        "their sheets' names": (0, _months_between(*(audit.settings.sheet or "" for audit in audits))),
        "their files' names": (0, _months_between(*(audit.outline.name for audit in audits))),
        "the dates in their rows": dates,
        AUDIT_DATES: [str(audit.report.get("dated", audit.outline.made)) for audit in audits],
    }
    for basis, (old, new) in evidence.items():
        if old is not None and new is not None and old != new:
            return Order(bool(old > new), basis)
    return Order()
