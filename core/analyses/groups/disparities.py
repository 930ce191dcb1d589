"""The rates, gaps and trends of all of an audit's attributes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...data.outcomes import decide
from ...data.rows import Rows
from ...data.tallies import DecidedRows
from ...disparity.criteria import favourable_rate, gap_table, group_table, link_table
from ...disparity.left_out import largest_share
from ...disparity.options import VerdictOptions
from ...disparity.pairwise import comparison_table, judged_pairs
from ...disparity.rates import GroupCounts
from ...disparity.trend import tpr_tables
from ...errors import InputError, Notice, listing
from ...progress import Progress, silent
from ...results.result import Result, appended, gathered, stacked
from ...stats.comparisons import extreme, highest, impact
from ...stats.counts import EstimatedCounts
from ...stats.intervals import Z95, difference, divide, wilson_or_exact
from ...stats.screens import ratio_range, screens

_SAMPLING_WEIGHTS = (
    "The weights are taken as sampling weights: intervals use the effective sample size, and Fisher's test does not "
    "apply. If each weight counts identical people, say so."
)


def _judged_tables(attributes: list[GroupCounts], notices: list[str], progress: Progress) -> dict[str, pd.DataFrame]:
    """Each table is built once for all the attributes, since building a DataFrame costs more than its figures."""
    gaps, pairs, settings = gap_table(*attributes), [], attributes[0].settings
    skips = list(zip(gaps.attribute.tolist(), gaps.skipped.tolist(), strict=True))
    for done, grouped in enumerate(attributes):
        progress("Comparing groups", done / len(attributes))
        pairs.append(judged_pairs(grouped, grouped.estimators(), notices))
        if skipped := sorted({group for name, groups in skips if name == grouped.attribute for group in groups}):
            notices.append(
                f"In '{grouped.attribute}', some rates of {listing(skipped)} have no denominator. "
                "They are undefined, and the gaps skip them."
            )
    tables = {"groups": group_table(*attributes), "gaps": gaps, "comparisons": comparison_table(pairs, settings)}
    return tables | ({"links": appended(list(map(link_table, attributes)))} if settings.unit else {})


def disparities(decided: DecidedRows, settings: VerdictOptions, progress: Progress) -> Result:
    attributes, notices = [GroupCounts.of_decisions(decided, name, settings) for name in decided.counts], list[str]()
    tables = _judged_tables(attributes, notices, progress)
    tables["screens"] = stacked([block for grouped in attributes for block in _screens(grouped)])
    parts = [_signed(grouped) | _unknown(grouped, *decided.unknown(grouped.attribute)) for grouped in attributes]
    if settings.has_sampling_weights:
        notices.append(Notice(_SAMPLING_WEIGHTS, "frequency_weights"))
    return gathered([tables, *parts], notices)


def at_threshold(
    rows: Rows, threshold: float, settings: VerdictOptions, attribute: str | None = None
) -> dict[str, pd.DataFrame]:
    """Just `groups`, `gaps` and `comparisons`, of one attribute or of all."""
    rows = rows if attribute is None else replace(rows, attributes={attribute: rows.attributes[attribute]})
    if rows.ranking:
        raise InputError("A ranking is cut by its places, and not at a threshold. Audit it with another (--top).")
    if rows.score is None or rows.positive is None or len(rows.classes) != 2:
        raise InputError("Trying a threshold takes a score column and an outcome with two classes.")
    decided = DecidedRows(rows, decide(rows.score, threshold, rows.high_class))
    return _judged_tables([GroupCounts.of_decisions(decided, name, settings) for name in rows.attributes], [], silent)


def trends(decided: DecidedRows, seed: int) -> Result:
    attributes, classes, counts = decided.rows.attributes.items(), decided.rows.classes, decided.counts
    return gathered(tpr_tables(name, groups.names, classes, counts[name], seed) for name, groups in attributes)


def _screens(grouped: GroupCounts) -> Iterator[dict[str, Any]]:
    exact = not (
        grouped.settings.has_sampling_weights or grouped.settings.unit or isinstance(grouped.counts, EstimatedCounts)
    )
    for class_, name in grouped.classes.items():
        rate, reference = favourable_rate(grouped, class_), grouped.reference
        base, ratios = highest(rate) if reference is None else reference, impact(rate, grouped.z, reference).value
        yield (
            {"attribute": grouped.attribute, "group": grouped.groups, "class": name, "against": grouped.groups[base]}
            | {"n": rate.rows.round().astype(int), "favourable_rate": rate.value, "impact_ratio": ratios}
            | screens(rate, base, ratios, exact)
        )


def _unknown(
    grouped: GroupCounts, people: np.ndarray, weight: np.ndarray, squares: np.ndarray
) -> dict[str, pd.DataFrame]:
    """Worst-case bounds on the lowest impact ratio, from the count and weight of unknown-group rows by decision."""
    records = []
    for class_, name in grouped.classes.items() if people.any() else ():
        rate, favoured = (
            favourable_rate(grouped, class_),
            (np.arange(len(people)) == class_) != grouped.settings.adverse,
        )
        low, high = ratio_range(rate, weight[favoured].sum(), weight[~favoured].sum(), grouped.reference)
        value = float(extreme(impact(rate, Z95, grouped.reference), np.fmin).value)
        known = float(divide(rate.hits.sum(), rate.total.sum()))
        known_size = float(divide(rate.total.sum() ** 2, np.nansum(divide(rate.total**2, rate.effective))))
        records.append(
            {"attribute": grouped.attribute, "class": name, "n": round(people.sum())}
            | {"favoured": round(people[favoured].sum()), "value": value, "low": low, "high": high}
            | {"effective_n": weight.sum() ** 2 / squares.sum(), "known_effective_n": known_size}
            | {"favoured_share": weight[favoured].sum() / weight.sum()}
            | {"known_selection_rate": 1 - known if grouped.settings.adverse else known}
            | {"largest_share": largest_share(weight.sum(), rate.total, rate.rows)}
        )
    return {"unknown": pd.DataFrame(records)} if records else {}


def _signed(grouped: GroupCounts) -> dict[str, pd.DataFrame]:
    """For two groups, the first minus the second, as Gunluk and Vaidhya plot them. These get no verdict."""
    if len(grouped.groups) != 2 or grouped.lists:
        return {}
    records = []
    for class_, name in grouped.classes.items():
        signed = {}
        for metric in ("selection_rate", "tpr", "fpr"):
            rate = grouped.rate(metric, class_)
            limits = wilson_or_exact(rate.value, rate.effective, Z95)
            signed[metric] = difference(limits[0], limits[1], rate.correlation(np.array(0), np.array(1)))
        tpr, fpr = signed["tpr"], signed["fpr"]
        mean = (tpr.value + fpr.value) / 2
        below = np.hypot(tpr.value - tpr.low, fpr.value - fpr.low) / 2
        above = np.hypot(tpr.high - tpr.value, fpr.high - fpr.value) / 2
        figures = {"signed_demographic_parity": tuple(signed["selection_rate"].columns().values())}
        if grouped.labelled:
            figures["signed_equalized_odds"] = (mean, mean - below, mean + above)
        records += [
            {"attribute": grouped.attribute, "class": name, "metric": metric}
            | {"group": grouped.groups[0], "minus": grouped.groups[1]}
            | {"value": float(value), "low": float(low), "high": float(high)}
            for metric, (value, low, high) in figures.items()
        ]
    return {"signed_gaps": pd.DataFrame(records)}
