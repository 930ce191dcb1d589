"""Download buttons that build their file after the click, from the inputs as they are then.

`st.download_button` takes its data from the previous run, so it would miss a value typed just before the click. A click
lasts for one run, which other input can interrupt, so the request is stored until the browser has fetched the file.
"""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from evenhand.dashboard import browser, refusals
from evenhand.dashboard.escaping import markdown

_MIME_TYPES = {"csv": "text/csv", "html": "text/html"} | {
    kind: f"application/{kind}" for kind in ("pdf", "json", "toml")
}
_MIME_TYPES["xlsx"] = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_EXPIRY_SECONDS = 60


@dataclass(frozen=True)
class _DownloadRequest:
    content: bytes | str | None = None
    token: str = field(default_factory=lambda: secrets.token_hex(8))
    since: float = field(default_factory=time.monotonic)


def tidy(page: str) -> None:
    """Drop the download requests of other pages, and those that have expired."""
    last_page, requests = st.session_state.get("downloads", (page, {}))
    unexpired = {
        key: request
        for key, request in requests.items()
        if last_page == page and time.monotonic() - request.since < _EXPIRY_SECONDS
    }
    st.session_state["downloads"] = page, unexpired


def _requests() -> dict[str, _DownloadRequest]:
    requests: dict[str, _DownloadRequest] = st.session_state["downloads"][1]
    return requests


def _request_download(key: str) -> None:
    _requests()[key] = _DownloadRequest()


def download(label: str, make: Callable[[], bytes | str], name: str, key: str = "", **style: Any) -> None:
    key, requests = f"download.{key or name}", _requests()
    st.button(markdown(label), key=key, icon=":material/download:", on_click=_request_download, args=(key,), **style)
    if key in requests and requests[key].content is None:
        with refusals.shown(), st.spinner("Writing…"):
            del requests[key]  # If it fails, it is not tried again.
            requests[key] = _DownloadRequest(make())
    if (request := requests.get(key)) and request.content is not None:
        browser.save(request.content, name, _MIME_TYPES.get(name.rpartition(".")[2], "application/zip"), request.token)
