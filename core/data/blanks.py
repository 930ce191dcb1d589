"""Columns in which a blank may be an answer: ticks, where only one value is ever written."""

from collections.abc import Collection

import numpy as np

from ..errors import InputError, Notice, counted, listing
from . import disk
from .roles import TableOptions
from .table import Table
from .values import NOT_AVAILABLE, OPPOSITES, TRUTH, Categories, categories, distinct, fold

EMPTY = NOT_AVAILABLE | {"", "none"}
TICKS = frozenset("x✓✔☑✅√*")
_COUNTS_AS = "A blank counts as"


def _truth(name: str) -> str:
    return "1" if fold(name).rstrip("\ufe0f") in TICKS else TRUTH.get(fold(name), fold(name))


def _blank_rows(table: Table, name: str) -> np.ndarray:
    """Not those with '?' or another word for 'not known': someone wrote that."""
    cells = distinct(table.column(name))
    return disk.mapped(np.array([*(fold(own) in EMPTY for own in cells.names), True]).take, cells.codes)


def _written(found: Categories) -> Categories:
    return found.renamed([None if fold(own) in EMPTY else own for own in found.names])


def _is_tick(names: Collection[str], positives: Collection[str]) -> bool:
    return len(set(map(_truth, names))) == 1 or (bool(names) and set(map(fold, names)) <= set(map(fold, positives)))


def _is_doubtful(found: Categories, blanks: int) -> bool:
    """A few noes may be written where most are left blank."""
    return 0 < len(found.names) <= 5 and blanks > found.sizes.min() and blanks > 0.1 * len(found.codes)


def has_open_blanks(table: Table, name: str, is_decision: bool, positives: Collection[str] = ()) -> bool:
    """Whether the setting `blank` would apply to this column."""
    found, blanks = _written(categories(table.column(name))[0]), int(_blank_rows(table, name).sum())
    return bool(blanks) and (_is_tick(found.names, positives) or (is_decision and _is_doubtful(found, blanks)))


def with_blanks(
    table: Table,
    name: str,
    found: Categories,
    settings: TableOptions,
    notices: list[str],
    beside: Collection[str] = (),
) -> Categories:
    """`found`, with the blanks as the user means them. `beside` has the classes that other columns show."""
    names = [own for own in found.names if fold(own) not in EMPTY]
    is_decision = name in (settings.prediction, settings.challenger)
    is_tick = _is_tick(names, () if name in settings.protected else settings.positives)
    if table.is_literal or not (is_tick or is_decision):
        return found
    blank = _blank_rows(table, name)
    if not (count := int(blank.sum())) or not (is_tick or _is_doubtful(found, count)):
        return found
    if settings.blank is None and is_tick:
        only = "only one group," if name in settings.protected else "only"
        raise InputError(
            f"The column '{name}' has {only} {listing(names)}, and is blank in {counted(count)}. Does a blank mean "
            f"{'yes' if _truth(names[0]) == '0' else 'no'}, or that it is not known? Say which (--blank)."
        )
    if settings.blank is None:
        notices.append(Notice(f"'{name}' is often blank. If a blank means no, and not 'not known', say so.", "blank"))
        return found
    if settings.blank == "unknown":
        notices.append(f"{_COUNTS_AS} not known in '{name}'.")
        return found
    found = _written(found)
    if is_tick and _truth(names[0]) == "1" and set(map(fold, names)) - TRUTH.keys():
        word = next((own for own in names if fold(own) in map(fold, settings.positives)), "yes")
        found = found.renamed([word] * len(found.names))
    meant = _meant(found.names, name, settings, beside)
    notices.append(f"{_COUNTS_AS} '{meant}' in '{name}' ({counted(count)}).")
    codes = disk.mapped(lambda own, is_blank: np.where(is_blank, len(found.names), own), found.codes, blank)
    return Categories(codes, (*found.names, meant)).renamed([*found.names, meant])


def _meant(names: tuple[str, ...], column: str, settings: TableOptions, beside: Collection[str]) -> str:
    """The class of a blank, spelled as this column or another spells it."""
    if all(fold(own) in TRUTH for own in names):
        yes, no = next(pair for pair in OPPOSITES.items() if fold(names[0]) in pair)
        wanted = yes if settings.blank == "yes" else no
        spelled = wanted.upper() if names[0].isupper() else wanted.title() if names[0].istitle() else wanted
        return next((own for own in names if _truth(own) == TRUTH[wanted]), spelled)
    if settings.blank == "yes" and len(names) > 1:
        raise InputError(f"A blank cannot mean yes beside {listing(names)} in '{column}'. Write its class there.")
    others = {fold(own): own for own in beside if fold(own) not in set(map(fold, names))}
    if len(others) == 1 and set(map(fold, names)) <= set(map(fold, beside)):
        return others.popitem()[1]
    return f"not {names[0]}" if len(names) == 1 else "left blank"


def implied_positive(classes: Collection[str], settings: TableOptions) -> str | None:
    """Where a blank means no, the one word that is written means yes."""
    for word in classes if len(set(classes)) == 2 else ():
        if f"not {word}" in classes and settings.blank in ("no", "yes"):
            return word if settings.blank == "no" else f"not {word}"
    return None


def unused_blank(settings: TableOptions, notices: list[str]) -> list[str]:
    if settings.blank is None or settings.challenger or any(own.startswith(_COUNTS_AS) for own in notices):
        return []
    return [Notice("What a blank means had no effect: no decision, outcome or group is a tick.", "blank")]
