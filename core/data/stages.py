"""How far each person got: from a column with the furthest stage, or from a column for each stage."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..errors import CAVEAT, Answer, InputError, Notice, Question, ask, counted, listing
from ..stats.funnel import Funnel
from . import limits
from .blanks import COUNTS_AS, TICKS, blank_means_no
from .classes import without_absent
from .id_names import id_columns
from .roles import TableOptions
from .stage_words import Mark, mark_of, stage_of, status_of
from .table import Table
from .units import unit_codes
from .values import TRUTH, Capacity, Categories, categories, distinct, fold, named_for, named_in, words_of

_STATUS_WORDS = {"status", "disposition", "withdrew", "withdrawn", "outcome", "result", "decision", "reason"}
_OTHER_STATUSES = {"marital", "veteran", "disability", "visa", "citizenship", "immigration", "socioeconomic"}
_OTHER_STATUSES |= {"employment", "family", "military", "residency", "work"}
_FIRST = "Everyone"
_NEARLY_ALL, _FEWEST = 0.95, 20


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
    if len(set(map(fold, stages))) < len(stages):
        raise InputError("A stage is named twice. Name each once, in their order (--stages).")
    column = _values(table, name, settings)
    readings = [stage_of(value, stages) for value in column.names]
    strays = [value for value, reading in zip(column.names, readings, strict=True) if reading is None]
    asked: list[InputError] = [
        Question(
            f"'{name}' is '{value}' in {counted(int(column.sizes[column.names.index(value)]))}, which does not say how "
            f"far they got. Write the stage beside it, as in '{stages[0]} ({value})'.",
            Answer("they are left out", "exclude", (f"{name}={value}",)),
        )
        for value in strays
        if status_of(value) == Mark.OPEN
    ]
    if unnamed := [value for value in strays if status_of(value) != Mark.OPEN]:
        text = f"'{name}' has {listing(unnamed)}, which is not among the stages ({listing(stages, limits.STAGES)})."
        asked.append(InputError(f"{text} Name it in its place (--stages), or leave those rows out (--exclude)."))
    ask(asked)
    reached, is_waiting = np.array([*filter(None, readings), (-1, False)]).T
    if unseen := [stage for position, stage in enumerate(stages) if position not in reached]:
        notices.append(f"No row has {listing(unseen)} as its furthest stage in '{name}'.")
    spelled = {fold(value): value for value in column.names}
    names = tuple(spelled.get(fold(stage), stage) for stage in stages)
    funnel = Funnel(names, reached[column.codes], is_waiting.astype(bool)[column.codes])
    _refuse_a_history(table, funnel, settings)
    return _with_blanks(funnel, column.unknown & ~_named_as_missing(table, name, settings), settings, notices)


def _named_as_missing(table: Table, name: str, settings: TableOptions) -> np.ndarray:
    cells, named = distinct(table.column(name)), named_in(name, settings.missing)
    return np.array([*(fold(cell) in named for cell in cells.names), False])[cells.codes]


def _with_blanks(funnel: Funnel, is_blank: np.ndarray, settings: TableOptions, notices: list[str]) -> Funnel:
    """Those who got nowhere may have no stage. Leaving them out would then hide a gap at the first step."""
    wording = "Did they get nowhere?", "they failed the first step", "those who got nowhere"
    if not blank_means_no("stage", is_blank, settings, notices, *wording):
        return funnel
    is_listed = not (funnel.reached == 0).any()  # Otherwise, they stand at a stage before the first that is named.
    names = funnel.names if is_listed else (_FIRST, *funnel.names)
    notices.append(f"{COUNTS_AS} not reaching '{names[1]}' in '{settings.stage}' ({counted(int(is_blank.sum()))}).")
    reached = funnel.reached if is_listed else funnel.reached + (funnel.reached >= 0)
    return Funnel(names, np.where(is_blank, 0, reached), funnel.is_open)


def _refuse_a_history(table: Table, funnel: Funnel, settings: TableOptions) -> None:
    """With a row for each stage that someone reached, all but their last would be read as failures."""
    for name in [settings.unit] if settings.unit else id_columns(table.frame):
        ids = unit_codes(table.column(name))
        is_known = (ids >= 0) & (funnel.reached >= 0)
        keys, is_later = ids[is_known] * len(funnel.names) + funnel.reached[is_known], funnel.reached[is_known] > 0
        if is_later.sum() < _FEWEST or len(np.unique(keys)) < len(keys) / 2:
            continue
        if np.isin(keys[is_later] - 1, keys).mean() >= _NEARLY_ALL:
            raise InputError(
                f"Each '{name}' has a row for every stage that it reached, so '{settings.stage}' is a history. Keep "
                "one row for each application, with its furthest stage."
            )


def _marks(table: Table, name: str, settings: TableOptions) -> np.ndarray:
    column, absent = distinct(table.column(name)), {"", "?", *named_in(name, settings.missing)}
    column = without_absent(column.renamed([None if fold(cell) in absent else cell for cell in column.names]), ())[0]
    marks = [mark_of(value, name) for value in column.names]
    if None in marks:
        raise InputError(
            f"The stage '{name}' has '{column.names[marks.index(None)]}'. Its column holds yes or a date for those who "
            "reached it, and no, withdrawn or pending for others. If one column has the furthest stage, name that "
            "(--stage)."
        )
    return np.array([*marks, Mark.BLANK])[column.codes]


def _are_blanks_open(name: str, blanks: int, noes: int, settings: TableOptions, notices: list[str]) -> bool:
    """A blank is a no in a column that writes none, and is open in one that mostly writes them."""
    if not blanks:
        return False
    if settings.blank == "yes" or (settings.blank is None and 0 < noes < blanks):
        raise Question(
            f"'{name}' is blank for {counted(blanks)} that went no further, and is a no for {noes:,}. What is a blank?",
            Answer("they failed", "blank", ("no",)),
            Answer("they are still waiting", "blank", ("unknown",)),
        )
    is_open = settings.blank == "unknown" or (settings.blank is None and noes > 0)
    text = f"{COUNTS_AS} {'still waiting' if is_open else 'no'} in '{name}' ({counted(blanks)})."
    notices.append(Notice(f"{text} If it means no, say so.", "blank") if is_open and not settings.blank else text)
    return is_open


def _by_column(table: Table, settings: TableOptions, notices: list[str]) -> Funnel:
    names, marks = settings.stages, np.column_stack([_marks(table, name, settings) for name in settings.stages])
    reached = ((marks == Mark.YES) * np.arange(1, len(names) + 1)).max(1)
    if (skips := (marks == Mark.NO) & (np.arange(len(names)) < reached[:, None])).any():
        row, stage = np.argwhere(skips)[0]
        raise InputError(
            f"Row {table.frame.index[row]} reached '{names[reached[row] - 1]}' but not '{names[stage]}', as do "
            f"{int(skips.any(1).sum()):,} in all. Check the stages' order (--stages), or leave a skipped stage blank."
        )
    for stage in range(1, len(names)):  # Dates and ticks have no noes, to show that the order is wrong.
        before, after = (marks[:, stage - 1 : stage + 1] == Mark.YES).T
        if _FEWEST <= before.sum() < _NEARLY_ALL * after.sum() and after[before].mean() >= _NEARLY_ALL:
            raise InputError(
                f"More reached '{names[stage]}' than '{names[stage - 1]}', which comes before it. Check the stages' "
                "order, and leave out one that many skip (--stages)."
            )
    is_waiting = np.zeros(len(marks), bool)
    for stage, name in enumerate(names):
        is_due = reached == stage
        is_blank, noes = is_due & (marks[:, stage] == Mark.BLANK), int((is_due & (marks[:, stage] == Mark.NO)).sum())
        is_waiting |= is_due & (marks[:, stage] == Mark.OPEN)
        is_waiting |= is_blank & _are_blanks_open(name, int(is_blank.sum()), noes, settings, notices)
    if len(names) > 1 and (reached > 0).all():  # Everyone starts at the first.
        return Funnel(names, reached - 1, is_waiting)
    return Funnel((_FIRST, *names), reached, is_waiting)


def _unread_status(table: Table, settings: TableOptions) -> Iterator[str]:
    unused = {name: set(words_of(name)) for name in table.header or table.frame if name not in settings.columns}
    for name in [name for name, words in unused.items() if words & _STATUS_WORDS and not words & _OTHER_STATUSES][:1]:
        text = f"'{name}' was not read, so any whom it shows to have withdrawn or to be waiting count as having failed."
        yield Notice(f"{text} If there are some, name it.", "status", code=CAVEAT)


def _open_by_status(table: Table, funnel: Funnel, settings: TableOptions, notices: list[str]) -> np.ndarray:
    """The user answers for a value that is not understood: as missing if it is open, and as real if it is a no."""
    name, is_short = str(settings.status), (funnel.reached >= 0) & (funnel.reached < len(funnel.names) - 1)
    column = _values(table, name, replace(settings, missing=()))
    sizes = dict(
        zip(column.names, np.bincount(column.codes[is_short] + 1, minlength=len(column.names) + 1)[1:], strict=True)
    )
    unknown, failed = named_in(name, settings.missing), named_for(name, settings.not_missing)

    def is_waiting(value: str) -> bool | None:
        if fold(value) in unknown | failed:
            return fold(value) not in failed
        is_yes = TRUTH.get(fold(value)) != "0" if fold(value) in TRUTH.keys() | TICKS else None
        meaning = status_of(value if is_yes is None else name)  # A tick means what its column is called.
        return None if meaning is None else (meaning == Mark.OPEN) != (is_yes is False)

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
    waiting = [value for value, reading in readings.items() if reading]
    noes = int(sum(sizes[value] for value in readings if value not in waiting))
    is_blank_open = _are_blanks_open(name, int((column.unknown & is_short).sum()), noes, settings, notices)
    notices.append(
        f"In '{name}', {listing(waiting, 20) or 'no value'} is taken to mean that someone withdrew or is waiting."
    )
    return np.asarray(np.array([*map(bool, map(readings.get, column.names)), is_blank_open])[column.codes])
