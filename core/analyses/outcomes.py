"""What each row was given, as one number, for the analyses that work on single rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.tallies import DecidedRows
from ..disparity.amounts import GroupAmounts
from ..disparity.estimator import Estimator
from ..disparity.grouping import Grouping
from ..disparity.rates import GroupCounts
from ..models.evidence import Evidence
from ..models.features import typed_columns


@dataclass(frozen=True, eq=False)
class Outcome:
    """The `values` are 1 for the class and 0 for another or, with no class, the amount. NaN is not known.

    `raw` compares the groups of the `grouping` on it as they are, at the normal quantile `z`.
    """

    values: np.ndarray
    grouping: Grouping
    raw: Estimator
    z: float


def outcomes(
    evidence: Evidence, attribute: str, by: str | None = None, decided: DecidedRows | None = None
) -> Iterator[Outcome]:
    """An `Outcome` for each class, or for the amount: the audited model's, or that of the `decided` decisions."""
    rows, settings = evidence.rows, evidence.settings
    if settings.is_continuous:
        grouping, estimators = (
            Grouping.of(rows, attribute, settings, by),
            GroupAmounts(rows, attribute, settings, by).estimators(),
        )
        yield Outcome(np.asarray(rows.score), grouping, estimators[0], grouping.critical(len(estimators)))
        return
    decided = decided or evidence.decided
    counts = GroupCounts.of_decisions(decided, attribute, settings, by)
    for class_ in counts.classes:
        values = decided.hits("selection_rate", class_)[0]
        yield Outcome(values, counts, counts.estimator("selection_rate", class_), counts.z)


def used_columns(evidence: Evidence, names: tuple[str, ...]) -> pd.DataFrame:
    """These columns for the rows in use, typed as numbers or categories."""
    return typed_columns(evidence.table, names, evidence.settings)[evidence.rows.kept].reset_index(drop=True)
