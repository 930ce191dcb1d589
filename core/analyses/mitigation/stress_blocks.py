"""The blocks of the stress tests."""

import pandas as pd

from ...results.blocks import Blocks, Detail, Listing, SideBySide, Text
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
_MAX_ACCURACY_LOSS = 0.02


def _first(stress: pd.DataFrame) -> pd.DataFrame:
    """The first seed's models, without duplicates and with the user's first, for the sentence and the table."""
    first = stress[stress.seed == stress.seed.min()].assign(useless=stress.get("useless", False))
    first = first[(first["lambda"] != 0) | ~first["lambda"].duplicated()]
    return first.sort_values("method", key=lambda method: method != "yours", kind="stable")


def _sentence(audit: Audited, first: pd.DataFrame) -> str:
    """The λ with the fewest flips among those that cost at most two points of accuracy, and beat a constant."""
    yours, trained, parts = first[first.method == "yours"], first[first.method != "yours"], []
    for _, row in yours.iterrows():
        whose = audit.respondent[1] if audit.tables.keys() & {"scorer", "model"} else "your model"
        parts.append(f"For {whose}, the edit flips {estimate(row, percent, 'flip_rate')} of decisions.")
        if row.useless:
            parts.append("It is no more accurate here than a constant guess, so that says little.")
    if trained.empty:
        return " ".join(parts)
    if (start := trained.iloc[0])["lambda"]:  # Corrections start from the user's model.
        start = yours.iloc[0]
    else:
        caveat = ", which is not yours" if audit.settings.has_decisions else ""
        whose = f"a model trained here with no penalty{caveat}"
        parts.append(f"For {whose}, the edit flips {estimate(start, percent, 'flip_rate')} of decisions.")
    cheap = trained[(trained.accuracy >= start.accuracy - _MAX_ACCURACY_LOSS) & ~trained.useless]
    if (cheap := cheap[cheap.flip_rate < start.flip_rate]).empty:
        return " ".join([*parts, "No λ lowers that for two points of accuracy or less, and leaves a useful model."])
    best = cheap.loc[cheap.flip_rate.idxmin()]
    accuracy = f"accuracy goes from {percent(start.accuracy)} to {percent(best.accuracy)}"
    return " ".join([*parts, f"{model_name(best)}: {estimate(best, percent, 'flip_rate')} flip, and {accuracy}."])


def stress_blocks(audit: Audited, kind: str) -> Blocks:
    rows = audit.tables[kind]
    first = _first(rows)
    yield from (Text("lead", _sentence(audit, first)), Text("note", NOTES[kind]))
    shown = {"Model": [model_name(row) for _, row in first.iterrows()]}
    shown |= {title: estimates(first, decimal if name == "mmd" else percent, name) for name, title in _MEASURES.items()}
    if first.useless.any():
        shown["Note"] = ["Useless: no better than a constant" if useless else "" for useless in first.useless]
    yield Detail([Listing("stress test", pd.DataFrame(shown), rows, "The first seed's models, on test rows.", most=40)])
    if rows["lambda"].notna().any():
        charts = [lambda_chart(rows.assign(collapsed=rows.get("useless", False)), measure) for measure in _MEASURES]
        yield Detail([SideBySide(charts), Text("note", BAND_NOTE)])


def stress_section(audit: Audited, include_rows: bool) -> Blocks:
    for kind in (kind for kind in KINDS if kind in audit.tables):
        yield from (Text("subsection", KINDS[kind]), *stress_blocks(audit, kind))
