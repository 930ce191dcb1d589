"""Who is worse or better off than in an earlier audit."""

from functools import partial

import streamlit as st

from evenhand import Audit, changes
from evenhand.analyses.comparison.chronology import order_of
from evenhand.analyses.comparison.matching import likely_matches, unmatched
from evenhand.dashboard import autosave, refusals, show, widgets
from evenhand.dashboard.audit_names import Run, distinct_names, recent_settings
from evenhand.dashboard.downloads import download
from evenhand.dashboard.drawing import composed, draw
from evenhand.dashboard.escaping import markdown
from evenhand.dashboard.roles import Source
from evenhand.dashboard.sessions import current
from evenhand.report.comparison import Comparison
from evenhand.results.blocks import Block
from evenhand.storage import recent


def compared(
    _: Audit, before: Audit, after: Audit, match: tuple[tuple[str, str], ...]
) -> tuple[Comparison, list[Block]]:
    found = changes(before, after, match=dict(match))
    return found, found.blocks()


def choose_other() -> Audit | None:
    """Ask which audit to compare with: one of this visit's, by its place, or a recent one, by its key."""
    shelf = space.earlier
    runs: dict[int | str, Run] = {place: Run.of(saved) for place, saved in enumerate(shelf)}
    about = [f"{saved.outline.made}: {saved.subject}" for saved in shelf]
    in_hand = {autosave.key_of(saved) for saved in (audit, *shelf)}
    for entry in autosave.listed():
        if (card := entry.card) and card.finished and entry.key not in in_hand:
            time = entry.changed if str(entry.changed.date()) == card.made else None
            runs[entry.key] = Run(card.name, composed(recent_settings, audit, entry.key), time)
            about.append(f"{card.made}: {card.about}, by {card.protected}")
    _, *titles = distinct_names([Run.of(audit), *runs.values()])
    names = {key: f"{place + 1}. {titles[place]}, {about[place]}" for place, key in enumerate(runs)}
    if not names:
        return None
    of_other_tables = (place for place, saved in enumerate(shelf) if Source.of(saved) != Source.of(audit))
    default = next(of_other_tables, 0) if shelf else None
    style = {"default": default, "format_func": names.__getitem__, "then": open_recent}
    chosen = widgets.maybe("view.earlier", "Compare with", list(names), "Choose a recent audit", **style)
    return shelf[chosen] if isinstance(chosen, int) else None


def open_recent() -> None:
    if isinstance(key := space.choices["view.earlier"], str):
        space.compare_with(partial(recent.read, key))


def in_order(other: Audit) -> tuple[Audit, Audit]:
    """The earlier and the later audit. It says which is which and why, and offers to swap them."""
    order = order_of(other, audit, (space.dates.get(Source.of(other)), space.dates.get(Source.of(audit))))
    name = f"view.swapped.{autosave.key_of(other)}"
    is_swapped = space.choices.get(name, False)
    before, after = (audit, other) if order.is_reversed != is_swapped else (other, audit)
    if is_swapped:
        why = "You swapped them."
    elif order.basis:
        why = f"That goes by {order.basis}."
    elif Source.of(other) == Source.of(audit):
        why = "They are of one table, so the open audit is taken as the later."
    else:
        why = "No date shows their order, so the open audit is taken as the later. Check that."
    earlier, later = map(markdown, distinct_names([Run.of(before), Run.of(after)]))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**Earlier:** {earlier} → **Later:** {later}. {why}")
        st.button("Swap", icon=":material/swap_horiz:", on_click=space.choices.update, args=[{name: not is_swapped}])
    return before, after


space, audit = current(), show.audit_with(show.leading_analysis())
direction, finding, controls = st.container(), st.container(), st.container()
with controls:
    left, right = st.columns(2, vertical_alignment="bottom")
    with left:
        other = choose_other()
    with right:
        widgets.upload("earlier", "Another audit, as saved on the Report page", space.open_earlier)
    show.side_job("earlier")
if not (other and audit.is_complete):
    with finding:
        show.lead("Compare this audit with an earlier one: last quarter's, or the one before a fix.")
        waiting = "The comparison appears once every analysis has finished."
        show.note(waiting if other else "An audit that you open or run here, and then replace, is offered too.")
    st.stop()

with direction:
    before, after = in_order(other)
with left:
    likely, match = likely_matches(before, after), {}
    for old in unmatched(before, after) if (new := unmatched(after, before)) else ():
        label = markdown(f"The column '{old}' is now called")
        if chosen := widgets.maybe(f"view.match.{old}", label, new, "It is gone", default=likely.get(old)):
            match[old] = chosen
with refusals.shown(finding):
    comparison, blocks = composed(compared, audit, before, after, tuple(match.items()))
    draw(blocks, head=finding)
    with controls:
        auditor = space.choices.get("report.auditor", audit.report.get("auditor", ""))
        download("Download the PDF", lambda: comparison.to_pdf(auditor=auditor), "comparison.pdf", type="primary")
