"""Each class's true positive rate gap against the group's share of that class."""

import streamlit as st

from evenhand.analyses.mitigation.names import METHODS
from evenhand.dashboard import show, widgets
from evenhand.report import groups, retraining
from evenhand.report.groups import select

audit = show.audit_with("trend", "moods")
finding = st.container()
with st.container(horizontal=True):
    attribute = show.attribute_choice(list(audit.outline.groups))
    group = widgets.choose("view.group", "Group, against the rest", list(audit.outline.groups[attribute]))

trends = select(audit.tpr_trend, attribute=attribute)
trend = select(trends, group=group).iloc[0]
gaps = select(audit.tpr_gaps, attribute=attribute, group=group)
with finding:
    show.lead(groups.trend_sentence(trend))
    show.note(
        "The true positive rate (TPR) is the share of a class's true members that are recognised as such. "
        "A rising line means that errors deepen the imbalance that a class already has."
    )
if trend.classes:
    show.chart(groups.trend_chart(audit, gaps, trend), "trend")
show.table(groups.trend_table(gaps), "tpr gaps", gaps)
show.table(groups.trends_table(trends), "tpr trend", trends)

if "mitigated_tpr_trend" in audit.tables and len(
    fixed := select(audit.mitigated_tpr_trend, attribute=attribute, group=group)
):
    st.subheader("Under each mitigation", anchor=False)
    methods = widgets.several(
        "view.methods", "Draw", list(fixed.method), retraining.leading_methods(audit), format_func=METHODS.get
    )
    show.chart(retraining.mitigated_trend_chart(audit, group, methods), "mitigated")
    show.table(retraining.mitigated_trend_table(fixed), "tpr trend by mitigation", fixed)
elif not audit.lacks("retrain"):
    st.page_link(
        show.page_path("retraining"), label="Retrain, to see these gaps under each mitigation", icon=":material/tune:"
    )
