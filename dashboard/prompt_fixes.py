"""The Retraining page of a language model, which is fixed by other means than retraining."""

from functools import partial
from typing import Any

import streamlit as st

from evenhand import Audit
from evenhand.analyses.prompt_fixes.analysis import NAME
from evenhand.analyses.prompt_fixes.blocks import fix_blocks
from evenhand.analyses.prompt_fixes.options import EDITS
from evenhand.analyses.prompt_fixes.sentences import chosen_row, details, fix_answer
from evenhand.dashboard import show, widgets
from evenhand.dashboard.downloads import download
from evenhand.dashboard.drawing import composed, draw, picked_elsewhere, picker
from evenhand.dashboard.sessions import current
from evenhand.data.output import zipped
from evenhand.results.blocks import Notices, Text

_OPEN_MODEL = (
    "It tries an instruction, masking names and gendered words, a correction of the model's state, and erasure inside "
    "the model. That takes several times as long as the audit did."
)
_ENDPOINT = "It tries an instruction, and masking names and gendered words. You are told the number of calls first."


def page(audit: Audit) -> None:
    workspace = current()
    if audit.settings.answer_kind.name == "ranking":
        show.offer("A fix is for a model that answers yes or no, or gives a score, and not for a ranking.")
        return
    if is_done := "prompt_fixes" in audit.tables:
        _frontier(audit)
    else:
        show.lead("See what would stop the model's answers from moving with the group, and take the fix away.")
        show.note(_OPEN_MODEL if audit.settings.open_model else _ENDPOINT)
    if audit.is_complete and not (workspace.busy or workspace.pending):
        show.stop_without_rows(audit)
        with st.expander("Look for a fix again") if is_done else st.container():
            changes = _questions(audit.settings)
            if st.button("Try the fixes", type="primary", icon=":material/play_arrow:") and not widgets.form().refused:
                workspace.run_again(**changes)
                st.rerun()


def _questions(settings: Any) -> dict[str, Any]:
    audited = [edit for edit in EDITS if edit in map(str.lower, settings.edit)] or EDITS
    with st.container(horizontal=True):
        edits = widgets.several("sweep.edit", "Fix it for these edits", EDITS, audited, placeholder="Both")
        hint = "The best fix that is surely within this shift is chosen."
        limit = widgets.number("sweep.max_gap", "Largest shift to accept", settings.max_shift, help=hint)
    note = "The audit is run again, with these edits. Each fix is judged on texts and names that it was not fitted on."
    if settings.compares_prompts:
        note += " Your second prompt is then no challenger, but another task that a fix must not harm."
    show.note(note)
    return {"correct": True, "edit": edits or EDITS, "max_gap": limit}


def _frontier(audit: Audit) -> None:
    if (number := current().choices.pop("view.model", None)) is not None:
        audit.pick(int(number))
    chosen = chosen_row(audit)
    show.lead(fix_answer(audit))
    with st.container(horizontal=True, vertical_alignment="center"):
        if audit.has_export:
            files, name = partial(audit.model_files, chosen["model"]), f"evenhand-fix-{chosen['method']}.zip"
            hint = "Its card says how to apply it."
            download("Download this fix", lambda: zipped(files()), name, type="primary", help=hint)
        else:
            why = "That is the model as it is." if audit.models else "A saved audit does not hold the fixes."
            st.button("No download", disabled=True, help=why)
        if chosen["picked"] and st.button("Back to the automatic choice"):
            audit.pick()
            picked_elsewhere()
            st.rerun()
    advice = Text("note", "Click a point or a line to make it the chosen fix, here and in the report.")
    _, picture, *rest = composed(fix_blocks, audit)  # Their opening would repeat the lead.
    blocks = [picture, advice, Text("paragraph", " ".join(details(audit, chosen))), *rest]
    draw([*blocks, Notices(audit.current[NAME].notices)], "fixes", on_select=picker("view.model"))
