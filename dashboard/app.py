"""The entry script: it finds the visitor's workspace, shows the running job, and navigates."""

import streamlit as st

from evenhand import InputError
from evenhand.dashboard import browser, downloads, navigation, show
from evenhand.dashboard.access import POLICY
from evenhand.dashboard.sessions import attach

st.set_page_config(page_title="Evenhand", page_icon=browser.ICON, layout="wide")
st.logo(browser.ICON)
try:
    workspace = attach()
except InputError as error:  # An example whose data could not be downloaded.
    workspace = attach()
    show.problem(str(error))
page = navigation.current_page()
browser.prepare(page.title)
downloads.tidy(page.title)
with st.sidebar:
    st.html(navigation.MENU)
    if workspace.audit:
        which = "previous audit," if workspace.pending else "audit"
        show.note(f"The {which} of {workspace.audit.outline.name}, {workspace.audit.outline.used:,} rows")
    else:
        may_leave_machine = POLICY.shared or POLICY.scorers
        show.note("Evenhand: fairness audits" + ("." if may_leave_machine else " that stay on this machine."))

st.title(page.title if page.url_path or workspace.table or workspace.audit else "Evenhand", anchor=False)
save_problem = workspace.keeper.problem(workspace.audit)
with st.container():
    show.state_of_the_audit(page.url_path)
try:
    page.run()
finally:
    has_changed = workspace.keep()
if has_changed and not workspace.busy:
    workspace.keeper.wait(0.2)  # The page is drawn by now. A slower failure is told at the next press.
    if workspace.keeper.problem(workspace.audit) != save_problem:
        st.rerun()
