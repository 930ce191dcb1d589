"""Page components other than blocks. Every function here escapes the text that it is given."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from importlib.resources import files
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from evenhand import Audit
from evenhand.analyses.base import NO_ROWS
from evenhand.analyses.comparison.chronology import audit_name
from evenhand.dashboard import autosave, refusals, widgets
from evenhand.dashboard.drawing import draw
from evenhand.dashboard.escaping import markdown, without_flags
from evenhand.dashboard.jobs import Job
from evenhand.dashboard.roles import Source
from evenhand.dashboard.sessions import current
from evenhand.dashboard.workspace import Pending, Workspace
from evenhand.examples import EXAMPLES
from evenhand.report.summary import unfinished
from evenhand.results.blocks import Text
from evenhand.results.figures import ESTIMATORS


@cache
def page_path(name: str) -> Path:
    return Path(str(files("evenhand.pages") / f"{name}.py"))


def lead(sentence: str) -> None:
    draw([Text("lead", sentence)])


def note(sentence: str) -> None:
    draw([Text("note", sentence)])


def problem(message: str) -> None:
    refusals.draw(message)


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


def state_of_the_audit(page: str) -> None:
    """Draw running jobs and failures, and warn if the results are not those of the latest upload."""
    workspace = current()
    audit, table = workspace.audit, workspace.table
    is_form = bool(table) and not page  # The Data page shows a failure beside its button.
    for key, job in {"reading": workspace.reading, "job": workspace.job}.items():
        if job and job.running:
            progress(job, partial(_milestone, workspace), key)
    if workspace.problem and _should_show_failure(workspace.reading, workspace.job, page) and not is_form:
        problem(workspace.failure)
        if workspace.questions and table:
            st.page_link(page_path("data"), label="Answer on the Data page", icon=":material/help:")
    if workspace.pending:
        _pending_notice(workspace.pending, page)
    elif audit and not audit.is_complete and not (workspace.job and workspace.job.running):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning("The audit was stopped. What it had finished is kept.")
            st.button("Resume", on_click=workspace.resume)
            if workspace.fallback:
                st.button("Go back to the last audit", on_click=workspace.go_back)
    if audit and (save_problem := workspace.keeper.problem(audit)):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(markdown(save_problem))
            st.button("Keep it", on_click=workspace.keeper.again, args=[audit])
    if audit and audit.not_run and page not in ("findings", "studies"):
        st.warning(markdown(unfinished(audit)))
    is_another_table = audit and table and workspace.source != Source.of(audit)
    if (
        audit
        and table
        and is_another_table
        and page not in ("", "studies")
        and not (workspace.busy or workspace.pending)
    ):
        st.info(
            markdown(
                f"These results are those of {audit_name(audit)}. {workspace.table_name} has not been audited yet."
            )
        )


def _milestone(workspace: Workspace) -> tuple[object, ...]:
    return id(workspace.table), id(workspace.pending), workspace.audit, workspace.audit and len(workspace.audit.tables)


def _pending_notice(pending: Pending, page: str) -> None:
    """Say that the page shows the previous audit, while a new audit has no results or was cancelled."""
    workspace, previous = current(), ""
    if workspace.audit and page != "studies":
        previous = f"What is shown is the previous audit, of {workspace.audit.outline.name}."
    if workspace.cancelled and pending.cost:
        st.info(markdown(f"The new audit waits for you, and has sent nothing. {pending.cost} {previous}".strip()))
        with st.container(horizontal=True):
            st.button("Make the calls", type="primary", on_click=workspace.resume)
            st.button("Not now", on_click=workspace.give_up)
    elif workspace.cancelled:
        kept = " Resume does not pay again for the answers so far." if pending.values.get("scorer") else ""
        state = f"is waiting. {without_flags(pending.warning)}" if pending.warning else f"was cancelled.{kept}"
        st.warning(markdown(f"The new audit of {pending.table.name} {state} {previous}".strip()))
        with st.container(horizontal=True):
            st.button("Run it anyway" if pending.warning else "Resume", type="primary", on_click=workspace.resume)
            st.button("Stay with the previous audit" if workspace.audit else "Dismiss", on_click=workspace.give_up)
    elif previous:
        st.info(markdown(f"The new audit has no results yet. {previous}"))


def _should_show_failure(reading: Job | None, job: Job | None, page: str) -> bool:
    """A failure is shown on the page that was open when it happened and on Data, and on no other page."""
    if st.session_state.get("told", ())[:2] != (reading, job):
        st.session_state["told"] = reading, job, page
    return page in ("", st.session_state["told"][2])


def side_job(name: str) -> bool:
    """Draw the progress or the failure of the side job `name`. Returns whether it is running."""
    if job := (current().side_jobs | current().study_jobs).get(name):
        if job.running:
            progress(job, key=name)
            return True
        if job.problem:
            problem(job.problem)
        elif job.stopped:
            st.warning("That was cancelled. Nothing has changed.")
    return False


def tried_threshold(audit: Audit) -> None:
    """Warn if the slider's threshold differs from the audited threshold, and offer to audit at it."""
    tried, audited = current().choices.get("view.threshold"), audit.settings.threshold
    if None not in (tried, audited) and tried != audited and audit.has_rows:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(f"You tried a threshold of {tried:g}. The findings and the report are still at {audited:g}.")
            if st.button("Audit at this threshold"):
                current().run_again(threshold=tried)
                st.rerun()


def audit_for(analysis: str, *examples: str) -> Audit:
    """The audit, if it allows this analysis. If not, say what is missing and stop the page."""
    workspace = current()
    if workspace.audit and not (analysis and workspace.audit.lacks(analysis)):
        return workspace.audit
    if workspace.audit and workspace.audit.settings.is_ranked_by_prompt:
        offer("This needs an answer for each text, and a ranking is only an order. Ask for yes or no, or for a score.")
    elif workspace.audit or not (workspace.busy or (workspace.pending and workspace.pending.cost)):
        offer(workspace.audit.lacks(analysis) if workspace.audit else no_audit(), *examples or ["compas"])
    st.stop()


def no_audit() -> str:
    return "No audit is open. Your recent ones are on the Data page." if autosave.listed() else "There is no audit yet."


def audit_with(analysis: str, *examples: str) -> Audit:
    """The audit, once it has this analysis. Until then, stop the page."""
    audit = audit_for(analysis, *examples)
    if not audit.has_run(analysis):
        st.info("This page appears as soon as its analysis is done." if current().busy else "It has not been run.")
        st.stop()
    return audit


def leading_analysis() -> str:
    """The name of the open audit's main analysis: amounts, edits or groups."""
    audit = current().audit
    if audit and audit.settings.is_continuous:
        return "amounts"
    return "edits" if audit and audit.settings.edit and not audit.settings.protected else "groups"


def offer(lacking: str | None, *examples: str) -> None:
    """Say what is `lacking`, with links to Data and to examples. An example opens in a new browser tab."""
    st.info(markdown(lacking))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.page_link(page_path("data"), label="Choose the data and its columns", icon=":material/table:")
        for key in examples:
            st.link_button(f"Example: {EXAMPLES[key].title}", f"?example={key}", icon=":material/open_in_new:")


def no_rows() -> str:
    """The message that says why the open audit has no rows."""
    is_opening = (job := current().job) and job.running
    return "The saved rows are still being opened. This appears when they are ready." if is_opening else NO_ROWS


def stop_without_rows(audit: Audit) -> None:
    if not audit.has_rows:
        note(no_rows())
        st.stop()


def selectors() -> DeltaGenerator:
    """The single row of a page's choices, between its opening sentence and its picture."""
    return st.container(horizontal=True, vertical_alignment="bottom", key="selectors")


def attribute_choice(names: Sequence[str]) -> str:
    """It opens on the attribute of the gravest finding, so that a page explains the gap that the audit leads with."""
    if len(names) == 1:
        return names[0]
    findings = audit.verdicts if (audit := current().audit) else []
    first = next((finding.attribute for finding in findings if finding.attribute in names), None)
    return str(widgets.choose("view.attribute", "Protected attribute", names, first))


def estimator_choice(names: Sequence[str] = ("adjusted", "paper")) -> str:
    return str(widgets.switch("view.estimator", "Estimator", {name: ESTIMATORS[name] for name in names}))


@st.fragment
def tabs(page: str, drawers: Mapping[str, Callable[[], None]]) -> None:
    """Only the open tab is drawn, without the rest of the page when it changes. The choice of tab is kept."""
    tie = widgets.kept(f"view.tab.{page}", next(iter(drawers)), lambda title: title in drawers)
    for tab, drawer in zip(st.tabs(list(drawers), **tie), drawers.values(), strict=True):
        if tab.open:
            with tab:
                drawer()
