"""The one filter between an audit and any output that holds no rows."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import TypeVar

import pandas as pd

from ...data.privacy import FEWEST_PEOPLE
from ...errors import Notice
from ...results.figures import WITHHELD
from ...results.result import Result
from ..base import AboutRows, Audited
from .densities import density
from .small_cells import beside_withheld, cells, shareable_findings, without_small_cells

_Audit = TypeVar("_Audit", bound=Audited)
_WITHHELD = (
    f"Amounts and scores of fewer than {FEWEST_PEOPLE} people are withheld, since they are those people's own. "
    "Their counts and verdicts are not."
)
_ROUNDED = " The means beside them are rounded, so that they cannot be worked out by subtraction."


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
    if judgement := whole.judgement:
        shared.judgement = replace(judgement, opening=judgement.shareable_opening)
    return shared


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
    findings = shareable_findings(audit, result.findings)
    return replace(result, tables=tables, findings=findings, notices=tuple(map(_unquoted, result.notices)))


def _unquoted(text: str) -> str:
    notice = Notice.of(text)
    return Notice(notice.shareable, notice.setting) if notice.shareable else notice


def _explanation(whole: Audited, shared: Audited) -> Iterator[str]:
    if any(WITHHELD in table for table in shared.tables.values()):
        known: pd.DataFrame = cells(whole)
        yield Notice(_WITHHELD + (_ROUNDED if beside_withheld(whole, known).any() else ""), "include_rows")
