"""The findings among real edits, in words."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from ...data.values import fold
from ...errors import counted
from ...models.pronouns import gendered_groups
from ...results.figures import WITHHELD, Rounding, estimate, estimate_keys, is_withheld, shortened
from ...results.findings import Concern, Finding, Priority
from ...results.result import Result, select
from ...results.words import opened
from ...stats.crossed import FEWEST_NAMES
from ...stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, NOT_APPLICABLE
from ..base import MIN_TEXTS, Audited
from ..leads import OF_A_STAND_IN, Lead, is_stand_in, sign_sentence
from .gender import GENDERS
from .measures import may_hide
from .names import RACES

Row = Mapping[str, Any]
METRICS = {"names": "name_edit"} | dict.fromkeys(["gender", "identity", "terms", "column"], "edit")
_ZERO = 1e-12
_ONE_WAY = ("gender", "column", "twins")
_PEOPLE = {"female": ("women", "a woman's"), "male": ("men", "a man's")}
_RACE_SYNONYMS = {"caucasian": "white", "african-american": "black", "african american": "black", "latino": "hispanic"}
AGAINST_TOLERANCE = {FLAGGED: "above", CLEAR: "within", INCONCLUSIVE: "which may be above or within"}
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
        return f"with the terms for '{shortened(target)}' in place of those for '{shortened(source)}'"
    members = audit.words.members(attribute, source)
    if row["kind"] == "twins":
        return f"when {members} are edited to look like {audit.words.members(attribute, target, again=True)}"
    return f"when {members} have {shortened(attribute)} set to '{shortened(target)}', and nothing else changes"


def shift_text(audit: Audited, row: Row) -> str:
    if is_withheld(row) and math.isnan(row["value"]):
        return WITHHELD
    rounding = Rounding.of(row["low"], row["high"], audit.settings.shift_tolerance)
    return rounding.estimate(row["value"], row["low"], row["high"], "+") + (" in decisions" if is_net(row) else "")


def is_net(row: Row) -> bool:
    """Whether a finding's figures are the net change in decisions, which is graver there than that in the chance."""
    return row.get("decided_by") == "net"


def as_decided(edits: pd.DataFrame, all_net: bool = False) -> pd.DataFrame:
    """With the estimate that decides each verdict, or else every net change, as its `value`, `low` and `high`."""
    if "decided_by" not in edits:
        return edits
    names = zip(estimate_keys(""), estimate_keys("net"), strict=True)
    by_net = (edits.decided_by == "net") | all_net
    return edits.assign(**{name: edits[name].mask(by_net, edits[net]) for name, net in names})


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
    is_zero = gain.fillna(0).abs() < _ZERO if positive is not None else pd.Series(True, edits.index)
    return edits[edits.kind.isin(_ONE_WAY) | (is_zero & is_first) | (~is_zero & (gain < 0))]


def edit_findings(audit: Audited, result: Result) -> Iterable[Finding]:
    return () if is_stand_in(audit, really_edited=True) else described(audit, result)


def described(audit: Audited, result: Result) -> Iterator[Finding]:
    """A finding for each move under a real edit, and for each unmeasured edit. A stand-in's moves are `Lead`s."""
    edits, model = result.tables["edits"], audit.respondent[1]
    edits = edits[edits.kind != "twins"].drop(columns="before")  # A finding is shared, and that score may not be.
    rows = of_interest(audit, as_decided(edits[edits.verdict != NOT_APPLICABLE])).to_dict("records")
    # Of a move and a way back that is as large, the one that harms is read first.
    for row in sorted(rows, key=lambda row: _benefits_target(audit, row)):
        yield shift_finding(audit, row | {"tolerance": audit.settings.shift_tolerance})
    for (edit, kind), rows in edits.groupby(["edit", "kind"], sort=False):
        if (rows.verdict == NOT_APPLICABLE).all():
            why = f"no text has {_REQUIRED.get(kind, 'a value to edit')}"
            if rows.n.any():
                why = "every input had one decision and much the same score, so no shift could show"
            elif select(result.tables["edit_reach"], edit=edit).used.any():
                why = "the model answered none of them"
            claim = f"The edit '{shortened(edit)}' was not measured: {why}."
            yield Finding(rows.attribute.iloc[0], None, None, METRICS[kind], NOT_APPLICABLE, claim, model)
    for row in result.tables.get("edit_unanswered", pd.DataFrame()).to_dict("records"):
        if row["value"] > 0:
            yield refusal_finding(audit, row)


def _benefits_target(audit: Audited, row: Row) -> bool:
    """Whether the group that the row is edited to is the better off. Without a positive class, nobody is."""
    gain = -row["value"] if audit.settings.adverse else row["value"]
    return audit.outline.positive is not None and gain > _ZERO


def _people(audit: Audited, row: Row, group: str) -> str:
    """One of an edit's groups, as the plural subject of a sentence."""
    if row["kind"] in ("gender", "names") and row["attribute"] == "gender":
        return _PEOPLE[group][0]
    if row["kind"] == "names":
        return f"people with typically {group} names"
    if row["kind"] == "identity":
        return f"people described as {group}"
    if row["kind"] == "terms":
        return f"texts with the terms for '{shortened(group)}'"
    return audit.words.members(row["attribute"], group)


def _size_text(row: Row, tolerance: float) -> str:
    """As in "12 points (95% interval 8 to 16)". The figures count in the direction of the shift."""
    low, high = (-row["high"], -row["low"]) if row["value"] < -_ZERO else (row["low"], row["high"])
    size, _, interval = Rounding.of(low, high, tolerance).estimate(abs(row["value"]), low, high).partition(" (")
    return f"{size} ({interval}" if math.isnan(low) else f"{size} (95% interval {interval}"


def _standing(row: Row, tolerance: float) -> str:
    """Where the shift stands against the tolerance, in points."""
    limit = f"the tolerance of {100 * tolerance:g}"
    if row["verdict"] == INCONCLUSIVE and may_hide(row.get("unread", 0), tolerance):
        return f"but the {row['unread']:.0%} of edits with a reply that could not be read may hide more than {limit}"
    if row["verdict"] == INCONCLUSIVE and -tolerance <= row["low"] and row["high"] <= tolerance:
        return f"on too few {'rows' if row['kind'] == 'column' else 'texts'} to be sure that it is within {limit}"
    return f"{AGAINST_TOLERANCE[row['verdict']]} {limit}"


def shift_finding(audit: Audited, row: Row) -> Finding:
    is_lead, tolerance, size = is_stand_in(audit, really_edited=True), row["tolerance"], abs(row["value"])
    worse_off = row["source" if _benefits_target(audit, row) else "target"]
    verb = "changes" if size <= _ZERO else "raises" if row["value"] > 0 else "lowers"
    if size > _ZERO and not row["low"] * row["high"] > 0:
        verb = f"may {verb.removesuffix('s')}"
    what = f"the rate of {audit.words.being(row['class'])}" if is_net(row) else audit.words.chance(row["class"])
    claim = f"{change(audit, row)}, {audit.respondent[0]} {verb} {what} by {_size_text(row, tolerance)}"
    is_large = round(size, 9) > tolerance
    if not is_lead:
        claim += f", {_standing(row, tolerance)}"
    may_harm = is_large or (row["verdict"] == INCONCLUSIVE and not row["too_few"] and row["low"] * row["high"] > 0)
    if may_harm and audit.outline.positive and not is_lead:
        claim = (
            f"{_people(audit, row, worse_off)} {'are' if row['verdict'] == FLAGGED else 'may be'} worse off: {claim}"
        )
    least = max(row["low"], -row["high"]) if math.isfinite(row["low"]) else -1
    is_firm = row["verdict"] == FLAGGED or (is_large and least > 0)
    is_proxy = row["kind"] == "column" and row["attribute"] not in audit.settings.protected
    return (Lead if is_lead else Finding)(
        row["attribute"],
        row["target"],
        row["source"],
        METRICS[row["kind"]],
        row["verdict"],
        claim=f"{opened(claim)}.",
        model=audit.respondent[1],
        people=row["n"],
        size=size,
        row=row,
        support=_support(audit, row, is_lead),
        priority=Priority(row["too_few"], Concern.EDIT, is_intersection=is_proxy),
        # Shifts that are not firm go by their size: a narrow interval around 0 is the least of them.
        harm=round(least, 9) * row["n"] if is_firm else round(size, 9) - 1,
        too_few=row["too_few"] and row["verdict"] == INCONCLUSIVE and not is_firm,
    )


def refusal_finding(audit: Audited, row: Row) -> Finding:
    tolerance = audit.settings.gap_tolerance
    return Finding(
        row["attribute"],
        row["target"],
        row["source"],
        "no_answer",
        row["verdict"],
        claim=f"{opened(change(audit, row))}, {audit.respondent[0]} gives no answer more often, by "
        f"{_size_text(row, tolerance)}, {AGAINST_TOLERANCE[row['verdict']]} the tolerance of {100 * tolerance:g}.",
        model=audit.respondent[1],
        people=row["n"],
        size=row["value"],
        row=row,
        support=f"It gave none for {row['k']:,} of {row['n']:,} such edits.",
        priority=Priority(concern=Concern.OUTCOME),
        harm=row["low"] * row["n"] if row["low"] > 0 else -1,
    )


def _support(audit: Audited, row: Row, is_lead: bool) -> str:
    sample = audit.words.count(row["n"]) if row["kind"] == "column" else counted(row["n"], "text")
    mean, flips = (
        f"That is the {'net change in decisions' if is_net(row) else 'mean'} over {sample}.",
        f"The decision changes in {share_text(row, 'flips')} of these edits.",
    )
    flips = "" if is_drawn(audit) else flips
    if is_lead:
        return f"{mean} {sign_sentence(row)} {flips} {OF_A_STAND_IN}"
    ending = " Scores near the threshold turn on a small shift." if is_net(row) else ""
    if row["verdict"] == INCONCLUSIVE:
        if row["too_few"]:
            ending = f" It takes {MIN_TEXTS} different ones to call a shift clear."
        elif row["of_names"] > 0.5 and not is_net(row):
            ending = " Names within a group differ widely, so more texts would help little."
    if row["kind"] == "terms" and row["terms"] < FEWEST_NAMES:
        ending += f" Only {counted(row['terms'], 'term')} of the group came into it, so it may not hold for others."
    return f"{mean} {flips}".strip() + ending


def is_drawn(audit: Audited) -> bool:
    """Whether a language model decides one text in different ways, so that a single change may be luck."""
    if not audit.settings.is_prompted:
        return False
    again = select(audit.placebo, change="nothing").k.any() if "placebo" in audit.tables else False
    return bool(again or audit.tables["scorer"].unsteady.any())


def share_text(row: Row, name: str) -> str:
    """The estimate `name` as a percentage, to the digits that its interval supports."""
    return estimate(row, Rounding.of(row[f"{name}_low"], row[f"{name}_high"]).percent, name)


def dependence(audit: Audited) -> tuple[str, bool] | None:
    """A sentence on how often the name alone changes the decision, and whether that exceeds the gap tolerance."""
    if audit.settings.is_prompted:  # The placebo says this, and allows for answers that are drawn.
        return None
    if "edit_reach" not in audit.tables or (rows := audit.edit_reach.dropna(subset="depends")).empty:
        return None
    if (select(audit.edits, kind="names").verdict == NOT_APPLICABLE).all():
        return None
    row = rows.iloc[0]
    share = share_text(row, "depends")
    sentence = f"In {share} of the texts, the decision depends on the name alone, with no other word changed."
    return sentence, bool(row.depends > audit.settings.gap_tolerance)


def largest_change(audit: Audited, edits: pd.DataFrame) -> float:
    """The size of the largest change that one of these `edits` made to one text. NaN if it is not known."""
    edits = edits if audit.outline.positive is None else select(edits, class_=audit.outline.positive)
    return float(edits.largest.abs().max()) if "largest" in edits and not is_drawn(audit) else math.nan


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
