"""The JSON that an endpoint is sent, and where in its reply the probabilities are."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError, listing

_BATCH, _ONE = "$inputs", "$input"
_NAMED = ("evenhand", "mlflow", "kserve", "huggingface")
_KEYS = ("scores", "predictions", "probabilities", "outputs")
_DATATYPES = {"f": "FP64", "i": "INT64", "u": "INT64", "b": "BOOL"}


class Request:
    """`shape` is a name, or a JSON template. By default the path tells MLflow's and KServe's servers from others."""

    def __init__(self, shape: str | None, path: str, reads_text: bool) -> None:
        usual = "mlflow" if path.endswith("/invocations") else "evenhand"
        shape = shape or ("kserve" if re.search(r"/v2/models/.+/infer$", path) else usual)
        self._name, self._reads_text, self._template = shape.lower(), reads_text, None
        if self._name not in _NAMED:
            try:
                self._template = json.loads(shape)
            except ValueError:
                shape = ""
            if f'"{_BATCH}"' not in shape and f'"{_ONE}"' not in shape:
                raise InputError(
                    f'The request must be one of {listing(_NAMED)}, or JSON with "{_BATCH}" where the list of inputs '
                    f'goes, or "{_ONE}" for one at a time (--scorer-request).'
                )
        self.is_single = f'"{_ONE}"' in shape

    def body(self, rows: pd.DataFrame) -> Any:
        cells = {str(name): _cells(own) for name, own in rows.items()}
        if self._name == "kserve":
            return _tensors(rows, cells)
        records = zip(*cells.values(), strict=True)
        inputs = [own[0] if self._reads_text else dict(zip(cells, own, strict=True)) for own in records]
        if self._name == "huggingface":
            return {"inputs": inputs, "parameters": {"top_k": None}}
        if self._name == "mlflow" and not self._reads_text:
            return {"dataframe_records": inputs}
        return {"inputs": inputs} if self._template is None else _filled(self._template, inputs)


def _cells(column: pd.Series) -> list[Any]:
    """Plain lists, since the time between calls is the endpoint's idle time."""
    return [None if pd.isna(cell) else cell for cell in column.tolist()]


def _filled(template: Any, inputs: list[Any]) -> Any:
    if isinstance(template, dict):
        return {key: _filled(own, inputs) for key, own in template.items()}
    if isinstance(template, list):
        return [_filled(own, inputs) for own in template]
    return inputs if template == _BATCH else inputs[0] if template == _ONE else template


def _tensors(rows: pd.DataFrame, cells: dict[str, list[Any]]) -> dict[str, Any]:
    """The Open Inference Protocol: numbers go as one matrix, and a table with text as a tensor for each column."""
    kinds = {name: _DATATYPES.get(kind.kind, "BYTES") for name, kind in rows.dtypes.items()}
    if "BYTES" not in kinds.values():
        data = [None if cell is None else float(cell) for row in zip(*cells.values(), strict=True) for cell in row]
        return {"inputs": [{"name": "input-0", "shape": list(rows.shape), "datatype": "FP64", "data": data}]}
    tensors = [
        {"name": name, "shape": [len(rows)], "datatype": kind, "data": cells[name]}
        | ({"parameters": {"content_type": "str"}} if kind == "BYTES" else {})
        for name, kind in kinds.items()
    ]
    return {"inputs": tensors} | ({"parameters": {"content_type": "pd"}} if len(tensors) > 1 else {})


def scores_in(reply: Any, path: str | None, is_single: bool) -> Any:
    """`path` has keys and positions, parted by dots. A key is looked up in each item of a list."""
    if path:
        for key in path.split("."):
            reply = _within(reply, key)
    elif isinstance(reply, Mapping) and (key := next((own for own in _KEYS if own in reply), "")):
        reply = reply[key]
    elif isinstance(reply, Mapping) and not is_single:
        raise InputError(
            f"The scorer's reply has {listing(reply) or 'nothing'}, and no 'scores'. "
            "Say where in it the probabilities are (--scorer-reply)."
        )
    if isinstance(reply, list) and reply and all(isinstance(own, Mapping) and "shape" in own for own in reply):
        return _matrix(reply)
    return [reply] if is_single and not (isinstance(reply, list) and len(reply) == 1) else reply


def _within(reply: Any, key: str) -> Any:
    if isinstance(reply, list):
        is_position = key.isdecimal() and int(key) < len(reply)
        return reply[int(key)] if is_position else [None if own is None else _within(own, key) for own in reply]
    if not isinstance(reply, Mapping) or key not in reply:
        found = f", only {listing(reply)}" if isinstance(reply, Mapping) else ""
        raise InputError(f"The scorer's reply has no '{key}'{found}. Correct the path (--scorer-reply).")
    return reply[key]


def _matrix(tensors: list[Mapping[str, Any]]) -> np.ndarray:
    floats = [own for own in tensors if str(own.get("datatype")).startswith("FP")] or tensors
    chosen = [own for own in floats if re.search("prob|score", str(own.get("name")).lower())] or floats
    try:
        (tensor,) = chosen
        return np.array(tensor["data"], dtype=object).reshape(tensor["shape"])
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"The scorer's outputs, {listing(own.get('name') for own in tensors)}, hold no single tensor of "
            "probabilities. Say where they are (--scorer-reply)."
        ) from None
