"""What pages are made of. Every function here escapes the text that it is given."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd
import streamlit as st

from evenhand import Audit
from evenhand.auditing import NO_ROWS
from evenhand.dashboard import plots, widgets
from evenhand.dashboard.escaping import markdown
from evenhand.dashboard.jobs import Job
from evenhand.dashboard.workspace import current
from evenhand.data.output import csv_bytes
from evenhand.examples import EXAMPLES
from evenhand.report.shifts import model_sentence
from evenhand.report.studies import parts
from evenhand.results.charts import Chart
from evenhand.results.figures import ESTIMATORS
from evenhand.studies.record import StudyRun

MOST_ROWS = 1_000
_FLAG = re.compile(r" \(--[^()]*\)")


def page_path(name: str) -> Path:
    from evenhand import pages

    return Path(pages.__file__).with_name(f"{name}.py")


def lead(sentence: str) -> None:
    st.markdown(f"**{markdown(sentence)}**")


def text(sentence: str) -> None:
    st.markdown(markdown(sentence))


def note(sentence: str) -> None:
    st.caption(markdown(sentence))


def problem(message: str) -> None:
    """A message from the library, without the command-line flag that it suggests."""
    st.error(markdown(_FLAG.sub("", message)), icon=":material/error:")


def notices(messages: Sequence[str], expanded: bool = False) -> None:
    if messages:
        with st.expander(f"Notices ({len(messages)})", expanded=expanded, icon=":material/info:"):
            st.markdown("\n".join(f"- {markdown(_FLAG.sub('', message))}" for message in messages))


def chart(content: Chart, key: str, on_select: Callable[[list[int]], None] | None = None) -> None:
    """`on_select` receives the ids of the points or cells that the user picks."""

    def picked() -> None:
        assert on_select is not None
        on_select(
            [point["customdata"][0] for point in st.session_state[key].selection.points if point.get("customdata")]
        )

    note(content.title)
    config = {"displaylogo": False, "displayModeBar": "hover"}
    st.plotly_chart(
        plots.figure(content), key=key, on_select=picked if on_select else "ignore", config=config, alt=content.title
    )


def table(
    shown: pd.DataFrame, name: str, data: pd.DataFrame | None = None, on_select: Callable[[int], None] | None = None
) -> None:
    """A readable table with a download of `data`, the figures behind it. `on_select` receives a clicked row's index."""
    head, key = shown.head(MOST_ROWS), f"table.{name}"

    def picked() -> None:
        assert on_select is not None
        for row, _ in st.session_state[key].selection.cells:
            on_select(head.index[row])

    prose = [column for column in head if head[column].astype("str").str.len().mean() > 90]
    st.dataframe(
        head,
        hide_index=True,
        key=key,
        on_select=picked if on_select else "ignore",
        selection_mode="single-cell",
        row_height=84 if prose else None,
        column_config={column: st.column_config.TextColumn(width=640) for column in prose},
        alt=name,
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        content = partial(csv_bytes, shown if data is None else data)
        st.download_button(
            "CSV",
            # Streamlit drops a file that is made on the click at the next reruns, which a progress bar keeps causing.
            content() if current().is_working else content,
            f"{name}.csv",
            "text/csv",
            key=f"csv.{name}",
            on_click="ignore",
            icon=":material/download:",
            type="tertiary",
        )
        if len(head) < len(shown):
            note(f"The first {len(head):,} of {len(shown):,} rows are shown; the download has all.")


def progress(job: Job, milestone: Callable[[], object] = lambda: None, key: str = "job") -> None:
    """A bar with a cancel button. The page is redrawn when the job ends or `milestone` changes."""
    reached = milestone()

    @st.fragment(run_every=0.5)
    def poll() -> None:
        if not job.running or milestone() != reached:
            st.rerun()
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.progress(min(job.fraction, 1.0), markdown("Stopping…" if job.cancelling else f"{job.step}…"))
            st.button("Cancel", key=f"cancel.{key}", on_click=job.cancel, disabled=job.cancelling)

    poll()


def side_job(name: str) -> bool:
    """Show the progress or the failure of the job that runs beside the audit under this name. True while it runs."""
    if job := current().side_jobs.get(name):
        if job.running:
            progress(job, key=name)
            return True
        if job.problem:
            problem(job.problem)
    return False


def audit_for(analysis: str, *examples: str) -> Audit:
    """The audit, if it allows this analysis. If not, say what is missing and stop the page."""
    space = current()
    if space.audit and not (analysis and space.audit.lacks(analysis)):
        return space.audit
    if space.audit or not space.busy:
        offer(space.audit.lacks(analysis) if space.audit else "There is no audit yet.", *examples or ["compas"])
    st.stop()


def audit_with(analysis: str, *examples: str) -> Audit:
    """The audit, once it has this analysis. Until then, stop the page."""
    audit = audit_for(analysis, *examples)
    if not audit.has_run(analysis):
        st.info("This page appears as soon as its analysis is done." if current().busy else "It has not been run.")
        st.stop()
    return audit


def offer(lacking: str | None, *examples: str) -> None:
    """An example opens in a tab of its own, so that it replaces nothing."""
    st.info(markdown(lacking))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.page_link(page_path("data"), label="Choose the data and its columns", icon=":material/table:")
        for key in examples:
            st.link_button(f"Example: {EXAMPLES[key].title}", f"?example={key}", icon=":material/open_in_new:")


def stop_without_rows(audit: Audit) -> None:
    if not audit.has_rows:
        note(NO_ROWS)
        st.stop()


def attribute_choice(names: Sequence[str]) -> str:
    return str(widgets.choose("view.attribute", "Protected attribute", names)) if len(names) > 1 else names[0]


def estimator_choice() -> str:
    return str(
        widgets.switch("view.estimator", "Estimator", {name: ESTIMATORS[name] for name in ("adjusted", "paper")})
    )


def model(audit: Audit) -> None:
    """Name the model that a counterfactual page describes."""
    note(model_sentence(audit))
    if warning := audit.model.warning.iloc[0]:
        st.warning(markdown(warning), icon=":material/warning:")


def tabs(page: str, drawers: Mapping[str, Callable[[], None]]) -> None:
    """Only the open tab is drawn, and the choice of tab is kept."""
    tie = widgets.kept(f"view.tab.{page}", next(iter(drawers)), lambda title: title in drawers)
    for tab, draw in zip(st.tabs(list(drawers), **tie), drawers.values(), strict=True):
        if tab.open:
            with tab:
                draw()


def study(run: StudyRun, name: str) -> None:
    for number, part in enumerate(parts(run)):
        st.subheader(part.title, anchor=False)
        text(part.sentence)
        if part.charts:
            columns = st.columns(2 if len(part.charts) == 4 else len(part.charts))
            for place, plot in enumerate(part.charts):
                with columns[place % len(columns)]:
                    chart(plot, f"{name} {number} {place}")
        table(part.table, f"{name} {number + 1}")
