"""The tables `groups` and `gaps`: each group's rates, and the usual criteria over all groups at once.

Their limits are the extremes of the pairs' limits in `comparisons`, found without forming every pair.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..models.splits import rows_needed
from ..results.result import stacked
from ..stats.comparisons import Growth, Judged, behind, deciding_pair, extreme, highest, impact, judge, spread
from ..stats.counts import RATES, Rate
from ..stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, NOT_APPLICABLE, Estimate, wilson
from .lists import over_pairs
from .rates import GroupCounts
from .verdicts import min_units

CRITERIA = {"demographic_parity": ["selection_rate"], "equal_opportunity": ["tpr"], "equalized_odds": ["tpr", "fpr"]}


def omitted_cells(grouped: GroupCounts) -> np.ndarray | bool:
    return grouped.left_out(grouped.rate("selection_rate", 0).rows) if grouped.by else grouped.omitted


def compared_rate(grouped: GroupCounts, measure: str, class_: int) -> Rate:
    return grouped.rate(measure, class_).without(omitted_cells(grouped))


def favourable_rate(grouped: GroupCounts, class_: int) -> Rate:
    selected = compared_rate(grouped, "selection_rate", class_)
    return selected.complement() if grouped.settings.adverse else selected


def _unsegmented(grouped: GroupCounts, by_segment: Any) -> Any:
    return by_segment if grouped.segments else by_segment[0]


def _are_compared(grouped: GroupCounts) -> np.ndarray:
    """By segment, group and rival."""
    is_present = compared_rate(grouped, "selection_rate", 0).rows.reshape(grouped.shape) > 0
    return np.asarray(is_present[:, :, None] & is_present[:, None] & ~np.eye(len(grouped.groups), dtype=bool))


def _listed_pairs(grouped: GroupCounts, measure: str, class_: int, scale: str) -> Estimate:
    """A scale of each group against each rival, within the lists that they share."""
    contrast = grouped.estimator("tpr" if measure == "fnr" else measure, class_).contrast
    pairs = over_pairs(lambda first, second: contrast(first, second, grouped.z), scale, grouped.shape)
    parts = (-pairs.value, -pairs.high, -pairs.low) if measure == "fnr" else (pairs.value, pairs.low, pairs.high)
    return Estimate(*(_unsegmented(grouped, np.where(_are_compared(grouped), part, np.nan)) for part in parts))


def _in_lists(
    grouped: GroupCounts, measure: str, class_: int, scale: str, reference: int | None, pick: np.ufunc, _: Growth = 1
) -> Estimate:
    """As `behind` or `impact`: each group against the reference or, with none, against the rival of `pick`."""
    pairs, same = _listed_pairs(grouped, measure, class_, scale), float(scale == "ratio")
    worst = extreme(pairs, pick, axis=-1)
    if reference is None:
        return Estimate(*(np.where(np.isnan(part), part, pick(part, same)) for part in worst.columns().values()))
    is_reference = (np.arange(len(grouped.groups)) == reference) & ~np.isnan(worst.value)
    return Estimate(*(np.where(is_reference, same, part[..., reference]) for part in pairs.columns().values()))


def _spread(grouped: GroupCounts, measure: str, class_: int, growth: Growth = 1) -> Estimate:
    if not grouped.lists:
        return spread(compared_rate(grouped, measure, class_), grouped.z, growth)
    return extreme(_in_lists(grouped, measure, class_, "gap", None, np.fmax), np.fmax, axis=-1)


def _impact(grouped: GroupCounts, class_: int, reference: int | None, growth: Growth = 1) -> Estimate:
    if grouped.lists:
        return _in_lists(grouped, "selection_rate", class_, "ratio", reference, np.fmin)
    return impact(favourable_rate(grouped, class_), grouped.z, reference, growth)


def _judged(
    grouped: GroupCounts, class_: int, rate: Rate, at: Callable[[Growth], Estimate], *tolerated: float
) -> Judged:
    """`judge`, overruled where all got one decision or there is a doubt. `at` estimates each group, or all at once."""
    settles = grouped.can_grow and not (grouped.segments or grouped.lists or grouped.unanchored)
    judged = judge(at, tolerated[0], tolerated[1], settle=settles)
    is_void, is_doubted = grouped.sole_decision(class_).astype(bool), np.array(False)
    if rate.units is not None:
        is_doubted = (rate.rows > 0) & (rate.units < min_units(grouped.settings))
    if judged.verdict.ndim == rate.rows.ndim:
        is_void = is_void[..., None]
    elif rate.units is not None:
        is_doubted = np.asarray(is_doubted.any(-1))
    if grouped.lists:
        lists = grouped.shared("selection_rate", class_).lists
        is_doubted = _unsegmented(grouped, (lists < min_units(grouped.settings)) & _are_compared(grouped)).any(-1)
        is_doubted = is_doubted if judged.verdict.ndim == rate.rows.ndim else is_doubted.any(-1)
    if rival := grouped.rival:
        criteria = judged_criteria(rival, class_).values()
        is_flagged = np.logical_or.reduce([criterion.verdict == FLAGGED for criterion in criteria])
        is_doubted = is_doubted | (is_flagged[..., None] if judged.verdict.ndim == rate.rows.ndim else is_flagged)
    verdict = np.where((is_doubted | grouped.unanchored) & (judged.verdict == CLEAR), INCONCLUSIVE, judged.verdict)
    return Judged(judged.estimate, np.where(is_void, NOT_APPLICABLE, verdict), np.where(is_void, np.nan, judged.growth))


def group_table(*attributes: GroupCounts) -> pd.DataFrame:
    """Each rate with its own 95% interval, and a verdict on its gap to the reference group or the best-off one."""
    return stacked([block for grouped in attributes for block in _group_blocks(grouped)])


def _group_blocks(grouped: GroupCounts) -> Iterator[dict[str, Any]]:
    z, settings, omitted = grouped.z, grouped.settings, omitted_cells(grouped)
    keys: dict[str, Any] = {"segment": np.array(grouped.segments)[:, None]} if grouped.segments else {}
    keys |= {"attribute": grouped.attribute, "group": np.array(grouped.groups)}

    def block(metric: str, rate: Rate, estimate: Estimate, gap: Estimate, judged: Judged) -> dict[str, Any]:
        needed = rows_needed(judged.growth, grouped.size, grouped.cross_fitted)
        return (
            {"metric": metric, "n": rate.rows.round().astype(int), **estimate.columns(), **gap.columns("gap")}
            | {"verdict": judged.verdict, "rows_needed": needed, "effective_n": rate.effective}
            | ({"omitted": omitted} if settings.omit_small_groups else {})
            | ({"units": rate.units} if settings.unit and rate.units is not None else {})
        )

    for class_, name in grouped.classes.items():
        keys["class"] = name
        for metric in RATES if grouped.labelled else RATES[:1]:
            rate = grouped.rate(metric, class_)
            lower = metric not in ("precision", "accuracy") and settings.adverse != (metric == "fnr")
            gap = partial(behind, rate.without(omitted), z, grouped.reference, lower_is_better=lower)
            if grouped.lists:
                pick = np.fmax if lower else np.fmin
                gap = partial(_in_lists, grouped, metric, class_, "gap", grouped.reference, pick)
            judged = _judged(grouped, class_, rate, gap, -settings.gap_tolerance, settings.gap_tolerance)
            yield keys | block(metric, rate, wilson(rate.value, rate.effective), judged.estimate, judged)
        rate, selected = favourable_rate(grouped, class_), grouped.rate("selection_rate", class_)
        ratios = partial(_impact, grouped, class_, grouped.reference)
        judged = _judged(grouped, class_, rate, ratios, settings.ratio_tolerance, np.inf)
        yield keys | block("impact_ratio", selected, judged.estimate, Estimate.undefined(), judged)


def link_table(grouped: GroupCounts) -> pd.DataFrame:
    """The correlations between the rates of groups that share units."""
    parts, names = [], np.array(grouped.groups)
    for class_, name in grouped.classes.items():
        for metric in RATES if grouped.labelled else RATES[:1]:
            matrix = np.asarray(grouped.rate(metric, class_).correlations)
            first, second = np.nonzero(np.triu(matrix, 1))
            keys = {"attribute": grouped.attribute, "class": name, "metric": metric}
            parts.append(keys | {"group": names[first], "other": names[second], "value": matrix[first, second]})
    return stacked(parts)


def gap_table(*attributes: GroupCounts) -> pd.DataFrame:
    """One row for each class and criterion, with the two groups that set it and those that had to be skipped."""
    return pd.DataFrame([row for grouped in attributes for class_ in grouped.classes for row in _gaps(grouped, class_)])


def _ends(groups: Sequence[str], rate: Rate, top: int, strongest: tuple[int, int], gap: Estimate) -> dict[str, Any]:
    """The names and rates of the two groups that set a gap, and of the pair with the `strongest` evidence."""
    others, defined = np.where(np.arange(len(groups)) == top, np.nan, rate.value), not np.isnan(gap.value)
    ends = {"lowest": int(np.nan_to_num(others, nan=2).argmin()), "highest": top}
    ends |= {"firmest_lower": strongest[0], "firmest_higher": strongest[1]}
    names = {f"{end}_group": groups[group] if defined else None for end, group in ends.items()}
    return names | {f"{end}_rate": rate.value[group] if defined else np.nan for end, group in ends.items()}


def _listed_ends(grouped: GroupCounts, measure: str, class_: int, as_ratio: bool) -> dict[str, Any]:
    """As `_ends`, with the two groups' rates in the lists that they share."""
    pairs, rates = (
        _listed_pairs(grouped, measure, class_, "ratio" if as_ratio else "gap"),
        grouped.shared(measure, class_).value[0],
    )
    rates, ends = np.clip(1 - rates if as_ratio and grouped.settings.adverse else rates, 0, 1), dict[str, Any]()
    for names, figures in {("lowest", "highest"): pairs.value, ("firmest_lower", "firmest_higher"): pairs.high}.items():
        pair = np.unravel_index(np.nan_to_num(figures, nan=np.inf).argmin(), figures.shape)
        for name, (group, rival) in zip(names, (pair, pair[::-1]), strict=True):
            ends |= {f"{name}_group": grouped.groups[group], f"{name}_rate": rates[group, rival]}
    return ends


def judged_criteria(grouped: GroupCounts, class_: int) -> dict[str, Judged]:
    """Each criterion over all groups at once."""
    settings = grouped.settings
    rates = {metric: compared_rate(grouped, metric, class_) for metric in RATES[: 3 if grouped.labelled else 1]}
    spreads = {metric: _spread(grouped, metric, class_) for metric in rates}

    def widest(metrics: Sequence[str], growth: Growth) -> Estimate:
        parts = [_spread(grouped, name, class_, growth) if np.ndim(growth) else spreads[name] for name in metrics]
        return extreme(Estimate(*np.stack([(part.value, part.low, part.high) for part in parts], axis=1)), np.fmax)

    criteria = {}
    for metric, parts in CRITERIA.items():
        if rates.keys() >= set(parts):
            judged = _judged(grouped, class_, rates[parts[0]], partial(widest, parts), -np.inf, settings.gap_tolerance)
            is_half_measured = np.isnan([spreads[name].value for name in parts]).any(0)
            stays = is_half_measured & (judged.estimate.value <= settings.gap_tolerance)  # More such rows cannot help.
            stays &= judged.verdict != NOT_APPLICABLE
            verdict, growth = np.where(stays, INCONCLUSIVE, judged.verdict), np.where(stays, np.nan, judged.growth)
            criteria[metric] = Judged(judged.estimate, verdict, growth)
    rate = favourable_rate(grouped, class_)

    def lowest_ratio(growth: Growth) -> Estimate:
        return extreme(_impact(grouped, class_, None, growth), np.fmin, axis=-1)

    criteria["impact_ratio"] = _judged(grouped, class_, rate, lowest_ratio, settings.ratio_tolerance, np.inf)
    return criteria


def _gaps(grouped: GroupCounts, class_: int) -> list[dict[str, Any]]:
    z, settings = grouped.z, grouped.settings

    def row(metric: str, judged: Judged, basis: str, rate: Rate, top: int, among: Sequence[Rate]) -> dict[str, Any]:
        as_ratio = metric == "impact_ratio"
        if grouped.lists and not np.isnan(judged.estimate.value):
            ends = _listed_ends(grouped, "selection_rate" if as_ratio else basis, class_, as_ratio)
        else:
            ends = _ends(grouped.groups, rate, top, deciding_pair(rate, z, as_ratio), judged.estimate)
        skipped = np.logical_or.reduce([part.rows == 0 for part in among]) & np.logical_not(grouped.omitted)
        return {
            "attribute": grouped.attribute,
            "class": grouped.classes[class_],
            "metric": metric,
            **judged.estimate.floats(),
            "verdict": str(judged.verdict),
            "rows_needed": float(rows_needed(judged.growth, grouped.size, grouped.cross_fitted)),
            "tolerance": settings.ratio_tolerance if as_ratio else settings.gap_tolerance,
            "basis": basis,
            **ends,
            "skipped": [grouped.groups[group] for group in np.flatnonzero(skipped)],
        }

    rows, criteria = [], judged_criteria(grouped, class_)
    for metric, judged in criteria.items():
        if metric == "impact_ratio":
            rate = favourable_rate(grouped, class_)
            rows.append(row(metric, judged, "favourable_rate", rate, highest(rate), [rate]))
            continue
        rates = {part: compared_rate(grouped, part, class_) for part in CRITERIA[metric]}
        basis = CRITERIA[metric][0]
        if len(rates) > 1 and judged.estimate.value > np.fmax(criteria["equal_opportunity"].estimate.value, -1):
            basis = "fpr"  # Equalized odds rests on false positives only where their spread is the wider.
        rows.append(row(metric, judged, basis, rates[basis], highest(rates[basis]), list(rates.values())))
    return rows
