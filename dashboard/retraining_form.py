"""The questions that come before a sweep, and its button."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from evenhand import Settings
from evenhand.analyses.mitigation.recipes import default_penalty
from evenhand.analyses.mitigation.selection import max_gap
from evenhand.analyses.mitigation.sentences import time_sentence
from evenhand.dashboard import show
from evenhand.dashboard.sessions import current
from evenhand.dashboard.widgets import form, maybe, number, numbers, switch, tick


def ask_for_a_fix(settings: Settings, has_run: bool) -> dict[str, Any]:
    kinds = {True: "Correct my model's scores"} if settings.can_correct else {}
    kinds |= {False: "Retrain from scratch"} if settings.label else {}
    default = settings.correct if has_run or settings.retrain else settings.can_correct
    corrects = switch("sweep.correct", "Kind of fix", kinds, default) if len(kinds) > 1 else next(iter(kinds))
    if settings.prediction and not settings.can_correct:
        show.note("Decisions alone cannot be corrected. For that, name the model's scores too, or the model, on Data.")
    options = {"correct": corrects} | ask(settings, corrects)
    if len(settings.protected) > 1:
        label, fixed = "Close the gap by one column, and only watch the others", settings.fix_only
        options["fix_only"] = maybe("sweep.fix_only", label, settings.protected, "All together", default=fixed)
    if settings.features:
        label = "Let a fix read features that all but name the group, and show both results"
        options["allow_proxies"] = tick("sweep.allow_proxies", label, settings.allow_proxies)
    options["keep_rate"] = tick("sweep.keep_rate", "Keep the overall share of positive decisions", settings.keep_rate)
    if settings.label:
        label, example = "What a false positive and a false negative cost", "Equal weight for each outcome; or 5, 1"
        options["error_costs"] = numbers("sweep.error_costs", label, settings.error_costs, placeholder=example)
    return options


def ask(settings: Settings, corrects: bool = False) -> dict[str, Any]:
    fitting = default_penalty(settings)
    penalties = {"": f"Both; judge by the {fitting} one, which fits the causal direction"}
    penalties |= {"marginal": "Marginal only: equal selection rates"}
    penalties |= {"conditional": "Conditional only: equal error rates"}
    options: dict[str, Any] = {"penalty": None, "preset": None, "compare_inputs": False, "fine_tune": False}
    left, right = st.columns([3, 2])
    with left:
        if settings.label:
            options["penalty"] = (
                switch("sweep.penalty", "Penalty", penalties, settings.penalty, horizontal=False) or None
            )
        if not corrects:
            presets = {"": "Evenhand's", "paper": "The paper's (75 values of λ, 10 seeds)"}
            options["preset"] = switch("sweep.preset", "Training setting", presets, settings.preset) or None
    with right:
        hint = "The best model that is surely within this gap is chosen. Five points is 0.05."
        options["max_gap"] = number("sweep.max_gap", "Largest gap to accept", max_gap(settings), help=hint)
        first, second = st.columns([2, 1])
        with first:
            options["lambdas"] = numbers("sweep.lambdas", "Values of λ", settings.lambdas, placeholder="Automatic")
        with second:
            options["seeds"] = number("sweep.seeds", "Seeds", settings.seeds, placeholder="Auto")
    if corrects:
        return options
    if settings.features and not set(settings.features) <= set(settings.protected):
        label = "For comparison, retrain both with and without the protected column as an input"
        options["compare_inputs"] = tick("sweep.compare_inputs", label, True)
    if settings.text:
        label = "Fine-tune the whole encoder, not only a head (slow; you get an estimate first)"
        options["fine_tune"] = tick("sweep.fine_tune", label, settings.fine_tune)
    return options


def start_button(analysis: str, label: str, options: dict[str, Any]) -> None:
    """The button that starts an analysis. Fine-tuning first needs a time estimate for these same options.

    The click is handled here and not in a callback, which would see the previous run's options.
    """
    workspace = current()
    start: Callable[[str, dict[str, Any]], None] = workspace.include
    if options.get("fine_tune"):
        estimated, seconds = workspace.choices.get("view.estimate", (None, 0))
        if estimated == options:
            show.note(time_sentence(seconds))
        else:
            label, start = "Estimate the time", workspace.estimate
    if st.button(label, key=f"start.{analysis}", type="primary", icon=":material/play_arrow:") and not form().refused:
        start(analysis, options)
        st.rerun()
