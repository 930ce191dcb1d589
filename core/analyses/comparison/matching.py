"""Which names in two audits mean the same, and which of their settings differ."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ...data.attributes import JOINER
from ...data.harms import polarity
from ...data.options import Options
from ...data.outcomes import MODEL_TRUTH
from ...data.values import TEXT, fold
from ...errors import InputError, listing
from ..base import Audited
from ..mitigation.options import FIX

SIDES = ("before", "after")
Key = Callable[[object], str]
_IGNORED_SETTINGS = (
    "protected",
    "fail_on",
    "cluster",
    "sheet",
    "encoding",
    "hiring",
    "umap",
    "retrain",
    "stress",
    *FIX,
)


def name_key(name: object, renamed: Mapping[str, str] | None = None) -> str:
    """A name's canonical form: folded, with an intersection's parts `renamed` and sorted."""
    return JOINER.join(sorted((renamed or {}).get(part, part) for part in map(fold, str(name).split(JOINER))))


def renaming(before: Audited, after: Audited, match: Mapping[str, str]) -> Key:
    """Give `name_key` for the earlier audit's attributes. `match` maps its protected columns to their later names."""
    for names, audit, which in ((match, before, "earlier"), (match.values(), after, "later")):
        if unknown := [name for name in names if fold(name) not in map(fold, audit.settings.protected)]:
            protected = listing(audit.settings.protected)
            raise InputError(f"The {which} audit has no protected column {listing(unknown)}. It has {protected}.")
    renamed = {fold(old): fold(new) for old, new in match.items()}
    if len({renamed.get(name, name) for name in map(fold, before.settings.protected)}) < len(before.settings.protected):
        raise InputError("Two earlier columns would be matched to one later column. Match each to its own.")
    return lambda name: name_key(name, renamed)


def keyed(audit: Audited, rows: pd.DataFrame, names: list[str], key: Key) -> pd.DataFrame:
    """The rows, indexed by the canonical forms of the columns `names`. `key` gives that of an attribute.

    A pair is indexed in sorted order, and `is_swapped` where that is not its group and then its reference.
    """

    @cache
    def group_key(attribute: str, group: str) -> str:
        """An intersection's values follow its columns, since "yes & no" is not "no & yes"."""
        columns, values = list(map(key, attribute.split(JOINER))), list(map(fold, group.split(JOINER)))
        return str(sorted(zip(columns, values, strict=True))) if len(columns) == len(values) else name_key(group)

    rows = rows.astype(dict.fromkeys(names, TEXT))
    cells, folded = {name: rows[name].fillna("").tolist() for name in names}, cache(fold)
    keys = {name: list(map(cache(key) if name == "attribute" else folded, cells[name])) for name in names}
    keys |= {name: list(map(group_key, cells["attribute"], cells[name])) for name in {"group", "reference"} & {*names}}
    if audit.outline.positive is not None:  # Yes in one table may be 1 in the other.
        classes = zip(keys["class"], cells["metric"], strict=True)
        keys["class"] = [class_ if metric in ("pass_rate", "top_share") else "" for class_, metric in classes]
    if "reference" in names:
        keys["adjustment"] = [", ".join(sorted(controls.split(", "))) for controls in keys["adjustment"]]
        pair = np.array([keys["group"], keys["reference"]], object)
        rows, (keys["group"], keys["reference"]) = rows.assign(is_swapped=pair[0] > pair[1]), np.sort(pair, axis=0)
    return rows.set_index(pd.MultiIndex.from_frame(pd.DataFrame(keys, dtype=TEXT).add_prefix("key ")))


def side_by_side(old: pd.DataFrame, new: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    """The `keyed` rows that both have: the later `labels`, then `before`, `before_low` and so on, and `after`."""
    shared = new.index.intersection(old.index, sort=False)
    sides = [
        rows.reindex(shared).drop(columns=labels).add_prefix(f"{side}_").rename(columns={f"{side}_value": side})
        for side, rows in zip(SIDES, (old, new), strict=True)
    ]
    return pd.concat([part.reset_index(drop=True) for part in (new.reindex(shared)[labels], *sides)], axis=1)


def unmatched(audit: Audited, other: Audited) -> list[str]:
    """The protected columns that only the first audit has."""
    return [name for name in audit.settings.protected if fold(name) not in map(fold, other.settings.protected)]


def likely_matches(before: Audited, after: Audited) -> dict[str, str]:
    """For each protected column that only the earlier audit has, the later one that shares the most groups with it."""
    old, new = (
        {name: set(map(fold, audit.outline.groups[name])) for name in unmatched(audit, other)}
        for audit, other in ((before, after), (after, before))
    )
    matches: dict[str, str] = {}
    for name, groups in old.items():
        shared = {other: len(groups & others) for other, others in new.items() if other not in matches.values()}
        if any(shared.values()):
            matches[name] = max(shared, key=shared.__getitem__)
    return matches


def class_key(name: object) -> str:
    """A class's canonical form, in which every yes is 1 and every no is 0."""
    return next((key for key, words in MODEL_TRUTH.items() if fold(name) in words), fold(name))


def _named_polarity(audit: Audited) -> int:
    """The `polarity` of the positive class or, for a yes or a no, that of its column. It is 0 if neither has one."""
    sign = {"1": 1, "0": -1}.get(class_key(audit.outline.positive), 0)
    return polarity(audit.outline.positive or "") or sign * (polarity(audit.settings.prediction or "") or 0)


def harms_differ(before: Audited, after: Audited) -> bool:
    """Whether more of the outcome harms in one audit and helps in the other."""
    old, new = before.settings, after.settings
    return bool(old.high_harms != new.high_harms if new.is_continuous else old.adverse != new.adverse)


def outcomes_differ(before: Audited, after: Audited) -> bool:
    """Whether the audits count different things, such as being hired and being denied, whose rates do not subtract."""
    old, new = before.settings, after.settings
    if old.is_continuous and bool(old.amount) != bool(new.amount):
        return True
    positives = {class_key(audit.outline.positive) for audit in (before, after)}
    if len(positives) > 1 and any(positives <= set(map(class_key, side.outline.classes)) for side in (before, after)):
        return True
    roles = [
        "prediction",
        "score",
        "amount",
        "selected",
        "rank",
        "stage",
        *(["label"] if old.label and new.label else []),
    ]
    is_same = len(positives) == 1 and all(fold(getattr(old, role)) == fold(getattr(new, role)) for role in roles)
    if is_same:  # A threshold on one score picks opposite rows if the score is read the other way.
        return not (old.is_continuous or old.prediction) and old.low_is_positive != new.low_is_positive
    return harms_differ(before, after) or _named_polarity(before) * _named_polarity(after) < 0


def unshared_groups(before: Audited, after: Audited, key: Key) -> list[str]:
    """Each group of a protected column in both audits that only one of them has."""
    lone = []
    for old, new in product(before.settings.protected, after.settings.protected):
        if key(old) == name_key(new):
            for audit, name, others in (
                (before, old, after.outline.groups[new]),
                (after, new, before.outline.groups[old]),
            ):
                known = set(map(name_key, others))
                lone += [
                    audit.words.name(name, group)
                    for group in audit.outline.groups[name]
                    if name_key(group) not in known
                ]
    return lone


def _as_text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        value = tuple(f"{name}: {_as_text(part)}" for name, part in value.items())
    if isinstance(value, tuple):
        return ", ".join(map(_as_text, value)) or "none"
    return "none" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _unspaced(value: Any) -> Any:
    """A setting without the case and spacing of its names, in which two tables' headers may differ."""
    if isinstance(value, Mapping):
        return {_unspaced(name): _unspaced(part) for name, part in value.items()}
    if isinstance(value, tuple | list):
        return tuple(map(_unspaced, value))
    return re.sub(r"[\s_]", "", fold(value)) if isinstance(value, str) else value


def differing_settings(before: Audited, after: Audited) -> pd.DataFrame:
    """A row for each setting that differs and bears on the figures: `setting`, `before` and `after`, as text."""
    old, new = before.settings.as_dict(), after.settings.as_dict()
    names = [name for name in old if _unspaced(old[name]) != _unspaced(new[name]) and name not in _IGNORED_SETTINGS]
    names = [name for name in names if not name.startswith("call_")]
    old, new = (audit.settings.without_folders(audit.settings.public()) for audit in (before, after))
    rows = [(name.replace("_", " "), _as_text(old[name]), _as_text(new[name])) for name in names]
    if "prompts" in before.tables and "prompts" in after.tables:  # Either may change under the same name.
        first, second = (audit.prompts.iloc[0].fillna("") for audit in (before, after))
        rows += [("prompt's digest", first.sha256[:8], second.sha256[:8])] * (first.sha256 != second.sha256)
        rows += [("model's version", _as_text(first.model), _as_text(second.model))] * (first.model != second.model)
        rows = [row for row in rows if row[0] != "answer"]
        rows += [("answer", first.answer, second.answer)] * (first.answer != second.answer)
    return pd.DataFrame(rows, columns=["setting", "before", "after"])


def distinguishing_settings(runs: Sequence[Options]) -> list[list[str]]:
    """For each run, its values of the settings on which the runs disagree, as in "gap tolerance 0.07"."""
    chosen, values = [run.chosen() for run in runs], [run.public() for run in runs]
    names = [name for name in values[0] if any(run.get(name) != chosen[0].get(name) for run in chosen)]
    return [[f"{name.replace('_', ' ')} {_as_text(run[name])}" for name in names] for run in values]
