"""Groups that are written as a list in one cell, or spread over columns of 0 and 1."""

import re

import numpy as np

from ..errors import InputError, Notice, counted, listing
from . import disk, limits
from .blanks import EMPTY, TICKS
from .roles import TableOptions
from .table import Table
from .values import TRUTH, Categories, are_numbers, categories, fold, natural_order, refuse_crowded, tidy

AND = " + "
_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|(?:c|set)?\((.*)\)")
_QUOTED = re.compile(r"""(["'])((?:\\.|(?!\1).)*)\1""")


def _items(name: str) -> tuple[list[str], bool] | None:
    """A list's items, as JSON, Python, NumPy, R or SQL writes them, and whether it can be nothing but a list."""
    if not (whole := _BRACKETED.fullmatch(name)):
        return None
    inner = whole[whole.lastindex or 0]
    if not re.sub(r"[\s,]|None|null", "", _QUOTED.sub("", inner)):
        return [tidy(re.sub(r"""\\(["'/\\])""", r"\1", item)) for _, item in _QUOTED.findall(inner)], True
    items = [tidy(own).strip("\"'") for own in inner.split(",")]
    return (inner.split() if are_numbers(inner.split()) else items), False


def _is_band(items: list[str]) -> bool:
    return len(items) == 2 and are_numbers(items) and natural_order(items[0]) < natural_order(items[1])


def as_sets(groups: Categories, name: str, notices: list[str]) -> Categories:
    """Each list is one group, whatever its order. An empty list is not known."""
    lists = {own: found for own in groups.names if (found := _items(own))}
    is_sure = any(sure for _, sure in lists.values())
    is_plain = len(lists) == len(groups.names) and not any(own.startswith("(") for own in lists)
    has_several = any(len(items) > 1 for items, _ in lists.values())
    if not (is_sure or (is_plain and has_several and not all(_is_band(items) for items, _ in lists.values()))):
        return groups
    spelled = {fold(own): own for own in groups.names if own not in lists}
    new: list[str | None] = []
    for own in groups.names:
        members = {spelled.setdefault(fold(item), item) for item in (lists[own][0] if own in lists else [own]) if item}
        new.append(AND.join(sorted(members, key=natural_order)) or None)
    empty = sum(size for size, own in zip(groups.sizes.tolist(), new, strict=True) if own is None)
    notices.append(
        f"'{name}' holds lists. Each set of values is one group, in whatever order it is written."
        + f" An empty list is not known ({counted(empty)})." * bool(empty)
    )
    return groups.renamed(new)


def _ticked(table: Table, column: str, settings: TableOptions) -> np.ndarray:
    remedy = "Each column of a one-hot attribute holds 0 and 1, or yes and no."
    refuse_crowded(table.column(column), 2, f"values in '{column}'", (remedy, remedy))
    cells = categories(table.column(column), {*settings.missing, *EMPTY})[0]
    if odd := [own for own in cells.names if fold(own) not in {*TRUTH, *TICKS, fold(column)}]:
        raise InputError(f"The column '{column}' has {listing(odd)}. {remedy} Correct it, or name it (--missing).")
    return disk.mapped(np.array([*(TRUTH.get(fold(own)) != "0" for own in cells.names), False]).take, cells.codes)


def one_hot(table: Table, name: str, settings: TableOptions, notices: list[str]) -> Categories:
    """A group for each column, and one for each set of columns that some row has together."""
    codes: np.ndarray = np.broadcast_to(0, len(table.frame))
    sets: list[tuple[str, ...]] = [()]
    for column in settings.one_hot[name]:
        codes = disk.mapped(lambda own, is_set: 2 * own + is_set, codes, _ticked(table, column, settings))
        sets = [own for held in sets for own in (held, (*held, column))]
        is_found = Categories(codes, ("",) * len(sets)).sizes > 0
        codes = disk.mapped((np.cumsum(is_found) - 1).take, codes)
        sets = [own for own, found in zip(sets, is_found, strict=True) if found]
        limits.check(len(sets) - 1, limits.GROUPS, f"groups in '{name}'", "Give fewer columns (--one-hot).")
    names = [AND.join(own) for own in sets]
    sizes = dict(zip(sets, Categories(codes, tuple(names)).sizes.tolist(), strict=True))
    if several := [own for own in sets if len(own) > 1]:
        notices.append(
            f"In '{name}', more than one column is set in {counted(sum(map(sizes.__getitem__, several)))}. "
            f"Each combination is a group: {listing(map(AND.join, several), 3)}."
        )
    if none := sizes.get(()):
        text = f"No column of '{name}' is set in {counted(none)}, so their group is not known."
        notices.append(Notice(f"{text} If they are one group, give it a column too.", "one_hot"))
    return Categories(codes, tuple(names)).renamed([own or None for own in names])
