"""A text file to blocks of whole lines, for the reader of its format."""

import codecs
import csv
import gzip
import io
import math
import zlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import charset_normalizer

from ...errors import InputError, Notice
from .. import limits
from ..table import Table
from .columns import Store
from .delimited import read_delimited
from .file_types import ACCEPTED
from .grid import SAMPLE
from .json_lines import is_json, read_json

BLOCK_BYTES = 2**20
_FIRST_BYTES, _SAMPLE_BYTES, _SAMPLE_LETTERS = 2**14, 2**22, 1_000_000
_NOT_TEXT = (
    "The file is not text in UTF-8, UTF-16 with a byte-order mark, or Windows-1252. "
    f"Save it in {ACCEPTED} format or, if it is other text, give its encoding (--encoding)."
)


def read_text(file: Any, encoding: str | None, wanted: Collection[str], store: Store) -> Table:
    if encoding:
        try:
            "".encode(encoding)
            return _read(file, encoding, wanted, store)
        except (UnicodeError, LookupError) as error:
            if isinstance(error, KeyError | IndexError):
                raise
            fault = (
                f"it has the bytes {error.object[error.start : error.end].hex(' ')}"
                if isinstance(error, UnicodeDecodeError)
                else error
            )
            raise InputError(f"The file cannot be read as {encoding}: {fault}. Name another encoding.") from None
    sample = _sample(file)
    for _ in range(2):
        encoding = _encoding_of(sample)
        try:
            table = _read(file, encoding, wanted, store)
        except UnicodeDecodeError as error:  # The bytes that tell the encodings apart came after the sample.
            sample = error.object[error.start : error.end] + b"\n" + sample
            continue
        notice = Notice("The file was read as Windows-1252. If names look wrong, name its encoding.", "encoding")
        return (
            replace(table, notices=(notice, *table.notices)) if encoding == "cp1252" and not sample.isascii() else table
        )
    raise InputError(_NOT_TEXT)


def _sample(file: Any) -> bytes:
    """A longer file is cut after an even byte that ends a character in each of the encodings."""
    data = bytes(file.read(_SAMPLE_BYTES))
    if len(data) < _SAMPLE_BYTES:
        return data
    return data[: next((end for end in range(len(data), 0, -2) if data[end - 2 : end].isascii()), len(data))]


def _encoding_of(sample: bytes) -> str:
    # With any lower threshold, a column of ticks or emoji is too untidy to pass for UTF-8.
    matches = charset_normalizer.from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    # The library's own ranking takes short UTF-8 with a rare character for Windows-1252, which fits almost any bytes.
    match = min(matches, key=lambda candidate: candidate.encoding == "cp1252", default=None)
    if match is None or "\0" in str(match)[:8]:
        raise InputError(_NOT_TEXT)
    return match.encoding


def _read(file: Any, encoding: str, wanted: Collection[str], store: Store) -> Table:
    start = ""
    for text in _blocks(file, encoding):
        start += text[: _SAMPLE_LETTERS - len(start)]
        if len(start) == _SAMPLE_LETTERS:
            break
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
