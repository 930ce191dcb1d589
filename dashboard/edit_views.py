"""The views of real edits, which come first on the Shifts and Bias pairs pages."""

from typing import Any

import streamlit as st

from evenhand import Audit, InputError
from evenhand.analyses.edits import blocks as edits
from evenhand.analyses.edits import name_blocks, row_blocks
from evenhand.analyses.edits.findings import outranking_shift
from evenhand.dashboard import show, widgets
from evenhand.dashboard.drawing import composed, draw, picker, picture_first
from evenhand.dashboard.sessions import current
from evenhand.results.blocks import Text

OTHER_EVIDENCE = ("", "")


def _select_view(audit: Audit, twins: bool, other: str | None, selectors: Any) -> edits.View | None:
    """Ask which evidence to show. Returns an edit's view, or None for the page's `other` evidence."""
    if not (views := composed(edits.views, audit, twins)):
        return None
    titles = {view: f"Real edits: {title}" for view, title in views.items()} | (
        {OTHER_EVIDENCE: other} if other else {}
    )
    stronger_finding = composed(outranking_shift, audit)
    view = (
        OTHER_EVIDENCE
        if stronger_finding and stronger_finding.row["estimator"] == "anchored" and other and not twins
        else next(iter(titles))
    )
    if len(titles) > 1:
        with selectors:
            view = widgets.choose("view.edit", "Evidence", list(titles), view, format_func=titles.__getitem__)
    if stronger_finding and view != OTHER_EVIDENCE and view[0] != "twins":
        show.note(f"Flagged, under '{other}': {stronger_finding.claim}")
    return None if view == OTHER_EVIDENCE else view


def examples_tab(audit: Audit, view: edits.View) -> None:
    draw(composed(row_blocks.largest_blocks, audit, view), "largest")
    show.stop_without_rows(audit)
    move = widgets.choose(
        "view.move", "More of the edit", composed(edits.moves, audit, view), format_func=" → ".join, width=420
    )
    draw([composed(row_blocks.example_listing, audit, view, *move)] if move else [], "examples")


def _names_tab(audit: Audit, view: edits.View) -> None:
    group = widgets.maybe(
        "view.named", "Names of", composed(name_blocks.name_groups, audit, view), "Every group", width=420
    )
    draw(composed(name_blocks.name_blocks, audit, view, group))


def _text_tab(audit: Audit) -> None:
    show.stop_without_rows(audit)
    text = st.text_area("A text of your own", **widgets.typed("view.text"))
    st.button("Show", type="primary")
    if audit.settings.budget:
        show.note("Each version of this text is sent to your model, apart from the audit's budget.")
    if text and text.strip():
        try:
            with st.spinner("Asking the model…"):
                draw(composed(row_blocks.typed_text_blocks, audit, text.strip()))
        except InputError as error:
            show.problem(str(error))


def lead_shifts(head: object, selectors: object) -> None:
    """Draw the chosen edit's shifts and stop the page. Without one, the page goes on."""
    audit = current().audit
    other = "Counterfactual representations" if audit and not audit.lacks("shifts") else None
    if not audit or not (view := _select_view(audit, False, other, selectors)):
        return
    opening = composed(edits.opening_blocks, audit, view)
    if is_measured := bool(composed(edits.moves, audit, view)):
        all_shifts = picture_first([*opening, *composed(edits.shift_blocks, audit, view)], head)
    else:
        draw(opening, head=head)
    offered = {
        "All shifts": (lambda: draw(all_shifts, "edits"), is_measured),
        "Before and after": (lambda: examples_tab(audit, view), is_measured),
        "Each name": (
            lambda: _names_tab(audit, view),
            is_measured and name_blocks.has_names(audit, view),
        ),
        "Try a text": (lambda: _text_tab(audit), audit.settings.text),
    }
    if drawers := {title: tab for title, (tab, possible) in offered.items() if possible}:
        show.tabs("edits", drawers)
    st.stop()


def lead_pairs(head: object, selectors: object) -> None:
    """As `lead_shifts`, for the decisions that the edit changes."""
    if not (audit := current().audit):
        return
    other = (
        "Counterfactual representations"
        if not audit.lacks("shifts")
        else None
        if audit.lacks("observed")
        else "Observed errors"
    )
    if not (view := _select_view(audit, True, other, selectors)):
        return
    pairs, name = composed(row_blocks.listed_pairs, audit, view), f"view.turn.{view}"
    if pairs.k.any():
        picked = stored if (stored := current().choices.get(name)) in pairs.index else pairs.index[0]
        blocks = picture_first(composed(row_blocks.pair_blocks, audit, view, picked), head)
        draw(blocks, str(view), on_select=picker(name))
        pair, hint = pairs.loc[picked], Text("note", "Click a line of the list to read its rows.")
        draw(
            [
                hint,
                Text("subsection", "The rows of this pair"),
                Text("paragraph", row_blocks.pair_sentence(audit, pair)),
            ]
        )
        show.stop_without_rows(audit)
        draw(
            [composed(row_blocks.example_listing, audit, view, pair.source, pair.target, (pair.predicted, pair.after))]
        )
    else:
        draw(row_blocks.pair_blocks(audit, view), head=head)
    st.stop()
