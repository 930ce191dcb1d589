"""Embeddings on disk, by text. Each batch is committed, so an interrupted run resumes where it stopped."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import platformdirs

from ..errors import InputError


def cache_folder() -> Path:
    return Path(os.environ.get("EVENHAND_CACHE") or platformdirs.user_cache_dir("evenhand"))


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()


class EmbeddingCache:
    """The vectors of one way of encoding, which `key` names. It holds digests of the texts, not the texts."""

    def __init__(self, key: str) -> None:
        self.path = cache_folder() / "embeddings" / f"{_digest(key).hex()[:32]}.sqlite"

    def find(self, texts: Sequence[str]) -> Iterator[tuple[int, np.ndarray, bool]]:
        """The position, the vector and whether it was truncated, for each text that is stored."""
        with self._open() as database:
            for position, text in enumerate(texts):
                row = database.execute("SELECT vector, cut FROM vectors WHERE digest = ?", (_digest(text),)).fetchone()
                if row:
                    yield position, np.frombuffer(row[0], dtype="<f4"), bool(row[1])

    def store(self, texts: Sequence[str], vectors: np.ndarray, truncated: Sequence[bool]) -> None:
        rows = zip(map(_digest, texts), (row.astype("<f4").tobytes() for row in vectors), truncated, strict=True)
        with self._open() as database:
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB, cut INT)")
                yield database
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"The embedding cache {self.path} cannot be used: {error}. "
                "Delete that file, free some disk space, or set EVENHAND_CACHE to another folder."
            ) from error
