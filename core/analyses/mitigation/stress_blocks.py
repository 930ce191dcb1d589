"""The blocks of the stress tests."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from ...results.blocks import Blocks, Detail, Listing, SideBySide, Text
from ...results.charts import METHOD_MARKS, Plot, Series
from ...results.figures import decimal, estimate, estimates, percent
from ...results.result import select
from ...results.words import opened
from ..base import Audited, Remark
from .blocks import BAND_NOTE, lambda_chart
from .names import METHODS, model_name
from .phrases import accuracy_cost, whole_points

KINDS = {"stress": "Your twins", "suffix_stress": "Suffixes"}
NOTES = {
    "stress": "Each test text is replaced by its twin. A model that ignores the group gives both the same decision.",
    "suffix_stress": (
        "A made-up group is written into each text as a suffix on 'the', 'a' and 'and', and is tied to the label by "
        "design. Swapping the suffix changes no meaning, so any decision that flips was leaning on that accident."
    ),
}
_MEASURES = {"accuracy": "Accuracy", "perturbed_accuracy": "On edited texts", "flip_rate": "Flips"}
_MEASURES |= {"probability_difference": "Change in probability", "mmd": "MMD²"}
_LEADING = ("flip_rate", "accuracy")
_MEANINGS = {
    "stress": "A flip is a decision that changes when only the group in its text is edited.",
    "suffix_stress": "A flip is a decision that changes when only a meaningless suffix in its text is swapped.",
}
_UNINFORMATIVE = (
    "On the stress test's texts the model is no more accurate than a constant guess, so its flips say little."
)
_QUESTIONS = {"suffix_stress": "Stress test", "stress": "Twins test"}
_EDITS = {"stress": "Editing a text's group", "suffix_stress": "A meaningless edit"}
_NEAR = 0.1  # A λ that leaves at most this share of the greatest fall in flips undone is as good.


def _first(stress: pd.DataFrame) -> pd.DataFrame:
    """The first seed's models, without duplicates and with the user's first, for the table."""
    first = stress[stress.seed == stress.seed.min()].assign(useless=stress.get("useless", False))
    first = first[(first["lambda"] != 0) | ~first["lambda"].duplicated()]
    return first.sort_values("method", key=lambda method: method != "yours", kind="stable")


def _curves(stress: pd.DataFrame) -> pd.DataFrame:
    """The points of the charts: each penalty and λ's means over the seeds. One is `useless` if any seed's model is."""
    means = dict.fromkeys(["accuracy", "flip_rate", "flip_rate_low", "flip_rate_high"], "mean")
    by_point = stress.assign(useless=stress.get("useless", False)).groupby(["method", "lambda"], as_index=False)
    return by_point.agg(means | {"useless": "any"}).sort_values("lambda", kind="stable")


def _share(value: float) -> str:
    return f"{whole_points(value, 1)}%"


def _remedy(start: pd.Series, curves: pd.DataFrame, actor: str) -> str:
    """What the penalty does at its best: the most accurate useful point among those with about the fewest flips.

    A fall is sure if the point's interval is wholly below that of the `start`. Sure falls are quoted before others.
    """
    before, lower = _share(start.flip_rate), curves[curves.flip_rate < start.flip_rate]
    if (lower := lower[lower.flip_rate.map(_share) != before]).empty:
        return f"{actor} does not cut the flips from {before}" if start.flip_rate else "no decision flips"
    sure = lower[lower.flip_rate_high < start.flip_rate_low]
    lower, verb = (sure, "cuts") if len(sure) else (lower, "may cut")
    fall = f"{actor} {verb} the flips from {before} to"
    if (useful := lower[~lower.useless]).empty:
        return f"{fall} {_share(lower.flip_rate.min())}, but is then not clearly better than guessing"
    fewest = useful.flip_rate.min()
    best = useful.loc[useful.accuracy[useful.flip_rate <= fewest + _NEAR * (start.flip_rate - fewest)].idxmax()]
    return f"{fall} {_share(best.flip_rate)}, and {accuracy_cost(best.accuracy - start.accuracy)}"


def headline(audit: Audited, kind: str) -> str:
    """How many of the user's model's decisions the edit flips, and what the curves across λ show."""
    rows, edit, parts = audit.tables[kind], _EDITS[kind], []
    yours, curves = select(rows, method="yours"), _curves(rows)
    for _, row in yours.iterrows():
        parts.append(f"{edit} flips {estimate(row, _share, 'flip_rate')} of the model's decisions.")
    if len(curves) and curves["lambda"].iloc[0]:  # Corrections start from the user's model.
        parts.append(opened(f"{_remedy(yours.iloc[0], curves, 'a correction')}."))
    elif len(curves):
        remedy = _remedy(curves.iloc[0], curves, "retraining")
        whose = "in a comparison model" if len(yours) or audit.settings.has_decisions else "in a model trained here"
        parts.append(opened(f"{whose}, {remedy}."))
    return " ".join(parts)


def _is_uninformative(rows: pd.DataFrame) -> bool:
    return "useless" in rows and bool(select(rows, method="yours").useless.any())


def stress_remarks(audit: Audited) -> Iterator[Remark]:
    for kind in (kind for kind in _QUESTIONS if kind in audit.tables):
        text = headline(audit, kind)
        if "yours" not in set(audit.tables[kind].method):
            text = f"{_EDITS[kind]} should flip no decision. {text}"
        yield Remark("answer", text, _QUESTIONS[kind] if "suffix_stress" in audit.tables else "Stress test")
        if _is_uninformative(audit.tables[kind]):
            yield Remark("caveat", _UNINFORMATIVE)


def _chart(rows: pd.DataFrame, measure: str) -> Plot:
    """One measure across λ, with the user's model as a dashed line."""
    chart = lambda_chart(rows.assign(collapsed=rows.get("useless", False)), measure)
    ends = [min(map(min, (series.x for series in chart.series))), max(map(max, (series.x for series in chart.series)))]
    levels = select(rows, method="yours")[measure].dropna()
    yours = [Series(METHODS["yours"], "dashes", ends, [level, level], METHOD_MARKS["yours"]) for level in levels]
    return replace(chart, series=[*chart.series, *yours])


def stress_blocks(audit: Audited, kind: str) -> Blocks:
    rows = audit.tables[kind]
    first, has_curves = _first(rows), rows["lambda"].notna().any()
    yield Text("lead", headline(audit, kind))
    yield Text("note", _UNINFORMATIVE if _is_uninformative(rows) else _MEANINGS[kind])
    if has_curves:
        yield from (SideBySide([_chart(rows, measure) for measure in _LEADING]), Text("note", BAND_NOTE))
    yield Text("note", NOTES[kind])
    shown = {"Model": [model_name(row) for _, row in first.iterrows()]}
    shown |= {title: estimates(first, decimal if name == "mmd" else percent, name) for name, title in _MEASURES.items()}
    if first.useless.any():
        shown["Note"] = ["Useless: no better than a constant" if useless else "" for useless in first.useless]
    caption = "The first seed's models, on test rows. The headline quotes the curves, which are means over the seeds."
    yield Detail([Listing("stress test", pd.DataFrame(shown), rows, caption, most=40)])
    if has_curves:
        yield Detail([SideBySide([_chart(rows, measure) for measure in _MEASURES if measure not in _LEADING])])


def stress_section(audit: Audited, include_rows: bool) -> Blocks:
    for kind in (kind for kind in KINDS if kind in audit.tables):
        yield from (Text("subsection", KINDS[kind]), *stress_blocks(audit, kind))
