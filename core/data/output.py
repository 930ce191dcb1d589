"""Strict JSON, CSV that a spreadsheet will not run, and files that are written whole or not at all."""

import io
import json
import math
import os
import re
import secrets
import stat
import sys
import time
import zipfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from ..errors import InputError

_FORMULA = re.compile(r"\s*(?![+-][0-9]*[.,]?[0-9]+(?:[eE][+-]?[0-9]+)?\Z)[-=+@＝＋－＠]")
_ACCESS_LIST = "system.posix_acl_access"
FORMAT = 1
"""The format version of the JSON of an audit, and of a comparison."""


def json_text(content: Mapping[str, Any]) -> str:
    """A DataFrame becomes a list of records, and a value that is undefined or unbounded becomes null."""
    return json.dumps(_plain(content), allow_nan=False)


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        names, columns = list(value.columns), [_cells(column) for _, column in value.items()]
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _cells(column: pd.Series) -> list[Any]:
    if column.dtype == object:
        return [_plain(cell) for cell in column]
    defined = (
        np.isfinite(column.to_numpy(float, na_value=np.nan)) if column.dtype.kind == "f" else pd.notna(column.array)
    )
    return list(np.where(defined, column.to_numpy(object), None))


def csv_bytes(frame: pd.DataFrame, encoding: str = "utf-8-sig") -> bytes:
    """Text that starts like a formula, and is no plain number, gets a leading apostrophe. Excel needs the BOM."""

    def inert(cell: Any) -> Any:
        cell = "; ".join(map(str, cell)) if isinstance(cell, list) else cell
        cell = json.dumps(cell, default=_listed, ensure_ascii=False) if isinstance(cell, np.ndarray) else cell
        cell = f"{cell:f}" if isinstance(cell, Decimal) else cell
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    # As objects, so that no whole number beside a blank becomes a float.
    columns = [
        pd.Series([inert(cell) for cell in column], dtype=object) if column.dtype.kind == "O" else column
        for _, column in frame.reset_index(drop=True).items()
    ]
    safe, out = pd.DataFrame(dict(enumerate(columns))).set_axis(list(map(inert, frame.columns)), axis=1), _Lines()
    safe.to_csv(out, index=False, lineterminator="\r\n")
    return out.getvalue().encode(encoding, "replace")


def _listed(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


class _Lines(io.StringIO):
    """`csv` quotes a carriage return only if its lines end with one. It writes a row at a time, so that can go."""

    def write(self, row: str) -> int:
        return super().write(row.removesuffix("\r\n") + os.linesep)


def write_files(contents: Mapping[Path, bytes | None], make_folders: bool = False) -> None:
    """Write every file beside its target, and only then move them all into place. One with no content is removed.

    A file that is rewritten keeps its permissions.
    """
    drafts: dict[Path, Path] = {}
    open_files = ExitStack()
    try:
        for path, content in contents.items():
            if content is None:
                continue
            if path.exists() and not path.is_file():  # A pipe or a device must be written to, not replaced.
                path.write_bytes(content)
                continue
            if make_folders:
                path.parent.mkdir(parents=True, exist_ok=True)
            if (folder := path.resolve().parent) not in (draft.parent for draft in drafts.values()):
                remove_abandoned(folder)
            drafts[path] = new_draft(path)
            draft_file = open_files.enter_context(drafts[path].open("wb"))
            if path.exists():
                _copy_permissions(path, drafts[path])
            with suppress(OSError):  # Some network folders have no locks.
                _lock(draft_file)
            draft_file.write(content)
            draft_file.flush()
            os.fsync(draft_file.fileno())
        if sys.platform == "win32":  # An open file cannot be moved there.
            open_files.close()
        for path, draft in drafts.items():
            draft.replace(path.resolve())
        for path in (target for target, content in contents.items() if content is None):
            path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"The file {path} cannot be written: {error.strerror}. Choose another place.") from None
    finally:
        with suppress(OSError):
            open_files.close()
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()


def new_draft(target: Path) -> Path:
    """An empty file beside the target. If that exists, this one starts private, since a reader's access outlasts it."""
    draft = target.resolve().with_name(f".{secrets.token_hex(8)}.part")
    draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
    return draft


def _copy_permissions(target: Path, draft: Path) -> None:
    """With the owner, the group and any access list. What the group may do is never handed to another group."""
    status = target.stat()
    mode = stat.S_IMODE(status.st_mode)
    if sys.platform != "win32":
        for owner in (-1, status.st_uid):  # Only root can give a file away.
            with suppress(OSError):
                os.chown(draft, owner, status.st_gid)
        if draft.stat().st_gid != status.st_gid:
            mode &= ~stat.S_IRWXG
    if sys.platform == "linux":
        with suppress(OSError):  # The folder's default list may name more readers.
            os.removexattr(draft, _ACCESS_LIST)
        with suppress(OSError):
            if mode & stat.S_IRWXG:
                os.setxattr(draft, _ACCESS_LIST, os.getxattr(target, _ACCESS_LIST))
    with suppress(OSError):  # Some file systems have no modes.
        draft.chmod(mode)


def _lock(file: IO[bytes]) -> None:
    """The lock goes with its process, however that ends. On Windows an open file cannot be removed anyway."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def remove_abandoned(folder: Path) -> None:
    """Remove the drafts of killed writes. A new and empty one stays, since it may be about to get its lock."""
    for draft in folder.glob(f".{'[0-9a-f]' * 16}.part"):
        with suppress(OSError):
            if draft.is_file() and ((status := draft.stat()).st_size or time.time() - status.st_mtime > 60):
                with draft.open("rb") as file:
                    _lock(file)
                draft.unlink()


def zipped(files: Mapping[str, bytes]) -> bytes:
    """The same files always give the same bytes."""
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return out.getvalue()


def written(path: str | PathLike[str] | None, content: bytes) -> bytes:
    """The content, once it is in the file at `path`, if one is given."""
    if path is not None:
        write_files({Path(path): content})
    return content
