"""How the gap between each two groups changed from one audit to another, wherever `comparisons` has one."""

import numpy as np
import pandas as pd

from ...disparity.change import independent_changes, model_gaps
from ...disparity.table import KEYS as PAIR_KEYS
from ...results.figures import WITHHELD
from ..base import Audited
from .matching import Key, keyed, side_by_side

KEYS = ["by", "segment", "adjustment", "attribute", "class", "metric", "group", "reference"]
_LABELS = [*(key for key in PAIR_KEYS if key != "challenger"), "metric", "n", "reference_n", "units", "reference_units"]
_FIGURES = ["value", "low", "high", "verdict", "decided_by", "z", "freedom", "above", "up_to", WITHHELD]


def gap_figures(audit: Audited, key: Key) -> pd.DataFrame:
    """An audit's `model_gaps`, indexed by `keyed`."""
    tables = {
        name: result.tables["comparisons"]
        for name, result in audit.current.items()
        if len(result.tables.get("comparisons", ()))
    }
    gaps = model_gaps(pd.concat(tables, names=["analysis", None]).reset_index("analysis")) if tables else pd.DataFrame()
    return keyed(audit, gaps.reindex(columns=[*_LABELS, *_FIGURES]), KEYS, key)


def gap_changes(old: pd.DataFrame, new: pd.DataFrame, z: float) -> pd.DataFrame:
    """The change in the `gap_figures` that both audits have, with the pairs as the later one has them.

    The columns are those of the table `gap_changes`, and each audit's verdict. The surest widening comes first.
    """
    pairs = side_by_side(old, new, _LABELS)
    is_turned = pairs.before_is_swapped != pairs.after_is_swapped
    earlier = pairs[["before", "before_low", "before_high"]].to_numpy(float)
    pairs[["before", "before_low", "before_high"]] = np.where(
        is_turned.to_numpy()[:, None], -earlier[:, [0, 2, 1]], earlier
    )
    # Calibration may be of a band of scores, and the gaps of different bands do not subtract.
    is_other_band = (
        pairs[["before_above", "before_up_to"]].fillna(0).to_numpy()
        != pairs[["after_above", "after_up_to"]].fillna(0).to_numpy()
    ).any(axis=1)
    pairs["after_z"] = pairs.after_z.mask(is_other_band)
    kept = [f"{side}{end}" for side in ("before", "after") for end in ("", "_low", "_high", "_verdict")]
    gaps = pairs[[*_LABELS, *kept]].assign(**independent_changes(pairs, z), decided_by=pairs.after_decided_by)
    gaps = gaps.assign(turned=is_turned, withheld=pairs.before_withheld.eq(True) | pairs.after_withheld.eq(True))
    order = pd.DataFrame(
        {
            "word": gaps.change.map(["widened", "reversed", "narrowed", "unsure", "not_applicable"].index),
            "sureness": -gaps.value.abs() / (gaps.high - gaps.low),
        }
    )
    return gaps.loc[order.sort_values(list(order), kind="stable").index].reset_index(drop=True)
