"""SPSS, Stata and SAS files, with their value labels in place of the codes."""

import io
import json
import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...errors import InputError, listing
from .. import limits
from ..id_names import id_columns
from ..table import Table
from ..values import NOT_KNOWN, TEXT, as_printed, tidy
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
# Formats of Stata, SAS and SPSS. The library knows only the commonest for dates, and none for periods.
_MONTHS, _QUARTERS, _YEARS = (
    r"(?:DT)?MONYY|YYMON|(?:MMYY|YYMM)[CDNPS]?|MOYR",
    r"(?:DT)?YYQR?[CDNPS]?|QYR",
    r"(?:DT)?YEAR",
)
_PERIODS = {_MONTHS: "%Y-%m", _QUARTERS: "%Y Q%q", _YEARS: "%Y"}
_MOMENTS = r"%-?t[cC].*|DT(?:DATE|MONYY|WKDATX|YEAR|YYQC)|DATEAMPM|MDYAMPM|NLDATM"
_DAYS = (
    rf"%-?t?d.*|{_MONTHS}|{_QUARTERS}|YEAR|WKYR|(?:MMDDYY|DDMMYY|YYMMDD)[BCDNPS]?|(?:WEEK|WORD)DAT[EX]|(?:NL)?DATE"
    r"|JULIAN|MONTH|MONNAME|QTRR?"
)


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

    def read(**options: Any) -> tuple[pd.DataFrame, Any]:
        return getattr(pyreadstat, name)(io.BytesIO(data), encoding=encoding, **options)

    metadata = read(metadataonly=True)[1]
    limits.check_shape(metadata.number_rows or 0, metadata.number_columns)
    limits.check_size(8 * (metadata.number_rows or 0) * metadata.number_columns)
    uses = {column: format_ or "" for column, format_ in metadata.original_variable_types.items()}
    moments = [format_ for format_ in uses.values() if _is_format(format_, _MOMENTS)]
    days = [format_ for format_ in uses.values() if _is_format(format_, _DAYS) and format_ not in moments]
    frame, metadata = read(extra_date_formats=days, extra_datetime_formats=moments)
    declared = {} if name == "read_xport" else _declared_missing(frame, read)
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
    if rounded := [column for column in id_columns(frame.select_dtypes("float32")) if frame[column].max() > 2**24]:
        notices.append(f"Stata's type float keeps about 7 digits, so different ids in {listing(rounded)} may be equal.")
    frame = pd.DataFrame({column: _as_formatted(cells, uses[column]) for column, cells in frame.items()})
    frame = _with_labels(frame, labels, notices)
    for column in frame:
        if (rows := declared.get(column.removesuffix(CODE))) is not None:
            frame[column] = as_printed(frame[column]).astype(TEXT).mask(rows, NOT_KNOWN)
    cells = pa.Table.from_pandas(frame, preserve_index=False)
    return cells.replace_schema_metadata({"notices": json.dumps(notices)})


def _is_format(format_: str, pattern: str) -> bool:
    return bool(re.fullmatch(rf"(?:{pattern})[\d.]*", format_))


def _declared_missing(frame: pd.DataFrame, read: Callable[..., tuple[pd.DataFrame, Any]]) -> dict[str, pd.Series]:
    """For each column that has any, the rows that are blank in `frame` since their code is declared missing."""
    if not (names := list(frame.columns[frame.isna().any()])):
        return {}
    codes = read(usecols=names, user_missing=True, disable_datetime_conversion=True)[0]
    return {name: rows for name in names if (rows := frame[name].isna() & codes[name].notna()).any()}


def _as_formatted(cells: pd.Series, format_: str) -> pd.Series:
    """Periods by name. Whole numbers lose the ".0" that these formats give every number, ids too."""
    if stata := re.match(r"%-?t([wmqh])", format_):
        return cells.map(partial(_stata_period, stata[1]), na_action="ignore")
    if spelling := next((_PERIODS[pattern] for pattern in _PERIODS if _is_format(format_, pattern)), None):
        names = {day: pd.Period(day, "D").strftime(spelling) for day in cells.dropna().unique()}
        return cells.map(names)
    if cells.dtype == float and (np.modf(known := cells.dropna())[0] == 0).all() and known.abs().max() < 2**53:
        return cells.astype("Int64")
    return cells


def _stata_period(unit: str, count: float) -> str:
    """Stata counts from 1960, with 52 weeks in every year. A week is named by its first day."""
    years, part = divmod(int(count // 1), {"w": 52, "m": 12, "q": 4, "h": 2}[unit])
    if unit == "w":
        return str(np.datetime64(years - 10, "Y") + np.timedelta64(7 * part, "D"))
    return f"{1960 + years}-{part + 1:02}" if unit == "m" else f"{1960 + years} {unit.upper()}{part + 1}"


def _sas_labels(uses: Mapping[str, str | None], formats: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    named = {column: re.sub(r"[\d.]*$", "", format_ or "") for column, format_ in uses.items()}
    built_in = rf"\$?|\$CHAR|NULL|BEST|COMMA|DOLLAR|PERCENT|[DEFZ]|.*(?:DATE|TIME|YY|8601).*|{_DAYS}|{_MOMENTS}"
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
