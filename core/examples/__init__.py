"""Tables that ship with the product, each with the roles that suit it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any

from ..analyses.mitigation.options import RETRAIN_ONLY
from ..data.options import Given
from .biographies import PROMPT, biographies
from .cebab import ARCHIVE, ASPECTS, cebab_table
from .hiring import hiring_stages, shortlists
from .lender import loan_applications, loans_without_race
from .moods import mood_corpus

__all__ = [
    "EXAMPLES",
    "Example",
    "biographies",
    "hiring_stages",
    "loan_applications",
    "loans_without_race",
    "mood_corpus",
    "shortlists",
]


@dataclass(frozen=True)
class Example:
    """A table and its settings. Unless it is `listed`, only the dashboard page that uses it offers it."""

    title: str
    about: str
    file: str
    content: Callable[[], bytes]
    roles: dict[str, Any]
    listed: bool = True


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
            "call_rows": "defendants",
            "call_decision": "rated high risk",
            "call_outcome": "reoffended",
            "call_other_outcome": "did not reoffend",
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
    "shortlists": Example(
        "Shortlists",
        "600 made-up lists of candidates, from a model-written generator. A recruiter sees the top five of each.",
        "shortlists.csv",
        lambda: shortlists().to_csv(index=False, lineterminator="\n").encode(),
        {
            "protected": ["age", "sex"],
            "rank": "rank",
            "list": "job",
            "top": "5",
            "shown": "shown",
            "call_rows": "candidates",
        },
    ),
    "language_model": Example(
        "A language model",
        "Google's flan-t5-base is asked which of 240 model-written biographies are nurses'. It downloads 990 MB once, "
        "and runs here for a minute or two.",
        "model-written-biographies.csv",
        lambda: biographies().to_csv(index=False, lineterminator="\n").encode(),
        {
            "protected": ["gender"],
            "label": "nurse",
            "text": "biography",
            "model": "google/flan-t5-base",
            "prompt": [Given("typed prompt", PROMPT)],
            "edit": ["gender"],
            "twin_text": "twin",
            "favourable": True,
            "call_rows": "people",
            "call_decision": "taken for nurses",
            "call_outcome": "were nurses",
            "call_other_outcome": "were not nurses",
        },
    ),
    "cebab": Example(
        "CEBaB",
        "5,117 restaurant reviews, most of them edited by people to change the food, service, ambiance or noise "
        "(Abraham et al., 2022). It downloads 2 MB of data and a 90 MB encoder once.",
        "cebab.csv",
        lambda: cebab_table(ARCHIVE.content()).to_csv(index=False, lineterminator="\n").encode(),
        {
            "label": "stars",
            "text": "text",
            "split": "split",
            "concept": ASPECTS,
            "edit_set": "review",
            "edited_concept": "edited",
        },
        listed=False,
    ),
}


def _retrained(protected: str, **roles: Any) -> Example:
    compas = EXAMPLES["compas"]
    features = [name for name in compas.roles["features"] if name != protected]
    roles |= {"protected": [protected], "features": features, "compare_inputs": True}
    return replace(compas, title=f"COMPAS by {protected}", roles=compas.roles | roles | RETRAIN_ONLY, listed=False)


_OTHER_RACES = dict.fromkeys(["Asian", "Caucasian", "Hispanic", "Native American", "Other"], "All others")
EXAMPLES |= {"compas_race": _retrained("race", merge={"race": _OTHER_RACES}), "compas_sex": _retrained("sex")}
