"""A third outcome, such as Withdrawn, that the user keeps and counts as not selected."""

from dataclasses import replace

from ..errors import CAVEAT, InputError, Notice, listing
from .classes import is_undecided
from .numbers import numbers_among
from .roles import TableOptions
from .sentinels import is_conventional
from .values import TRUTH, Categories, fold


def kept_values(column: Categories, name: str, settings: TableOptions) -> list[str]:
    """The values that `not_missing` names, and that are not positive. A number may be meant for another column."""
    named, positives = set(map(fold, settings.not_missing)), set(map(fold, settings.positives))
    return [
        value
        for value in column.names
        if fold(value) not in positives
        and (fold(f"{name}={value}") in named or (fold(value) in named and is_undecided(value)))
    ]


def with_those_as_no(
    columns: dict[str, Categories], named: dict[str, str | None], settings: TableOptions, notices: list[str]
) -> tuple[dict[str, Categories], TableOptions, bool]:
    """The columns, the settings with any positive class that they imply, and whether all other classes are now one.

    Beside yes and no, such a value joins the one that is not positive. Beside other words it keeps its name.
    """
    columns, is_joined = dict(columns), False
    for role, column in columns.items():
        if not (kept := kept_values(column, str(named[role]), settings)):
            continue
        odd = [value for value in kept if is_undecided(value) or _is_code(value)]
        rest = [value for value in column.names if value not in odd]
        sides = {TRUTH.get(fold(value)): value for value in rest}
        is_yes_or_no = len(rest) == 2 and sides.keys() == {"0", "1"}
        if not settings.positives:
            if is_yes_or_no and sides["1"] not in kept:
                settings = replace(settings, positive=sides["1"])
            elif len(odd) < len(kept) or (len(rest) <= 2 and any(map(is_undecided, odd))):
                raise which_positive(rest)
            else:
                continue  # Each of several classes is taken in turn, and this is one of them.
        noes = [value for side, value in sides.items() if side not in map(TRUTH.get, map(fold, settings.positives))]
        if is_yes_or_no and len(noes) == 1:
            columns[role] = column.renamed([noes[0] if value in odd else value for value in column.names])
        else:
            is_joined = True
        if odd:
            positives = listing(settings.positives)
            text = f"Rows with {listing(odd)} in '{named[role]}' are kept, and count as not {positives}."
            notices.append(Notice(text, code=CAVEAT))
    return columns, settings, is_joined


def which_positive(values: list[str]) -> InputError:
    return InputError(f"Which of {listing(values, 30)} is selected? Choose it as the positive outcome (--positive).")


def _is_code(value: str) -> bool:
    return any(number < 0 or is_conventional(number) for number in numbers_among([value]).values())
