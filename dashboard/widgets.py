"""Widgets whose values outlive a page change or a reload, because the workspace keeps them.

Within a fold that is shut they give those values without being drawn, which keeps a long form quick.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, cast

import streamlit as st
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from evenhand import InputError
from evenhand.dashboard.escaping import markdown
from evenhand.dashboard.visitors import current
from evenhand.data.typed import typed_number, typed_numbers
from evenhand.data.values import fold as folded

_SHUT = ContextVar("shut", default=False)


def kept(
    name: str, default: Any, valid: Callable[[Any], bool] = lambda _: True, then: Callable[[], None] | None = None
) -> dict[str, Any]:
    """The `key` and `on_change` that tie a widget to the choice `name`. `then` is called after a change."""
    st.session_state[name] = _stored(name, default, valid)
    return _tie(name, then)


def typed(name: str, default: str = "", then: Callable[[], None] | None = None) -> dict[str, Any]:
    """As `kept`, for a box that is typed in. Setting its state at every run would wipe what is being typed."""
    value = _stored(name, default) or ""
    if st.session_state.get(name, value) != value:
        st.session_state[name] = value
    return _tie(name, then) | {"value": value}


def _tie(name: str, then: Callable[[], None] | None) -> dict[str, Any]:
    space = current()

    def store() -> None:
        space.choices[name] = st.session_state[name]
        if then:
            then()

    return {"key": name, "on_change": store}


def _stored(name: str, default: Any, valid: Callable[[Any], bool] = lambda _: True) -> Any:
    value = current().choices.get(name, default)
    return value if valid(value) else default


@contextmanager
def fold(name: str, title: str, **style: Any) -> Iterator[bool]:
    """An expander that remembers whether it is open, and says so."""
    box = st.expander(markdown(title), **kept(f"fold.{name}", False), **style)
    token = _SHUT.set(not box.open)
    try:
        with box:
            yield bool(box.open)
    finally:
        _SHUT.reset(token)


def columns(widths: int | Sequence[int]) -> list[Any]:
    count = widths if isinstance(widths, int) else len(widths)
    return [nullcontext()] * count if _SHUT.get() else list(st.columns(widths))


def _offered(name: str, options: Sequence[Any]) -> None:
    """A choice from a saved audit or another table may be spelled in another case."""
    choices, spelled = current().choices, {folded(own): own for own in options if isinstance(own, str)}
    if isinstance(value := choices.get(name), str) and value not in options:
        choices[name] = spelled.get(folded(value), value)
    elif isinstance(value, list):
        choices[name] = [own if own in options else spelled.get(folded(str(own)), own) for own in value]


def choose(name: str, label: str, options: Sequence[Any], default: Any = None, **style: Any) -> Any:
    """One of the options; by default the first."""
    default = default if default in options else next(iter(options), None)
    if _SHUT.get():
        return _stored(name, default, lambda value: value in options)
    return st.selectbox(label, options, **kept(name, default, lambda value: value in options), **style)


def maybe(name: str, label: str, options: Sequence[Any], placeholder: str = "None", **style: Any) -> Any:
    """One of the options, or None."""
    _offered(name, options)
    default = style.pop("default", None)
    if _SHUT.get():
        return _stored(name, default, lambda value: value is None or value in options)
    tie = kept(name, default, lambda value: value is None or value in options, style.pop("then", None))
    return st.selectbox(label, options, index=None, placeholder=placeholder, **tie, **style)


def several(name: str, label: str, options: Sequence[Any], default: Sequence[Any] = (), **style: Any) -> list[Any]:
    _offered(name, options)
    value = [own for own in _stored(name, default) if own in options]
    if _SHUT.get():
        return value
    return st.multiselect(label, options, **kept(name, value, lambda stored: stored == value), **style)


def switch(name: str, label: str, options: Mapping[Any, str], default: Any = None, **style: Any) -> Any:
    """One of a few fixed options, which `options` maps to their wording."""
    default = default if default in options else next(iter(options))
    if _SHUT.get():
        return _stored(name, default, options.__contains__)
    tie = kept(name, default, options.__contains__)
    style.setdefault("horizontal", True)
    return st.radio(label, list(options), format_func=options.__getitem__, **tie, **style)


def tick(name: str, label: str, default: bool = False, **style: Any) -> bool:
    return bool(_stored(name, default)) if _SHUT.get() else st.checkbox(label, **kept(name, default), **style)


def text(name: str, label: str, default: str = "", then: Callable[[], None] | None = None, **style: Any) -> str:
    value = _stored(name, default) if _SHUT.get() else st.text_input(label, **typed(name, default, then), **style)
    return (value or "").strip()


def number(name: str, label: str, default: float | None = None, **style: Any) -> str | None:
    """A number, for `Settings` to check.

    A browser's number box drops a typed comma, and holds back a value that is out of range, so this one takes text.
    """
    value = text(name, label, "" if default is None else f"{default:.15g}", **style)
    return _read(typed_number, value, value) if value else None


def numbers(name: str, label: str, default: Sequence[float] = (), **style: Any) -> list[str]:
    value = text(name, label, ", ".join(f"{own:.15g}" for own in default), **style)
    return list(_read(typed_numbers, value, [value]))


def _read(reader: Callable[[str], Any], value: str, unread: Any) -> Any:
    """What cannot be read is said to be so, and is passed on as typed, so that the run refuses it too."""
    try:
        return reader(value)
    except InputError as error:
        st.error(markdown(error), icon=":material/error:")
        return unread


def upload(name: str, label: str, receive: Callable[[str, bytes], None], **style: Any) -> None:
    """Streamlit keeps an upload for as long as the session lasts, outside any bound, so it is taken out at once."""
    if _SHUT.get():
        return
    turn = st.session_state.get("uploads", 0)

    def take() -> None:
        # A run that was waiting may bring the same upload again, as a file that is gone.
        if isinstance(file := st.session_state[f"{name}.{turn}"], UploadedFile) and (context := get_script_run_ctx()):
            cast(MemoryUploadedFileManager, context.uploaded_file_mgr).remove_file(context.session_id, file.file_id)
            st.session_state["uploads"] = turn + 1
            receive(file.name, file.getvalue())

    st.file_uploader(label, key=f"{name}.{turn}", on_change=take, **style)
