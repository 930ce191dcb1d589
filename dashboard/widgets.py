"""Widgets whose values are stored in the workspace, and so outlive a page change or a reload.

Inside a collapsed expander they return the stored value without being drawn, which keeps a long form quick.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, cast

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.typing import UploadedFile

from evenhand import InputError, Settings
from evenhand.dashboard import refusals
from evenhand.dashboard.escaping import markdown
from evenhand.dashboard.sessions import current
from evenhand.data.typed_numbers import points_text, typed_number, typed_numbers, typed_pair, typed_share
from evenhand.data.values import fold as folded
from evenhand.errors import listing

_IS_COLLAPSED = ContextVar("shut", default=False)
_FOLD = ContextVar("fold", default="")
_UNITS = Settings.units()


@dataclass
class Form:
    """What this run's widgets found: the fold of each, those whose text was `refused`, and the choices `lost`.

    A choice is lost if it was carried over from another table, and this table does not offer it.
    """

    folds: dict[str, str] = field(default_factory=dict)
    refused: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)

    def unfold(self, names: Iterable[str]) -> None:
        """Open the folds that hold these widgets, from the next run on."""
        current().choices.update({f"fold.{self.folds[name]}": True for name in names if self.folds.get(name)})


def start_run() -> None:
    st.session_state["form"] = Form()


def form() -> Form:
    return cast(Form, st.session_state.setdefault("form", Form()))


def kept(
    name: str, default: Any, valid: Callable[[Any], bool] = lambda _: True, then: Callable[[], None] | None = None
) -> dict[str, Any]:
    """The `key` and `on_change` that tie a widget to the choice `name`. `then` is called after a change."""
    st.session_state[name] = _stored(name, default, valid)
    return _binding(name, then)


def typed(name: str, default: str = "", then: Callable[[], None] | None = None) -> dict[str, Any]:
    """As `kept`, for a box that is typed in. Setting its state at every run would wipe what is being typed."""
    value = _stored(name, default) or ""
    if st.session_state.get(name, value) != value:
        st.session_state[name] = value
    return _binding(name, then) | {"value": value}


def _binding(name: str, then: Callable[[], None] | None) -> dict[str, Any]:
    workspace = current()

    def store() -> None:
        workspace.choices[name] = st.session_state[name]
        if then:
            then()

    return {"key": name, "on_change": store}


def _stored(name: str, default: Any, valid: Callable[[Any], bool] = lambda _: True) -> Any:
    form().folds[name] = _FOLD.get()
    value = current().choices.get(name, default)
    return value if valid(value) else default


@contextmanager
def fold(name: str, title: str, **style: Any) -> Iterator[bool]:
    """An expander whose state is stored. Yields whether it is open."""
    box = st.expander(markdown(title), **kept(f"fold.{name}", False), **style)
    collapsed_token, fold_token = _IS_COLLAPSED.set(not box.open), _FOLD.set(name)
    try:
        with box:
            yield bool(box.open)
    finally:
        _IS_COLLAPSED.reset(collapsed_token)
        _FOLD.reset(fold_token)


def columns(widths: int | Sequence[int]) -> list[Any]:
    count = widths if isinstance(widths, int) else len(widths)
    return [nullcontext()] * count if _IS_COLLAPSED.get() else list(st.columns(widths))


def _match_options(name: str, label: str, options: Sequence[Any]) -> None:
    """Respell a stored choice as its option, which may be in another letter case. Note a carried one that has none."""
    choices, by_folded_case = (
        current().choices,
        {folded(option): option for option in options if isinstance(option, str)},
    )
    if isinstance(value := choices.get(name), str) and value not in options:
        choices[name] = by_folded_case.get(folded(value), value)
    elif isinstance(value, list):
        choices[name] = [item if item in options else by_folded_case.get(folded(str(item)), item) for item in value]
    if carried := current().carried.get(name):
        now, before = ([value] if not isinstance(value, list) else value for value in (choices.get(name), carried))
        if lost := [item for item in now if item in before and item not in options]:
            form().lost.append(f"{listing(lost)} under “{label}”")


def choose(name: str, label: str, options: Sequence[Any], default: Any = None, **style: Any) -> Any:
    """One of the options; by default the first."""
    default = default if default in options else next(iter(options), None)
    if _IS_COLLAPSED.get():
        return _stored(name, default, lambda value: value in options)
    return st.selectbox(label, options, **kept(name, default, lambda value: value in options), **style)


def maybe(name: str, label: str, options: Sequence[Any], placeholder: str = "None", **style: Any) -> Any:
    """One of the options, or None."""
    _match_options(name, label, options)
    default = style.pop("default", None)
    if _IS_COLLAPSED.get():
        return _stored(name, default, lambda value: value is None or value in options)
    binding = kept(name, default, lambda value: value is None or value in options, style.pop("then", None))
    return st.selectbox(label, options, index=None, placeholder=placeholder, **binding, **style)


def several(name: str, label: str, options: Sequence[Any], default: Sequence[Any] = (), **style: Any) -> list[Any]:
    _match_options(name, label, options)
    value = [item for item in _stored(name, default) if item in options]
    if _IS_COLLAPSED.get():
        return value
    return st.multiselect(label, options, **kept(name, value, lambda stored: stored == value), **style)


def switch(name: str, label: str, options: Mapping[Any, str], default: Any = None, **style: Any) -> Any:
    """One of a few fixed options, which `options` maps to their wording."""
    default = default if default in options else next(iter(options))
    if _IS_COLLAPSED.get():
        return _stored(name, default, options.__contains__)
    binding = kept(name, default, options.__contains__)
    style.setdefault("horizontal", True)
    return st.radio(label, list(options), format_func=options.__getitem__, **binding, **style)


def tick(name: str, label: str, default: bool = False, **style: Any) -> bool:
    return bool(_stored(name, default)) if _IS_COLLAPSED.get() else st.checkbox(label, **kept(name, default), **style)


def text(name: str, label: str, default: str = "", then: Callable[[], None] | None = None, **style: Any) -> str:
    value = (
        _stored(name, default) if _IS_COLLAPSED.get() else st.text_input(label, **typed(name, default, then), **style)
    )
    return (value or "").strip()


def area(name: str, label: str, **style: Any) -> str:
    """A text of several lines."""
    value = _stored(name, "") if _IS_COLLAPSED.get() else st.text_area(label, height=180, **typed(name), **style)
    return (value or "").strip()


def note(sentence: str) -> None:
    if not _IS_COLLAPSED.get():
        st.caption(markdown(sentence))


def _unit(name: str) -> str | None:
    """The unit of the setting that a widget is named for."""
    return _UNITS.get(name.removeprefix("sweep."))


def number(name: str, label: str, default: float | None = None, **style: Any) -> str | None:
    """A number, for `Settings` to check. Under a tolerance, a caption says how it was read.

    A browser's number box drops a typed comma, and holds back a value that is out of range, so this one takes text.
    """
    unit = _unit(name)
    start = "" if default is None else points_text(default) if unit == "points" else f"{default:.15g}"
    if not (value := text(name, f"{label}, in points" if unit == "points" else label, start, **style)):
        return None
    with _refusing(name):
        if not unit:
            return typed_number(value)
        if not 0 <= (share := typed_share(value, unit, in_box=True)) <= 1:
            raise InputError(f"'{value}' is not from 0 to 100%. Type one such as {start or 5}.")
        if value != start:
            points = f"{100 * share:g} point{'' if share == 0.01 else 's'}, or {100 * share:g}%"
            note(f"Read as {points if unit == 'points' else f'a ratio of {share:g}'}.")
        return "100%" if unit == "points" and share == 1 else f"{share:.15g}"  # A bare 1 could be one point.
    return value


def numbers(name: str, label: str, default: Sequence[float] = (), **style: Any) -> list[str]:
    value = text(name, label, ", ".join(f"{item:.15g}" for item in default), **style)
    with _refusing(name):
        if not (value and _unit(name)):
            return typed_numbers(value)
        pair = typed_pair(value)
        note(f"Read as {pair[0]} for the first, and {pair[1]} for the second.")
        return pair
    return [value]


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    """Draw an `InputError` under the widget `name`, and add the widget to the form's `refused`."""
    try:
        yield
    except InputError as error:
        form().refused.append(name)
        if not _IS_COLLAPSED.get():
            refusals.draw(str(error))


def upload(name: str, label: str, receive: Callable[[str, bytes], None], **style: Any) -> None:
    """A file uploader that passes the name and bytes to `receive`, and frees Streamlit's copy at once."""
    if _IS_COLLAPSED.get():
        return
    version = st.session_state.get("uploads", 0)

    def on_upload() -> None:
        # A run that was waiting may bring the same upload again, as a file that is gone.
        if isinstance(file := st.session_state[f"{name}.{version}"], UploadedFile) and (
            context := get_script_run_ctx()
        ):
            # Streamlit would keep the file until the visitor leaves, and has no public call that frees it.
            cast(Any, context.uploaded_file_mgr).remove_file(context.session_id, file.file_id)
            st.session_state["uploads"] = version + 1
            receive(file.name, file.getvalue())

    st.file_uploader(label, key=f"{name}.{version}", on_change=on_upload, **style)
