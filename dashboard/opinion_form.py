"""The auditor's part of the report: a conclusion, recommendations, the finding that leads, and comments."""

from typing import Any

import streamlit as st

from evenhand import Audit
from evenhand.dashboard import show, widgets
from evenhand.dashboard.drawing import draw
from evenhand.dashboard.escaping import markdown
from evenhand.dashboard.sessions import current
from evenhand.report.page_one import MOST_OF_THE_AUDITOR, count_words
from evenhand.results.blocks import Bullets, Text
from evenhand.results.figures import shortened
from evenhand.results.findings import Finding, possible_leads

_COMMENT = "report.comment."
_TEXTS = {
    "conclusion": ("Your conclusion", "What the client should take from this audit"),
    "recommendations": ("Your recommendations", "What the client should do now"),
}


def opinion(audit: Audit) -> dict[str, Any]:
    """Draw the fields, and return them as keywords of `Audit.to_pdf`."""
    written = {}
    _offer_set_aside()
    for column, (name, (label, hint)) in zip(st.columns(2), _TEXTS.items(), strict=True):
        binding = widgets.typed(f"report.{name}", audit.report.get(name, ""))
        written[name] = column.text_area(label, placeholder=hint, **binding) or ""
    if (count := count_words(*written.values())) > MOST_OF_THE_AUDITOR:
        show.note(
            f"That is {count:,} words. Page one has room for {MOST_OF_THE_AUDITOR}, and the whole follows overleaf."
        )
    if not audit.is_complete:
        return written | {name: audit.report.get(name) for name in ("lead", "comments")}
    findings = {finding.id: finding for finding in audit.verdicts}
    return written | {"lead": _lead(audit, findings), "comments": _comments(audit, findings)}


def _offer_set_aside() -> None:
    choices = current().choices
    if not (aside := choices.get("report.aside")):
        return

    def take_back() -> None:
        for name, text in choices.pop("report.aside", {}).items():
            choices[name] = f"{choices.get(name) or ''}\n{text}".strip()

    quoted = " ".join(f"“{shortened(text, 200)}”" for text in aside.values())
    st.warning(markdown(f"You wrote this of another model, so the report leaves it out: {quoted}"))
    st.button("It holds for this one too", on_click=take_back)


def _named(finding: Finding) -> str:
    return f"{finding.reading[2:]}: {shortened(finding.claim, 240)}"


def _lead(audit: Audit, findings: dict[str, Finding]) -> str:
    names = [finding.id for finding in possible_leads(audit.verdicts)]
    chosen = current().choices.get("report.lead", audit.report.get("lead"))
    if chosen and chosen not in names:
        st.warning("The finding that you chose to lead is no longer among the gravest, so it does not lead.")
    if len(names) < 2:
        return ""
    hint = "Any of the gravest can lead. The scorecard shows the others, whichever you choose."
    style = {
        "default": audit.report.get("lead") or None,
        "format_func": lambda name: _named(findings[name]),
        "help": hint,
    }
    return (
        widgets.maybe("report.lead", "The finding that leads", names, "The firmest harm to the most people", **style)
        or ""
    )


def _comments(audit: Audit, findings: dict[str, Finding]) -> dict[str, str]:
    """A comment on a finding that this audit lacks is kept, in case other settings bring that back."""
    typed = {name.removeprefix(_COMMENT): text for name, text in current().choices.items() if name.startswith(_COMMENT)}
    comments = {name: text for name, text in {**audit.report.get("comments", {}), **typed}.items() if text.strip()}
    style = {"format_func": lambda name: _named(findings[name])}
    if name := widgets.maybe("view.commented", "Comment on a finding", list(findings), "Choose a finding", **style):
        show.note(findings[name].sentence)
        st.text_area("Your comment", **widgets.typed(_COMMENT + name, comments.get(name, "")))
    if listed := [f"{_named(finding)} “{comments[name]}”" for name, finding in findings.items() if name in comments]:
        draw([Text("note", "Your comments, which follow page one:"), Bullets(listed)])
    for text in (text for name, text in comments.items() if name not in findings):
        st.warning(markdown(f"This audit lacks the finding of this comment, so the report leaves it out: “{text}”"))
    return comments
