"""What visitors may ask of the server. On one's own machine, anything; when it is shared, no path and few models."""

from dataclasses import dataclass

from evenhand import InputError, Settings
from evenhand.errors import listing
from evenhand.models.options import DEFAULT_ENCODER


@dataclass
class Policy:
    shared: bool = False
    models: tuple[str, ...] = (DEFAULT_ENCODER,)

    def check(self, settings: Settings) -> None:
        """Settings come from the form and from saved audits, so the check is here and not in a widget."""
        if not self.shared:
            return
        if settings.vectors is not None:
            raise InputError("This server is shared, so it reads no files of its own. Use text or feature columns.")
        if (model := settings.model or (settings.text and settings.encoder)) and model not in self.models:
            raise InputError(
                f"This server is shared, and its operator allows only {listing(self.models, 30)}. "
                "Choose among those, or ask the operator to add yours."
            )


POLICY = Policy()
"""The launcher sets it before the server starts."""
