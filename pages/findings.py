"""The verdicts, and the group figures behind them."""

from typing import Literal

import streamlit as st

from evenhand.dashboard import show, widgets
from evenhand.dashboard.escaping import markdown
from evenhand.dashboard.workspace import current
from evenhand.report import groups, summary
from evenhand.report.groups import select
from evenhand.results.figures import VERDICTS

COLOURS: dict[str, Literal["red", "orange", "green", "gray"]] = {
    "flagged": "red",
    "inconclusive": "orange",
    "clear": "green",
    "not_applicable": "gray",
}
FIRST = 5

if (held := current().audit) and not held.settings.protected:
    st.page_link(show.page_path("concept_effects"), label="See the concept effects", icon=":material/grid_view:")
audit = show.audit_with("groups")
tables = audit.tables
show.lead(summary.headline(audit))
show.note(f"Audited: {summary.decisions(audit)}. {summary.account(audit)} {summary.KEY}")


def verdict_list(findings: list[summary.Finding]) -> None:
    for finding in findings:
        st.markdown(
            f":{COLOURS[finding.verdict]}-badge[{VERDICTS[finding.verdict]}] **{markdown(finding.about)}**  "
            f"\n{markdown(finding.sentence)}"
        )


leading = summary.leading(audit)
with st.container(border=True):
    verdict_list(leading[:FIRST])
if leading[FIRST:]:
    with st.expander(f"More verdicts ({len(leading) - FIRST})"):
        verdict_list(leading[FIRST:])
show.notices(audit.notices, expanded=bool(audit.rows["excluded"]))

with st.container(horizontal=True):
    attribute = show.attribute_choice(list(audit.outline.groups))
    classes = list(select(audit.findings, attribute=attribute).query("metric != 'shift'")["class"].unique())
    class_ = widgets.choose("view.class", "Class, largest finding first", classes) if len(classes) > 1 else classes[0]


def rates_tab() -> None:
    rates, gaps = (select(tables[name], attribute=attribute, class_=class_) for name in ("groups", "gaps"))
    show.chart(groups.rate_chart(audit, rates), "rates")
    show.table(groups.gap_table(gaps), "gaps", gaps)
    show.table(groups.rate_table(rates), "rates", rates)
    show.note(groups.RATES_NOTE)


def ratios_tab() -> None:
    show.chart(groups.ratio_chart(audit, select(audit.groups, attribute=attribute, class_=class_)), "ratios")
    screens = select(audit.screens, attribute=attribute, class_=class_)
    show.table(groups.screen_table(screens), "screens", screens)
    show.note(groups.SCREENS_NOTE)
    for sentence in groups.asides(audit, attribute, class_):
        show.text(sentence)


@st.fragment
def threshold_tab() -> None:
    lowest, highest, step, start = groups.threshold_range(audit)
    threshold = st.slider(
        "Try a threshold", lowest, highest, step=step, format="%g", **widgets.kept("view.threshold", start)
    )
    tried = {name: select(table, attribute=attribute) for name, table in audit.at_threshold(threshold).items()}
    show.chart(groups.rate_chart(audit, tried["groups"]), "tried")
    show.table(groups.gap_table(tried["gaps"]), "gaps at this threshold", tried["gaps"])
    if audit.settings.threshold not in (None, threshold) and st.button("Audit at this threshold"):
        space = current()
        space.choices["threshold"] = threshold
        space.run(vars(audit.settings) | {"threshold": threshold})
        st.rerun()


def scores_tab() -> None:
    drawn = widgets.several(
        f"view.drawn.{attribute}",
        "Groups to draw",
        list(audit.outline.groups[attribute]),
        groups.largest_groups(audit, attribute, 4),
    )
    for column, (name, draw) in zip(
        st.columns(2), (("calibration", groups.calibration_chart), ("roc", groups.roc_chart)), strict=True
    ):
        if name in tables and len(rows := select(tables[name][tables[name].group.isin(drawn)], attribute=attribute)):
            with column:
                show.chart(draw(audit, rows), name)
    auc = select(audit.auc, attribute=attribute)
    show.table(groups.auc_table(auc), "auc", auc)


def proxies_tab() -> None:
    proxies = select(audit.proxies, attribute=attribute)
    show.lead(groups.proxy_sentence(proxies))
    show.table(groups.proxy_table(proxies), "proxies", proxies)


def hiring_tab() -> None:
    show.note(groups.HIRING_NOTE)
    for number, (_, rows) in enumerate(audit.hiring.groupby(["basis", "class", "attribute"], sort=False)):
        if rows.basis.iloc[0] == "scoring" or rows["class"].iloc[0] == class_:
            show.text(groups.hiring_title(audit, rows))
            show.table(groups.hiring_table(audit, rows), f"hiring {number + 1}", rows)


offered = {
    "Rates and gaps": (rates_tab, True),
    "Impact ratios": (ratios_tab, True),
    "Threshold": (threshold_tab, groups.has_threshold(audit)),
    "Calibration and ROC": (scores_tab, "auc" in tables),
    "Proxies": (proxies_tab, "proxies" in tables),
    "Hiring tables": (hiring_tab, "hiring" in tables),
}
show.tabs("findings", {title: draw for title, (draw, possible) in offered.items() if possible})
