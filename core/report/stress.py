"""Sentences, charts and readable tables for the stress tests."""

import pandas as pd

from ..analyses.mitigation.names import model_name
from ..auditing import Audit
from ..results.charts import Plot
from ..results.figures import decimal, estimate, estimates, percent
from .retraining import lambda_chart

KINDS = {"stress": "Your twins", "suffix_stress": "Suffixes"}
NOTES = {
    "stress": "Each test text is replaced by its twin. A model that ignores the group gives both the same decision.",
    "suffix_stress": (
        "A made-up group is written into each text as a suffix on 'the', 'a' and 'and', and is tied to the label by "
        "design. Swapping the suffix changes no meaning, so any decision that flips was leaning on that accident."
    ),
}
_MEASURES = ("accuracy", "perturbed_accuracy", "flip_rate", "probability_difference", "mmd")
_AFFORDABLE = 0.02


def kinds(audit: Audit) -> dict[str, str]:
    return {name: title for name, title in KINDS.items() if name in audit.tables}


def first_seed(stress: pd.DataFrame) -> pd.DataFrame:
    first = stress[stress.seed == stress.seed.min()]
    return first[(first["lambda"] > 0) | ~first["lambda"].duplicated()]


def stress_sentence(stress: pd.DataFrame) -> str:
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


def stress_charts(stress: pd.DataFrame) -> list[Plot]:
    return [lambda_chart(stress, measure) for measure in _MEASURES]


def stress_table(stress: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Model": [model_name(row) for _, row in stress.iterrows()],
            "Accuracy": estimates(stress, percent, "accuracy"),
            "On edited texts": estimates(stress, percent, "perturbed_accuracy"),
            "Flips": estimates(stress, percent, "flip_rate"),
            "Change in probability": estimates(stress, percent, "probability_difference"),
            "MMD²": estimates(stress, decimal, "mmd"),
        }
    )
