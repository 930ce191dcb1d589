"""Where the groups lie in the representation, before and after erasure."""

import streamlit as st

from evenhand.dashboard import show, widgets
from evenhand.dashboard.workspace import current
from evenhand.report import geometry, shifts
from evenhand.report.groups import select

audit = show.audit_with("geometry", "moods")
space, fitted, tables = current(), shifts.fitted_groups(audit), audit.tables
finding = st.container()
with st.container(horizontal=True):
    attribute = show.attribute_choice(list(audit.geometry.attribute.unique()) or list(fitted))
    estimator = show.estimator_choice()
    names, pair = fitted[attribute], None
    if len(names) > 2 and audit.has_rows and len(audit.geometry):
        first, second = geometry.default_pair(audit, attribute)
        first = widgets.choose("view.first", "From", names, first)
        pair = first, widgets.choose("view.second", "To", [name for name in names if name != first], second)
probes = select(tables["probes"], attribute=attribute) if "probes" in tables else None
with finding:
    show.lead("The probes are still running." if probes is None else geometry.probe_sentence(probes))
    show.model(audit)


def pick(lines: list[int]) -> None:
    space.choices["view.lines"] = lines


def plane_tab() -> None:
    show.note(geometry.PLANE_NOTE)
    show.chart(geometry.plane_chart(audit, plane, chosen), "plane", on_select=pick)
    hint = "list their rows and see their arrows" if audit.has_rows else "see their arrows"
    show.note(f"{geometry.sample_note(audit, plane['geometry'])} Drag a box around points to {hint}.")
    selected_rows()
    if probes is not None and len(probes):
        st.subheader("Can the group still be read?", anchor=False)
        show.table(geometry.probe_table(probes), "probes", probes)
        show.note(geometry.PROBE_NOTE)


def maps_tab() -> None:
    if "umap" not in tables:
        show.stop_without_rows(audit)
        if "umap" not in space.side_jobs:
            space.include("umap")
        if not show.side_job("umap"):
            st.button("Draw the UMAP maps", on_click=space.include, args=["umap"])
        return
    maps = select(tables["umap"], attribute=attribute)
    for column, stage in zip(st.columns(2), ("original", estimator), strict=True):
        if len(points := select(maps, erasure=stage)):
            with column:
                show.chart(geometry.map_chart(audit, points), f"map {stage}", on_select=pick)
    show.note(geometry.MAP_NOTE if len(maps) else "There are too few rows or dimensions for a map.")
    selected_rows()


def selected_rows() -> None:
    if audit.has_rows and len(selected := geometry.selected_table(audit, plane["geometry"], chosen)):
        show.table(selected, "selected rows")


plane, chosen = geometry.plane_of(audit, attribute, estimator, pair), space.choices.get("view.lines", [])
if len(plane["geometry"]):
    show.tabs("geometry", {"Plane and probes": plane_tab, "UMAP, before and after erasure": maps_tab})
