"""Guess the roles of a table's columns, for the user to confirm."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from .attributes import banded
from .numbers import numbers
from .table import Table
from .values import NOT_AVAILABLE, Categories, are_numbers, categories, fold, texts

_WORDS = {
    "split": {"split", "partition"},
    "protected": {"gender", "sex", "race", "ethnicity", "ethnic", "rac1p", "religion", "disability", "group"},
    "prediction": {"prediction", "predicted", "pred", "decision", "selected", "hired", "approved", "accepted"},
    "score": {"score", "probability", "prob", "proba"},
    "label": {"label", "true", "truth", "actual", "target", "outcome", "y", "profession", "recid", "class"},
}
_WHOLE_NAMES = {"prediction": {"status", "result", "offer"}}  # Not as words: marital status is no decision.
_TWIN_WORDS = {"twin", "swapped", "counterfactual", "edited"}
_SAMPLE = 2_000


def guess_roles(table: Table) -> dict[str, Any]:
    """Keywords for `Settings.of`, from the columns' names and their first rows."""
    head = table.frame.head(_SAMPLE)
    words = {name: set(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())) for name in head}
    roles: dict[str, Any] = {}
    for role, hints in _WORDS.items():
        for name in (
            name
            for name in head
            if (words[name] & hints or fold(name) in _WHOLE_NAMES.get(role, ())) and not words[name] & _TWIN_WORDS
        ):
            values = categories(head[name])[0].names
            numeric = are_numbers([value for value in values if fold(value) not in NOT_AVAILABLE])
            fits = numeric if role == "score" else len(values) <= (20 if numeric else 200)
            if values and fits and name not in roles.values():
                roles[role] = name
                break
    if "prediction" in roles:
        roles.pop("score", None)
    for name in head.select_dtypes(include=["str", "object"]):
        cells = [cell for cell in texts(head[name]) if cell]
        if cells and name not in roles.values() and np.median([len(cell.split()) for cell in cells]) >= 6:
            roles.setdefault("twin_text" if words[name] & _TWIN_WORDS else "text", name)
    if "text" not in roles:
        roles.pop("twin_text", None)
    if "protected" in roles:
        roles["protected"] = [roles["protected"]]
    return roles


def values_of(table: Table, name: str, cuts: Sequence[str] = ()) -> Categories:
    """A column's values or, with valid cut points, its bands: what there is to choose from."""
    if cuts and are_numbers(cuts) and not any("%" in cut for cut in cuts):
        return banded(np.empty(0), tuple(sorted(set(map(float, cuts)))))
    return categories(table.column(name))[0]


def number_range(table: Table, name: str) -> tuple[float, float] | None:
    """A numeric column's lowest and highest value; None for any other column."""
    try:
        values = numbers(table.column(name).drop_duplicates(), table.decimal or "point")
    except InputError:
        return None
    values = values[~np.isnan(values)]
    return (float(values.min()), float(values.max())) if values.size else None
