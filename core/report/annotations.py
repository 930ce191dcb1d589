"""What the auditor adds to the findings: which one leads, and comments. Neither can hide or calm a finding."""

from collections.abc import Mapping

from ..analyses.base import Audited
from ..errors import InputError
from ..results.blocks import Blocks, Text
from ..results.findings import Finding, possible_leads

_WHERE = "A finding's id is in the JSON and the workbook, and is its `id` in Python."


def comments(audit: Audited) -> list[tuple[Finding, str]]:
    """Each finding that has a comment, with the comment, in the reader's order."""
    written = audit.report.get("comments") or {}
    commented = ((finding, written.get(finding.id, "").strip()) for finding in (audit.verdicts if written else ()))
    return [(finding, comment) for finding, comment in commented if comment]


def check_annotations(audit: Audited) -> None:
    """Raise `InputError` unless the auditor's choices fit these findings."""
    lead, written = audit.report.get("lead"), audit.report.get("comments") or {}
    if not (isinstance(written, Mapping) and all(isinstance(text, str) for text in written.values())):
        raise InputError("The comments must be a dict, from a finding's id to a text.")
    findings = {finding.id: finding for finding in audit.verdicts} if lead or written else {}
    for name in map(str, filter(None, [lead, *written])):
        if name not in findings:
            raise InputError(f"This audit has no finding '{name:.40}'. {_WHERE}")
    if lead and findings[lead] not in possible_leads(audit.verdicts):
        gravest = audit.verdicts[0].reading[2:]
        raise InputError(f"The finding '{lead}' cannot lead: page one opens with one of the gravest ({gravest}).")


def comment_blocks(audit: Audited) -> Blocks:
    for finding, comment in comments(audit):
        yield Text("subsection", f"{finding.reading[2:]}: {finding.title}")
        yield Text("note", finding.sentence)
        yield Text("paragraph", comment)
