"""ONNX and XGBoost model files. Neither format holds code, and no pickle is ever opened."""

import hashlib
import json
import os
import re
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from ...data.outcomes import MODEL_TRUTH
from ...data.values import TEXT, fold
from ...errors import InputError, listing
from .backend import Backend, by_name
from .code import guarded
from .replies import Reply, read_reply

_TYPES = {"float": np.float32, "double": np.float64, "string": object}


def file_backend(name: str, content: bytes, positive: str | None, path: Path | None = None) -> Backend:
    """`path` is where the file lies, for an ONNX model whose weights are in files beside it."""
    suffix, digest = Path(name).suffix.lower(), hashlib.sha256(content).hexdigest()
    if content.startswith(b"\x80") or suffix in (".pkl", ".pickle", ".joblib", ".pt", ".pth", ".sav", ".dill"):
        raise InputError(
            f"{name} is a pickle, which can run any code, so it is never opened. Convert the model to ONNX, or load it "
            "in a function of your own and name that, as in score.py:score."
        )
    if suffix == ".onnx":
        with tempfile.TemporaryDirectory() as folder:  # An upload has no neighbours to read.
            if path is None:
                (path := Path(folder, "model.onnx")).write_bytes(content)
            return _onnx(name, path, digest, positive)
    if content.lstrip().startswith(b"{") and b"learner" in content:
        return _xgboost(name, content, digest, positive)
    raise InputError(f"{name} is not a model that can be read. Give an .onnx file, or XGBoost's .json or .ubj.")


def _extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"This scorer needs {module}. Install it, or Evenhand with its '{extra}' extra.") from None


def _onnx(name: str, path: Path, digest: str, positive: str | None) -> Backend:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime = _extra("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.log_severity_level = 4
    with guarded(f"The ONNX model {name} cannot be loaded"):
        session = runtime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    inputs, outputs = session.get_inputs(), session.get_outputs()
    scores = [own.name for own in outputs if re.search("float|double", own.type)]
    scores = [own for own in scores if "prob" in own.lower()] or scores
    labels = [own.name for own in outputs if "label" in own.name.lower() and own.name not in scores][:1]
    if len(scores) != 1:
        named = listing(own.name for own in outputs)
        raise InputError(f"The ONNX model {name} has no single output of probabilities among {named}. Export one.")

    def call(rows: pd.DataFrame) -> Reply:
        if len(inputs) > 1:  # Converters spell a column's punctuation as underscores.
            rows = by_name(rows, [own.name for own in inputs], lambda own: re.sub(r"\W", "_", fold(own)))
        parts = [rows[[own.name]] for own in inputs] if len(inputs) > 1 else [rows]
        with guarded(f"The ONNX model {name} cannot read these columns"):
            feed = {own.name: _tensor(part, own) for own, part in zip(inputs, parts, strict=True)}
            values, *decided = session.run([*scores, *labels], feed)
        return read_reply(values, len(rows), positive, *decided)

    fixed = any(own.shape and isinstance(own.shape[0], int) for own in inputs)
    return Backend(f"your ONNX model {Path(name).name}", digest, call, 1 if fixed else 4_096)


def _tensor(columns: pd.DataFrame, wanted: Any) -> np.ndarray:
    kind = wanted.type.removeprefix("tensor(").removesuffix(")")
    if kind.startswith(("int", "uint")) and not (columns.astype(float) % 1 == 0).all(axis=None):
        raise ValueError(f"'{wanted.name}' takes whole numbers without blanks")
    columns = columns.astype(TEXT).fillna("") if kind == "string" else columns.astype(float)
    values = np.asarray(columns.to_numpy(_TYPES.get(kind, kind)))
    return values[:, 0] if len(wanted.shape) == 1 and values.shape[1] == 1 else values


def _xgboost(name: str, content: bytes, digest: str, positive: str | None) -> Backend:
    xgboost = _extra("xgboost", "xgboost")
    with guarded(f"The XGBoost model {name} cannot be loaded"):
        booster = xgboost.Booster(model_file=bytearray(content))
        objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
        has_categories = "c" in (booster.feature_types or ())
        known = dict(booster.get_categories(export_to_arrow=True).to_arrow() or ()) if has_categories else {}
    if objective not in ("binary:logistic", "reg:logistic", "multi:softprob", "multi:softmax"):
        raise InputError(f"The XGBoost model {name} ({objective}) gives no probabilities. Give a classifier.")
    levels = {column: own.to_pylist() for column, own in known.items() if own is not None and len(own)}
    if has_categories and not levels:
        raise InputError(
            f"The XGBoost model {name} reads categories by number, and does not say which is which. Fit it on a "
            "DataFrame with XGBoost 3.1 or later, or call it from a function of your own."
        )
    columns, is_binary = tuple(booster.feature_names or ()), objective.endswith("logistic")
    rounds = 0, int(booster.attr("best_iteration") or -1) + 1  # As its scikit-learn wrapper does after early stopping.

    def call(rows: pd.DataFrame) -> Reply:
        rows = by_name(rows, columns) if columns else rows
        if not columns and rows.shape[1] != booster.num_features():
            raise InputError(f"The XGBoost model {name} reads {booster.num_features()} features. Give those, in order.")
        with guarded(f"The XGBoost model {name} cannot read these columns"):
            typed = {
                column: pd.Categorical(own.where(own.isin(levels[column])), levels[column])
                if column in levels
                else own.astype(float)
                for column, own in rows.items()
            }
            matrix = xgboost.DMatrix(pd.DataFrame(typed) if columns else rows.to_numpy(float), enable_categorical=True)
            values = booster.predict(matrix, output_margin=not is_binary, iteration_range=rounds).astype(float)
        if is_binary and fold(positive) in MODEL_TRUTH["0"]:  # Its one probability is that of 1.
            values = np.column_stack([1 - values, values])
        return read_reply(values if is_binary else softmax(values, axis=1), len(rows))

    spelled = frozenset(level for own in levels.values() for level in own if isinstance(level, str))
    return Backend(f"your XGBoost model {Path(name).name}", digest, call, columns=columns, levels=spelled)
