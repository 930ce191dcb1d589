"""XGBoost's and LightGBM's own boosters: the columns and categories that they declare, and their probabilities."""

import json
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit, softmax

from ...data.outcomes import MODEL_TRUTH
from ...data.values import fold
from ...errors import InputError, listing
from .backend import Backend, guarded, in_model_order
from .replies import Reply, read_reply
from .schema import ColumnType, level_matches

_XGBOOST_BINARY = ("binary:logistic", "reg:logistic", "binary:logitraw", "binary:hinge")
_LIGHTGBM_CLASSIFIERS = ("binary", "cross_entropy", "multiclass", "multiclassova")


def is_from(model: Any, library: str, name: str) -> bool:
    """As `isinstance`, without importing the library."""
    return any((base.__module__.split(".")[0], base.__name__) == (library, name) for base in type(model).__mro__)


def booster_names(booster: Any) -> tuple[str, ...]:
    """LightGBM makes names up where it was given none, and spells a space as an underscore."""
    if is_from(booster, "xgboost", "Booster"):
        return tuple(booster.feature_names or ())
    names = tuple(booster.feature_name())
    return () if names == tuple(f"Column_{position}" for position in range(len(names))) else names


def xgboost_backend(booster: Any, description: str, identity: str, positive: str | None) -> Backend:
    import xgboost

    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    if objective not in (*_XGBOOST_BINARY, "multi:softprob", "multi:softmax"):
        raise InputError(f"The XGBoost model ({objective}) gives no probabilities. Give a classifier.")
    if "c" in (booster.feature_types or ()) and not (booster.feature_names and _stored_levels(booster)):
        raise _unnamed_categories()
    names, is_binary = booster_names(booster), objective in _XGBOOST_BINARY
    rounds = 0, int(booster.attr("best_iteration") or -1) + 1  # As its scikit-learn wrapper does after early stopping.

    def ordered(rows: pd.DataFrame) -> pd.DataFrame:
        return in_model_order(rows, names, booster.num_features())

    def call(rows: pd.DataFrame) -> Reply:
        rows = ordered(rows)
        with guarded("The XGBoost model cannot read these columns"):
            cells = rows.set_axis(list(names), axis=1) if names else rows.to_numpy(float)
            matrix = xgboost.DMatrix(cells, enable_categorical=True)
            values = booster.predict(matrix, output_margin=not is_binary, iteration_range=rounds).astype(float)
        if not is_binary:
            return read_reply(softmax(values, axis=1), len(rows))
        # XGBClassifier leaves this mark on its files. It decides above 0.5, even where that is a logit.
        decided = (values > 0.5).astype(int) if booster.attr("scikit_learn") else None
        return _binary(expit(values) if objective == "binary:logitraw" else values, positive, decided)

    def column_types(cells: pd.DataFrame) -> dict[str, ColumnType]:
        return dict(zip(cells := ordered(cells), xgboost_types(booster, cells), strict=True))

    return Backend(
        description,
        identity,
        call,
        columns=names,
        column_types=column_types,
        is_positional=not names,
        forgets_missing=True,
    )


def lightgbm_backend(booster: Any, description: str, positive: str | None) -> Backend:
    objective, names = booster.dump_model(1).get("objective", "custom").split()[0], booster_names(booster)
    if objective not in _LIGHTGBM_CLASSIFIERS:
        raise InputError(f"The LightGBM model ({objective}) gives no probabilities. Give a classifier.")

    def ordered(rows: pd.DataFrame) -> pd.DataFrame:
        return in_model_order(rows, names, booster.num_feature())

    def call(rows: pd.DataFrame) -> Reply:
        with guarded("The LightGBM model cannot read these columns"):
            values = booster.predict(ordered(rows))
        if values.ndim == 1:
            return _binary(values, positive)
        return read_reply(values / values.sum(1, keepdims=True), len(rows))  # One-vs-all scores do not add up to 1.

    def column_types(cells: pd.DataFrame) -> dict[str, ColumnType]:
        return dict(zip(cells := ordered(cells), lightgbm_types(booster, cells), strict=True))

    return Backend(description, description, call, columns=names, column_types=column_types, is_positional=not names)


def _binary(values: np.ndarray, positive: str | None, decided: np.ndarray | None = None) -> Reply:
    """A booster's one probability is that of the class 1, whichever is positive."""
    both = np.column_stack([1 - values, values]) if fold(positive) in MODEL_TRUTH["0"] else values
    return read_reply(both, len(values), decided=decided)


def xgboost_types(booster: Any, cells: pd.DataFrame) -> list[ColumnType]:
    """`cells` has the table's columns, in the booster's order."""
    if "c" not in (booster.feature_types or ()) or not booster.feature_names:
        return [ColumnType("number")] * cells.shape[1]
    levels, types = _stored_levels(booster), []
    for name, kind, (_, column) in zip(booster.feature_names, booster.feature_types, cells.items(), strict=True):
        if kind != "c":
            types.append(ColumnType("number"))
        elif name in levels:
            types.append(ColumnType("categorical", _xgboost_levels(levels[name], column)))
        elif isinstance(column.dtype, pd.CategoricalDtype):
            types.append(ColumnType("categorical", column.cat.categories))
        else:
            raise _unnamed_categories()
    return types


def _stored_levels(booster: Any) -> dict[str, pa.Array]:
    stored = booster.get_categories(export_to_arrow=True).to_arrow() if hasattr(booster, "get_categories") else None
    return {name: levels for name, levels in stored or () if levels is not None and len(levels)}


def _unnamed_categories() -> InputError:
    return InputError(
        "The XGBoost model reads categories by number, and does not say which is which. Fit it on a DataFrame with "
        "XGBoost 3.1 or later, or call it from a function of your own."
    )


def _xgboost_levels(stored: pa.Array, column: pd.Series) -> pd.Index:
    """XGBoost counts a level's letters and keeps that many bytes, so one accent garbles it and all that follow.

    The levels are then those of the table, if they garble to the same.
    """
    if not pa.types.is_string(stored.type):
        return pd.Index(stored.to_numpy())
    raw = stored.view(pa.binary()).to_pylist()
    if all(level.isascii() for level in raw):
        return pd.Index(stored.to_pylist())
    for levels in (column.astype("category").cat.categories, column.dropna().astype(str).str.strip().unique()):
        for ordered in (list(map(str, levels)), sorted(map(str, levels))):
            joined, ends = "".join(ordered).encode(), accumulate(map(len, ordered), initial=0)
            if raw in ([joined[start:end] for start, end in pairwise(ends)], [level.encode() for level in ordered]):
                return pd.Index(ordered)
    raise InputError(
        f"XGBoost has not kept the categories of '{column.name}' whole, since some have letters outside ASCII. Give a "
        "DataFrame in which that column has the categories of training, or call the model from a function of your own."
    )


def lightgbm_types(booster: Any, cells: pd.DataFrame) -> list[ColumnType]:
    """Each column's type. LightGBM stores the levels of its categoricals in order, but not their columns.

    Candidate columns are narrowed by one test after another, until just one increasing assignment is left.
    """
    types = [ColumnType("number")] * cells.shape[1]
    if not (all_levels := booster.pandas_categorical):
        return types
    dump = booster.dump_model(1)
    infos = [dump["feature_infos"].get(name) for name in dump["feature_names"]]

    def holds_codes(position: int, levels: Sequence[Any]) -> bool:
        return not (info := infos[position]) or -1 <= info["min_value"] <= info["max_value"] < len(levels)

    def has_levels(position: int, levels: Sequence[Any]) -> bool:
        return any(level_matches(cells.iloc[:, position].dropna().unique(), levels, any_case=True).values())

    options = [[i for i in range(len(infos)) if holds_codes(i, levels)] for levels in all_levels]
    flagged = booster.params.get("categorical_column") or booster.params.get("categorical_feature") or ()
    typed = [i for i, dtype in enumerate(cells.dtypes) if isinstance(dtype, pd.CategoricalDtype)]
    for fits in (lambda *_: True, has_levels, lambda i, _: i in typed, lambda i, _: i in flagged):
        narrowed = [[i for i in cols if fits(i, levels)] for cols, levels in zip(options, all_levels, strict=True)]
        options = [new or old for new, old in zip(narrowed, options, strict=True)]
        earliest = _increasing_choice(options)
        latest = [-i for i in _increasing_choice([-i for i in cols] for cols in reversed(options))][::-1]
        if earliest == latest and len(earliest) == len(all_levels):
            for position, levels in zip(earliest, all_levels, strict=True):
                types[position] = ColumnType("categorical", pd.Index(levels))
            return types
    raise InputError(
        f"The LightGBM model does not say which of {listing(cells, 20)} are its {len(all_levels)} categories. Give a "
        "DataFrame in which just those are categorical, or call the model from a function of your own."
    )


def _increasing_choice(options: Iterable[Sequence[int]]) -> list[int]:
    """Greedily, the least value of each set that exceeds the previous choice. Stops at a set that has none."""
    chosen: list[int] = []
    for positions in options:
        if not (later := [i for i in positions if not chosen or i > chosen[-1]]):
            break
        chosen.append(min(later))
    return chosen
