"""Open a file, an upload or a DataFrame as a `Table`."""

import gzip
import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError

from ...errors import InputError
from .. import limits
from ..table import FRAME, Table
from .columns import Chosen, Held, Roles, Store, Whole, fingerprints, named
from .text import read_text
from .workbook import SheetNeeded, read_workbook

__all__ = ["SheetNeeded", "read_bytes", "read_frame", "read_path", "stream_path"]

_GZIP, _ZIP, _PARQUET, _OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
# What the decompressors and parsers raise on damaged bytes. zipfile raises RuntimeError for a password.
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zlib.error,
    zipfile.BadZipFile,
    pa.ArrowException,
    CalamineError,
)


def read_path(
    path: str | Path, sheet: str | None = None, encoding: str | None = None, wanted: Collection[str] = ()
) -> Table:
    """Every column, in memory."""
    path = Path(path)
    with _opened(path) as file:
        limits.check_size(path.stat().st_size)
        data = file.read()
    return read_bytes(data, path.name, sheet, encoding, wanted)


def read_bytes(
    data: bytes, name: str, sheet: str | None = None, encoding: str | None = None, wanted: Collection[str] = ()
) -> Table:
    """Read by content, whatever the name says. `wanted` names columns that help to find the header."""
    store = Whole()
    with _undamaged(name):
        table = _read(io.BytesIO(_unpacked(data)), sheet, encoding, wanted, store)
        return named(replace(table, frame=store.frame(), name=name, sha256=hashlib.sha256(data).hexdigest()))


def stream_path(path: Path, sheet: str | None, encoding: str | None, roles: Roles) -> Held:
    """Only the columns with a role. CSV, gzipped or not, and Parquet are never in memory as a whole."""
    store = Chosen(roles)
    with _opened(path) as opened, _undamaged(path.name):
        limits.check_streamed(path.stat().st_size)
        file: Any = opened if opened.seekable() else io.BytesIO(opened.read())
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        content = gzip.GzipFile(fileobj=file) if _start(file).startswith(_GZIP) else file
        if _start(content).startswith((_ZIP, _OLD_EXCEL)) or (content is not file and _is_parquet(content)):
            limits.check_size(path.stat().st_size)
            file.seek(0)
            content = io.BytesIO(_unpacked(file.read()))
        table = _read(content, sheet, encoding, roles.columns, store)
        return store.held(replace(table, name=path.name, sha256=digest))


def _read(file: Any, sheet: str | None, encoding: str | None, wanted: Collection[str], store: Store) -> Table:
    """Put the cells into `store`, and give the table without them."""
    if _is_parquet(file):
        return _parquet(file, store)
    if _start(file).startswith((_ZIP, _OLD_EXCEL)):
        return read_workbook(file.read(), sheet, wanted, store)
    return read_text(file, encoding, wanted, store)


def _start(file: Any, size: int = 4) -> bytes:
    file.seek(0)
    start = file.read(size)
    file.seek(0)
    return bytes(start)


def _is_parquet(file: Any) -> bool:
    return _start(file) == _PARQUET and b"\0" in _start(file, 2**20)  # A CSV header can start with the same letters.


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"The file {path} cannot be opened: {error.strerror}. Check the path.") from None


@contextmanager
def _undamaged(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"The file {name} is damaged or is not a table ({str(error).strip()[:200]}). "
            "Save it again as CSV, TSV, xlsx, Parquet or JSON Lines."
        ) from None


def read_frame(frame: pd.DataFrame) -> Table:
    """A named index is offered as a column."""
    limits.check_shape(*frame.shape)
    if isinstance(frame.columns, pd.MultiIndex):
        frame = frame.set_axis([" ".join(map(str, levels)) for levels in frame.columns], axis=1)
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(list(dict.fromkeys(levels)))
    try:
        table = named(Table(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), name=FRAME, from_file=False))
        content = json.dumps(list(table.frame)).encode() + b"".join(_digest(cells) for _, cells in table.frame.items())
    except UnicodeError as error:
        raise InputError(f"The table holds text that is not valid Unicode ({error.args[-1]}). Correct it.") from None
    return replace(table, sha256=hashlib.sha256(content).hexdigest())


def _digest(column: pd.Series) -> bytes:
    return hashlib.sha256(fingerprints(column)).digest()


def _unpacked(data: bytes) -> bytes:
    """The content of a gzip file, or of a zip file that holds just one; anything else as it is."""
    limits.check_size(len(data))
    if data.startswith(_GZIP):
        stream, content = gzip.GzipFile(fileobj=io.BytesIO(data)), io.BytesIO()
        while chunk := stream.read(2**20):
            limits.check_size(content.tell() + content.write(chunk))
        data = content.getvalue()
    if data.startswith(_ZIP):
        archive = zipfile.ZipFile(io.BytesIO(data))
        limits.check_size(sum(member.file_size for member in archive.infolist()))
        files = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if len(files) == 1:
            data = archive.read(files[0])
    return data


def _parquet(source: Any, store: Store) -> Table:
    """In batches, since runs and dictionaries let a few kilobytes stand for any amount of memory."""
    file = pq.ParquetFile(source, page_checksum_verification=True, pre_buffer=False, buffer_size=2**20)
    whole, schema = isinstance(store, Whole), file.schema_arrow
    limits.check_shape(file.metadata.num_rows if whole else 1, file.metadata.num_columns)
    limits.check_rows(file.metadata.num_rows)
    leaves = [(field.name, leaf.name) for field in schema for leaf in _leaves(field)]
    fields = {leaves[position][0] for position in store.start([title for _, title in leaves])}
    # Arrow takes a name with a dot for a path, and cannot tell repeated names apart.
    some = 0 < len(fields) < len(schema) == len(set(schema.names)) and not any("." in name for name in fields)
    positions = [position for position, (name, _) in enumerate(leaves) if name in fields or not some]
    rows = size = 0
    for batch in file.iter_batches(4096, columns=[name for name in schema.names if name in fields] if some else None):
        batch.validate(full=True)
        limits.check_size(size := batch.nbytes + (size if whole else 0))
        cells = dict(zip(positions, pa.Table.from_batches([batch]).flatten().columns, strict=True))
        store.add(cells, np.arange(rows + 1, rows + len(batch) + 1))
        rows += len(batch)
    if rows != file.metadata.num_rows:
        raise ValueError("some rows are missing")
    return Table()


def _leaves(field: pa.Field) -> list[pa.Field]:
    return list(field.flatten()) if pa.types.is_struct(field.type) else [field]
