"""What the methods and their models are called."""

import re
from typing import Any

import pandas as pd

from ...results.figures import shortened
from .recipes import PENALTIES

_VARIANTS = {"": "", "_linear": ", linear", "_without_proxies": ", not reading proxies"}
_VARIANTS |= {"_with_group": ", reading the group", "_without_group": ", not reading the group"}
METHODS = {
    "yours": "Your model",
    "none": "No mitigation",
    **{
        penalty + end: f"{penalty.capitalize()} MMD{words}" for penalty in PENALTIES for end, words in _VARIANTS.items()
    },
    "erasure_paper": "Erasure, as published",
    "erasure_adjusted": "Erasure, adjusted",
    "augmentation_paper": "Augmentation, as published",
    "augmentation_adjusted": "Augmentation, adjusted",
    "thresholds": "Per-group thresholds",
    "threshold": "Other thresholds",
    "dropped": "Retrained without a feature",
    "retrained": "Retrained from scratch",
}
_AIMS = {"Marginal MMD": "Corrected for parity", "Conditional MMD": "Corrected for equal errors"}
_WITH_VARIANT = {"threshold": "Your model at a threshold of {}", "dropped": "Retrained without '{}'"}


def method_name(method: str, kind: object = None) -> str:
    name, comma, rest = METHODS[method].partition(",")
    return (_AIMS.get(name, name) if kind == "correction" else name) + comma + rest


def model_name(model: Any) -> str:
    """From a row of the `sweep` table."""
    if model["lambda"] == 0 and model["method"] in (*PENALTIES, "none"):
        return METHODS["none"]
    if model["method"] in _WITH_VARIANT:
        return _WITH_VARIANT[model["method"]].format(shortened(model["variant"]))
    strength = "" if pd.isna(model["lambda"]) else f", λ = {model['lambda']:g}"
    return method_name(model["method"], model.get("kind")) + strength


def file_name(model: Any) -> str:
    """The name of a model's download, as in evenhand-model-7-corrected-for-parity-lambda-10.zip."""
    words = re.findall(r"[a-z0-9]+(?:\.\d+)?", model_name(model).lower().replace("λ", "lambda"))
    return f"evenhand-model-{model['model']}-{'-'.join(words)}.zip"
