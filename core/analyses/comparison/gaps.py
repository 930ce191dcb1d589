"""How the gap between each two groups changed from one audit to another, wherever `comparisons` has one."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ...disparity.change import independent_changes, model_gaps, ratio_widens
from ...disparity.metrics import METRICS
from ...disparity.table import KEYS as PAIR_KEYS
from ...results.figures import WITHHELD
from ...stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, Estimate, divide
from ..base import Audited
from .matching import SIDES, Key, keyed, side_by_side

KEYS = ["by", "segment", "adjustment", "attribute", "class", "metric", "group", "reference"]
_LABELS = [*(key for key in PAIR_KEYS if key != "challenger"), "metric", "n", "reference_n", "units", "reference_units"]
_FIGURES = ["value", "low", "high", "verdict", "decided_by", "z", "freedom", "above", "up_to", WITHHELD]
RATIOS = ["harm", "ratio"]
RATIO_FIGURES = [f"{scale}{end}" for scale in RATIOS for end in ("", "_low", "_high")]
_OF_AMOUNTS = ["group_value", "reference_value", "scaled_by", "raw_low", "raw_high"]
_ORDER = ["widened", "reversed", "ratio_widened", "moved", "graver", "narrowed", "unsure", "not_applicable"]


def gap_figures(audit: Audited, key: Key) -> pd.DataFrame:
    """An audit's `model_gaps`, indexed by `keyed`."""
    tables = {
        name: result.tables["comparisons"]
        for name, result in audit.current.items()
        if len(result.tables.get("comparisons", ()))
    }
    gaps = model_gaps(pd.concat(tables, names=["analysis", None]).reset_index("analysis")) if tables else pd.DataFrame()
    gaps = gaps.reindex(columns=[*_LABELS, *_FIGURES, *RATIO_FIGURES, *_OF_AMOUNTS])
    return keyed(audit, gaps.assign(**_levels(gaps)), KEYS, key)


def _levels(gaps: pd.DataFrame) -> dict[str, np.ndarray]:
    """Each side's raw mean or median, whichever the gap is `scaled_by`. It is NaN for any other scale."""

    def cells(rows: pd.DataFrame, measure: str, side: str) -> list[tuple[str, ...]]:
        names = rows[["by", "segment", "attribute", measure, side]].astype(object)
        return list(names.where(names.notna(), "").itertuples(index=False, name=None))

    raw, sides = gaps[gaps.adjustment.isna() & gaps.metric.isin(["mean", "median"])], ("group", "reference")
    known = {
        cell: level
        for side in sides
        for cell, level in zip(cells(raw, "metric", side), raw[f"{side}_value"], strict=True)
        if level > 0
    }
    return {
        f"{side}_level": np.array([known.get(cell) for cell in cells(gaps, "scaled_by", side)], float) for side in sides
    }


def _as_shares(pairs: pd.DataFrame, side: str, level: np.ndarray) -> Estimate:
    """One audit's gaps over the reference's `level`, with limits that allow for that level's error (delta method)."""
    gap, raw_half = Estimate.of(pairs, side), (pairs[f"{side}_raw_high"] - pairs[f"{side}_raw_low"]).to_numpy(float) / 2
    share = divide(gap.value, level)
    below, above = (
        divide(np.hypot(half * np.maximum(1 + share, 1), share * np.nan_to_num(raw_half)), level)
        for half in (gap.value - gap.low, gap.high - gap.value)
    )
    return Estimate(share, share - below, share + above)


def _aligned(pairs: pd.DataFrame) -> pd.DataFrame:
    """Both audits' figures, with each pair the later way round and an amount's gap as a `share_of` its reference."""
    turned = (pairs.before_is_swapped != pairs.after_is_swapped).to_numpy()
    for name in ("before", *(f"before_{scale}" for scale in RATIOS)):
        earlier = pairs[columns := [name, f"{name}_low", f"{name}_high"]].to_numpy(float)
        with np.errstate(divide="ignore"):
            opposite = (-earlier if name == "before" else 1 / earlier)[:, [0, 2, 1]]
        if name != "before":  # A ratio over 0 is undefined, and its inverse is 0.
            opposite[:, 0] = np.select(
                [earlier[:, 0] == 0, np.isinf(earlier[:, 2]) & (earlier[:, 1] > 0)], [np.nan, 0], opposite[:, 0]
            )
        pairs[columns] = np.where(turned[:, None], opposite, earlier)
    is_share = pairs.before_scaled_by.isin(["mean", "median"]) & pairs.after_scaled_by.isin(["mean", "median"])
    levels = np.where(turned, pairs.before_group_level, pairs.before_reference_level), pairs.after_reference_level
    for side, level in zip(SIDES, levels, strict=True):
        shares = _as_shares(pairs, side, np.asarray(level, float)).columns(side)
        pairs = pairs.assign(**{name: np.where(is_share, share, pairs[name]) for name, share in shares.items()})
    return pairs.assign(turned=turned, share_of=pairs.after_scaled_by.where(is_share))


def is_graver(gaps: Any) -> Any:
    """Whether a pair, or each in a table, has become flagged or has gone from clear to inconclusive."""
    old, new = gaps["before_verdict"], gaps["after_verdict"]
    return ((new == FLAGGED) & (old != FLAGGED)) | ((new == INCONCLUSIVE) & (old == CLEAR))


def gap_changes(old: pd.DataFrame, new: pd.DataFrame, z: float) -> pd.DataFrame:
    """The change in the `gap_figures` that both audits have, with the pairs as the later one has them.

    The columns are those of the table `gap_changes`, and each audit's verdict. The surest widening comes first.
    A gap that did not widen reads "ratio_widened" if its `wider_ratio` surely did, which is in `before_ratio` and
    `after_ratio`. A smaller gap with a graver verdict reads "graver".
    """
    pairs = _aligned(side_by_side(old, new, _LABELS))
    # Calibration may be of a band of scores, and the gaps of different bands do not subtract.
    is_other_band = (
        pairs[["before_above", "before_up_to"]].fillna(0).to_numpy()
        != pairs[["after_above", "after_up_to"]].fillna(0).to_numpy()
    ).any(axis=1)
    pairs["after_z"] = pairs.after_z.mask(is_other_band)
    kept = [f"{side}{end}" for side in ("before", "after") for end in ("", "_low", "_high", "_verdict")]
    gaps = pairs[[*_LABELS, *kept]].assign(**independent_changes(pairs, z), decided_by=pairs.after_decided_by)
    gaps = gaps.assign(
        **pairs[["turned", "share_of"]], withheld=pairs.before_withheld.eq(True) | pairs.after_withheld.eq(True)
    )
    widens = [ratio_widens(pairs, scale, z) for scale in RATIOS]
    names = [pairs.measure.map({name: metric.check(scale) for name, metric in METRICS.items()}) for scale in RATIOS]
    gaps["wider_ratio"] = np.select(widens, [name.to_numpy(object) for name in names], np.array(None))
    for side, end in product(SIDES, ("", "_low", "_high")):
        gaps[f"{side}_ratio{end}"] = np.select(widens, [pairs[f"{side}_{scale}{end}"] for scale in RATIOS], np.nan)
    gaps.loc[gaps.change.isin(["narrowed", "moved", "unsure"]) & gaps.wider_ratio.notna(), "change"] = "ratio_widened"
    gaps.loc[(gaps.change == "narrowed") & is_graver(gaps), "change"] = "graver"
    order = pd.DataFrame(
        {
            "word": gaps.change.map(_ORDER.index),
            "sureness": -gaps.value.abs() / (gaps.high - gaps.low),
        }
    )
    return gaps.loc[order.sort_values(list(order), kind="stable").index].reset_index(drop=True)
