"""Who is worse off, and the group figures behind that."""

from functools import partial
from typing import Any

import streamlit as st

from evenhand.analyses.base import Choice, Tab
from evenhand.dashboard import show, widgets
from evenhand.dashboard.drawing import composed, draw
from evenhand.dashboard.sessions import current
from evenhand.dashboard.summary import draw_summary, offer_to_rejudge
from evenhand.report.summary import summary
from evenhand.results.blocks import Notices, Text

open_audit, leading = current().audit, show.leading_analysis()
if open_audit and open_audit.settings.concept and not open_audit.settings.protected:
    st.page_link(show.page_path("concept_effects"), label="See the concept effects", icon=":material/grid_view:")
audit = show.audit_with(leading)
overview = composed(summary, audit)
offer_to_rejudge(audit)
draw_summary(overview, audit)
draw([Notices(audit.notices)])


def is_offered(tab: Tab) -> object:
    if tab.by and not audit.settings.protected:
        return False
    return tab.when in audit.tables if isinstance(tab.when, str) else composed(tab.when, audit)


tabs = [tab for analysis in audit.analyses.values() for tab in analysis.tabs if is_offered(tab)]
if not audit.settings.protected:
    st.page_link(show.page_path("shifts"), label="See every edit", icon=":material/swap_horiz:")
if not tabs:
    st.stop()

with st.container(key="evidence"):
    opened_cell = st.session_state.pop("opened cell", "")
    draw([Text("section", "The evidence"), *([Text("paragraph", opened_cell)] if opened_cell else [])])
if audit.settings.protected:
    with st.container(horizontal=True):
        attribute = show.attribute_choice(list(audit.outline.groups))
        classes = composed(audit.analyses[leading].classes, audit, attribute) or [audit.outline.positive]
        class_ = widgets.choose("view.class", "Class, gravest finding first", classes) if classes[1:] else classes[0]


def answer(choice: Choice) -> Any:
    kind, key, label, options, default = choice
    if kind == "threshold":
        lowest, highest, step = options
        threshold = st.slider(label, lowest, highest, step=step, format="%g", **widgets.kept(key, default))
        show.tried_threshold(audit)
        return threshold
    if kind == "several":
        return tuple(widgets.several(key, label, options, default))
    if kind == "maybe":
        return widgets.maybe(key, label, options, default) if options else None
    return widgets.choose(key, label, options) if len(options) > 1 else next(iter(options), None)


def draw_tab(tab: Tab) -> None:
    choices = [{"attribute": attribute, "class": class_}[name] for name in tab.by]
    if tab.choice:
        choices.append(answer(composed(tab.choice, audit, attribute)))
    draw(composed(tab.blocks, audit, *choices), tab.key)


show.tabs("findings", {tab.title: partial(draw_tab, tab) for tab in sorted(tabs, key=lambda tab: tab.order)})
