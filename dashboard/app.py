"""The entry script: it finds the visitor's workspace, shows the running job, and navigates."""

from importlib.resources import files

import streamlit as st

from evenhand import InputError
from evenhand.dashboard import browser, downloads, show
from evenhand.dashboard.access import POLICY
from evenhand.dashboard.visitors import attach

SECTIONS = {
    "": {"data": ("Data", "table")},
    "What happened": {
        "findings": ("Findings", "balance"),
        "tpr_gap": ("TPR gap", "trending_up"),
        "compare": ("Compare", "compare_arrows"),
    },
    "Why": {
        "shifts": ("Shifts", "swap_horiz"),
        "bias_pairs": ("Bias pairs", "grid_on"),
        "concept_effects": ("Concept effects", "grid_view"),
        "geometry": ("Geometry", "scatter_plot"),
    },
    "What would fix it": {"retraining": ("Retraining", "tune"), "stress_test": ("Stress test", "fitness_center")},
    "Sign off": {"report": ("Report", "description")},
    "The papers": {"studies": ("Studies", "science")},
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
pages = {
    section: [
        st.Page(show.page_path(name), title=title, icon=f":material/{icon}:") for name, (title, icon) in own.items()
    ]
    for section, own in SECTIONS.items()
}
page = st.navigation(pages, expanded=True)
browser.prepare(page.title)
downloads.tidy(page.title)
with st.sidebar:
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
