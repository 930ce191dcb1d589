"""Who is worse off, and the group figures behind that."""

import streamlit as st

from evenhand.analyses.drivers.analysis import driven_groups, driver_blocks
from evenhand.analyses.groups import blocks, rate_blocks
from evenhand.analyses.proxies.analysis import proxy_blocks
from evenhand.analyses.scoring.analysis import refusal_blocks
from evenhand.dashboard import show, widgets
from evenhand.dashboard.drawing import composed, draw
from evenhand.dashboard.summary import draw_summary
from evenhand.dashboard.visitors import current
from evenhand.report.summary import summary
from evenhand.results.blocks import Notices, Text

held, leading = current().audit, show.leading_analysis()
if held and held.settings.concept and not held.settings.protected:
    st.page_link(show.page_path("concept_effects"), label="See the concept effects", icon=":material/grid_view:")
audit, is_of_edits = show.audit_with(leading), leading == "edits"
found = composed(summary, audit)
draw_summary(found, audit.has_rows)
draw([Notices(audit.notices), *[Text("section", "The evidence")] * (not is_of_edits)])
if is_of_edits:
    st.page_link(show.page_path("shifts"), label="See every edit", icon=":material/swap_horiz:")
    st.stop()

with st.container(horizontal=True):
    attribute = show.attribute_choice(list(audit.outline.groups), found.lead.attribute if found.lead else None)
    classes = composed(rate_blocks.leading_classes, audit, attribute)
    class_ = widgets.choose("view.class", "Class, gravest finding first", classes) if len(classes) > 1 else classes[0]


def threshold_tab() -> None:
    lowest, highest, step, start = composed(blocks.threshold_range, audit)
    tie = widgets.kept("view.threshold", start)
    threshold = st.slider("Try a threshold", lowest, highest, step=step, format="%g", **tie)
    show.tried_threshold(audit)
    draw(composed(rate_blocks.rate_blocks, audit, attribute, class_, threshold), "tried")


def scores_tab() -> None:
    groups, largest = list(audit.outline.groups[attribute]), rate_blocks.largest_groups(audit, attribute, 4)
    drawn = widgets.several(f"view.drawn.{attribute}", "Groups to draw", groups, largest)
    draw(composed(blocks.score_blocks, audit, attribute, tuple(drawn)))


def drivers_tab() -> None:
    if not (groups := composed(driven_groups, audit, attribute)):
        show.note("Gaps are split for each protected column by itself, between groups of 30 rows or more.")
        return
    group = widgets.choose(f"view.driven.{attribute}", "Group", groups) if len(groups) > 1 else groups[0]
    draw(composed(driver_blocks, audit, attribute, group), "drivers")


offered = {
    "Rates and gaps": (lambda: draw(composed(rate_blocks.rate_blocks, audit, attribute, class_), "rates"), True),
    "Impact ratios": (lambda: draw(composed(rate_blocks.ratio_blocks, audit, attribute, class_), "ratios"), True),
    "Threshold": (threshold_tab, composed(blocks.has_threshold, audit)),
    "Calibration and ROC": (scores_tab, "auc" in audit.tables),
    "Drivers": (drivers_tab, "drivers" in audit.tables),
    "Proxies": (lambda: draw(composed(proxy_blocks, audit, attribute)), "proxies" in audit.tables),
    "No answer": (lambda: draw(composed(refusal_blocks, audit)), "refusals" in audit.tables),
    "Hiring tables": (lambda: draw(composed(blocks.hiring_blocks, audit, class_)), "hiring" in audit.tables),
}
show.tabs("findings", {title: tab for title, (tab, possible) in offered.items() if possible})
