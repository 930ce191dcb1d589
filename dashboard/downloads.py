"""Buttons that make a file after the press, from all that is then on the screen.

Streamlit's own button belongs to the run before, so a value that is typed just before the press would miss it. And a
press lasts only for one run, which any other input cuts short, so it is kept here until the browser has had the file.
"""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from evenhand import InputError
from evenhand.dashboard import browser
from evenhand.dashboard.escaping import markdown, without_flags

_KINDS = {"csv": "text/csv", "html": "text/html"} | {kind: f"application/{kind}" for kind in ("pdf", "json", "toml")}
_KINDS["xlsx"] = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_SECONDS_KEPT = 60


@dataclass(frozen=True)
class _Order:
    content: bytes | str | None = None
    token: str = field(default_factory=lambda: secrets.token_hex(8))
    since: float = field(default_factory=time.monotonic)


def tidy(page: str) -> None:
    """Drop the files of other pages, and those that the browser has had time to take."""
    last, orders = st.session_state.get("downloads", (page, {}))
    fresh = {key: own for key, own in orders.items() if last == page and time.monotonic() - own.since < _SECONDS_KEPT}
    st.session_state["downloads"] = page, fresh


def _orders() -> dict[str, _Order]:
    orders: dict[str, _Order] = st.session_state["downloads"][1]
    return orders


def _pressed(key: str) -> None:
    _orders()[key] = _Order()


def download(label: str, make: Callable[[], bytes | str], name: str, key: str = "", **style: Any) -> None:
    key, orders = f"download.{key or name}", _orders()
    st.button(markdown(label), key=key, icon=":material/download:", on_click=_pressed, args=(key,), **style)
    if key in orders and orders[key].content is None:
        try:
            with st.spinner("Writing…"):
                del orders[key]  # If it fails, it is not tried again.
                orders[key] = _Order(make())
        except InputError as error:
            st.error(markdown(without_flags(str(error))), icon=":material/error:")
    if (order := orders.get(key)) and order.content is not None:
        browser.save(order.content, name, _KINDS.get(name.rpartition(".")[2], "application/zip"), order.token)
