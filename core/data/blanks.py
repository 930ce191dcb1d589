"""Columns in which a blank may be an answer: ticks, where only one value is ever written."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ..errors import Answer, InputError, Notice, Question, counted, listing
from . import disk
from .classes import is_undecided, without_absent
from .roles import TableOptions
from .table import Table
from .values import NOT_AVAILABLE, OPPOSITES, TRUTH, Categories, categories, distinct, fold, named_for, named_in
from .withheld import is_unknown_group

EMPTY = {word for word in NOT_AVAILABLE if not word.startswith("#")} | {"", "none"}
TICKS = frozenset("x✓✔☑✅√*")
COUNTS_AS = "A blank counts as"
_MAX_STRAY_SHARE, _OFTEN_BLANK_SHARE, _OFTEN_UNPLACED_SHARE = 0.02, 0.1, 0.05


def _truth(name: str) -> str:
    return "1" if fold(name).rstrip("\ufe0f") in TICKS else TRUTH.get(fold(name), fold(name))


@dataclass(frozen=True, eq=False)
class _Column:
    """`written` has the cells that are not `blank`, and `answers` counts their values.

    An unknown group is no answer, nor is a withdrawal beside other values.
    """

    written: Categories
    answers: dict[str, int]
    blank: np.ndarray
    is_tick: bool

    @classmethod
    def of(cls, table: Table, name: str, parsed: Categories, settings: TableOptions) -> "_Column":
        is_group = name in settings.protected
        if is_group and (settings.blank in ("no", "yes") or any(_truth(value) == "1" for value in parsed.names)):
            parsed = parsed.renamed([None if fold(value) in EMPTY else value for value in parsed.names])
        positives = () if is_group else set(map(fold, settings.positives))
        sizes = dict(zip(parsed.names, parsed.sizes.tolist(), strict=True))
        unknown = {value for value in sizes if is_group and is_unknown_group(value, name, settings.not_missing)}
        if not (is_group or table.groups_by_row or all(map(is_undecided, sizes))):
            unknown = {value for value in sizes if is_undecided(value) and fold(value) not in positives}
        answers = {value: size for value, size in sizes.items() if value not in unknown}
        if sum(sizes.values()) == len(parsed.codes):
            return cls(parsed, answers, np.broadcast_to(False, 0), False)
        # Someone wrote '?', and the user says that a value is missing: neither is a blank.
        cells, empty = distinct(table.column(name)), EMPTY - named_in(name, settings.missing)
        is_empty = np.array([*(fold(value) in empty for value in cells.names), True])
        blank = disk.mapped(lambda cell, code: is_empty[cell] & (code < 0), cells.codes, parsed.codes)
        yes = sum(size for value, size in answers.items() if _truth(value) == "1" or fold(value) in positives)
        is_stray = sum(answers.values()) - yes <= _MAX_STRAY_SHARE * min(yes, int(blank.sum()))
        is_tick = len(set(map(_truth, answers))) == 1 or (yes and is_stray)
        return cls(parsed, answers, blank, bool(is_tick and blank.any()))

    @property
    def is_often_blank(self) -> bool:
        return 0 < len(self.answers) <= 5 and self.blank.sum() > _OFTEN_BLANK_SHARE * len(self.blank)


def _read(table: Table, name: str, settings: TableOptions) -> _Column:
    parsed = categories(table.column(name), settings.missing)[0]
    if name not in settings.protected:
        parsed = without_absent(parsed, named_for(name, settings.not_missing))[0]
    return _Column.of(table, name, parsed, settings)


def has_open_blanks(table: Table, name: str, role: str, positives: tuple[str, ...] = ()) -> bool:
    """Whether to ask what a blank means, if the column has this role."""
    column = _read(table, name, TableOptions.typed(**{role: name}, positive=positives))
    return bool(column.is_tick or (role in ("prediction", "challenger") and column.is_often_blank))


def _has_ticks(table: Table, settings: TableOptions) -> bool:
    groups = (name for name in settings.protected if name not in settings.column_sets and name not in settings.bands)
    label = settings.label if settings.label_threshold is None else None
    return any(_read(table, name, settings).is_tick for name in (*groups, label, settings.prediction) if name)


def with_blanks(
    table: Table,
    name: str,
    parsed: Categories,
    settings: TableOptions,
    notices: list[str],
    beside: Collection[str] = (),
) -> Categories:
    """The column `parsed`, with blanks recoded as `settings.blank` says. `beside` has the classes of other columns.

    The user's answer is about the columns of ticks or, where there are none, about the decisions.
    """
    if table.is_literal or not (count := int((column := _Column.of(table, name, parsed, settings)).blank.sum())):
        return parsed
    names = sorted(column.answers, key=lambda word: -column.answers[word])
    if column.is_tick and settings.blank is None:
        contents = f"only {'one group, ' if name in settings.protected else ''}{listing(names)}"
        contents = contents if len(set(map(_truth, names))) == 1 else f"little but {listing(names[:1])}"
        raise InputError(
            f"The column '{name}' has {contents}, and is blank in {counted(count)}. Does a blank mean "
            f"{'yes' if _truth(names[0]) == '0' else 'no'}, or that it is not known? Say which (--blank)."
        )
    if not column.is_tick:
        if name not in (settings.prediction, settings.challenger):
            return parsed
        if settings.blank is None and column.is_often_blank:
            text = f"'{name}' is often blank, and those rows are left out. If a blank means no, say so."
            notices.append(Notice(text, "blank"))
        if settings.blank is None or _has_ticks(table, settings):
            return parsed
    if settings.blank == "unknown":
        notices.append(f"{COUNTS_AS} not known in '{name}'.")
        return parsed
    if table.hides_errors:
        raise InputError(
            f"A blank in '{name}' cannot count as {settings.blank}, since in an xls or xlsb workbook an error such as "
            "#N/A is read as a blank too. Save the file as xlsx or CSV."
        )
    marks = [word for word in names if _truth(word) == "1"]
    word = next((word for word in marks if fold(word) in map(fold, settings.positives)), "yes")
    spelled = dict.fromkeys(marks if set(map(fold, marks)) - TRUTH.keys() else (), word)
    parsed = column.written.renamed([spelled.get(word, word) for word in column.written.names])
    blank_class = _blank_class(tuple(dict.fromkeys(spelled.get(word, word) for word in names)), name, settings, beside)
    notices.append(f"{COUNTS_AS} '{blank_class}' in '{name}' ({counted(count)}).")
    codes = disk.mapped(lambda code, is_blank: np.where(is_blank, len(parsed.names), code), parsed.codes, column.blank)
    return Categories(codes, (*parsed.names, blank_class)).renamed([*parsed.names, blank_class])


def _blank_class(names: tuple[str, ...], column: str, settings: TableOptions, beside: Collection[str]) -> str:
    """The class of a blank, spelled as this column or another spells it. The commonest of `names` comes first."""
    if fold(names[0]) in TRUTH:
        yes, no = next(pair for pair in OPPOSITES.items() if fold(names[0]) in pair)
        wanted = yes if settings.blank == "yes" else no
        spelled = wanted.upper() if names[0].isupper() else wanted.title() if names[0].istitle() else wanted
        return next((name for name in names if _truth(name) == TRUTH[wanted]), spelled)
    if settings.blank == "yes" and len(names) > 1:
        raise InputError(f"A blank cannot mean yes beside {listing(names)} in '{column}'. Write its class there.")
    others = {fold(name): name for name in beside if fold(name) not in set(map(fold, names))}
    if len(others) == 1 and set(map(fold, names)) <= set(map(fold, beside)):
        return others.popitem()[1]
    return f"not {names[0]}" if len(names) == 1 else "left blank"


def implied_positive(classes: Collection[str], settings: TableOptions) -> str | None:
    """Where a blank means no, the one word that is written means yes."""
    for word in classes if len(set(classes)) == 2 else ():
        if f"not {word}" in classes and settings.blank in ("no", "yes"):
            return word if settings.blank == "no" else f"not {word}"
    return None


def blank_means_no(
    role: str, is_blank: np.ndarray, settings: TableOptions, notices: list[str], question: str, answer: str, whom: str
) -> bool:
    """Whether the blanks of the "rank" or "stage" column are the worst outcome. If they are many, the user is asked.

    `answer` to the `question` says that they are, and `whom` completes "A blank can mean no, for".
    """
    name = getattr(settings, role)
    if settings.blank is None and is_blank.mean() >= _OFTEN_UNPLACED_SHARE:
        raise Question(
            f"'{name}' is blank in {counted(int(is_blank.sum()))}. {question}",
            Answer(answer, "blank", ("no",)),
            Answer(f"their {role} is not known", "blank", ("unknown",)),
        )
    if settings.blank is None or not is_blank.any():
        return False
    if settings.blank == "yes":
        raise InputError(f"A blank {role} can mean no, for {whom}, or that it is not known (--blank).")
    if settings.blank == "unknown":
        notices.append(f"{COUNTS_AS} not known in '{name}'.")
    return settings.blank == "no"


def unused_blank(settings: TableOptions, notices: list[str]) -> list[str]:
    if settings.blank is None or settings.challenger or any(notice.startswith(COUNTS_AS) for notice in notices):
        return []
    return [Notice("What a blank means had no effect: no decision is blank, and no column has ticks.", "blank")]
