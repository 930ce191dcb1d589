"""Each class's true positive rate gap against the group's share of that class."""

import streamlit as st

from evenhand.dashboard import show, widgets
from evenhand.report import groups
from evenhand.report.groups import select

audit = show.audit_with("trend", example="moods")
finding = st.container()
with st.container(horizontal=True):
    attribute = show.attribute_choice(list(audit.data.attributes))
    group = widgets.choose("view.group", "Group, against the rest", audit.data.attributes[attribute].names)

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
