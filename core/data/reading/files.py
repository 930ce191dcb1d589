"""Open a file, an upload or a DataFrame as a `Table`."""

import gzip
import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from ...errors import InputError
from .. import limits
from ..table import FRAME, Table
from .columnar import read_parquet
from .columns import AllColumns, RoleColumns, Roles, Store, StreamedColumns, fingerprints, named
from .file_types import ACCEPTED, refuse_archive, refuse_by_start
from .labelled import catalog_beside, read_labelled, reader_of
from .text import read_text
from .workbook import SheetNeeded, read_workbook

__all__ = ["SheetNeeded", "read_bytes", "read_frame", "read_path", "stream_path"]

_GZIP, _ZIP, _PARQUET, _OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"
_START = 2**16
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
    if path.is_dir():
        raise InputError(f"{path} is a folder, and only an audit reads one. Give one file here.")
    with _opened(path) as file:
        limits.check_size(path.stat().st_size)
        data = file.read()
    return read_bytes(data, path.name, sheet, encoding, wanted, catalog_beside(path))


def read_bytes(
    data: bytes,
    name: str,
    sheet: str | None = None,
    encoding: str | None = None,
    wanted: Collection[str] = (),
    catalog: Path | None = None,
) -> Table:
    """Read by content, whatever the name says. `wanted` names columns that help to find the header."""
    store = AllColumns()
    with _undamaged(name):
        table = _read(io.BytesIO(_unpacked(data)), sheet, encoding, wanted, store, catalog)
        return named(replace(table, frame=store.frame(), name=name, sha256=hashlib.sha256(data).hexdigest()))


def stream_path(
    path: Path, sheet: str | None, encoding: str | None, roles: Roles, constants: Mapping[str, str] | None = None
) -> StreamedColumns:
    """Only the columns with a role. CSV, gzipped or not, and Parquet are never in memory as a whole.

    `constants` are more columns, with one value for every row.
    """
    store = RoleColumns(roles, constants)
    with _opened(path) as opened, _undamaged(path.name):
        limits.check_streamed(path.stat().st_size)
        file: Any = opened if opened.seekable() else io.BytesIO(opened.read())
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        content = gzip.GzipFile(fileobj=file) if _start(file).startswith(_GZIP) else file
        is_packed = _start(content).startswith((_ZIP, _OLD_EXCEL)) or (content is not file and _is_parquet(content))
        if is_packed or reader_of(_start(content, _START)):
            limits.check_size(path.stat().st_size)
            file.seek(0)
            content = io.BytesIO(_unpacked(file.read()))
        table = _read(content, sheet, encoding, store.wanted, store, catalog_beside(path))
        return store.held(replace(table, name=path.name, sha256=digest))


def _read(
    file: Any, sheet: str | None, encoding: str | None, wanted: Collection[str], store: Store, catalog: Path | None
) -> Table:
    """Put the cells into `store`, and give the table without them."""
    start = _start(file, _START)
    if _is_parquet(file):
        return read_parquet(file, store)
    if reader_of(start):
        return read_labelled(file.read(), encoding, catalog, store)
    if start.startswith((_ZIP, _OLD_EXCEL)):
        data = file.read()
        if start.startswith(_ZIP):
            refuse_archive(data)
        return read_workbook(data, sheet, wanted, store)
    refuse_by_start(start, encoding)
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
            f"Save it again in {ACCEPTED} format."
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
        digests = (hashlib.sha256(fingerprints(cells)).digest() for _, cells in table.frame.items())
        content = json.dumps(list(table.frame)).encode() + b"".join(digests)
    except UnicodeError as error:
        raise InputError(f"The table holds text that is not valid Unicode ({error.args[-1]}). Correct it.") from None
    return replace(table, sha256=hashlib.sha256(content).hexdigest())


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
