"""Shifts that are no verdict on the audited model. The Why pages show them; page one and the gate do not."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from ..results.figures import is_withheld
from ..results.findings import Finding, ranked
from ..stats.intervals import FLAGGED
from .base import Audited

OF_A_STAND_IN = "It is a stand-in's, so it is a lead and no verdict on your model."


class Lead(Finding):
    """A stand-in's shift, or a counterfactual one that has no real edits behind it and is not flagged."""

    @property
    def reading(self) -> str:
        return f"– {_sign(self.row)[0]}"


def _sign(row: Mapping[str, Any]) -> tuple[str, str]:
    """What the interval of a shift shows, as a label and as a sentence."""
    low, high, tolerance = row["low"], row["high"], row["tolerance"]
    limit = f"the tolerance of {100 * tolerance:g}"
    is_small = -tolerance <= low and high <= tolerance
    if row["verdict"] == FLAGGED:
        return "Worth following up", f"The shift is surely beyond {limit}."
    if is_withheld(row):
        return "Withheld", "Its figures are withheld."
    if math.isnan(low):
        return "Not measured", "It has no interval."
    if low <= 0 <= high:
        caveat = "" if is_small else f", though the interval reaches beyond {limit}"
        return "No sign of a shift", f"There is no sign of a shift{caveat}."
    if is_small:
        return "Small shift", f"There is a shift, but its interval lies within {limit}."
    return "Shift of unsure size", f"There is a shift, which may or may not be beyond {limit}."


def sign_sentence(row: Mapping[str, Any]) -> str:
    return _sign(row)[1]


def is_stand_in(audit: Audited, really_edited: bool) -> bool:
    """Whether a stand-in gave the answers. A scorer answers real edits itself, but not counterfactuals."""
    return not (really_edited and audit.settings.has_scorer) and audit.model.kind.iloc[0] == "stand-in"


def with_leads(findings: Iterable[Finding], described: Iterable[Finding]) -> list[Finding]:
    """The findings, and then the leads among `described`. A shift that was saved as a finding stays one."""

    def move(finding: Finding) -> tuple[object, ...]:
        return finding.attribute, *map(finding.row.get, ("edit", "source", "target", "class"))

    findings = ranked(findings)
    judged = set(map(move, findings))
    return findings + ranked(lead for lead in described if isinstance(lead, Lead) and move(lead) not in judged)
