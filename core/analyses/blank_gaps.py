"""Gaps among the rows that an analysis must leave out, for want of a segment, a control or a challenger's decision."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.tallies import DecidedRows, people_by_group
from ..data.values import Categories
from ..disparity.amounts import GroupAmounts
from ..disparity.estimator import Estimator
from ..disparity.grouping import Grouping
from ..disparity.pairwise import compare
from ..disparity.rates import GroupCounts
from ..disparity.table import pair_rows
from ..models.evidence import Evidence
from ..results.findings import LEFT_OUT, Finding
from ..results.result import Result, select
from ..stats.intervals import FLAGGED, NOT_APPLICABLE, Estimate, difference
from .base import Audited

_BY, _BLANK = "blank or not", "blank"


def blank_gaps(evidence: Evidence, is_blank: np.ndarray, within: str, errors: bool = True) -> dict[str, pd.DataFrame]:
    """The table `blank_gaps`: for each attribute, a gap that is flagged in these rows and surely differs in the rest.

    `within` names the comparisons that lack the rows. The table has no estimate, so it discloses no amount.
    """
    if not is_blank.any():
        return {}
    settings, split, records = evidence.settings, {_BY: Categories.of_marks(is_blank, ("given", _BLANK))}, []
    rows = replace(evidence.rows, segments=split)
    (_, count), _ = people_by_group(replace(rows, attributes=split), _BY)
    for attribute in rows.attributes:
        if settings.is_continuous:
            grouping = Grouping.of(rows, attribute, settings, _BY)
            estimators = GroupAmounts(rows, attribute, settings, _BY).estimators()
        else:
            counts = GroupCounts.of_decisions(DecidedRows(rows, evidence.decided.prediction), attribute, settings, _BY)
            grouping, estimators = counts, counts.estimators()
        estimators = [each for each in estimators if errors or each.measure in ("selection_rate", "mean")]
        if pair := next(_unlike_pairs(grouping, estimators), None):
            records.append({"within": within, "blank": round(count)} | pair)
    return {"blank_gaps": pd.DataFrame(records)} if records else {}


def _unlike_pairs(grouping: Grouping, estimators: list[Estimator]) -> Iterator[dict[str, Any]]:
    checks, z = compare(grouping, estimators, []), grouping.critical(len(estimators))
    by_measure = {(estimator.measure, estimator.class_): estimator for estimator in estimators}
    for row in pair_rows(checks[checks.segment == _BLANK].assign(quoted=True) if len(checks) else None):
        if row["verdict"] != FLAGGED:
            continue
        estimator = by_measure[row["measure"], row["class"] if pd.notna(row["class"]) else None]
        first, second = (np.array([grouping.groups.index(row[side])]) for side in ("group", "reference"))
        if not estimator.cells.n[np.r_[first, second]].all():
            continue
        rest = Estimate.of(estimator.contrast(first, second, z), "gap")[0]
        change = difference(Estimate.of(row, "gap"), rest)
        is_alike = abs(change.value) <= row["tolerance"] < abs(rest.value)  # The rest shows nearly the same gap.
        if change.low * change.high > 0 and not is_alike:
            yield {name: row[name] for name in ("attribute", "class", "measure", "group", "reference")}


def blank_gap_findings(audit: Audited, result: Result, within: str, opening: str) -> Iterator[Finding]:
    """`opening` says who is left out of what, with `{}` for their number. An intersection would repeat a column's."""
    gaps = result.tables.get("blank_gaps")
    rows = [] if gaps is None else select(gaps, within=within).to_dict("records")
    for row in [row for row in rows if row["attribute"] in audit.settings.protected] or rows:
        between = audit.words.between(row["attribute"], row["group"], row["reference"])
        gap = audit.voice.gap(row["measure"], row["class"], between)
        whose = "the audited model's" if audit.settings.challenger else "the"
        start = opening.replace("{}", audit.words.count(row["blank"]), 1)
        claim = f"{start}, among whom {whose} {gap} differs, and is beyond the tolerance."
        yield Finding(
            row["attribute"], None, None, LEFT_OUT, NOT_APPLICABLE, claim, audit.subject, row["blank"], within=within
        )
