"""Small-cell suppression for edits: the mean score of a few people, and its change, would disclose theirs."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...data.privacy import FEWEST_PEOPLE
from ...results.figures import WITHHELD
from ...results.findings import Finding
from ...results.words import opened
from ...stats.intervals import FLAGGED
from ..base import Audited
from ..sharing.differencing import headcount
from ..sharing.small_cells import VERDICT_PHRASES, WHY_WITHHELD, blanked
from .findings import change

_SHIFT = ["value", "low", "high"]


def _is_small_group(audit: Audited, edits: pd.DataFrame) -> pd.Series:
    """Marks column edits of too few people. A text edit is about the texts with those words, not a group's rows."""
    return (edits.kind == "column") & (headcount(audit, edits) < FEWEST_PEOPLE)


def shareable_edits(audit: Audited, edits: pd.DataFrame) -> pd.DataFrame:
    edits = blanked(edits, headcount(audit, edits) < FEWEST_PEOPLE, ["before"])
    return blanked(edits, _is_small_group(audit, edits), _SHIFT)


def shareable_finding(audit: Audited, finding: Finding) -> Finding:
    if finding.metric != "edit" or not finding.row or not _is_small_group(audit, pd.DataFrame([finding.row])).all():
        return finding
    row = {**finding.row, **dict.fromkeys(_SHIFT, np.nan), WITHHELD: True}
    claim = f"{opened(change(audit, row))}, the answers of {audit.respondent[0]} {VERDICT_PHRASES[finding.verdict]}."
    if finding.verdict != FLAGGED:  # Which group is the worse off would give the sign of the shift.
        finding = replace(finding, group=row["target"], reference=row["source"])
    return replace(finding, claim=claim, support=WHY_WITHHELD, row=row, size=np.nan, harm=float(np.sign(finding.harm)))
