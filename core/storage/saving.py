"""A saved audit: a zip of `audit.json`, the retrained models under `models/` and, only if asked, `rows.parquet`.

The findings and the headline are stored as they were worded. A scorer and a file of terms are recorded by name, and are
never called or opened again.
"""

import io
import json
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from ..data import limits
from ..data.options import Options
from ..data.output import zipped
from ..data.reading.files import read_bytes
from ..data.table import Table
from ..data.values import TEXT
from ..errors import InputError, Notice
from ..results.findings import Finding, Priority
from ..results.judgement import Judgement, Opening
from ..results.outline import Outline
from ..results.result import Files, Result
from .migrations import MIGRATIONS, MODELS

FORMAT = 5
MOST_FIGURES_MB = 300
_MAIN, _ROWS = "audit.json", "rows.parquet"
_KEPT = ("analysis", "options", "lacking", "aliases")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, OverflowError)
_TYPES = {"f": "float64", "i": "int64", "u": "int64", "b": "bool"}


@dataclass(frozen=True, eq=False)
class Saved:
    """Everything that an `Audit` is. `report` has keywords of `Audit.to_pdf`, and `table` the columns with a role.

    `kept` has what came from outside the table about its rows, such as a scorer's answers. With no `judgement`, the
    results have no findings. `is_shareable` says that they hold nothing of single rows.
    """

    settings: Mapping[str, Any]
    outline: Outline
    results: Sequence[Result]
    judged: str | None
    report: Mapping[str, Any]
    table: Table | None
    kept: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    judgement: Judgement | None = None
    is_shareable: bool = False

    def without_folders(self, options: type[Options]) -> "Saved":
        """For passing on. A model's folder stays only beside the rows, which are read through it when they open."""
        needed = ("encoder", "model") if self.table else ()

        def shortened(values: Mapping[str, Any]) -> dict[str, Any]:
            return options.without_folders(values) | {name: values[name] for name in needed if name in values}

        results = [replace(result, options=shortened(result.options)) for result in self.results]
        return replace(self, settings=shortened(self.settings), results=results)


def packed(saved: Saved) -> bytes:
    table, results = saved.table, []
    members: dict[str, bytes] = {}
    for position, result in enumerate(saved.results):
        results.append(
            {name: getattr(result, name) for name in _KEPT}
            | {"tables": {key: _columns(frame) for key, frame in result.tables.items()}}
            | {"notices": _notice_records(result.notices), "findings": [vars(finding) for finding in result.findings]}
        )
        for number in result.models.keys() - set(result.bulky):
            members |= {f"{MODELS}/{position}/{number}/{name}": data for name, data in result.models[number]().items()}
    content = {
        "format": FORMAT,
        "settings": saved.settings,
        "outline": asdict(saved.outline) | {"notices": _notice_records(saved.outline.notices)},
        "judgement": saved.judgement and vars(saved.judgement),
        "shareable": saved.is_shareable,
        "judged": saved.judged,
        "report": {name: value for name, value in saved.report.items() if table or name != "include_rows"},
        "results": results,
        "rows": table
        and {"lines": table.frame.index.tolist(), "unreadable": table.unreadable, "decimal": table.decimal}
        | {"literal": table.is_literal, "by_position": table.draws_by_position, "by_row": table.groups_by_row}
        | {"undecided": table.undecided},
    }
    if saved.kept:
        content["kept"] = {name: _columns(frame) for name, frame in saved.kept.items()}
    if table:
        texts = {name: TEXT for name, kind in table.frame.dtypes.items() if kind.kind == "O"}
        members[_ROWS] = table.frame.astype(texts).to_parquet(index=False)
    members[_MAIN] = json.dumps(content, default=_plain, separators=(",", ":")).encode()
    _check_sizes({name: len(data) for name, data in members.items()})
    return zipped(dict(sorted(members.items())))


def _plain(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else None if value is pd.NA else value.tolist()


def _notice_records(notices: Sequence[str]) -> list[dict[str, Any]]:
    return [vars(Notice.of(notice)) for notice in notices]


def _columns(frame: pd.DataFrame) -> dict[str, Any]:
    return {
        str(name): {
            "type": _TYPES.get(column.dtype.kind, "str" if column.dtype == TEXT else "object"),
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


@contextmanager
def undamaged(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGE, ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{name} is not a saved audit, or is damaged. Choose a file that Evenhand saved.") from None


def read_saved(data: bytes, name: str) -> Saved:
    with undamaged(name):
        archive = zipfile.ZipFile(io.BytesIO(data))
        _check_sizes({member.filename: member.file_size for member in archive.infolist()})
        # Asking for the stated size keeps a member that understates it from being unpacked whole.
        members = {member.filename: archive.open(member).read(member.file_size + 1) for member in archive.infolist()}
        content = json.loads(members.pop(_MAIN))
        if content["format"] not in (*MIGRATIONS, FORMAT):
            raise InputError(
                f"{name} has format {content['format']!r:.20}, which is later than {FORMAT}. Upgrade Evenhand."
            )
        for earlier in range(content["format"], FORMAT):
            content, members = MIGRATIONS[earlier](content, members)
        return _saved(content, members)


def _saved(content: dict[str, Any], members: dict[str, bytes]) -> Saved:
    notices = [Notice(**record) for record in content["outline"]["notices"]]
    outline, table = Outline(**content["outline"] | {"notices": notices}), None
    if rows := content["rows"]:
        frame = read_bytes(members.pop(_ROWS), _ROWS).frame.set_axis(rows["lines"])
        table = Table(frame, outline.name, outline.sha256, (), rows["unreadable"], rows["decimal"], outline.from_file)
        table = replace(table, is_literal=rows.get("literal", True), draws_by_position=rows.get("by_position", True))
        table = replace(table, groups_by_row=rows.get("by_row", True), undecided=rows.get("undecided", []))
    models, results = _models(members), []
    for position, stored in enumerate(content["results"]):
        tables = {key: _frame(columns) for key, columns in stored["tables"].items()}
        findings = tuple(
            Finding(**finding | {"priority": Priority(*finding["priority"])}) for finding in stored["findings"]
        )
        result = Result(tables, tuple(Notice(**record) for record in stored["notices"]), models[position])
        results.append(replace(result, findings=findings, **{name: stored[name] for name in _KEPT}))
    report = content["report"]
    report |= {"dated": date.fromisoformat(report["dated"])} if "dated" in report else {}
    kept = {name: _frame(columns) for name, columns in content.get("kept", {}).items()}
    judgement, is_shareable = content["judgement"] and _judgement(content["judgement"]), content["shareable"]
    return Saved(content["settings"], outline, results, content["judged"], report, table, kept, judgement, is_shareable)


def _judgement(record: dict[str, Any]) -> Judgement:
    openings = Opening(*record["opening"]), Opening(*record["shareable_opening"])
    return Judgement(record["version"], record["date"], record["again"], *openings)


def _frame(columns: dict[str, Any]) -> pd.DataFrame:
    types = {name: TEXT if column["type"] == "str" else column["type"] for name, column in columns.items()}
    return pd.DataFrame({name: pd.Series(column["values"], dtype=types[name]) for name, column in columns.items()})


def _models(members: dict[str, bytes]) -> dict[int, dict[int, Files]]:
    """By the position of their result, and then by their number."""
    files: dict[tuple[int, int], dict[str, bytes]] = defaultdict(dict)
    models: dict[int, dict[int, Files]] = defaultdict(dict)
    for name, data in members.items():
        folder, result, number, *rest = PurePosixPath(name).parts
        if folder != MODELS or not rest or any(part.startswith(".") or set(part) & set("\\:") for part in rest):
            raise ValueError(name)  # These names become paths when the model is exported.
        files[int(result), int(number)]["/".join(rest)] = data
    for (position, model), contents in sorted(files.items()):
        models[position][model] = partial(dict, contents)
    return models
