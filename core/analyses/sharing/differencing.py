"""Differencing: where a total, less the parts that are shown, would reveal the amounts of a few people."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ...data.attributes import JOINER
from ...data.privacy import FEWEST_PEOPLE
from ..base import Audited

LINEAR = ("mean", "median", "bias", "mae")
PLACES = ("percentile", "mean_rank", "exposure")
_KEYS = ["by", "segment", "attribute", "group", "metric"]
Family = tuple[str, str]
"""The cells of one attribute within one column's segments or, with a `by` of "", over all rows."""
_Value = TypeVar("_Value")


def _memoised(compute: Callable[[Audited], _Value]) -> Callable[[Audited], _Value]:
    """Computed once for an audit and its results, since the filter asks for it at every table."""
    memo: WeakKeyDictionary[Audited, tuple[object, _Value]] = WeakKeyDictionary()

    @wraps(compute)
    def memoised(audit: Audited) -> _Value:
        if audit not in memo or memo[audit][0] is not audit.results:
            memo[audit] = audit.results, compute(audit)
        return memo[audit][1]

    return memoised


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


def is_few(audit: Audited, rows: pd.Series) -> pd.Series:
    """Whether so many rows, whose people were not counted, may be those of only a few."""
    outline = audit.outline
    return (rows > 0) & (rows < FEWEST_PEOPLE * (outline.used / outline.units if outline.by_person else 1))


@_memoised
def cells(audit: Audited) -> pd.DataFrame:
    """Each group's means, with their rows (`n`) and `people`, over all rows (`by` is "") and in each segment."""
    parts = []
    for table in (audit.tables[name] for name in ("amounts", "segment_groups") if name in audit.tables):
        table = table[table.metric.isin(LINEAR) & (table.metric != "median") & (table.n > 0)]
        figures = {"n": table.n, "value": table.value, "people": headcount(audit, table)}
        parts.append(table.reindex(columns=_KEYS).astype(object).fillna("").assign(**figures))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=[*_KEYS, "n", "value", "people"])


@_memoised
def exposed_families(audit: Audited) -> dict[Family, float]:
    """The families in which differencing reveals a few people, each with their summed deviation from the median.

    The few are a cell that is withheld, or the rows of a total that are in none of its parts, as a blank leaves them.
    """
    known = cells(audit)
    if known.empty or (len(audit.outline.groups) == 1 and (known.by == "").all()):
        return {}
    known = known.assign(total=known.n * (known.value - known.groupby("metric").value.transform("median")))
    pooled, within = known[known.by == ""], known[known.by != ""]
    small = known[(known.people < FEWEST_PEOPLE) & ((known.by != "") | (len(audit.outline.groups) > 1))]
    sums = pooled.groupby(["metric", "attribute"], as_index=False)[["n", "total"]].sum()
    remainders = pd.concat(
        [
            _remainders(within, pooled, ["attribute", "group", "metric"]),
            _remainders(sums.assign(by=""), sums, ["metric"]),
            *(_remainders(parts, pooled, ["column", "group", "metric"]) for parts in _crossed(audit, pooled)),
        ]
    )
    hidden = pd.concat([small, remainders[is_few(audit, remainders.n)]])
    return dict(hidden.total.astype(float).abs().fillna(0).groupby([hidden.by, hidden.attribute]).max())


def _remainders(parts: pd.DataFrame, totals: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """For each family among the `parts`, the rows and the sum that each of the totals has beyond it."""
    summed = parts.groupby(list(dict.fromkeys(["by", "attribute", *keys])), as_index=False)[["n", "total"]].sum()
    both = summed.merge(totals.assign(column=totals.attribute)[[*keys, "n", "total"]], on=keys, suffixes=("_parts", ""))
    return both.assign(n=both.n - both.n_parts, total=both.total - both.total_parts)[["by", "attribute", "n", "total"]]


def _crossed(audit: Audited, pooled: pd.DataFrame) -> list[pd.DataFrame]:
    """The intersection's cells, once for each protected `column`, under their group in that."""
    columns = audit.settings.protected
    joint = pooled[pooled.attribute == JOINER.join(columns)]
    if len(columns) < 2 or joint.empty:
        return []
    names = joint.group.str.split(JOINER)
    return [joint.assign(column=column, group=names.str[place]) for place, column in enumerate(columns)]


def exposure(audit: Audited, table: pd.DataFrame) -> pd.Series:
    """For each row, how large a sum its rounding has to hide. It is NaN outside the `exposed_families`."""
    families = exposed_families(audit)
    by = table.by.astype(object).fillna("") if "by" in table else [""] * len(table)
    return pd.Series([families.get(key, np.nan) for key in zip(by, table.attribute, strict=True)], table.index, float)


@_memoised
def has_few_placed(audit: Audited) -> bool:
    """A list's places add up to a known sum, so the others' exact means would give away those of a few."""
    if "ranks" not in audit.tables:
        return False
    ranks, pairs = (rows[rows.metric == "percentile"] for rows in (audit.ranks, audit.comparisons))
    ranked = audit.outline.used + audit.outline.excluded.get("unknown group", 0)
    counts = ranks.n, ranked - ranks.groupby("attribute").n.sum(), headcount(audit, pairs)
    return any(is_few(audit, count).any() for count in counts)


def has_few_unmatched(audit: Audited, gaps: pd.DataFrame) -> pd.Series:
    """A raw gap, less the controlled one, gives away the rows with nobody comparable, if those are few."""
    return is_few(audit, gaps.unmatched) | is_few(audit, gaps.reference_unmatched)


def small_stratum_share(gaps: pd.DataFrame) -> pd.Series:
    """The share of a controlled gap's people in the largest stratum that has only a few of one group, or else NaN.

    Those few weigh differently in their group's raw and standardised means, so the two together give them away.
    """
    people = gaps.reindex(columns=["small_stratum", "n", "reference_n"]).astype(float)
    return (people.small_stratum / (people.n + people.reference_n)).where(people.small_stratum > 0)
