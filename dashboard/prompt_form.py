"""The Data page's questions about a language model's prompt, with a trial of it and the cost of the audit."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from evenhand.analyses.prompts.preview import TRIAL_ROWS
from evenhand.dashboard import show
from evenhand.dashboard.drawing import draw
from evenhand.dashboard.roles import PROMPTS, spellings
from evenhand.dashboard.sessions import current
from evenhand.dashboard.widgets import area, columns, form, maybe, note, number, switch, text, tick
from evenhand.data.options import Given
from evenhand.data.table import Table
from evenhand.errors import listing
from evenhand.models.language.answers import LIST_SIZE
from evenhand.models.language.prompt import Prompt

_MOST_LETTERS = 100_000
_KINDS = {"yes-no": "Yes or no", "score": "A score", "ranking": "A ranking"}
_SYNTAX = "A line [system] starts a system message, and a line [user] the user's. To keep braces as text, double them."


def questions(names: Sequence[str], earlier: dict[str, Any]) -> dict[str, Any]:
    """The prompts and their kind of answer. `names` are the columns, and `earlier` has any scorer's settings."""
    column = chosen if (chosen := current().choices.get("text")) in names else names[0]
    hint = f"Should we interview this person? Answer yes or no.\n\n{{{column}}}"
    first, second = PROMPTS
    written = {first: area(PROMPTS[first], "The prompt", placeholder=hint, help=_SYNTAX, max_chars=_MOST_LETTERS)}
    note(f"Write it as you use it. A placeholder stands for a cell: {listing(map('{{{}}}'.format, names), 12, False)}.")
    answers = _answer(earlier)
    hint = "The same texts are put to it, to show whether it does better. In a search for a fix, no fix may harm it."
    if answers["answer"] != "ranking" and tick("prompt.has_second", "Compare with a second prompt", help=hint):
        written[second] = area(PROMPTS[second], "The second prompt", help=_SYNTAX, max_chars=_MOST_LETTERS)
    return answers | {"prompt": [Given(name, words) for name, words in written.items() if words and written[first]]}


def _answer(earlier: dict[str, Any]) -> dict[str, Any]:
    """An open model is read at its first word, so it has neither rankings nor JSON."""
    is_served = bool(earlier.get("scorer"))
    kinds = {kind: title for kind, title in _KINDS.items() if is_served or kind != "ranking"}
    kind = switch("prompt.kind", "It asks for", kinds)
    answers: dict[str, Any] = {"answer": None if kind == "yes-no" else kind}
    if kind == "ranking":
        note(f"The text's placeholder is filled with up to {LIST_SIZE} texts, as Candidate A, B and so on.")
        return answers | {
            "top": text("prompt.top", "Taken from the top", placeholder="The top half", width=420) or None
        }
    if kind == "score":
        lowest, highest, cut = columns(3)
        with lowest:
            low = number("prompt.low", "Lowest score", 1) or 1
        with highest:
            answers["answer"] = f"score:{low}-{number('prompt.high', 'Highest score', 10) or 10}"
        if not earlier.get("score"):  # The threshold would be that column's.
            with cut:
                answers["threshold"] = number("prompt.threshold", "Positive at or above", placeholder="The middle")
    if is_served and "scorer_reply" not in earlier:
        label = "If it replies in JSON, the field with the answer"
        answers["scorer_reply"] = text("prompt.field", label, placeholder="Automatic", width=420) or None
    return answers


def judged_text(names: list[str], prompts: Sequence[Given]) -> str | None:
    """The column of texts, which is by default the one that the first prompt reads."""
    read = list(spellings(Prompt(prompts[0].content).columns if prompts else (), names).values())
    lone = read[0] if len(read) == 1 and read[0] in names else None
    hint = "Edits change this column, and none of the others that the prompt reads."
    return maybe("text", "The text that it judges", names, lone or "Choose a column", help=hint, width=420) or lone


def previews(table: Table | None, values: dict[str, Any]) -> None:
    """The trial and the cost. Each is made only at a press, and shown only while it holds for these `values`."""
    workspace = current()
    shown = "lists" if values.get("answer") == "ranking" else "rows" if table else "texts"
    calls = TRIAL_ROWS * len(values["prompt"])
    buttons = {
        "trial": (f"Try it on {TRIAL_ROWS} {shown}", f"It asks the model {calls} times." if calls else None),
        "cost": ("Work out the cost", "It asks the model nothing."),
    }
    with st.container(horizontal=True):
        for name, (label, hint) in buttons.items():
            if st.button(label, key=f"start.{name}", help=hint) and not form().refused:
                workspace.preview(name, table, values)
    for name in buttons:
        if workspace.has_previewed(name, table, values) and not show.side_job(name):
            draw(workspace.previews[name].blocks, name)
