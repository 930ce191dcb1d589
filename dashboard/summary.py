"""The summary on a page: who is worse off, by how much, how surely, and a button for each next step."""

from functools import cache

import streamlit as st

import evenhand
from evenhand.dashboard import browser, show
from evenhand.dashboard.drawing import FOLD_OF, draw, write
from evenhand.dashboard.escaping import markdown
from evenhand.dashboard.visitors import current
from evenhand.data.reading.files import read_bytes
from evenhand.errors import Notice
from evenhand.examples import EXAMPLES
from evenhand.render import html
from evenhand.render.legible import PROSE
from evenhand.report.summary import summary
from evenhand.results.blocks import Step, Summary, Text

_BESIDE = 2  # More caveats than these go below the picture, where there is room.


@cache
def of_the_example() -> Summary:
    """For the opening page. It needs no model."""
    example = EXAMPLES["compas"]
    settings = evenhand.Settings.of(**example.roles | {"features": None})
    audit = evenhand.Audit(read_bytes(example.content(), example.file), settings)
    audit.run("groups")
    return summary(audit)


def _take(step: Step) -> None:
    space = current()
    if step.place == "threshold":
        space.choices["view.tab.findings"] = "Threshold"
        browser.scroll_to_tabs()
        return
    if step.settings:
        space.run_again(**step.settings)
    elif fold := FOLD_OF.get(Notice.of(step.text).setting or ""):
        space.choices[f"fold.{fold}"] = True
    st.switch_page(show.page_path(step.place))


def _steps(steps: list[Step], has_rows: bool) -> None:
    with st.container(horizontal=True, gap="xsmall"):
        for number, step in enumerate(steps):
            is_barred = not has_rows and bool(step.settings or step.place == "threshold")
            hint = (
                "It takes the rows, and this audit was saved without them." if is_barred else Notice.of(step.text).text
            )
            look = {"help": markdown(hint), "disabled": is_barred, "type": "secondary" if number else "primary"}
            if st.button(markdown(step.button), key=f"step.{number}", **look):  # type: ignore[arg-type]
                _take(step)


def offer_to_rejudge(audit: evenhand.Audit) -> None:
    """A saved audit opens with the findings that it was saved with, and other rules are applied only on request."""
    if audit.judgement and audit.judgement.version != evenhand.__version__:
        with st.container(horizontal=True, vertical_alignment="center"):
            show.note(f"These are the findings that Evenhand {audit.judgement.version} gave on {audit.judgement.date}.")
            if st.button("Judge it again by today's rules", type="tertiary"):
                space = current()
                space.audit = audit.rejudged()
                space.keeper.opened(space.audit)
                st.rerun()


def draw_summary(block: Summary, has_rows: bool) -> None:
    write(f"<p class='eh-headline'>{html.escaped(block.headline, PROSE)}</p>")
    words, picture = st.columns(2, gap="medium")
    with words:
        write(html.support(block) + "<p><b>What to do next</b></p>" * bool(block.steps))
        _steps(list(block.steps), has_rows)
        draw(Text("paragraph", caveat) for caveat in block.caveats[:_BESIDE])
    with picture:
        draw([block.picture] if block.picture else [])
    write("".join(html.written(Text("paragraph", own)) for own in block.caveats[_BESIDE:]) + html.the_rest(block))
