"""The summary on a page: the lead finding, a scorecard whose cells open their evidence, and buttons for next steps."""

from functools import cache

import streamlit as st

import evenhand
from evenhand.dashboard import browser, show
from evenhand.dashboard.drawing import FOLD_OF, MOST_ROWS, draw, write
from evenhand.dashboard.edit_views import OTHER_EVIDENCE
from evenhand.dashboard.escaping import markdown
from evenhand.dashboard.sessions import current
from evenhand.data.reading.files import read_bytes
from evenhand.errors import Notice
from evenhand.examples import EXAMPLES
from evenhand.render import html
from evenhand.report.summary import summary
from evenhand.results.blocks import Step, Summary
from evenhand.results.scorecard import Scorecard


@cache
def of_the_example() -> Summary:
    """The summary of the COMPAS example, for the opening page. It needs no model."""
    example = EXAMPLES["compas"]
    settings = evenhand.Settings.of(**example.roles | {"features": None})
    audit = evenhand.Audit(read_bytes(example.content(), example.file), settings)
    audit.run("groups")
    return summary(audit)


def _follow_step(step: Step) -> None:
    workspace = current()
    if step.place == "threshold":
        workspace.choices["view.tab.findings"] = "Threshold"
        browser.scroll_to_evidence()
        return
    if step.settings:
        workspace.run_again(**step.settings)
    elif fold := FOLD_OF.get(Notice.of(step.text).setting or ""):
        workspace.choices[f"fold.{fold}"] = True
    st.switch_page(show.page_path(step.place))


def _step_buttons(steps: list[Step], has_rows: bool) -> None:
    with st.container(horizontal=True, gap="xsmall"):
        for number, step in enumerate(steps):
            is_disabled = not has_rows and bool(step.settings or step.place == "threshold")
            hint = (
                "It takes the rows, and this audit was saved without them."
                if is_disabled
                else Notice.of(step.text).text
            )
            style = {"help": markdown(hint), "disabled": is_disabled, "type": "secondary" if number else "primary"}
            if st.button(markdown(step.button), key=f"step.{number}", **style):  # type: ignore[arg-type]
                _follow_step(step)


def offer_to_rejudge(audit: evenhand.Audit) -> None:
    """For an audit saved by another version, offer to recompute its findings by this version's rules."""
    if audit.judgement and audit.judgement.version != evenhand.__version__:
        with st.container(horizontal=True, vertical_alignment="center"):
            show.note(f"These are the findings that Evenhand {audit.judgement.version} gave on {audit.judgement.date}.")
            if st.button("Judge it again by today's rules", type="tertiary"):
                workspace = current()
                workspace.audit = audit.rejudged()
                workspace.keeper.opened(workspace.audit)
                st.rerun()


def _scorecard(card: Scorecard, audit: evenhand.Audit) -> None:
    cards = {"short": card.folded(html.MOST_GROUPS), "whole": card}
    markup = html.scorecard(cards["short"], "short")
    if len(cards["short"].lines) < len(card.lines) <= MOST_ROWS:
        markup += f"<details><summary>All {len(card.lines):,} groups</summary>{html.scorecard(card, 'whole')}</details>"
    write(markup)
    cells = {
        f"{name} {row} {column}": (check, line.label, cell)
        for name, shown in cards.items()
        for row, line in enumerate(shown.lines)
        for column, (check, cell) in enumerate(zip(shown.checks, line.cells, strict=True))
    }
    check, group, cell = cells.get(browser.pressed_cell() or "", ("", "", None))
    if not (cell and (source := cell.source)):
        return
    choices = current().choices
    choices |= {"view.attribute": source.attribute, "view.class": source.class_}
    if not (titles := [tab.title for tab in audit.analyses[source.analysis].tabs]):
        choices["view.edit"] = (source.edit, source.attribute) if source.edit else OTHER_EVIDENCE
        st.switch_page(show.page_path("shifts"))
    choices["view.tab.findings"] = check if check in titles else titles[0]
    st.session_state["opened cell"] = f"{group}, {check.lower()}: {cell.text(with_interval=True)}. {source.sentence}"
    browser.scroll_to_evidence()


def draw_summary(block: Summary, audit: evenhand.Audit) -> None:
    write(html.lead(block) + ("<p><b>What to do next</b></p>" if block.steps else ""))
    _step_buttons(list(block.steps), audit.has_rows)
    if block.scorecard:
        with st.container():  # A press adds an element. Outside a container, it would move and double all below.
            _scorecard(block.scorecard, audit)
    text_column, chart_column = st.columns(2, gap="medium")
    with text_column:
        write(html.answers(block))
    with chart_column:
        draw([block.picture] if block.picture else [])
    write(html.summary_details(block))
