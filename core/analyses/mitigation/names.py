"""What the methods and their models are called."""

from typing import Any

import pandas as pd

from .recipes import PENALTIES

METHODS = {
    "none": "No mitigation",
    "marginal": "Marginal MMD",
    "conditional": "Conditional MMD",
    "marginal_with_group": "Marginal MMD, reading the group",
    "marginal_without_group": "Marginal MMD, not reading the group",
    "conditional_with_group": "Conditional MMD, reading the group",
    "conditional_without_group": "Conditional MMD, not reading the group",
    "erasure_paper": "Erasure, as published",
    "erasure_adjusted": "Erasure, adjusted",
    "augmentation_paper": "Augmentation, as published",
    "augmentation_adjusted": "Augmentation, adjusted",
    "thresholds": "Per-group thresholds",
}


def model_name(model: Any) -> str:
    """From a row of the `sweep` table."""
    if model["lambda"] == 0 and model["method"] in (*PENALTIES, "none"):
        return METHODS["none"]
    return METHODS[model["method"]] + ("" if pd.isna(model["lambda"]) else f", λ = {model['lambda']:g}")
