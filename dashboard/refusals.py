"""Turns an `InputError` into a message on the page, wherever it was raised. A `Job` keeps its error as `problem`.

Streamlit runs callbacks and fragments outside the entry script. Its own hook, `on_script_error`, is only for an app
served as ASGI, and leaves a blank page after a callback fails. So `install` wraps the two places that call them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import streamlit as st
from streamlit.runtime import fragment
from streamlit.runtime.state.session_state import WStates

from evenhand import InputError
from evenhand.dashboard.escaping import markdown, without_flags


def draw(message: str, place: Any = st) -> None:
    """A message from the library, without the command-line flag that it suggests."""
    place.error(markdown(without_flags(message)), icon=":material/error:")


@contextmanager
def shown(place: Any = st) -> Iterator[None]:
    """An `InputError` ends the block and is drawn in `place`. The page goes on."""
    try:
        yield
    except InputError as error:
        draw(str(error), place)


def draw_from_callback(page: str) -> str:
    """Draw the last callback's error at the foot of the window, until another callback runs or the page changes.

    Returns its message, which is empty if there is none.
    """
    if st.session_state.get("last page") != page:
        st.session_state.pop("refusal", None)
    st.session_state["last page"] = page
    if message := str(st.session_state.get("refusal", "")):
        draw(message, st.bottom)
    return message


@cache
def install() -> None:
    """Catch the `InputError`s of every callback, fragment and dialog in this process."""
    call_callback, handle_exception = WStates.call_callback, fragment.handle_user_script_exception

    def call_guarded(states: WStates, widget_id: str) -> None:
        st.session_state.pop("refusal", None)
        try:
            call_callback(states, widget_id)
        except InputError as error:
            st.session_state["refusal"] = str(error)
            st.rerun()  # The whole page, since a fragment's rerun would not draw it.

    def handle_in_fragment(error: Exception, *handlers: Any) -> None:
        if isinstance(error, InputError):
            draw(str(error))
        else:
            handle_exception(error, *handlers)

    WStates.call_callback = call_guarded  # type: ignore[method-assign, assignment]
    fragment.handle_user_script_exception = handle_in_fragment  # type: ignore[assignment]
