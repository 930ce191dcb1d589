"""Evenhand: whether a classifier treats groups differently, why, and what a fix would cost."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from .errors import InputError
from .settings import Keywords, Settings

if TYPE_CHECKING:
    from .analyses.counterfactuals.estimators import ConceptEraser, CounterfactualModel
    from .analyses.mitigation.estimator import MMDClassifier
    from .api import attach, audit, changes, compare, correct, load, predict, retrain
    from .auditing import Audit
    from .studies import run as study

__all__ = [
    "Audit",
    "ConceptEraser",
    "CounterfactualModel",
    "InputError",
    "Keywords",
    "MMDClassifier",
    "Settings",
    "attach",
    "audit",
    "changes",
    "compare",
    "correct",
    "load",
    "predict",
    "retrain",
    "study",
]
__version__ = version("evenhand")

# These load on first use, so that the command starts without waiting for pandas and scikit-learn.
_LAZY_MODULES = {
    **dict.fromkeys(["attach", "audit", "changes", "compare", "correct", "load", "predict", "retrain"], ".api"),
    **dict.fromkeys(["ConceptEraser", "CounterfactualModel"], ".analyses.counterfactuals.estimators"),
    "Audit": ".auditing",
    "MMDClassifier": ".analyses.mitigation.estimator",
    "study": ".studies",
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'evenhand' has no attribute '{name}'")
    return getattr(import_module(_LAZY_MODULES[name], __name__), "run" if name == "study" else name)
