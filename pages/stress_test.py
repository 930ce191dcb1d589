"""Whether retrained models stand up to an edit that should change nothing."""

import streamlit as st

from evenhand.dashboard import retraining_form, show, widgets
from evenhand.dashboard.workspace import current
from evenhand.report import retraining, stress

audit = show.audit_for("stress", "moods")
settings, finding = audit.settings, st.container()
has_twins = "stress" in audit.tables or (audit.has_rows and (settings.twin_text or settings.rule_twins))
offered = {name: title for name, title in stress.KINDS.items() if name != "stress" or has_twins}
kind = widgets.switch("view.stress", "Edit", offered) if len(offered) > 1 else next(iter(offered))
analysis, rows = "retrain" if kind == "stress" else "stress", audit.tables.get(kind)
with finding:
    show.lead(
        "See whether a penalty makes decisions stand up to an edit." if rows is None else stress.stress_sentence(rows)
    )
    show.note(stress.NOTES[kind])
if not show.side_job(analysis) and audit.has_rows and not (current().busy and getattr(settings, analysis)):
    with st.expander("How to retrain" if rows is None else "Run it again", expanded=rows is None):
        retraining_form.start_button(audit, analysis, "Run the stress test", retraining_form.ask(audit))
if audit.has_run(analysis):
    show.notices(audit.run(analysis).notices, expanded=rows is None)
if rows is None:
    st.stop()

columns = st.columns(2)
for number, chart in enumerate(stress.stress_charts(rows)):
    with columns[number % 2]:
        show.chart(chart, f"stress {number}")
show.note(f"{retraining.BAND_NOTE} The table has the first seed's models, and the download every seed.")
show.table(stress.stress_table(stress.first_seed(rows)), "stress test", rows)
