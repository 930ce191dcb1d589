"""Each class's true positive rate gap against the group's share of that class."""

import streamlit as st

from evenhand.analyses.groups.trend_blocks import trend_blocks
from evenhand.analyses.mitigation.blocks import leading_methods, mitigated_blocks
from evenhand.analyses.mitigation.names import METHODS
from evenhand.dashboard import show, widgets
from evenhand.dashboard.drawing import composed, draw
from evenhand.results.charts import Plot
from evenhand.results.result import select

audit = show.audit_with("trend", "moods")
header = st.container()
picture, margin = st.columns([3, 1])
with margin:
    attribute = show.attribute_choice(list(audit.outline.groups))
    group = widgets.choose("view.group", "Group, against the rest", list(audit.outline.groups[attribute]))
lead, note, *rest = composed(trend_blocks, audit, attribute, group)
charts = [block for block in rest if isinstance(block, Plot)]
for place, blocks in ((header, [lead]), (picture, charts), (margin, [note])):
    with place:
        draw(blocks, "trend")
draw(rest[len(charts) :])

mitigated = audit.tables.get("mitigated_tpr_trend")
if mitigated is not None and (methods := list(select(mitigated, attribute=attribute, group=group).method)):
    st.subheader("Under each mitigation", anchor=False)
    methods = widgets.several("view.methods", "Draw", methods, leading_methods(audit), format_func=METHODS.get)
    draw(mitigated_blocks(audit, group, methods), "mitigated")
elif not (audit.lacks("retrain") or audit.settings.is_prompted):
    st.page_link(
        show.page_path("retraining"), label="Look for a fix, to see these gaps under it", icon=":material/tune:"
    )
