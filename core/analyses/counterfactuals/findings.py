"""The findings among counterfactual shifts."""

import math
from collections.abc import Iterator
from typing import Any

from ...disparity.verdicts import FEW
from ...errors import listing
from ...results.findings import STANDS, Concern, Finding, Priority
from ...results.result import Result
from ...stats.intervals import FLAGGED, INCONCLUSIVE
from ..base import Audited, best_shifts
from ..edits.findings import is_edited, shift_text
from ..leads import OF_A_STAND_IN, Lead, is_stand_in, sign_sentence

_UNLIKE = "The edited ones are unlike the rest, so it may be off: edit a worksheet of random rows instead."


def is_aside(audit: Audited, attribute: str, source: str, target: str) -> bool:
    """Whether the target is not the largest other group, which is the source's natural reference."""
    sizes = audit.outline.groups[attribute]
    return any(size > sizes[target] for group, size in sizes.items() if group != source)


def shift_findings(audit: Audited, result: Result) -> Iterator[Finding]:
    """A verdict rests on the best evidence that there is: real edits, then an anchored shift, then an adjusted one."""
    if "shifts" in result.tables:
        yield from (finding for finding in unedited(audit, result) if not isinstance(finding, Lead))


def unedited(audit: Audited, result: Result) -> Iterator[Finding]:
    """The shifts that no real edits overrule."""
    for finding in described(audit, result):
        if not is_edited(audit, finding.attribute, finding.row["source"], finding.row["target"]):
            yield finding


def described(audit: Audited, result: Result) -> Iterator[Finding]:
    """The best shift of every move. It is a `Lead` if it is a stand-in's, or if it is neither anchored nor flagged."""
    tolerance, words = audit.settings.shift_tolerance, audit.words
    summary, held_fixed = audit.model.iloc[0].to_dict(), list(result.tables["held_fixed"].column)
    for row in best_shifts(audit, result.tables["shifts"]).assign(tolerance=tolerance).to_dict("records"):
        move, people = (row["attribute"], row["source"], row["target"]), row.get("people", row["n"])
        source, target = words.members(*move[:2]), words.members(move[0], move[2], again=True)
        is_anchored = row["estimator"] == "anchored"
        actor, model = audit.respondent if is_anchored else (audit.actor, summary["description"])
        is_lead = is_stand_in(audit, is_anchored) or not (is_anchored or row["verdict"] == FLAGGED)
        kind = Lead if is_lead else Finding
        if math.isnan(row["value"]):
            claim = f"No counterfactual leads from {source} to {target}: they have no comparable held-out rows."
            yield kind(*move, "shift", row["verdict"], claim, model, people, row=row)
            continue
        min_effect = max(row["low"], -row["high"]) if math.isfinite(row["low"]) else -1
        is_ahead = audit.outline.positive is not None and (row["value"] > 0) == audit.settings.adverse
        too_few = row["n"] < FEW and row["verdict"] == INCONCLUSIVE and min_effect <= 0
        priority = Priority(
            row["n"] < FEW,
            Concern.SHIFT,
            concern_in_scope=Concern.EDIT if is_anchored else Concern.SHIFT,
            is_aside=is_aside(audit, *move),
            is_intersection=move[0] not in audit.settings.protected,
            is_ahead=is_ahead,
        )
        yield kind(
            *move,
            "shift",
            row["verdict"],
            claim=f"When {source} are {'edited' if is_anchored else 'made'} to look like {target}, {actor} changes "
            f"{words.chance(row['class'], 'their')} by {shift_text(audit, row)}.",
            model=model,
            people=people,
            size=abs(row["value"]),
            row=row,
            support=_support(audit, held_fixed, row, too_few, is_lead),
            priority=priority,
            harm=min_effect * people if min_effect > 0 else min_effect,
            too_few=too_few,
        )


def _support(audit: Audited, held_fixed: list[str], row: Any, too_few: bool, is_lead: bool) -> str:
    is_anchored, sample = row["estimator"] == "anchored", audit.words.count(row.get("people", row["n"]))
    how = (
        f"with {listing(held_fixed, 3, quote=False)} held fixed"
        if held_fixed
        else "changing all that differs between the groups"
    )
    caveats = ["The interval leaves out the method's own error" + (", so it can clear no model." if is_lead else ".")]
    if is_anchored:
        is_whole = row["edits"] == row["n"]
        how = "all really edited" if is_whole else f"anchored to real edits of {row['edits']:,.0f} of them"
        caveats = (
            [] if is_whole else [_UNLIKE if row["unlike"] else "It holds if the edited ones were drawn at random."]
        )
    if is_stand_in(audit, is_anchored):
        caveats.append(OF_A_STAND_IN)
    if is_lead:
        return " ".join([f"That is the mean over {sample}, {how}.", sign_sentence(row), *caveats])
    if row["verdict"] == INCONCLUSIVE:
        caveats.insert(0, "Too few to judge." if too_few else "More real edits would narrow it.")
    position = f"{STANDS[row['verdict']]} the tolerance of {100 * row['tolerance']:g}"
    return " ".join([f"That is the mean over {sample}, {how}, {position}.", *caveats])
