"""Amounts and scores of a few people are withheld, in any table or finding that has one of `AMOUNT_METRICS`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...data.privacy import FEWEST_PEOPLE, round_significant, round_within
from ...results.figures import METRICS, WITHHELD, shortened
from ...results.findings import Finding
from ...results.words import opened
from ...stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, NOT_APPLICABLE
from ..base import Audited

_LINEAR = ("mean", "median", "bias", "mae")
AMOUNT_METRICS = (*_LINEAR, "calibration")
_COUNTS = ("n", "units", "effective_n", "unmatched")
_ALWAYS_SHOWN = {*_COUNTS, *(f"reference_{name}" for name in _COUNTS), "band_n", "band_reference_n"}
_ALWAYS_SHOWN |= {"share", "segments", "opposed", "class", "first_flagged"}
_OF_ALL_ROWS = ("deviation", "scale", "tolerance")
_BEYOND = "by surely more than the tolerance"
_VERDICTS = {
    FLAGGED: f"differ {_BEYOND}",
    INCONCLUSIVE: "may or may not differ by more than the tolerance",
    CLEAR: "differ by surely less than the tolerance",
}


def headcount(audit: Audited, table: pd.DataFrame) -> pd.Series:
    """For each row, the fewest people behind either of its sides. It is NaN where there is nobody."""
    names = ["n", "reference_n", "band_n", "band_reference_n"]
    if audit.outline.by_person:
        names += ["units", "reference_units"]
    counts = table.reindex(columns=names).astype(float)
    for side in ("", "reference_"):  # With nobody comparable, a raw gap is still over the others.
        if f"{side}unmatched" in table:
            counts[f"{side}n"] = counts[f"{side}n"].where(counts[f"{side}n"] > 0, table[f"{side}unmatched"])
    return counts.where(counts > 0).min(axis=1)


def cells(audit: Audited) -> pd.DataFrame:
    """The `people` behind each group's amounts, over all rows (`by` is "") and in each segment."""
    keys, parts = ["by", "segment", "attribute", "group", "metric"], []
    for table in (audit.tables[name] for name in ("amounts", "segment_groups") if name in audit.tables):
        table = table[table.metric.isin(_LINEAR)]
        parts.append(table.reindex(columns=keys).astype(object).fillna("").assign(people=headcount(audit, table)))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=[*keys, "people"])


def group_headcount(audit: Audited, table: pd.DataFrame, column: str = "group") -> pd.Series:
    """For each row, the people of its whole group who have an amount or a score."""
    known = cells(audit).query("by == '' and metric == 'mean'")
    people = dict(zip(zip(known.attribute, known.group, strict=True), known.people, strict=True))
    found = [people.get(who, np.nan) for who in zip(table.attribute, table[column], strict=True)]
    return pd.Series(found, table.index, float)


def blanked(table: pd.DataFrame, small: pd.Series, columns: list[str]) -> pd.DataFrame:
    """The table without these figures in its `small` rows, which the column `withheld` then marks."""
    if not small.any():
        return table
    marked = small | table[WITHHELD].eq(True) if WITHHELD in table else small
    return table.assign(**{name: table[name].mask(small) for name in columns}, **{WITHHELD: marked})


def beside_withheld(audit: Audited, table: pd.DataFrame) -> pd.Series:
    """Marks the rows from which, with a total that is also shown, a withheld mean could be had by subtraction."""
    small = cells(audit).loc[lambda cell: cell.people < FEWEST_PEOPLE]
    if len(audit.outline.groups) == 1:  # Nothing then gives the total of all its groups.
        small = small[small.by != ""]
    exposed = set(zip(small.by, small.attribute, strict=True))
    by = table.by.astype(object).fillna("") if "by" in table else [""] * len(table)
    return pd.Series([family in exposed for family in zip(by, table.attribute, strict=True)], table.index, bool)


def without_small_cells(audit: Audited, table: pd.DataFrame, people: pd.Series | None = None) -> pd.DataFrame:
    """Withhold every number but the counts where a side has too few `people`, and round the means beside those.

    A mean of n rows is rounded by about what one row adds to it, which is well within its interval. A gap that
    is flagged keeps its `direction`, since a reader must know who is worse off.
    """
    if "metric" not in table or not (of_amounts := table.metric.isin(AMOUNT_METRICS)).any():
        return table
    people = headcount(audit, table) if people is None else people
    figures = [name for name in table.select_dtypes(float) if name not in _ALWAYS_SHOWN]
    step = (table.high - table.low) / np.sqrt(people).clip(lower=3)
    step = step.where(table.metric.isin(_LINEAR) & (table.metric != "median") & beside_withheld(audit, table))
    rounded = {name: round_within(table[name], step) for name in figures if name not in _OF_ALL_ROWS}
    if "scaled_by" in table and (cells(audit).people < FEWEST_PEOPLE).any():
        # The spread of all rows, less that of the groups that are shown, is that of the others.
        is_rough = step.notna() | (table.scaled_by == "spread")
        rounded |= {name: table[name].mask(is_rough, round_significant(table[name], 2)) for name in _OF_ALL_ROWS}
        rounded["deviation"] = round_significant(table.deviation, 2)
    for name in {"above", "up_to"} & set(figures):  # The ends of a band of scores are rows' own.
        rounded[name] = round_significant(table[name], 3)
    for name in {"median", "reference_median"} & set(figures):
        rounded[name] = round_within(table[name], (table.high - table.low) / 3)
    small, table = of_amounts & (people < FEWEST_PEOPLE), table.assign(**rounded)
    if "verdict" in table and (told := small & (table.verdict == FLAGGED) & table.value.notna()).any():
        table["direction"] = pd.Series(np.where(table.value < 0, "lower", "higher"), table.index).where(told)
    return blanked(table, small, figures)


def shareable_findings(audit: Audited, findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    """Each keeps its verdict and its place. Its figures are as in the tables, and a withheld one is worded anew."""
    places = [place for place, one in enumerate(findings) if one.metric in AMOUNT_METRICS and one.row]
    if not places:
        return findings
    shared, rows = list(findings), pd.DataFrame([findings[place].row for place in places])
    for place, record in zip(places, without_small_cells(audit, rows).to_dict("records"), strict=True):
        one = findings[place]
        row = {name: record[name] if isinstance(value, float) else value for name, value in one.row.items()}
        size = abs(row["value"]) / (row.get("scale", 1) or 1)
        shared[place] = replace(one, row=row, size=size, harm=float(np.sign(one.harm)))
        if record.get(WITHHELD) is True:
            row |= {WITHHELD: True, "direction": record.get("direction")}
            shared[place] = _withheld(audit, replace(shared[place], row=row))
    return tuple(shared)


def _withheld(audit: Audited, finding: Finding) -> Finding:
    if finding.verdict == NOT_APPLICABLE:
        return finding
    words, settings = audit.words, audit.settings
    group = words.members(finding.attribute, str(finding.group))
    reference = words.members(finding.attribute, str(finding.reference), again=True)
    column = f"'{shortened(name)}'" if (name := settings.amount or settings.score) else "your model's score"
    where = f"{finding.within}, " if finding.within else ""
    measure = f"the {METRICS[finding.metric].lower()} of {column}"
    claim = opened(f"{where}{group} and {reference} {_VERDICTS[finding.verdict]} in {measure}.")
    if (direction := finding.row["direction"]) in ("lower", "higher") and finding.metric != "calibration":
        claim = opened(f"{where}{measure} was {direction} for {group} than for {reference}, {_BEYOND}.")
    support = f"The figures are withheld, since one of the two has fewer than {FEWEST_PEOPLE} people."
    return replace(finding, claim=claim, support=support + (" Too few to judge." if finding.too_few else ""))
