"""Where a gate fails: on which findings, and for what reasons besides them."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import TypeVar

from ..analyses.base import Audited
from ..results.findings import Finding, failing, ranked
from ..stats.intervals import CLEAR, FLAGGED, NOT_APPLICABLE

_Audit = TypeVar("_Audit", bound=Audited)


@dataclass(frozen=True)
class Gate:
    """`reasons` are all of its objections, and `other_reasons` those that no finding accounts for.

    `failed` has the findings that stop it, in the reader's order. It `judges` one analysis's model, or else the audit,
    and `model` names that in a phrase.
    """

    fail_on: str
    judges: str | None
    model: str
    reasons: Sequence[str]
    other_reasons: Sequence[str]
    failed: Sequence[Finding]

    @classmethod
    def of(cls, audit: _Audit, objections: Callable[[_Audit, str], list[str]], fail_on: str | None = None) -> "Gate":
        """`objections` is `Audit.objections`, which alone decides whether a gate passes."""
        fail_on = fail_on or audit.settings.fail_on or FLAGGED
        reasons = objections(audit, fail_on)
        judges = audit.judged if audit.judged and audit.analyses[audit.judged].gate else None
        findings = ranked(audit.current[judges].findings) if judges else audit.verdicts
        stopping = failing(findings, fail_on) if findings else {}
        failed = [finding for finding in findings if verdict_words(finding) in stopping]
        model = next((finding.model for finding in findings), "the chosen model") if judges else audit.subject
        return cls(fail_on, judges, model, reasons, objections(_all_clear(audit), fail_on), failed)


def verdict_words(finding: Finding) -> str:
    """As a gate counts it."""
    return "not measured" if finding.verdict == NOT_APPLICABLE else finding.verdict


def _all_clear(audit: _Audit) -> _Audit:
    """A copy whose every finding is clear, so that only the other objections remain."""
    cleared = copy(audit)
    cleared.results = tuple(
        replace(result, findings=tuple(replace(finding, verdict=CLEAR) for finding in result.findings))
        for result in audit.results
    )
    return cleared
