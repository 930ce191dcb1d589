"""Parquet, and other tables that come as Arrow's batches."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .. import limits
from ..table import Table
from .columns import AllColumns, Store

BATCH_ROWS = 4096


def read_parquet(source: Any, store: Store) -> Table:
    """In batches, since runs and dictionaries let a few kilobytes stand for any amount of memory."""
    file = pq.ParquetFile(source, page_checksum_verification=True, pre_buffer=False, buffer_size=2**20)
    limits.check_shape(1, file.metadata.num_columns)
    read_batches(
        file.schema_arrow, file.metadata.num_rows, lambda names: file.iter_batches(BATCH_ROWS, columns=names), store
    )
    return Table()


def read_batches(
    schema: pa.Schema, count: int, batches: Callable[[list[str] | None], Iterable[pa.RecordBatch]], store: Store
) -> None:
    """`batches` gives the `count` rows of the named fields, or of all."""
    whole = isinstance(store, AllColumns)
    leaves = [(field.name, leaf.name) for field in schema for leaf in _leaves(field)]
    store.check(count, len(leaves))
    fields = {leaves[position][0] for position in store.start([title for _, title in leaves])}
    # Arrow takes a name with a dot for a path, and cannot tell repeated names apart.
    is_subset = 0 < len(fields) < len(schema) == len(set(schema.names)) and not any("." in name for name in fields)
    positions = [position for position, (name, _) in enumerate(leaves) if name in fields or not is_subset]
    rows = size = 0
    for batch in filter(len, batches([name for name in schema.names if name in fields] if is_subset else None)):
        batch.validate(full=True)
        limits.check_size(size := batch.nbytes + (size if whole else 0))
        cells = dict(zip(positions, pa.Table.from_batches([batch]).flatten().columns, strict=True))
        store.add(cells, np.arange(rows + 1, rows + len(batch) + 1))
        rows += len(batch)
    if rows != count:
        raise ValueError("some rows are missing")


def _leaves(field: pa.Field) -> list[pa.Field]:
    return list(field.flatten()) if pa.types.is_struct(field.type) else [field]
