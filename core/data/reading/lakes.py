"""Data lake folders: tables that a transaction log describes, and Hive-style partitions."""

import hashlib
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from ...errors import InputError, counted
from ..table import Table
from .columnar import BATCH_ROWS, read_batches
from .columns import RoleColumns, Roles, StreamedColumns

_LOG = "_delta_log"
_MARKS = {"Delta Lake": _LOG, "Apache Hudi": ".hoodie", "Apache Iceberg": "metadata/*.metadata.json*"}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def is_delta(folder: Path) -> bool:
    return (folder / _LOG).is_dir()


def refuse_logged(folder: Path, shards: list[str]) -> None:
    """Refuse shards of a Delta, Hudi or Iceberg table: only its log says which files are replaced or deleted."""
    root = folder.resolve()
    for ancestor in sorted({parent for name in shards for parent in (root / name).parents}):
        for kind, mark in _MARKS.items():
            if any(ancestor.glob(mark)):
                remedy = f"Give its own folder, {ancestor}" if mark == _LOG else "Export its rows as Parquet"
                raise InputError(
                    f"Files in {folder} belong to a table in {kind} format, and some may hold deleted rows. {remedy}."
                )


def partition_of(shard: str) -> dict[str, str]:
    """The columns in a path such as region=north/year=2026/part-0.parquet."""
    named = (part.partition("=") for part in PurePosixPath(shard).parts[:-1])
    return {unquote(key): "" if value == _NO_VALUE else unquote(value) for key, sign, value in named if key and sign}


def read_delta(folder: Path, roles: Roles) -> StreamedColumns:
    try:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError
    except ImportError:
        raise InputError(
            f"The folder {folder} is a Delta Lake table. Install the extra `delta` (the package deltalake) to read it, "
            "or export its rows as Parquet."
        ) from None
    from pyarrow.fs import LocalFileSystem, SubTreeFileSystem

    root, store, digest = folder.resolve(), RoleColumns(roles), hashlib.sha256()
    try:
        table = DeltaTable(root)
        live = table.to_pyarrow_dataset(filesystem=SubTreeFileSystem(str(root), LocalFileSystem()))
        parts = sorted(live.get_fragments(), key=lambda part: part.path)
        for part in parts:
            with (root / part.path).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        read_batches(
            live.schema,
            sum(part.count_rows() for part in parts),
            lambda names: (
                batch for part in parts for batch in part.to_batches(live.schema, names, batch_size=BATCH_ROWS)
            ),
            store,
        )
    except InputError:
        raise
    except (DeltaError, OSError, ValueError) as error:
        raise InputError(
            f"The Delta Lake table in {folder} cannot be read ({str(error).strip()[:200]}). Export its rows as Parquet."
        ) from None
    notice = f"Read version {table.version()} of a Delta Lake table: its {counted(len(parts), 'live file')}."
    return store.held(Table(name=root.name, sha256=digest.hexdigest(), notices=(notice,)))
