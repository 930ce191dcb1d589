"""How the model's output changes when rows are moved to another group, and how far that can be trusted."""

import streamlit as st

from evenhand import InputError
from evenhand.analyses.counterfactuals import shift_blocks as shifts
from evenhand.analyses.counterfactuals.fidelity_blocks import fidelity_blocks
from evenhand.dashboard import edit_views, show, widgets
from evenhand.dashboard.downloads import download
from evenhand.dashboard.drawing import composed, draw, picture_first
from evenhand.data.output import csv_bytes
from evenhand.results.blocks import Listing
from evenhand.results.result import select

header, selectors = st.container(), show.selectors()
edit_views.lead_shifts(header, selectors)
audit = show.audit_with("shifts", "moods")
fitted, tables = composed(shifts.fitted_groups, audit), audit.tables
with selectors:
    attribute = show.attribute_choice(list(fitted))
rows = shifts.of_interest(audit, select(audit.shifts, attribute=attribute))
opening = composed(shifts.opening_blocks, audit, attribute)
if "flips" not in tables or (flips := select(audit.flips, attribute=attribute)).empty:
    draw(opening, head=header)
    st.stop()
all_shifts = picture_first([*opening, *composed(shifts.shift_blocks, audit, attribute)], header)


def rows_tab() -> None:
    with st.container(horizontal=True):
        estimator = show.estimator_choice(shifts.row_estimators(audit, attribute))
        possible = select(rows, estimator="anchored") if estimator == "learned" else select(flips, estimator=estimator)
        source = widgets.choose("view.source", "From", list(possible.source.unique()))
        target = widgets.choose("view.target", "To", list(select(possible, source=source).target.unique()))
        class_ = widgets.choose("view.shifted", "Probability of", list(shifts.largest(rows)["class"].unique()))
    if target is not None:
        draw([shifts.effect_chart(audit, attribute, source, target)], "effects")
        show.stop_without_rows(audit)
        moved = audit.counterfactuals.moved_rows(attribute, estimator, source, target)
        caption = f"The {min(len(moved), 100)} most affected of {len(moved):,} rows."
        draw([Listing("most affected rows", shifts.moved_table(audit, moved.head(100), [class_]), caption=caption)])


def twins_tab() -> None:
    if "fidelity" not in tables:
        show.offer(
            "This needs twins: texts edited to another group. Fill in this worksheet of random ones, or give a column "
            "of them, or rule-made ones. All go in on the Data page, under 'What the model reads'.",
            "moods",
        )
        if audit.has_rows:
            download("The worksheet", lambda: csv_bytes(audit.worksheet()), "worksheet.csv")
        return
    verdict = st.container()
    draw(fidelity_blocks(audit, show.estimator_choice(), attribute), "twins", verdict)


def text_tab() -> None:
    show.stop_without_rows(audit)
    text = st.text_area("A text of your own", **widgets.typed("view.text"))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        source = widgets.choose("view.about", "As written, it is about", fitted[attribute])
        estimator = show.estimator_choice()
        st.button("Show", type="primary")
    if text and text.strip():
        try:
            with st.spinner("Encoding…"):
                draw(list(shifts.typed_text_blocks(audit, text.strip(), attribute, estimator, source)))
        except InputError as error:
            show.problem(str(error))


drawers = {
    "All shifts": lambda: draw(all_shifts, "shifts"),
    "Individual rows": rows_tab,
}
if "edits" in tables and len(select(audit.edits, edit="twins", attribute=attribute)):
    drawers["Before and after"] = lambda: edit_views.examples_tab(audit, ("twins", attribute))
show.tabs(
    "shifts", drawers | ({"Check against real edits": twins_tab, "Try a text": text_tab} if audit.settings.text else {})
)
