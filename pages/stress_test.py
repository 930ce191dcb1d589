"""Whether the user's model, and retrained ones, stand up to an edit that should change nothing."""

import streamlit as st

from evenhand.analyses.mitigation import stress_blocks as stress
from evenhand.dashboard import retraining_form, show, widgets
from evenhand.dashboard.drawing import draw
from evenhand.dashboard.sessions import current
from evenhand.results.blocks import Notices, Text

open_audit = current().audit
if open_audit and open_audit.settings.is_prompted:
    st.info("The stress test retrains a model, and a language model that answers a prompt is not retrained here.")
    if open_audit.settings.answer_kind.name != "ranking":
        st.page_link(show.page_path("retraining"), label="Look for a fix of the prompt", icon=":material/tune:")
    st.stop()
audit = show.audit_for("retrain" if open_audit and "stress" in open_audit.tables else "stress", "moods")
settings, header = audit.settings, st.container()
has_twins = "stress" in audit.tables or (audit.has_rows and (settings.twin_text or settings.rule_twins))
offered = {name: title for name, title in stress.KINDS.items() if name != "stress" or has_twins}
kind = next((name for name in offered if name in audit.tables), next(iter(offered)))
if len(offered) > 1:
    kind = widgets.switch("view.stress", "Edit", offered, kind, label_visibility="collapsed")
analysis, done = "retrain" if kind == "stress" else "stress", kind in audit.tables
busy = show.side_job(analysis) or (current().busy and getattr(settings, analysis))
invitation = [
    Text("lead", "See whether a penalty makes decisions stand up to an edit."),
    Text("note", stress.NOTES[kind]),
]
draw(stress.stress_blocks(audit, kind) if done else invitation, head=header)
if audit.has_run(analysis):
    draw([Notices(audit.current[analysis].notices, urgent=not done)])
if analysis == "retrain" and "chosen" in audit.tables:  # Another sweep would replace the chosen model.
    label = "The twins test is part of the search for a fix. Change its models on Retraining"
    st.page_link(show.page_path("retraining"), label=label, icon=":material/tune:")
elif audit.has_rows and not busy:
    with st.expander("Run it again" if done else "How to retrain", expanded=not done or current().has_failed(analysis)):
        run_settings = audit.settings_of(analysis)
        options = retraining_form.ask(run_settings, run_settings.correct and analysis == "retrain")
        retraining_form.start_button(analysis, "Run the stress test", options)
