"""SPSS, Stata and SAS files, with their value labels in place of the codes."""

import io
import json
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ...errors import InputError, listing
from .. import limits
from ..table import Table
from ..values import tidy
from .columnar import BATCH_ROWS, read_batches
from .columns import Store

_READERS = {
    "read_sav": rb"\$FL[23]@",
    "read_dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01[\x00-\x08]",
    "read_sas7bdat": rb"\x00{12}\xc2\xea\x81\x60",
    "read_xport": rb"HEADER RECORD\*{7}LIB",
}
CODE = " (code)"
_REFUSED = 2


def reader_of(start: bytes) -> str | None:
    return next((name for name, pattern in _READERS.items() if re.match(pattern, start)), None)


def catalog_beside(path: Path) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    return next(filter(Path.is_file, [path.parent / f"{name}.sas7bcat" for name in (path.stem, "formats")]), None)


def read_labelled(data: bytes, encoding: str | None, catalog: Path | None, store: Store) -> Table:
    """Read in a subprocess: the parser is in C, and a damaged file can crash it or hang it."""
    command = [sys.executable, "-P", "-m", __name__, encoding or "", str(catalog or "")]
    try:
        done = subprocess.run(command, input=data, capture_output=True, timeout=120 + len(data) / 10**6, check=False)
    except subprocess.TimeoutExpired:
        raise ValueError("its reader did not finish") from None
    if done.returncode:
        messages = done.stderr.decode(errors="replace").strip().splitlines() or ["its reader crashed"]
        raise (InputError if done.returncode == _REFUSED else ValueError)(messages[-1])
    cells = pa.ipc.open_stream(done.stdout).read_all()
    read_batches(
        cells.schema, len(cells), lambda names: (cells.select(names) if names else cells).to_batches(BATCH_ROWS), store
    )
    return Table(notices=tuple(json.loads(cells.schema.metadata[b"notices"])))


def parsed(data: bytes, encoding: str | None, catalog: str | None) -> pa.Table:
    """The file as an Arrow table, whose schema's metadata has the notices."""
    import pyreadstat

    name = str(reader_of(data))
    read = getattr(pyreadstat, name)
    metadata = read(io.BytesIO(data), metadataonly=True, encoding=encoding)[1]
    limits.check_shape(metadata.number_rows or 0, metadata.number_columns)
    limits.check_size(8 * (metadata.number_rows or 0) * metadata.number_columns)
    frame, metadata = read(io.BytesIO(data), encoding=encoding)
    # Stata's usual number has 32 bits. Widened, its 0.7 would fall short of a threshold of 0.7.
    narrow = (
        column
        for column, kind in metadata.readstat_variable_types.items()
        if kind == "float" and frame[column].dtype == float
    )
    frame, labels = frame.astype(dict.fromkeys(narrow, "float32")), dict(metadata.variable_value_labels)
    notices: list[str] = []
    if name in ("read_sas7bdat", "read_xport"):
        formats = pyreadstat.read_sas7bcat(catalog, encoding=encoding)[1].value_labels if catalog else {}
        labels, notices = _sas_labels(metadata.original_variable_types, formats)
    cells = pa.Table.from_pandas(_with_labels(frame, labels, notices), preserve_index=False)
    return cells.replace_schema_metadata({"notices": json.dumps(notices)})


def _sas_labels(uses: Mapping[str, str | None], formats: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    named = {column: re.sub(r"[\d.]*$", "", format_ or "") for column, format_ in uses.items()}
    built_in = r"\$?|\$CHAR|NULL|BEST|COMMA|DOLLAR|PERCENT|[DEFZ]|.*(?:DATE|TIME|YY|8601).*"
    lacking = [
        column for column, format_ in named.items() if format_ not in formats and not re.fullmatch(built_in, format_)
    ]
    notice = (
        f"The value labels of {listing(lacking)} are not in this file, so the codes are used. SAS keeps them in a "
        "catalog, which the command reads if it lies beside the file as formats.sas7bcat."
    )
    labels = {column: formats[format_] for column, format_ in named.items() if format_ in formats}
    return labels, [notice] if lacking else []


def _with_labels(frame: pd.DataFrame, labels: Mapping[str, Mapping[Any, str]], notices: list[str]) -> pd.DataFrame:
    """Replace codes by their labels. A measurement with only its ends or a special value labelled stays a number."""
    columns: dict[str, pd.Series] = {}
    used, unused = [], []
    for name, cells in frame.items():
        value_labels, values = labels.get(name, {}), cells.dropna().unique() if name in labels else []
        known = sum(value in value_labels for value in values)
        if known and 2 * known >= len(values):
            words = {value: value_labels.get(value) or tidy(value) for value in values}
            columns |= {name: cells.map(words).astype(object), f"{name}{CODE}": cells}
            used.append(name)
        else:
            columns[name] = cells
            if known:
                unused.append(name)
    if used:
        codes = f"'{used[0]}{CODE}'" + (" and so on" if len(used) > 1 else "")
        notices.append(f"Value labels stand for the codes in {listing(used)}. The codes are in {codes}.")
    if unused:
        notices.append(f"Few of the values in {listing(unused)} have a label, so they are read as they stand.")
    return pd.DataFrame(columns)


def _main() -> None:
    try:
        cells = parsed(sys.stdin.buffer.read(), sys.argv[1] or None, sys.argv[2] or None)
    except Exception as error:
        print(error, file=sys.stderr)
        sys.exit(_REFUSED if isinstance(error, InputError) else 1)
    with pa.ipc.new_stream(sys.stdout.buffer, cells.schema) as stream:
        stream.write_table(cells)


if __name__ == "__main__":
    _main()
