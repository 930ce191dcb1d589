"""The entry script: it finds the visitor's workspace, shows the running job, and navigates."""

import streamlit as st

from evenhand.analyses.comparison.chronology import audit_name
from evenhand.dashboard import browser, downloads, navigation, refusals, show, widgets
from evenhand.dashboard.access import POLICY
from evenhand.dashboard.sessions import attach, current
from evenhand.errors import Notice

st.set_page_config(page_title="Evenhand", page_icon=browser.ICON, layout="wide")
st.logo(browser.ICON)
refusals.install()
with refusals.shown():  # An example's data may fail to download.
    attach()
workspace, page = current(), navigation.current_page()
widgets.start_run()
browser.prepare(page.title)
downloads.tidy(page.title)
with st.sidebar:
    st.html(navigation.MENU)
    if workspace.audit:
        which = "previous audit," if workspace.pending else "audit"
        show.note(f"The {which} of {audit_name(workspace.audit)}, {workspace.audit.outline.used:,} rows")
    else:
        may_leave_machine = POLICY.shared or POLICY.scorers
        show.note("Evenhand: fairness audits" + ("." if may_leave_machine else " that stay on this machine."))

st.title(page.title if page.url_path or workspace.table or workspace.audit else "Evenhand", anchor=False)
save_problem = workspace.keeper.problem(workspace.audit)
if Notice.of(refusals.draw_from_callback(page.title)).setting and page.url_path:
    st.bottom.page_link(show.page_path("data"), label="Change that on the Data page", icon=":material/table:")
with st.container(), refusals.shown():
    show.state_of_the_audit(page.url_path)
try:
    with refusals.shown(st.bottom):
        page.run()
finally:
    has_changed = workspace.keep()
if has_changed and not workspace.busy:
    workspace.keeper.wait(0.2)  # The page is drawn by now. A slower failure is told at the next press.
    if workspace.keeper.problem(workspace.audit) != save_problem:
        st.rerun()
