"""The questions that come before a sweep, and its button."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from evenhand import Audit, Settings
from evenhand.analyses.mitigation.blocks import time_sentence
from evenhand.analyses.mitigation.choice import max_gap
from evenhand.dashboard import show
from evenhand.dashboard.visitors import current
from evenhand.dashboard.widgets import number, numbers, switch, tick


def ask(settings: Settings) -> dict[str, Any]:
    fitting = "conditional" if settings.anticausal else "marginal"
    penalties = {"": f"Both; judge by the {fitting} one, which fits the causal direction"}
    penalties |= {
        "marginal": "Marginal only: equal selection rates",
        "conditional": "Conditional only: equal error rates",
    }
    left, right = st.columns([3, 2])
    with left:
        options = {"penalty": switch("sweep.penalty", "Penalty", penalties, settings.penalty, horizontal=False) or None}
        presets = {"": "Evenhand's", "paper": "The paper's (75 values of λ, 10 seeds)"}
        options["preset"] = switch("sweep.preset", "Training setting", presets, settings.preset) or None
    with right:
        hint = "The most accurate model within this gap is chosen. Five points is 0.05."
        options["max_gap"] = number("sweep.max_gap", "Largest gap to accept", max_gap(settings), help=hint)
        first, second = st.columns([2, 1])
        with first:
            options["lambdas"] = numbers("sweep.lambdas", "Values of λ", settings.lambdas, placeholder="Automatic")
        with second:
            options["seeds"] = number("sweep.seeds", "Seeds", settings.seeds, placeholder="Auto")
    if settings.features and not set(settings.features) <= set(settings.protected):
        label = "For comparison, retrain both with and without the protected column as an input"
        options["compare_inputs"] = tick("sweep.compare_inputs", label, True)
    if settings.text:
        label = "Fine-tune the whole encoder, not only a head (slow; you get an estimate first)"
        options["fine_tune"] = tick("sweep.fine_tune", label, settings.fine_tune)
    return options


def start_button(audit: Audit, analysis: str, label: str, options: dict[str, Any]) -> None:
    """Fine-tuning starts only once its time has been estimated for these very options.

    The press is acted on here, and not in a callback, whose options would be those of the run before.
    """
    space = current()
    start: Callable[[str, dict[str, Any]], None] = space.include
    if options.get("fine_tune"):
        estimated, seconds = space.choices.get("view.estimate", (None, 0))
        if estimated == options:
            show.note(time_sentence(seconds))
        else:
            label, start = "Estimate the time", space.estimate
    if st.button(label, key=f"start.{analysis}", type="primary", icon=":material/play_arrow:"):
        start(analysis, options)
        st.rerun()
