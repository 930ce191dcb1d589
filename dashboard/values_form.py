"""The Data page's questions on single values: how each decision counts, and what a refused audit asked.

The answers are kept in the boxes for named values, so they can be seen and changed there too.
"""

from collections.abc import Iterable, Sequence
from functools import partial

import streamlit as st

from evenhand.dashboard import refusals
from evenhand.dashboard.drawing import write
from evenhand.dashboard.escaping import markdown, without_flags
from evenhand.dashboard.roles import Roles, Source
from evenhand.dashboard.sessions import current
from evenhand.dashboard.widgets import kept
from evenhand.data.classes import is_undecided
from evenhand.data.named_values import rows_with
from evenhand.data.options import names_in, names_out
from evenhand.data.values import fold, named_in
from evenhand.errors import Answer, InputError, Question, parts_of

MOST_MARKED = 12
_SINGLE = "decimal", "blank"  # The settings that take one value.
_SELECTED, _NOT_SELECTED, _LEFT_OUT = MARKS = "Selected", "Not selected", "Left out"


def entries(setting: str) -> list[str]:
    return names_in([current().choices.get(setting) or ""])


def _change(setting: str, added: Iterable[str] = (), removed: Iterable[str] = ()) -> None:
    gone = set(map(fold, removed))
    remaining = [entry for entry in entries(setting) if fold(entry) not in gone]
    current().choices[setting] = names_out(dict.fromkeys([*remaining, *added]))


def marks(column: str, values: Sequence[str], positives: Sequence[str]) -> None:
    """A row for each value of the decision. One that may be neither a yes nor a no starts unmarked."""
    write("<b>How does each decision count?</b>")
    left_out = named_in(column, [*entries("exclude"), *entries("missing")])
    with st.container(horizontal=True, gap="large"):
        for value in values:
            is_no = fold(value) in named_in(column, entries("not_missing")) or (positives and not is_undecided(value))
            is_yes = fold(value) in map(fold, positives)
            mark = _LEFT_OUT if fold(value) in left_out else _SELECTED if is_yes else _NOT_SELECTED if is_no else None
            current().choices[name := f"mark.{value}"] = mark
            binding = kept(name, None, then=partial(_marked, column, value, positives))
            st.radio(markdown(value), MARKS, index=None, **binding)


def _marked(column: str, value: str, positives: Sequence[str]) -> None:
    choices, entry = current().choices, f"{column}={value}"
    mark = choices[f"mark.{value}"]
    chosen = [other for other in positives if fold(other) != fold(value)] + [value] * (mark == _SELECTED)
    choices["positive"], choices["also_positive"] = next(iter(chosen), None), chosen[1:]
    _change("missing", _elsewhere(column, value), [entry, value])
    _change("exclude", [entry] * (mark == _LEFT_OUT), [entry])
    _change("not_missing", [entry] * (mark == _NOT_SELECTED), [entry])


def _elsewhere(column: str, value: str) -> list[str]:
    """A missing value that was named with no column, for each of the other columns that it held in."""
    space = current()
    if not space.table or fold(value) not in map(fold, entries("missing")):
        return []
    others = (name for name in Roles(Source(""), set(), space.choices).named() if name in space.table.frame)
    return [f"{name}={value}" for name in others if name != column and rows_with(space.table, name, value).any()]


def questions(error: InputError) -> None:
    """What the last run asked, with a button for each answer."""
    for number, part in enumerate(parts_of(error)):
        if not isinstance(part, Question):
            refusals.draw(str(part))
            continue
        with st.container(border=True):
            st.markdown(markdown(without_flags(part.text)))
            with st.container(horizontal=True):
                for place, answer in enumerate(part.answers):
                    is_given = _is_given(answer)
                    st.button(
                        markdown(answer.meaning[0].upper() + answer.meaning[1:]),
                        key=f"answer.{number}.{place}",
                        icon=":material/check:" if is_given else None,
                        type="primary" if is_given else "secondary",
                        on_click=partial(_answer, part, answer),
                    )


def _is_given(answer: Answer) -> bool:
    if answer.setting in _SINGLE:
        return current().choices.get(answer.setting) in answer.values
    return set(answer.values) <= set(entries(answer.setting))


def _answer(question: Question, answer: Answer) -> None:
    """It replaces the question's answers in other settings. Several in one setting may hold together."""
    if answer.setting in _SINGLE:
        current().choices[answer.setting] = answer.values[0]
        return
    if _is_given(answer):
        return _change(answer.setting, removed=answer.values)
    for other in question.answers:
        if other.setting != answer.setting:
            _change(other.setting, removed=other.values)
    _change(answer.setting, answer.values, [entry.partition("=")[2] for entry in answer.values])
