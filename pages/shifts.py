"""How the model's output changes when rows are moved to another group, and how far that can be trusted."""

import streamlit as st

from evenhand import InputError
from evenhand.dashboard import show, widgets
from evenhand.report import shifts
from evenhand.report.groups import select
from evenhand.results.figures import percent

DRAWN = 10

audit = show.audit_with("shifts", "moods")
fitted, tables = shifts.fitted_groups(audit), audit.tables
finding = st.container()
attribute = show.attribute_choice(list(fitted))
rows = shifts.of_interest(audit, select(audit.shifts, attribute=attribute))
with finding:
    show.lead(shifts.shift_sentence(rows))
    show.note(shifts.CAUTION)
    show.model(audit)
if "flips" not in tables or (flips := select(audit.flips, attribute=attribute)).empty:
    st.stop()


def overview_tab() -> None:
    ranked = shifts.leading_shifts(rows, len(rows))
    show.chart(shifts.shift_chart(audit, ranked.head(2 * DRAWN)), "shifts")
    if len(ranked) > 2 * DRAWN:
        show.note(f"The {DRAWN} surest shifts are drawn; the table has all.")
    show.text(shifts.why_they_differ(audit, attribute))
    show.table(shifts.shift_table(ranked), "shifts", ranked)
    show.table(shifts.flip_table(flips), "flips", flips)
    show.note(shifts.NOISE_NOTE)
    if "direct" in tables and len(direct := shifts.of_interest(audit, select(audit.direct, attribute=attribute))):
        show.text(f"The model reads '{attribute}' itself. This is the effect of changing only that.")
        show.table(shifts.direct_table(direct), "direct effects", direct)


def rows_tab() -> None:
    with st.container(horizontal=True):
        estimator = show.estimator_choice()
        possible = select(flips, estimator=estimator)
        source = widgets.choose("view.source", "From", list(possible.source.unique()))
        target = widgets.choose("view.target", "To", list(select(possible, source=source).target))
        class_ = widgets.choose("view.shifted", "Probability of", list(shifts.largest(rows)["class"].unique()))
    if target is not None:
        show.chart(
            shifts.effect_chart(select(audit.effects, attribute=attribute, source=source, target=target)), "effects"
        )
        show.stop_without_rows(audit)
        moved = audit.counterfactuals.moved_rows(attribute, estimator, source, target)
        show.note(f"The {min(len(moved), 100)} most affected of {len(moved):,} rows")
        show.table(shifts.moved_table(audit, moved.head(100), [class_]), "most affected rows")


def twins_tab() -> None:
    if "fidelity" not in tables:
        show.offer(
            "This needs twins: a column of texts edited to another group or, for gender in English, rule-made ones. "
            "Both are on the Data page, under 'Model, twins and counterfactuals'.",
            "moods",
        )
        return
    show.lead(shifts.fidelity_sentence(audit.fidelity))
    show.table(shifts.fidelity_table(audit.fidelity), "fidelity", audit.fidelity)
    show.note(shifts.FIDELITY_NOTE)
    charts = shifts.subset_charts(audit.fidelity_subsets, show.estimator_choice())
    for number, (column, chart) in enumerate(zip(st.columns(3), charts, strict=True)):
        with column:
            show.chart(chart, f"subsets {number}")


def text_tab() -> None:
    show.stop_without_rows(audit)
    text = st.text_area("A text of your own", **widgets.kept("view.text", ""))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        source = widgets.choose("view.about", "As written, it is about", fitted[attribute])
        estimator = show.estimator_choice()
        st.button("Show", type="primary")
    if text and text.strip():
        try:
            with st.spinner("Encoding…"):
                chances = audit.counterfactuals.try_text(text.strip(), attribute, estimator, source)
        except InputError as error:
            show.problem(str(error))
            return
        if chances.attrs["truncated"]:
            show.note("The encoder read only the start of this text, being too long.")
        names = {group: f"{group} (as written)" if group == source else f"Moved to {group}" for group in chances.index}
        shown = chances.sort_values(source, axis=1, ascending=False).rename(index=names).T.map(percent)
        show.table(shown.rename_axis("Class").reset_index(), "your text")
        show.note(
            "One text's counterfactual is far less certain than an average. "
            "Its predicted class stands in for its label."
        )


drawers = {"All shifts": overview_tab, "Individual rows": rows_tab}
show.tabs(
    "shifts", drawers | ({"Check against real edits": twins_tab, "Try a text": text_tab} if audit.settings.text else {})
)
