"""The Data page's answers to "What was decided?" for a ranking and for stages, and to "Who is compared?" for
groups that are known as probabilities."""

from collections.abc import Callable, Sequence
from typing import Any

from evenhand.dashboard.widgets import maybe, several, text, tick


def probabilities(names: list[str], protected: list[str]) -> dict[str, Any]:
    """A protected column of the attribute's own name holds the groups that are known."""
    hint = "Each is named for its group, and holds shares or percentages, as BISG gives them."
    columns = several("probabilities", "The probabilities' columns", names, help=hint, placeholder="Choose two or more")
    name = text("probabilities_name", "They are of", "race", max_chars=60) or "group"
    alike = next((column for column in protected if column.casefold() == name.casefold()), None)
    hint = "If some people gave their group, it checks the probabilities and anchors the estimates."
    known = alike or maybe("known_groups", "The groups that are known", names, help=hint)
    if not columns:
        return {"protected": protected}
    others = [column for column in protected if column != known]
    return {"protected": [name, *others], "group_probabilities": {name: columns}, "known_groups": known}


def ranking(names: list[str]) -> dict[str, Any]:
    answers: dict[str, Any] = {"rank": maybe("rank", "Rank", names, help="A position, 1 being the best.")}
    if not answers["rank"]:
        answers["score"] = maybe("score", "Or a score", names)
        answers["low_is_positive"] = bool(answers["score"]) and tick("low_is_positive", "The lowest score is first")
    hint = "The job or query within which rows compete."
    answers["list"] = maybe("list", "List", names, "All rows are one list", help=hint)
    hint = "With none, positions and the top half are judged."
    answers["top"] = text("top", "Taken from the top", placeholder="For example: 5, or 3%", help=hint) or None
    if answers["list"]:
        answers["shown"] = maybe("shown", "Order shown", names, help="The order in which the model saw a list's rows.")
    elif answers.get("score") and not answers["top"]:
        answers["top"] = "50%"
    return answers


def stages(names: list[str], values_of: Callable[[str], Sequence[str]]) -> dict[str, Any]:
    stage = maybe("stage", "Furthest stage", names, "Each has its own column")
    label, options = ("The stages, in order", values_of(stage)) if stage else ("Their columns, in order", names)
    answers = {"stage": stage, "stages": several("stages", label, options, placeholder="Choose the first one first")}
    hint = "Those who withdrew or are still waiting have not failed."
    return answers | {"status": maybe("status", "Who withdrew or is waiting", names, "Nobody", help=hint)}
