"""Everything that a user can choose about an audit, gathered from the analyses into one flat dataclass."""

from dataclasses import dataclass

from . import analyses

_OWNERS = [module.OPTIONS for module in reversed(analyses.modules("options"))]


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings(*_OWNERS):  # type: ignore[misc]
    """Roles, tolerances and methods. Build one with `Settings.of`, which checks the values."""
