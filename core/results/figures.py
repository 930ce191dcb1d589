"""How numbers and the field's terms are written, on a page and in the PDF alike."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd

UNDEFINED = "undefined"
VERDICTS = {
    "flagged": "▲ Flagged",
    "inconclusive": "◆ Inconclusive",
    "clear": "● Clear",
    "not_applicable": "– Not applicable",
}
METRICS = {
    "selection_rate": "Selection rate",
    "favourable_rate": "Rate of the favourable outcome",
    "tpr": "True positive rate",
    "fpr": "False positive rate",
    "fnr": "False negative rate",
    "precision": "Precision",
    "accuracy": "Accuracy",
    "impact_ratio": "Impact ratio",
    "demographic_parity": "Demographic parity",
    "equal_opportunity": "Equal opportunity",
    "equalized_odds": "Equalized odds",
    "signed_demographic_parity": "Signed demographic parity",
    "signed_equalized_odds": "Signed equalized odds",
    "shift": "Counterfactual shift",
}
ESTIMATORS = {"adjusted": "Adjusted", "paper": "As published", "none": "No change", "observed": "Observed"}
ERASURES = {"original": "Before erasure", "paper": "Erased as published", "adjusted": "Erased, adjusted"}

Style = Callable[[float], str]


def _style(scale: float, digits: int, sign: str = "", unit: str = "") -> Style:
    def written(value: float) -> str:
        if pd.isna(value):
            return UNDEFINED
        if math.isinf(value):
            return "no limit"
        return f"{round(value * scale, digits) + 0.0:{sign},.{digits}f}{unit}".replace("-", "−")

    return written


percent = _style(100, 1, unit="%")
points = _style(100, 1)
signed_points = _style(100, 1, "+")
decimal = _style(1, 3)
rough = _style(1, 2)
signed = _style(1, 2, "+")
whole = _style(1, 0)


def metric_name(metric: str) -> str:
    return METRICS.get(metric, metric.replace("_", " ").capitalize())


def p_value(value: float) -> str:
    return UNDEFINED if pd.isna(value) else "< 0.0001" if value < 0.0001 else f"{value:.4f}"


def estimate(row: Any, style: Style = percent, name: str = "") -> str:
    """A value with its interval, from a row's value, low and high, or its `name`, `name_low` and `name_high`."""
    value, low, high = (
        row[key] for key in ((name, f"{name}_low", f"{name}_high") if name else ("value", "low", "high"))
    )
    if pd.isna(value):
        return UNDEFINED
    return f"{style(value)} ({'no interval' if pd.isna(low) else f'{style(low)} to {style(high)}'})"


def estimates(frame: pd.DataFrame, style: Style = percent, name: str = "") -> list[str]:
    return [estimate(row, style, name) for row in frame.to_dict("records")]


def verdicts(frame: pd.DataFrame) -> list[str]:
    return [
        VERDICTS[verdict] + ("" if pd.isna(needed) else f"; needs about {needed:,.0f} rows")
        for verdict, needed in zip(frame.verdict, frame.rows_needed, strict=True)
    ]


def shortened(text: object, most: int = 60) -> str:
    """Long names keep both ends, since they often differ only at one."""
    text = str(text)
    return text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"


def excerpt(rows: pd.DataFrame) -> pd.DataFrame:
    """As much of some raw rows as a report has room for."""
    return rows.iloc[:5, :8].map(lambda cell: shortened(cell, 600))
