"""One package for each analysis, listed in `PACKAGES`.

A package's `options` module, if it has one, declares its settings and loads without pandas, so that `--help` is quick.
Its `analysis` module lists what it can run as `ANALYSES`.
"""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

PACKAGES = ("groups", "counterfactuals", "proxies", "concepts", "mitigation")
"""In the order in which they run and are reported. Each may build on those before it."""


def modules(name: str) -> list[ModuleType]:
    """The module of this name in each package that has it."""
    return [import_module(own) for package in PACKAGES if find_spec(own := f"{__name__}.{package}.{name}")]
