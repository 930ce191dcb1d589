"""Protected columns to groups: spellings, bands, merges, intersections and reference groups."""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pandas as pd

from ..errors import InputError, Notice, listing
from . import disk, limits
from .blanks import with_blanks
from .memberships import as_sets, one_hot
from .numbers import numbers
from .roles import TableOptions
from .table import Table, matching
from .values import BLANK, NOT_AVAILABLE, Capacity, Categories, are_numbers, categories, fold, spelling_notices, tidy
from .withheld import is_unknown_group, is_withheld

JOINER = " & "
_UNKNOWN_LOOKING = re.compile(r"\b(?:unknown|unk|not known|(?:don'?t|do not) know|missing|not applicable)\b|^none$")
_MANY_GROUPS = 20


def read_attribute(table: Table, name: str, settings: TableOptions, notices: list[str]) -> Categories:
    merges = settings.merge.get(name, {})
    remedies = "Choose a column of groups, or merge some.", f"Cut it into bands (--bands {name}=25,45)."
    if settings.bands.get(name):
        values = numbers(table.column(name), settings.decimal or table.decimal, settings.missing, printed=True)
        groups = _merged(banded(values, settings.bands[name]), name, merges)
        if empty := [band for band, size in zip(groups.names, groups.sizes, strict=True) if not size]:
            notices.append(f"In '{name}', no row falls in {listing(empty)}.")
        limits.check(len(groups.names), limits.GROUPS, f"bands in '{name}'", "Give fewer cut points.")
        return groups
    capacity = Capacity(limits.GROUPS, f"groups in '{name}'", remedies)
    groups = _merged(written_groups(table, name, settings, notices, capacity), name, merges)
    _check_variety(groups, name, remedies, settings.frequency_weights, notices)
    groups = groups if table.is_literal else _without_unknown(groups, name, settings, notices)
    named = set(map(fold, merges.values()))
    if doubtful := [
        group
        for group in groups.names
        if fold(group) in NOT_AVAILABLE
        or _UNKNOWN_LOOKING.search(fold(group).replace("_", " "))
        or (is_withheld(group) and fold(group) not in named)
    ]:
        remedy = "If it means 'not known', name it as a missing value."
        notices.append(Notice(f"In '{name}', {listing(doubtful)} counts as a group. {remedy}", "missing"))
    for alike in _lookalikes(groups.names)[:10]:
        text = f"In '{name}', {listing(alike)} count as separate groups."
        notices.append(Notice(f"{text} If they are one, merge them.", "merge"))
    return groups


def written_groups(
    table: Table, name: str, settings: TableOptions, notices: list[str], capacity: Capacity | None = None
) -> Categories:
    """The groups in the table's own words, before any is merged."""
    if name in settings.one_hot:
        return one_hot(table, name, settings, notices)
    groups, merged = categories(table.column(name), settings.missing, capacity)
    notices += spelling_notices(name, merged, "group")
    if table.is_literal:
        return groups
    return as_sets(with_blanks(table, name, groups, settings, notices), name, notices, settings.missing)


def _without_unknown(groups: Categories, name: str, settings: TableOptions, notices: list[str]) -> Categories:
    """Without "Unknown" and refusals to answer, unless the user has named one as real, as a merge or as a reference."""
    named = [*settings.not_missing, *settings.merge.get(name, {}).values(), *settings.reference]
    unknown = [group for group in groups.names if is_unknown_group(group, name, named)]
    if not unknown:
        return groups
    kept = [group for group in groups.names if group not in unknown]
    text = f"In '{name}', {listing(unknown)} was read as not known."
    remedy = "To audit it as a group, name it as a real value."
    if len(kept) < 2:
        left = f"only one group, {listing(kept)}" if kept else "no group"
        raise InputError(Notice(f"{text} That leaves {left}, and an audit compares groups. {remedy}", "not_missing"))
    notices.append(Notice(f"{text} {remedy}", "not_missing"))
    return groups.renamed(groups.names, kept)


def banded(values: np.ndarray, cuts: tuple[float, ...]) -> Categories:
    edges = [f"{cut:.15g}" for cut in cuts]
    names = (f"under {edges[0]}", *(f"{low} to under {high}" for low, high in pairwise(edges)), f"{edges[-1]} and over")
    return Categories(disk.mapped(lambda part: np.where(np.isnan(part), -1, np.digitize(part, cuts)), values), names)


def _merged(groups: Categories, name: str, merges: Mapping[str, str]) -> Categories:
    if not merges:
        return groups
    new: list[str | None] = list(groups.names)
    spelled = {fold(group): group for group in groups.names}
    for old in merges:
        if (position := groups.find(old)) is None:
            raise InputError(
                f"There is no group '{old}' in '{name}' to merge. Choose from {listing(groups.names, 30)}."
            )
        into = merged_name(old, name, merges)
        new[position] = None if fold(into) in BLANK else spelled.setdefault(fold(into), tidy(into))
    return groups.renamed(new, list(dict.fromkeys(group for group in new if group is not None)))


def merged_name(group: str, column: str, merges: Mapping[str, str]) -> str:
    """The name that a group ends with, when one merge may lead to another."""
    onward, into = {fold(old): new for old, new in merges.items()}, group
    passed: set[str] = set()
    while fold(into) in onward and not (passed and fold(onward[fold(into)]) == fold(into)):
        if fold(into) in passed:
            raise InputError(f"The merges in '{column}' lead from '{group}' in a circle. Remove one of them.")
        passed.add(fold(into))
        into = onward[fold(into)]
    return into


def _check_variety(groups: Categories, name: str, remedies: tuple[str, str], tallied: bool, notices: list[str]) -> None:
    """Refuse a column with a new value in nearly every row, unless the table is `tallied` (its rows are counts)."""
    count, rows = len(groups.names), int(groups.sizes.sum())
    numeric = are_numbers(groups.names)
    remedy = remedies[numeric]
    if not tallied and count > 2 and (count == rows or (count > _MANY_GROUPS and count > rows / 2)):
        hint = " If each row holds counts, name their columns (--selected and --total)."
        raise InputError(
            f"The protected column '{name}' has a new value in {'every' if count == rows else 'nearly every'} row "
            f"({count:,} values in {rows:,} rows), so there are no groups to compare. {remedy}"
            + (hint if count <= _MANY_GROUPS else "")
        )
    limits.check(count, limits.GROUPS, f"groups in '{name}'", remedy)
    if numeric and count > _MANY_GROUPS:
        notices.append(Notice(f"Each of the {count} numbers in '{name}' counts as a group. Bands give fewer.", "bands"))


def _lookalikes(names: tuple[str, ...]) -> list[list[str]]:
    """Names that differ only in punctuation, leading zeros or order, or where one is the other's initial."""
    by_key = defaultdict(list)
    for name in names:
        by_key[re.sub(r"(?<=[^\W\d])[\s_./-]+(?=\w)|\.$|^0+(?=\d)", "", fold(name))].append(name)
        if len(parts := sorted(re.split(r"\s*[;,|/+]\s*", fold(name)))) > 1 and not are_numbers(parts):
            by_key["\n".join(parts)].append(name)
    alike = [list(variants) for variants in dict.fromkeys(map(tuple, by_key.values())) if len(variants) > 1]
    for initial in (name for name in names if len(name) == 1 and name.isalpha()):
        longer = [name for name in names if len(name) > 2 and name.isalpha() and fold(name).startswith(fold(initial))]
        if len(longer) == 1:
            alike.append([initial, *longer])
    return alike


def intersection(attributes: Mapping[str, Categories], notices: list[str]) -> Categories:
    """The combinations that occur. A row's combination is known only when each of its parts is."""
    name = JOINER.join(attributes)
    parts = list(attributes.values())
    joint = parts[0].codes
    combinations: list[tuple[str, ...]] = [(group,) for group in parts[0].names]
    for part in parts[1:]:
        joint, pairs = _pair_codes(joint, part)
        combinations = [(*combinations[first], part.names[second]) for first, second in pairs]
    limits.check(
        len(combinations), limits.GROUPS, f"groups in '{name}'", "Merge some, or audit the columns one at a time."
    )
    names = tuple(map(JOINER.join, combinations))
    if len(set(names)) < len(names):
        raise InputError(f"Two combinations of '{name}' would have one name. Rename the groups with '&' (--merge).")
    possible = int(np.prod([len(part.names) for part in parts], dtype=float))
    if possible > len(names):
        notices.append(f"No row falls in {possible - len(names):,} of the {possible:,} combinations of '{name}'.")
    return Categories(joint, names)


def _pair_codes(first: np.ndarray, second: Categories) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """For each row a position among the pairs of codes that occur, and those pairs, in order."""
    count = len(second.names)
    keys = disk.mapped(lambda a, b: np.where((a >= 0) & (b >= 0), a * count + b, -1), first, second.codes)
    occurring = np.unique(np.concatenate([[-1], *(pd.unique(part) for (part,) in disk.blocks(keys))]))
    positions = disk.mapped(lambda part: np.asarray(np.searchsorted(occurring, part)) - 1, keys)
    return positions, [divmod(key, count) for key in occurring[1:].tolist()]


def references(attributes: Mapping[str, Categories], settings: TableOptions) -> dict[str, int]:
    """The reference group of each attribute that has one. An intersection inherits those of its parts."""
    chosen: dict[str, int] = {}
    for given in settings.reference:
        matches = {}
        for name, groups in attributes.items():
            signs = (sign.start() for sign in re.finditer("=", given))
            group = next((given[at + 1 :] for at in signs if name in matching(given[:at], attributes)), given)
            if (position := groups.find(group)) is not None:
                matches[name] = position
        if not matches:
            offered = [group for name in settings.protected for group in attributes[name].names]
            raise InputError(
                f"There is no group '{given}' to use as the reference. Choose from {listing(offered, 30)}."
            )
        if len(matches) > 1:
            raise InputError(
                f"The reference '{given}' is a group of {listing(matches)}. Say which: '{next(iter(matches))}={given}'."
            )
        if repeated := matches.keys() & chosen.keys():
            raise InputError(f"{listing(repeated)} has two reference groups. Give it one.")
        chosen |= matches
    joint = JOINER.join(settings.protected)
    if joint in attributes and joint not in chosen and all(name in chosen for name in settings.protected):
        position = attributes[joint].find(
            JOINER.join(attributes[name].names[chosen[name]] for name in settings.protected)
        )
        if position is not None:
            chosen[joint] = position
    return chosen
