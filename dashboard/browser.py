"""Styles and scripts for what Streamlit has no API for. No user's text ever reaches a script."""

import secrets
from importlib.resources import files

import streamlit as st

from evenhand.render.html import STYLE

_ASSETS = files("evenhand.assets")
_STYLE = f"<style>{STYLE}{(_ASSETS / 'dashboard.css').read_text(encoding='utf-8')}</style>"
_SCRIPTS = "".join(
    (_ASSETS / name).read_text(encoding="utf-8") for name in ("declutter.js", "dropdowns.js", "navigation.js")
)
_CELL_LISTENER = (_ASSETS / "scorecard.js").read_text(encoding="utf-8")
ICON = (_ASSETS / "icon.svg").read_text(encoding="utf-8")


def _run_script(script: str) -> None:
    """Run JavaScript in the page. A random comment makes the element new, so that it runs at every call."""
    st.html(f"<script>{{{script}}} // {secrets.token_hex(4)}</script>", unsafe_allow_javascript=True)


def prepare(page: str) -> None:
    """Send the styles and scripts. On a new `page` the script runs again: it marks the link and scrolls up."""
    st.html(_STYLE)
    with st.container(key="unseen-page"):
        st.html(f"<script>{{{_SCRIPTS}showPage()}} // {page}</script>", unsafe_allow_javascript=True)


def _when_drawn(selector: str, action: str) -> None:
    """Poll until an element matches `selector`, then run the JavaScript `action` with it as `found`."""
    _run_script(
        f"const script = document.currentScript, look = () => {{ const found = document.querySelector('{selector}');"
        f"if (found) {{ {action} }} else if (script.isConnected) setTimeout(look, 50) }}; look()"
    )


def scroll_to_evidence() -> None:
    with st.container(key="unseen-scroll"):
        scroll = "document.querySelector(`.st-key-evidence`).scrollIntoView({behavior: `smooth`})"
        _when_drawn("[data-test-script-state=notRunning] [data-testid=stTabs]", scroll)


def pressed_cell() -> str | None:
    """The value of the scorecard's button that caused this run, if one did."""
    listener = st.components.v2.component("scorecard", js=_CELL_LISTENER)
    with st.container(key="unseen-scorecard"):
        pressed = listener(key="scorecard", on_cell_change=lambda: None).cell
    return pressed if isinstance(pressed, str) else None


def save(content: bytes | str, name: str, kind: str, token: str) -> None:
    """Start a download, by clicking a hidden button: once for each `token`, however often it is drawn."""
    key = f"unseen-{token}"
    with st.container(key=key):
        st.download_button("Keep", content, name, kind, key=f"{key}-file", on_click="ignore")
        _when_drawn(f".st-key-{key} button", f"window['{key}'] ??= (found.click(), true)")
