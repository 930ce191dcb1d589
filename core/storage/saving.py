"""A saved audit: a zip of `audit.json`, the retrained models under `models/` and, only if asked, `rows.parquet`."""

import io
import json
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from ..data import limits
from ..data.output import zipped
from ..data.reading.files import read_bytes
from ..data.table import Table
from ..engine import ANALYSES
from ..errors import InputError
from ..results.outline import Outline
from ..results.result import Files, Result
from ..settings import Settings

FORMAT = 1
MOST_FIGURES_MB = 300
_MAIN, _ROWS, _MODELS = "audit.json", "rows.parquet", "models"
_TYPES = {"f": "float64", "i": "int64", "u": "int64", "b": "bool"}


@dataclass(frozen=True, eq=False)
class Saved:
    """Everything that an `Audit` is. `report` has keywords of `Audit.to_pdf`."""

    settings: Settings
    outline: Outline
    results: Mapping[str, Result] = field(default_factory=dict)
    unfitted: str | None = None
    report: Mapping[str, Any] = field(default_factory=dict)
    table: Table | None = None


def packed(saved: Saved) -> bytes:
    table, members = saved.table, {}
    content = {
        "format": FORMAT,
        "settings": saved.settings.as_dict(),
        "outline": asdict(saved.outline),
        "unfitted": saved.unfitted,
        "report": {name: value for name, value in saved.report.items() if table or name != "include_rows"},
        "results": {
            name: {
                "notices": own.notices,
                "tables": {key: _columns(frame, bool(table)) for key, frame in own.tables.items()},
            }
            for name, own in saved.results.items()
        },
        "rows": table
        and {"lines": table.frame.index.tolist(), "unreadable": table.unreadable, "decimal": table.decimal},
    }
    if table:
        if saved.settings.vectors is not None or not isinstance(saved.settings.model, str | None):
            raise InputError("A saved audit cannot hold your vectors or model object. Save it without its rows.")
        frame = table.frame[saved.settings.columns]
        texts = {name: "str" for name, kind in frame.dtypes.items() if kind.kind == "O"}
        members[_ROWS] = frame.astype(texts).to_parquet(index=False)
    if retrained := saved.results.get("retrain"):
        # A fine-tuned model holds a whole encoder, so only the chosen one is kept.
        numbers = retrained.tables["chosen"].model if saved.settings.fine_tune else retrained.models
        members |= {f"{_MODELS}/{n}/{name}": data for n in numbers for name, data in retrained.models[n]().items()}
    members[_MAIN] = json.dumps(content, default=_plain, separators=(",", ":")).encode()
    _check_sizes({name: len(data) for name, data in members.items()})
    return zipped(members)


def _plain(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else value.item()


def _columns(frame: pd.DataFrame, with_rows: bool) -> dict[str, Any]:
    """Points that stand for single rows lose their line numbers, unless the rows are saved too."""
    if "row" in frame and not with_rows:
        frame = frame.assign(row=pd.factorize(frame.row)[0])
    return {
        str(name): {
            "type": _TYPES.get(column.dtype.kind, "str" if column.dtype == "str" else "object"),
            "values": column.tolist(),
        }
        for name, column in frame.items()
    }


def _check_sizes(sizes: Mapping[str, int]) -> None:
    remedy = "Save an audit with fewer groups, or without its rows."
    limits.check(sizes.get(_MAIN, 0) // 10**6, MOST_FIGURES_MB, "megabytes of figures in the saved audit", remedy)
    limits.check(sum(sizes.values()) // 10**6, limits.MEGABYTES, "megabytes in the saved audit", remedy)


def is_saved(data: bytes) -> bool:
    try:
        return data.startswith(b"PK") and _MAIN in zipfile.ZipFile(io.BytesIO(data)).namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False


def read_saved(data: bytes, name: str) -> Saved:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        _check_sizes({member.filename: member.file_size for member in archive.infolist()})
        # Asking for the stated size keeps a member that understates it from being unpacked whole.
        members = {own.filename: archive.open(own).read(own.file_size + 1) for own in archive.infolist()}
        content = json.loads(members.pop(_MAIN))
        if content["format"] != FORMAT:
            raise InputError(
                f"{name} has format {content['format']!r:.20}, and this Evenhand reads format {FORMAT}. "
                "Upgrade Evenhand."
            )
        return _saved(content, members)
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        RuntimeError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
    ):
        raise InputError(f"{name} is not a saved audit, or is damaged. Choose a file that Evenhand saved.") from None


def _saved(content: dict[str, Any], members: dict[str, bytes]) -> Saved:
    outline, table = Outline(**content["outline"]), None
    if rows := content["rows"]:
        frame = read_bytes(members.pop(_ROWS), _ROWS).frame.set_axis(rows["lines"])
        table = Table(frame, outline.name, outline.sha256, (), rows["unreadable"], rows["decimal"], outline.from_file)
    results = {
        name: Result({key: _frame(columns) for key, columns in own["tables"].items()}, tuple(own["notices"]))
        for name, own in content["results"].items()
    }
    if not results.keys() <= ANALYSES.keys():
        raise InputError("This audit has analyses that this Evenhand does not know. Upgrade Evenhand.")
    if models := _models(members):
        results["retrain"] = replace(results["retrain"], models=models)
    report = content["report"]
    report |= {"dated": date.fromisoformat(report["dated"])} if "dated" in report else {}
    return Saved(Settings.typed(**content["settings"]), outline, results, content["unfitted"], report, table)


def _frame(columns: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(own["values"], dtype=own["type"]) for name, own in columns.items()})


def _models(members: dict[str, bytes]) -> dict[int, Files]:
    files: dict[int, dict[str, bytes]] = defaultdict(dict)
    for name, data in members.items():
        folder, number, *rest = PurePosixPath(name).parts
        if folder != _MODELS or not rest or any(part.startswith(".") or set(part) & set("\\:") for part in rest):
            raise ValueError(name)  # These names become paths when the model is exported.
        files[int(number)]["/".join(rest)] = data
    return {number: partial(dict, own) for number, own in files.items()}
