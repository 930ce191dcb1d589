"""How far each person got: from a column with the furthest stage, or from a column for each stage."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..errors import CAVEAT, Answer, InputError, Notice, Question, ask, counted, listing
from ..stats.funnel import Funnel
from . import limits
from .blanks import COUNTS_AS, TICKS
from .classes import is_undecided, without_absent
from .roles import TableOptions
from .table import Table
from .values import TRUTH, Capacity, Categories, categories, distinct, fold, identifier, named_for, named_in, words_of

_WAITING = re.compile(r"\b(waiting|waitlist\w*|active|open|ongoing|scheduled|dropped out|self \w+|in consideration)\b")
_PASSED = re.compile(r"pass(ed)?|advanced|\d+[-/. ]\w+[-/. ]\d+.*")
_FAILED = re.compile(
    r"\b(fail(ed)?|reject(ed|ion)?|unsuccessful|disqualified|denied|(screened|knocked) out"
    r"|not (selected|hired|qualified|progressed|advanced|shortlisted|successful))\b"
)
_STATUS_WORDS = {"status", "disposition", "withdrew", "withdrawn"}
_OTHER_STATUSES = {"marital", "veteran", "disability", "visa", "citizenship", "immigration", "socioeconomic"}
_FIRST = "Everyone"
_NO, _YES, _OPEN, _BLANK = range(4)


def is_open(value: str) -> bool:
    """Whether a value says that someone withdrew or is still waiting."""
    return is_undecided(value) or bool(_WAITING.search(" ".join(words_of(value))))


def _is_failure(value: str) -> bool:
    return bool(_FAILED.search(" ".join(words_of(value))))


def read_funnel(table: Table, settings: TableOptions, notices: list[str]) -> Funnel:
    limits.check(len(settings.stages), limits.STAGES, "stages", "Name the main ones (--stages).")
    funnel = (_furthest if settings.stage else _by_column)(table, settings, notices)
    is_waiting = funnel.is_open | (_open_by_status(table, funnel, settings, notices) if settings.status else False)
    notices += () if settings.status else _unread_status(table, settings)
    funnel = Funnel(funnel.names, funnel.reached, is_waiting & (funnel.reached < len(funnel.names) - 1))
    if count := int((funnel.is_open & (funnel.reached >= 0)).sum()):
        notices.append(
            f"In {counted(count)}, the person withdrew or is still waiting. They count in the stages that they "
            "reached, and have not failed the next."
        )
    return funnel


def _values(table: Table, name: str, settings: TableOptions) -> Categories:
    remedy = "Choose a column of stages, or of statuses."
    capacity = Capacity(limits.CLASSES, f"values in '{name}'", (remedy, remedy))
    return without_absent(categories(table.column(name), settings.missing, capacity)[0], ())[0]


def _furthest(table: Table, settings: TableOptions, notices: list[str]) -> Funnel:
    name, stages = str(settings.stage), settings.stages
    if len(set(map(identifier, stages))) < len(stages):
        raise InputError("A stage is named twice. Name each once, in their order (--stages).")
    column = _values(table, name, settings)
    readings = [_stage_of(value, stages) for value in column.names]
    strays = [value for value, reading in zip(column.names, readings, strict=True) if reading is None]
    asked: list[InputError] = [
        Question(
            f"'{name}' is '{value}' in {counted(int(column.sizes[column.names.index(value)]))}, which does not say how "
            f"far they got. Write the stage beside it, as in '{stages[0]} ({value})'.",
            Answer("they are left out", "exclude", (f"{name}={value}",)),
        )
        for value in strays
        if is_open(value)
    ]
    if unnamed := [value for value in strays if not is_open(value)]:
        text = f"'{name}' has {listing(unnamed)}, which is not among the stages ({listing(stages, limits.STAGES)})."
        asked.append(InputError(f"{text} Name it in its place (--stages), or leave those rows out (--exclude)."))
    ask(asked)
    reached, is_waiting = np.array([*filter(None, readings), (-1, False)]).T
    if unseen := [stage for position, stage in enumerate(stages) if position not in reached]:
        notices.append(f"No row has {listing(unseen)} as its furthest stage in '{name}'.")
    spelled = {identifier(value): value for value in column.names}
    names = tuple(spelled.get(identifier(stage), stage) for stage in stages)
    return Funnel(names, reached[column.codes], is_waiting.astype(bool)[column.codes])


def _stage_of(value: str, stages: Sequence[str]) -> tuple[int, bool] | None:
    """The position of the stage that a value names, and whether it adds that the next is open.

    >>> [_stage_of(value, ["Applied", "Interview"]) for value in ("interview", "Withdrew after interview", "Offer")]
    [(1, False), (1, True), None]
    """
    keys = list(map(identifier, stages))
    if identifier(value) in keys:
        return keys.index(identifier(value)), False
    words = f" {' '.join(words_of(value))} "
    named = [stage for stage in stages if words_of(stage) and f" {' '.join(words_of(stage))} " in words]
    if not (named and (is_open(value) or _is_failure(value))):
        return None
    position = stages.index(max(named, key=len)) - (" before " in words)
    return (position, is_open(value)) if position >= 0 else None


def _marks(table: Table, name: str, settings: TableOptions) -> np.ndarray:
    """What a stage's column says of each row. A date means that the stage was reached."""
    column, absent = distinct(table.column(name)), {"", "?", *named_in(name, settings.missing)}
    column = without_absent(column.renamed([None if fold(cell) in absent else cell for cell in column.names]), ())[0]

    def mark(value: str) -> int:
        if TRUTH.get(key := fold(value)) == "1" or key in TICKS or _PASSED.fullmatch(key):
            return _YES
        if is_open(value):
            return _OPEN
        if TRUTH.get(key) == "0" or _is_failure(value):
            return _NO
        raise InputError(
            f"The stage '{name}' has '{value}'. Its column holds yes or a date for those who reached it, and no, "
            "withdrawn or pending for others. If one column has the furthest stage, name that (--stage)."
        )

    return np.array([*map(mark, column.names), _BLANK])[column.codes]


def _by_column(table: Table, settings: TableOptions, notices: list[str]) -> Funnel:
    """A blank is open in a column that writes its noes, and is a no in one that has only ticks."""
    names, marks = settings.stages, np.column_stack([_marks(table, name, settings) for name in settings.stages])
    reached = ((marks == _YES) * np.arange(1, len(names) + 1)).max(1)
    if (skips := (marks == _NO) & (np.arange(len(names)) < reached[:, None])).any():
        row, stage = np.argwhere(skips)[0]
        raise InputError(
            f"Row {table.frame.index[row]} reached '{names[reached[row] - 1]}' but not '{names[stage]}', as do "
            f"{int(skips.any(1).sum()):,} in all. Check the stages' order (--stages), or leave a skipped stage blank."
        )
    is_waiting = np.zeros(len(marks), bool)
    for stage, name in enumerate(names):
        is_due = reached == stage
        is_waiting |= is_due & (marks[:, stage] == _OPEN)
        if count := int((is_blank := is_due & (marks[:, stage] == _BLANK)).sum()):
            if settings.blank == "yes":
                raise InputError(f"A blank in '{name}' can mean no, or that it is not known yet (--blank).")
            is_no = settings.blank == "no" or (settings.blank is None and not (marks[:, stage] == _NO).any())
            is_waiting |= is_blank & (not is_no)
            text = f"{COUNTS_AS} {'no' if is_no else 'still waiting'} in '{name}' ({counted(count)})."
            notices.append(text if settings.blank or is_no else Notice(f"{text} If it means no, say so.", "blank"))
    if len(names) > 1 and (reached > 0).all():  # Everyone starts at the first.
        return Funnel(names, reached - 1, is_waiting)
    return Funnel((_FIRST, *names), reached, is_waiting)


def _unread_status(table: Table, settings: TableOptions) -> Iterator[str]:
    unused = {name: set(words_of(name)) for name in table.header or table.frame if name not in settings.columns}
    for name in [name for name, words in unused.items() if words & _STATUS_WORDS and not words & _OTHER_STATUSES][:1]:
        text = f"'{name}' was not read, so any whom it shows to have withdrawn or to be waiting count as having failed."
        yield Notice(f"{text} If there are some, name it.", "status", code=CAVEAT)


def _open_by_status(table: Table, funnel: Funnel, settings: TableOptions, notices: list[str]) -> np.ndarray:
    """A column of ticks marks the open cases. A blank is open only in a column that names the rejections."""
    name, is_short = str(settings.status), (funnel.reached >= 0) & (funnel.reached < len(funnel.names) - 1)
    column = _values(table, name, replace(settings, missing=()))
    sizes = dict(
        zip(column.names, np.bincount(column.codes[is_short] + 1, minlength=len(column.names) + 1)[1:], strict=True)
    )
    unknown, failed = named_in(name, settings.missing), named_for(name, settings.not_missing)
    is_ticks = all(fold(value) in TRUTH.keys() | TICKS for value in column.names)

    def is_waiting(value: str) -> bool | None:
        if fold(value) in unknown | failed:
            return fold(value) not in failed
        if is_ticks:
            return TRUTH.get(fold(value)) != "0"
        return True if is_open(value) else False if _is_failure(value) else None

    readings = {value: is_waiting(value) for value in column.names if sizes[value]}
    ask(
        Question(
            f"'{name}' is '{value}' in {counted(int(sizes[value]))} short of the last stage. What became of them?",
            Answer("they withdrew or are waiting", "missing", (f"{name}={value}",)),
            Answer("they failed the next stage", "not_missing", (f"{name}={value}",)),
        )
        for value, reading in readings.items()
        if reading is None
    )
    is_blank_open = not is_ticks and not all(readings.values()) and bool((column.unknown & is_short).any())
    waiting = [f"'{value}'" for value, reading in readings.items() if reading] + ["a blank"] * is_blank_open
    meaning = f"{listing(waiting, 20, quote=False) or 'no value'} is taken to mean that someone withdrew or is waiting"
    notices.append(f"In '{name}', {meaning}.")
    return np.asarray(np.array([*map(bool, map(readings.get, column.names)), is_blank_open])[column.codes])
