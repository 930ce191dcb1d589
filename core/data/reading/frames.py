"""Frames of any library as pandas frames, and arrays that stand in place of columns' names."""

from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import dataclass, fields, replace
from itertools import chain, count
from os import PathLike
from typing import Any, Protocol

import narwhals.stable.v1 as nw  # Later versions of its API have dropped the interchange protocol.
import numpy as np
import pandas as pd
import pyarrow as pa

from ...errors import InputError, counted
from .. import limits
from ..options import Options
from ..table import matching
from ..values import TEXT, fold, from_arrow
from .columns import title_of


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


@dataclass(frozen=True, eq=False)
class _Array:
    """A column that was given as values. `index` is None unless it came from pandas."""

    role: str
    name: str | None
    cells: pd.Series
    index: pd.Index | None

    @classmethod
    def of(cls, values: Any, role: str) -> "_Array":
        name = getattr(values, "name", None)
        index = values.index if isinstance(values, pd.Series) else None
        return cls(role, title_of(name) if isinstance(name, str) else None, _cells(values, role), index)


def as_pandas(source: Any) -> pd.DataFrame | None:
    """A frame of any library, lazy or not, or a dict of arrays. None for anything else."""
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, np.ndarray) and source.dtype.names:
        return pd.DataFrame(source)
    if isinstance(source, Mapping):
        arrays = [_Array.of(values, str(name)) for name, values in source.items()]
        index = _shared_index(arrays, None, len(arrays[0].cells) if arrays else 0)
        return pd.DataFrame({array.role: array.cells for array in arrays}).set_axis(index)
    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.LazyFrame | nw.DataFrame):
        cells = (frame.collect() if isinstance(frame, nw.LazyFrame) else frame).to_arrow()
    elif hasattr(source, "__arrow_c_stream__") and not _is_column(source):
        cells = pa.table(source)
    else:
        return None
    cells = cells.flatten()
    return pd.DataFrame(dict(enumerate(map(_from_arrow, cells.columns)))).set_axis(cells.column_names, axis=1)


def frame_of(source: Any) -> pd.DataFrame:
    """As `as_pandas`, with a refusal for anything else."""
    if (frame := as_pandas(source)) is None:
        raise InputError(
            f"A {type(source).__name__} is not a table. Give a frame (of pandas, Polars or Arrow, for example), "
            "a dict of arrays or a file's path."
        )
    return frame


def with_arrays(source: Any, roles: Mapping[str, Any], options: type[Options]) -> tuple[Any, dict[str, Any]]:
    """The table as a pandas frame with a column for each array among `roles`, and the roles by those columns' names.

    A path comes back as it is, and so does None if there are no arrays.
    """
    is_path = isinstance(source, str | PathLike)
    frame = None if is_path or source is None else frame_of(source)
    titles = [] if frame is None else list(map(title_of, [*frame.columns, *filter(None, frame.index.names)]))
    is_single = {item.name: item.metadata["kind"] == "text" for item in fields(options) if item.metadata["columns"]}
    rows, parts = None if frame is None else len(frame), dict[str, list[Any]]()
    # Without a frame, the roles that take one column tell how many rows there are.
    for role in sorted(is_single, key=lambda role: not is_single[role]):
        if _is_many(value := roles.get(role)):
            parts[role] = _parts(value, role, titles, rows, is_single[role])
            rows = rows or next((len(part.cells) for part in parts[role] if isinstance(part, _Array)), None)
    arrays = [part for part in chain(*parts.values()) if isinstance(part, _Array)]
    if arrays and is_path:
        raise InputError(
            f"'{arrays[0].role}' is given as values, which cannot be paired safely with the rows of a file. "
            "Name a column, or read the file into a frame first."
        )
    names: dict[_Array, str] = {}
    if arrays:
        index = _shared_index(arrays, frame.index if frame is not None and _has_index(source) else None, rows or 0)
        frame, names = _joined(frame, arrays, index)
    named = {role: [names[part] if isinstance(part, _Array) else part for part in parts[role]] for role in parts}
    sole = {array.role: names[array] for array in arrays if is_single[array.role]}
    return source if frame is None else frame, {**roles, **named, **sole}


def _is_many(value: Any) -> bool:
    if isinstance(value, str | bytes) or getattr(value, "ndim", None) == 0:
        return False
    protocols = ("__array__", "__arrow_c_stream__", "__dataframe__", "collect")
    return isinstance(value, Iterable) or any(hasattr(value, name) for name in protocols)


def _has_index(source: Any) -> bool:
    columns = source.values() if isinstance(source, Mapping) else [source]
    return any(isinstance(column, pd.DataFrame | pd.Series) for column in columns)


def _is_column(value: Any) -> bool:
    """Arrow's protocol serves single columns too."""
    return isinstance(value, pa.ChunkedArray | pd.Series) or len(getattr(value, "shape", ())) == 1


def _parts(value: Any, role: str, titles: list[str], rows: int | None, is_single: bool) -> list[Any]:
    """What a role was given, as names and arrays."""
    if isinstance(value, Mapping) and any(map(_is_many, value.values())):
        arrays = [replace(_Array.of(cells, role), name=title_of(name)) for name, cells in value.items()]
    elif not isinstance(value, Mapping) and (table := as_pandas(value)) is not None:
        index = table.index if isinstance(value, pd.DataFrame) else None
        arrays = [replace(_Array.of(cells, role), index=index) for _, cells in table.items()]
    elif len(getattr(value, "shape", ())) == 2:
        arrays = [_Array.of(cells, role) for cells in np.asarray(value).T]
    else:
        if isinstance(value, Iterable) and not hasattr(value, "__array__"):
            value = list(value)
            if any(map(_is_many, value)) and not is_single and len(value) != rows:
                return [_Array.of(item, role) if _is_many(item) else item for item in value]
            if role == "features" and value and all(map(_is_many, value)):  # The rows of a matrix.
                return [_Array.of(cells.to_numpy(), role) for _, cells in pd.DataFrame(value).items()]
        arrays = [_Array.of(value, role)]
        if _are_names(arrays[0].cells, titles, rows, is_single):
            return arrays[0].cells.tolist()
    if is_single and len(arrays) != 1:
        raise InputError(f"'{role}' takes one column, not {len(arrays)}. Choose one, as in probabilities[:, 1].")
    return arrays


def _are_names(cells: pd.Series, titles: Collection[str], rows: int | None, is_single: bool) -> bool:
    """Names do not repeat. As many items as there are rows are values, unless they name columns."""
    if len(cells) > limits.COLUMNS or (len(cells) and cells.dtype.kind in "fb"):
        return False
    items = list(map(str, cells))
    if len(items) == rows:
        return not is_single and len(set(items)) == rows and any(matching(item, titles) for item in items)
    return len(items) < 3 if is_single else 2 * len(set(items)) >= len(items)


def _from_arrow(cells: pa.ChunkedArray) -> pd.Series:
    """Polars has dictionaries and views of text that not every release of pandas takes."""
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    if pa.types.is_string_view(kind):
        return pd.Series(cells.to_pylist(), dtype=TEXT)
    return from_arrow(cells.cast(kind))


def _cells(values: Any, role: str) -> pd.Series:
    """The values by position."""
    if not _is_many(values) or isinstance(values, Set | Mapping) or len(getattr(values, "shape", ())) > 1:
        raise InputError(f"'{role}' is not a column. Give an array, a Series or a list with one value for each row.")
    if isinstance(values, pd.Series | pd.Index):
        return pd.Series(values.array)
    if hasattr(values, "__arrow_c_stream__") or isinstance(values, pa.Array):
        return _from_arrow(pa.chunked_array([values] if isinstance(values, pa.Array) else values))
    if isinstance(values, np.ndarray | pd.api.extensions.ExtensionArray):
        return pd.Series(values)
    if hasattr(values, "__array__"):
        return pd.Series(np.asarray(values))
    cells = pd.Series(list(values), dtype=object)
    is_whole = pd.api.types.infer_dtype(cells) == "integer"
    return cells if is_whole and cells.hasnans else cells.infer_objects()  # As floats, long ids would be rounded.


def _shared_index(arrays: list[_Array], index: pd.Index | None, rows: int) -> pd.Index:
    """The index of the frame, if any, or else of the first Series. Refuses arrays that do not fit it.

    A Series with another index is never aligned: one made from a shuffled frame's predictions has the same labels as
    the frame, and is right only by position, while one taken before the shuffle is right only by label.
    """
    if index is None:
        index = next((array.index for array in arrays if array.index is not None), pd.RangeIndex(rows))
    for array in arrays:
        if len(array.cells) != rows:
            raise InputError(
                f"'{array.role}' has {counted(len(array.cells), 'value')} for {counted(rows)}. "
                "Give one for each row, in order."
            )
        if array.index is not None and not array.index.equals(index):
            raise InputError(
                f"The index of '{array.role}' differs from that of the other columns, so its rows could be paired "
                "wrongly. Pair them by label with .loc[frame.index], or by position with .to_numpy()."
            )
    return index


def _are_equal(first: pd.Series, second: pd.Series) -> bool:
    """Whatever types hold the values."""
    return bool(first.equals(second) or first.astype(object).equals(second.astype(object)))


def _joined(
    frame: pd.DataFrame | None, arrays: list[_Array], index: pd.Index
) -> tuple[pd.DataFrame, dict[_Array, str]]:
    """The frame with the arrays, and the name of each. One that is the frame's column of its name is not added."""
    frame = pd.DataFrame(index=index) if frame is None else frame.set_axis(index)
    if isinstance(frame.columns, pd.MultiIndex):
        frame = frame.set_axis([" ".join(map(str, levels)) for levels in frame.columns], axis=1)
    held = {title_of(name): _cells(cells, str(name)) for name, cells in frame.items()}
    levels = {title_of(name): _cells(index.get_level_values(name), name) for name in filter(None, index.names)}
    columns, added, names = levels | held, [], {}
    for array in arrays:
        siblings = [other for other in arrays if other.role == array.role]
        role = "group" if array.role == "protected" else array.role
        first = array.name or (role if len(siblings) == 1 else f"{role} {siblings.index(array) + 1}")
        # Predictions often keep the name of the true outcome, which has the better claim to it.
        rivals = (other for other in arrays if other.role == "label" and other.name == first)
        is_claimed = any(not _are_equal(other.cells, array.cells) for other in rivals)
        for name in chain([] if is_claimed else [first], (f"{first} ({role}){'*' * n}" for n in count())):
            if name in columns and _are_equal(columns[name], array.cells):
                break
            if fold(name) not in map(fold, columns):
                columns[name] = array.cells
                added.append(array.cells.set_axis(index).rename(name))
                break
        names[array] = name
    return pd.concat([frame, *added], axis=1), names
