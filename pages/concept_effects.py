"""What each concept does to the model's output, beside what real edits do."""

import pandas as pd
import streamlit as st

from evenhand import InputError, studies
from evenhand.auditing import NO_ROWS
from evenhand.dashboard import show, widgets
from evenhand.dashboard.workspace import current
from evenhand.examples.cebab import ARCHIVE
from evenhand.examples.public import local_copy
from evenhand.report import concepts
from evenhand.report.studies import cebab_grids, provenance

space = current()


def pick(index: int) -> None:
    space.choices["view.cell"] = index


def draw(grids: dict[str, pd.DataFrame], class_: str = "", clickable: bool = False) -> None:
    """A click in either grid picks the cell of the first."""
    first = next(iter(grids.values()))
    charts = concepts.grid_charts({title: grid.set_axis(first.index) for title, grid in grids.items()}, class_)
    columns = st.columns(len(charts) if len(charts[0].x) <= 3 else 1)
    for number, heat in enumerate(charts):
        with columns[number % len(columns)]:
            show.chart(heat, f"grid {number}", (lambda cells: pick(cells[0]) if cells else None) if clickable else None)


def example() -> None:
    saved = studies.saved("cebab")
    grids = cebab_grids(saved, "adjusted", "real")
    st.subheader("For example: restaurant reviews", anchor=False)
    show.lead(concepts.match_sentence(*grids.values()))
    show.note(f"CEBaB (Abraham et al., 2022). {provenance(saved)} {concepts.NOTE}")
    draw(grids)
    if not local_copy(ARCHIVE.name):
        hint = f"The example downloads {ARCHIVE.name}. With no network, fetch it elsewhere and give it here"
        if upload := st.file_uploader(hint, "zip", help=ARCHIVE.url):
            try:
                ARCHIVE.keep(upload.getvalue())
                st.success("It is kept, and the example can now run.")
            except InputError as error:
                show.problem(str(error))


if not (space.busy and not space.audit) and not (space.audit and space.audit.settings.concept):
    show.offer(space.audit.lacks("concepts") if space.audit else "There is no audit yet.", "cebab")
    example()
    st.stop()
audit = show.audit_with("concepts", "cebab")
if "concepts" not in audit.tables:
    show.lead("No concept has effects that could be measured.")
    show.notices(audit.notices, expanded=True)
    st.stop()

finding, has_edits = st.container(), "concept_errors" in audit.tables
with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
    class_ = widgets.choose(
        "view.outcome", "Effect on", concepts.outcomes(audit), format_func=concepts.outcome_name, width=260
    )
    estimator = widgets.switch("view.concept_estimator", "Estimator", concepts.ESTIMATORS)
    edited = has_edits and widgets.switch("view.edited", "Rows", {True: "With real edits", False: "All held out"})
grids = concepts.compared(audit, class_, estimator, edited)
grid, *real = grids.values()
with finding:
    sentence = concepts.cell_sentence(concepts.largest(grid), class_)
    show.lead(f"{sentence} {concepts.match_sentence(grid, real[0], class_)}" if real else sentence)
    show.note(concepts.NOTE)
    show.model(audit)
draw(grids, class_, clickable=True)
show.note("Click a cell, or a line of the table, to read its rows.")
show.table(concepts.effect_table(grids, class_), "concept effects", audit.concepts, on_select=pick)

st.subheader("The rows of this cell", anchor=False)
chosen = space.choices.get("view.cell")
cell = grid.loc[chosen] if chosen in grid.index else concepts.largest(grid)
show.text(concepts.cell_sentence(cell, class_))
if not audit.has_rows:
    show.note(NO_ROWS)
elif pd.notna(cell.value):
    show.table(concepts.row_table(audit, cell, class_, estimator), "rows of the cell")
if has_edits:
    st.subheader("Errors on single edits", anchor=False)
    show.note(concepts.ERROR_NOTE)
    show.table(concepts.error_table(audit.concept_errors), "concept errors", audit.concept_errors)
show.notices(audit.run("concepts").notices)
