"""How the gaps changed since an earlier audit."""

import streamlit as st

from evenhand import InputError, compare
from evenhand.analyses.comparison.blocks import comparison_blocks
from evenhand.dashboard import show
from evenhand.dashboard.drawing import draw
from evenhand.dashboard.workspace import current

space, audit = current(), show.audit_with("groups")
finding = st.container()


def receive() -> None:
    if upload := st.session_state["earlier"]:
        space.open_earlier(upload.name, upload.getvalue())


st.file_uploader("An earlier audit, as saved on the Report page", key="earlier", on_change=receive)
show.side_job("earlier")
if space.earlier is None or not audit.is_complete:
    with finding:
        show.lead("Compare this audit with an earlier one: last quarter's, or the one before a fix.")
        show.note("" if audit.is_complete else "The comparison appears once every analysis has finished.")
    st.stop()
try:
    table = compare(space.earlier, audit)
except InputError as error:
    show.problem(str(error))
    st.stop()
draw(comparison_blocks(space.earlier.outline, audit.outline, table), head=finding)
