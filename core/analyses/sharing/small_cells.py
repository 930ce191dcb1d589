"""Amounts and scores of a few people are withheld, in any table or finding that has one of `AMOUNT_METRICS`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...data.privacy import FEWEST_PEOPLE, round_level, round_significant, round_within
from ...disparity.verdicts import TINY
from ...results.figures import METRICS, WITHHELD
from ...results.findings import Finding
from ...results.words import opened
from ...stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, NOT_APPLICABLE
from ..base import Audited
from .differencing import (
    LINEAR,
    PLACES,
    cells,
    exposed_families,
    exposure,
    has_few_placed,
    has_few_unmatched,
    headcount,
    small_stratum_share,
)

AMOUNT_METRICS = (*LINEAR, "calibration", "calibration_ratio", *PLACES)
_COUNTS = ("n", "units", "effective_n", "unmatched", "unmatched_share")
_ALWAYS_SHOWN = {*_COUNTS, *(f"reference_{name}" for name in _COUNTS), "band_n", "band_reference_n"}
_ALWAYS_SHOWN |= {"share", "segments", "opposed", "class", "first_flagged", "threshold", "small_stratum", "lists"}
_OF_ALL_ROWS = ("deviation", "scale", "tolerance")
_BEYOND = "by surely more than the tolerance"
VERDICT_PHRASES = {
    FLAGGED: f"differ {_BEYOND}",
    INCONCLUSIVE: "may or may not differ by more than the tolerance",
    CLEAR: "differ by surely less than the tolerance",
}
WHY_WITHHELD = f"The figures are withheld, since fewer than {FEWEST_PEOPLE} people are behind them."


def group_headcount(audit: Audited, table: pd.DataFrame) -> pd.Series:
    """For each row, the people of its whole group who have an amount or a score."""
    known = cells(audit).query("by == '' and metric == 'mean'")
    people = dict(zip(zip(known.attribute, known.group, strict=True), known.people, strict=True))
    counts = [people.get(who, np.nan) for who in zip(table.attribute, table.group, strict=True)]
    return pd.Series(counts, table.index, float)


def blanked(table: pd.DataFrame, small: pd.Series, columns: list[str]) -> pd.DataFrame:
    """The table without these figures in its `small` rows, which the column `withheld` then marks."""
    if not small.any():
        return table
    marked = small | table[WITHHELD].eq(True) if WITHHELD in table else small
    return table.assign(**{name: table[name].mask(small) for name in columns}, **{WITHHELD: marked})


def small_stratum_step(gaps: pd.DataFrame) -> pd.Series:
    """How coarsely to round each controlled gap, to hide the few in its small strata. It is NaN where it has none."""
    width, share = gaps.high - gaps.low, small_stratum_share(gaps)
    deviation = gaps.reindex(columns=["deviation"]).deviation.astype(float).fillna(0)
    return np.maximum(share * deviation, width / np.sqrt(gaps[["n", "reference_n"]].min(axis=1)))


def _sampling_step(table: pd.DataFrame, people: pd.Series) -> pd.Series:
    """About what one row adds to a mean. A tiny group's wide interval still leaves each mean two significant digits."""
    step = (table.high - table.low) / np.sqrt(people)
    means = table.reindex(columns=["group_value", "reference_value"] if "reference" in table else ["value"]).astype(
        float
    )
    return np.fmin(step, np.maximum(means.abs().min(axis=1) / 10, step / 100).where(table.metric != "bias"))


def without_small_cells(audit: Audited, table: pd.DataFrame, people: pd.Series | None = None) -> pd.DataFrame:
    """Withhold every number but the counts where a side has too few `people`, and round the means beside those.

    A mean of n rows is rounded by about what the hidden rows add to it, and never more than its interval supports.
    A gap that is flagged keeps its `direction`, since a reader must know who is worse off.
    """
    if "metric" not in table or not (of_amounts := table.metric.isin(AMOUNT_METRICS)).any():
        return table
    people = headcount(audit, table) if people is None else people
    figures = [name for name in table.select_dtypes(float) if name not in _ALWAYS_SHOWN]
    width, in_family = table.high - table.low, exposure(audit, table)
    hidden = in_family.mask(has_few_unmatched(audit, table), in_family.fillna(0)) if "raw" in table else in_family
    step = np.minimum(np.maximum(_sampling_step(table, people), hidden / people), width / 3)
    step = step.where(table.metric.isin(LINEAR) & (table.metric != "median"))
    step = step.mask(table.metric.isin(PLACES) & has_few_placed(audit), width / 3)
    fitted_step = np.fmax(step, np.minimum(small_stratum_step(table), width / 3)) if "raw" in table else step
    rounded = {name: round_within(table[name], fitted_step) for name in figures if name not in _OF_ALL_ROWS}
    if "raw" in table:  # It is the gap between two means, and as exact as they are.
        raw_step = step.where(in_family.notna())
        rounded |= {name: round_within(table[name], raw_step) for name in ("raw", "raw_low", "raw_high")}
    if "scaled_by" in table and (is_signed := table.scaled_by == "mean size").any():
        # Less the mean, it gives the sum of the amounts below 0, which may be one person's.
        table = table.assign(
            **{name: table[name].mask(is_signed, round_significant(table[name], 2)) for name in _OF_ALL_ROWS}
        )
    if "scaled_by" in table and ((cells(audit).people < FEWEST_PEOPLE).any() or exposed_families(audit)):
        # The spread of all rows, less that of the groups that are shown, is that of the others.
        is_rough = step.notna() | (table.scaled_by == "spread")
        rounded |= {name: table[name].mask(is_rough, round_significant(table[name], 2)) for name in _OF_ALL_ROWS}
        rounded["deviation"] = round_significant(table.deviation, 2)
    for name in {"above", "up_to"} & set(figures):  # The ends of a band of scores are rows' own.
        rounded[name] = round_significant(table[name], 3)
    for name in {"median", "reference_median"} & set(figures):
        rounded[name] = round_level(table[name], width / 3)
    small, table = of_amounts & (people < FEWEST_PEOPLE), table.assign(**rounded)
    if "reference" in table and (is_median := table.metric == "median").any():
        table = table.assign(
            **{name: table[name].mask(is_median, _rounded_medians(table, name, people)) for name in figures}
        )
    if "verdict" in table and (has_direction := small & (table.verdict == FLAGGED) & table.value.notna()).any():
        table["direction"] = pd.Series(np.where(table.value < 0, "lower", "higher"), table.index).where(has_direction)
    return blanked(table, small, figures)


def _rounded_medians(pairs: pd.DataFrame, name: str, people: pd.Series) -> np.ndarray:
    """A median and its limits are rows' own values. Those of small groups are rounded as their sentences are."""
    width, is_limit = pairs.high - pairs.low, name.endswith(("low", "high"))
    rounding = round_level if name in ("group_value", "reference_value") else round_within
    rough = np.where(width.isna(), round_significant(pairs[name], 2), rounding(pairs[name], width / 3))
    is_exact = pairs.reindex(columns=["segment"]).segment.isna() & (not is_limit)  # As `amounts` has it.
    return np.select([people < TINY, is_exact], [rough, pairs[name]], round_within(pairs[name], width / 30))


def shareable_findings(audit: Audited, findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    """Each keeps its verdict and its place. Its figures are as in the tables, and a withheld one is worded anew."""
    positions = [
        position for position, finding in enumerate(findings) if finding.metric in AMOUNT_METRICS and finding.row
    ]
    if not positions:
        return findings
    shared, rows = list(findings), pd.DataFrame([findings[position].row for position in positions])
    for position, record in zip(positions, without_small_cells(audit, rows).to_dict("records"), strict=True):
        finding = findings[position]
        row = {name: record[name] if isinstance(value, float) else value for name, value in finding.row.items()}
        size = abs(row["value"]) / (row.get("scale", 1) or 1)
        shared[position] = replace(finding, row=row, size=size, harm=float(np.sign(finding.harm)))
        if record.get(WITHHELD) is True:
            row |= {WITHHELD: True, "direction": record.get("direction")}
            shared[position] = _withheld(audit, replace(shared[position], row=row))
    return tuple(shared)


def _withheld(audit: Audited, finding: Finding) -> Finding:
    if finding.verdict == NOT_APPLICABLE:
        return finding
    words = audit.words
    group = words.members(finding.attribute, str(finding.group))
    reference = words.members(finding.attribute, str(finding.reference), again=True)
    where = f"{finding.within}, " if finding.within else ""
    measure = f"the {METRICS[finding.metric].lower()} of {words.amount}"
    measure = "the mean position" if finding.metric == "percentile" else measure
    claim = opened(f"{where}{group} and {reference} {VERDICT_PHRASES[finding.verdict]} in {measure}.")
    if (direction := finding.row["direction"]) in ("lower", "higher") and finding.metric != "calibration":
        claim = opened(f"{where}{measure} was {direction} for {group} than for {reference}, {_BEYOND}.")
    return replace(finding, claim=claim, support=WHY_WITHHELD + (" Too few to judge." if finding.too_few else ""))
