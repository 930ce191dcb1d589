"""What a fix would cost: accuracy against the gap for each mitigation, and a model to take away."""

from functools import partial

import streamlit as st

from evenhand import studies
from evenhand.analyses.mitigation import blocks as retraining
from evenhand.dashboard import retraining_form, show, widgets
from evenhand.dashboard.downloads import download
from evenhand.dashboard.drawing import draw, picker
from evenhand.dashboard.visitors import current
from evenhand.data.output import zipped
from evenhand.results.blocks import Listing, Notices, Text
from evenhand.results.figures import METRICS
from evenhand.results.result import select
from evenhand.studies.blocks import provenance, study_blocks

EXAMPLES = "compas_race", "compas_sex"

space = current()
if not (space.audit or space.busy):
    show.offer("There is no audit yet. Meanwhile, here are the curves of COMPAS in the paper's setting.", *EXAMPLES)
    show.note(provenance(saved := studies.saved("compas")))
    draw(study_blocks(saved))
    st.stop()
audit = show.audit_for("retrain", *EXAMPLES)
done = audit.has_run("retrain")
show.lead(retraining.chosen_sentence(audit) if done else "Retrain the model, and see what closing the gap would cost.")
show.note(retraining.NOTE)
busy = show.side_job("retrain") or (space.busy and audit.settings.retrain and not done)
if audit.has_rows and not busy:
    with st.expander("Retrain again" if done else "How to retrain", expanded=not done):
        retraining_form.start_button(audit, "retrain", "Retrain", retraining_form.ask(audit.settings_of("retrain")))
if not done:
    st.stop()
sweep = audit.sweep
first = select(sweep, seed=audit.settings.seed)
draw([Notices(audit.current["retrain"].notices)])


def frontier_tab() -> None:
    number = space.choices.get("view.model")
    model = first.loc[number if number in first.index else next(iter(audit.chosen.model), first.index[0])]
    gap = widgets.switch(
        "view.gap", "Gap", {name: METRICS[name] for name in retraining.GAPS}, retraining.criterion(audit)
    )
    draw(retraining.frontier_blocks(audit, gap, model.model), "frontier", on_select=picker("view.model"))
    show.note("Click a point, or a line of the table, for its group rates.")

    draw(
        [Text("subsection", "This model, before and after"), Text("paragraph", retraining.cost_sentence(audit, model))]
    )
    if model.model in audit.models:
        files = partial(audit.model_files, model.model)
        download("Download this model", lambda: zipped(files()), "evenhand-model.zip", type="primary")
        st.caption("Unzip it, then run `evenhand predict FOLDER FILE --out predictions.csv`.")
    classes = retraining.widest_classes(audit)
    class_ = widgets.choose("view.fixed class", "Class, widest gap first", classes) if len(classes) > 1 else classes[0]
    draw(retraining.change_blocks(audit, model, class_), "change")


def lambda_tab() -> None:
    signed = retraining.has_signs(sweep) and widgets.tick("view.signed", "Signed gaps, as Gunluk and Vaidhya plot them")
    draw(retraining.lambda_blocks(audit, signed), "lambda")


def models_tab() -> None:
    draw(
        [
            Listing(
                "sweep", retraining.model_table(first), sweep, "The first seed's models; the download has every seed."
            )
        ]
    )


show.tabs("retraining", {"Frontier": frontier_tab, "Across λ": lambda_tab, "All models": models_tab})
