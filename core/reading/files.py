"""Open a file, an upload or a DataFrame as a `Table`."""

import gzip
import hashlib
import io
import json
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError

from .. import limits
from ..errors import InputError
from .delimited import read_delimited
from .json_lines import is_json, read_json
from .table import Table
from .values import spelled_out
from .workbook import SheetNeeded, read_workbook

__all__ = ["SheetNeeded", "read_bytes", "read_frame", "read_path"]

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
    path = Path(path)
    try:
        limits.check_size(path.stat().st_size)
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"The file {path} cannot be opened: {error.strerror}. Check the path.") from None
    return read_bytes(data, path.name, sheet, encoding, wanted)


def read_bytes(
    data: bytes, name: str, sheet: str | None = None, encoding: str | None = None, wanted: Collection[str] = ()
) -> Table:
    """Read by content, whatever the name says. `wanted` names columns that help to find the header."""
    digest = hashlib.sha256(data).hexdigest()
    try:
        data = _unpacked(data)
        if data.startswith(_PARQUET) and b"\0" in data:  # A CSV header can start with the same letters.
            table = _parquet(data)
        elif data.startswith((_ZIP, _OLD_EXCEL)):
            table = read_workbook(data, sheet, wanted)
        else:
            text, notices = _decode(data, encoding)
            table = read_json(text) if is_json(text) else read_delimited(text, wanted)
            table = replace(table, notices=(*notices, *table.notices))
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(
            f"The file {name} is damaged or is not a table ({str(error).strip()[:200]}). "
            "Save it again as CSV, TSV, xlsx, Parquet or JSON Lines."
        ) from None
    return _named(replace(table, name=name, sha256=digest))


def read_frame(frame: pd.DataFrame) -> Table:
    """A named index is offered as a column."""
    limits.check_shape(*frame.shape)
    if isinstance(frame.columns, pd.MultiIndex):
        frame = frame.set_axis([" ".join(map(str, levels)) for levels in frame.columns], axis=1)
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(list(dict.fromkeys(levels)))
    try:
        table = _named(Table(_numbered(frame), name="table.csv", from_file=False))
        content = json.dumps(list(table.frame)).encode() + b"".join(_digest(cells) for _, cells in table.frame.items())
    except UnicodeError as error:
        raise InputError(f"The table holds text that is not valid Unicode ({error.args[-1]}). Correct it.") from None
    return replace(table, sha256=hashlib.sha256(content).hexdigest())


def _digest(column: pd.Series) -> bytes:
    return hashlib.sha256(pd.util.hash_pandas_object(spelled_out(column), index=False).to_numpy().tobytes()).digest()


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


def _decode(data: bytes, encoding: str | None) -> tuple[str, list[str]]:
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff"), []
        except (LookupError, UnicodeError) as error:
            raise InputError(f"The file cannot be read as {encoding}: {error}. Name another encoding.") from None
    matches = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    # The library's own ranking takes short UTF-8 with a rare character for Windows-1252, which fits almost any bytes.
    match = min(matches, key=lambda one: one.encoding == "cp1252", default=None)
    if match is None or "\0" in str(match)[:8]:
        raise InputError(
            "The file is not text in UTF-8, UTF-16 with a byte-order mark, or Windows-1252. "
            "Name its encoding (--encoding), or save it as CSV, xlsx or Parquet."
        )
    doubt = "The file was read as Windows-1252. If names look wrong, name its encoding (--encoding)."
    return str(match), [doubt] if match.encoding == "cp1252" and not data.isascii() else []


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _parquet(data: bytes) -> Table:
    """In batches, since runs and dictionaries let a few kilobytes stand for any amount of memory."""
    file = pq.ParquetFile(io.BytesIO(data), page_checksum_verification=True)
    limits.check_shape(file.metadata.num_rows, file.metadata.num_columns)
    batches, size = [], 0
    for batch in file.iter_batches(4096):
        batch.validate(full=True)
        limits.check_size(size := size + batch.nbytes)
        batches.append(batch)
    cells = pa.Table.from_batches(batches, file.schema_arrow).flatten()
    if len(cells) != file.metadata.num_rows:
        raise ValueError("some rows are missing")
    return Table(_numbered(cells.replace_schema_metadata().to_pandas()))


def _named(table: Table) -> Table:
    """Give every column a name of its own. Identical repeats become one column."""
    frame = table.frame
    if frame.empty:
        raise InputError("The table has a header but no rows. Choose a table with at least one row for each group.")
    titles = [" ".join(str(title).split()) for title in frame.columns]
    uses = Counter(titles)
    copies: Counter[str] = Counter()
    kept: dict[str, int] = {}
    contents = set()
    notices = list(table.notices)
    for position, title in enumerate(titles):
        if not title and (frame.iloc[:, position].astype("str").str.strip() == "").all():
            continue
        if title and uses[title] > 1:
            if (content := (title, _digest(frame.iloc[:, position]))) in contents:
                continue
            contents.add(content)
        name = first = title or f"column {position + 1}"
        while name in kept or (name != title and name in uses):
            copies[first] += 1
            name = f"{first} ({copies[first] + 1})"
        kept[name] = position
        if title and name != title:
            notices.append(f"Two different columns are called '{title}'. The later one is offered as '{name}'.")
    return replace(table, frame=frame.iloc[:, list(kept.values())].set_axis(list(kept), axis=1), notices=tuple(notices))
