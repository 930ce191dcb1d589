"""What a fix would cost: accuracy against the gap for each mitigation, and a model to take away."""

import streamlit as st

from evenhand import studies
from evenhand.dashboard import retraining_form, show, widgets
from evenhand.dashboard.workspace import current
from evenhand.data.output import zipped
from evenhand.report import retraining
from evenhand.report.groups import select
from evenhand.report.studies import provenance
from evenhand.results.figures import METRICS

EXAMPLES = "compas_race", "compas_sex"

space = current()
if not (space.audit or space.busy):
    show.offer("There is no audit yet. Meanwhile, here are the curves of COMPAS in the paper's setting.", *EXAMPLES)
    show.note(provenance(saved := studies.saved("compas")))
    show.study(saved, "compas")
    st.stop()
audit = show.audit_for("retrain", *EXAMPLES)
done = audit.has_run("retrain")
show.lead(retraining.chosen_sentence(audit) if done else "Retrain the model, and see what closing the gap would cost.")
show.note(retraining.NOTE)
busy = show.side_job("retrain") or (space.busy and audit.settings.retrain and not done)
if audit.has_rows and not busy:
    with st.expander("Retrain again" if done else "How to retrain", expanded=not done):
        retraining_form.start_button(audit, "retrain", "Retrain", retraining_form.ask(audit))
if not done:
    st.stop()
sweep = audit.sweep
first = select(sweep, seed=audit.settings.seed)
show.notices(audit.run("retrain").notices)


def pick(number: int) -> None:
    space.choices["view.model"] = number


def frontier_tab() -> None:
    number = space.choices.get("view.model")
    model = first.loc[number if number in first.index else next(iter(audit.chosen.model), first.index[0])]
    gap = widgets.switch(
        "view.gap", "Gap", {name: METRICS[name] for name in retraining.GAPS}, retraining.criterion(audit)
    )
    show.chart(
        retraining.frontier_chart(audit, gap, model.model), "frontier", lambda ids: pick(ids[0]) if ids else None
    )
    show.note(f"Click a point, or a line of the table, for its group rates. {retraining.CAUTION}")
    best = retraining.best_models(audit)
    show.table(retraining.model_table(best), "best of each method", best, on_select=pick)

    st.subheader("This model, before and after", anchor=False)
    show.text(retraining.cost_sentence(audit, model))
    if model.model in audit.models:
        st.download_button(
            "Download this model",
            lambda: zipped(audit.model_files(model.model)),
            "evenhand-model.zip",
            "application/zip",
            on_click="ignore",
            icon=":material/download:",
            type="primary",
        )
        st.caption("Unzip it, then run `evenhand predict FOLDER FILE --out predictions.csv`.")
    classes = retraining.widest_classes(audit)
    class_ = widgets.choose("view.fixed class", "Class, widest gap first", classes) if len(classes) > 1 else classes[0]
    rates = retraining.before_and_after(audit, model, class_)
    show.chart(retraining.change_chart(rates), "before and after")
    show.table(retraining.change_table(rates), "rates before and after", rates)


def lambda_tab() -> None:
    signed = retraining.has_signs(sweep) and widgets.tick("view.signed", "Signed gaps, as Gunluk and Vaidhya plot them")
    show.chart(retraining.lambda_chart(sweep, "accuracy"), "accuracy")
    for column, gap in zip(st.columns(2), retraining.GAPS, strict=True):
        with column:
            show.chart(retraining.lambda_chart(sweep, f"signed_{gap}" if signed else gap), gap)
    show.note(f"{retraining.BAND_NOTE} {retraining.sign_note(audit) if signed else ''}")


def models_tab() -> None:
    show.note("The first seed's models; the download has every seed.")
    show.table(retraining.model_table(first), "sweep", sweep)


show.tabs("retraining", {"Frontier": frontier_tab, "Across λ": lambda_tab, "All models": models_tab})
