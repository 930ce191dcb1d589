"""JSON Lines, and a JSON array of objects."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...errors import InputError
from .. import limits
from ..table import Table
from ..values import TEXT
from .columns import Store

_ARRAY = re.compile(r"\s*\[\s*\{")
# Up to three lines may come first, so that a stray comment is named as the fault and the rest is not taken for CSV.
_OBJECT = re.compile(r'\s*+(?:[^\r\n]++\s++){0,3}\{\s*"[^"\r\n]+"\s*:')


def is_json(text: str) -> bool:
    return bool(_ARRAY.match(text[:1000]) or _OBJECT.match(text[:1000]))


def read_json(text: str, store: Store) -> Table:
    rows = dict(_array(text) if _ARRAY.match(text) else _lines(text))
    limits.check_shape(len(rows), len({name for row in rows.values() for name in row}))
    frame = pd.DataFrame(list(rows.values()), dtype=object).astype(TEXT)
    store.start(list(frame))
    if not frame.empty:
        store.add(pa.Table.from_pandas(frame, preserve_index=False), np.array(list(rows)))
    return Table()


class _RepeatedKey(Exception):
    pass


def _flat(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An object's values by name; those of an object inside it are named outer.inner."""
    row: dict[str, Any] = {}
    for key, value in pairs:
        inner = {f"{key}.{name}": item for name, item in value.items()} if isinstance(value, dict) else {key: value}
        for name, item in inner.items():
            if row.setdefault(name, item) != item:
                raise _RepeatedKey(f"has two values for '{name[:60]}'. Keep one.")
    return row


def _constant(name: str) -> str | None:
    return None if name == "NaN" else name


_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=_constant, object_pairs_hook=_flat)


def _parsed(text: str, where: str, fault: str) -> Any:
    try:
        return _DECODER.decode(text)
    except _RepeatedKey as error:
        raise InputError(f"{where} {error}") from None
    except (ValueError, RecursionError):
        raise InputError(f"{where} {fault}") from None


def _lines(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    fault = "is not a JSON object. JSON Lines has one object on each line."
    for line, content in enumerate(re.split(r"\r\n?|\n", text), 1):
        if content.strip():
            if not isinstance(row := _parsed(content, f"Line {line}", fault), dict):
                raise InputError(f"Line {line} {fault}")
            yield line, row


def _array(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for position, row in enumerate(_parsed(text, "The JSON array", "is damaged or cut short. Export it again."), 1):
        if not isinstance(row, dict):
            raise InputError(f"Item {position} of the JSON array is not an object. Give one object for each row.")
        yield position, row
