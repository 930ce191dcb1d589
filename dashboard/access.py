"""Access policy: visitors never name code or a URL and, on a shared server, no path and only allowed models."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from evenhand import InputError, Settings
from evenhand.analyses.edits.options import KINDS
from evenhand.data.options import Given, is_chat_url
from evenhand.errors import listing
from evenhand.models.external.loading import load_backend
from evenhand.models.language.asking import with_prompts
from evenhand.models.options import DEFAULT_ENCODER
from evenhand.storage.config import read_config

_SCORER_SETTINGS = ("scorer", "model_classes", "budget")
_STAND_IN_PROMPT = Given("prompt", "{text}")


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
            prompt = [_STAND_IN_PROMPT] if is_chat_url(options["scorer"]) else []  # A visitor will write one.
            load_backend(with_prompts(Settings.typed(**self.scorers[name], prompt=prompt)))

    def admitted(self, values: dict[str, Any]) -> Settings:
        """The settings, with their prompts in hand, if the policy allows them."""
        self.check(settings := Settings.typed(**values))
        if not settings.prompt and (is_chat_url(settings.scorer) or values.get("prompt") == []):  # An empty box.
            raise InputError("A language model needs to be told what to decide. Write its prompt.")
        admitted: Settings = with_prompts(settings)
        return admitted

    def check(self, settings: Settings) -> None:
        """Raise InputError if the policy forbids these settings, whether they come from the form or a saved audit."""
        term_files = [edit for edit in settings.edit if settings.text and edit.lower() not in KINDS]
        sources = settings.scorer, settings.scorer_base, settings.edited, *term_files, *settings.prompt
        if not all(isinstance(source, Given | None) for source in sources):
            raise InputError(
                "The dashboard opens no code, URL or path that a visitor names. Choose a scorer that it offers."
            )
        if settings.prompt and settings.challenger not in settings.prompt and _may_be_a_file(settings.challenger):
            raise InputError("Beside a prompt, that challenger could be taken for a file. Rename its column.")
        self._check_offer(settings)
        if not self.shared:
            return
        if settings.scorer and isinstance(settings.scorer.content, bytes):
            raise InputError("This server is shared, so it runs only the scorers that it was started with.")
        if settings.vectors is not None:
            raise InputError("This server is shared, so it reads no files of its own. Use text or feature columns.")
        encodes = settings.text and (settings.protected or settings.label or settings.wants_model)
        if not self.allows(settings.model or (encodes and settings.encoder)):
            raise InputError(
                f"This server is shared, and its operator allows only {listing(self.models, 30)}. "
                "Choose among those, or ask the operator to add yours."
            )

    def allows(self, model: object) -> bool:
        """Whether a model of this name may be run here."""
        return not (self.shared and model) or model in self.models

    def _check_offer(self, settings: Settings) -> None:
        """An offered scorer is called as its operator set it up. A saved audit has no content, and calls nothing."""
        if not (getattr(settings.scorer, "content", None) and (options := self.scorers.get(settings.scorer))):
            return
        offered, asked = vars(Settings.typed(**options)), vars(settings)
        fixed = {*options, *(name for name in asked if name.startswith("scorer_") and name != "scorer_reply")}
        if changed := sorted(name for name in fixed if asked[name] != offered[name]):
            raise InputError(f"Only the operator can change {listing(changed)} for the scorer {settings.scorer}.")


def _may_be_a_file(name: str | None) -> bool:
    """One with a folder counts whether or not it exists, so that a refusal tells nothing of other folders."""
    return bool(name and (os.path.dirname(name) or name.startswith("~") or os.path.isfile(name)))


POLICY = Policy()
"""The launcher sets it before the server starts."""
