"""The entry script: it finds the visitor's workspace, shows the running job, and navigates."""

import streamlit as st

from evenhand import InputError
from evenhand.dashboard import browser, downloads, navigation, show
from evenhand.dashboard.access import POLICY
from evenhand.dashboard.visitors import attach

st.set_page_config(page_title="Evenhand", page_icon=browser.ICON, layout="wide")
st.logo(browser.ICON)
try:
    space = attach()
except InputError as error:  # An example whose data could not be downloaded.
    space = attach()
    show.problem(str(error))
page = navigation.current_page()
browser.prepare(page.title)
downloads.tidy(page.title)
with st.sidebar:
    st.html(navigation.MENU)
    if space.audit:
        which = "previous audit," if space.pending else "audit"
        show.note(f"The {which} of {space.audit.outline.name}, {space.audit.outline.used:,} rows")
    else:
        is_elsewhere = POLICY.shared or POLICY.scorers
        show.note("Evenhand: fairness audits" + ("." if is_elsewhere else " that stay on this machine."))

st.title(page.title if page.url_path or space.table or space.audit else "Evenhand", anchor=False)
unkept = space.keeper.problem(space.audit)
with st.container():
    show.state_of_the_audit(page.url_path)
try:
    page.run()
finally:
    has_changed = space.keep()
if has_changed and not space.busy:
    space.keeper.wait(0.2)  # The page is drawn by now. A slower failure is told at the next press.
    if space.keeper.problem(space.audit) != unkept:
        st.rerun()
