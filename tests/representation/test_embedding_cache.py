import sqlite3
from contextlib import closing

import numpy as np
import pytest

from evenhand import InputError
from evenhand.models import cache
from evenhand.models.cache import EmbeddingCache, cache_file, clear, stored


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("EVENHAND_CACHE_MB", raising=False)


def batch(number, size=50):
    vectors = np.random.default_rng(number).normal(size=(size, 384)).astype(np.float32)
    return [f"private text {number} {row}" for row in range(size)], vectors, [row % 2 == 1 for row in range(size)]


def found(number, key="one"):
    """The positions that the cache answers for. Every answer must be right."""
    texts, vectors, truncated = batch(number)
    answers = list(EmbeddingCache(key).find(texts))
    assert all(np.array_equal(vector, vectors[row]) and cut == truncated[row] for row, vector, cut in answers)
    return [row for row, _, _ in answers]


def test_vectors_come_back_for_their_own_encoder_and_no_text_is_kept():
    EmbeddingCache("one").store(*batch(0))
    assert (len(found(0)), found(1), found(0, "two")) == (50, [], [])
    assert b"private" not in cache_file().read_bytes()


def test_a_damaged_entry_is_missing_and_the_others_stay():
    texts, vectors, truncated = batch(0)
    EmbeddingCache("one").store(texts, vectors, truncated)
    cache_file().write_bytes(cache_file().read_bytes().replace(vectors[3, :4].tobytes(), bytes(16)))
    with closing(sqlite3.connect(cache_file())) as database, database:
        database.execute("UPDATE vectors SET entry = (SELECT entry FROM vectors WHERE rowid = 1) WHERE rowid = 6")
        database.execute("UPDATE vectors SET entry = NULL WHERE rowid = 8")
    assert set(range(50)) - set(found(0)) == {3, 5, 7}


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"not a database" * 100,
        lambda content: content[: len(content) // 2],
        lambda content: content[:20_000] + bytes(len(content) - 20_000),
        lambda content: content.replace(b"entry BLOB", b"other BLOB"),
        lambda content: content.replace(b"CREATE TABLE", b"CREATE \xff\xfeBLE"),
        lambda content: content[:18] + b"\x09" + content[19:],
    ],
)
def test_a_damaged_file_is_started_again(damage):
    EmbeddingCache("one").store(*batch(0))
    cache_file().write_bytes(damage(cache_file().read_bytes()))
    assert found(0) == []
    EmbeddingCache("one").store(*batch(0))
    assert len(found(0)) == 50


def test_the_least_recently_used_batches_go_when_the_limit_is_reached(monkeypatch):
    monkeypatch.setenv("EVENHAND_CACHE_MB", "0.5")
    for number in range(10):
        EmbeddingCache("one").store(*batch(number))
        assert len(found(0)) == 50
        assert cache_file().stat().st_size <= 500_000
    assert (found(1), len(found(9))) == ([], 50)


def test_a_limit_of_zero_keeps_nothing(monkeypatch):
    monkeypatch.setenv("EVENHAND_CACHE_MB", "0")
    EmbeddingCache("one").store(*batch(0))
    assert found(0) == []


@pytest.mark.parametrize("limit", ["lots", "-1", "inf"])
def test_a_limit_that_is_no_size_gets_a_sentence(limit, monkeypatch):
    monkeypatch.setenv("EVENHAND_CACHE_MB", limit)
    with pytest.raises(InputError, match="number of megabytes"):
        found(0)


def test_what_is_stored_can_be_listed_and_cleared():
    assert stored().empty
    assert clear() == 0
    EmbeddingCache("one", "First").store(*batch(0))
    EmbeddingCache("two", "Second").store(*batch(1, 10))
    listed, size = stored(), cache_file().stat().st_size
    assert list(zip(listed.encoder, listed.texts, strict=True)) == [("Second", 10), ("First", 50)]
    assert 60 * 384 * 4 <= listed.bytes.sum() <= size
    assert clear() == size
    assert stored().empty


def test_a_full_disk_gets_a_sentence_and_loses_nothing(monkeypatch):
    EmbeddingCache("one").store(*batch(0))
    connect = sqlite3.connect

    def cramped(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA max_page_count = 1")
        return database

    monkeypatch.setattr(cache.sqlite3, "connect", cramped)
    with pytest.raises(InputError, match=r"disk is full.*Free some disk space"):
        EmbeddingCache("one").store(*batch(1))
    assert len(found(0)) == 50


def test_a_folder_that_cannot_be_made_gets_a_sentence(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(InputError, match="set EVENHAND_CACHE to another folder"):
        found(0)
