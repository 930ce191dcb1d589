"""The table `comparisons` for an audit of format 1 to 3, which had none, from the tables that it does have."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from ..disparity.grouping import Grouping
from ..disparity.pairwise import compare, model_name
from ..disparity.rates import GroupCounts, refusal_rate
from ..disparity.table import checks
from ..results.outline import Outline
from ..results.result import Result, appended, select
from ..stats.counts import Counts, Rate
from ..stats.intervals import Z95
from .migrations import pair_row

_PAIR_TABLES = ["amount_gaps", "score_gaps", "segment_score_gaps", "segment_contrasts", "paired_contrasts"]
_PAIR_TABLES += ["segment_paired_contrasts", "controlled", "segment_controlled", "challenger_controlled"]
_DERIVED = ["metric", "value", "low", "high", "decided_by", "too_few", "by_ratio", "withheld", "direction"]


def is_partial(result: Result, outline: Outline) -> bool:
    """Whether today's rules would judge pairs, or scales, of which an earlier audit's result has no figures."""
    is_whole = result.analysis == "scores" and all(len(groups) == 2 for groups in outline.groups.values())
    return "comparisons" not in result.tables and not is_whole and bool(result.tables.keys() & set(_PAIR_TABLES))


def with_comparisons(result: Result, settings: Any, outline: Outline, references: dict[str, str]) -> Result:
    """Rates over all rows are compared anew, in every pair. Of the rest there are only the pairs that were stored."""
    if "comparisons" in (tables := dict(result.tables)):
        return result
    names = [*_PAIR_TABLES, *(["segment_gaps"] if settings.is_continuous else [])]
    parts = [_from_pairs(tables[name], result, settings) for name in names if len(tables.get(name, ()))]
    if "groups" in tables:
        parts += _from_rates(tables, settings, outline, references)
    if "refusals" in tables:
        parts += _from_refusals(tables["refusals"], settings)
    return replace(result, tables=tables | {"comparisons": appended(parts)}) if parts else result


def with_saved_verdicts(result: Result) -> Result:
    """Each pair in `comparisons` that has a saved finding gets that finding's verdict, on all its scales."""

    def pair(row: Mapping[str, Any]) -> tuple[object, ...]:
        labels = (row.get(name) for name in ("by", "segment", "attribute", "class", "measure"))
        sides = frozenset([row.get("group"), row.get("reference")])
        return *(label if isinstance(label, str) else None for label in labels), row.get("challenger"), sides

    if not len(table := result.tables.get("comparisons", pd.DataFrame())):
        return result
    saved = {pair(finding.row): finding.verdict for finding in result.findings}
    verdicts = [saved.get(pair(row), row["verdict"]) for row in table.to_dict("records")]
    return replace(result, tables={**result.tables, "comparisons": table.assign(verdict=verdicts)})


def _from_pairs(table: pd.DataFrame, result: Result, settings: Any) -> pd.DataFrame:
    """A pair whose figures were withheld keeps its verdict."""
    pairs = pd.DataFrame(pair_row(row, result.analysis, vars(settings)) for row in table.to_dict("records"))
    pairs = pairs.drop(columns=_DERIVED, errors="ignore").rename(columns={"verdict": "stored"})
    columns = {str(name): column.to_numpy() for name, column in pairs.items()} | {"quoted": True}
    if "challenger" in result.tables:
        columns["threshold"] = result.tables["challenger"].threshold.iloc[0]
    columns["model"] = np.where(pairs.challenger, settings.challenger, model_name(settings))
    judged = checks(columns, settings)
    is_blank = judged.value.isna() & (judged.metric == judged.measure)
    return judged.assign(verdict=judged.verdict.mask(is_blank, judged.stored)).drop(columns="stored")


@dataclass(frozen=True, eq=False)
class _StoredCounts:
    """Gives the rates of one attribute from its rows in `groups` and `links`, as `Counts` would."""

    groups: pd.DataFrame
    links: pd.DataFrame | None
    classes: list[str]

    def rate(self, metric: str, class_: int) -> Rate:
        rows = select(self.groups, class_=self.classes[class_], metric=metric)
        value, n, effective = (rows[name].to_numpy(float) for name in ("value", "n", "effective_n"))
        rate = Rate(np.nan_to_num(value) * n, n, n, effective)
        if self.links is None:
            return rate
        links = select(self.links, attribute=rows.attribute.iloc[0], class_=self.classes[class_], metric=metric)
        matrix = np.zeros((len(rows), len(rows)))
        matrix[tuple(pd.Index(rows.group).get_indexer(links[side]) for side in ("group", "other"))] = links.value
        return replace(rate, units=rows.units.to_numpy(), correlations=matrix + matrix.T)


def _from_rates(
    tables: dict[str, pd.DataFrame], settings: Any, outline: Outline, references: dict[str, str]
) -> Iterator[pd.DataFrame]:
    for attribute, rows in tables["groups"].groupby("attribute", sort=False):
        groups, classes = tuple(rows.group.unique()), list(rows["class"].unique())
        counts = GroupCounts(
            attribute=attribute,
            groups=groups,
            settings=settings,
            reference=groups.index(references[attribute]) if attribute in references else None,
            omitted=rows.omitted.to_numpy()[: len(groups)] if "omitted" in rows else False,
            classes=dict(enumerate(classes)),
            counts=cast(Counts, _StoredCounts(rows, tables.get("links"), classes)),
            labelled=bool(settings.label),
            has_positive=outline.positive is not None,
            size=outline.size,
        )
        yield compare(counts, counts.estimators(), [])


def _from_refusals(table: pd.DataFrame, settings: Any) -> Iterator[pd.DataFrame]:
    """Compare the stored refusal rates. The effective sample size comes from inverting Wilson's interval."""
    for attribute, rows in table.groupby("attribute", sort=False):
        value, n, limit = rows.value.to_numpy(), rows.n.to_numpy(), np.where(rows.value < 1, rows.high, rows.low)
        rate = Rate(value * n, n, n, Z95**2 * limit * (1 - limit) / (limit - value) ** 2)
        grouping = Grouping(attribute=attribute, groups=tuple(rows.group), settings=settings)
        yield compare(grouping, [refusal_rate(rate)], [], model="your model")
