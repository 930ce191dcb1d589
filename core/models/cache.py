"""Embeddings on disk, by text. Each batch is committed, so an interrupted run resumes where it stopped."""

import hashlib
import math
import os
import sqlite3
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import platformdirs

from ..errors import InputError

DEFAULT_MEGABYTES = 2_000

# Use is recorded by batch, so that reading a vector does not rewrite it.
_SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS batches (batch INTEGER PRIMARY KEY, encoder TEXT, used REAL);
CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, batch INTEGER, entry BLOB);
CREATE INDEX IF NOT EXISTS by_use ON batches (used);
CREATE INDEX IF NOT EXISTS by_batch ON vectors (batch);
"""
_CHECKSUM = 16
_NOT_CORRUPTION = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR")

_Result = TypeVar("_Result")


def cache_folder() -> Path:
    return Path(os.environ.get("EVENHAND_CACHE") or platformdirs.user_cache_dir("evenhand"))


def cache_file() -> Path:
    return cache_folder() / "embeddings" / "vectors.sqlite"


def answer_folder() -> Path:
    return cache_folder() / "answers"


def answer_files() -> list[Path]:
    """The journals of scorers' answers."""
    return list(answer_folder().glob(f"{'[0-9a-f]' * 64}.jsonl"))


def make_private() -> None:
    """Remove other users' access to the cache's files. A folder that the user named, or a link, is left alone."""
    folders = [cache_file().parent, answer_folder()]
    if not os.environ.get("EVENHAND_CACHE"):
        folders.append(cache_folder())
    for path in (*folders, *_embedding_files(), *answer_files()):
        with suppress(OSError):  # It may not exist, or its file system may have no modes.
            mode = path.lstat().st_mode
            if mode & 0o077 and not stat.S_ISLNK(mode):
                path.chmod(mode & 0o700)


def create_folder(folder: Path) -> None:
    """Create a sub-folder of the cache that only its owner can open."""
    cache_folder().mkdir(0o700, parents=True, exist_ok=True)
    folder.mkdir(0o700, exist_ok=True)


def create_private(file: Path) -> None:
    """Create a file in one of the cache's folders, readable only by its owner, unless it exists."""
    if not file.exists():
        create_folder(file.parent)
        file.touch(0o600)


def _embedding_files() -> list[Path]:
    return list(cache_file().parent.glob("*.sqlite*"))


def size_limit() -> int:
    """The most bytes that the cache may take."""
    given = os.environ.get("EVENHAND_CACHE_MB") or DEFAULT_MEGABYTES
    megabytes = pd.to_numeric(given, errors="coerce")
    if not 0 <= megabytes < math.inf:
        raise InputError(f"EVENHAND_CACHE_MB is '{given}'. Set it to a number of megabytes, such as 500.")
    return int(float(megabytes) * 1e6)


def stored() -> pd.DataFrame:
    """For each `encoder` in the cache: its `texts`, their `bytes`, and when it was `last_used`, the latest first."""
    query = """SELECT encoder, count(*), sum(length(entry)), max(used) FROM vectors JOIN batches USING (batch)
        GROUP BY encoder ORDER BY max(used) DESC"""

    def read(database: sqlite3.Connection) -> list[tuple[object, ...]]:
        return [(*row[:3], pd.Timestamp(int(row[3]), unit="s", tz="UTC")) for row in database.execute(query)]

    make_private()
    rows = _transact(read) if cache_file().exists() else []
    return pd.DataFrame(rows, columns=["encoder", "texts", "bytes", "last_used"])


def clear(answers: bool = True) -> int:
    """Delete every stored embedding and answer, and return the bytes freed. Downloaded models stay."""
    freed = 0
    try:
        for file in _embedding_files() + (answer_files() if answers else []):
            freed += file.stat().st_size
            file.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{error.filename} cannot be deleted: {error.strerror}. Delete it by hand.") from None
    return freed


class EmbeddingCache:
    """The vectors of one way of encoding, which `key` names. It holds digests of the texts, not the texts."""

    def __init__(self, key: str, name: str = "") -> None:
        self._key, self._name = key, name or key

    def find(self, texts: Sequence[str]) -> Iterator[tuple[int, np.ndarray, bool]]:
        """The position, the vector and whether it was truncated, for each text whose entry is stored and whole."""

        def read(database: sqlite3.Connection) -> list[tuple[int, np.ndarray, bool]]:
            hits, batches = [], set()
            for position, digest in enumerate(map(self._digest, texts)):
                row = database.execute("SELECT batch, entry FROM vectors WHERE digest = ?", (digest,)).fetchone()
                if row and isinstance(entry := row[1], bytes) and entry == _checksummed(digest, entry[:-_CHECKSUM]):
                    hits.append((position, np.frombuffer(entry[: -_CHECKSUM - 1], "<f4"), bool(entry[-_CHECKSUM - 1])))
                    batches.add(row[0])
            now = time.time()
            database.executemany("UPDATE batches SET used = ? WHERE batch = ?", ((now, batch) for batch in batches))
            return hits

        return iter(_transact(read))

    def store(self, texts: Sequence[str], vectors: np.ndarray, truncated: Sequence[bool]) -> None:
        def write(database: sqlite3.Connection) -> None:
            batch = database.execute("INSERT INTO batches VALUES (NULL, ?, ?)", (self._name, time.time())).lastrowid
            for digest, vector, is_truncated in zip(map(self._digest, texts), vectors, truncated, strict=True):
                entry = _checksummed(digest, vector.astype("<f4").tobytes() + bytes([bool(is_truncated)]))
                database.execute("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", (digest, batch, entry))

        _transact(write)

    def _digest(self, text: str) -> bytes:
        return hashlib.sha256(f"{self._key}\n{text}".encode(errors="surrogatepass")).digest()


def _checksummed(digest: bytes, content: bytes) -> bytes:
    """The checksum covers the digest, so a damaged index cannot answer with another text's vector."""
    return content + hashlib.sha256(digest + content).digest()[:_CHECKSUM]


def _evict(database: sqlite3.Connection, limit: int) -> None:
    size = """SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
    while database.execute(size).fetchone()[0] > limit:
        oldest = database.execute("SELECT batch FROM batches ORDER BY used, batch LIMIT 1").fetchone()
        if not oldest or not database.execute("DELETE FROM batches WHERE batch = ?", oldest).rowcount:
            return
        database.execute("DELETE FROM vectors WHERE batch = ?", oldest)


def _transact(work: Callable[[sqlite3.Connection], _Result]) -> _Result:
    """Run `work` in a transaction, then evict to the size limit. A corrupt file is deleted and `work` retried."""
    path, limit = cache_file(), size_limit()

    def attempt() -> _Result:
        create_private(path)  # SQLite gives its own journal the same mode.
        with closing(sqlite3.connect(path, timeout=60)) as database:
            if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'by_batch'").fetchone():
                database.executescript(_SCHEMA)
            with database:
                result = work(database)
                _evict(database, limit)
            return result

    try:
        make_private()
        try:
            return attempt()
        except (sqlite3.Error, ValueError, TypeError, OverflowError) as error:  # Damage can leave any type in a cell.
            if getattr(error, "sqlite_errorname", "").startswith(_NOT_CORRUPTION):
                raise
            clear(answers=False)
            return attempt()
    except (OSError, sqlite3.Error) as error:
        raise InputError(
            f"The embedding cache in {path.parent} cannot be written: {getattr(error, 'strerror', None) or error}. "
            "Free some disk space, or set EVENHAND_CACHE to another folder; what is already encoded is kept."
        ) from error
