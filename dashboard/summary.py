"""The summary on a page: who is worse off, by how much, how surely, and a button for each next step."""

from functools import cache

import streamlit as st

import evenhand
from evenhand.dashboard import browser, show
from evenhand.dashboard.drawing import FOLD_OF, draw, write
from evenhand.dashboard.escaping import markdown
from evenhand.dashboard.sessions import current
from evenhand.data.reading.files import read_bytes
from evenhand.errors import Notice
from evenhand.examples import EXAMPLES
from evenhand.render import html
from evenhand.render.safe_text import PROSE
from evenhand.report.summary import summary
from evenhand.results.blocks import Step, Summary, Text

_MAX_CAVEATS_BESIDE = 2  # More caveats than these go below the picture, where there is room.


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
        browser.scroll_to_tabs()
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


def draw_summary(block: Summary, has_rows: bool) -> None:
    write(f"<p class='eh-headline'>{html.escaped(block.headline, PROSE)}</p>")
    text_column, chart_column = st.columns(2, gap="medium")
    with text_column:
        write(html.support(block) + ("<p><b>What to do next</b></p>" if block.steps else ""))
        _step_buttons(list(block.steps), has_rows)
        draw(Text("paragraph", caveat) for caveat in block.caveats[:_MAX_CAVEATS_BESIDE])
    with chart_column:
        draw([block.picture] if block.picture else [])
    write(
        "".join(html.block_html(Text("paragraph", caveat)) for caveat in block.caveats[_MAX_CAVEATS_BESIDE:])
        + html.summary_details(block)
    )
