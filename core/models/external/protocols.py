"""The JSON that an endpoint is sent, and where in its reply the probabilities are."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ...data.values import tidy
from ...errors import InputError, listing
from .backend import by_name
from .replies import Kind, Reply, is_labelled, read_reply

_BATCH, _SINGLE = "$inputs", "$input"
_NAMED = ("evenhand", "mlflow", "kserve", "matrix", "huggingface")
_KEYS = ("scores", "predictions", "probabilities", "outputs")
_DATATYPES = {"floating": "FP64", "mixed-integer-float": "FP64", "integer": "INT64", "boolean": "BOOL"}
_PROBABILITIES = re.compile("prob|score", re.IGNORECASE)


class Unbatched(InputError):
    """The server read a batch of texts as one input."""


@dataclass(frozen=True)
class Tensor:
    """An input that a server of the Open Inference Protocol declares."""

    name: str
    datatype: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Request:
    """How inputs are written and a reply is read. The fields after `template` are found by asking the server."""

    name: str
    reads_text: bool
    reply_path: str | None
    is_single: bool = False
    template: Any = None
    declared: tuple[Tensor, ...] = ()
    is_matrix: bool = False
    nested: bool = False
    must_be_batched: bool = False
    asks_probabilities: bool = False
    columns: tuple[str, ...] | None = None
    """Names for the reply's nameless probabilities."""

    @classmethod
    def of(cls, shape: str | None, path: str, reads_text: bool, reply_path: str | None) -> "Request":
        """`shape` is a name, or a JSON template. By default the path tells MLflow's and KServe's servers apart."""
        usual = "mlflow" if path.endswith("/invocations") else "evenhand"
        shape = shape or ("kserve" if metadata_path(path) else usual)
        if (name := shape.lower()) in _NAMED:
            return cls("kserve" if name == "matrix" else name, reads_text, reply_path, is_matrix=name == "matrix")
        with suppress(ValueError):
            if f'"{_BATCH}"' in shape or f'"{_SINGLE}"' in shape:
                return cls("template", reads_text, reply_path, f'"{_SINGLE}"' in shape, json.loads(shape))
        raise InputError(
            f'The request must be one of {listing(_NAMED)}, or JSON with "{_BATCH}" where the list of inputs '
            f'goes, or "{_SINGLE}" for one at a time (--scorer-request).'
        )

    def with_metadata(self, metadata: Any, rows: pd.DataFrame) -> "Request":
        """With the inputs that the server declares: a tensor for each column, or one for all."""
        try:
            declared = tuple(
                Tensor(str(item["name"]), str(item["datatype"]), tuple(item["shape"])) for item in metadata["inputs"]
            )
        except (KeyError, TypeError):
            return self
        is_matrix = len(declared) == 1 and declared[0].datatype != "BYTES" and declared[0].name not in rows
        return replace(self, declared=declared, is_matrix=self.is_matrix or is_matrix)

    def declares(self, rows: pd.DataFrame) -> bool:
        """Whether the server has named each column that its model reads."""
        return not self.is_matrix and (len(self.declared) > 1 or any(item.name in rows for item in self.declared))

    @property
    def builds_frame(self) -> bool:
        """Whether the server makes a DataFrame of each batch, and guesses its types from the cells."""
        return self.name in ("mlflow", "kserve") and not (self.reads_text or self.is_matrix)

    def body(self, rows: pd.DataFrame) -> Any:
        if self.name == "kserve":
            outputs = [{"name": "predict"}, {"name": "predict_proba"}]
            return self._tensors(rows) | ({"outputs": outputs} if self.asks_probabilities else {})
        cells = {str(name): _cells(column) for name, column in rows.items()}
        records = zip(*cells.values(), strict=True)
        inputs = [row[0] if self.reads_text else dict(zip(cells, row, strict=True)) for row in records]
        if self.name == "huggingface":
            return {"inputs": [[text] for text in inputs] if self.nested else inputs, "parameters": {"top_k": None}}
        if self.name == "mlflow":  # It ignores a parameter that the model's signature lacks.
            params = {"params": {"predict_method": "predict_proba"}} if self.asks_probabilities else {}
            return {"inputs" if self.reads_text else "dataframe_records": inputs} | params
        return {"inputs": inputs} if self.template is None else _fill_template(self.template, inputs)

    def _tensors(self, rows: pd.DataFrame) -> dict[str, Any]:
        """The Open Inference Protocol: one matrix, or a tensor for each column."""
        if self.is_matrix and not self.reads_text:
            matrix = self.declared[0] if len(self.declared) == 1 else Tensor("input-0", "FP64", ())
            cells = [cell for row in zip(*(_cells(column) for _, column in rows.items()), strict=True) for cell in row]
            return {"inputs": [_tensor(matrix, cells) | {"shape": list(rows.shape)}]}
        if self.declares(rows):
            rows = by_name(rows, [item.name for item in self.declared])
        declared = self.declared if len(self.declared) == rows.shape[1] else [_undeclared(rows[name]) for name in rows]
        tensors = [_tensor(item, _cells(column)) for item, (_, column) in zip(declared, rows.items(), strict=True)]
        return {"inputs": tensors} | ({} if self.reads_text else {"parameters": {"content_type": "pd"}})

    def read(self, content: Any, rows: int, positive: str | None) -> Reply:
        if self.must_be_batched and isinstance(content, list) and content and all(map(is_labelled, content)):
            raise Unbatched
        scores, are_predictions = _scores_in(content, self.reply_path, self.is_single)
        decided = None
        if (
            isinstance(scores, list)
            and scores
            and all(isinstance(item, Mapping) and "shape" in item for item in scores)
        ):
            tensor = _probability_tensor(scores)
            are_predictions = not _PROBABILITIES.search(str(tensor.get("name")))
            if self.asks_probabilities and not are_predictions:
                decided = next((_array(item) for item in scores if item.get("name") == "predict"), None)
            scores = _array(tensor)
        elif self.is_single and not (isinstance(scores, list) and len(scores) == 1):
            scores = [scores]
        reply = read_reply(scores, rows, positive)
        if decided is not None and len(reply.classes or ()) == 2:
            return replace(reply, labels=read_reply(decided, rows).labels, kind=Kind.PREDICTIONS)
        reply = replace(reply, classes=self.columns) if self.columns and reply.classes else reply
        return replace(reply, kind=Kind.PREDICTIONS) if are_predictions else reply


def metadata_path(path: str) -> str | None:
    """Where a server of the Open Inference Protocol describes the model that is called at `path`."""
    return path.removesuffix("/infer") if re.search(r"/v2/models/.+/infer$", path) else None


def _cells(column: pd.Series) -> list[Any]:
    """Plain lists, since the time between calls is the endpoint's idle time."""
    return [None if pd.isna(cell) else cell for cell in column.tolist()]


def _fill_template(template: Any, inputs: list[Any]) -> Any:
    if isinstance(template, dict):
        return {key: _fill_template(value, inputs) for key, value in template.items()}
    if isinstance(template, list):
        return [_fill_template(value, inputs) for value in template]
    return inputs if template == _BATCH else inputs[0] if template == _SINGLE else template


def _undeclared(column: pd.Series) -> Tensor:
    """Only floats and text can hold a blank."""
    datatype = _DATATYPES.get(infer_dtype(column.dropna().tolist()), "FP64" if column.dtype.kind in "biuf" else "BYTES")
    return Tensor(str(column.name), "FP64" if datatype != "BYTES" and column.hasnans else datatype, (-1,))


def _tensor(wanted: Tensor, cells: list[Any]) -> dict[str, Any]:
    def typed(cell: Any) -> Any:
        if cell is None or isinstance(cell, str):
            return cell
        if wanted.datatype == "BYTES":
            return tidy(cell)  # A code in digits has no ".0".
        if wanted.datatype.startswith("FP") and isinstance(cell, int):
            return float(cell)
        return int(cell) if "INT" in wanted.datatype and isinstance(cell, float) and cell.is_integer() else cell

    shape = [len(cells), 1][: max(len(wanted.shape), 1)]
    tensor = {"name": wanted.name, "shape": shape, "datatype": wanted.datatype, "data": list(map(typed, cells))}
    return tensor | ({"parameters": {"content_type": "str"}} if wanted.datatype == "BYTES" else {})


def _scores_in(reply: Any, path: str | None, is_single: bool) -> tuple[Any, bool]:
    """The answers, and whether the server calls them predictions.

    `path` has keys and positions, parted by dots. A key is looked up in each item of a list.
    """
    key = ""
    if path:
        for key in path.split("."):
            reply = _within(reply, key)
    elif isinstance(reply, Mapping) and (key := next((name for name in _KEYS if name in reply), "")):
        reply = reply[key]
    elif isinstance(reply, Mapping) and not is_single:
        raise InputError(
            f"The scorer's reply has {listing(reply) or 'nothing'}, and no 'scores'. "
            "Say where in it the probabilities are (--scorer-reply)."
        )
    return reply, key == "predictions"


def _within(reply: Any, key: str) -> Any:
    if isinstance(reply, list):
        is_position = key.isdecimal() and int(key) < len(reply)
        return reply[int(key)] if is_position else [None if item is None else _within(item, key) for item in reply]
    if not isinstance(reply, Mapping) or key not in reply:
        available = f", only {listing(reply)}" if isinstance(reply, Mapping) else ""
        raise InputError(f"The scorer's reply has no '{key}'{available}. Correct the path (--scorer-reply).")
    return reply[key]


def _probability_tensor(tensors: list[Mapping[str, Any]]) -> Mapping[str, Any]:
    floats = [item for item in tensors if str(item.get("datatype")).startswith("FP")] or tensors
    chosen = [item for item in floats if _PROBABILITIES.search(str(item.get("name")))] or floats
    if len(chosen) > 1:
        raise _no_tensor(tensors)
    return chosen[0]


def _array(tensor: Mapping[str, Any]) -> np.ndarray:
    try:
        return np.array(tensor["data"], dtype=object).reshape(tensor["shape"])
    except (ValueError, KeyError, TypeError):
        raise _no_tensor([tensor]) from None


def _no_tensor(tensors: list[Mapping[str, Any]]) -> InputError:
    return InputError(
        f"The scorer's outputs, {listing(item.get('name') for item in tensors)}, hold no single tensor of "
        "probabilities. Say where they are (--scorer-reply)."
    )
