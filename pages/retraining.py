"""What a fix would cost: accuracy against the gap for each candidate, and a model to take away."""

from functools import partial
from typing import Any

import streamlit as st

from evenhand import studies
from evenhand.analyses.mitigation import blocks, effect_blocks
from evenhand.analyses.mitigation.answer import fix_answer
from evenhand.analyses.mitigation.names import file_name, model_name
from evenhand.analyses.mitigation.passed_over import why_no_export
from evenhand.analyses.mitigation.sentences import SweepView, chosen_sentence
from evenhand.dashboard import prompt_fixes, retraining_form, show, widgets
from evenhand.dashboard.downloads import download
from evenhand.dashboard.drawing import draw, picked_elsewhere, picker
from evenhand.dashboard.sessions import current
from evenhand.data.output import zipped
from evenhand.results.blocks import Notices, Text
from evenhand.studies.blocks import provenance, study_blocks

EXAMPLES = "compas_race", "compas_sex"
CRITERIA = {"demographic_parity": "Aim at parity", "equalized_odds": "Aim at equal errors (equalized odds)"}

workspace = current()
if not (workspace.audit or workspace.busy):
    show.offer(f"{show.no_audit()} Meanwhile, here are the curves of COMPAS in the paper's setting.", *EXAMPLES)
    show.note(provenance(saved := studies.saved("compas")))
    draw(study_blocks(saved))
    st.stop()
if workspace.audit and workspace.audit.settings.is_prompted:
    prompt_fixes.page(workspace.audit)
    st.stop()
audit = show.audit_for("retrain", *EXAMPLES)
done = audit.has_run("retrain")
busy = show.side_job("retrain") or (workspace.busy and audit.settings.retrain and not done)


def form() -> dict[str, Any]:
    with st.expander(
        "Look for a fix again" if done else "How to look for a fix",
        expanded=not done or workspace.has_failed("retrain"),
    ):
        options = retraining_form.ask_for_a_fix(audit.settings_of("retrain"), done)
        retraining_form.start_button("retrain", "Correct my model" if options["correct"] else "Retrain", options)
    return options


if not done:
    show.lead("See what closing the gap would cost, and take the fix away.")
    if audit.has_rows and not busy:
        curves = "parity and equalized-odds curves" if audit.settings.label else "parity curve"
        is_pressed = st.button(f"Draw the {curves} across λ", type="primary", icon=":material/show_chart:")
        options = form()
        if is_pressed:
            workspace.choices["view.tab.retraining"] = "Across λ"
            workspace.include("retrain", options | {"penalty": None, "fine_tune": False})
            st.rerun()
    st.stop()


def aim_at(criterion: str) -> None:
    """Choose by another criterion. Each keeps the model that was picked by hand under it."""
    before, picks = SweepView(audit), workspace.choices.setdefault("view.picks", {})
    is_picked = before.chosen is not None and before.chosen.get("picked")
    picks[before.criterion] = model_name(before.chosen) if is_picked else None
    numbers = {model_name(row): int(row.model) for _, row in before.listed.iterrows()}
    audit.pick(numbers.get(picks.get(criterion)), criterion)
    picked_elsewhere()


fix, top = SweepView(audit), st.container(gap=None)
header, controls = top.container(), top.container(horizontal=True, vertical_alignment="center")
if len(criteria := blocks.criteria(fix)) > 1:
    with controls:
        aims = {name: CRITERIA[name] for name in criteria}
        gap = widgets.switch("view.gap", "Aim at", aims, fix.criterion, label_visibility="collapsed")
    if gap != fix.criterion:
        aim_at(gap)
        fix = SweepView(audit)
chosen, (sentence, *rest) = fix.chosen, fix_answer(fix)


def no_export() -> str:
    """Why the chosen model cannot be downloaded, if it cannot."""
    if chosen is None or chosen.model in audit.models:
        return ""
    return (
        f"This model cannot be downloaded. {why_no_export(fix.sweep, fix.settings, chosen.model, bool(audit.models))}"
    )


with header:
    draw([Text("lead", sentence), Text("note", " ".join(rest) if chosen is not None else chosen_sentence(audit))])
with controls:
    if chosen is not None and chosen.model in audit.models:
        files, hint = partial(audit.model_files, chosen.model), f"{model_name(chosen)}. Its card says how to apply it."
        download("Download this model", lambda: zipped(files()), file_name(chosen), type="primary", help=hint)
    elif chosen is not None:
        st.button("No download", disabled=True, help=no_export())
    if chosen is not None and chosen.get("picked") and st.button("Back to the automatic choice"):
        audit.pick()
        picked_elsewhere()
        st.rerun()


def take_pick() -> None:
    """Apply a clicked model. The click reruns only its tab, so rerun the page to update the headline."""
    if (number := workspace.choices.pop("view.model", None)) is not None:
        audit.pick(int(number))
        st.rerun()


def choice_details() -> None:
    if chosen is not None:
        draw(
            [
                Text("paragraph", f"{chosen_sentence(audit)} {no_export()}".strip()),
                *effect_blocks.verdict_blocks(fix, chosen),
            ]
        )


def frontier_tab() -> None:
    take_pick()
    draw(blocks.frontier_blocks(fix), "frontier", on_select=picker("view.model"))
    show.note(
        f"Click a point to make it the chosen model, here and in the report. {blocks.NOTES[fix.settings.correct]}"
    )
    choice_details()
    if chosen is not None and chosen.model != fix.start.model:
        draw([Text("subsection", "The chosen model, before and after")])
        classes = effect_blocks.widest_classes(fix)
        class_ = widgets.choose("view.fixed class", "Class, widest gap first", classes) if classes[1:] else classes[0]
        draw([*effect_blocks.rate_blocks(fix, chosen, class_), *effect_blocks.effect_blocks(fix, chosen)], "change")


def alternatives_tab() -> None:
    take_pick()
    draw(blocks.alternatives_section(audit, False), "alternatives", on_select=picker("view.model"))
    show.note("Click a line to make it the chosen model. The download has every seed and every figure.")
    choice_details()


def lambda_tab() -> None:
    curves, label = st.container(), "Signed gaps, as Gunluk and Vaidhya plot them"
    is_signed = blocks.has_signs(fix.sweep) and widgets.tick("view.signed", label)
    with curves:
        draw(blocks.gap_curves(fix, is_signed), "lambda")
    draw(blocks.cost_curve(fix), "cost")
    show.note(blocks.NOTES[fix.settings.correct])


show.tabs("retraining", {"Frontier": frontier_tab, "Alternatives": alternatives_tab, "Across λ": lambda_tab})
draw([Notices(audit.current["retrain"].notices)])
if audit.has_rows and not busy:
    form()
