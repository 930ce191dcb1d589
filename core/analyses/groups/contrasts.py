"""Each group against a reference, one rate at a time: the figures behind the findings.

They come from the `groups` table, so that an audit saved without its rows has them. Their intervals are among those
that `gaps` takes its limits from, so the gravest contrast of a rate has the verdict of that rate's widest gap.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ...models.splits import rows_needed
from ...results.findings import GRAVEST_FIRST
from ...results.result import select
from ...stats.comparisons import Judged, between, deciding_pair, judge, typical
from ...stats.counts import Rate
from ...stats.intervals import FLAGGED, INCONCLUSIVE
from ..against import FEW, Row
from ..base import Audited
from .options import GroupOptions
from .rates import joint_critical

RATES = ("selection_rate", "tpr", "fpr", "precision", "accuracy")


def lower_is_better(audit: Audited, metric: str) -> bool:
    return favours_lower(metric, audit.settings.adverse, audit.outline.positive is not None)


def favours_lower(metric: str, adverse: bool, has_positive: bool) -> bool:
    """For the people concerned. Where no class is the positive one, a false positive is simply an error."""
    return metric not in ("precision", "accuracy") and (adverse or (metric == "fpr" and not has_positive))


def sparing_error(audit: Audited) -> str:
    """The error rate whose errors are in people's favour."""
    return "tpr" if audit.settings.adverse else "fpr"


def compared_rows(groups: pd.DataFrame) -> pd.DataFrame:
    """A `groups` table without the groups that the user asked to leave out."""
    return groups[~groups.omitted] if "omitted" in groups else groups


def omitted_groups(audit: Audited) -> list[tuple[str, str]]:
    """The attribute and name of each of those."""
    if "omitted" not in audit.tables.get("groups", ()):
        return []
    rows = audit.groups[audit.groups.omitted]
    return list(dict.fromkeys(zip(rows.attribute, rows.group, strict=True)))


def contrasts(audit: Audited, tables: Mapping[str, pd.DataFrame]) -> Iterator[Row]:
    """`groups` has all the rows of at least one attribute and class. A rate that two groups lack gives no contrast."""
    groups = tables["groups"]
    names, value, n, effective = (groups[name].to_numpy() for name in ("group", "value", "n", "effective_n"))
    n = np.where(groups.get("omitted", False), 0, n)
    settings, chosen = audit.settings, audit.references
    classes = 1 if audit.outline.positive else len(audit.outline.classes)
    needed = partial(rows_needed, size=audit.outline.size, cross_fitted=_cross_fitted(audit))
    blocks = groups.groupby(["attribute", "class", "metric"], sort=False).indices
    for (attribute, class_, metric), everyone in blocks.items():
        if metric not in RATES or len(own := everyone[n[everyone] > 0]) < 2:
            continue
        rate, lower = Rate(value[own] * n[own], n[own], n[own], effective[own]), lower_is_better(audit, metric)
        if "links" in tables:
            links = select(tables["links"], attribute=attribute, class_=class_, metric=metric)
            rate = replace(rate, units=groups.units.to_numpy()[own], links=_matrix(links, names[own]))
        z = joint_critical(len(everyone), classes, bool(settings.label))
        given = next(iter(np.flatnonzero(names[own] == chosen.get(attribute)).tolist()), None)
        base = typical(rate, lower, FEW) if given is None else given
        checks = checks_of(metric, rate, lower, settings)
        pairs = [(group, base) for group in range(len(own)) if group != base]
        judged = judged_pairs(checks, z, pairs)
        if (extra := _graver_pair(checks, z, judged, given)) is not None:
            pairs = [*(pair for pair in pairs if set(pair) != set(extra)), extra]
            judged = judged_pairs(checks, z, pairs)
        who = {"attribute": attribute, "class": class_, "rate": metric, "base": names[own[base]]}
        for row in pair_rows(names[own], rate, lower, pairs, judged, needed):
            yield {**who, **row}


def _matrix(links: pd.DataFrame, groups: np.ndarray) -> np.ndarray:
    matrix = np.zeros((len(groups) + 1,) * 2)  # The last line and column take the groups that are not compared.
    matrix[tuple(pd.Index(groups).get_indexer(links[side]) for side in ("group", "other"))] = links.value
    return np.asarray((matrix + matrix.T)[:-1, :-1])


_Checks = dict[str, tuple[Rate, bool, float, float]]
"""By metric: the rate, whether it is compared as a ratio, and the tolerated range."""


def checks_of(metric: str, rate: Rate, lower: bool, settings: GroupOptions) -> _Checks:
    checks = {metric: (rate, False, -settings.gap_tolerance, settings.gap_tolerance)}
    if metric == "selection_rate":
        checks["impact_ratio"] = (rate.complement() if lower else rate, True, settings.ratio_tolerance, np.inf)
    return checks


def judged_pairs(checks: _Checks, z: float, pairs: list[tuple[int, int]]) -> dict[str, Judged]:
    first, second = np.array(pairs).T
    return {
        metric: judge(partial(between, rate, z, first, second, as_ratio), lowest, highest)
        for metric, (rate, as_ratio, lowest, highest) in checks.items()
    }


def _gravity(judged: dict[str, Judged]) -> int:
    return min(GRAVEST_FIRST.index(verdict) for own in judged.values() for verdict in set(own.verdict))


def _graver_pair(checks: _Checks, z: float, judged: dict[str, Judged], given: int | None) -> tuple[int, int] | None:
    """Two groups whose verdict is graver than any against the reference, so that the choice of that hides nothing."""
    for verdict in GRAVEST_FIRST[: min(_gravity(judged), 2)]:
        for metric, (rate, as_ratio, *_) in checks.items():
            pair = deciding_pair(rate, z, as_ratio, given if as_ratio else None, firm=verdict == FLAGGED)
            if judged_pairs({metric: checks[metric]}, z, [pair])[metric].verdict[0] == verdict:
                return pair
    return None


def pair_rows(
    names: np.ndarray,
    rate: Rate,
    lower: bool,
    pairs: list[tuple[int, int]],
    judged: dict[str, Judged],
    needed: Callable[[np.ndarray], np.ndarray],
) -> Iterator[Row]:
    """`value` is the gap, the group minus the reference, or the impact ratio where that has the graver verdict."""
    figures = {
        metric: list(zip(*(part.tolist() for part in own.estimate.columns().values()), strict=True))
        for metric, own in judged.items()
    }
    settled = {metric: needed(own.growth).tolist() for metric, own in judged.items()}
    values, sizes, effective = rate.value.tolist(), rate.rows.round().astype(int).tolist(), rate.effective.tolist()
    for place, (group, reference) in enumerate(pairs):
        verdicts = {metric: str(own.verdict[place]) for metric, own in judged.items()}
        metric = min(verdicts, key=lambda own: GRAVEST_FIRST.index(verdicts[own]))
        gap, low, high = next(iter(figures.values()))[place]
        small, ahead = min(effective[group], effective[reference]) < FEW, gap != 0 and (gap < 0) == lower
        unsettled = [settled[own][place] for own in verdicts if verdicts[own] == INCONCLUSIVE]
        row = {"group": names[group], "reference": names[reference], "metric": metric, "verdict": verdicts[metric]}
        row |= zip(("value", "low", "high"), figures[metric][place], strict=True)
        row |= zip(("gap", "gap_low", "gap_high"), (gap, low, high), strict=True)
        ratio = figures["impact_ratio"][place] if "impact_ratio" in figures else (np.nan,) * 3
        row |= zip(("ratio", "ratio_low", "ratio_high"), ratio, strict=True)
        if rate.units is not None:
            row |= {"units": int(rate.units[group]), "reference_units": int(rate.units[reference])}
        yield row | {
            "group_rate": values[group],
            "n": sizes[group],
            "effective_n": effective[group],
            "reference_effective_n": effective[reference],
            "reference_rate": values[reference],
            "reference_n": sizes[reference],
            "ahead": ahead,
            "too_few": small and verdicts[metric] == INCONCLUSIVE and low <= 0 <= high,
            "rows_needed": np.max(unsettled) if verdicts[metric] == INCONCLUSIVE else np.nan,
        }


def _cross_fitted(audit: Audited) -> int:
    model = None if audit.settings.has_decisions else audit.model.iloc[0]
    return int(model.reported) if model is not None and model.kind != "own" and model.folds > 1 else 0
