"""A scorer's answers on disk, a line for each batch, so that a run that fails or is cancelled resumes.

It holds digests of the inputs, and neither the inputs nor the scorer's address.
"""

import hashlib
import json
import time
import zlib
from contextlib import suppress

import numpy as np

from ...errors import InputError
from ..cache import answer_files, answer_folder

DAYS = 7

Batch = tuple[np.ndarray, np.ndarray]
"""The digests of some inputs, and a row of answers for each."""


class Journal:
    def __init__(self, key: str) -> None:
        self._path = answer_folder() / f"{hashlib.sha256(key.encode(errors='replace')).hexdigest()}.jsonl"

    def read(self) -> list[Batch]:
        """Those that are whole and recent. Any journal that has not grown for as long is deleted."""
        oldest, batches = time.time() - DAYS * 86_400, []
        with suppress(OSError):
            for file in answer_files():
                if file.stat().st_mtime < oldest:
                    file.unlink()
            for line in self._path.read_bytes().splitlines():
                checksum, _, content = line.partition(b" ")
                if checksum == b"%d" % zlib.crc32(content) and content and (own := json.loads(content))[0] > oldest:
                    batches.append((np.array(own[1], np.uint64), np.array(own[2], float)))
        return batches

    def write(self, keys: np.ndarray, answers: np.ndarray) -> None:
        content = json.dumps([time.time(), keys.tolist(), answers.tolist()]).encode()
        try:
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(b"\n%d %s" % (zlib.crc32(content), content))
        except OSError as error:
            raise InputError(
                f"The scorer's answers cannot be kept in {self._path.parent}: {error.strerror}. "
                "Free some disk space, or set EVENHAND_CACHE to another folder."
            ) from None

    def drop(self) -> None:
        with suppress(OSError):
            self._path.unlink()
