"""The `groups`, `gaps` and `screens` tables of one attribute."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...models.splits import rows_needed
from ...results.result import stacked
from ...stats.comparisons import Growth, Judged, behind, deciding_pair, extreme, highest, impact, judge, spread
from ...stats.counts import RATES, Counts, Rate
from ...stats.intervals import INCONCLUSIVE, Estimate, critical, wilson
from ...stats.screens import screens
from .options import GroupOptions

CRITERIA = {"demographic_parity": ["selection_rate"], "equal_opportunity": ["tpr"], "equalized_odds": ["tpr", "fpr"]}
_INDEPENDENT_RATES = 5  # The FNR mirrors the TPR, and the impact ratio tests what the selection rate does.


def joint_critical(groups: int, classes: int, labelled: bool, segments: int = 1) -> float:
    """The critical value for every pair of groups, class, rate and segment of an attribute at once."""
    return critical(groups * (groups - 1) // 2 * classes * segments * (_INDEPENDENT_RATES if labelled else 1))


@dataclass(frozen=True, eq=False)
class Comparison:
    """One attribute's counts, and how its groups are compared. `classes` holds those that are reported.

    `size` and `cross_fitted` are the whole table's, which may have many more rows than were counted. Groups that
    are `omitted` keep their rates, and are compared with none. With `segments`, the counts have them as their
    first axis.
    """

    attribute: str
    groups: tuple[str, ...]
    classes: dict[int, str]
    counts: Counts
    reference: int | None
    labelled: bool
    settings: GroupOptions
    size: float = np.nan
    cross_fitted: int = 0
    omitted: np.ndarray | bool = False
    segments: tuple[str, ...] = ()

    @property
    def z(self) -> float:
        return joint_critical(len(self.groups), len(self.classes), self.labelled, len(self.segments) or 1)

    def compared(self, metric: str, class_: int) -> Rate:
        return self.counts.rate(metric, class_).without(self.omitted)

    def favourable(self, class_: int) -> Rate:
        selected = self.compared("selection_rate", class_)
        return selected.complement() if self.settings.adverse else selected

    def base(self, rate: Rate) -> int:
        return highest(rate) if self.reference is None else self.reference

    def judge(self, at: Callable[[Growth], Estimate], lowest: float, highest: float) -> Judged:
        return judge(at, lowest, highest, settle=not self.segments)

    def rows_needed(self, judged: Judged) -> np.ndarray:
        return rows_needed(judged.growth, self.size, self.cross_fitted)


def group_table(of: Comparison) -> pd.DataFrame:
    """Each rate with its own 95% interval, and a verdict on its gap to the reference group or the best-off one."""
    z, settings = of.z, of.settings
    undefined = Estimate.undefined(len(of.groups))
    parts = []

    def add(class_: str, metric: str, rate: Rate, own: Estimate, gap: Estimate, judged: Judged) -> None:
        parts.append(
            ({"segment": np.array(of.segments)[:, None]} if of.segments else {})
            | {"attribute": of.attribute, "group": of.groups, "class": class_, "metric": metric}
            | {"n": rate.rows.round().astype(int), **own.columns(), **gap.columns("gap")}
            | {"verdict": judged.verdict, "rows_needed": of.rows_needed(judged), "effective_n": rate.effective}
            | ({"omitted": of.omitted} if settings.omit_small_groups else {})
            | ({} if rate.units is None else {"units": rate.units})
        )

    for class_, name in of.classes.items():
        for metric in RATES if of.labelled else RATES[:1]:
            rate = of.counts.rate(metric, class_)
            lower = metric not in ("precision", "accuracy") and settings.adverse != (metric == "fnr")
            gap = partial(behind, rate.without(of.omitted), z, of.reference, lower_is_better=lower)
            judged = of.judge(gap, -settings.gap_tolerance, settings.gap_tolerance)
            add(name, metric, rate, wilson(rate.value, rate.effective), judged.estimate, judged)
        judged = of.judge(partial(impact, of.favourable(class_), z, of.reference), settings.ratio_tolerance, np.inf)
        add(name, "impact_ratio", of.counts.rate("selection_rate", class_), judged.estimate, undefined, judged)
    return stacked(parts)


def link_table(of: Comparison) -> pd.DataFrame:
    """The correlations between the rates of groups that share units."""
    parts, names = [], np.array(of.groups)
    for class_, name in of.classes.items():
        for metric in RATES if of.labelled else RATES[:1]:
            links = np.asarray(of.counts.rate(metric, class_).links)
            first, second = np.nonzero(np.triu(links, 1))
            who = {"attribute": of.attribute, "class": name, "metric": metric}
            parts.append(who | {"group": names[first], "other": names[second], "value": links[first, second]})
    return stacked(parts)


def gap_table(of: Comparison) -> pd.DataFrame:
    """One row for each class and criterion, with the two groups that set it and those that had to be skipped."""
    return pd.DataFrame([row for class_ in of.classes for row in _gaps(of, class_)])


def _ends(groups: Sequence[str], rate: Rate, top: int, firm: tuple[int, int], gap: Estimate) -> dict[str, Any]:
    """The names and rates of the two groups that set a gap, and of the two with the `firm`est evidence."""
    others, defined = np.where(np.arange(len(groups)) == top, np.nan, rate.value), not np.isnan(gap.value)
    ends = {"lowest": int(np.nan_to_num(others, nan=2).argmin()), "highest": top}
    ends |= {"firmest_lower": firm[0], "firmest_higher": firm[1]}
    return {f"{end}_group": groups[group] if defined else None for end, group in ends.items()} | {
        f"{end}_rate": rate.value[group] if defined else np.nan for end, group in ends.items()
    }


def judged_criteria(of: Comparison, class_: int) -> dict[str, Judged]:
    """Each criterion over all groups at once."""
    z, settings = of.z, of.settings
    rates = {metric: of.compared(metric, class_) for metric in RATES[: 3 if of.labelled else 1]}
    spreads = {metric: spread(rate, z) for metric, rate in rates.items()}

    def widest(metrics: Sequence[str], growth: Growth) -> Estimate:
        parts = [spread(rates[own], z, growth) if np.ndim(growth) else spreads[own] for own in metrics]
        return extreme(Estimate(*np.stack([(one.value, one.low, one.high) for one in parts], axis=1)), np.fmax)

    found = {}
    for metric, parts in CRITERIA.items():
        if rates.keys() >= set(parts):
            judged = of.judge(partial(widest, parts), -np.inf, settings.gap_tolerance)
            is_half_measured = np.isnan([spreads[own].value for own in parts]).any(0)
            stays = is_half_measured & (judged.estimate.value <= settings.gap_tolerance)  # More such rows cannot help.
            verdict, growth = np.where(stays, INCONCLUSIVE, judged.verdict), np.where(stays, np.nan, judged.growth)
            found[metric] = Judged(judged.estimate, verdict, growth)
    rate = of.favourable(class_)
    found["impact_ratio"] = of.judge(
        lambda growth: extreme(impact(rate, z, of.reference, growth), np.fmin, axis=-1),
        settings.ratio_tolerance,
        np.inf,
    )
    return found


def _gaps(of: Comparison, class_: int) -> list[dict[str, Any]]:
    z, settings = of.z, of.settings

    def row(metric: str, judged: Judged, basis: str, rate: Rate, top: int, among: Sequence[Rate]) -> dict[str, Any]:
        as_ratio = metric == "impact_ratio"
        firm = deciding_pair(rate, z, as_ratio, of.reference if as_ratio else None)
        skipped = np.logical_or.reduce([one.rows == 0 for one in among]) & np.logical_not(of.omitted)
        return {
            "attribute": of.attribute,
            "class": of.classes[class_],
            "metric": metric,
            **judged.estimate.floats(),
            "verdict": str(judged.verdict),
            "rows_needed": float(of.rows_needed(judged)),
            "tolerance": settings.ratio_tolerance if as_ratio else settings.gap_tolerance,
            "basis": basis,
            **_ends(of.groups, rate, top, firm, judged.estimate),
            "skipped": [of.groups[group] for group in np.flatnonzero(skipped)],
        }

    rows = []
    for metric, judged in judged_criteria(of, class_).items():
        if metric == "impact_ratio":
            rate = of.favourable(class_)
            rows.append(row(metric, judged, "favourable_rate", rate, of.base(rate), [rate]))
            continue
        rates = {part: of.compared(part, class_) for part in CRITERIA[metric]}
        basis = max(rates, key=lambda part: float(np.nan_to_num(spread(rates[part], z).value, nan=-1)))
        rows.append(row(metric, judged, basis, rates[basis], highest(rates[basis]), list(rates.values())))
    return rows


def screen_table(of: Comparison) -> pd.DataFrame:
    exact = not (of.settings.has_sampling_weights or of.settings.unit)
    parts = []
    for class_, name in of.classes.items():
        rate = of.favourable(class_)
        base, ratios = of.base(rate), impact(rate, of.z, of.reference).value
        parts.append(
            {"attribute": of.attribute, "group": of.groups, "class": name, "against": of.groups[base]}
            | {"n": rate.rows.round().astype(int), "favourable_rate": rate.value, "impact_ratio": ratios}
            | screens(rate, base, ratios, exact)
        )
    return stacked(parts)
