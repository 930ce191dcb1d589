"""Widgets whose values outlive a page change or a reload, because the workspace keeps them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st

from evenhand.dashboard.workspace import current


def kept(
    name: str, default: Any, valid: Callable[[Any], bool] = lambda _: True, then: Callable[[], None] | None = None
) -> dict[str, Any]:
    """The `key` and `on_change` that tie a widget to the choice `name`. `then` is called after a change."""
    space = current()
    value = space.choices.get(name, default)
    st.session_state[name] = value if valid(value) else default

    def store() -> None:
        space.choices[name] = st.session_state[name]
        if then:
            then()

    return {"key": name, "on_change": store}


def choose(name: str, label: str, options: Sequence[Any], default: Any = None, **style: Any) -> Any:
    """One of the options; by default the first."""
    default = default if default in options else next(iter(options), None)
    return st.selectbox(label, options, **kept(name, default, lambda value: value in options), **style)


def maybe(name: str, label: str, options: Sequence[Any], placeholder: str = "None", **style: Any) -> Any:
    """One of the options, or None."""
    tie = kept(name, None, lambda value: value in options, style.pop("then", None))
    return st.selectbox(label, options, index=None, placeholder=placeholder, **tie, **style)


def several(name: str, label: str, options: Sequence[Any], default: Sequence[Any] = (), **style: Any) -> list[Any]:
    tie = kept(name, list(default))
    st.session_state[name] = [value for value in st.session_state[name] if value in options]
    return st.multiselect(label, options, **tie, **style)


def switch(name: str, label: str, options: Mapping[Any, str], default: Any = None, **style: Any) -> Any:
    """One of a few fixed options, which `options` maps to their wording."""
    style.setdefault("horizontal", True)
    return st.radio(
        label,
        list(options),
        format_func=options.__getitem__,
        **kept(name, default if default in options else next(iter(options)), lambda value: value in options),
        **style,
    )


def tick(name: str, label: str, **style: Any) -> bool:
    return st.checkbox(label, **kept(name, False), **style)
