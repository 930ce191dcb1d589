"""Where the groups lie in the representation, before and after erasure."""

import streamlit as st

from evenhand.dashboard import show, widgets
from evenhand.dashboard.workspace import current
from evenhand.report import geometry
from evenhand.report.groups import select

audit = show.audit_with("geometry", example="moods")
space, fitted, tables = current(), audit.counterfactuals, audit.tables
finding = st.container()
with st.container(horizontal=True):
    attribute = show.attribute_choice(list(fitted.interventions))
    estimator = show.estimator_choice()
    names = fitted.interventions[attribute].groups.names
    first, second = geometry.default_pair(audit, attribute)
    if len(names) > 2:
        first = widgets.choose("view.first", "From", names, first)
        second = widgets.choose("view.second", "To", [name for name in names if name != first], second)
probes = select(tables["probes"], attribute=attribute) if "probes" in tables else None
with finding:
    show.lead("The probes are still running." if probes is None else geometry.probe_sentence(probes))
    show.note(geometry.PLANE_NOTE)
    show.model(audit)


def pick(lines: list[int]) -> None:
    space.choices["view.lines"] = lines


plane = fitted.plane(attribute, estimator, first, second)
if plane["geometry"].empty:
    st.stop()
chosen = space.choices.get("view.lines", [])
show.chart(geometry.plane_chart(audit, plane, chosen), "plane", on_select=pick)
show.note(
    f"{geometry.sample_note(audit, plane['geometry'])} Drag a box, or click a point, to list rows and see their arrows."
)
if len(selected := geometry.selected_table(audit, plane["geometry"], chosen)):
    show.table(selected, "selected rows")

if probes is not None and len(probes):
    st.subheader("Can the group still be read?", anchor=False)
    show.table(geometry.probe_table(probes), "probes", probes)
    show.note(geometry.PROBE_NOTE)

st.subheader("Before and after erasure", anchor=False)
if "umap" in tables:
    maps = select(tables["umap"], attribute=attribute)
    for column, stage in zip(st.columns(2), ("original", estimator), strict=True):
        if len(points := select(maps, erasure=stage)):
            with column:
                show.chart(geometry.map_chart(audit, points), f"map {stage}", on_select=pick)
    show.note(geometry.MAP_NOTE if len(maps) else "There are too few rows or dimensions for a map.")
    st.stop()
if space.map_job is None:
    space.draw_maps()
if (job := space.map_job) and not (job.problem or job.stopped):
    show.progress(job, key="maps")
else:
    if job and job.problem:
        show.problem(job.problem)
    st.button("Draw the UMAP maps", on_click=space.draw_maps)
