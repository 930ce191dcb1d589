"""Which classes are mistaken for which because of the group, and the rows behind each pair."""

import streamlit as st

from evenhand.analyses.counterfactuals import pair_blocks as pairs
from evenhand.analyses.counterfactuals.shift_blocks import fitted_groups
from evenhand.dashboard import show, widgets
from evenhand.dashboard.drawing import MOST_ROWS, draw, picker
from evenhand.dashboard.workspace import current
from evenhand.results.blocks import Listing, Text
from evenhand.results.result import select

FILTERS = {"source": "Group", "target": "Moved to", "true": "True class", "predicted": "Taken for"}

space = current()
observed = bool(space.audit and space.audit.lacks("shifts"))
audit = show.audit_with("observed" if observed else "shifts", "moods")
if "pairs" not in audit.tables:
    unlabelled = "Bias pairs are errors, so they need a column of true labels."
    show.offer("This audit was saved without its bias pairs." if audit.settings.label else unlabelled, "moods")
    st.stop()

finding = st.container()
with st.container(horizontal=True, vertical_alignment="bottom"):
    attribute = show.attribute_choice(list(audit.outline.groups if observed else fitted_groups(audit)))
    ranked = select(audit.pairs, attribute=attribute, estimator="observed" if observed else show.estimator_choice())
    with st.popover("Filters", icon=":material/filter_list:"):
        for column, label in FILTERS.items():
            options = sorted(select(audit.pairs, attribute=attribute)[column].dropna().unique())
            if options and (wanted := widgets.several(f"view.{column}s", label, options, placeholder="Any")):
                ranked = ranked[ranked[column].isin(wanted)]
        ranked = ranked[ranked.k >= st.number_input("Fewest rows in a pair", 1, **widgets.kept("view.fewest", 1))]
if ranked.empty:
    draw(pairs.pair_blocks(audit, ranked, None), head=finding)
    st.stop()

chosen, pick, moves = space.choices.get("view.pair"), picker("view.pair"), pairs.moves(ranked)
pair = ranked.loc[chosen if chosen in ranked.index else ranked.index[0]]
st.session_state["move"] = pairs.of_one_move(ranked, pair).index[0]
st.selectbox(
    "Heat map of",
    list(moves),
    format_func=moves.__getitem__,
    key="move",
    on_change=lambda: pick([st.session_state["move"]]),
    width=420,
)
draw(pairs.pair_blocks(audit, ranked, pair), head=finding, on_select=pick)
show.note("Click a cell of the map, or a line of the list, to read its rows.")

draw([Text("subsection", "The rows of this pair"), Text("paragraph", pairs.pair_sentence(pair))])
show.stop_without_rows(audit)
draw([Listing("rows of the pair", rows := pairs.pair_rows(audit, pair))])
if not observed:
    line = widgets.choose(
        "view.line", "Real rows nearest to the counterfactual of row", list(rows.index[:MOST_ROWS]), width=420
    )
    draw([Listing("nearest rows", pairs.nearest_table(audit, pair, line))])
