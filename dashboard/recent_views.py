"""The list of recent audits, to open or to forget."""

from collections.abc import Callable
from datetime import date

import streamlit as st

from evenhand import InputError
from evenhand.dashboard import autosave, show
from evenhand.dashboard.drawing import draw
from evenhand.dashboard.sessions import current
from evenhand.results.blocks import Text
from evenhand.results.figures import shortened
from evenhand.storage import recent


def forgetting(label: str, forget: Callable[[], None], **style: object) -> None:
    """A button that calls `forget`, and shows an error if that fails."""
    if st.button(label, **style):  # type: ignore[arg-type]
        try:
            forget()
        except InputError as error:
            show.problem(f"It was not forgotten. {error}")
        else:
            st.rerun()


def what_is_kept() -> str:
    if not autosave.keeps():
        return "This server keeps no new audit on disk, so a restart forgets it. To keep one, save it on Report."
    return (
        f"Up to {recent.MOST} recent audits are kept on this computer, in {recent.folder()}: their results, choices "
        "and report notes, but not the table's rows."
    )


def recent_audits(entries: list[recent.Entry]) -> None:
    workspace = current()
    show.note(what_is_kept())
    for entry in entries:
        is_open = entry.key == workspace.keeper.key(workspace.audit)
        with st.container(border=True, key=f"recent-{entry.key}"):
            words, buttons = st.columns([4, 1], vertical_alignment="center")
            with words, st.container(gap="xsmall"):
                draw(_description(entry, is_open))
            with buttons, st.container(horizontal=True, horizontal_alignment="right", gap="xsmall"):
                if st.button("Open", key=f"recent.open.{entry.key}", disabled=not entry.card):
                    _open(None if is_open else entry.key)
                forgetting("Forget", lambda: autosave.forget(entry.key), key=f"recent.forget.{entry.key}")  # noqa: B023


def _description(entry: recent.Entry, is_open: bool) -> list[Text]:
    when = f"{_format_date(entry.changed)}, {entry.changed:%H:%M}"
    if not (card := entry.card):
        why = "The file is damaged, or is from a later Evenhand."
        return [Text("lead", "An audit that cannot be read"), Text("note", f"{when}. {why}")]
    if (made := date.fromisoformat(card.made)) != entry.changed.date():
        when = f"{_format_date(made)}, last changed on {when}"
    title = f"{shortened(card.name)}, by {card.protected}" if card.protected else shortened(card.name)
    title += ("" if card.finished else " (unfinished)") + (" (open now)" if is_open else "")
    return [Text("lead", title), Text("paragraph", card.headline), Text("note", f"{when}. An audit of {card.about}.")]


def _format_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def _open(key: str | None) -> None:
    """Load the recent audit `key` and go to its results. With None, the open audit stays, with its rows."""
    workspace = current()
    if key:
        workspace.open_recent(key)
        if workspace.problem:
            st.rerun()
    settings = workspace.audit.settings if workspace.audit else None
    only_stress = settings and settings.stress and not (settings.protected or settings.edit or settings.concept)
    st.switch_page(show.page_path("stress_test" if only_stress else "findings"))
