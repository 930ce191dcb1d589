"""A text file to blocks of whole lines, for the reader of its format."""

import codecs
import csv
import gzip
import io
import zlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import chardet

from ...errors import InputError, Notice
from .. import limits
from ..table import Table
from .columns import Store
from .delimited import read_delimited
from .file_types import ACCEPTED
from .grid import SAMPLE
from .json_lines import is_json, read_json

BLOCK_BYTES = 2**20
_FIRST_BYTES, _SAMPLE_LETTERS = 2**14, 1_000_000
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
_NOT_TEXT = (
    "The file is not text in UTF-8, UTF-16 with a byte-order mark, or Windows-1252. "
    f"Save it in {ACCEPTED} format or, if it is other text, give its encoding (--encoding)."
)


def read_text(file: Any, encoding: str | None, wanted: Collection[str], store: Store) -> Table:
    chosen = encoding or _encoding_of(file)
    try:
        "".encode(chosen)
        table = _read(file, chosen, wanted, store)
    except (UnicodeError, LookupError) as error:
        if isinstance(error, KeyError | IndexError) or not (encoding or isinstance(error, UnicodeDecodeError)):
            raise
        fault = (
            f"it has the bytes {error.object[error.start : error.end].hex(' ')}"
            if isinstance(error, UnicodeDecodeError)
            else error
        )
        raise InputError(f"The file cannot be read as {chosen}: {fault}. Name another encoding (--encoding).") from None
    if encoding or codecs.lookup(chosen).name != "cp1252":
        return table
    notice = Notice("The file was read as Windows-1252. If names look wrong, name its encoding.", "encoding")
    return replace(table, notices=(notice, *table.notices))


def _encoding_of(file: Any) -> str:
    """The encodings agree on ASCII, so the first block with anything else decides."""
    while (block := file.read(BLOCK_BYTES)) and block.isascii():
        limits.check_streamed(file.tell())
    block += file.readline(BLOCK_BYTES)
    return chardet.detect(block, max_bytes=2 * BLOCK_BYTES, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def _read(file: Any, encoding: str, wanted: Collection[str], store: Store) -> Table:
    start = ""
    for text in _blocks(file, encoding):
        start += text[: _SAMPLE_LETTERS - len(start)]
        if len(start) == _SAMPLE_LETTERS:
            break
    if "\0" in start[:8]:
        raise InputError(_NOT_TEXT)
    if not is_json(start):
        _refuse_long(file, start, store)
        return read_delimited(start, lambda: _blocks(file, encoding), wanted, store)
    parts = []
    for text in _blocks(file, encoding):
        limits.check_size(file.tell())
        parts.append(text)
    return read_json("".join(parts), store)


def _refuse_long(file: Any, start: str, store: Store) -> None:
    """Refuse too many rows early. Where the start suggests too many, lines are counted, which is far quicker."""
    if len(start) < _SAMPLE_LETTERS or not (lines := start.count("\n")):
        return
    rows = [cells for cells in csv.reader(io.StringIO(start, newline="")) if any(map(str.strip, cells))]
    if not rows:
        return
    share, width, sample = min((len(rows) - 1) / lines, 1), len(rows[len(rows) // 2]), start.encode(errors="replace")
    stored: Any = file.fileobj if isinstance(file, gzip.GzipFile) else file
    offset = stored.tell()
    samples = stored.seek(0, io.SEEK_END) / len(sample if stored is file else zlib.compress(sample))
    stored.seek(offset)
    try:
        store.check(int(2 * samples * lines), width)
    except InputError:
        file.seek(0)
        ends = 0
        while part := file.read(2**22):
            limits.check_streamed(file.tell())
            store.check(int(share * (ends := ends + part.count(b"\n"))) - SAMPLE, width)


def _blocks(file: Any, encoding: str) -> Iterator[str]:
    """The first blocks are small, since the rows around the header are read one by one."""
    file.seek(0)
    decoder, size, ended = codecs.getincrementaldecoder(encoding)(), min(_FIRST_BYTES, BLOCK_BYTES), 0
    begun: list[str] = []
    while True:
        data = file.read(size)
        limits.check_streamed(file.tell())
        limits.check_size(file.tell() - ended)
        text = decoder.decode(data, final=not data)
        # A carriage return at the very end may be half of a line's end.
        end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1 if data else len(text)
        if end or not data:
            block = "".join([*begun, text[:end]])
            if block := block if ended else block.removeprefix("\ufeff"):
                yield block
            begun, ended = [], file.tell()
        if not data:
            return
        begun.append(text[end:])
        size = min(2 * size, BLOCK_BYTES)
