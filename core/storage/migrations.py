"""The contents of an earlier format's saved audit, as the next format has them."""

import math
import re
from typing import Any

from ..data.harms import with_harm
from ..data.privacy import FEWEST_PEOPLE
from ..data.roles import TableOptions
from ..data.table import FRAME
from ..data.withheld import is_withheld
from ..errors import Notice

Content = dict[str, Any]
Members = dict[str, bytes]
MODELS = "models"
TAKEN_TO_HELP = "The outcome is named like a harm, but this audit took it to help. If it harms, audit the table again."
_OF_PAIRS = ("groups", "amounts", "scores", "controls", "segments", "challenger")
_NUMBER = r"-?\d[\d.]*(?:e[+-]\d+)?"
_BAND = re.compile(rf"(?:under |[≤>] |{_NUMBER} to (?:under )?){_NUMBER}|{_NUMBER} and over")
_OF_THE_OUTCOME = ("prediction", "score", "amount", "label", "positive", "low_is_positive", "adverse", "call_decision")
_OF_THE_CHOICE = ("No fix was found", "No model keeps", "No model can be", "The chosen model (")
# Format 2 kept a notice as one sentence. Each pattern finds what such a sentence quotes from single rows.
_QUOTATIONS = {
    r"(?s)^(The scorer gave NaN, or no answer, for \S+ rows?) \(row .*": r"\1. Nothing is filled in for them.",
    r"(?s)^(The scorer's encoders do not know) .* (in '.*' \(\S+ rows?\)\. Check)": r"\1 some values \2",
    r"(?s)^(In '.*?'), '.*' were read as one value\.$": r"\1, some spellings were read as one value.",
    r"(?s)(rare or absent in training, in \S+ rows?) \('.*\)(\. They count)": r"\1\2",
}


def from_format_1(content: Content, members: Members) -> tuple[Content, Members]:
    """It kept one result for each analysis, all under the audit's settings, and did not say which command made it.

    Its model was fitted without the weights, and it does not say how many people frequency weights stood for.
    """
    settings, outline, names = content["settings"], content["outline"], list(content["results"])
    content["results"] = [
        result | {"analysis": name, "options": {}, "lacking": content["unfitted"] if name == "shifts" else None}
        for name, result in content["results"].items()
    ]
    content["judged"] = "retrain" if settings["retrain"] and settings["skip_counterfactuals"] else None
    size = math.nan if settings["frequency_weights"] else outline["used"] + sum(outline["excluded"].values())
    outline |= {"name": outline["name"] if outline["from_file"] else FRAME, "size": size, "weighted_model": False}
    folder = f"{MODELS}/{names.index('retrain')}/" if "retrain" in names else ""
    return content, {name.replace(f"{MODELS}/", folder, 1): data for name, data in members.items()}


def from_format_2(content: Content, members: Members) -> tuple[Content, Members]:
    """It stored no findings, and nothing was held back from its tables or its notices."""
    for part in (content["outline"], *content["results"]):
        part["notices"] = list(map(_notice, part["notices"]))
    for result in content["results"]:
        result |= {"findings": [], "aliases": _aliases(result["tables"], content["outline"]["groups"])}
    return content | {"judgement": None, "shareable": False}, members


def _aliases(tables: Content, protected: Content) -> dict[str, str]:
    """An edit named even a feature's rarest values, and bands were cut at rows' own numbers."""
    aliases: dict[str, str] = {}
    for name, side in {"edits": "source", "sweep_people": "group"}.items():
        if table := tables.get(name):
            columns = (table[column]["values"] for column in ("attribute", side, "n", "kind"))
            for attribute, value, rows, kind in zip(*columns, strict=True):
                if attribute in protected or kind not in ("column", "feature") or value in aliases:
                    continue
                if _BAND.fullmatch(value):
                    aliases[value] = re.sub(_NUMBER, lambda cut: f"{float(f'{float(cut[0]):.3g}'):.15g}", value)
                elif rows < FEWEST_PEOPLE:
                    aliases[value] = f"rare value {len(aliases) + 1}"
    return {value: alias for value, alias in aliases.items() if alias != value}


def _notice(sentence: str) -> Content:
    notice = Notice.of(sentence)
    unquoted = notice.text
    for pattern, rest in _QUOTATIONS.items():
        unquoted = re.sub(pattern, rest, unquoted)
    return {"text": notice.text, "setting": notice.setting, "shareable": None if unquoted == notice.text else unquoted}


def from_format_3(content: Content, members: Members) -> tuple[Content, Members]:
    """Its findings on pairs of groups had rows of two shapes. Each has its rank, so it needs no priority.

    Its notices had no codes.
    """
    for result in content["results"]:
        for notice in result["notices"]:
            notice["code"] = "choice" if notice["text"].startswith(_OF_THE_CHOICE) else ""
        for finding in result["findings"]:
            finding["priority"] = []
            del finding["precedence"]
            if result["analysis"] in _OF_PAIRS and "reference" in finding["row"]:
                finding["row"] = pair_row(finding["row"], result["analysis"], content["settings"])
    return _with_stated_roles(content), members


def pair_row(old: Content, analysis: str, settings: Content) -> Content:
    """A pair of groups as formats 1 to 3 had it, in a table or a finding, as `disparity.table.pair_rows` has it."""
    names = {
        "rate": "measure",
        "group_rate": "group_value",
        "reference_rate": "reference_value",
        "before_gap": "before",
    }
    row = {"measure": old["metric"], "gap": old["value"], "gap_low": old["low"], "gap_high": old["high"]}
    row |= {"class": None, "base": old["reference"], "ahead": False, "tolerance": settings["gap_tolerance"]}
    row |= {"units": old["n"], "reference_units": old["reference_n"]}
    row["decided_by"] = "ratio" if old["metric"] == "impact_ratio" or old.get("by_ratio") is True else "gap"
    row["challenger"] = analysis == "challenger" or "threshold" in old
    if analysis == "controls":
        row["adjustment"] = ", ".join(settings["control"])
    return row | {names.get(name, name): value for name, value in old.items()}


def _is_harm_taken_to_help(content: Content) -> bool:
    """Whether a new audit with these settings would take the outcome to harm, where this one did not."""
    roles = TableOptions.typed(**{name: content["settings"].get(name) for name in _OF_THE_OUTCOME})
    return bool(with_harm(roles, content["outline"]["positive"])[0])


def _with_stated_roles(content: Content) -> Content:
    """An outcome helped unless it was said to harm, and "Unknown" was a group. The settings say so now."""
    settings, outline = content["settings"], content["outline"]
    settings["favourable"] = _is_harm_taken_to_help(content)
    real = [value for value in settings.get("not_missing", ()) if not is_withheld(value)]
    for column in settings["protected"]:
        merged = () if settings.get("blank") else settings["merge"].get(column, ())
        real += [f"{column}={group}" for group in (*outline["groups"].get(column, ()), *merged) if is_withheld(group)]
    settings["not_missing"] = real
    return content


def from_format_4(content: Content, members: Members) -> tuple[Content, Members]:
    """It knew fewer harms by name, and took the others to help. The settings say so now, and so does a notice.

    Format 5 otherwise adds only what may be absent: the auditor's conclusion, comments and lead, and columns of tables.
    """
    if not content["settings"].get("favourable") and _is_harm_taken_to_help(content):
        content["settings"]["favourable"] = True
        content["outline"]["notices"].append({"text": TAKEN_TO_HELP, "setting": "adverse"})
    return content, members


MIGRATIONS = {1: from_format_1, 2: from_format_2, 3: from_format_3, 4: from_format_4}
"""By the format that each starts from."""
