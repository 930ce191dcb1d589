"""Gaps among the rows that an analysis must leave out, for want of a segment, a control or a challenger's decision."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.rows import Rows
from ..data.tallies import DecidedRows, people_by_group
from ..data.values import Categories
from ..disparity.amounts import GroupAmounts
from ..disparity.estimator import Estimator
from ..disparity.grouping import Grouping
from ..disparity.left_out import OF_CONTROLS, OF_THE_CHALLENGER, of_segments
from ..disparity.pairwise import compare
from ..disparity.rates import GroupCounts
from ..disparity.table import pair_rows
from ..disparity.verdicts import SCALES, Columns, Row
from ..models.evidence import Evidence
from ..results.figures import shortened
from ..results.findings import LEFT_OUT, Finding
from ..results.result import Result
from ..stats.intervals import FLAGGED, NOT_APPLICABLE, Estimate, difference
from .base import Audited

_BY, _BLANK = "blank or not", "blank"
Measures = Callable[[Evidence, Rows, str, str], list[Estimator]]
"""Gives the estimators of an attribute, within the segments of a column of the rows."""


def of_outcomes(evidence: Evidence, rows: Rows, attribute: str, by: str) -> list[Estimator]:
    if evidence.settings.is_continuous:
        return GroupAmounts(rows, attribute, evidence.settings, by).estimators()
    decided = DecidedRows(rows, evidence.decided.prediction, share=rows.share)
    return GroupCounts.of_decisions(decided, attribute, evidence.settings, by).estimators()


def without_errors(evidence: Evidence, rows: Rows, attribute: str, by: str) -> list[Estimator]:
    return [each for each in of_outcomes(evidence, rows, attribute, by) if each.measure in ("selection_rate", "mean")]


def blank_gaps(
    evidence: Evidence, is_blank: np.ndarray, within: str, measures: Measures = of_outcomes
) -> dict[str, pd.DataFrame]:
    """The table `blank_gaps`: for each attribute, a gap that is flagged in these rows and surely differs in the rest.

    `within` names the comparisons that lack the rows. The table has no estimate, so it discloses no amount.
    """
    if not is_blank.any():
        return {}
    split, records = {_BY: Categories.of_marks(is_blank, ("given", _BLANK))}, []
    rows = replace(evidence.rows, segments=split)
    (_, count), _ = people_by_group(replace(rows, attributes=split), _BY)
    for attribute in rows.attributes:
        grouping = Grouping.of(rows, attribute, evidence.settings, _BY)
        if pair := next(_unlike_pairs(grouping, measures(evidence, rows, attribute, _BY)), None):
            records.append({"within": within, "blank": round(count)} | pair)
    return {"blank_gaps": pd.DataFrame(records)} if records else {}


def _unlike_pairs(grouping: Grouping, estimators: list[Estimator]) -> Iterator[dict[str, Any]]:
    checks, z = compare(grouping, estimators, []), grouping.critical(len(estimators))
    by_measure = {(estimator.measure, estimator.class_): estimator for estimator in estimators}
    is_omitted = np.broadcast_to(grouping.omitted, len(grouping.groups))
    for row in pair_rows(checks[checks.segment == _BLANK].assign(quoted=True) if len(checks) else None):
        estimator = by_measure[row["measure"], row["class"] if pd.notna(row["class"]) else None]
        cells = np.array([grouping.groups.index(row[side]) for side in ("group", "reference")])
        if row["verdict"] != FLAGGED or is_omitted[cells].any() or not estimator.cells.n[cells].all():
            continue
        if _differs(row, estimator.contrast(cells[:1], cells[1:], z)):
            yield {name: row[name] for name in ("attribute", "class", "measure", "group", "reference")}


def _differs(row: Row, rest: Columns) -> bool:
    """Whether a pair surely fares otherwise in the `rest`. A gap that is as wide there, but for a little, does not."""
    gap = Estimate.of(rest, "gap")[0]
    change = difference(Estimate.of(row, "gap"), gap)
    if abs(change.value) <= row["tolerance"] < abs(gap.value):
        return False
    ratios = [
        (Estimate.of(row, name), Estimate.of(rest, name)[0]) for name in SCALES[1:] if name in row and name in rest
    ]
    return bool(change.low * change.high > 0 or any(a.low > b.high or a.high < b.low for a, b in ratios))


def _opening(audit: Audited, within: str, people: str) -> str:
    if within == OF_CONTROLS:
        return f"Like-with-like gaps leave out {people} with a blank control"
    if within == OF_THE_CHALLENGER:
        return f"The challenger has no decision for {people}"
    if (time := audit.settings.time) and within == of_segments(time):
        return f"The periods leave out {people} with no '{shortened(time)}'"
    return f"The segments leave out {people} with no '{shortened(str(audit.settings.segment))}'"


def blank_gap_findings(audit: Audited, result: Result) -> Iterator[Finding]:
    """An intersection has a finding only where none of its columns has."""
    gaps = result.tables.get("blank_gaps", pd.DataFrame()).to_dict("records")
    told = {row["within"] for row in gaps if row["attribute"] in audit.settings.protected}
    for row in gaps:
        attribute, within = row["attribute"], row["within"]
        if within in told and attribute not in audit.settings.protected:
            continue
        between = audit.words.between(attribute, row["group"], row["reference"])
        whose = "the audited model's" if audit.settings.challenger else "the"
        claim = (
            f"{_opening(audit, within, audit.words.count(row['blank']))}, among whom {whose} "
            f"{audit.voice.gap(row['measure'], row['class'], between)} differs, and is beyond the tolerance."
        )
        yield Finding(
            attribute, None, None, LEFT_OUT, NOT_APPLICABLE, claim, audit.subject, row["blank"], within=within
        )
