"""An ONNX model: its inputs, the categories that its encoders know, and its probabilities."""

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...data.values import TEXT
from ...errors import InputError, listing
from .backend import Backend, guarded, import_extra, in_model_order
from .replies import Reply, read_reply
from .schema import ColumnType

_TYPES = {"float": np.float32, "double": np.float64, "string": object}
_LEVELS = {"OneHotEncoder": "cats_strings", "LabelEncoder": "keys_strings", "CategoryMapper": "cats_strings"}
_KEEP_CELLS = ("Concat", "Gather", "ArrayFeatureExtractor", "Identity", "Reshape", "Squeeze", "Unsqueeze", "Where")


def onnx_backend(name: str, path: Path, content: bytes, digest: str, positive: str | None) -> Backend:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime = import_extra("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.log_severity_level = 4
    with guarded(f"The ONNX model {name} cannot be loaded"):
        session = runtime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    inputs, outputs = session.get_inputs(), session.get_outputs()
    scores = [output.name for output in outputs if re.search("float|double", output.type)]
    scores = [output for output in scores if "prob" in output.lower()] or scores
    labels = [output.name for output in outputs if "label" in output.name.lower() and output.name not in scores][:1]
    if len(scores) != 1:
        named = listing(output.name for output in outputs)
        raise InputError(f"The ONNX model {name} has no single output of probabilities among {named}. Export one.")
    names = tuple(tensor.name for tensor in inputs) if len(inputs) > 1 else ()
    width = _width(inputs[0])

    def column_types(cells: pd.DataFrame) -> dict[str, ColumnType]:
        types, levels = {}, _levels(content, inputs) if "string" in map(_kind, inputs) else {}
        for position, column in enumerate(in_model_order(cells, names, width)):
            if (kind := _kind(inputs[position if names else 0])) == "string":
                types[column] = ColumnType("string", pd.Index(levels.get(position, []), dtype=object).unique())
            else:
                types[column] = ColumnType("integer" if "int" in kind else "number")
        return types

    def call(rows: pd.DataFrame) -> Reply:
        rows = in_model_order(rows, names, width)
        parts = [rows.iloc[:, [position]] for position in range(len(names))] or [rows]
        is_readable = np.ones(len(rows), dtype=bool)
        for tensor, part in zip(inputs, parts, strict=True):
            if "int" in _kind(tensor):
                is_readable &= part.notna().all(axis=1).to_numpy()
        if not is_readable.any():
            return Reply(np.full((len(rows), 1), np.nan))
        with guarded(f"The ONNX model {name} cannot read these columns"):
            feed = {tensor.name: _array(part[is_readable], tensor) for tensor, part in zip(inputs, parts, strict=True)}
            values, *decided = session.run([*scores, *labels], feed)
        reply, positions = read_reply(values, int(is_readable.sum()), positive, *decided), is_readable.cumsum() - 1
        values = np.where(is_readable[:, None], reply.values[positions], np.nan)
        return Reply(values, reply.classes, None if reply.decided is None else reply.decided[positions])

    is_fixed = any(tensor.shape and isinstance(tensor.shape[0], int) for tensor in inputs)
    return Backend(
        f"your ONNX model {Path(name).name}",
        digest,
        call,
        1 if is_fixed else 4_096,
        columns=names,
        column_types=column_types,
        is_positional=not names,
    )


def _kind(tensor: Any) -> str:
    return str(tensor.type).removeprefix("tensor(").removesuffix(")")


def _width(tensor: Any) -> int | None:
    return tensor.shape[1] if len(tensor.shape) == 2 and isinstance(tensor.shape[1], int) else None


def _array(columns: pd.DataFrame, tensor: Any) -> np.ndarray:
    kind = _kind(tensor)
    if "int" in kind and not (columns.astype(float) % 1 == 0).all(axis=None):
        raise ValueError(f"'{tensor.name}' takes whole numbers")
    columns = columns.astype(TEXT).fillna("") if kind == "string" else columns
    values = np.asarray(columns.to_numpy(_TYPES.get(kind, kind)))
    return values[:, 0] if len(tensor.shape) == 1 and values.shape[1] == 1 else values


def _levels(content: bytes, inputs: list[Any]) -> dict[int, list[str]]:
    """By a column's position, the strings that are listed in the encoders which its cells reach unchanged."""
    onnx = import_extra("onnx", "onnx")
    graph = onnx.load_model_from_string(content).graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    sources = {tensor.name: [position] for position, tensor in enumerate(inputs)}
    if len(inputs) == 1:
        sources[inputs[0].name] = list(range(_width(inputs[0]) or 1))
    levels: dict[int, list[str]] = defaultdict(list)
    for node in graph.node:
        columns = [position for name in node.input for position in sources.get(name, ())]
        if node.op_type in ("Gather", "ArrayFeatureExtractor") and len(columns) > 1 and node.input[1] in constants:
            chosen = onnx.numpy_helper.to_array(constants[node.input[1]]).ravel()
            columns = np.take(columns, chosen, mode="wrap").tolist()
        if node.op_type in _KEEP_CELLS:
            sources[node.output[0]] = columns
        for attribute in node.attribute:
            for position in columns if attribute.name == _LEVELS.get(node.op_type) else ():
                levels[position] += [level.decode(errors="replace") for level in attribute.strings]
    return levels
