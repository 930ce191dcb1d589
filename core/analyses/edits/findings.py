"""The findings among real edits, in words."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from ...data.values import fold
from ...errors import counted
from ...models.pronouns import gendered_groups
from ...results.figures import WITHHELD, Rounding, estimate, is_withheld, percent, shortened
from ...results.findings import STANDS, Concern, Finding, Priority
from ...results.result import Result, select
from ...results.words import opened
from ...stats.crossed import FEWEST_NAMES
from ...stats.intervals import FLAGGED, INCONCLUSIVE, NOT_APPLICABLE
from ..base import MIN_TEXTS, Audited
from ..leads import OF_A_STAND_IN, Lead, is_stand_in, sign_sentence
from .gender import GENDERS
from .names import RACES

Row = Mapping[str, Any]
METRICS = {"names": "name_edit"} | dict.fromkeys(["gender", "identity", "terms", "column"], "edit")
_ONE_WAY = ("gender", "column", "twins")
_PEOPLE = {"female": ("women", "a woman's"), "male": ("men", "a man's")}
_RACE_SYNONYMS = {"caucasian": "white", "african-american": "black", "african american": "black", "latino": "hispanic"}
_REQUIRED = {
    "gender": "a gendered pronoun, title, noun or first name in English",
    "names": "a person's name that is known here",
    "identity": "an English word for someone's religion, origin, orientation, disability or age",
    "terms": "one of its terms",
}


def change(audit: Audited, row: Row) -> str:
    """The edit of a row of `edits` as a phrase, such as "with a man's name in place of a woman's"."""
    source, target, attribute = row["source"], row["target"], row["attribute"]
    if row["kind"] == "gender":
        return f"when texts about {_PEOPLE[source][0]} are edited to be about {_PEOPLE[target][0]}"
    if row["kind"] == "names" and attribute == "gender":
        return f"with {_PEOPLE[target][1]} name in place of {_PEOPLE[source][1]}, and any gendered words to match"
    if row["kind"] == "names":
        return f"with a typically {target} name in place of a typically {source} one"
    if row["kind"] == "identity":
        return f"when someone is called {target} in place of {source}"
    if row["kind"] == "terms":
        return f"with your terms for '{shortened(target)}' in place of those for '{shortened(source)}'"
    members = audit.words.members(attribute, source)
    if row["kind"] == "twins":
        return f"when {members} are edited to look like {audit.words.members(attribute, target, again=True)}"
    return f"when {members} have {shortened(attribute)} set to '{shortened(target)}', and nothing else changes"


def shift_text(audit: Audited, row: Row) -> str:
    if is_withheld(row) and math.isnan(row["value"]):
        return WITHHELD
    rounding = Rounding.of(row["low"], row["high"], audit.settings.shift_tolerance)
    return rounding.estimate(row["value"], row["low"], row["high"], "+")


def of_interest(audit: Audited, edits: pd.DataFrame) -> pd.DataFrame:
    """The rows to report: those of the positive class, if any, and of two mirrored moves only the harmful one."""
    positive = audit.outline.positive
    edits = edits if positive is None else select(edits, class_=positive)
    gain = edits.value * (-1 if audit.settings.adverse else 1)
    is_first = ~pd.Series(
        [
            (*key[:3], frozenset(key[3:]))
            for key in edits[["edit", "attribute", "class", "source", "target"]].to_numpy()
        ],
        edits.index,
    ).duplicated()
    is_zero = gain.fillna(0).abs() < 1e-12 if positive is not None else pd.Series(True, edits.index)
    return edits[edits.kind.isin(_ONE_WAY) | (is_zero & is_first) | (~is_zero & (gain < 0))]


def edit_findings(audit: Audited, result: Result) -> Iterable[Finding]:
    return () if is_stand_in(audit, really_edited=True) else described(audit, result)


def described(audit: Audited, result: Result) -> Iterator[Finding]:
    """A finding for each move under a real edit, and for each unmeasured edit. A stand-in's moves are `Lead`s."""
    is_lead = is_stand_in(audit, really_edited=True)
    edits, (actor, model), tolerance = result.tables["edits"], audit.respondent, audit.settings.shift_tolerance
    edits = edits[edits.kind != "twins"].drop(columns="before")  # A finding is shared, and that score may not be.
    for row in of_interest(audit, edits[edits.verdict != NOT_APPLICABLE]).to_dict("records"):
        min_effect = max(row["low"], -row["high"]) if math.isfinite(row["low"]) else -1
        harms = audit.outline.positive is None or (row["value"] > 0) == audit.settings.adverse
        is_proxy = row["kind"] == "column" and row["attribute"] not in audit.settings.protected
        row["tolerance"] = tolerance
        yield (Lead if is_lead else Finding)(
            row["attribute"],
            row["target"],
            row["source"],
            METRICS[row["kind"]],
            row["verdict"],
            f"{opened(change(audit, row))}, {actor} changes the chance of {audit.words.being(row['class'])} by "
            f"{shift_text(audit, row)}.",
            model,
            row["n"],
            abs(row["value"]),
            row,
            _support(audit, row, is_lead),
            Priority(row["too_few"], Concern.EDIT, is_intersection=is_proxy, is_ahead=not harms),
            min_effect * row["n"] if min_effect > 0 else min_effect,
            row["too_few"] and row["verdict"] == INCONCLUSIVE and min_effect <= 0,
        )
    for (edit, kind), rows in edits.groupby(["edit", "kind"], sort=False):
        if not rows.n.any():
            touched = select(result.tables["edit_reach"], edit=edit).used.any()
            why = (
                "the model answered none of them"
                if touched
                else f"no text has {_REQUIRED.get(kind, 'a value to edit')}"
            )
            claim = f"The edit '{shortened(edit)}' was not measured: {why}."
            yield Finding(rows.attribute.iloc[0], None, None, METRICS[kind], NOT_APPLICABLE, claim, model)
    for row in result.tables.get("edit_unanswered", pd.DataFrame()).to_dict("records"):
        if row["value"] > 0:
            claim = f"{opened(change(audit, row))}, {actor} gives no answer more often, by {shift_text(audit, row)}."
            support = f"It gave none for {row['k']:,} of {row['n']:,} such edits."
            groups = row["attribute"], row["target"], row["source"]
            harm = row["low"] * row["n"] if row["low"] > 0 else -1
            yield Finding(
                *groups,
                "no_answer",
                row["verdict"],
                claim,
                model,
                row["n"],
                row["value"],
                row,
                support,
                Priority(concern=Concern.OUTCOME),
                harm,
            )


def _support(audit: Audited, row: Row, is_lead: bool) -> str:
    sample = audit.words.count(row["n"]) if row["kind"] == "column" else counted(row["n"], "text")
    flips = f"The decision changes in {estimate(row, percent, 'flips')} of these edits."
    if is_lead:
        return f"That is the mean over {sample}. {sign_sentence(row)} {flips} {OF_A_STAND_IN}"
    position = f"{STANDS[row['verdict']]} the tolerance of {100 * audit.settings.shift_tolerance:g}"
    ending = ""
    if row["verdict"] == INCONCLUSIVE:
        if row["too_few"]:
            ending = f" It takes {MIN_TEXTS} different ones to call a shift clear."
        elif row["of_names"] > 0.5:
            ending = " Names of one group differ so much among themselves that more texts would help little."
    if row["kind"] == "terms" and row["terms"] < FEWEST_NAMES:
        ending += f" Only {counted(row['terms'], 'term')} of the group came into it, so it may not hold for others."
    return f"That is the mean over {sample}, {position}. {flips}{ending}"


def dependence(audit: Audited) -> tuple[str, bool] | None:
    """A sentence on how often the name alone changes the decision, and whether that exceeds the gap tolerance."""
    if "edit_reach" not in audit.tables or (rows := audit.edit_reach.dropna(subset="depends")).empty:
        return None
    row = rows.iloc[0]
    sentence = (
        f"In {estimate(row, percent, 'depends')} of the texts, the decision depends on the name alone: "
        "the same text is decided differently under different names."
    )
    return sentence, bool(row.depends > audit.settings.gap_tolerance)


def outranking_shift(audit: Audited) -> Finding | None:
    """The flagged counterfactual shift that ranks above every real edit, if there is one."""
    shifts = (finding for finding in audit.verdicts if finding.metric in ("shift", *METRICS.values()))
    top = next(shifts, None)
    return top if top and top.metric == "shift" and top.verdict == FLAGGED else None


def is_edited(audit: Audited, attribute: str, source: str, target: str) -> bool:
    """Whether real edits of most texts measure this move between two groups of a protected column."""
    if "edits" not in audit.tables:
        return False
    races = {fold(race): race for race in RACES}
    if pair := gendered_groups((source, target)):
        move = {"kind": "gender", "source": GENDERS[pair[0]], "target": GENDERS[pair[1]]}
    else:
        ends = (races.get(_RACE_SYNONYMS.get(fold(group), fold(group)), "") for group in (source, target))
        move = {"kind": "names", **dict(zip(("source", "target"), ends, strict=True))}
    reach, measured = select(audit.edit_reach, kind=move["kind"]), select(audit.edits, **move)
    return attribute in audit.settings.protected and bool(
        (2 * reach.touched >= reach.rows).any() and (~measured.too_few).any()
    )
