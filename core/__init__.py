"""Evenhand: whether a classifier treats groups differently, and why."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from .errors import InputError
from .settings import Settings

if TYPE_CHECKING:
    from .auditing import Audit, audit
    from .counterfactual.estimators import ConceptEraser, CounterfactualModel

__all__ = ["Audit", "ConceptEraser", "CounterfactualModel", "InputError", "Settings", "audit"]
__version__ = version("evenhand")

# These load on first use, so that the command starts without waiting for pandas and scikit-learn.
_HOMES = {
    "Audit": ".auditing",
    "audit": ".auditing",
    "ConceptEraser": ".counterfactual.estimators",
    "CounterfactualModel": ".counterfactual.estimators",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'evenhand' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name], __name__), name)
