"""The Data page's questions about the user's own model and about real edits."""

from functools import partial
from typing import Any

import streamlit as st

from evenhand import InputError, Settings
from evenhand.analyses.edits.options import KINDS
from evenhand.dashboard import prompt_form
from evenhand.dashboard.access import POLICY
from evenhand.dashboard.drawing import draw
from evenhand.dashboard.roles import spellings
from evenhand.dashboard.sessions import current
from evenhand.dashboard.show import note
from evenhand.dashboard.widgets import columns, maybe, number, several, text, upload
from evenhand.data.options import is_chat_url
from evenhand.data.table import Table
from evenhand.errors import listing
from evenhand.models.external.loading import declared_features
from evenhand.results.blocks import Text

_UPLOAD = "Upload a file (ONNX or XGBoost)"


def offered_scorers() -> dict[str, dict[str, Any]]:
    """The settings of the server's scorers and of an uploaded file, by name."""
    return POLICY.scorers | {str(file): {"scorer": file} for file in current().given("scorer")}


def scorer() -> dict[str, Any]:
    """Ask for a scorer, among the server's and an uploaded file. Returns its settings. Typed text is never run."""
    offered = offered_scorers()
    if not (options := list(offered) if POLICY.shared else [*offered, _UPLOAD]):
        return {}
    hint = "It is asked about every row, so the table needs no decisions."
    if (chosen := maybe("scorer", "Your own model", options, help=hint)) == _UPLOAD:
        hint = "For a function or a URL, start Evenhand with: evenhand serve --scorer NAME=SPEC"
        upload("model file", "The model's file", partial(current().attach, "scorer"), help=hint)
    return dict(offered.get(chosen, {}))


def _fill_in_inputs(table: Table, answers: dict[str, Any]) -> str:
    """Choose the columns that a newly chosen model says it reads. Returns what is wrong with the model, if anything."""
    choices, model = current().choices, (str(answers["scorer"]), current().source)
    if choices.get("inputs_of", (None,))[0] != model:
        settings = Settings.typed(**{name: value for name, value in answers.items() if name.startswith("scorer")})
        try:
            POLICY.check(settings)
            declared = declared_features(settings)
        except InputError as error:
            choices["inputs_of"] = model, str(error)
            return str(error)
        written = declared.get("text")
        names = list(spellings([written] if written else declared.get("features") or (), table.frame).values())
        if present := [name for name in names if name in table.frame]:
            choices |= {"text": present[0]} if written else {"text": None, "features": present}
        lacked = listing(name for name in names if name not in table.frame)
        choices["inputs_of"] = model, lacked and f"Your model reads {lacked}, which this table lacks."
    return str(choices["inputs_of"][1])


def model_inputs(table: Table, earlier: dict[str, Any]) -> dict[str, Any]:
    """What the user's own model reads, which edits to try on it, and its classes and budget."""
    if not earlier.get("scorer"):
        return {}
    is_chat = is_chat_url(earlier["scorer"])
    problem = "" if is_chat else _fill_in_inputs(table, earlier)
    with st.container(border=True):
        if problem and problem != current().problem:
            draw([Text("warning", problem)])
        if column := earlier["prediction"] or earlier["score"]:
            note(f"'{column}' is audited, and your model explains it. To audit the model itself, clear that choice.")
        else:
            note("Your model's answers are audited. To audit a column instead, choose it as the decision or the score.")
        if is_chat:
            return _chat_inputs(list(table.frame), earlier)
        answers = input_columns(table, "Your model reads this text", "Or these feature columns")
        if len(features := answers.get("features", [])) > 1:
            order = ", ".join(f"{place}. {name}" for place, name in enumerate(features, 1))
            note(f"A model that does not name its columns gets them in this order: {order}. Confirm that it is right.")
        if answers:
            answers |= edits(features)
        return answers | scorer_options(earlier)


def _chat_inputs(names: list[str], earlier: dict[str, Any]) -> dict[str, Any]:
    answers = prompt_form.questions(names, earlier)
    answers["text"] = prompt_form.judged_text(names, answers["prompt"])
    if answers["answer"] != "ranking":
        return answers | edits([]) | scorer_options(earlier)
    if not earlier["protected"]:
        note("With no protected column, each candidate is given a made-up name of some race and gender.")
    return answers | {"edit": [] if earlier["protected"] else ["names"]} | _budget(earlier)


def input_columns(table: Table, text_label: str, features_label: str) -> dict[str, Any]:
    """The `text` or else the `features`, if either is chosen."""
    left, right = columns([1, 2])
    with left:
        if written := maybe("text", text_label, list(table.frame)):
            return {"text": written}
    with right:
        features = several("features", features_label, list(table.frame), placeholder="None")
    return {"features": features} if features else {}


def scorer_options(answers: dict[str, Any]) -> dict[str, Any]:
    """Ask for the class mapping and the budget, unless the operator has set them."""
    options: dict[str, Any] = {}
    left, right = columns(2)
    if "model_classes" not in answers and (answers.get("scorer") or answers.get("model")):
        with left:
            hint = "For example: approved=1, denied=0"
            label = "If its classes are named otherwise, which is which"
            options["model_classes"] = text("model_classes", label, placeholder=hint)
    with right:
        return options | _budget(answers)


def _budget(answers: dict[str, Any]) -> dict[str, Any]:
    if "budget" in answers or not answers.get("scorer"):
        return {}
    if is_chat_url(answers["scorer"]):
        hint = "With a larger budget, more texts and names are tried."
        return {"budget": number("budget", "The most calls to make", placeholder="Automatic", help=hint)}
    return {"budget": number("budget", "The most inputs to score", placeholder="No limit")}


def edits(features: list[str]) -> dict[str, Any]:
    """Ask which edits to make: of the `features` if there are any, and otherwise of the text."""
    hint = "Only the group is changed, and the model is asked again. This is the strongest evidence of why."
    if features:
        return {"edit": several("edit", "Real edits: set these to each value", features, help=hint, placeholder="None")}
    options = {str(file): file for file in (*KINDS, *current().given("edit"))}
    chosen = several("edit", "Real edits", list(options), help=hint, placeholder="None")
    hint = (
        "A table in any language: counterparts under each group's name or, for names, the columns 'group' and 'term'."
    )
    upload("terms", "Your own terms to exchange", partial(current().attach, "edit"), help=hint)
    return {"edit": [options[name] for name in chosen]}


def worksheet() -> dict[str, Any]:
    hint = "After an audit, the Shifts page gives a worksheet of random texts to edit."
    upload("worksheet", "A worksheet that you have filled in", partial(current().attach, "edited"), help=hint)
    options = {str(file): file for file in current().given("edited")}
    return {"edited": options.get(maybe("edited", "Worksheet", list(options)))} if options else {}
