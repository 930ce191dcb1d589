"""Public data files: found in the folder that EVENHAND_DATA names, or else downloaded once and checked."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from ..data.output import write_files
from ..errors import InputError
from ..models.cache import cache_folder

_TIMEOUT_SECONDS = 30


class Unavailable(InputError):
    """A public file is not on this machine, and could not be had."""


def local_copy(*names: str) -> Path | None:
    """The first file or folder of these names in EVENHAND_DATA or among the downloads."""
    folders = [Path(folder) for folder in (os.environ.get("EVENHAND_DATA"), download_folder()) if folder]
    return next((folder / name for name in names for folder in folders if (folder / name).exists()), None)


def download_folder() -> Path:
    return cache_folder() / "data"


@dataclass(frozen=True)
class PublicFile:
    name: str
    url: str
    sha256: str

    def content(self) -> bytes:
        path = local_copy(self.name)
        # pooch fetches a damaged download again. The user's own copy is never replaced.
        return self.read(path if path and path.parent != download_folder() else self._downloaded())

    def read(self, path: Path) -> bytes:
        try:
            return self._checked(path.read_bytes(), str(path))
        except OSError as error:
            raise InputError(f"The file {path} cannot be opened: {error.strerror}. Check the path.") from None

    def keep(self, content: bytes) -> None:
        """Take a copy that the user fetched, as if it had been downloaded."""
        write_files({download_folder() / self.name: self._checked(content, "The file")}, make_folders=True)

    def _checked(self, content: bytes, what: str) -> bytes:
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise InputError(f"{what} is not the published {self.name}: its SHA-256 differs. Get it from {self.url}")
        return content

    def _downloaded(self) -> Path:
        import pooch

        pooch.get_logger().setLevel("WARNING")
        downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
        try:
            return Path(pooch.retrieve(self.url, self.sha256, self.name, download_folder(), downloader=downloader))
        except (OSError, ValueError) as error:  # requests' errors are OSErrors, and a wrong checksum a ValueError.
            why = "could not be downloaded" if isinstance(error, OSError) else "arrived with the wrong SHA-256"
            raise Unavailable(
                f"{self.name} {why}. Get it from {self.url} and put it in {download_folder()}, "
                "or in the folder that EVENHAND_DATA names."
            ) from None
