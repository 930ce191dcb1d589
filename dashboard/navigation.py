"""The pages, and the menu that leads to them.

The menu is one HTML element. Streamlit's is about 300 React components, which it renders again for each batch of
messages from the server, five to eight times a page. assets/navigation.js follows the links without a reload.
"""

import streamlit as st
from streamlit.navigation.page import Page

from evenhand.dashboard.show import page_path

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


def current_page() -> Page:
    """Register the pages with Streamlit, and return the one that the URL names."""
    if "pages" not in st.session_state:
        titles = {name: title for pages in SECTIONS.values() for name, (title, _) in pages.items()}
        st.session_state["pages"] = [st.Page(page_path(name), title=title) for name, title in titles.items()]
    return st.navigation(st.session_state["pages"], position="hidden")


def _section(heading: str, pages: dict[str, tuple[str, str]]) -> str:
    links = "".join(
        f"<a href='./{'' if name == 'data' else name}' data-icon='{icon}' data-testid='stSidebarNavLink'>{title}</a>"
        for name, (title, icon) in pages.items()
    )
    return f"<details open><summary>{heading}</summary>{links}</details>" if heading else links


# Scripts that drive a browser find Streamlit's menu by these test ids.
MENU = (
    "<nav class='eh-menu' aria-label='App pages' data-testid='stSidebarNav'>"
    f"{''.join(_section(heading, pages) for heading, pages in SECTIONS.items())}</nav>"
)
