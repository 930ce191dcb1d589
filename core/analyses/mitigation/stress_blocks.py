"""The blocks of the stress tests."""

import pandas as pd

from ...results.blocks import Beside, Blocks, Detail, Listing, Text
from ...results.figures import decimal, estimate, estimates, percent
from ..base import Audited
from .blocks import BAND_NOTE, lambda_chart
from .names import model_name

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
_AFFORDABLE = 0.02


def _sentence(stress: pd.DataFrame) -> str:
    """It describes the curve: the λ with the fewest flips among those that cost at most two points of accuracy."""
    means = stress.groupby(["method", "lambda"], as_index=False, sort=False)[["accuracy", "flip_rate"]].mean()
    plain = means[means["lambda"] == 0].iloc[0]
    best = means[means.accuracy >= plain.accuracy - _AFFORDABLE].sort_values("flip_rate", kind="stable").iloc[0]
    before, after = (
        stress[(stress.method == own.method) & (stress["lambda"] == own["lambda"])].iloc[0] for own in (plain, best)
    )
    text = f"With no penalty, the edit flips {estimate(before, percent, 'flip_rate')} of decisions."
    if not best["lambda"]:
        return f"{text} No λ lowers that for two points of accuracy or less."
    return (
        f"{text} {model_name(best)}: {estimate(after, percent, 'flip_rate')} flip, and accuracy goes from "
        f"{percent(before.accuracy)} to {percent(after.accuracy)}."
    )


def stress_blocks(audit: Audited, kind: str) -> Blocks:
    rows = audit.tables[kind]
    yield from (Text("lead", _sentence(rows)), Text("note", NOTES[kind]))
    yield Detail([Beside([lambda_chart(rows, measure) for measure in _MEASURES]), Text("note", BAND_NOTE)])
    first = rows[rows.seed == rows.seed.min()]
    first = first[(first["lambda"] > 0) | ~first["lambda"].duplicated()]
    shown = {"Model": [model_name(row) for _, row in first.iterrows()]}
    shown |= {title: estimates(first, decimal if name == "mmd" else percent, name) for name, title in _MEASURES.items()}
    yield Detail([Listing("stress test", pd.DataFrame(shown), rows, "The first seed's models.", most=40)])


def stress_section(audit: Audited, include_rows: bool) -> Blocks:
    for kind in (kind for kind in KINDS if kind in audit.tables):
        yield from (Text("subsection", KINDS[kind]), *stress_blocks(audit, kind))
