"""Access policy: visitors never name code or a URL and, on a shared server, no path and only allowed models."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from evenhand import InputError, Settings
from evenhand.analyses.edits.options import KINDS
from evenhand.data.options import Given
from evenhand.errors import listing
from evenhand.models.external.loading import load_backend
from evenhand.models.options import DEFAULT_ENCODER
from evenhand.storage.config import read_config

_SCORER_SETTINGS = ("scorer", "model_classes", "budget")


@dataclass
class Policy:
    """`scorers` has, by name, the settings of each scorer that the operator offers."""

    shared: bool = False
    models: tuple[str, ...] = (DEFAULT_ENCODER,)
    scorers: dict[str, dict[str, Any]] = field(default_factory=dict)

    def offer(self, pairs: Iterable[str]) -> None:
        """Register scorers from NAME=SPEC pairs. SPEC may also be a config file with a scorer and its settings."""
        for name, _, spec in (pair.partition("=") for pair in pairs):
            if not spec or not re.fullmatch(r"[\w-]+", name) or name in self.scorers:
                raise InputError("Give each scorer a name of its own, as in --scorer vendor=https://example.org/score.")
            options = read_config(spec) if spec.endswith(".toml") else {"scorer": spec}
            if "scorer" not in options or not all(key.startswith(_SCORER_SETTINGS) for key in options):
                raise InputError(
                    f"{spec} must name a scorer, and may hold only its settings: scorer_…, model_classes, budget."
                )
            self.scorers[name] = options | {"scorer": Given(name, options["scorer"])}
            if base := options.get("scorer_base"):
                self.scorers[name]["scorer_base"] = Given(f"{name}-base", base)
            load_backend(Settings.typed(**self.scorers[name]))

    def check(self, settings: Settings) -> None:
        """Raise InputError if the policy forbids these settings, whether they come from the form or a saved audit."""
        term_files = [edit for edit in settings.edit if settings.text and edit.lower() not in KINDS]
        sources = settings.scorer, settings.scorer_base, settings.edited, *term_files
        if not all(isinstance(source, Given | None) for source in sources):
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
