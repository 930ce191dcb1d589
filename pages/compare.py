"""Who is worse or better off than in an earlier audit."""

import streamlit as st

from evenhand import Audit, InputError, changes
from evenhand.analyses.comparison.matching import likely_matches, unmatched
from evenhand.dashboard import show, widgets
from evenhand.dashboard.downloads import download
from evenhand.dashboard.drawing import composed, draw
from evenhand.dashboard.escaping import markdown
from evenhand.dashboard.sessions import current
from evenhand.report.comparison import Comparison
from evenhand.results.blocks import Block


def compared(audit: Audit, earlier: Audit, match: tuple[tuple[str, str], ...]) -> tuple[Comparison, list[Block]]:
    found = changes(earlier, audit, match=dict(match))
    return found, found.blocks()


space, audit = current(), show.audit_with(show.leading_analysis())
finding, controls = st.container(), st.container()
shelf = space.earlier
names = [
    f"{place}. {saved.outline.name}, {saved.outline.made}: {saved.subject}" for place, saved in enumerate(shelf, 1)
]

with controls:
    left, right = st.columns(2, vertical_alignment="bottom")
    with right if shelf else st.container():
        widgets.upload("earlier", "An earlier audit, as saved on the Report page", space.open_earlier)
    show.side_job("earlier")
    if not (shelf and audit.is_complete):
        with finding:
            show.lead("Compare this audit with an earlier one: last quarter's, or the one before a fix.")
            waiting = "The comparison appears once every analysis has finished."
            show.note("An audit that you open or run here, and then replace, is offered too." if not shelf else waiting)
        st.stop()
    with left:
        other_table = next((n for n, saved in enumerate(shelf) if saved.outline.sha256 != audit.outline.sha256), 0)
        earlier = shelf[
            widgets.choose(
                "view.earlier", "Compare with", range(len(shelf)), other_table, format_func=names.__getitem__
            )
        ]
        likely, match = likely_matches(earlier, audit), {}
        for old in unmatched(earlier, audit) if (new := unmatched(audit, earlier)) else ():
            label = markdown(f"The column '{old}' is now called")
            if chosen := widgets.maybe(f"view.match.{old}", label, new, "It is gone", default=likely.get(old)):
                match[old] = chosen
try:
    comparison, blocks = composed(compared, audit, earlier, tuple(match.items()))
except InputError as error:
    with finding:
        show.problem(str(error))
    st.stop()
draw(blocks, head=finding)
with controls:
    auditor = space.choices.get("report.auditor", "")
    download("Download the PDF", lambda: comparison.to_pdf(auditor=auditor), "comparison.pdf", type="primary")
