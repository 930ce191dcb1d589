"""Choose among a sweep's models by their validation figures. Test labels play no part.

It reads only tables, so a saved audit can choose again.

The test rows' decisions are read once before the choice, to rule out a model that has collapsed to one class.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError, Notice
from ...results.result import Result, select
from .names import model_name
from .options import RetrainOptions
from .passed_over import reasons, unoffered
from .recipes import CRITERIA, PENALTIES

_LINEAR_BONUS = 0.0025  # What a linear correction may lose against a network, and still be preferred.
_CHOICE = "choice"  # The code of the notices that a new choice replaces.


def max_gap(settings: RetrainOptions) -> float:
    return settings.gap_tolerance if settings.max_gap is None else settings.max_gap


def upgraded(sweep: pd.DataFrame) -> pd.DataFrame:
    """Add the columns that an earlier release's sweep lacks. It chose by point estimate and accuracy.

    `validation_n` is NaN for such a sweep.
    """
    if "kind" in sweep:
        return sweep
    earlier = {"kind": "retrained", "variant": "", "beats_constant": True, "barred": False, "validation_n": np.nan}
    earlier |= {f"validation_{name}_high": sweep[f"validation_{name}"] for name in CRITERIA.values()}
    return sweep.assign(**earlier, validation_loss=1 - sweep.validation_accuracy)


def eligible(sweep: pd.DataFrame, settings: RetrainOptions) -> pd.DataFrame:
    """The first seed's models, less any that read the protected column, or a proxy, unless the user allows it.

    Other seeds have other splits, whose validation rows are test rows of this one.
    """
    return sweep[(sweep.seed == settings.seed) & ~np.logical_or.reduce(list(unoffered(sweep, settings).values()))]


def is_within(models: pd.DataFrame | pd.Series, settings: RetrainOptions, criterion: str) -> Any:
    """Whether the upper end of the validation gap is within the limit: a mask for a table, or a bool for a row."""
    return np.round(models[f"validation_{criterion}_high"] - max_gap(settings), 12) <= 0


def _best(models: pd.DataFrame, settings: RetrainOptions, criterion: str) -> pd.DataFrame:
    """One row, or none if no model beats the constant one.

    Among the models whose gap's upper bound is within the limit: the user's model, or else the lowest validation loss.
    If there are none, the same among those that exceed the limit least, in whole percentage points.
    """
    bound = f"validation_{criterion}_high"
    models = models[~models.collapsed & models.beats_constant].dropna(subset=bound)
    order = pd.DataFrame(
        {
            "excess": np.ceil((100 * (models[bound] - max_gap(settings))).round(10)).clip(lower=0),
            "changes": models.method != "yours",
            "loss": models.validation_loss - _LINEAR_BONUS * models.method.str.endswith("_linear"),
            "gap": models[bound],
        }
    )
    return models.loc[order.sort_values(list(order)).index[:1]]


def choose(sweep: pd.DataFrame, settings: RetrainOptions, criterion: str, number: int | None = None) -> pd.DataFrame:
    """The `chosen` table, with the model of this `number` or else the best (of `settings.penalty`, if set)."""
    sweep = upgraded(sweep)
    best = _best(sweep[(sweep.seed == settings.seed) & reasons(sweep, settings, criterion).isna()], settings, criterion)
    chosen = best if number is None else select(sweep, model=number, seed=settings.seed)
    if number is not None and chosen.empty:
        raise InputError(f"There is no model {number} among the first seed's. Choose one of those in 'sweep'.")
    return chosen.assign(
        levelled_down=chosen.get(f"levels_down_{criterion}", chosen.levelled_down),
        within_max_gap=is_within(chosen, settings, criterion),
        criterion=criterion,
        max_gap=max_gap(settings),
        picked=~chosen.model.isin(best.model),
    ).reset_index(drop=True)


def with_choice(result: Result, settings: RetrainOptions, criterion: str, number: int | None = None) -> Result:
    """The result with its choice made again: the tables `chosen` and `chosen_gaps`, and the notices about them."""
    tables = dict(result.tables)
    if "sweep_gaps" not in tables:  # An earlier release kept only the chosen model's.
        known = tables.get("chosen_gaps", pd.DataFrame())
        tables["sweep_gaps"] = known.assign(model=next(iter(tables["chosen"].model), -1))
    chosen, gaps = choose(tables["sweep"], settings, criterion, number), tables["sweep_gaps"]
    chosen_gaps = gaps[gaps.model.isin(chosen.model)].drop(columns="model").reset_index(drop=True)
    tables |= {"chosen": chosen, "chosen_gaps": chosen_gaps if len(chosen_gaps) else pd.DataFrame()}
    if "sweep_basis" in tables:  # There may be no chosen model to hold it.
        tables["sweep_basis"] = tables["sweep_basis"].assign(criterion=criterion)
    bulky = set(result.models) - set(chosen.model) if settings.fine_tune else ()  # Each holds a whole encoder.
    kept = [notice for notice in result.notices if Notice.of(notice).code != _CHOICE]
    return replace(result, tables=tables, bulky=bulky, notices=(*_notices(chosen), *kept))


def _notices(chosen: pd.DataFrame) -> list[str]:
    if chosen.empty:
        text = "No fix was found: no model that may be offered clearly beats giving everyone the same decision."
        return [Notice(text, code=_CHOICE)]
    row, notices = chosen.iloc[0], list[str]()
    name, gap = model_name(row), f"{row.criterion.replace('_', ' ')} gap"
    if not (row.within_max_gap or row.picked):
        missed = f"No model keeps the {gap} surely within {row.max_gap:g} on validation rows, of those on offer."
        nearest = f"The nearest is '{name}', at up to {row[f'validation_{row.criterion}_high']:.3f}"
        text = f"{missed} {nearest}; it stands as the chosen model, unless you accept more."
        notices.append(Notice(text, "max_gap", code=_CHOICE))
    if row.levelled_down:
        text = f"The chosen model ({name}) narrows the gap only by treating the better-off group worse"
        notices.append(Notice(f"{text}: the worst-off group hardly gains, or loses.", code=_CHOICE))
    return notices


def best_of(sweep: pd.DataFrame, settings: RetrainOptions, criterion: str) -> dict[str, int]:
    """For the first seed, the numbers of the user's model, of the unregularised one (`none`) and of each method's best.

    The first of them is the one that costs are measured against.
    """
    first = upgraded(sweep)[sweep.seed == settings.seed]
    starts = {"yours": first.method == "yours", "none": first.method.isin(PENALTIES) & (first["lambda"] == 0)}
    best = {name: int(first[mask].model.iloc[0]) for name, mask in starts.items() if mask.any()}
    for method, models in first[(first["lambda"] != 0) & ~starts["yours"]].groupby("method", sort=False):
        best |= {str(method): int(number) for number in _best(models, settings, criterion).model}
    return best
