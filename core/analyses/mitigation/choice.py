"""Choose among a sweep's models by their validation figures. Test labels play no part."""

import pandas as pd

from ...errors import Notice
from .names import model_name
from .options import RetrainOptions
from .recipes import PENALTIES


def max_gap(settings: RetrainOptions) -> float:
    return settings.gap_tolerance if settings.max_gap is None else settings.max_gap


def eligible(sweep: pd.DataFrame, settings: RetrainOptions) -> pd.DataFrame:
    """The first seed's models, less any that read the protected column when the user did not list it.

    Other seeds have other splits, whose validation rows are test rows of this one.
    """
    unlisted = sweep.method.str.endswith("_with_group")
    if not set(settings.protected) <= set(settings.features):
        unlisted |= sweep.method == "thresholds"
    return sweep[(sweep.seed == settings.seed) & ~unlisted]


def _best(models: pd.DataFrame, settings: RetrainOptions, criterion: str) -> pd.DataFrame:
    """The most accurate within the gap or, with none, the nearest to it: one row, or none if all have collapsed."""
    gap = f"validation_{criterion}"
    models = models[~models.collapsed].dropna(subset=gap)
    excess = (models[gap] - max_gap(settings)).round(12).clip(lower=0)
    ranked = models.assign(excess=excess).sort_values(
        ["excess", "validation_accuracy", gap], ascending=[True, False, True]
    )
    return ranked.head(1).assign(within_max_gap=ranked.excess == 0).drop(columns="excess")


def choose(sweep: pd.DataFrame, settings: RetrainOptions, criterion: str, notices: list[str]) -> pd.DataFrame:
    """The `chosen` table. If a penalty was asked for, the choice is among its models."""
    models = eligible(sweep, settings)
    models = models[(models.method == settings.penalty) if settings.penalty else ~models.method.str.endswith("_group")]
    chosen = _best(models, settings, criterion).assign(criterion=criterion, max_gap=max_gap(settings))
    gap = f"{criterion.replace('_', ' ')} gap"
    if chosen.empty:
        notices.append(f"No model can be recommended: each gives almost all rows one class, or has no {gap} to judge.")
    for row in chosen.to_dict("records"):
        name = model_name(row)
        if not row["within_max_gap"]:
            nearest = f"The nearest is '{name}', at {row[f'validation_{criterion}']:.3f}; it stands as the chosen model"
            missed = f"No model keeps the {gap} within {max_gap(settings):g} on validation rows."
            notices.append(Notice(f"{missed} {nearest}, unless you accept a larger gap.", "max_gap"))
        if row["levelled_down"]:
            notices.append(
                f"The chosen model ({name}) narrows the gap only by treating the better-off group worse: "
                "the worst-off group gains next to nothing."
            )
    return chosen


def best_of(sweep: pd.DataFrame, settings: RetrainOptions, criterion: str) -> dict[str, int]:
    """The number of the unregularised model, as `none`, and of each method's best, for the first seed."""
    first = sweep[sweep.seed == settings.seed]
    best = {"none": int(first[first.method.isin(PENALTIES) & (first["lambda"] == 0)].model.iloc[0])}
    for method, models in first[first["lambda"] != 0].groupby("method", sort=False):
        best |= {str(method): int(number) for number in _best(models, settings, criterion).model}
    return best
