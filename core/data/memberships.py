"""Groups that are written as a list in one cell, or spread over columns of 0 and 1."""

import re
from collections.abc import Collection

import numpy as np

from ..errors import InputError, Notice, counted, listing
from . import disk, limits
from .blanks import EMPTY, TICKS
from .roles import TableOptions
from .table import Table
from .values import (
    BLANK,
    NOT_AVAILABLE,
    TRUTH,
    Capacity,
    Categories,
    are_numbers,
    categories,
    fold,
    named_in,
    natural_order,
    tidy,
)

AND = " + "
_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|(?:c|set)?\((.*)\)")
_QUOTED = re.compile(r"""(["'])((?:\\.|(?!\1).)*)\1""")


def _list_items(name: str) -> tuple[list[str], bool] | None:
    """A list's items, as JSON, Python, NumPy, R or SQL writes them, and whether it can be nothing but a list."""
    if not (whole := _BRACKETED.fullmatch(name)):
        return None
    inner = whole[whole.lastindex or 0]
    if not re.sub(r"[\s,]|None|null", "", _QUOTED.sub("", inner)):
        return [tidy(re.sub(r"""\\(["'/\\])""", r"\1", item)) for _, item in _QUOTED.findall(inner)], True
    items = [tidy(item).strip("\"'") for item in inner.split(",")]
    return (list(map(tidy, inner.split())) if "," not in inner and are_numbers(inner.split()) else items), False


def _are_sets(lists: dict[str, tuple[list[str], bool]], is_all: bool) -> bool:
    """Whether the lists are unordered, unlike a band [18, 25], a vector [0, 1, 0] or a pair ('Black', 'White')."""
    lengths, are_tuples = {len(items) for items, _ in lists.values()}, all(name.startswith("(") for name in lists)
    is_sure = any(sure for _, sure in lists.values())
    if len(lengths) == 1 and (are_tuples or (is_all and all(are_numbers(items) for items, _ in lists.values()))):
        return False
    return is_sure or (is_all and not are_tuples and max(lengths) > 1)


def as_sets(groups: Categories, name: str, notices: list[str], missing: Collection[str] = ()) -> Categories:
    """Each list is one group, whatever its order. An empty list is not known."""
    lists = {group: parsed for group in groups.names if (parsed := _list_items(group))}
    if not lists or not _are_sets(lists, len(lists) == len(groups.names)):
        return groups
    absent = BLANK | named_in(name, missing)
    spelled = {fold(group): group for group in groups.names if group not in lists}
    new: list[str | None] = []
    for group in groups.names:
        items = lists[group][0] if group in lists else [group]
        members = {spelled.setdefault(fold(item), item) for item in items if fold(item) not in absent}
        new.append(AND.join(sorted(members, key=natural_order)) or None)
    empty = sum(size for size, group in zip(groups.sizes.tolist(), new, strict=True) if group is None)
    notices.append(
        f"'{name}' holds lists. Each set of values is one group, in whatever order it is written."
        + (f" An empty list is not known ({counted(empty)})." if empty else "")
    )
    return groups.renamed(new)


def _ticked(table: Table, column: str, settings: TableOptions) -> np.ndarray:
    remedy = "Each column of a one-hot attribute holds 0 and 1, or yes and no."
    capacity = Capacity(2, f"values in '{column}'", (remedy, remedy))
    cells = categories(table.column(column), {*settings.missing, *EMPTY, *NOT_AVAILABLE}, capacity)[0]
    if invalid := [value for value in cells.names if fold(value) not in {*TRUTH, *TICKS, fold(column)}]:
        raise InputError(f"The column '{column}' has {listing(invalid)}. {remedy} Correct it, or name it (--missing).")
    return disk.mapped(np.array([*(TRUTH.get(fold(value)) != "0" for value in cells.names), False]).take, cells.codes)


def one_hot(table: Table, name: str, settings: TableOptions, notices: list[str]) -> Categories:
    """A group for each column, and one for each set of columns that some row has together."""
    codes: np.ndarray = np.broadcast_to(0, len(table.frame))
    sets: list[tuple[str, ...]] = [()]
    for column in settings.one_hot[name]:
        codes = disk.mapped(lambda code, is_set: 2 * code + is_set, codes, _ticked(table, column, settings))
        sets = [members for earlier in sets for members in (earlier, (*earlier, column))]
        occurring = Categories(codes, ("",) * len(sets)).sizes > 0
        codes = disk.mapped((np.cumsum(occurring) - 1).take, codes)
        sets = [members for members, occurs in zip(sets, occurring, strict=True) if occurs]
        limits.check(len(sets) - 1, limits.GROUPS, f"groups in '{name}'", "Give fewer columns (--one-hot).")
    names = [AND.join(members) for members in sets]
    sizes = dict(zip(sets, Categories(codes, tuple(names)).sizes.tolist(), strict=True))
    if several := [members for members in sets if len(members) > 1]:
        notices.append(
            f"In '{name}', more than one column is set in {counted(sum(map(sizes.__getitem__, several)))}. "
            f"Each combination is a group: {listing(map(AND.join, several), 3)}."
        )
    if none := sizes.get(()):
        text = f"No column of '{name}' is set in {counted(none)}, so their group is not known."
        notices.append(Notice(f"{text} If they are one group, give it a column too.", "one_hot"))
    return Categories(codes, tuple(names)).renamed([label or None for label in names])
