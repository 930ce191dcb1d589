"""Every visitor's workspace. They live outside Streamlit's session, each under an unguessable id in the URL."""

import threading
from collections import OrderedDict

import streamlit as st

from evenhand.dashboard.workspace import Workspace
from evenhand.examples import EXAMPLES

_MOST_WORKSPACES = 32
_MOST_BYTES = 4 * 10**9
_WORKSPACES: OrderedDict[str, Workspace] = OrderedDict()
_LOCK = threading.Lock()


def attach() -> Workspace:
    """The workspace of this session or this URL, or else a new one. The least recently used gives way."""
    with _LOCK:
        space = st.session_state.get("workspace") or _WORKSPACES.get(st.query_params.get("id", "")) or Workspace()
        _WORKSPACES[space.id] = st.session_state["workspace"] = space
        _WORKSPACES.move_to_end(space.id)
        _make_room(space)
    if (example := st.query_params.pop("example", None)) in EXAMPLES and not (space.upload or space.audit):
        space.open_example(example)
    if st.query_params.get("id") != space.id:
        st.query_params["id"] = space.id
    return space


def _make_room(newest: Workspace) -> None:
    """Empty workspaces go first, so that idle visitors push out nobody's table."""
    while len(_WORKSPACES) > _MOST_WORKSPACES:
        empty = (key for key, own in _WORKSPACES.items() if not (own.upload or own.audit) and own is not newest)
        _WORKSPACES.pop(next(empty, next(iter(_WORKSPACES)))).forget()
    for own in list(_WORKSPACES.values()):
        if own.size and own is not newest and sum(each.size for each in _WORKSPACES.values()) > _MOST_BYTES:
            own.forget()


def current() -> Workspace:
    space: Workspace = st.session_state["workspace"]
    return space
