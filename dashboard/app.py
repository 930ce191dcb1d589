"""The entry script: it finds the visitor's workspace, shows the running job, and navigates."""

from importlib.resources import files

import streamlit as st

from evenhand import InputError
from evenhand.dashboard import show
from evenhand.dashboard.workspace import attach

PAGES = {
    "data": ("Data", "table"),
    "findings": ("Findings", "balance"),
    "tpr_gap": ("TPR gap", "trending_up"),
    "bias_pairs": ("Bias pairs", "grid_on"),
    "shifts": ("Shifts", "swap_horiz"),
    "geometry": ("Geometry", "scatter_plot"),
    "concept_effects": ("Concept effects", "grid_view"),
    "retraining": ("Retraining", "tune"),
    "stress_test": ("Stress test", "fitness_center"),
    "studies": ("Studies", "science"),
    "compare": ("Compare", "compare_arrows"),
    "report": ("Report", "description"),
}
ICON = (files("evenhand.assets") / "icon.svg").read_text(encoding="utf-8")

# Without an icon of its own, Streamlit fetches each page's icon for the browser's tab from Google.
st.set_page_config(page_title="Evenhand", page_icon=ICON, layout="wide")
st.logo(ICON)
try:
    space = attach()
except InputError as error:  # An example whose data could not be downloaded.
    space = attach()
    show.problem(str(error))
pages = [st.Page(show.page_path(name), title=title, icon=f":material/{icon}:") for name, (title, icon) in PAGES.items()]
page = st.navigation(pages, expanded=True)
with st.sidebar:
    st.subheader("Evenhand", anchor=False)
    if space.table:
        show.note(f"{space.table.name}, {len(space.table.frame):,} rows")
    elif space.audit:
        show.note(f"A saved audit of {space.audit.outline.name}")
    else:
        show.note("Fairness audits that stay on this machine.")

st.title(page.title, anchor=False)
with st.container():
    if (job := space.job) and job.running:
        show.progress(job, lambda: (space.table, space.audit, space.audit and len(space.audit.tables)))
    elif job and job.problem:
        show.problem(job.problem)
    elif job and job.stopped and space.audit:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning("The audit was stopped. What it had finished is kept.")
            st.button("Resume", on_click=space.resume)
page.run()
