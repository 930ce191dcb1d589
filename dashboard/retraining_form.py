"""The questions that come before a sweep, and its button."""

from typing import Any

import streamlit as st

from evenhand import Audit, Settings
from evenhand.analyses.mitigation.blocks import time_sentence
from evenhand.analyses.mitigation.choice import max_gap
from evenhand.dashboard import show
from evenhand.dashboard.widgets import kept, switch
from evenhand.dashboard.workspace import current


def ask(settings: Settings) -> dict[str, Any]:
    fitting = "conditional" if settings.anticausal else "marginal"
    penalties = {"": f"Both; judge by the {fitting} one, which fits the causal direction"}
    penalties |= {
        "marginal": "Marginal only: equal selection rates",
        "conditional": "Conditional only: equal error rates",
    }
    left, right = st.columns([3, 2])
    with left:
        options = {"penalty": switch("view.penalty", "Penalty", penalties, settings.penalty, horizontal=False) or None}
        presets = {"": "Evenhand's", "paper": "The paper's (75 values of λ, 10 seeds)"}
        options["preset"] = switch("view.preset", "Training setting", presets, settings.preset) or None
    with right:
        hint = "The most accurate model within this gap is chosen. Five points is 0.05."
        options["max_gap"] = st.number_input(
            "Largest gap to accept",
            0.0,
            1.0,
            step=0.01,
            format="%g",
            help=hint,
            **kept("view.max_gap", max_gap(settings)),
        )
        first, second = st.columns([2, 1])
        typed = first.text_input(
            "Values of λ",
            placeholder="Automatic",
            **kept("view.lambdas", ", ".join(f"{value:g}" for value in settings.lambdas)),
        )
        options["lambdas"] = (typed or "").replace(",", " ").split()
        options["seeds"] = second.number_input(
            "Seeds", 1, 100, None, placeholder="Auto", **kept("view.seeds", settings.seeds)
        )
    if settings.features and not set(settings.features) <= set(settings.protected):
        label = "For comparison, retrain both with and without the protected column as an input"
        options["compare_inputs"] = st.checkbox(label, **kept("view.compare_inputs", True))
    if settings.text:
        label = "Fine-tune the whole encoder, not only a head (slow; you get an estimate first)"
        options["fine_tune"] = st.checkbox(label, **kept("view.fine_tune", settings.fine_tune))
    return options


def start_button(audit: Audit, analysis: str, label: str, options: dict[str, Any]) -> None:
    """Fine-tuning starts only once its time has been estimated for these very options."""
    space = current()
    if options.get("fine_tune"):
        estimated, seconds = space.choices.get("view.estimate", (None, 0))
        if estimated != options:
            st.button("Estimate the time", type="primary", on_click=space.estimate, args=[analysis, options])
            return
        show.note(time_sentence(seconds))
    st.button(label, type="primary", icon=":material/play_arrow:", on_click=space.include, args=[analysis, options])
