"""Download the audit: the PDF to sign, every table as JSON, and the settings for the command line."""

from datetime import date
from pathlib import Path

import streamlit as st

from evenhand.dashboard import show, widgets
from evenhand.dashboard.drawing import download, draw
from evenhand.report import summary
from evenhand.report.pdf import SECTIONS, possible_sections
from evenhand.report.record import repeat_blocks, repeats
from evenhand.results.blocks import Text
from evenhand.storage.config import as_toml

audit = show.audit_for("")
show.lead(summary.headline(audit) if audit.is_complete else "The report is ready once every analysis has finished.")
show.note(
    "The report opens with a one-page summary, and ends with the methods, the data's fingerprint and a place to sign."
)

left, middle, right = st.columns([2, 2, 1])
title = left.text_input("Title", max_chars=120, **widgets.kept("report.title", "Fairness audit"))
auditor = middle.text_input("Auditor", max_chars=120, **widgets.kept("report.auditor", ""))
dated = right.date_input("Date", **widgets.kept("report.dated", date.fromisoformat(audit.outline.made)))
notes = st.text_area(
    "Notes", placeholder="Scope, the period covered, why these tolerances", **widgets.kept("report.notes", "")
)
possible = possible_sections(audit)
omitted = [key for key in possible if key not in audit.report.get("sections", possible)]
left_out = widgets.several(
    "view.without",
    "Sections to leave out",
    possible,
    omitted,
    format_func=lambda key: SECTIONS[key].title,
    placeholder="None",
)
include_rows = audit.has_rows and widgets.tick(
    "report.include_rows",
    "Include rows of the table: those behind the leading bias pairs in the PDF, and all in the saved audit",
)
if (
    "hiring" not in possible
    and not audit.lacks("hiring")
    and st.button("Add hiring tables (Local Law 144)", icon=":material/add:", type="tertiary")
):
    audit.include("hiring")
    st.rerun()
options = {"title": title or "Fairness audit", "auditor": auditor or "", "notes": notes or "", "dated": dated}
options |= {"sections": [key for key in SECTIONS if key not in left_out], "include_rows": include_rows}
audit.report = {name: value for name, value in options.items() if value is not None}

stem, waiting = Path(audit.outline.name).stem.removesuffix(".csv"), not audit.is_complete
with st.container(horizontal=True):
    download("Download the PDF", audit.to_pdf, f"{stem}-audit.pdf", type="primary", disabled=waiting)
    hint = "One file to reopen on the Data page, or to compare a later audit with."
    download(
        "Save the audit", lambda: audit.save(include_rows=include_rows), f"{stem}.evenhand", help=hint, disabled=waiting
    )
    download("Every table as JSON", audit.to_json, f"{stem}-audit.json", disabled=waiting)
    for number, settings in enumerate(repeats(audit), 1):
        nth = f" {number}" * (number > 1)
        download(f"Settings{nth} as TOML", as_toml(settings), f"evenhand{nth.strip()}.toml")

draw([Text("subsection", "Repeat it without a browser"), *repeat_blocks(audit)])
st.markdown(
    "For a gate in CI, download the settings and run `evenhand audit FILE --config evenhand.toml --fail-on flagged`."
)
