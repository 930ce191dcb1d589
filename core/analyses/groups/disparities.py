"""The rates, gaps and trends of all of an audit's attributes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...data.outcomes import decide
from ...data.rows import Rows
from ...data.tallies import Decided
from ...disparity.criteria import favourable_rate, gap_table, group_table, link_table
from ...disparity.options import VerdictOptions
from ...disparity.pairwise import compare
from ...disparity.rates import GroupCounts
from ...errors import InputError, Notice, listing
from ...progress import Progress
from ...results.result import Result, gathered, stacked
from ...stats.comparisons import extreme, highest, impact
from ...stats.intervals import Z95, difference, guarded
from ...stats.screens import ratio_range, screens
from .trend import tpr_tables

_SAMPLING_WEIGHTS = (
    "The weights are taken as sampling weights: intervals use the effective sample size, and Fisher's test does not "
    "apply. If each weight counts identical people, say so."
)


def _judged_tables(grouped: GroupCounts, notices: list[str]) -> dict[str, pd.DataFrame]:
    tables = {"groups": group_table(grouped), "gaps": gap_table(grouped)}
    tables["comparisons"] = compare(grouped, grouped.estimators(), notices)
    return tables | ({"links": link_table(grouped)} if grouped.settings.unit else {})


def disparities(decided: Decided, settings: VerdictOptions, progress: Progress) -> Result:
    parts, notices = [], list[str]()
    for done, attribute in enumerate(decided.counts):
        progress("Comparing groups", done / len(decided.counts))
        grouped = GroupCounts.of_decisions(decided, attribute, settings)
        tables = _judged_tables(grouped, notices)
        tables["screens"] = _screens(grouped)
        parts.append(tables | _signed(grouped) | _unknown(grouped, *decided.unknown(attribute)))
        if skipped := sorted({group for groups in tables["gaps"].skipped for group in groups}):
            notices.append(
                f"In '{grouped.attribute}', some rates of {listing(skipped)} have no denominator. "
                "They are undefined, and the gaps skip them."
            )
    if settings.has_sampling_weights:
        notices.append(Notice(_SAMPLING_WEIGHTS, "frequency_weights"))
    return gathered(parts, notices)


def at_threshold(
    rows: Rows, threshold: float, settings: VerdictOptions, attribute: str | None = None
) -> dict[str, pd.DataFrame]:
    """Just `groups`, `gaps` and `comparisons`, of one attribute or of all."""
    rows = rows if attribute is None else replace(rows, attributes={attribute: rows.attributes[attribute]})
    if rows.score is None or rows.positive is None or len(rows.classes) != 2:
        raise InputError("Trying a threshold takes a score column and an outcome with two classes.")
    decided = Decided(rows, decide(rows.score, threshold, rows.high_class))
    by_attribute = (GroupCounts.of_decisions(decided, name, settings) for name in rows.attributes)
    return dict(gathered(_judged_tables(grouped, []) for grouped in by_attribute).tables)


def trends(decided: Decided, seed: int) -> Result:
    rows = decided.rows
    return gathered(
        tpr_tables(name, groups.names, rows.classes, decided.counts[name], seed)
        for name, groups in rows.attributes.items()
    )


def _screens(grouped: GroupCounts) -> pd.DataFrame:
    exact, parts = not (grouped.settings.has_sampling_weights or grouped.settings.unit), []
    for class_, name in grouped.classes.items():
        rate = favourable_rate(grouped, class_)
        base = highest(rate) if grouped.reference is None else grouped.reference
        ratios = impact(rate, grouped.z, grouped.reference).value
        parts.append(
            {"attribute": grouped.attribute, "group": grouped.groups, "class": name, "against": grouped.groups[base]}
            | {"n": rate.rows.round().astype(int), "favourable_rate": rate.value, "impact_ratio": ratios}
            | screens(rate, base, ratios, exact)
        )
    return stacked(parts)


def _unknown(grouped: GroupCounts, people: np.ndarray, weight: np.ndarray) -> dict[str, pd.DataFrame]:
    """Worst-case bounds on the lowest impact ratio, from the count and weight of unknown-group rows by decision."""
    records = []
    for class_, name in grouped.classes.items() if people.any() else ():
        rate, favoured = (
            favourable_rate(grouped, class_),
            (np.arange(len(people)) == class_) != grouped.settings.adverse,
        )
        low, high = ratio_range(rate, weight[favoured].sum(), weight[~favoured].sum(), grouped.reference)
        value = float(extreme(impact(rate, Z95, grouped.reference), np.fmin).value)
        records.append(
            {"attribute": grouped.attribute, "class": name, "n": round(people.sum())}
            | {"favoured": round(people[favoured].sum()), "value": value, "low": low, "high": high}
        )
    return {"unknown": pd.DataFrame(records)} if records else {}


def _signed(grouped: GroupCounts) -> dict[str, pd.DataFrame]:
    """For two groups, the first minus the second, as Gunluk and Vaidhya plot them. These get no verdict."""
    if len(grouped.groups) != 2:
        return {}
    records = []
    for class_, name in grouped.classes.items():
        signed = {}
        for metric in ("selection_rate", "tpr", "fpr"):
            rate = grouped.counts.rate(metric, class_)
            limits = guarded(rate.value, rate.effective, Z95)
            signed[metric] = difference(limits[0], limits[1], rate.link(np.array(0), np.array(1)))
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
