"""The table `comparisons`, which has a row for each scale of each pair, and the views that have one for each pair."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..results.findings import GRAVEST_FIRST
from .metrics import METRICS
from .options import VerdictOptions
from .verdicts import SCALES, SEVERITY, Columns, Row, is_too_few, severities, tolerance_of

KEYS = ("model", "challenger", "by", "segment", "adjustment", "attribute", "class", "measure", "group", "reference")
_COUNTS = ("n", "reference_n", "units", "reference_units")
_DEFAULTS = {"challenger": False, "by": None, "segment": None, "adjustment": None, "class": None, "doubt": None}
_FIRST = (*KEYS[:-2], "metric", "group", "reference", "n", "reference_n", "value", "low", "high", "verdict")
_ENDS = {"value": "", "low": "_low", "high": "_high"}
_OPTIONAL = ("by", "segment", "adjustment", "doubt")
_NOT_IN_VIEWS = ["model", "challenger", "adjustment", "measure", "base", "quoted", "ahead", "too_few", "decided_by"]


def taken(pairs: Columns, chosen: np.ndarray) -> Columns:
    return {name: part[chosen] for name, part in pairs.items()}


def concatenated(parts: Sequence[Columns]) -> Columns:
    """A column that a part lacks is NaN there."""
    names = dict.fromkeys(name for part in parts for name in part)
    padded = [(part, np.full(len(part["gap"]), np.nan)) for part in parts]
    return {name: np.concatenate([part.get(name, blank) for part, blank in padded]) for name in names}


def checks(pairs: Columns, settings: VerdictOptions) -> pd.DataFrame:
    """Rows of `comparisons`, from columns with an entry for each pair or one value for all."""
    pairs, count = _DEFAULTS | pairs, len(pairs["gap"])
    judged = severities(pairs, settings)
    codes, measures = pd.factorize(pairs["measure"])
    names = {scale: np.array([METRICS[name].check(scale) for name in measures], object)[codes] for scale in judged}

    def by_scale(parts: Iterable[Any]) -> np.ndarray:
        return np.column_stack([np.broadcast_to(part, count) for part in parts])

    severity = by_scale(judged.values())
    # A measure has only some of the ratios, and an undefined one has no row.
    pair, scale = np.nonzero((severity < SEVERITY["not_applicable"]) | (np.arange(len(judged)) == 0))
    columns = {name: by_scale(pairs[f"{each}{end}"] for each in judged)[pair, scale] for name, end in _ENDS.items()}
    columns["metric"] = by_scale(names.values())[pair, scale]
    columns["verdict"] = np.array(GRAVEST_FIRST, object)[severity[pair, scale]]
    columns["tolerance"] = by_scale(tolerance_of(each, pairs, settings) for each in judged)[pair, scale]
    estimates = {f"{each}{end}" for each in SCALES for end in _ENDS.values()}
    shared = {name: part[pair] if np.ndim(part) else part for name, part in pairs.items() if name not in estimates}
    shared |= {name: np.round(shared[name]).astype(int) for name in _COUNTS}
    return pd.DataFrame(dict.fromkeys(_FIRST) | shared | columns)


def pair_rows(comparisons: pd.DataFrame | None, with_reference: bool = False) -> list[Row]:
    """A record for each pair that is quoted, with its scales side by side, as `gap`, `gap_low`, `ratio` and so on.

    `verdict` is the gravest, and `decided_by` the first scale that has it. `by`, `segment`, `adjustment` and `doubt`
    are left out where they do not apply. `with_reference` adds the other pairs that include the reference.
    """
    if comparisons is None or comparisons.empty:
        return []
    is_listed = comparisons.quoted | (comparisons.reference == comparisons.base if with_reference else False)
    quoted, rows = comparisons[is_listed], list[dict[str, Any]]()
    columns = {str(name): column.tolist() for name, column in quoted.items()}
    for values in zip(*columns.values(), strict=True):
        check = dict(zip(columns, values, strict=True))
        scale = METRICS[check["measure"]].scale(check["metric"])
        if scale == "gap":
            rows.append({name: cell for name, cell in check.items() if name not in _OPTIONAL or isinstance(cell, str)})
        row = rows[-1]
        row |= {f"{scale}{end}": check[name] for name, end in _ENDS.items()}
        if scale == "gap" or SEVERITY[check["verdict"]] < SEVERITY[row["verdict"]]:
            row |= {"verdict": check["verdict"], "decided_by": scale}
    return [row | {"too_few": bool(is_too_few(row, SEVERITY[row["verdict"]]))} for row in rows]


def gap_view(rows: Sequence[Row]) -> pd.DataFrame:
    """Those `pair_rows` as a table whose `value` is the gap. `by_ratio` marks a verdict that rests on a ratio."""
    if not rows:
        return pd.DataFrame()
    view = pd.DataFrame(rows)
    if "ratio" in view:
        view["by_ratio"] = view.decided_by != "gap"
    return view.drop(columns=[*_NOT_IN_VIEWS, "gap", "gap_low", "gap_high"], errors="ignore")


def rate_view(rows: Sequence[Row]) -> pd.DataFrame:
    """Those `pair_rows` as a table whose `metric` and `value` are those of the scale that decides."""
    if not rows:
        return pd.DataFrame()
    names = {"measure": "rate", "group_value": "group_rate", "reference_value": "reference_rate"}
    view = pd.DataFrame(map(as_decided, rows)).rename(columns=names | {"before": "before_gap"})
    return view.drop(columns=["model", "challenger", "quoted", "decided_by"])


def as_decided(row: Row) -> Row:
    """With the name and the estimate of the scale that decides as its `metric`, `value`, `low` and `high`."""
    metric = METRICS[row["measure"]]
    scale = row["decided_by"] if metric.is_rate else "gap"
    return {**row, "metric": metric.check(scale)} | {name: row[f"{scale}{end}"] for name, end in _ENDS.items()}
