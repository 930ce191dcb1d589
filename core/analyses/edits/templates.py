"""Model-written texts, for a text model that comes without a table."""

import tomllib
from collections.abc import Sequence
from importlib.resources import files
from typing import TypeVar

import pandas as pd

from ...data.reading.files import read_bytes
from ...data.table import Table
from ...errors import InputError, listing
from .editors import Deck
from .gender import GENDERS, swap_words
from .names import RACES
from .options import KINDS, SUBJECTS, EditOptions
from .people import personas

_Options = TypeVar("_Options", bound=EditOptions)


def on_templates(settings: _Options) -> tuple[Table, _Options]:
    """A table with each template about a woman and about a man, and the settings that read it."""
    if not (settings.edit and settings.has_user_model):
        raise InputError(
            "There is no table. Give one or, to try a text model on templates, a scorer and an edit (--edit)."
        )
    if settings.features or set(settings.columns) - {settings.text}:
        remedy = "have one placeholder in the prompt" if settings.prompt else "name no column"
        raise InputError(f"Templates have no columns but a text. Give your own table, or {remedy}.")
    settings = settings.changed(text=settings.text or "text", templates=settings.templates or SUBJECTS)
    if others := [edit for edit in settings.edit if edit.lower() not in KINDS]:
        raise InputError(
            f"Templates take only the edits {listing(KINDS)}, and not {listing(others)}. Give your own table."
        )
    content = pd.DataFrame({settings.text: template_texts(settings.templates)}).to_json(orient="records", lines=True)
    return read_bytes(content.encode(), "model-written templates"), settings


def template_texts(subjects: Sequence[str]) -> list[str]:
    """Each template of these subjects, about a woman and about a man."""
    written = tomllib.loads((files("evenhand.assets") / "templates.toml").read_text(encoding="utf-8"))
    deck, texts = Deck(0), []
    for subject in dict.fromkeys(map(str.lower, subjects)):
        for template in written[subject]:
            race = deck.deal("race", RACES)
            for gender, text in zip(GENDERS, (template, swap_words(template)), strict=True):
                texts.append(text.format(name=" ".join(deck.deal((race, gender), personas(race, gender)))))
    return texts
