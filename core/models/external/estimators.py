"""What a fitted estimator, with all that is nested in it, declares of its input; and its own answers."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ...data.table import matching
from .backend import in_model_order
from .boosters import booster_names, is_from, lightgbm_types, xgboost_types
from .schema import ColumnType

_MAX_DEPTH, _MAX_MEMBERS = 20, 50


def feature_names(model: Any, depth: int = 0) -> tuple[str, ...]:
    """The columns that it was fitted on, in order, or none if it was fitted on an array."""
    if is_from(model, "xgboost", "Booster") or is_from(model, "lightgbm", "Booster"):
        return booster_names(model)
    if is_from(model, "catboost", "CatBoost"):
        names = tuple(model.feature_names_ or ())
        return () if names == tuple(map(str, range(len(names)))) else names
    declared = tuple(map(str, getattr(model, "feature_names_in_", ())))
    if declared[:1] == ("Column_0",):  # Made up by LightGBM.
        declared = ()
    if depth > _MAX_DEPTH or not any(is_from(model, *base) for base in _WRAPPERS):
        return declared
    parts = [step for _, step in model.steps[:1]] if is_from(model, "sklearn", "Pipeline") else _parts(model)
    nested = [names for part in parts if (names := feature_names(part, depth + 1))]
    # An ensemble may have its names from a LightGBM member, while the others insist on the spaces.
    first = declared or next(iter(nested), ())
    alike = [names for names in nested if _underscored(names) == _underscored(first)]
    return min([first, *alike], key=lambda names: "".join(names).count("_"))


_WRAPPERS = [
    ("sklearn", name)
    for name in (
        "Pipeline",
        "MetaEstimatorMixin",
        "BaseThresholdClassifier",
        "CalibratedClassifierCV",
        "_CalibratedClassifier",
        "FrozenEstimator",
    )
]


def _underscored(names: Sequence[str]) -> list[str]:
    return [name.replace(" ", "_") for name in names]


def _parts(model: Any) -> list[Any]:
    """The estimators and boosters that it holds, alone or in lists."""

    def within(value: Any, depth: int) -> Iterator[Any]:
        if isinstance(value, list | tuple) and depth < 3:
            yield from (part for item in value[:_MAX_MEMBERS] for part in within(item, depth + 1))
        elif not isinstance(value, type) and (
            hasattr(value, "get_params") or type(value).__name__ in ("Booster", "_CalibratedClassifier")
        ):
            yield value

    return list(within(list(getattr(model, "__dict__", {}).values()), 0))


def column_types(model: Any, cells: pd.DataFrame) -> dict[str, ColumnType]:
    """How it reads the table's columns. Where two of its parts differ, one that sees a column as it is comes first."""
    cells = in_model_order(cells, feature_names(model), None)
    types = _types_within(model, list(cells), cells, 0)
    informative = [(name, kind) for name, kind in types if kind.is_category or not kind.indirect]
    return dict(sorted(informative, key=lambda pair: (pair[1].indirect, not pair[1].is_category))[::-1])


def _types_within(
    part: Any, names: list[str | None], cells: pd.DataFrame, depth: int
) -> Iterator[tuple[str, ColumnType]]:
    """`names` has the table's name for each column that `part` is given, or None for one that was made on the way."""
    if depth > _MAX_DEPTH:
        return
    if declared := feature_names(part):  # A column transformer puts its own name in front.
        matched = (matching(name, cells.columns) or matching(name.split("__")[-1], cells.columns) for name in declared)
        names = [next(iter(matches), None) for matches in matched]
    if is_from(part, "sklearn", "Pipeline"):
        earlier: list[Any] = []
        for _, step in part.steps:
            only_imputed = all(is_from(before, "sklearn", "SimpleImputer") for before in earlier)
            for name, kind in _types_within(step, names, cells, depth + 1):
                is_direct = not earlier or (only_imputed and kind.kind == "encoded")
                yield name, kind if is_direct else replace(kind, indirect=True)
            earlier += [] if step in (None, "passthrough") else [step]
            names = _names_after(step, names)
    elif is_from(part, "sklearn", "ColumnTransformer"):
        for _, step, chosen in getattr(part, "transformers_", ()):
            given: list[str | None] = []
            with suppress(IndexError, TypeError):  # Columns that are chosen by name are known to the step itself.
                given = list(np.atleast_1d(np.array(names, dtype=object)[chosen]))
            yield from _types_within(step, given, cells, depth + 1)
    elif (types := _declared_types(part, names, cells)) is not None:
        yield from ((name, kind) for name, kind in zip(names, types, strict=False) if name)
    else:
        for inner in _parts(part):
            yield from _types_within(inner, names, cells, depth + 1)


def _names_after(step: Any, names: list[str | None]) -> list[str | None]:
    """A step that does not say what it gives is taken to keep its columns."""
    with suppress(Exception):  # It may be the user's own code.
        given = list(getattr(step, "feature_names_in_", [f"x{position}" for position in range(len(names))]))
        sources = dict(zip(given, names, strict=False))
        return [sources.get(name) or sources.get(name.split("__")[-1]) for name in step.get_feature_names_out(given)]
    return names


def _declared_types(part: Any, names: list[str | None], cells: pd.DataFrame) -> list[ColumnType] | None:
    if is_from(part, "catboost", "CatBoost") and part.is_fitted():
        strings = {*part.get_cat_feature_indices(), *part.get_text_feature_indices()}
        types = [ColumnType("string" if i in strings else "number") for i in range(len(part.feature_names_))]
    elif (is_xgboost := is_from(part, "xgboost", "Booster")) or is_from(part, "lightgbm", "Booster"):
        if None in names or len(names) != (part.num_features() if is_xgboost else part.num_feature()):
            return []
        types = (xgboost_types if is_xgboost else lightgbm_types)(part, cells[names])
    elif "categories_" in getattr(part, "__dict__", ()):
        types = [ColumnType("encoded", pd.Index(list(levels), dtype=object)) for levels in part.categories_]
    else:
        return None
    return types if len(types) == len(names) else []


def predict_probabilities(model: Any, x: Any) -> Any:
    """What its `predict_proba` gives. Under XGBoost's `binary:logitraw`, that is a logit and one minus the logit."""
    values, last = model.predict_proba(x), getattr(model, "best_estimator_", model)
    last = last.steps[-1][1] if is_from(last, "sklearn", "Pipeline") else last
    if is_from(last, "xgboost", "XGBModel") and last.objective == "binary:logitraw":
        return expit(np.outer(values[:, 1], [-1, 1]))
    return values


def predict_decisions(model: Any, x: Any, rows: int) -> np.ndarray | None:
    """What its `predict` gives, if that decides. In a model that names no classes, it may give probabilities."""
    if not hasattr(model, "predict"):
        return None
    decided = np.ravel(model.predict(x))
    if hasattr(model, "classes_"):
        return decided
    if len(decided) != rows or (decided.dtype.kind == "f" and not np.array_equal(decided, decided.round())):
        return None
    return decided.astype(int) if decided.dtype == bool else decided
