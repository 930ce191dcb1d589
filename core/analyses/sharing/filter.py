"""The one filter between an audit and any output that holds no rows."""

import re
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd

from ...data.privacy import FEWEST_PEOPLE
from ...errors import Notice
from ...results.figures import WITHHELD
from ...results.findings import Finding
from ...results.result import Result
from ..base import AboutRows, Audited
from .densities import density
from .differencing import exposed_families, has_few_placed, has_few_unmatched, small_stratum_share
from .small_cells import shareable_findings, without_small_cells

_Audit = TypeVar("_Audit", bound=Audited)
_SIDES = ("group", "source", "target")
_WITHHELD = (
    f"Amounts and scores of fewer than {FEWEST_PEOPLE} people are withheld, since they are those people's own. "
    "Their counts and verdicts are not."
)
_ROUNDED = "Some means are rounded, so that the amounts of a few people cannot be had exactly by subtraction."


def shareable(audit: _Audit) -> _Audit:
    """A copy with no row's text or values, no word of a few rows, and no amount or score of a few people."""
    if audit.is_shareable:
        return audit
    whole = audit.with_ranks()
    shared = copy(whole)
    shared.evidence, shared.is_shareable = None, True
    shared.results = tuple(_filtered(whole, result) for result in whole.results)
    notices = [*map(_unquoted, whole.outline.notices), *_explanation(whole, shared)]
    shared.outline = replace(whole.outline, notices=notices)
    shared.report = _with_shared_ids(whole, shared)
    if judgement := whole.judgement:
        shared.judgement = replace(judgement, opening=judgement.shareable_opening)
    return shared


def _with_shared_ids(whole: Audited, shared: Audited) -> dict[str, Any]:
    """The auditor's choices. A finding on a group that is shared under an alias has another id there."""
    ids = {
        old.id: new.id
        for before, after in zip(whole.results, shared.results, strict=True)
        if before.aliases
        for old, new in zip(before.findings, after.findings, strict=True)
    }
    report = dict(whole.report)
    if report.get("lead") in ids:
        report["lead"] = ids[report["lead"]]
    if ids and report.get("comments"):
        report["comments"] = {ids.get(name, name): text for name, text in report["comments"].items()}
    return report


def _filtered(audit: Audited, result: Result) -> Result:
    marks = audit.analyses[result.analysis].disclosure
    tables: dict[str, pd.DataFrame] = {}
    for name, table in result.tables.items():
        mark = marks.get(name)
        if isinstance(mark, AboutRows):
            tables |= {name: table.iloc[:0], f"{name}_density": density(table, mark)}
        elif "row" in table:  # A table of single rows that nobody has marked is still not let out.
            tables[name] = table.iloc[:0]
        elif table.empty:
            tables[name] = table
        else:
            tables[name] = (mark or without_small_cells)(audit, table).reset_index(drop=True)
    notices = tuple(map(_unquoted, result.notices))
    return _under_aliases(replace(result, tables=tables, findings=findings_of(audit, result), notices=notices))


def findings_of(audit: Audited, result: Result) -> tuple[Finding, ...]:
    """A result's findings, less the figures that its tables withhold."""
    withhold = audit.analyses[result.analysis].shareable_finding
    return tuple(withhold(audit, finding) for finding in shareable_findings(audit, result.findings))


def _under_aliases(result: Result) -> Result:
    if not (aliases := dict(result.aliases)):
        return result
    names = re.compile(rf"(?<![\w.])(?:{'|'.join(map(re.escape, sorted(aliases, key=len, reverse=True)))})(?!\w)")

    def renamed(cell: Any) -> Any:
        return aliases.get(cell, cell) if isinstance(cell, str) else cell

    tables = {
        name: table.assign(**{side: table[side].map(renamed) for side in _SIDES if side in table})
        for name, table in result.tables.items()
    }
    findings = tuple(
        replace(
            finding,
            group=renamed(finding.group),
            reference=renamed(finding.reference),
            claim=names.sub(lambda name: aliases[name[0]], finding.claim),
            row={key: renamed(cell) if key in _SIDES else cell for key, cell in finding.row.items()},
        )
        for finding in result.findings
    )
    return replace(result, tables=tables, findings=findings, aliases={})


def _unquoted(text: str) -> str:
    """A notice's `shareable` wording, if it has one."""
    notice = Notice.of(text)
    return Notice(notice.shareable, notice.setting, code=notice.code) if notice.shareable else notice


def _explanation(whole: Audited, shared: Audited) -> Iterator[str]:
    if any(WITHHELD in table for table in shared.tables.values()):
        yield Notice(_WITHHELD, "include_rows")
    gaps = (
        table for result in whole.results for table in result.tables.values() if "raw" in table and "scale" in table
    )
    has_few = (has_few_unmatched(whole, table) | small_stratum_share(table).notna() for table in gaps)
    if exposed_families(whole) or has_few_placed(whole) or any(marked.any() for marked in has_few):
        yield Notice(_ROUNDED, "include_rows")
