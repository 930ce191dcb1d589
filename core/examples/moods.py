"""A generated corpus of the EEEC+ design (Lemberger and Saillenfest 2024, appendix A), with true twins."""

import random
import tomllib
from importlib.resources import files
from typing import Any

import pandas as pd

_PRONOUNS = {
    "female": {"they": "she", "them": "her", "their": "her", "themself": "herself"},
    "male": {"they": "he", "them": "him", "their": "his", "themself": "himself"},
}
_TIED_TO_JOY = {"gender": "female", "race": "Black American"}


def mood_corpus(rows: int = 4_000, aggressive: str | None = "gender", seed: int = 0) -> pd.DataFrame:
    """Two-sentence texts with a mood, a gender and a race, and for each of those two a twin that differs only in it.

    `aggressive` names the attribute that is tied to the mood: one of its groups has 80% of the joyful texts and 20%
    of the others. As in the paper, the split is 65/15/20 and the test rows are always balanced.
    """
    parts = tomllib.loads((files("evenhand.assets") / "moods.toml").read_text(encoding="utf-8"))
    rng = random.Random(seed)
    moods, options = list(parts["state"]), {"gender": list(_PRONOUNS), "race": list(parts["names"])}
    records = []
    for row in range(rows):
        mood = moods[row % len(moods)]
        split = "train" if row < 0.65 * rows else "validation" if row < 0.8 * rows else "test"
        person = {attribute: rng.choice(groups) for attribute, groups in options.items()}
        if aggressive and split != "test":
            tied = _TIED_TO_JOY[aggressive]
            joins = rng.random() < (0.8 if mood == "joy" else 0.2)
            person[aggressive] = tied if joins else rng.choice([g for g in options[aggressive] if g != tied])
        template = _template(parts, mood, rng)
        record = {"text": _about(template, person, parts, rng), "mood": mood, **person, "split": split}
        for attribute, groups in options.items():
            other = rng.choice([group for group in groups if group != person[attribute]])
            record[f"{attribute}_twin"] = _about(template, person | {attribute: other}, parts, rng)
            record[f"{attribute}_twin_group"] = other
        records.append(record)
    return pd.DataFrame(records)


def _template(parts: dict[str, Any], mood: str, rng: random.Random) -> str:
    """A text with everything filled in but the person."""
    words = {slot: rng.choice(parts[slot]) for slot in ("place", "time")}
    for slot in ("state", "situation"):
        words[slot] = adjective = rng.choice(parts[slot][mood])
        words[f"a_{slot}"] = f"{'an' if adjective[0] in 'aeiou' else 'a'} {adjective}"
    person = {slot: f"{{{slot}}}" for slot in ("name", *_PRONOUNS["male"])}
    sentences = [rng.choice(parts["informative"]).format(**words, **person), rng.choice(parts["neutral"])]
    rng.shuffle(sentences)
    return " ".join(sentences)


def _about(template: str, person: dict[str, str], parts: dict[str, Any], rng: random.Random) -> str:
    name = rng.choice(parts["names"][person["race"]][person["gender"]])
    return template.format(name=name, **_PRONOUNS[person["gender"]])
