"""The verdicts, and the group figures behind them."""

import streamlit as st

from evenhand.analyses.groups import blocks
from evenhand.analyses.proxies.analysis import proxy_blocks
from evenhand.dashboard import show, widgets
from evenhand.dashboard.drawing import draw
from evenhand.dashboard.workspace import current
from evenhand.report.summary import summary
from evenhand.results.blocks import Notices

if (held := current().audit) and not held.settings.protected:
    st.page_link(show.page_path("concept_effects"), label="See the concept effects", icon=":material/grid_view:")
audit = show.audit_with("groups")
draw([summary(audit), Notices(audit.notices, urgent=bool(audit.outline.excluded))])

with st.container(horizontal=True):
    attribute = show.attribute_choice(list(audit.outline.groups))
    classes = list(blocks.gaps_of(audit, attribute)["class"].unique())
    class_ = widgets.choose("view.class", "Class, largest finding first", classes) if len(classes) > 1 else classes[0]


@st.fragment
def threshold_tab() -> None:
    lowest, highest, step, start = blocks.threshold_range(audit)
    threshold = st.slider(
        "Try a threshold", lowest, highest, step=step, format="%g", **widgets.kept("view.threshold", start)
    )
    draw(blocks.rate_blocks(audit, attribute, class_, threshold), "tried")
    if audit.settings.threshold not in (None, threshold) and st.button("Audit at this threshold"):
        space = current()
        space.choices["threshold"] = threshold
        space.run(vars(audit.settings) | {"threshold": threshold})
        st.rerun()


def scores_tab() -> None:
    groups, largest = list(audit.outline.groups[attribute]), blocks.largest_groups(audit, attribute, 4)
    draw(
        blocks.score_blocks(
            audit, attribute, widgets.several(f"view.drawn.{attribute}", "Groups to draw", groups, largest)
        )
    )


offered = {
    "Rates and gaps": (lambda: draw(blocks.rate_blocks(audit, attribute, class_), "rates"), True),
    "Impact ratios": (lambda: draw(blocks.ratio_blocks(audit, attribute, class_), "ratios"), True),
    "Threshold": (threshold_tab, blocks.has_threshold(audit)),
    "Calibration and ROC": (scores_tab, "auc" in audit.tables),
    "Proxies": (lambda: draw(proxy_blocks(audit, attribute)), "proxies" in audit.tables),
    "Hiring tables": (lambda: draw(blocks.hiring_blocks(audit, class_)), "hiring" in audit.tables),
}
show.tabs("findings", {title: tab for title, (tab, possible) in offered.items() if possible})
