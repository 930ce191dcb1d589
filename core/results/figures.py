"""How numbers and the field's terms are written, on a page and in the PDF alike."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

UNDEFINED = "undefined"
WITHHELD = "withheld"
"""In place of a figure that is a few people's own, and the column that marks such a row in a table."""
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
    "harm_ratio": "Ratio of the harm",
    "fpr_ratio": "Ratio of false positives",
    "fnr_ratio": "Ratio of false negatives",
    "no_answer_ratio": "Ratio of refusals",
    "no_variation": "Outcomes",
    "demographic_parity": "Demographic parity",
    "equal_opportunity": "Equal opportunity",
    "equalized_odds": "Equalized odds",
    "signed_demographic_parity": "Signed demographic parity",
    "signed_equalized_odds": "Signed equalized odds",
    "shift": "Counterfactual shift",
    "edit": "Real edit",
    "added_shift": "Shift added under a second prompt",
    "indirect_signs": "Indirect signs",
    "name_edit": "Real edit of names",
    "no_answer": "Refusal rate",
    "mean": "Mean",
    "median": "Median",
    "bias": "Mean error",
    "mae": "Mean size of the error",
    "calibration": "Calibration",
    "auc": "AUC",
    "pass_rate": "Pass rate",
    "pass_ratio": "Ratio of pass rates",
    "fail_ratio": "Ratio of failures",
    "top_share": "Share at the top",
    "top_ratio": "Ratio at the top",
    "percentile": "Position",
    "mean_rank": "Mean rank",
    "exposure": "Exposure",
    "error_rate": "Error rate",
    "selection_gap": "Gap in selection rate",
    "mean_gap": "Gap in the mean",
}
ESTIMATORS = {"adjusted": "Adjusted", "paper": "As published", "none": "No change", "observed": "Observed"}
ESTIMATORS |= {"anchored": "Anchored to real edits", "learned": "Learned from real edits"}
ERASURES = {"original": "Before erasure", "paper": "Erased as published", "adjusted": "Erased, adjusted"}

Style = Callable[[float], str]
_MOST_FINER = 4


def _style(scale: float, digits: int, sign: str = "", unit: str = "") -> Style:
    def written(value: float) -> str:
        if pd.isna(value):
            return UNDEFINED
        if math.isinf(value):
            return "no limit"
        shown = round(value * scale, digits) + 0.0  # What rounds to 0 may lie on either side, so it has no sign.
        return f"{shown:{sign if shown else ''},.{digits}f}{unit}".replace("-", "−")

    return written


percent = _style(100, 1, unit="%")
points = _style(100, 1)
signed_points = _style(100, 1, "+")
decimal = _style(1, 3)
rough = _style(1, 2)
signed = _style(1, 2, "+")
whole = _style(1, 0)


def _in_points(number: str) -> str:
    return f"{number} {'point' if number.lstrip('+−') == '1' else 'points'}"


def _finer(digits: int, limits: Sequence[float], lines: Sequence[float]) -> int:
    """The decimals to add to `digits` so that no limit is rounded onto one of the `lines`, or across it."""
    pairs = [(abs(limit), line) for limit in limits for line in lines if math.isfinite(limit + line)]

    def keeps_sides(decimals: int) -> bool:
        return all(np.sign(round(limit, decimals) - line) == np.sign(round(limit - line, 9)) for limit, line in pairs)

    return next((more for more in range(_MOST_FINER) if keeps_sides(digits + more)), _MOST_FINER)


@dataclass(frozen=True)
class Rounding:
    """The decimals, of a percentage, that an interval supports."""

    digits: int
    finer: int = 0

    @classmethod
    def of(cls, low: float, high: float, tolerance: float = math.nan) -> "Rounding":
        """Digits by the interval's width, plus `finer` ones if a limit would round to the tolerance or to 0."""
        digits = 0 if not high - low < 0.04 else 1 if high - low >= 0.004 else 2
        return cls(digits, _finer(digits, (100 * low, 100 * high), (0, round(100 * tolerance, 6))))

    def percent(self, value: float) -> str:
        """A percentage, with more digits where it would otherwise round to 0% or 100%."""
        enough = (
            digits for digits in range(self.digits, 4) if not 0 < value < 1 or 0 < round(100 * value, digits) < 100
        )
        return _style(100, next(enough, 4), unit="%")(value)

    def points(self, value: float) -> str:
        return _in_points(self.percent(value).removesuffix("%"))

    def bare(self, value: float) -> str:
        """A difference in points, as a bare number with the digits that `estimate` gives it."""
        return _style(100, self.digits + self.finer)(value)

    def estimate(self, value: float, low: float, high: float, sign: str = "") -> str:
        style = _style(100, self.digits + self.finer, sign)
        interval = "no interval" if math.isnan(low) else f"{style(low)} to {style(high)}"
        return UNDEFINED if math.isnan(value) else f"{_in_points(style(value))} ({interval})"

    def ratio(self, value: float, low: float, high: float) -> str:
        return estimate({"value": value, "low": low, "high": high}, _style(1, self.digits + self.finer + 2))


def _digits(low: float, high: float, value: float, coarsest: float = math.inf) -> int:
    step = min((high - low) / 3 if high > low else abs(value) / 100, coarsest or math.inf)
    return min(-math.floor(math.log10(step)), 12) if 0 < step < math.inf else 0


def _to_digits(digits: int, sign: str = "") -> Style:
    style = _style(1, max(digits, 0), sign)
    return lambda amount: style(round(amount, digits) if math.isfinite(amount) else amount)


def fitting(low: float, high: float, value: float, sign: str = "", coarsest: float = math.inf) -> Style:
    """For an amount: to the digit that its interval supports or, if that has no width, to three digits of the value.

    It is never rounded to a step above `coarsest`.
    """
    return _to_digits(_digits(low, high, value, coarsest), sign)


def against_tolerance(low: float, high: float, value: float, tolerance: float, sign: str = "") -> tuple[Style, str]:
    """`fitting` for a gap, and its tolerance as written, both with the digits that keep each limit on its side."""
    if math.isnan(tolerance):
        return fitting(low, high, value, sign), UNDEFINED
    line_digits = _digits(0, tolerance / 5, tolerance)
    line_digits += _finer(line_digits, [tolerance], [abs(low), abs(high)])
    digits = _digits(low, high, value)
    digits += _finer(digits, (low, high), (0, round(tolerance, line_digits)))
    return _to_digits(digits, sign), _to_digits(line_digits)(tolerance)


def rounded(people: float) -> int:
    """To two significant digits."""
    return int(float(f"{round(people):.2g}"))


def metric_name(metric: str) -> str:
    return METRICS.get(metric, metric.replace("_", " ").capitalize())


def p_value(value: float) -> str:
    return UNDEFINED if pd.isna(value) else "< 0.0001" if value < 0.0001 else f"{value:.4f}"


def estimate_keys(name: str) -> tuple[str, str, str]:
    return (name, f"{name}_low", f"{name}_high") if name else ("value", "low", "high")


def is_withheld(row: Any) -> bool:
    """A row that is shown may have NaN in that column, or no such column."""
    return row.get(WITHHELD) in (True,)


def estimate(row: Any, style: Style = percent, name: str = "") -> str:
    """A value with its interval, from a row's value, low and high, or its `name`, `name_low` and `name_high`."""
    value, low, high = (row[key] for key in estimate_keys(name))
    if pd.isna(value):
        return WITHHELD if is_withheld(row) else UNDEFINED
    return f"{style(value)} ({'no interval' if pd.isna(low) else f'{style(low)} to {style(high)}'})"


def estimates(frame: pd.DataFrame, style: Style = percent, name: str = "") -> list[str]:
    keys = [*estimate_keys(name), *({WITHHELD} & set(frame))]
    rows = zip(*(frame[key].tolist() for key in keys), strict=True)
    return [estimate(dict(zip(keys, row, strict=True)), style, name) for row in rows]


def figures(frame: pd.DataFrame, name: str, style: Style) -> list[str]:
    """One column of a table, without intervals."""
    return [WITHHELD if is_withheld(row) else style(row[name]) for row in frame.to_dict("records")]


def shortened(text: object, most: int = 60) -> str:
    """Long names keep both ends, since they often differ only at one."""
    text = str(text)
    return text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"


def excerpt(rows: pd.DataFrame) -> pd.DataFrame:
    """As much of some raw rows as a report has room for."""
    return rows.iloc[:5, :8].map(lambda cell: shortened(cell, 600))
