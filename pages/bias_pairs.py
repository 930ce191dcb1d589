"""Which classes are mistaken for which because of the group, and the rows behind each pair."""

import streamlit as st

from evenhand.dashboard import show, widgets
from evenhand.dashboard.workspace import current
from evenhand.report import pairs, shifts
from evenhand.report.groups import select

space = current()
observed = bool(space.audit and not space.audit.settings.has_input)
audit = show.audit_with("observed" if observed else "shifts", "moods")
if "pairs" not in audit.tables:
    show.offer("Bias pairs are errors, so they need a column of true labels.", "moods")
    st.stop()

finding = st.container()
with st.container(horizontal=True, vertical_alignment="bottom"):
    attribute = show.attribute_choice(list(audit.outline.groups if observed else shifts.fitted_groups(audit)))
    ranked = select(audit.pairs, attribute=attribute, estimator="observed" if observed else show.estimator_choice())
    with st.popover("Filters", icon=":material/filter_list:"):
        for column, label in {
            "source": "Group",
            "target": "Moved to",
            "true": "True class",
            "predicted": "Taken for",
        }.items():
            options = sorted(select(audit.pairs, attribute=attribute)[column].dropna().unique())
            if options and (wanted := widgets.several(f"view.{column}s", label, options, placeholder="Any")):
                ranked = ranked[ranked[column].isin(wanted)]
        ranked = ranked[ranked.k >= st.number_input("Fewest rows in a pair", 1, **widgets.kept("view.fewest", 1))]
with finding:
    show.lead(pairs.pair_sentence(ranked.iloc[0]) if len(ranked) else "There is no such error among these rows.")
    show.note(pairs.pair_note(audit.pairs))
    if not observed:
        show.model(audit)
if ranked.empty:
    st.stop()


def pick(index: int) -> None:
    space.choices["view.pair"] = index


chosen = space.choices.get("view.pair")
pair = ranked.loc[chosen if chosen in ranked.index else ranked.index[0]]
moves = pairs.moves(ranked)
st.session_state["move"] = pairs.of_one_move(ranked, pair).index[0]
st.selectbox(
    "Heat map of",
    list(moves),
    format_func=moves.__getitem__,
    key="move",
    on_change=lambda: pick(st.session_state["move"]),
    width=420,
)
show.chart(
    pairs.pair_chart(audit, pairs.of_one_move(ranked, pair)),
    "heat",
    on_select=lambda cells: pick(cells[0]) if cells else None,
)
show.note("Click a cell of the map, or a line of the list, to read its rows.")
show.table(pairs.pair_table(ranked), "bias pairs", ranked, on_select=pick)

st.subheader("The rows of this pair", anchor=False)
show.text(pairs.pair_sentence(pair))
show.stop_without_rows(audit)
rows = pairs.pair_rows(audit, pair)
show.table(rows, "rows of the pair")
if not observed:
    line = widgets.choose(
        "view.line", "Real rows nearest to the counterfactual of row", list(rows.index[: show.MOST_ROWS]), width=420
    )
    show.table(pairs.nearest_table(audit, pair, line), "nearest rows")
