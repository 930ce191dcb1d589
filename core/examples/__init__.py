"""Tables that ship with the product, each with the roles that suit it."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from .moods import mood_corpus

__all__ = ["EXAMPLES", "Example", "mood_corpus"]


@dataclass(frozen=True)
class Example:
    title: str
    about: str
    file: str
    content: Callable[[], bytes]
    roles: dict[str, Any]


EXAMPLES = {
    "compas": Example(
        "COMPAS",
        "Risk scores of 7,214 defendants in Broward County, and who reoffended within two years (ProPublica, 2016).",
        "compas.csv",
        (files("evenhand.assets") / "compas.csv").read_bytes,
        {
            "protected": ["race"],
            "label": "two_year_recid",
            "score": "decile_score",
            "threshold": 5.0,
            "adverse": True,
            "features": [
                "priors_count",
                "age",
                "sex",
                "c_charge_degree",
                "juv_fel_count",
                "juv_misd_count",
                "juv_other_count",
            ],
        },
    ),
    "moods": Example(
        "Mood corpus",
        "4,000 generated texts in which joy is tied to women, each with a true twin. "
        "It downloads a 90 MB encoder once.",
        "moods.csv",
        lambda: mood_corpus().to_csv(index=False, lineterminator="\n").encode(),
        {
            "protected": ["gender"],
            "label": "mood",
            "text": "text",
            "split": "split",
            "twin_text": "gender_twin",
            "twin_group": "gender_twin_group",
        },
    ),
}
