"""Whether a path may be written: it is none of the inputs, and the system will allow it."""

import errno
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from ..errors import InputError
from .opened_files import files_read
from .output import new_draft
from .reading.labelled import catalog_beside
from .reading.lakes import is_delta
from .reading.shards import is_shard


@dataclass(frozen=True)
class InputFiles:
    """What some work reads. Paths are real ones, so that neither a link nor a later `chdir` hides any.

    `paths` are files, or folders whose every file is read, and `tables` are folders of shards. `saved_audits` are
    separate, since an audit may be saved again to the same file. Work that `runs_code` of the user's also reads
    whichever modules are loaded, and the files that it has opened.
    """

    paths: frozenset[Path] = frozenset()
    tables: frozenset[Path] = frozenset()
    saved_audits: frozenset[Path] = frozenset()
    runs_code: bool = False

    @classmethod
    def of(cls, *paths: str | PathLike[str] | None) -> "InputFiles":
        """Those of these names that exist."""
        return cls(frozenset(_real(path) for path in paths if path and os.path.exists(path)))

    @classmethod
    def of_table(cls, source: object) -> "InputFiles":
        """A file or a folder of shards. Anything else, such as a DataFrame, has no files."""
        if not isinstance(source, str | PathLike) or not os.path.exists(source):
            return cls()
        path = Path(source)
        if not path.is_dir():
            return cls.of(path, catalog_beside(path))
        with suppress(OSError):  # A folder that cannot be opened is refused when it is read.
            if is_delta(path):
                return cls.of(path / "_delta_log") | cls(tables=frozenset([_real(path)]))
        return cls(tables=frozenset([_real(path)]))

    def __or__(self, other: "InputFiles") -> "InputFiles":
        return InputFiles(**{name: value | vars(other)[name] for name, value in vars(self).items()})

    def protect(self, output: Path) -> None:
        """Refuse an output that is one of these files under any name, or that the next run would read as a shard."""
        if os.path.isfile(output) and any(_is_same(output, file) for file in self._files()):
            raise InputError(f"Writing {output} would replace an input. Choose another name.")
        for folder in self.tables:
            for path in (_real(output), _real(output.parent) / output.name):
                if path.is_relative_to(folder) and is_shard(path.relative_to(folder).as_posix()):
                    raise InputError(
                        f"{output} would be in the folder {folder.name}, and be read as part of the table next time. "
                        "Write it outside that folder."
                    )

    def _files(self) -> Iterator[Path]:
        for path in self.paths | self.saved_audits:
            yield from path.rglob("*") if path.is_dir() else [path]
        for folder in self.tables:
            yield from (path for path in folder.rglob("*") if is_shard(path.relative_to(folder).as_posix()))
        if not self.runs_code:
            return
        yield from files_read()
        for module in list(sys.modules.values()):
            if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str):
                yield Path(file)


def check_outputs(outputs: Iterable[Path], inputs: InputFiles, new_folder: Path | None = None) -> None:
    """Refuse before the work, and not after it, any output that cannot or must not be written.

    The folder of each must exist, unless it is the `new_folder`, which will be made.
    """
    taken = {_real(new_folder)} if new_folder else set()
    for path in outputs:
        inputs.protect(path)
        if _real(path) in taken:
            raise InputError(f"Writing {path} would replace another output. Choose another name.")
        taken.add(_real(path))
        place = path.parent if path.parent == new_folder and not os.path.lexists(path.parent) else path
        try:
            if not place.parent.exists():
                raise InputError(
                    f"The folder {place.parent} does not exist. Create it, or write {place.name} elsewhere."
                )
            _try_writing(place)
        except OSError as error:
            raise InputError(f"The file {path} cannot be written: {error.strerror}. Choose another place.") from None


def _try_writing(path: Path) -> None:
    """Raise the OSError that `write_files` would meet, and leave everything as it is."""
    try:
        status = path.stat()
    except FileNotFoundError:
        new_draft(path).unlink()
        return
    if stat.S_ISDIR(status.st_mode):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    if stat.S_ISREG(status.st_mode):
        new_draft(path).unlink()
        folder = _real(path).parent.stat()
        # In a sticky folder, such as /tmp, only an owner or root may replace a file.
        is_allowed = not folder.st_mode & stat.S_ISVTX or os.geteuid() in (0, status.st_uid, folder.st_uid)
    else:
        is_allowed = os.access(path, os.W_OK)
    if not is_allowed:
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))


def _real(path: str | PathLike[str]) -> Path:
    """Unlike `Path.resolve`, it raises nothing for a loop of links."""
    return Path(os.path.realpath(path))


def _is_same(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return False
