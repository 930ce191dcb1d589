"""Open a file, an upload or a DataFrame as a `Table`."""

import gzip
import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from .. import limits
from ..errors import InputError, listing
from .delimited import read_delimited
from .grid import table_of
from .table import Table
from .values import fold

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MOST_BYTES = limits.MEGABYTES * 10**6


class SheetNeeded(InputError):
    """A workbook has several sheets, and nothing says which to read."""

    def __init__(self, problem: str, sheets: list[str]) -> None:
        super().__init__(f"{problem} Choose one of {listing(sheets, 30)} (--sheet).")
        self.sheets = sheets


def read_path(
    path: str | Path, sheet: str | None = None, encoding: str | None = None, wanted: Collection[str] = ()
) -> Table:
    path = Path(path)
    try:
        _check_size(path.stat().st_size)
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
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(_MOST_BYTES + 1)
        _check_size(len(data))
        if data.startswith(b"PAR1"):
            table = _parquet(data)
        elif data.startswith(_WORKBOOK_SIGNATURES):
            table = _workbook(data, sheet, wanted)
        else:
            text = _decode(data, encoding)
            is_json = text[:1000].lstrip().startswith("{")
            table = _json_lines(text) if is_json else read_delimited(text, wanted)
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException, CalamineError) as error:
        raise InputError(
            f"The file {name} is damaged or is not a table ({error}). "
            "Save it again as CSV, TSV, xlsx, Parquet or JSON Lines."
        ) from None
    return _named(replace(table, name=name, sha256=digest))


def read_frame(frame: pd.DataFrame) -> Table:
    table = _named(Table(_numbered(frame), name="table.csv", from_file=False))
    cells = table.frame.astype({name: "str" for name, dtype in table.frame.dtypes.items() if dtype == "object"})
    content = json.dumps(list(cells.columns)).encode() + pd.util.hash_pandas_object(cells).to_numpy().tobytes()
    return replace(table, sha256=hashlib.sha256(content).hexdigest())


def _check_size(size: int) -> None:
    if size > _MOST_BYTES:
        raise InputError(
            f"The table takes more than the limit of {limits.MEGABYTES:,} MB. Keep only the columns that are audited."
        )


def _decode(data: bytes, encoding: str | None) -> str:
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"The file cannot be read as {encoding}: {error}. Name another encoding.") from None
    match = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None:
        raise InputError("The file is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding (--encoding).")
    return str(match)


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _parquet(data: bytes) -> Table:
    file = pq.ParquetFile(io.BytesIO(data))
    _check_size(sum(file.metadata.row_group(part).total_byte_size for part in range(file.num_row_groups)))
    frame = file.read().to_pandas()
    return Table(_numbered(frame.reset_index() if any(frame.index.names) else frame))


def _workbook(data: bytes, sheet: str | None, wanted: Collection[str]) -> Table:
    if data.startswith(b"PK"):
        _check_size(sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()))
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    if sheet is None:
        names = [name for name in book.sheet_names if book.get_sheet_by_name(name).height] or book.sheet_names[:1]
        if len(names) > 1:
            raise SheetNeeded(f"The workbook has {len(names)} sheets.", names)
    else:
        names = [name for name in book.sheet_names if fold(name) == fold(sheet)]
        if not names:
            raise SheetNeeded(f"The workbook has no sheet '{sheet}'.", book.sheet_names)
    rows = book.get_sheet_by_name(names[0]).to_python(skip_empty_area=False)
    return table_of(((line, [str(cell) for cell in row]) for line, row in enumerate(rows, 1)), wanted)


def _json_lines(text: str) -> Table:
    rows = {}
    for line, content in enumerate(text.split("\n"), 1):
        if content.strip():
            try:
                rows[line] = dict(json.loads(content, parse_float=str, parse_int=str).items())
            except (ValueError, AttributeError, RecursionError):
                raise InputError(f"Line {line} is not a JSON object. JSON Lines has one object on each line.") from None
    return Table(pd.DataFrame(list(rows.values()), index=list(rows), dtype=object).astype("str"))


def _named(table: Table) -> Table:
    """Give every column a name of its own. Identical repeats become one column."""
    frame = table.frame
    limits.check(frame.shape[1], limits.COLUMNS, "columns", "Remove those that the audit does not need.")
    if frame.empty:
        raise InputError("The table has a header but no rows. Choose a table with at least one row for each group.")
    titles = [" ".join(str(title).split()) for title in frame.columns]
    kept: dict[str, int] = {}
    notices = list(table.notices)
    for position, title in enumerate(titles):
        column = frame.iloc[:, position]
        if not title and (column.astype("str").str.strip() == "").all():
            continue
        name = first = title or f"column {position + 1}"
        copy = 1
        while name in kept and not column.equals(frame.iloc[:, kept[name]]):
            copy += 1
            name = f"{first} ({copy})"
        if name not in kept:
            kept[name] = position
            if name != first:
                notices.append(f"Two different columns are called '{first}'. The later one is offered as '{name}'.")
    return replace(table, frame=frame.iloc[:, list(kept.values())].set_axis(list(kept), axis=1), notices=tuple(notices))
