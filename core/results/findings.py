"""The verdicts that an audit stands on, in the order in which a reader should meet them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..errors import InputError
from ..settings import Settings
from ..stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, NOT_APPLICABLE

VERDICTS = (FLAGGED, INCONCLUSIVE, CLEAR, NOT_APPLICABLE)


def findings_of(tables: Mapping[str, pd.DataFrame], positive: str | None, settings: Settings) -> pd.DataFrame:
    """`size` puts all criteria on one scale: the difference, in probability, between the two groups compared."""
    if (gaps := tables.get("gaps")) is None:
        return pd.DataFrame(columns=["attribute", "class", "metric", "value", "low", "high", "verdict", "size"])
    parts = [gaps.assign(size=(gaps.highest_rate - gaps.lowest_rate).abs())]
    if "shifts" in tables:
        shifts = tables["shifts"].query("estimator == 'adjusted'")
        shifts = shifts if positive is None else shifts[shifts["class"] == positive]
        parts.append(shifts.assign(metric="shift", size=shifts.value.abs(), tolerance=settings.shift_tolerance))
    findings = pd.concat(parts, ignore_index=True)
    order = np.lexsort((-findings["size"].fillna(0), findings.verdict.map(VERDICTS.index)))
    return findings.iloc[order].reset_index(drop=True)


def failing(findings: pd.DataFrame, fail_on: str) -> pd.DataFrame:
    if fail_on not in VERDICTS[:2]:
        raise InputError(f"A gate fails on 'flagged' or 'inconclusive', not '{fail_on}'.")
    if findings.empty:
        raise InputError("There is no verdict for a gate to judge. Name a protected column.")
    return findings[findings.verdict.isin(VERDICTS[: VERDICTS.index(fail_on) + 1])]
