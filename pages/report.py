"""Download the audit: the PDF to sign, every table as JSON, and the settings for the command line."""

from datetime import date
from pathlib import Path

import streamlit as st

from evenhand.config import as_command, as_toml
from evenhand.dashboard import show, widgets
from evenhand.report import summary
from evenhand.report.pdf import SECTIONS, possible_sections

audit = show.audit_with("groups")
show.lead(summary.headline(audit))
show.note(
    "The report opens with a one-page summary, and ends with the methods, the data's fingerprint and a place to sign."
)

left, middle, right = st.columns([2, 2, 1])
title = left.text_input("Title", max_chars=120, **widgets.kept("report.title", "Fairness audit"))
auditor = middle.text_input("Auditor", max_chars=120, **widgets.kept("report.auditor", ""))
dated = right.date_input("Date", **widgets.kept("report.date", date.today()))
notes = st.text_area(
    "Notes", placeholder="Scope, the period covered, why these tolerances", **widgets.kept("report.notes", "")
)
possible = possible_sections(audit)
left_out = widgets.several(
    "report.without", "Sections to leave out", possible, format_func=lambda key: SECTIONS[key].title, placeholder="None"
)
include_rows = widgets.tick("report.rows", "Include rows of the table behind the leading bias pairs")
if "hiring" not in possible and st.button("Add hiring tables (Local Law 144)", icon=":material/add:", type="tertiary"):
    audit.include("hiring")
    st.rerun()


def pdf() -> bytes:
    sections = [key for key in possible if key not in left_out]
    return audit.to_pdf(
        title=title, auditor=auditor or "", notes=notes or "", dated=dated, sections=sections, include_rows=include_rows
    )


stem, waiting = Path(audit.table.name).stem.removesuffix(".csv"), not audit.is_complete
with st.container(horizontal=True):
    st.download_button(
        "Download the PDF",
        pdf,
        f"{stem}-audit.pdf",
        "application/pdf",
        type="primary",
        icon=":material/download:",
        on_click="ignore",
        disabled=waiting,
    )
    st.download_button(
        "Every table as JSON",
        audit.to_json,
        f"{stem}-audit.json",
        "application/json",
        on_click="ignore",
        disabled=waiting,
    )
    st.download_button(
        "Settings as TOML", as_toml(audit.settings), "evenhand.toml", "application/toml", on_click="ignore"
    )
if waiting:
    show.note("The report is ready once every analysis has finished.")

st.subheader("Repeat it without a browser", anchor=False)
st.code(as_command(audit.table.name, audit.settings), language=None, wrap_lines=True)
st.markdown(
    "For a gate in CI, download the settings and run `evenhand audit FILE --config evenhand.toml --fail-on flagged`."
)
