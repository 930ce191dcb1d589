"""Every visitor's workspace. They live outside Streamlit's session, each under an unguessable id in the URL."""

import threading
from collections import OrderedDict

import streamlit as st

from evenhand.dashboard.workspace import Workspace
from evenhand.examples import EXAMPLES

_MAX_WORKSPACES = 32
_MAX_BYTES = 4 * 10**9
_WORKSPACES: OrderedDict[str, Workspace] = OrderedDict()
_LOCK = threading.Lock()


def attach() -> Workspace:
    """The workspace of this session or this URL, or else a new one. The least recently used is evicted."""
    with _LOCK:
        workspace = st.session_state.get("workspace") or _WORKSPACES.get(st.query_params.get("id", "")) or Workspace()
        _WORKSPACES[workspace.id] = st.session_state["workspace"] = workspace
        _WORKSPACES.move_to_end(workspace.id)
        _make_room(workspace)
    if st.query_params.get("id") != workspace.id:
        st.query_params["id"] = workspace.id
    if (example := st.query_params.pop("example", None)) in EXAMPLES and not (workspace.upload or workspace.audit):
        workspace.open_example(example)
    return workspace


def _make_room(newest: Workspace) -> None:
    """Evict workspaces beyond the limits on their number and memory, empty ones first."""
    while len(_WORKSPACES) > _MAX_WORKSPACES:
        empty = (
            key
            for key, candidate in _WORKSPACES.items()
            if not (candidate.upload or candidate.audit) and candidate is not newest
        )
        _WORKSPACES.pop(next(empty, next(iter(_WORKSPACES)))).forget()
    for candidate in list(_WORKSPACES.values()):
        if (
            candidate.size
            and candidate is not newest
            and sum(other.size for other in _WORKSPACES.values()) > _MAX_BYTES
        ):
            candidate.forget()


def current() -> Workspace:
    workspace: Workspace = st.session_state["workspace"]
    return workspace
