"""What each concept does to the model's output, beside what real edits do."""

import pandas as pd
import streamlit as st

from evenhand import InputError, studies
from evenhand.analyses.concepts import blocks as concepts
from evenhand.dashboard import show, widgets
from evenhand.dashboard.drawing import draw, picker, picture_first
from evenhand.dashboard.sessions import current
from evenhand.examples.cebab import ARCHIVE
from evenhand.examples.public import local_copy
from evenhand.results.blocks import Listing, Notices, Text
from evenhand.studies.blocks import cebab_grids, provenance

workspace = current()


def save_archive(name: str, content: bytes) -> None:
    try:
        ARCHIVE.keep(content)
        st.success("It is kept, and the example can now run.")
    except InputError as error:
        show.problem(str(error))


def example() -> None:
    saved = studies.saved("cebab")
    grids = cebab_grids(saved, "adjusted", "real")
    st.subheader("For example: restaurant reviews", anchor=False)
    show.lead(concepts.match_sentence(*grids.values()))
    draw(concepts.grid_blocks(grids))
    show.note(f"CEBaB (Abraham et al., 2022). {provenance(saved)} {concepts.NOTE}")
    if not local_copy(ARCHIVE.name):
        hint = f"The example downloads {ARCHIVE.name}. With no network, fetch it elsewhere and give it here"
        widgets.upload("archive", hint, save_archive, type="zip", help=ARCHIVE.url)


if not (workspace.busy and not workspace.audit) and not (workspace.audit and workspace.audit.settings.concept):
    show.offer(workspace.audit.lacks("concepts") if workspace.audit else show.no_audit(), "cebab")
    example()
    st.stop()
audit = show.audit_with("concepts", "cebab")
if "concepts" not in audit.tables:
    show.lead("No concept has effects that could be measured.")
    draw([Notices(audit.notices, urgent=True)])
    st.stop()

header, has_edits = st.container(), "concept_errors" in audit.tables
with show.selectors():
    class_ = widgets.choose(
        "view.outcome", "Effect on", concepts.outcomes(audit), format_func=concepts.outcome_name, width=260
    )
    estimator = widgets.switch("view.concept_estimator", "Estimator", concepts.ESTIMATORS)
    edited = has_edits and widgets.switch("view.edited", "Rows", {True: "With real edits", False: "All held out"})
grids, chosen = concepts.compared(audit, class_, estimator, edited), workspace.choices.get("view.cell")
grid = next(iter(grids.values()))
cell = grid.loc[chosen] if chosen in grid.index else concepts.leading(grids)
effects = concepts.effect_blocks(audit, class_, estimator, edited, cell.name)
draw(picture_first(effects, header), on_select=picker("view.cell"))
show.note("Click a cell, or a line of the table, to read its rows.")

draw([Text("subsection", "The rows of this cell"), *concepts.picked_blocks(audit, grids, cell.name, class_)])
if not audit.has_rows:
    show.note(show.no_rows())
elif pd.notna(cell.value):
    draw([Listing("rows of the cell", concepts.row_table(audit, cell, class_, estimator))])
draw([*concepts.error_blocks(audit), Notices(audit.current["concepts"].notices)])
