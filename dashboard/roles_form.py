"""The Data page's questions. Each function draws some, and returns their answers as keywords for `Settings`."""

from typing import Any

import streamlit as st

from evenhand import Settings
from evenhand.dashboard import show
from evenhand.dashboard.escaping import markdown
from evenhand.dashboard.widgets import kept, maybe, several, switch, tick
from evenhand.data import limits
from evenhand.data.guess import number_range, values_of
from evenhand.data.table import Table

_DEFAULTS = Settings()
_DIRECTIONS = {
    "anticausal": "The outcome came first, and the input reflects it (a biography describes a profession)",
    "causal": "The input brings the outcome about (a record leads to a loan or a rearrest)",
}


def _items(typed: str) -> list[str]:
    return [item.strip() for item in typed.split(",") if item.strip()]


def groups(table: Table) -> dict[str, Any]:
    hint = "The groups to compare. With two or more columns, their intersection is audited too."
    protected = several("protected", "Protected column", list(table.frame), help=hint, placeholder="Choose a column")
    answers: dict[str, Any] = {"protected": protected, "bands": {}, "merge": {}, "reference": []}
    for name in protected:
        with st.expander(markdown(f"Groups of {name}: bands, merging and reference")):
            cuts: list[str] = []
            if number_range(table, name):
                typed = st.text_input(
                    "Cut into bands at", placeholder="For example: 25, 45", **kept(f"bands.{name}", "")
                )
                if cuts := _items(typed or ""):
                    answers["bands"][name] = cuts
            names = list(values_of(table, name, cuts).names[: limits.GROUPS])
            merges = answers["merge"][name] = _merges(name, names)
            offered = list(dict.fromkeys(merges.get(group, group) for group in names))
            if reference := maybe(f"reference.{name}", "Compare with", offered, "The best-off group"):
                answers["reference"].append(f"{name}={reference}")
    answers["merge"] = {name: merges for name, merges in answers["merge"].items() if merges}
    return answers


def _merges(name: str, names: list[str]) -> dict[str, str]:
    """Filling in one merge offers another."""
    merges: dict[str, str] = {}
    for number in range(len(names)):
        left, right = st.columns([2, 1])
        with left:
            free = [group for group in names if group not in merges]
            members = several(f"merge.{name}.{number}", "Also merge" if number else "Merge these groups", free)
        into = right.text_input(
            "Into a group called", placeholder=" or ".join(members), **kept(f"into.{name}.{number}", "")
        )
        if not members:
            break
        merges |= dict.fromkeys(members, (into or "").strip() or " or ".join(members))
    return merges


def outcomes(table: Table) -> dict[str, Any]:
    columns, answers = list(table.frame), {}
    left, middle, right = st.columns(3)
    with left:
        answers["prediction"] = maybe("prediction", "Decision", columns, help="What the model or the process decided.")
    with middle:
        answers["score"] = maybe(
            "score", "Score", columns, help="Use this if the table has scores rather than decisions."
        )
        if answers["score"] and not answers["prediction"]:
            answers["threshold"] = st.number_input(
                "Positive at or above", value=None, format="%g", **kept("threshold", None)
            )
            if scores := number_range(table, answers["score"]):
                show.note("Scores run from {:g} to {:g}.".format(*scores))
    with right:
        answers["label"] = maybe("label", "True outcome", columns, help="What really happened, if that is known.")
    classes = (
        values_of(table, column).names[: limits.CLASSES]
        if (column := answers["label"] or answers["prediction"])
        else ()
    )
    left, right = st.columns([1, 2])
    with left:
        hint = "1, true and yes are understood. With many classes and none chosen, each is taken in turn."
        answers["positive"] = maybe("positive", "Positive outcome", classes, "Automatic", help=hint)
    with right:
        answers["adverse"] = switch(
            "adverse", "The positive outcome", {False: "helps the person (hired)", True: "harms them (high risk)"}
        )
    if tick("hiring", "Add hiring tables in the form of New York City's Local Law 144"):
        answers |= {"hiring": True, "omit_small_groups": tick("omit_small_groups", "Give no ratio for groups under 2%")}
    return answers


def inputs(table: Table) -> dict[str, Any]:
    columns = list(table.frame)
    left, right = st.columns([1, 2])
    with left:
        text = maybe("text", "Text column", columns)
    if not text:
        with right:
            features = several("features", "Or feature columns", columns, placeholder="None")
        if not features:
            return {}
    answers: dict[str, Any] = {"text": text} if text else {"features": features}
    order = _DIRECTIONS if text else dict(reversed(_DIRECTIONS.items()))
    hint = (
        "If the outcome came first, counterfactuals hold it fixed, so that changing the group does not change it too."
    )
    answers["direction"] = switch(f"direction.{bool(text)}", "Which came first?", order, horizontal=False, help=hint)
    answers |= _concepts(columns)
    with st.expander("Model, twins and counterfactuals"):
        left, right = st.columns(2)
        with left:
            answers |= (
                _text_options(columns)
                if text
                else {
                    "categorical": several("categorical", "Features whose numbers are codes for categories", features)
                }
            )
        with right:
            answers["split"] = maybe("split", "Split column (train, validation, test)", columns, "Draw a split")
            answers["adjust_for"] = several("adjust_for", "Also hold these columns fixed", columns, placeholder="None")
            answers["head"] = switch(
                "head", "A model that is trained here is", {"logistic": "logistic", "mlp": "a small neural network"}
            )
            answers["erasure"] = switch("erasure", "Erasure", {"orthogonal": "Orthogonal", "leace": "LEACE"})
            answers["stochastic"] = tick("stochastic", "Add the target group's noise to each counterfactual")
    return answers


def _concepts(columns: list[str]) -> dict[str, Any]:
    hint = "Columns that say what a text is about, such as food: good or bad. They need no protected column."
    concepts, sets, edited = st.columns([2, 1, 1])
    with concepts:
        answers: dict[str, Any] = {"concept": several("concept", "Concepts", columns, help=hint, placeholder="None")}
    if answers["concept"]:
        with sets:
            hint = "If some rows are real edits of others: an id that an original shares with its edits."
            answers["edit_set"] = maybe("edit_set", "Edit set", columns, help=hint)
        with edited:
            hint = "The name of the concept that a row was edited on. It is blank in an original."
            answers["edited_concept"] = maybe("edited_concept", "Edited concept", columns, help=hint)
    return answers


def _text_options(columns: list[str]) -> dict[str, Any]:
    hint = "A Hugging Face name or a folder."
    model = (st.text_input("Your own classifier", placeholder="None", help=hint, **kept("model", "")) or "").strip()
    answers: dict[str, Any] = {"model": model or None}
    if not model:
        answers["encoder"] = (
            st.text_input("Encoder", help=hint, **kept("encoder", _DEFAULTS.encoder)) or ""
        ).strip() or None
        answers["pooling"] = maybe("pooling", "Pooling", ["cls", "mean"], "The encoder's own")
    answers["twin_text"] = maybe("twin_text", "Twin text", columns, help="The same text, edited to another group.")
    if answers["twin_text"]:
        answers["twin_group"] = maybe("twin_group", "The twin's group", columns, "The other of two groups")
    else:
        answers["rule_twins"] = tick("rule_twins", "Make twins by swapping English pronouns and titles")
    return answers


def tolerances(table: Table) -> dict[str, Any]:
    answers: dict[str, Any] = {}
    limits_asked = {
        "ratio_tolerance": "Lowest impact ratio",
        "gap_tolerance": "Largest gap",
        "shift_tolerance": "Largest counterfactual shift",
    }
    for column, (name, label) in zip(st.columns(3), limits_asked.items(), strict=True):
        answers[name] = column.number_input(
            label, 0.0, 1.0, step=0.01, format="%g", **kept(name, getattr(_DEFAULTS, name))
        )
    left, middle, right = st.columns(3)
    with left:
        answers["weight"] = maybe("weight", "Weight", list(table.frame))
        if answers["weight"]:
            answers["frequency_weights"] = tick("frequency_weights", "Each weight counts identical people")
    with middle:
        typed = st.text_input(
            "Values that mean 'not known'", placeholder="For example: NA, Declined", **kept("missing", "")
        )
        answers["missing"] = _items(typed or "")
        answers["decimal"] = maybe("decimal", "Decimal mark", ["point", "comma"], "Automatic")
    answers["seed"] = right.number_input("Seed", 0, 2**32 - 1, **kept("seed", 0))
    return answers
