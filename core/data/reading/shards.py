"""A file, or a folder of files with the same columns, as one table of the columns that have a role."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...errors import InputError, Notice, counted, listing
from ...progress import Progress, silent
from .. import cluster, disk, limits
from ..roles import TableOptions
from ..table import Table
from ..values import fold, natural_order
from .columns import Roles, StreamedColumns
from .files import read_path, stream_path
from .lakes import is_delta, partition_of, read_delta, refuse_logged

_SUFFIXES = (".csv", ".tsv", ".parquet", ".parq", ".pq")
_MOST_NOTICES = 20
_LARGE_BYTES = 20_000_000


def read_roles(path: Path, settings: TableOptions, progress: Progress = silent) -> Table:
    roles = Roles.of(settings)
    _warn_of_memory(path, settings, progress)
    if settings.selected and not path.is_dir():  # Any of its columns may mark a row as a subtotal.
        return read_path(path, settings.sheet, settings.encoding, roles.columns)
    if not path.is_dir():
        return stream_path(path, settings.sheet, settings.encoding, roles).table(settings.decimal)
    if is_delta(path):
        return read_delta(path, roles).table(settings.decimal)
    shards, others = _shards(path)
    refuse_logged(path, shards)
    parts = cluster.spread(_read_shard, ((path.resolve(), name, settings.encoding, roles) for name in shards))
    columns: dict[str, Any] = {}
    names: dict[str, str] = {}
    tables, starts, lines, last = [], [], disk.Spool(), 0
    for done, (shard, part) in enumerate(zip(shards, parts, strict=True)):
        progress("Reading the shards", done / len(shards))
        tables.append(part.about)
        starts.append(f"{shard} from {last + 1}")
        for name, holder in part.columns.items():
            name = names.setdefault(fold(name), name)
            columns.setdefault(name, roles.holder(name, holder)).extend(holder, shard)
            columns[name].name = name
        if part.lines.rows:
            for (numbers,) in disk.blocks(part.lines.array()):
                lines.append(numbers + last)
            last += int(numbers[-1])
        limits.check_rows(lines.rows, roles.held_whole)
    notices = [f"Read {counted(len(shards), 'file')} as one table. Row numbers run on: {listing(starts, 3, False)}."]
    if keys := dict.fromkeys(key for shard in shards for key in partition_of(shard)):
        notices.append(f"The folders' names give the column{'s' if len(keys) > 1 else ''} {listing(keys)}.")
    if others:
        notices.append(f"Not read, being neither CSV nor Parquet by name: {listing(others)}.")
    return StreamedColumns(_merged_metadata(path, shards, tables, notices), columns, lines).table(settings.decimal)


def _warn_of_memory(path: Path, settings: TableOptions, progress: Progress) -> None:
    if settings.held_whole and path.exists():
        files = [path / name for name in _shards(path)[0]] if path.is_dir() else [path]
        if sum(file.stat().st_size for file in files) >= _LARGE_BYTES:
            cost = f"a few hundred bytes for each row, and at most {limits.HELD_ROWS:,} rows"
            progress(
                Notice(
                    f"Unlike the rest, this is worked out in memory: {', '.join(settings.held_whole)}. It takes {cost}."
                ),
                0,
            )


def _shards(folder: Path) -> tuple[list[str], list[str]]:
    """The files to read, in order, and the others. Names that start with . or _ are a writer's own bookkeeping."""
    try:
        names = sorted(path.relative_to(folder).as_posix() for path in _entries(folder))
    except OSError as error:
        raise InputError(f"The folder {error.filename} cannot be opened: {error.strerror}. Check the path.") from None
    shards = sorted(filter(is_shard, names), key=natural_order)
    if not shards:
        raise InputError(f"The folder {folder} has no .csv, .tsv or .parquet file. Give a file, or a folder of those.")
    return shards, sorted(set(names) - set(shards))


def is_shard(name: str) -> bool:
    """Whether a file at this path within a folder is read as part of its table."""
    is_hidden = any(part.startswith((".", "_")) for part in name.split("/"))
    return not is_hidden and name.lower().removesuffix(".gz").endswith(_SUFFIXES)


def _entries(folder: Path) -> Iterator[Path]:
    """Unlike `rglob`, it passes over nothing in silence: neither a locked folder nor a link to one."""
    for path in folder.iterdir():
        if not path.name.startswith((".", "_")):
            yield from _entries(path) if path.is_dir() and not path.is_symlink() else [path]


def _read_shard(folder: Path, name: str, encoding: str | None, roles: Roles) -> StreamedColumns:
    try:
        return stream_path(folder / name, None, encoding, roles, partition_of(name))
    except InputError as error:
        raise InputError(f"In {name}: {error}") from None


def _merged_metadata(folder: Path, shards: list[str], tables: list[Table], notices: list[str]) -> Table:
    shard_notices = [f"In {name}: {text}" for name, table in zip(shards, tables, strict=True) for text in table.notices]
    notices += shard_notices[:_MOST_NOTICES]
    if len(shard_notices) > _MOST_NOTICES:
        notices.append(
            f"The files gave {counted(len(shard_notices) - _MOST_NOTICES, 'more notice')}; the account of rows has all."
        )
    contents = [table.sha256 + "".join(partition_of(name).values()) for name, table in zip(shards, tables, strict=True)]
    digests = Counter(content for content, table in zip(contents, tables, strict=True) if table.header)
    if copies := [name for name, content in zip(shards, contents, strict=True) if digests[content] > 1]:
        notices.append(f"{listing(copies)} include exact copies of each other. The rows of each copy were counted.")
    marks = {table.decimal for table in tables if table.header}
    return Table(
        name=folder.resolve().name,
        sha256=hashlib.sha256("".join(contents).encode()).hexdigest(),
        notices=tuple(notices),
        unreadable=dict(sum((Counter(table.unreadable) for table in tables), Counter())),
        decimal=marks.pop() if len(marks) == 1 else None,
        indented=frozenset().union(*(table.indented for table in tables)),
    )
