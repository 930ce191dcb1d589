"""The Data page's questions on comparing like with like."""

from typing import Any

import streamlit as st

from evenhand.dashboard.escaping import markdown
from evenhand.dashboard.roles_form import of_column
from evenhand.dashboard.sessions import current
from evenhand.dashboard.widgets import columns, maybe, number, several, tick
from evenhand.data.guess import likely_time, likely_unit, unsure_date
from evenhand.data.table import Table

_ORDERS = {name: f"The {name} comes first" for name in ("day", "month", "year")}


def questions(table: Table, earlier: dict[str, Any]) -> dict[str, Any]:
    names = list(table.frame)
    answers: dict[str, Any] = {}
    left, middle, right = columns(3)
    with left:
        hint = "Columns that rightly bear on the outcome. The gap is also given among people who are alike in them."
        answers["control"] = several("control", "Controls", names, help=hint, placeholder="None")
        hint = "Rows that share this id are one person, site or matched set."
        answers["unit"] = maybe("unit", "Unit", names, "An id that repeats, if any", help=hint)
        if not answers["unit"]:
            answers["no_unit"] = tick("no_unit", "The rows are independent, even if an id repeats")
    with middle:
        answers["segment"] = maybe("segment", "Segment", names, help="A job family, product or site to audit within.")
        answers["time"] = maybe("time", "Time", names, help="Dates or periods, to audit within each and see a trend.")
    with right:
        hint = "A second model's decisions, or its scores with the same threshold, for the same rows."
        answers["challenger"] = maybe("challenger", "Challenger", names, help=hint)
        hint = "These are searched for where errors, or the gap, concentrate."
        answers["subgroups"] = several("subgroups", "Search for subgroups in", names, help=hint, placeholder="None")
    chosen = [
        name
        for name in dict.fromkeys(answers["control"] + answers["subgroups"])
        if name not in earlier.get("features", ())
    ]
    if chosen:
        label = "Of those, columns whose numbers are codes for categories"
        codes = several("codes", label, chosen, current().choices.get("categorical") or (), placeholder="None")
        answers["categorical"] = [*earlier.get("categorical", ()), *codes]
    if answers["challenger"] and earlier["prediction"] and not earlier.get("scorer"):
        answers["threshold"] = number("challenger_threshold", "If the challenger holds scores: positive at or above")
    return answers


def prompts(table: Table, answers: dict[str, Any]) -> dict[str, Any]:
    """Draw what stays visible while the expander is collapsed: a suggested unit or time, and the date format."""
    used = [column for value in answers.values() for column in (value if isinstance(value, list) else [value])]
    offers = {
        "unit": (
            likely_unit,
            "Values of '{}' repeat. A person's id is used as the unit wherever that widens the intervals.",
        ),
        "time": (likely_time, "'{}' holds dates. They can show whether a gap has changed over time."),
    }
    for role, (guess, why) in offers.items():
        if not (answers[role] or answers.get(f"no_{role}")) and (name := of_column(guess, table)) and name not in used:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.caption(markdown(why.format(name)), width="content")
                choose = current().choices.__setitem__
                st.button(
                    markdown(f"Use {name} as the {role}"), on_click=choose, args=(role, name), key=f"suggested.{role}"
                )
    for name in filter(None, [answers["time"], *answers["control"]]):
        if example := of_column(unsure_date, table, name):
            label = markdown(f"'{name}' has dates such as {example}. How are they written?")
            order = maybe("date_order", label, list(_ORDERS), "Choose", format_func=_ORDERS.get, width=420)
            return {"date_order": order}
    return {}
