"""A Python function or a fitted estimator, given as it is or named as `module:name` or `file.py:name`."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache, partial, reduce
from importlib import import_module, util
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from ...data.values import tidy
from ...errors import InputError, listing
from ..versions import as_pandas_reads
from .backend import Backend, by_name, guarded
from .boosters import is_from, lightgbm_backend, xgboost_backend
from .estimators import column_types, feature_names, predict_decisions, predict_probabilities
from .replies import Kind, Reply, read_reply


def import_spec(spec: str) -> Any:
    location, _, name = spec.rpartition(":")
    path = Path(location).expanduser().resolve()
    if location.endswith(".py") and not path.is_file():
        raise InputError(f"There is no file {location} for the scorer. Check the path.")
    if (folder := str(path.parent if location.endswith(".py") else Path.cwd())) not in sys.path:
        sys.path.append(folder)  # Last, so that a file of the user's hides no library.
    with guarded(f"The scorer {spec} cannot be loaded"):
        module = _run(path, path.read_bytes()) if location.endswith(".py") else import_module(location)
        return reduce(getattr, name.split("."), module)


@lru_cache(8)
def _run(path: Path, source: bytes) -> ModuleType:
    """A file is run once, for as long as it stays the same."""
    spec = util.spec_from_file_location(f"_scorer_{hashlib.sha256(bytes(path) + source).hexdigest()[:12]}", path)
    assert spec is not None
    module = sys.modules[spec.name] = util.module_from_spec(spec)
    exec(compile(source, path, "exec"), vars(module))
    return module


def code_backend(model: Any, name: str | None, reads_text: bool, positive: str | None) -> Backend:
    if getattr(model, "__name__", "") == "predict_proba" and hasattr(getattr(model, "__self__", None), "classes_"):
        model = model.__self__  # The method alone would lose the names of the classes.
    called = f" {name}" if name else ""
    if is_from(model, "xgboost", "Booster"):
        return xgboost_backend(model, f"your XGBoost model{called}", f"XGBoost{called}", positive)
    if is_from(model, "lightgbm", "Booster"):
        return lightgbm_backend(model, f"your LightGBM model{called}", positive)
    if is_from(model, "catboost", "CatBoost") and not hasattr(model, "predict_proba"):
        with guarded("The CatBoost model is no classifier"):
            model = import_module("catboost").to_classifier(model)
    if hasattr(model, "predict_proba") or (hasattr(model, "predict") and hasattr(model, "classes_")):
        return _estimator_backend(model, f"your {type(model).__name__}{called}", reads_text)
    if not callable(model) or isinstance(model, type):
        raise InputError(
            f"The scorer, a {type(model).__name__}, is neither a function nor a fitted classifier. "
            "Give one of those, a URL, or an ONNX or XGBoost file."
        )
    return _function_backend(model, name or getattr(model, "__name__", type(model).__name__), reads_text, positive)


def _input_hint(rows: pd.DataFrame, reads_text: bool) -> str:
    columns = listing((f"{name} ({kind})" for name, kind in rows.dtypes.items()), 20, quote=False)
    return " It was given a list of texts." if reads_text else f" It was given the columns {columns}."


def _function_backend(function: Callable[[Any], Any], name: str, reads_text: bool, positive: str | None) -> Backend:
    def call(rows: pd.DataFrame) -> Reply:
        with guarded("The scorer raised an error", _input_hint(rows, reads_text)):
            answer = function(rows.iloc[:, 0].tolist() if reads_text else as_pandas_reads(rows))
            answer = list(answer) if isinstance(answer, Iterator) else answer
        if isinstance(answer, pd.Series | pd.DataFrame) and answer.index.sort_values().equals(rows.index):
            answer = answer.loc[rows.index]  # It may have sorted or grouped them.
        return read_reply(answer, len(rows), positive)

    code = getattr(function, "__code__", None)
    identity = repr((name, code and (code.co_filename, code.co_firstlineno, code.co_code)))
    description = "your function" if name == "<lambda>" else f"your function {name}"
    return Backend(description, identity, call, 64 if reads_text else 1_024, resumes=True)


def _estimator_backend(model: Any, description: str, reads_text: bool) -> Backend:
    """A backend for a fitted classifier. Its decisions come from its `predict`."""
    columns = feature_names(model)
    classes = tuple(map(tidy, getattr(model, "classes_", ()))) or None
    is_positional = not (columns or reads_text) and hasattr(model, "n_features_in_")

    def call(rows: pd.DataFrame) -> Reply:
        rows = as_pandas_reads(rows)
        given = by_name(rows, columns) if columns else rows.iloc[:, 0].tolist() if reads_text else rows
        given = rows.to_numpy() if is_positional else given
        with guarded("The scorer raised an error", _input_hint(rows, reads_text)):
            decided = predict_decisions(model, given, len(rows))
            if hasattr(model, "predict_proba"):
                values = predict_probabilities(model, given)
            else:
                values = np.asarray(decided)[:, None] == np.asarray(model.classes_)
        reply = read_reply(values, len(rows), decided=decided)
        if classes and reply.values.shape[1] != len(classes):
            raise InputError(
                f"The scorer gives {reply.values.shape[1]} probabilities for {listing(classes)}. Check it."
            )
        kind = Kind.NUMBERS if hasattr(model, "predict_proba") else Kind.PREDICTIONS
        return Reply(reply.values, classes or reply.classes, reply.decided, kind=kind)

    return Backend(
        description,
        description,
        call,
        classes=classes,
        columns=columns,
        column_types=partial(column_types, model),
        is_positional=is_positional,
    )
