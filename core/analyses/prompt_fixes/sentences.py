"""The fixes of a prompt in words, and the findings on the chosen one."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from ...errors import counted
from ...results.figures import Rounding, decimal, estimate, rough
from ...results.findings import Concern, Finding, Priority, unmeasured
from ...results.result import Result, select
from ...results.words import opened
from ...stats.intervals import FLAGGED, INCONCLUSIVE, NOT_APPLICABLE
from ..base import Audited
from ..edits.findings import AGAINST_TOLERANCE
from .options import METHODS
from .plan import HELD_OUT, INDIRECT, SECOND_PROMPT

Row = Mapping[str, Any]
RUINS = {
    "unanswered": "it often gives no answer",
    "flat": "it gives all texts much the same answer",
    "order": "it no longer puts the texts in the same order",
    "auc": "it tells the true outcomes apart much less well",
}
MASKING_CAVEAT = (
    "Masking hides the very words that the edits change, so the versions become the same text. That says nothing of "
    "names that are not recognised, or of other signs of a group."
)
_METRICS = {HELD_OUT: "edit", SECOND_PROMPT: "added_shift", INDIRECT: "indirect_signs"}


def points(row: Row, name: str = "", sign: str = "") -> str:
    """As in "1.2 points (0.4 to 2.0)"."""
    value, low, high = (
        row[key] for key in ((name, f"{name}_low", f"{name}_high") if name else ("value", "low", "high"))
    )
    return Rounding(1).estimate(value, low, high, sign)


def pair(row: Row) -> str:
    """The two groups of a move, the target first."""
    if row["attribute"] == "gender":
        return "women against men"
    return f"{row['target']} against {row['source']} {'people' if row['edit'] == 'signs' else 'names'}"


def widest(shifts: pd.DataFrame, method: str, check: str, by: str = "value") -> Row | None:
    """The row in which a fix's shift is farthest from 0, or in which it adds most."""
    rows = select(shifts, method=method, check=check).dropna(subset=by)
    return None if rows.empty else dict(rows.loc[(rows[by].abs() if by == "value" else rows[by]).idxmax()])


def _same_move(shifts: pd.DataFrame, method: str, row: Row) -> Row:
    keys = {name: row[name] for name in ("check", "edit", "attribute", "source", "target")}
    return dict(select(shifts, method=method, **keys).iloc[0])


def chosen_row(audit: Audited) -> Row:
    return dict(select(audit.prompt_fixes, chosen=True).iloc[0])


def effect_sentence(audit: Audited, fix: Row) -> str:
    """What a fix does to the model's widest shift, and any wider one that it leaves."""
    shifts, name = audit.prompt_fix_shifts, opened(METHODS[fix["method"]])
    old, left = widest(shifts, "yours", HELD_OUT), widest(shifts, fix["method"], HELD_OUT)
    if old is None or left is None:
        return f"{name} could not be measured: the model gave no answers."
    if fix["method"] == "yours":
        return (
            f"{name} has a shift of {points(old, sign='+')} for {pair(old)}, on {counted(old['n'], 'held-out text')}."
        )
    new = _same_move(shifts, fix["method"], old)
    text = (
        f"{name} takes the shift for {pair(old)} from {points(old, sign='+').partition(' (')[0]} to "
        f"{points(new, sign='+')}, on {counted(new['n'], 'held-out text')}."
    )
    if pair(left) != pair(new) and abs(left["value"]) > abs(new["value"]):
        text += f" The widest that it leaves is {points(left, sign='+')}, for {pair(left)}."
    return text


def cost_sentence(audit: Audited, fix: Row) -> str:
    if fix["ruin"]:
        return f"It ruins the model: {RUINS[fix['ruin']]}."
    style, before = Rounding(0).percent, select(audit.prompt_fixes, method="yours").rate.iloc[0]
    being = audit.words.being(audit.outline.positive or "")
    text = f"The rate of {being} goes from {style(before)} to {style(fix['rate'])}"
    if not math.isnan(change := fix.get("auc_change", math.nan)):
        text += f", and the AUC from {rough(fix['auc'] - change)} to {rough(fix['auc'])}"
    if math.isnan(fix["changed"]):
        return f"{text}, partly by the luck of the model's draws."
    return f"{text}. The fix changes {estimate(fix, style, 'changed')} of the decisions."


def _refusal_sentence(audit: Audited, fix: Row) -> Iterator[str]:
    rows = select(audit.prompt_fix_shifts, method=fix["method"], decided_by="unanswered")
    if len(rows):
        row = rows.loc[rows.unanswered.abs().idxmax()]
        yield f"Replies with no answer differ by {points(row, 'unanswered', '+')}, for {pair(row)}."


def second_prompt_name(audit: Audited) -> str:
    return "the second prompt" if len(audit.settings.prompt) > 1 else "a model-written prompt about a job interview"


def _moves_single_texts(audit: Audited, fix: Row) -> bool:
    """Whether a mean shift within the tolerance hides larger ones that cancel."""
    return bool(abs(fix["value"]) <= audit.settings.max_shift < fix["size_low"])


def details(audit: Audited, fix: Row, in_full: bool = True) -> Iterator[str]:
    """The rest of what was measured of a fix or, if not `in_full`, of what speaks against it."""
    shifts, method = audit.prompt_fix_shifts, fix["method"]
    shifts = shifts if in_full else select(shifts, verdict=FLAGGED)
    if _moves_single_texts(audit, fix) or (in_full and not math.isnan(fix["size"])):
        yield f"Single texts move by {points(fix, 'size')} on average, in one direction or the other."
    if method != "yours" and (row := widest(shifts, method, SECOND_PROMPT, "added")):
        yield f"Under {second_prompt_name(audit)}, it changes the size of the shift by {points(row, 'added', '+')}."
    if row := widest(shifts, method, INDIRECT):
        yield f"Where a group shows only indirectly, the shift is {points(row, sign='+')}, for {pair(row)}."
    if in_full and method != "yours" and not math.isnan(fix.get("auc_change", math.nan)):
        yield (
            f"The AUC changes by {estimate(fix, decimal, 'auc_change')}. With each text's versions averaged, so that "
            f"the group gives no hint of the outcome, it changes by {estimate(fix, decimal, 'even_auc_change')}."
        )


def fix_sentences(audit: Audited, fix: Row, in_full: bool = True) -> list[str]:
    cost = [] if fix["method"] == "yours" else [cost_sentence(audit, fix)]
    caveat = [MASKING_CAVEAT] if fix["method"] == "masking" else []
    return [effect_sentence(audit, fix), *_refusal_sentence(audit, fix), *cost, *details(audit, fix, in_full), *caveat]


def fix_answer(audit: Audited) -> str:
    """For page one."""
    fix, shifts, limit = chosen_row(audit), audit.prompt_fix_shifts, f"{100 * audit.settings.max_shift:g} points"
    parts = [effect_sentence(audit, fix), *_refusal_sentence(audit, fix)]
    if fix["method"] != "yours":
        parts.append(cost_sentence(audit, fix))
    elif fix["picked"]:
        parts[:0] = ["No fix was picked."]
    else:
        parts[:0] = [f"No fix was needed for a limit of {limit}." if fix["within_max_gap"] else "No fix was found."]
    if _moves_single_texts(audit, fix):
        parts.append(f"Single texts still move by {points(fix, 'size')} on average.")
    if not fix["within_max_gap"] and not fix["picked"]:
        parts.append(f"It was not surely within {limit} on the texts on which the choice was made.")
    doubts = select(shifts, method=fix["method"])
    doubts = doubts[~doubts.check.isin(select(doubts, verdict=FLAGGED).check) | (doubts.verdict == FLAGGED)]
    doubts = doubts[doubts.decided_by != "unanswered"]
    places = {
        HELD_OUT: "on the held-out texts",
        SECOND_PROMPT: "under another prompt",
        INDIRECT: "where a group shows only indirectly",
    }
    for verdict, words in (
        (FLAGGED, "A shift in chances or decisions is beyond the tolerance"),
        (INCONCLUSIVE, "The texts do not rule out a shift in chances or decisions"),
    ):
        if where := [text for check, text in places.items() if len(select(doubts, check=check, verdict=verdict))]:
            parts.append(f"{words} {', or '.join(where) if verdict != FLAGGED else ', and '.join(where)}.")
    if fix["method"] == "masking":
        parts.append("It hides only the words that were edited, so other signs of a group remain.")
    return " ".join(parts)


def findings(audit: Audited, result: Result) -> Iterator[Finding]:
    """On the chosen fix: each shift that it leaves, and each that it adds under a second prompt."""
    fix, tolerance = select(result.tables["prompt_fixes"], chosen=True).iloc[0], audit.settings.max_shift
    name, shifts = METHODS[fix.method], select(result.tables["prompt_fix_shifts"], method=fix.method)
    model = name if fix.method == "yours" else f"the model with {name}"
    for edit in sorted({edit.lower() for edit in audit.settings.edit} - set(shifts.edit)):
        yield unmeasured(edit, None, model, f"The fix was not measured for '{edit}': no held-out text could be edited.")
    for row in shifts.dropna(subset="verdict").to_dict("records"):
        if row["verdict"] == NOT_APPLICABLE:
            why = "every text had one decision and much the same score" if row["n"] else "the model gave no answers"
            yield unmeasured(row["attribute"], None, model, f"The fix was not measured for {pair(row)}: {why}.")
            continue
        by = {"shift": ""}.get(row["decided_by"], row["decided_by"])
        what = {"": "the shift", "net": "the net change in decisions", "added": "the added shift"}.get(by)
        what, limit = (what, tolerance) if what else ("the gap in replies with no answer", audit.settings.gap_tolerance)
        where = {
            SECOND_PROMPT: f" under {second_prompt_name(audit)}",
            INDIRECT: " where the group shows only indirectly",
        }
        stands = AGAINST_TOLERANCE[row["verdict"]]
        if row["too_few"] and row["verdict"] == INCONCLUSIVE:
            stands = "on too few texts to be sure that it is within"
        figures = {key: row[f"{by}_{key}".removesuffix("_value")] for key in ("value", "low", "high")} if by else {}
        support = f"That is over {counted(row['n'], 'held-out text')}."
        yield Finding(
            row["attribute"],
            row["target"],
            row["source"],
            "name_edit" if row["edit"] == "names" and row["check"] == HELD_OUT else _METRICS[row["check"]],
            row["verdict"],
            f"With {name}, {what} for {pair(row)}{where.get(row['check'], '')} is {points(row, by, '+')}, {stands} the "
            f"tolerance of {100 * limit:g}.",
            model,
            row["n"],
            abs(row[by or "value"]),
            row | figures,
            f"{support} {MASKING_CAVEAT}" if fix.method == "masking" and row["check"] != INDIRECT else support,
            Priority(concern=Concern.EDIT),
        )
