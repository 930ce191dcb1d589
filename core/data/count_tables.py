"""A table of counts to a table with a row for each person."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..errors import InputError, counted, listing
from . import disk, limits
from .numbers import numbers
from .roles import TableOptions
from .table import Table
from .values import TEXT, as_printed, spelled_out

_CAPTION = r"(?:.+ )?(?:sub|grand)?[ -]?totals?\b.*|all(?: .+)?|overall|both(?: sexes)?|everyone|sum|gesamt|summe"


def without_subtotals(table: Table, settings: TableOptions) -> Table:
    """Drop rows with a caption such as Total or All in any column, if they count about as many as the rest, or more."""
    if not (settings.selected and settings.total):
        return table
    total = np.nan_to_num(_counts(table, settings.total, settings))
    is_sum, doubtful = np.zeros((2, len(total)), dtype=bool)
    for _, cells in table.frame.items():
        words = spelled_out(cells).astype(TEXT).str.strip(" :").str.lower()
        if (is_caption := words.str.fullmatch(_CAPTION, na=False).to_numpy(bool)).any() and not is_caption.all():
            is_covering = total[is_caption].sum() >= 0.9 * total[~is_caption].sum()
            is_sum, doubtful = is_sum | (is_caption & is_covering), doubtful | (is_caption & (not is_covering))
    lines, notices, unreadable = table.frame.index, list(table.notices), dict(table.unreadable)
    if is_sum.any():
        unreadable["totals"] = unreadable.get("totals", 0) + int(is_sum.sum())
        notices.append(f"Left out {counted(int(is_sum.sum()))} of totals: row {listing(lines[is_sum], quote=False)}.")
    if (doubtful & ~is_sum).any():
        rows = listing(lines[doubtful & ~is_sum], quote=False)
        notices.append(f"Row {rows} is named like a total, but too small to be one. If it is one, remove it.")
    return replace(table, frame=table.frame[~is_sum], notices=tuple(notices), unreadable=unreadable)


def by_person(table: Table, settings: TableOptions) -> Table:
    """Expand counts to a row for each person. `selected` becomes yes or no, and is blank where either count is."""
    if not (settings.selected and settings.total):
        return table
    selected, total = (_counts(table, name, settings) for name in (settings.selected, settings.total))
    lines = table.frame.index.to_numpy()
    if (over := selected > total).any():
        raise InputError(
            f"'{settings.selected}' is more than '{settings.total}' in row {listing(lines[over], 3, quote=False)}. "
            "The total counts everyone, selected or not: check that the two are not swapped."
        )
    if not np.nansum(total):
        raise InputError(f"'{settings.total}' counts nobody. Choose the column that counts everyone (--total).")
    limits.check_rows(int(np.nansum(total)), settings.held_whole)
    is_known = ~np.isnan(selected + total)
    parts = np.where(
        is_known, [selected, total - selected, 0 * total], np.outer([0, 0, 1], np.nan_to_num(total, nan=1))
    )
    ends = np.cumsum(parts.T.astype(np.int64))
    part = disk.Spool(
        np.searchsorted(ends, np.arange(span.start, span.stop), "right") for span in disk.spans(int(ends[-1]))
    ).array()
    index = pd.Index(disk.mapped(np.repeat(lines, 3).take, part), copy=False)

    def repeated(cells: pd.Series) -> pd.Series:
        coded = pd.Categorical(spelled_out(as_printed(cells)).astype(TEXT))
        expanded = pd.Categorical.from_codes(disk.mapped(coded.codes.take, part), dtype=coded.dtype, validate=False)
        return pd.Series(expanded, index, copy=False)

    columns = {name: table.frame[name].repeat(3) for name in settings.columns}
    columns[settings.selected] = pd.Series(["yes", "no", None] * len(lines), dtype=TEXT)
    frame = pd.DataFrame({name: repeated(cells) for name, cells in columns.items()}, copy=False)
    return replace(table, frame=frame, notices=(*table.notices, *_notices(lines, selected, total, settings)))


def mark_of_counts(table: Table, name: str, settings: TableOptions) -> str | None:
    """A count is never a fraction, so 1.200 has a mark for thousands. None if every count may be written as 12.000."""
    cells = spelled_out(table.column(name)).astype(TEXT).str.strip()
    if settings.decimal or not cells.str.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+", na=False).any():
        return settings.decimal or table.decimal or "point"
    is_padded = cells[cells.str.contains(r"\d", na=False)].str.fullmatch(r"\d+\.000").all()
    return None if is_padded and table.decimal == "point" else "comma"


def _counts(table: Table, name: str, settings: TableOptions) -> np.ndarray:
    """A column as whole numbers."""
    column = table.column(name)
    values = numbers(column, mark_of_counts(table, name, settings) or "point", settings.missing)
    if (bad := (values < 0) | (values % 1 > 0)).any():
        raise InputError(
            f"'{name}' counts people, but has '{column.iloc[bad.argmax()]}' in row {column.index[bad.argmax()]}. "
            "Give whole numbers, and not rates."
        )
    return values


def _notices(lines: np.ndarray, selected: np.ndarray, total: np.ndarray, settings: TableOptions) -> list[str]:
    notices = [
        f"The table's {counted(len(lines))} of counts stand for {int(np.nansum(total)):,} people. "
        "Each person is counted as one row."
    ]
    if (nobody := total == 0).any():
        notices.append(f"'{settings.total}' is 0 in row {listing(lines[nobody], quote=False)}, which adds nobody.")
    if (blank := np.isnan(total)).any():
        rows = listing(lines[blank], quote=False)
        notices.append(f"'{settings.total}' is blank in row {rows}, so an unknown number of people is left out.")
    is_sum = (2 * total == np.nansum(total)) & (2 * selected == np.nansum(selected))
    if is_sum.sum() == 1 and (total > 0).sum() > 2:
        notices.append(f"Row {lines[is_sum][0]} is the sum of all the others. If it is their total, remove it.")
    return notices
