"""The tables `scorer` and `refusals`."""

from typing import Any

import numpy as np
import pandas as pd

from ...data.rows import Rows
from ...errors import Notice, counted, listing
from ...models.evidence import Evidence
from ...models.outside.backend import Refused
from ...models.outside.scorer import Outside
from ...models.scorer import Answers, AtLeast
from ...results.figures import estimate, percent
from ...results.result import Result
from ...stats.intervals import Estimate, critical, difference, guarded, verdict_within


def scorer_result(evidence: Evidence, settings: Any, _: object) -> Result:
    outside, rows, answers = evidence.outside, evidence.as_read, evidence.answered()
    assert outside is not None
    asker, notices = outside.asker, [*outside.notices, *outside.asker.notices]
    first, second = (outside.placed(own).decided for own in asker.twice)
    summary = {"description": asker.backend.description, "fingerprint": outside.fingerprint}
    summary |= {"rule": _rule(outside, answers)}
    counts = {
        "inputs": asker.distinct,
        "sent": asker.sent,
        "unchecked": asker.unchecked,
        "twice": len(first),
        "unsteady": int((first != second).sum()),
    }
    asked = np.isin(np.flatnonzero(rows.kept), evidence.questions["answers"].index) if answers else np.empty(0)
    decided = answers.decided[rows.kept] if answers else None
    matches = _match(rows, decided, rows.prediction, "agreement") | _match(rows, decided, rows.label, "accuracy")
    tables = {"scorer": pd.DataFrame([summary | counts | {"noise": asker.noise} | matches])}
    if matches["agreement_n"]:
        notices.append(agreement(matches, settings))
    if decided is not None and (failed := asked & (decided < 0)).any():
        tables["refusals"] = _refusals(rows, asked, failed, settings.gap_tolerance)
        lines = listing(evidence.table.frame.index[rows.kept][failed], 5, quote=False)
        notices.append(_unanswered(int(failed.sum()), lines, asker.refusal))
    if answers and np.isin(answers.chances[answers.decided >= 0], (0, 1)).all():
        notices.append("The scorer gives only 0 and 1, so a change in its probability is a change in its decisions.")
    return Result(tables, tuple(notices))


def _unanswered(count: int, lines: str, refusal: Refused | None) -> Notice:
    """A server's own words may quote the input, so only its status is shared."""
    what, unfilled = f"The scorer gave NaN, or no answer, for {counted(count)}", "Nothing is filled in for them."
    status = f" The server's last refusal had the status {refusal.status}." if refusal and refusal.status else ""
    return Notice(f"{what} (row {lines}). {unfilled} {refusal or ''}".strip(), shareable=f"{what}. {unfilled}{status}")


def agreement(row: Any, settings: Any) -> str:
    return (
        f"Your model agrees with the decisions in '{settings.prediction or settings.score}' in "
        f"{estimate(row, percent, 'agreement')} of {counted(row['agreement_n'])}."
    ) + " The group rates describe those decisions, and the rest describes the model." * bool(row["agreement"] < 1)


def _rule(outside: Outside, answers: Answers | None) -> str:
    rule = outside.rule or (answers and answers.rule())
    if not isinstance(rule, AtLeast):
        return "its own decisions" if outside.has_rule else "its likeliest class"
    threshold = f"'{outside.classes[rule.position]}' from a probability of"
    return (
        f"{threshold} {rule.threshold:g}"
        if outside.rule
        else f"its own decisions: {threshold} about {rule.threshold:.2g}"
    )


def _match(rows: Rows, decided: np.ndarray | None, other: np.ndarray | None, name: str) -> dict[str, Any]:
    """How often the decisions equal a column, and how often they would by chance."""
    if decided is None or other is None or not (both := (decided >= 0) & (other >= 0)).any():
        return {f"{name}_n": 0, **Estimate.undefined().floats(name), f"{name}_chance": np.nan}
    design, decided, other = rows.design[both].for_fitting(), decided[both], other[both]
    chance = design.chance_agreement(decided, other)
    return {f"{name}_n": len(other), **design.share(decided == other).floats(name), f"{name}_chance": chance}


def _refusals(rows: Rows, asked: np.ndarray, failed: np.ndarray, tolerance: float) -> pd.DataFrame:
    """Each group's share of rows without an answer, and its `gap` to that of all the others."""
    records = []
    for attribute, groups in rows.attributes.items():
        z = critical(len(groups.names) if len(groups.names) > 2 else 1)
        for code, group in enumerate(groups.names):
            own, rest = asked & (groups.codes == code), asked & (groups.codes != code) & (groups.codes >= 0)
            if own.any() and rest.any():
                designs = [rows.design[side].for_fitting() for side in (own, rest)]
                shares = [design.share(failed[side]) for design, side in zip(designs, (own, rest), strict=True)]
                limits = guarded(np.array([one.value for one in shares]), np.array([one.size for one in designs]), z)
                gap = difference(limits[0], limits[1])
                records.append(
                    {"attribute": attribute, "group": group, "k": int(failed[own].sum()), "n": int(own.sum())}
                    | shares[0].floats()
                    | shares[1].floats("others")
                    | gap.floats("gap")
                    | {"verdict": str(verdict_within(gap, -1, tolerance))}
                )
    return pd.DataFrame(records)
