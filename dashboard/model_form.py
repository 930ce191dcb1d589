"""The Data page's questions about the user's own model and about real edits."""

from functools import partial
from typing import Any

from evenhand.analyses.edits.options import KINDS
from evenhand.dashboard.access import POLICY
from evenhand.dashboard.sessions import current
from evenhand.dashboard.show import note
from evenhand.dashboard.widgets import columns, maybe, number, several, text, upload


def scorer() -> dict[str, Any]:
    """Ask for a scorer, among the server's and the uploaded file. Returns its settings. Typed text is never run."""
    offered = POLICY.scorers | {str(file): {"scorer": file} for file in current().given("scorer")}
    hint = "It is asked about every row, so the table needs no decisions. Name what it reads below."
    return dict(offered.get(maybe("scorer", "Your model", list(offered), help=hint), {})) if offered else {}


def model_file() -> None:
    if not POLICY.shared:
        hint = "For a function or a URL, start Evenhand with: evenhand serve --scorer NAME=SPEC"
        upload("model file", "Your model, as an ONNX or XGBoost file", partial(current().attach, "scorer"), help=hint)


def feature_order(features: list[str]) -> None:
    if len(features) > 1:
        order = ", ".join(f"{place}. {name}" for place, name in enumerate(features, 1))
        note(f"If your model does not name its columns, it gets them in this order: {order}. Confirm that it is right.")


def scorer_options(answers: dict[str, Any]) -> dict[str, Any]:
    """Ask for the class mapping and the budget, unless the operator has set them."""
    options: dict[str, Any] = {}
    left, right = columns(2)
    if "model_classes" not in answers and (answers.get("scorer") or answers.get("model")):
        with left:
            hint = "For example: approved=1, denied=0"
            label = "If its classes are named otherwise, which is which"
            options["model_classes"] = text("model_classes", label, placeholder=hint)
    if "budget" not in answers and answers.get("scorer"):
        with right:
            options["budget"] = number("budget", "The most inputs to score", placeholder="No limit")
    return options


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
