"""What a fix would cost: accuracy against the gap for each candidate, and a model to take away."""

from functools import partial

import streamlit as st

from evenhand import studies
from evenhand.analyses.mitigation import blocks, effect_blocks
from evenhand.analyses.mitigation.names import file_name
from evenhand.analyses.mitigation.sentences import SweepView, chosen_sentence
from evenhand.dashboard import retraining_form, show, widgets
from evenhand.dashboard.downloads import download
from evenhand.dashboard.drawing import draw, picked_elsewhere, picker
from evenhand.dashboard.sessions import current
from evenhand.data.output import zipped
from evenhand.results.blocks import Notices, Text
from evenhand.studies.blocks import provenance, study_blocks

EXAMPLES = "compas_race", "compas_sex"
CRITERIA = {"demographic_parity": "Equal selection rates (parity)", "equalized_odds": "Equal errors (equalized odds)"}

workspace = current()
if not (workspace.audit or workspace.busy):
    show.offer(f"{show.no_audit()} Meanwhile, here are the curves of COMPAS in the paper's setting.", *EXAMPLES)
    show.note(provenance(saved := studies.saved("compas")))
    draw(study_blocks(saved))
    st.stop()
audit = show.audit_for("retrain", *EXAMPLES)
done, header = audit.has_run("retrain"), st.container()
busy = show.side_job("retrain") or (workspace.busy and audit.settings.retrain and not done)
if audit.has_rows and not busy:
    with st.expander(
        "Look for a fix again" if done else "How to look for a fix",
        expanded=not done or workspace.has_failed("retrain"),
    ):
        options = retraining_form.ask_for_a_fix(audit.settings_of("retrain"), done)
        retraining_form.start_button("retrain", "Correct my model" if options["correct"] else "Retrain", options)
if not done:
    with header:
        show.lead("See what closing the gap would cost, and take the fix away.")
    st.stop()

fix = SweepView(audit)
if len(criteria := blocks.criteria(fix)) > 1:
    gap = widgets.switch("view.gap", "Aim at", {name: CRITERIA[name] for name in criteria}, fix.criterion)
    if gap != fix.criterion:
        audit.pick(criterion=gap)
        picked_elsewhere()
        fix = SweepView(audit)
chosen = fix.chosen
with header:
    show.lead(chosen_sentence(audit))
    draw([] if chosen is None else effect_blocks.verdict_blocks(fix, chosen))
    with st.container(horizontal=True):
        if chosen is not None and chosen.model in audit.models:
            files, hint = partial(audit.model_files, chosen.model), "Its model card says how to apply it."
            download("Download this model", lambda: zipped(files()), file_name(chosen), type="primary", help=hint)
        elif chosen is not None and not (audit.models or audit.has_rows):
            show.note("The models themselves were not kept. To download one, audit the table and look for a fix again.")
        if chosen is not None and chosen.get("picked") and st.button("Back to the automatic choice"):
            audit.pick()
            picked_elsewhere()
            st.rerun()
draw([Notices(audit.current["retrain"].notices)])


def take_pick() -> None:
    """Apply a clicked model. The click reruns only its tab, so rerun the page to update the headline."""
    if (number := workspace.choices.pop("view.model", None)) is not None:
        audit.pick(int(number))
        st.rerun()


def frontier_tab() -> None:
    take_pick()
    draw(blocks.frontier_blocks(fix), "frontier", on_select=picker("view.model"))
    show.note(
        f"Click a point to make it the chosen model, here and in the report. {blocks.NOTES[fix.settings.correct]}"
    )
    if chosen is not None and chosen.model != fix.start.model:
        draw([Text("subsection", "The chosen model, before and after")])
        classes = effect_blocks.widest_classes(fix)
        class_ = widgets.choose("view.fixed class", "Class, widest gap first", classes) if classes[1:] else classes[0]
        draw([*effect_blocks.rate_blocks(fix, chosen, class_), *effect_blocks.effect_blocks(fix, chosen)], "change")


def alternatives_tab() -> None:
    take_pick()
    draw(blocks.alternatives_section(audit, False), "alternatives", on_select=picker("view.model"))
    show.note("Click a line to make it the chosen model. The download has every seed and every figure.")


def lambda_tab() -> None:
    label = "Signed gaps, as Gunluk and Vaidhya plot them"
    draw(blocks.lambda_blocks(fix, blocks.has_signs(fix.sweep) and widgets.tick("view.signed", label)), "lambda")


show.tabs("retraining", {"Frontier": frontier_tab, "Alternatives": alternatives_tab, "Across λ": lambda_tab})
