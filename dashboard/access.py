"""What visitors may ask of the server. They never name code or a URL; when it is shared, no path and few models."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from evenhand import InputError, Settings
from evenhand.analyses.edits.options import KINDS
from evenhand.data.options import Given
from evenhand.errors import listing
from evenhand.models.options import DEFAULT_ENCODER
from evenhand.models.outside.loading import load_backend
from evenhand.storage.config import read_config

_OF_A_SCORER = ("scorer", "model_classes", "budget")


@dataclass
class Policy:
    """`scorers` has, by name, the settings of each scorer that the operator offers."""

    shared: bool = False
    models: tuple[str, ...] = (DEFAULT_ENCODER,)
    scorers: dict[str, dict[str, Any]] = field(default_factory=dict)

    def offer(self, pairs: Iterable[str]) -> None:
        """Each is NAME=SPEC, where SPEC may also be a config file with a scorer and its settings."""
        for name, _, spec in (pair.partition("=") for pair in pairs):
            if not spec or not re.fullmatch(r"[\w-]+", name) or name in self.scorers:
                raise InputError("Give each scorer a name of its own, as in --scorer vendor=https://example.org/score.")
            own = read_config(spec) if spec.endswith(".toml") else {"scorer": spec}
            if "scorer" not in own or not all(key.startswith(_OF_A_SCORER) for key in own):
                raise InputError(
                    f"{spec} must name a scorer, and may hold only its settings: scorer_…, model_classes, budget."
                )
            self.scorers[name] = own | {"scorer": Given(name, own["scorer"])}
            if base := own.get("scorer_base"):
                self.scorers[name]["scorer_base"] = Given(f"{name}-base", base)
            load_backend(Settings.typed(**self.scorers[name]))

    def check(self, settings: Settings) -> None:
        """Settings come from the form and from saved audits, so the check is here and not in a widget."""
        files = [own for own in settings.edit if settings.text and own.lower() not in KINDS]
        named = settings.scorer, settings.scorer_base, settings.edited, *files
        if not all(isinstance(own, Given | None) for own in named):
            raise InputError(
                "The dashboard opens no code, URL or path that a visitor names. Choose a scorer that it offers."
            )
        if not self.shared:
            return
        if settings.scorer and isinstance(settings.scorer.content, bytes):
            raise InputError("This server is shared, so it runs only the scorers that it was started with.")
        if settings.vectors is not None:
            raise InputError("This server is shared, so it reads no files of its own. Use text or feature columns.")
        encodes = settings.text and (settings.protected or settings.label or settings.wants_model)
        if (model := settings.model or (encodes and settings.encoder)) and model not in self.models:
            raise InputError(
                f"This server is shared, and its operator allows only {listing(self.models, 30)}. "
                "Choose among those, or ask the operator to add yours."
            )


POLICY = Policy()
"""The launcher sets it before the server starts."""
