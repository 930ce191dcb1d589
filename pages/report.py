"""Download the audit: the PDF to sign, every table, a hiring summary, and the settings for the command line."""

from datetime import date
from functools import partial
from pathlib import Path

import streamlit as st

from evenhand.dashboard import show, widgets
from evenhand.dashboard.downloads import download
from evenhand.dashboard.drawing import composed, draw
from evenhand.dashboard.opinion_form import opinion
from evenhand.dashboard.roles import PROMPTS
from evenhand.dashboard.sessions import current
from evenhand.report import summary
from evenhand.report.annotations import comments
from evenhand.report.pdf import SECTIONS, possible_sections
from evenhand.report.record import repeat_blocks, repeats
from evenhand.results.blocks import Text
from evenhand.storage.config import as_toml

audit = show.audit_for("")
head, files = st.container(), st.container(horizontal=True)
show.tried_threshold(audit)

saved, (left, middle, named, right) = audit.report, st.columns([2, 2, 2, 1.2])
with left:
    title = widgets.text("report.title", "Title", saved.get("title", "Fairness audit"), max_chars=120)
with middle:
    auditor = widgets.text("report.auditor", "Auditor", saved.get("auditor", ""), max_chars=120)
with named:
    tool = widgets.text("report.tool", "The tool's name", saved.get("tool", ""))
dated = right.date_input(
    "Date", **widgets.kept("report.dated", saved.get("dated", date.fromisoformat(audit.outline.made)))
)
written = opinion(audit)
hint = "They follow page one: scope, the period covered, why these tolerances"
notes = st.text_area("Notes", placeholder=hint, **widgets.typed("report.notes", saved.get("notes", "")))
possible, titles = possible_sections(audit), {key: section.title for key, section in SECTIONS.items()}
omitted = [key for key in possible if key not in saved.get("sections", possible)]
left_out = widgets.several(
    "view.without", "Sections to leave out", possible, omitted, format_func=titles.get, placeholder="None"
)
include_rows = audit.has_rows and widgets.tick(
    "report.include_rows",
    "Include people's own data: rows, rare words, and the amounts and scores of groups under five",
    saved.get("include_rows", False),
)
if "hiring" not in possible and not audit.lacks("hiring") and audit.is_complete:
    st.button(
        "Add hiring tables (Local Law 144)", icon=":material/add:", type="tertiary", on_click=current().add_hiring
    )
options = {
    "title": title or "Fairness audit",
    "auditor": auditor,
    "tool": tool,
    "notes": notes or "",
    "dated": dated,
} | written
options |= {"sections": [key for key in SECTIONS if key not in left_out], "include_rows": include_rows}
stem, waiting = Path(audit.outline.name).stem.removesuffix(".csv"), not audit.is_complete
if is_hiring := "hiring" in possible:
    draw([Text("subsection", "The hiring summary, to publish")])
    show.note(
        "What New York City's rule asks for, with the tool, the date and the auditor above, and none of the verdicts."
    )
    label, start = "Distribution date: when it was first used", str(saved.get("distribution_date", ""))
    options["distribution_date"] = widgets.text("report.distribution_date", label, start, placeholder="2026-03-31")
    questions = {
        "data_source": (
            "Source and explanation of the data",
            "Whose applicants, and when. For test data: why, and how it was made",
        )
    }
    if audit.hiring.omitted.any():
        questions["omission_reason"] = "Why groups under 2% are left out of the ratios", "The auditor's justification"
    for name, (label, hint) in questions.items():
        options[name] = (
            st.text_area(label, placeholder=hint, **widgets.typed(f"report.{name}", saved.get(name, ""))) or ""
        )
audit.report = {name: value for name, value in options.items() if value is not None}
with head:
    lead = (
        composed(summary.headline, audit)
        if audit.is_complete
        else "The report is ready once every analysis has finished."
    )
    about = (
        f"The report is on {audit.subject}. It has a one-page summary, the evidence, the limits and a place to sign."
    )
    draw([Text("lead", lead), Text("note", about), *(Text("warning", sentence) for sentence in audit.judged_again)])
current_comments = {finding.id: comment for finding, comment in comments(audit)}

if is_hiring:
    with st.container(horizontal=True):
        download("Download the hiring summary", audit.to_hiring_summary, f"{stem}-hiring-summary.pdf", disabled=waiting)
        as_page = partial(audit.to_hiring_summary, as_html=True)
        download("As a web page", as_page, f"{stem}-hiring-summary.html", disabled=waiting)
with files:
    as_pdf, as_html = (partial(write, comments=current_comments) for write in (audit.to_pdf, audit.to_html))
    download("Download the PDF", as_pdf, f"{stem}-audit.pdf", type="primary", disabled=waiting)
    hint = "One file to reopen on the Data page, or to compare a later audit with."
    save = partial(audit.save, include_rows=include_rows)
    download("Save the audit", save, f"{stem}.evenhand", help=hint, disabled=waiting)
    download("The report as HTML", as_html, f"{stem}-audit.html", disabled=waiting)
    download("Every table as xlsx", audit.to_xlsx, f"{stem}-audit.xlsx", disabled=waiting)
    download("Every table as JSON", audit.to_json, f"{stem}-audit.json", disabled=waiting)
    for number, settings in enumerate(composed(repeats, audit), 1):
        nth = f" {number}" if number > 1 else ""
        download(f"Settings{nth} as TOML", partial(as_toml, settings), f"evenhand{nth.strip()}.toml")
    typed = [name for name in audit.settings.prompt if name in PROMPTS]
    for name, prompt in zip(typed, audit.settings.prompts, strict=False):
        download(f"The {name}", prompt.text.encode, f"{name.replace(' ', '-')}.txt")

draw([Text("subsection", "Repeat it without a browser"), *composed(repeat_blocks, audit)])
if typed:
    show.note("The command and the settings do not hold a typed prompt. Save it as a file, and name that in its place.")
show.note(
    "For a gate in CI, download the settings and run: evenhand audit FILE --config evenhand.toml --fail-on flagged"
)
