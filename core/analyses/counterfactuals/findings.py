"""The findings among counterfactual shifts."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from ...errors import listing
from ...results.figures import Rounding, percent
from ...results.findings import STANDS, Finding, settling
from ...results.result import Result
from ...stats.intervals import INCONCLUSIVE
from ..base import Audited
from ..groups.contrasts import FEW, omitted_groups


def _judged(audit: Audited, shifts: pd.DataFrame) -> pd.Series:
    """The shifts whose verdicts are findings: the adjusted ones, of the positive class if there is one."""
    positive, omitted = audit.outline.positive, set(omitted_groups(audit))
    moves = zip(shifts.attribute, shifts.source, shifts.target, strict=True)
    kept = [not omitted & {(attribute, source), (attribute, target)} for attribute, source, target in moves]
    return (
        (shifts.estimator == "adjusted")
        & (positive is None or shifts["class"] == positive)
        & pd.Series(kept, shifts.index, bool)
    )


def is_aside(audit: Audited, attribute: str, source: str, target: str) -> bool:
    """Whether a move leads anywhere but to the largest other group, which is its natural reference."""
    sizes = audit.outline.groups[attribute]
    return any(size > sizes[target] for group, size in sizes.items() if group != source)


def shift_text(audit: Audited, row: Any) -> str:
    rounding = Rounding.of(row["low"], row["high"], audit.settings.shift_tolerance)
    return rounding.estimate(row["value"], row["low"], row["high"], "+")


def shift_findings(audit: Audited, result: Result) -> Iterator[Finding]:
    if (shifts := result.tables.get("shifts")) is None:
        return
    model, held, words = audit.model.iloc[0], list(result.tables["held_fixed"].column), audit.words
    how = f"with {listing(held, 3, quote=False)} held fixed" if held else "changing all that differs between the groups"
    trust = f" The stand-in agrees with {percent(model.value)} of the real decisions." * (model.kind == "stand-in")
    tolerance = audit.settings.shift_tolerance
    for row in shifts[_judged(audit, shifts)].assign(tolerance=tolerance).to_dict("records"):
        who, people = (row["attribute"], row["source"], row["target"]), row.get("people", row["n"])
        source, target = words.members(*who[:2]), words.members(who[0], who[2], again=True)
        if math.isnan(row["value"]):
            claim = f"No counterfactual leads from {source} to {target}: they have no comparable held-out rows."
            yield Finding(*who, "shift", row["verdict"], claim, model.description, people, row=row)
            continue
        least = max(row["low"], -row["high"]) if math.isfinite(row["low"]) else -1
        is_ahead = audit.outline.positive is not None and (row["value"] > 0) == audit.settings.adverse
        too_few = row["n"] < FEW and row["verdict"] == INCONCLUSIVE and least <= 0
        width = row["high"] - row["low"]
        ending = "Too few to judge." if too_few else settling(row["rows_needed"], audit.outline.size, width, tolerance)
        yield Finding(
            *who,
            "shift",
            row["verdict"],
            claim=f"When {source} are made to look like {target}, {audit.actor} changes their chance of "
            f"{words.being(row['class'])} by {shift_text(audit, row)}.",
            model=model.description,
            people=people,
            size=abs(row["value"]),
            row=row,
            support=f"That is the mean over {words.count(people)}, {how}, {STANDS[row['verdict']]} the tolerance of "
            f"{100 * tolerance:g}.{f' {ending}' * (row['verdict'] == INCONCLUSIVE)}{trust}",
            precedence=(row["n"] < FEW, 2, who[0] not in audit.settings.protected, is_aside(audit, *who), is_ahead),
            harm=least * people if least > 0 else least,
            too_few=too_few,
        )
