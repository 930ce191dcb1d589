"""One package for each analysis, listed in `PACKAGES`.

A package's `options` module, if it has one, declares its settings and loads without pandas, so that `--help` is quick.
Its `analysis` module names what it can run in `ANALYSES`.
"""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

PACKAGES: tuple[str, ...] = (
    "scoring",
    "groups",
    "rankings",
    "stages",
    "unrecorded",
    "amounts",
    "scores",
    "controls",
    "segments",
    "challenger",
    "subgroups",
)
PACKAGES += ("edits", "prompts", "counterfactuals", "drivers", "proxies", "concepts", "mitigation", "prompt_fixes")
"""In the order in which they run and are reported. Each may build on those before it."""


def modules(name: str) -> list[ModuleType]:
    """The module of this name in each package that has it."""
    return [import_module(path) for package in PACKAGES if find_spec(path := f"{__name__}.{package}.{name}")]


def registered() -> dict[str, Any]:
    """Every `Analysis`, by name."""
    return {name: analysis for module in modules("analysis") for name, analysis in module.ANALYSES.items()}
