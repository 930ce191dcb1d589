"""Guess the roles of a table's columns, for the user to confirm."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .attributes import banded
from .dates import OrderNeeded, days, periods, read_dates
from .id_names import id_columns
from .memberships import as_sets
from .numbers import numbers
from .table import Table
from .units import unit_codes
from .values import NOT_AVAILABLE, Categories, are_numbers, categories, fold, texts, words_of

_WORDS = {
    "split": {"split", "partition"},
    "protected": {"gender", "sex", "race", "ethnicity", "ethnic", "rac1p", "religion", "disability", "group"},
    "prediction": {"prediction", "predicted", "pred", "decision", "selected", "hired", "approved", "accepted"},
    "score": {"score", "probability", "prob", "proba"},
    "label": {"label", "true", "truth", "actual", "target", "outcome", "y", "profession", "recid", "class"},
}
_WHOLE_NAMES = {"prediction": {"status", "result", "offer"}}  # Not as words: marital status is no decision.
_TWIN_WORDS = {"twin", "swapped", "counterfactual", "edited"}
_AMOUNT_WORDS = {"salary", "pay", "wage", "wages", "bonus", "price", "premium", "compensation", "earnings"}
_TOTAL_WORDS = {"total", "applicants", "applications", "applied", "candidates", "assessed", "count", "n"}
_SAMPLE = 2_000


def _words(name: str) -> set[str]:
    return set(words_of(name))


def guess_roles(table: Table) -> dict[str, Any]:
    """Keywords for `Settings.of`, from the columns' names and their first rows."""
    head = table.frame.head(_SAMPLE)
    words = {name: _words(name) for name in head}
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
    if counts := _counts(table, roles.get("prediction")):
        roles = {role: name for role, name in roles.items() if role in ("protected", "label")} | counts
    if "prediction" in roles:
        roles.pop("score", None)
    if not roles.keys() & {"prediction", "score", "label", "selected"}:
        amounts = (name for name in head if words[name] & _AMOUNT_WORDS and head[name].nunique() > 20)
        roles |= next(({"amount": name} for name in amounts if number_range(table, name)), {})
    for name in (column for column, kind in head.dtypes.items() if pd.api.types.is_string_dtype(kind)):
        cells = [cell for cell in texts(head[name]) if cell]
        if (
            cells
            and name not in roles.values()
            and "amount" not in roles
            and np.median([len(cell.split()) for cell in cells]) >= 6
        ):
            roles.setdefault("twin_text" if words[name] & _TWIN_WORDS else "text", name)
    if "text" not in roles:
        roles.pop("twin_text", None)
    if "protected" in roles:
        roles["protected"] = [roles["protected"]]
    return roles


def _counts(table: Table, decision: str | None) -> dict[str, str]:
    """The `selected` and `total` columns, if a decision runs above 1 and a column named as a total is never less."""
    decided = (name for name in table.frame if name == decision or _words(name) & {*_WORDS["prediction"], "hires"})
    for selected in islice(decided, 5):
        for total in islice((name for name in table.frame if name != selected and _words(name) & _TOTAL_WORDS), 5):
            with suppress(InputError):
                chosen, everyone = (
                    numbers(table.frame[name].head(_SAMPLE), table.decimal) for name in (selected, total)
                )
                if (chosen > 1).any() and not ((chosen > everyone) | (chosen % 1 > 0) | (everyone % 1 > 0)).any():
                    return {"selected": selected, "total": total}
    return {}


def likely_unit(table: Table) -> str | None:
    """A column that is named like an id, and has many values of which some repeat. Ids of persons come first."""
    for name in id_columns(table.frame):
        codes = unit_codes(table.column(name))
        if 10 <= codes.max() + 1 < (codes >= 0).sum():
            return str(name)
    return None


def likely_time(table: Table) -> str | None:
    """A column of dates or periods, though not of births. Bare numbers count only under a name that says so."""
    head = table.frame.head(_SAMPLE // 10)
    for name in (
        column
        for column in head.columns[:200]
        if not _words(column) & {"birth", "dob", "born", "birthday", "birthdate"}
    ):
        is_named = bool(_words(name) & {"date", "time", "year", "quarter", "month", "week", "period", "timestamp"})
        cells = [cell for cell in texts(head[name]) if cell and fold(cell) not in NOT_AVAILABLE]
        if not cells or max(map(len, cells)) > 40 or (are_numbers(cells) and not is_named):
            continue
        try:
            if (
                read_dates(set(texts(days(pd.Series(cells)))), None, name).notna().all()
                and table.column(name).nunique() > 1
            ):
                return str(name)
        except OrderNeeded:
            return str(name)
        except InputError:
            continue
    return None


def unsure_date(table: Table, name: str) -> str | None:
    """One of a column's dates, if they can be read in two ways."""
    try:
        if table.column(name).drop_duplicates().astype(str).str.contains(r"\d[./ -]+\d\d?[./ -]+\d").any():
            periods(table.column(name), None)
    except InputError as error:
        return error.example if isinstance(error, OrderNeeded) else None
    return None


def values_of(table: Table, name: str, cuts: Sequence[str] = ()) -> Categories:
    """A column's values or, with valid cut points, its bands: what there is to choose from."""
    if cuts and are_numbers(cuts) and not any("%" in cut for cut in cuts):
        return banded(np.empty(0), tuple(sorted(set(map(float, cuts)))))
    return categories(table.column(name))[0]


def groups_of(table: Table, name: str, cuts: Sequence[str] = ()) -> Categories:
    """As `values_of`, with lists read as sets."""
    return as_sets(values_of(table, name, cuts), name, [])


def number_range(table: Table, name: str) -> tuple[float, float] | None:
    """A numeric column's lowest and highest value; None for any other column."""
    try:
        values = numbers(table.column(name).drop_duplicates(), table.decimal or "point")
    except InputError:
        return None
    values = values[~np.isnan(values)]
    return (float(values.min()), float(values.max())) if values.size else None
