"""Why a candidate was not chosen, and why it cannot be exported."""

from collections import Counter
from enum import Enum

import numpy as np
import pandas as pd

from ...results.words import joined
from .options import RetrainOptions

_FOR_COMPARISON = "_group|_proxies|^threshold$|^dropped$|^retrained$"


class Reason(Enum):
    """What rules a candidate out, in the order in which the rules apply. Each value completes "passed over as"."""

    BASELINE = "the model to be replaced"
    BY_GROUP = "deciding by group"
    PROXIES = "reading only proxies of the group"
    COLLAPSED = "giving almost everyone one decision"
    CONSTANT = "not clearly better than one decision for everyone"
    COMPARISON = "tried only for comparison"
    OTHER_PENALTY = "not the method that was asked for"
    UNMEASURED = "having no gap that can be judged"


def unoffered(sweep: pd.DataFrame, settings: RetrainOptions) -> dict[Reason, pd.Series]:
    """Masks of the models that can be neither chosen automatically nor exported.

    An export's per-group thresholds are keyed by all the protected columns, so each must be a feature, and be fixed.
    """
    may_read_group = set(settings.protected_columns) <= set(settings.features) and not settings.watched
    return {
        Reason.BASELINE: (sweep.method == "yours") & (not settings.correct),
        Reason.BY_GROUP: sweep.method.str.endswith("_with_group")
        | (sweep.method == "thresholds") & (not may_read_group),
        Reason.PROXIES: sweep.barred,
    }


def reasons(sweep: pd.DataFrame, settings: RetrainOptions, criterion: str) -> pd.Series:
    """For each model, the first `Reason` that keeps it from the automatic choice, or None if it is in the running."""
    masks = unoffered(sweep, settings) | {
        Reason.COLLAPSED: sweep.collapsed,
        Reason.CONSTANT: ~sweep.beats_constant,
        Reason.COMPARISON: sweep.method.str.contains(_FOR_COMPARISON),
        Reason.OTHER_PENALTY: ~sweep.method.str.startswith((settings.penalty or "", "yours")),
        Reason.UNMEASURED: sweep[f"validation_{criterion}_high"].isna(),
    }
    first = np.select([mask.to_numpy(bool) for mask in masks.values()], range(len(masks)), len(masks))
    return pd.Series(np.array([*masks, None], object)[first], sweep.index, object)


def tallied(ruled_out: pd.Series) -> str:
    """As in "2 as deciding by group and 1 as tried only for comparison"."""
    return joined([f"{count} as {reason.value}" for reason, count in Counter(ruled_out).most_common()], len(Reason))


def why_no_export(sweep: pd.DataFrame, settings: RetrainOptions, number: int, has_models: bool) -> str:
    """A sentence on why the model of this `number` is not among those that the audit can export."""
    row = sweep[(sweep.model == number) & (sweep.seed == settings.seed)]
    if row.empty:
        return "Only the models of the first seed are kept."
    masks = unoffered(row, settings)
    if masks[Reason.BY_GROUP].any():
        return "It decides by a person's group, which is often unlawful, so it is shown only for comparison."
    if masks[Reason.PROXIES].any():
        return "Every feature that it reads all but names the group. Allow such features to have it offered."
    if (row.method == "yours").any() and (has_models or not settings.correct):
        return "These are your own model's decisions, so there is nothing new to take away."
    return "The models themselves were not kept. To have one, audit the table and look for a fix again."
