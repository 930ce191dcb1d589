"""The Data page's choices, as they follow the columns from one table to the next."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

from evenhand import Audit, Settings
from evenhand.data.guess import guess_roles
from evenhand.data.options import names_out
from evenhand.data.table import Table, matching
from evenhand.data.typed_numbers import points_text
from evenhand.data.values import fold
from evenhand.errors import listing

_KINDS = {item.name: item.metadata["kind"] for item in fields(Settings)}
_COLUMNS = [item.name for item in fields(Settings) if item.metadata["columns"]] + ["categorical", "codes", "one_hot"]
_COLUMNS += ["probabilities"]
_OF_A_COLUMN = ("bands.", "merge.", "into.", "reference.")
_ALWAYS_SET = ("protected", "sheet", "encoding")
PROMPTS = {"typed prompt": "prompt.first", "second typed prompt": "prompt.second"}
"""What an audit calls each prompt, and the choice that holds its text."""


class Source(NamedTuple):
    """What tells one table from another: its file's digest and, in a workbook, its sheet."""

    sha256: str
    sheet: str | None = None

    @classmethod
    def of(cls, audit: Audit) -> "Source":
        return cls(audit.outline.sha256, audit.settings.sheet)


def spellings(names: Iterable[str], columns: Collection[str]) -> dict[str, str]:
    """For each name, the one column that is the same but for its case and spacing, or else the name itself."""
    alike = defaultdict(list)
    for column in columns:
        alike[_unspaced(column)].append(column)
    found = {name: matching(name, alike[_unspaced(name)]) or alike[_unspaced(name)] for name in names}
    return {name: matches[0] if len(matches) == 1 else name for name, matches in found.items()}


def _unspaced(name: str) -> str:
    return re.sub(r"[\s_.-]", "", fold(name))


class Roles(NamedTuple):
    """The choices that were made for the table from this source, with these columns."""

    source: Source
    columns: set[str]
    choices: dict[str, Any]

    def named(self, *roles: str) -> list[str]:
        values = (self.choices.get(role) or [] for role in roles or _COLUMNS)
        return list(dict.fromkeys(name for value in values for name in ([value] if isinstance(value, str) else value)))

    def respelled(self, columns: set[str]) -> "Roles":
        """The same choices, with each column spelled as it is among `columns`."""
        names = spellings({*self.named(), *self.columns}, columns)
        choices = {}
        for key, value in self.choices.items():
            if key.startswith(_OF_A_COLUMN):
                kind, column = key.split(".", 1)
                column, *turn = column.rsplit(".", 1) if kind in ("merge", "into") else [column]
                key = ".".join([kind, names.get(column, column), *turn])
            elif value and (key in _COLUMNS or (key == "edit" and not self.choices.get("text"))):
                value = names[value] if isinstance(value, str) else [names.get(name, name) for name in value]
            choices[key] = value
        return Roles(self.source, {names.get(name, name) for name in self.columns}, choices)

    @property
    def decisions(self) -> list[str]:
        """The columns that the decisions are in or, with a model that is trained here, come from."""
        inputs = self.named("text", "features")
        return (
            self.named("prediction")
            or self.named("score", "amount", "selected", "rank", "stage")
            or (inputs and self.named("label") + inputs[:1])
        )


def choices_of(settings: Settings) -> dict[str, Any]:
    """The widgets' values that stand for these settings."""
    choices: dict[str, Any] = {}
    for name, value in settings.portable().items():
        if _KINDS[name] in ("number", "integer"):
            choices[name] = points_text(value) if Settings.units().get(name) == "points" else f"{value:.15g}"
        elif name not in ("bands", "merge", "reference", "direction", "one_hot", "group_probabilities"):
            choices[name] = list(value) if isinstance(value, tuple) else value
    choices |= {name: names_out(getattr(settings, name)) for name in ("exclude", "missing", "not_missing")}
    choices["model_classes"] = ", ".join(settings.model_classes)
    choices |= {"positive": next(iter(settings.positives), None), "also_positive": list(settings.positives[1:])}
    if choices.pop("favourable", False):
        choices["adverse"] = False
    if choices.pop("widen_only", False):  # The next audit looks for its unit again.
        del choices["unit"]
    for name, members in settings.one_hot.items():
        others = [column for column in settings.protected if column not in settings.one_hot]
        choices |= {"is_one_hot": True, "one_hot_name": name, "one_hot": list(members), "protected": others}
    for name, members in settings.group_probabilities.items():
        others = [column for column in settings.protected if column != name]
        choices |= {
            "has_probabilities": True,
            "probabilities_name": name,
            "probabilities": list(members),
            "protected": others,
        }
    if settings.challenger and settings.prediction and "threshold" in choices:
        choices["challenger_threshold"] = choices["threshold"]
    if choices.pop("prompt", None):
        choices = {name: value for name, value in choices.items() if name not in ("answer", "scorer_reply", "top")}
        choices |= prompt_choices(settings) | {"is_prompted": bool(settings.open_model)}
    choices[f"direction.{bool(settings.text)}"] = settings.direction
    for column, cuts in settings.bands.items():
        choices[f"bands.{column}"] = ", ".join(f"{cut:.15g}" for cut in cuts)
    for column, merges in settings.merge.items():
        for number, into in enumerate(dict.fromkeys(merges.values())):
            members = [old for old, new in merges.items() if new == into]
            choices |= {f"merge.{column}.{number}": members, f"into.{column}.{number}": into}
    for given in settings.reference:  # Without its column, it is offered to each, and only one has such a group.
        named = [column for column in settings.protected if given.casefold().startswith(f"{column}=".casefold())]
        for column in named or settings.protected:
            choices.setdefault(f"reference.{column}", given[len(column) + 1 :] if named else given)
    return choices


def prompt_choices(settings: Settings) -> dict[str, Any]:
    """The choices for a language model. A saved audit has its prompts' texts only if it has its rows."""
    kind, cut = settings.answer_kind, settings.model_threshold
    choices = {"prompt.kind": kind.name, "prompt.field": settings.scorer_reply, "prompt.top": settings.top}
    if kind.name == "score":
        numbers = {"prompt.low": kind.low, "prompt.high": kind.high, "prompt.threshold": cut}
        choices |= {name: "" if value is None else f"{value:.15g}" for name, value in numbers.items()}
    for name, prompt in zip(PROMPTS.values(), settings.prompt, strict=False):
        if content := getattr(prompt, "content", None):
            choices[name] = getattr(content, "text", content)
    return choices | {"prompt.has_second": len(settings.prompt) > 1}


def carried(remembered: Sequence[Roles], table: Table) -> tuple[dict[str, Any], str]:
    """The choices for a table, from those that fit it best, the latest first; and what to say of any that are dropped.

    Whether an outcome harms, and what it is called, carries over only with the decisions. The rest is then guessed,
    and the choice "guessed" lists the roles among the decision and the score that are.
    """
    columns, guessed = set(table.frame), guess_roles(table)

    def fit(roles: Roles) -> tuple[bool, bool, bool, int]:
        has_decisions, named = bool(roles.decisions) and columns >= set(roles.decisions), set(roles.named())
        # A saved audit knows only its columns with a role.
        is_alike = roles.columns == columns or (not roles.columns and has_decisions and columns >= named)
        is_same = is_alike and roles.source.sha256 == table.sha256
        return is_alike, has_decisions, is_same, 0 if is_alike else len(columns & named)

    best = max((roles.respelled(columns) for roles in remembered), key=fit, default=Roles(Source(""), set(), {}))
    present = {
        role: [name for name in was if name in columns] if isinstance(was, list) else was if was in columns else None
        for role, was in best.choices.items()
        if role in _COLUMNS
    }
    has_columns = present.get("one_hot") or present.get("probabilities")
    protected = present.get("protected") or ([] if has_columns else guessed.get("protected", []))
    lacked = listing(name for name in best.named() if name not in columns)
    if any(fit(best)[:2]):
        note = lacked and f"Your earlier choices are kept, apart from {lacked}, which this table lacks."
        return best.choices | present | {"protected": protected}, note
    note = f"This table lacks {lacked}, so the other choices start afresh: check whether the outcome helps or harms."
    cleared = [name for name, was in best.choices.items() if was and name in _KINDS and name not in _ALWAYS_SET]
    if cleared := [name.replace("_", " ") for name in cleared if name not in guessed]:
        note += f" No longer set: {listing(cleared, 20, quote=False)}."
    of_columns = {key: was for key, was in best.choices.items() if key.startswith(_OF_A_COLUMN)}
    guessed["guessed"] = [role for role in ("prediction", "score") if role in guessed]
    return guessed | of_columns | {"protected": protected}, note if lacked else ""
