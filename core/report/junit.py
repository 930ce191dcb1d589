"""An audit as test cases: one for each finding. Those fail that make the gate fail, and only clear ones pass."""

from ..analyses.base import Audited
from ..render.junit import Case, junit
from ..results.figures import metric_name, shortened
from ..results.findings import UNMEASURED, Finding
from ..results.words import opened
from ..stats.intervals import CLEAR
from .gate import Gate, verdict_words

_NOT_JUDGED = "The gate judges the chosen model, and this is from before the fix."


def audit_junit(audit: Audited, gate: Gate) -> str:
    failed = set(gate.failed)

    def case(analysis: str, finding: Finding) -> Case:
        message = f"{opened(verdict_words(finding))}: {finding.sentence} This is about {finding.model}."
        if gate.judges not in (None, analysis):
            message += f" {_NOT_JUDGED}"
        return Case(
            f"evenhand.{analysis}",
            _name(finding, with_class=len(audit.outline.classes) > 2),
            "failure" if finding in failed else "passed" if finding.verdict == CLEAR else "skipped",
            message,
        )

    suites = {
        "The gate": [
            Case("evenhand.gate", "Nothing else stops the gate", "failure", f"{opened(reason)}.")
            for reason in gate.other_reasons
        ],
        f"The fix: {gate.model}": [
            case(name, finding)
            for name, result in audit.current.items()
            if name == gate.judges
            for finding in result.findings
        ],
        f"Audited: {audit.subject}": [
            case(name, finding)
            for name, result in audit.current.items()
            if not audit.analyses[name].gate
            for finding in result.findings
        ],
    }
    title = audit.report.get("title") or "Fairness audit"
    return junit(title, {name: cases for name, cases in suites.items() if cases})


def _name(finding: Finding, with_class: bool) -> str:
    """What is compared. It has no result, and does not depend on which of two groups is the worse off."""
    row = finding.row
    measure = "Measurement" if finding.metric == UNMEASURED else metric_name(row.get("measure", finding.metric))
    parts = [measure, finding.attribute and f"by {shortened(finding.attribute)}", finding.within]
    keys = ("class", "edit", "source") if with_class else ("edit", "source")
    parts += [f"{key} {shortened(row[key])}" for key in keys if isinstance(row.get(key), str)]
    groups = " and ".join(sorted(shortened(group) for group in (finding.group, finding.reference) if group))
    return ": ".join(filter(None, [", ".join(filter(None, parts)), groups]))
