"""A scorer's answers on disk, a line for each batch, so that a run that fails or is cancelled resumes.

It holds digests of the inputs, and neither the inputs nor the scorer's address.
"""

import hashlib
import json
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd

from ...errors import InputError
from ..cache import answer_files, answer_folder, create_folder, create_private, make_private

DAYS = 7

Batch = tuple[np.ndarray, np.ndarray]
"""The digests of some inputs, and a row of answers for each."""


class Journal:
    def __init__(self, key: str) -> None:
        self._path = answer_folder() / f"{hashlib.sha256(key.encode(errors='replace')).hexdigest()}.jsonl"

    def open(self) -> None:
        """Refuse a cache that cannot be written, before any answer is paid for."""
        make_private()
        with self._writing():
            create_folder(self._path.parent)
            tempfile.TemporaryFile(dir=self._path.parent).close()

    def read(self) -> pd.DataFrame:
        """Each input's latest answer that is whole and recent. A journal that has not grown for as long is deleted."""
        oldest, batches = time.time() - DAYS * 86_400, []
        with suppress(OSError):
            for file in answer_files():
                if file.stat().st_mtime < oldest:
                    file.unlink()
            for line in self._path.read_bytes().splitlines():
                checksum, _, content = line.partition(b" ")
                if checksum == b"%d" % zlib.crc32(content) and content and (entry := json.loads(content))[0] > oldest:
                    batches.append((np.array(entry[1], np.uint64), np.array(entry[2], float)))
        if not batches:
            return pd.DataFrame(index=np.empty(0, np.uint64))
        keys, answers = map(np.concatenate, zip(*batches, strict=True))
        return pd.DataFrame(answers, keys)[~pd.Index(keys).duplicated("last")]

    def write(self, keys: np.ndarray, answers: np.ndarray) -> None:
        """An input that got no answer is left out, so that it is tried again."""
        if (answered := ~np.isnan(answers).any(1)).any():
            content = json.dumps([time.time(), keys[answered].tolist(), answers[answered].tolist()]).encode()
            with self._writing():
                create_private(self._path)
                with self._path.open("ab") as file:
                    file.write(b"\n%d %s" % (zlib.crc32(content), content))

    def rewrite(self, answers: pd.DataFrame) -> None:
        self.drop()
        self.write(answers.index.to_numpy(), answers.to_numpy())

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"The scorer's answers cannot be kept in {self._path.parent}: {error.strerror}. "
                "Free some disk space, or set EVENHAND_CACHE to another folder."
            ) from None

    def drop(self) -> None:
        with suppress(OSError):
            self._path.unlink()
