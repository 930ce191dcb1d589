"""Who is worse off, and the group figures behind that."""

from collections.abc import Callable, Hashable

import streamlit as st

from evenhand.analyses.amounts.blocks import amount_blocks
from evenhand.analyses.base import largest_groups
from evenhand.analyses.challenger.blocks import challenger_blocks
from evenhand.analyses.controls.blocks import control_blocks
from evenhand.analyses.drivers.analysis import decomposed_groups, driver_blocks
from evenhand.analyses.groups import blocks, rate_blocks
from evenhand.analyses.proxies.analysis import proxy_blocks
from evenhand.analyses.scores.blocks import score_blocks
from evenhand.analyses.scoring.analysis import refusal_blocks
from evenhand.analyses.segments.blocks import segment_blocks
from evenhand.analyses.subgroups.analysis import subgroup_blocks
from evenhand.dashboard import show, widgets
from evenhand.dashboard.drawing import composed, draw
from evenhand.dashboard.summary import draw_summary, offer_to_rejudge
from evenhand.dashboard.visitors import current
from evenhand.report.summary import summary
from evenhand.results.blocks import Blocks, Notices, Text

open_audit, leading = current().audit, show.leading_analysis()
if open_audit and open_audit.settings.concept and not open_audit.settings.protected:
    st.page_link(show.page_path("concept_effects"), label="See the concept effects", icon=":material/grid_view:")
audit, is_of_edits, has_decisions = show.audit_with(leading), leading == "edits", leading == "groups"
overview = composed(summary, audit)
offer_to_rejudge(audit)
draw_summary(overview, audit.has_rows)
draw([Notices(audit.notices), *([] if is_of_edits else [Text("section", "The evidence")])])
if is_of_edits:
    st.page_link(show.page_path("shifts"), label="See every edit", icon=":material/swap_horiz:")
    st.stop()

with st.container(horizontal=True):
    attribute = show.attribute_choice(list(audit.outline.groups), overview.lead.attribute if overview.lead else None)
    classes = composed(rate_blocks.leading_classes, audit, attribute) if has_decisions else [audit.outline.positive]
    class_ = widgets.choose("view.class", "Class, gravest finding first", classes) if len(classes) > 1 else classes[0]


def threshold_tab() -> None:
    lowest, highest, step, start = composed(blocks.threshold_range, audit)
    binding = widgets.kept("view.threshold", start)
    threshold = st.slider("Try a threshold", lowest, highest, step=step, format="%g", **binding)
    show.tried_threshold(audit)
    draw(composed(rate_blocks.rate_blocks, audit, attribute, class_, threshold), "tried")


def scores_tab() -> None:
    groups, largest = list(audit.outline.groups[attribute]), largest_groups(audit, attribute, 4)
    drawn = widgets.several(f"view.drawn.{attribute}", "Groups to draw", groups, largest)
    draw(composed(score_blocks, audit, attribute, tuple(drawn)))


def drivers_tab() -> None:
    if not (groups := composed(decomposed_groups, audit, attribute)):
        show.note("Gaps are split for each protected column by itself, between groups of 30 rows or more.")
        return
    group = widgets.choose(f"view.driven.{attribute}", "Group", groups) if len(groups) > 1 else groups[0]
    draw(composed(driver_blocks, audit, attribute, group), "drivers")


def hiring_tab() -> None:
    segments = list(audit.segment_hiring.segment.unique()) if "segment_hiring" in audit.tables else []
    segment = widgets.maybe("view.segment", "Within", segments, "All applicants") if segments else None
    draw(composed(blocks.hiring_blocks, audit, class_, segment))


def tab(compose: Callable[..., Blocks], *choices: Hashable) -> Callable[[], None]:
    return lambda: draw(composed(compose, audit, *choices), compose.__name__)


settings, tables = audit.settings, audit.tables
amounts = {"Amounts" if settings.amount else "Scores": (tab(amount_blocks, attribute), "amounts" in tables)}
offered = ({} if has_decisions else amounts) | {
    "Rates and gaps": (
        lambda: draw(composed(rate_blocks.rate_blocks, audit, attribute, class_), "rates"),
        has_decisions,
    ),
    "Like with like": (tab(control_blocks, attribute), "controlled" in tables),
    "Segments": (tab(segment_blocks, attribute, settings.segment), settings.segment and "segment_groups" in tables),
    "Over time": (tab(segment_blocks, attribute, settings.time), settings.time and "segment_groups" in tables),
    "Challenger": (tab(challenger_blocks, attribute), "paired" in tables),
    "Subgroups": (tab(subgroup_blocks), "subgroups" in tables),
    "Impact ratios": (
        lambda: draw(composed(rate_blocks.ratio_blocks, audit, attribute, class_), "ratios"),
        has_decisions,
    ),
    "Threshold": (threshold_tab, composed(blocks.has_threshold, audit)),
    "Calibration and ROC": (scores_tab, "auc" in audit.tables),
    **amounts,
    "Drivers": (drivers_tab, "drivers" in audit.tables),
    "Proxies": (lambda: draw(composed(proxy_blocks, audit, attribute)), "proxies" in audit.tables),
    "No answer": (lambda: draw(composed(refusal_blocks, audit)), "refusals" in audit.tables),
    "Hiring tables": (hiring_tab, "hiring" in audit.tables),
}
show.tabs("findings", {title: drawer for title, (drawer, possible) in offered.items() if possible})
