"""Who is mistaken or decided otherwise because of the group, and their rows."""

import streamlit as st

from evenhand.analyses.counterfactuals import pair_blocks as pairs
from evenhand.analyses.counterfactuals.shift_blocks import fitted_groups
from evenhand.dashboard import edit_views, show, widgets
from evenhand.dashboard.drawing import MOST_ROWS, composed, draw, picked_elsewhere, picker, picture_first
from evenhand.dashboard.sessions import current
from evenhand.results.blocks import Listing, Text
from evenhand.results.result import select

FILTERS = {"source": "Group", "target": "Made to look like", "true": "True class", "predicted": "Taken for"}

workspace, header, selectors = current(), st.container(), show.selectors()
edit_views.lead_pairs(header, selectors)
observed = bool(workspace.audit and workspace.audit.lacks("shifts"))
audit = show.audit_with("observed" if observed else "shifts", "moods")
if (all_pairs := composed(pairs.listed, audit)) is None:
    unlabelled = "Bias pairs are errors, so they need a column of true labels."
    show.offer("This audit was saved without its bias pairs." if audit.settings.label else unlabelled, "moods")
    st.stop()

with selectors:
    attribute = show.attribute_choice(list(audit.outline.groups if observed else fitted_groups(audit)))
    of_attribute = select(all_pairs, attribute=attribute)
    ranked = select(of_attribute, estimator="observed" if observed else show.estimator_choice())
picture = st.container()
with widgets.fold("filters", "Filters", icon=":material/filter_list:", width=320):
    for column, label in FILTERS.items():
        options = sorted(of_attribute[column].dropna().unique()) if column in all_pairs else []
        if options and (wanted := widgets.several(f"view.{column}s", label, options, placeholder="Any")):
            ranked = ranked[ranked[column].isin(wanted)]
    ranked = ranked[ranked.k >= widgets.choose("view.fewest", "Fewest rows in a pair", [0, 2, 5, 10, 20, 50, 100])]
if ranked.empty:
    draw(pairs.pair_blocks(audit, ranked, None), head=header)
    st.stop()

chosen, pick, moves = workspace.choices.get("view.pair"), picker("view.pair"), pairs.moves(ranked)
pair = ranked.loc[chosen if chosen in ranked.index else ranked.index[0]]


def show_move() -> None:
    picked_elsewhere()
    pick([st.session_state["move"]])


if is_mapped := len(audit.outline.classes) > 2:
    st.session_state["move"] = pairs.pairs_of_move(ranked, pair).index[0]
    selectors.selectbox("Heat map of", list(moves), format_func=moves.__getitem__, key="move", on_change=show_move)
blocks = picture_first(composed(pairs.picked_blocks, audit, tuple(ranked.index), pair.name), header)
with picture:
    draw(blocks[:1], "picture", on_select=pick)
draw(blocks[1:], on_select=pick)
rows = [composed(pairs.row_listing, audit, pair.name)] if audit.has_rows else []
hint = f"Click {'a cell of the map, or ' if is_mapped else ''}a line of the list to read its rows."
draw(
    [
        Text("note", hint),
        Text("subsection", "The rows of this pair"),
        Text("paragraph", pairs.pair_sentence(audit, pair)),
        *rows,
    ]
)
show.stop_without_rows(audit)
if not observed and len(lines := rows[0].shown.index):
    with widgets.fold("nearest", "Real rows nearest to a counterfactual") as is_open:
        line = widgets.choose("view.line", "The counterfactual of row", list(lines[:MOST_ROWS]), width=420)
        draw([Listing("nearest rows", pairs.nearest_table(audit, pair, line))] if is_open else [])
