"""The rates, gaps and trends of all of an audit's attributes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...data.outcomes import decide
from ...data.rows import Rows
from ...data.tallies import Decided
from ...errors import InputError, Notice, listing
from ...progress import Progress
from ...results.result import Result, gathered
from ...stats.comparisons import extreme, impact
from ...stats.intervals import Z95, difference, guarded
from ...stats.screens import ratio_range
from .hiring import is_small
from .options import GroupOptions
from .rates import Comparison, gap_table, group_table, link_table, screen_table
from .trend import tpr_tables

_SAMPLING_WEIGHTS = (
    "The weights are taken as sampling weights: intervals use the effective sample size, and Fisher's test does not "
    "apply. If each weight counts identical people, say so."
)


def comparisons(decided: Decided, settings: GroupOptions) -> list[Comparison]:
    rows = decided.rows
    classes, labelled = {class_: rows.classes[class_] for class_ in rows.reported}, rows.label is not None
    common = labelled, settings, rows.size, decided.cross_fitted
    return [
        Comparison(name, own.names, classes, decided.counts[name], rows.references.get(name), *common, omitted)
        for name, own in rows.attributes.items()
        for omitted in [settings.omit_small_groups and _small(decided, name)]
    ]


def within(of: Comparison, decided: Decided, by: str) -> Comparison:
    """The same groups, in each segment. One that is left out for being small is compared where it is not."""
    counts = decided.counts_within(of.attribute, by)
    omitted = of.omitted is not False and of.omitted & is_small(counts.rate("selection_rate", 0).rows, 0)
    return replace(of, counts=counts, omitted=omitted, segments=decided.rows.segments[by].names)


def _small(decided: Decided, attribute: str) -> np.ndarray:
    """A reference that the user chose stays, however small."""
    small = is_small(decided.counts[attribute].rate("selection_rate", 0).rows, decided.unknown(attribute)[0].sum())
    return np.asarray(small & (np.arange(len(small)) != decided.rows.references.get(attribute)))


def disparities(decided: Decided, settings: GroupOptions, progress: Progress) -> Result:
    parts, notices = [], []
    for done, of in enumerate(comparisons(decided, settings)):
        progress("Comparing groups", done / len(decided.counts))
        gaps = gap_table(of)
        parts.append({"groups": group_table(of), "gaps": gaps, "screens": screen_table(of), **_signed(of)})
        parts.append({"links": link_table(of)} if settings.unit else {})
        parts.append(_unknown(of, *decided.unknown(of.attribute)))
        if skipped := sorted({group for groups in gaps.skipped for group in groups}):
            notices.append(
                f"In '{of.attribute}', some rates of {listing(skipped)} have no denominator. "
                "They are undefined, and the gaps skip them."
            )
    if settings.has_sampling_weights:
        notices.append(Notice(_SAMPLING_WEIGHTS, "frequency_weights"))
    return gathered(parts, notices)


def at_threshold(
    rows: Rows, threshold: float, settings: GroupOptions, attribute: str | None = None
) -> dict[str, pd.DataFrame]:
    """Just `groups` and `gaps`, of one attribute or of all."""
    rows = rows if attribute is None else replace(rows, attributes={attribute: rows.attributes[attribute]})
    if rows.score is None or rows.positive is None or len(rows.classes) != 2:
        raise InputError("Trying a threshold takes a score column and an outcome with two classes.")
    compared = comparisons(Decided(rows, decide(rows.score, threshold, rows.high_class)), settings)
    makers = {"groups": group_table, "gaps": gap_table} | ({"links": link_table} if settings.unit else {})
    return dict(gathered({name: make(of) for name, make in makers.items()} for of in compared).tables)


def trends(decided: Decided, seed: int) -> Result:
    rows = decided.rows
    return gathered(
        tpr_tables(name, own.names, rows.classes, decided.counts[name], seed) for name, own in rows.attributes.items()
    )


def _unknown(of: Comparison, people: np.ndarray, weight: np.ndarray) -> dict[str, pd.DataFrame]:
    """What the rows of unknown group could change, from their number and weight under each decision."""
    records = []
    for class_, name in of.classes.items() if people.any() else ():
        rate, favoured = of.favourable(class_), (np.arange(len(people)) == class_) != of.settings.adverse
        low, high = ratio_range(rate, weight[favoured].sum(), weight[~favoured].sum(), of.reference)
        value = float(extreme(impact(rate, Z95, of.reference), np.fmin).value)
        records.append(
            {"attribute": of.attribute, "class": name, "n": round(people.sum())}
            | {"favoured": round(people[favoured].sum()), "value": value, "low": low, "high": high}
        )
    return {"unknown": pd.DataFrame(records)} if records else {}


def _signed(of: Comparison) -> dict[str, pd.DataFrame]:
    """For two groups, the first minus the second, as Gunluk and Vaidhya plot them. These get no verdict."""
    if len(of.groups) != 2:
        return {}
    records = []
    for class_, name in of.classes.items():
        signed = {}
        for metric in ("selection_rate", "tpr", "fpr"):
            rate = of.counts.rate(metric, class_)
            limits = guarded(rate.value, rate.effective, Z95)
            signed[metric] = difference(limits[0], limits[1], rate.link(np.array(0), np.array(1)))
        tpr, fpr = signed["tpr"], signed["fpr"]
        mean = (tpr.value + fpr.value) / 2
        below = np.hypot(tpr.value - tpr.low, fpr.value - fpr.low) / 2
        above = np.hypot(tpr.high - tpr.value, fpr.high - fpr.value) / 2
        figures = {"signed_demographic_parity": tuple(signed["selection_rate"].columns().values())}
        if of.labelled:
            figures["signed_equalized_odds"] = (mean, mean - below, mean + above)
        records += [
            {"attribute": of.attribute, "class": name, "metric": metric, "group": of.groups[0], "minus": of.groups[1]}
            | {"value": float(value), "low": float(low), "high": float(high)}
            for metric, (value, low, high) in figures.items()
        ]
    return {"signed_gaps": pd.DataFrame(records)}
