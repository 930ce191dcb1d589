"""Where the groups lie in the representation, before and after erasure."""

from collections.abc import Iterable

import streamlit as st

from evenhand.analyses.counterfactuals import geometry_blocks as geometry
from evenhand.analyses.counterfactuals.shift_blocks import fitted_groups
from evenhand.dashboard import show, widgets
from evenhand.dashboard.drawing import composed, draw, draw_selectable
from evenhand.dashboard.sessions import current
from evenhand.results.blocks import Block, Text

audit = show.audit_with("geometry", "moods")
workspace, fitted = current(), composed(fitted_groups, audit)
header = st.container()
with show.selectors():
    attribute = show.attribute_choice(list(geometry.drawn(audit, "geometry").attribute.unique()) or list(fitted))
    estimator = show.estimator_choice()
    names, pair = fitted[attribute], None
    if len(names) > 2 and audit.has_rows and len(audit.geometry):
        first, second = geometry.default_pair(audit, attribute)
        first = widgets.choose("view.first", "From", names, first)
        pair = first, widgets.choose("view.second", "To", [name for name in names if name != first], second)
with header:
    if "probes" not in audit.tables:
        show.lead("The probes are still running." if workspace.busy else "The probes have not been run.")
    draw(composed(geometry.probe_opening, audit, attribute))


def selectable(blocks: Iterable[Block], key: str) -> None:
    """The chart stays as it is, so that its box does. What is selected is drawn below it."""
    chart, *notes = blocks
    rows = draw_selectable([chart], key)
    purpose = "list their rows and see their arrows" if audit.has_rows else "see their arrows"
    hint = Text("note", f"Drag a box around points to {purpose} below. Double-click to clear it.")
    draw([*([] if audit.is_shareable else [hint]), *geometry.selected_blocks(audit, plane, rows)], "selected")
    draw(notes)


def plane_tab() -> None:
    selectable(composed(geometry.thinned_plane, audit, attribute, estimator, pair), "plane")
    draw(composed(geometry.probe_blocks, audit, attribute))


def maps_tab() -> None:
    if "umap" in audit.tables:
        selectable(composed(geometry.map_blocks, audit, attribute, estimator), "maps")
        return
    show.stop_without_rows(audit)
    if "umap" not in workspace.side_jobs:
        workspace.include("umap")
    if not show.side_job("umap"):
        st.button("Draw the UMAP maps", on_click=workspace.include, args=["umap"])


plane = composed(geometry.plane_of, audit, attribute, estimator, pair)
if len(plane["geometry"]) or audit.is_shareable:
    show.tabs("geometry", {"Plane and probes": plane_tab, "UMAP, before and after erasure": maps_tab})
