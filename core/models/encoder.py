"""Texts to vectors with a transformers encoder. torch is imported only when some text is not in the cache."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ..data import cluster, disk
from ..errors import InputError, counted, listing
from ..progress import Progress, silent
from .cache import EmbeddingCache
from .forward import Forward
from .hub import Checkpoint, checkpoint

_TEXTS_IN_A_CHUNK = 4_096
_worker_lock = threading.Lock()  # torch uses every core itself.

Batch = tuple[np.ndarray, np.ndarray, list[bool]]


class Encoder:
    """With no `pooling`, a sentence-transformers model uses its own, and any other model its first token.

    `loaded` is a tokenizer and encoder that are already in memory, as part of a classifier.
    """

    def __init__(self, source: Checkpoint, pooling: str | None = None, loaded: tuple[Any, Any] | None = None) -> None:
        modules = {} if loaded else {item["type"].split(".")[-1]: item["path"] for item in source.json("modules.json")}
        if not pooling and (more := set(modules) - {"Transformer", "Pooling", "Normalize"}):
            raise InputError(
                f"The encoder '{source.name}' has layers that are not supported ({listing(sorted(more))}). Choose cls "
                "or mean (--pooling) to do without them, or encode the texts yourself and give the vectors."
            )
        self.source, self._classifies = source, loaded is not None
        self.pooling = pooling or (_own_pooling(source, modules["Pooling"]) if "Pooling" in modules else "cls")
        options = source.json("sentence_bert_config.json") if modules else {}
        normalise, longest = "Normalize" in modules, options.get("max_seq_length")
        self.forward = Forward(source, self.pooling, normalise, longest, bool(options.get("do_lower_case")), loaded)
        self.fingerprint = f"{source.revision} {self.pooling} {normalise} {longest}"
        self._cache = EmbeddingCache(self.fingerprint, f"{source.name} ({self.pooling} pooling)")

    def encode(
        self, texts: Sequence[str] | np.ndarray, progress: Progress = silent, shared: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """A vector for each text, and whether the text was longer than the model reads.

        With `shared`, an open cluster does the work. Its workers load the model by its name.
        """
        positions: dict[str, int] = {}
        codes = np.array([positions.setdefault(text, len(positions)) for text in texts], dtype=int)
        distinct = list(positions)
        found, place, truncated = disk.Spool(), np.full(len(distinct), -1), np.zeros(len(distinct), dtype=bool)

        def keep(own: np.ndarray, vectors: np.ndarray, cut: Sequence[bool]) -> None:
            place[own], truncated[own] = found.rows + np.arange(len(own)), cut
            found.append(vectors)

        for start in range(0, len(distinct), _TEXTS_IN_A_CHUNK):
            if entries := list(self._cache.find(distinct[start : start + _TEXTS_IN_A_CHUNK])):
                own, stored, cut = zip(*entries, strict=True)
                keep(start + np.array(own), np.array(stored), cut)
        # Texts of similar length share a chunk, so that its batches need little padding.
        missing = np.array(sorted(np.flatnonzero(place < 0).tolist(), key=lambda position: len(distinct[position])))
        if len(missing):
            progress("Loading the encoder", 0)
        chunks = [missing[start : start + _TEXTS_IN_A_CHUNK] for start in range(0, len(missing), _TEXTS_IN_A_CHUNK)]
        encoded = self._encoded(([distinct[position] for position in chunk] for chunk in chunks), shared)
        for chunk, batches in zip(chunks, encoded, strict=True):
            for batch, vectors, flags in batches:
                self._cache.store([distinct[position] for position in chunk[batch]], vectors, flags)
                keep(chunk[batch], vectors, flags)
                progress("Encoding the texts", found.rows / len(distinct))
        return disk.taken(found.array(), place[codes]), truncated[codes]

    def read(self, texts: np.ndarray, noun: str, progress: Progress, notices: list[str]) -> np.ndarray:
        """A vector for each text, with a notice of any that were too long."""
        vectors, truncated = self.encode(texts, progress, shared=True)
        if truncated.any():
            notices.append(f"The encoder read only the start of {counted(int(truncated.sum()), noun)}, being too long.")
        return vectors

    def _encoded(self, chunks: Iterable[list[str]], shared: bool) -> Iterator[Iterable[Batch]]:
        if not (shared and cluster.is_connected()):
            return map(self.forward.batches, chunks)
        source = self.source
        name = str(source.folder.resolve()) if Path(source.name).expanduser().is_dir() else source.name
        return cluster.spread(
            _on_worker, ((name, source.revision, self.pooling, self._classifies, own) for own in chunks)
        )


def _on_worker(name: str, revision: str, pooling: str, classifies: bool, texts: list[str]) -> list[Batch]:
    with _worker_lock:
        return list(_worker_encoder(name, revision, pooling, classifies).forward.batches(texts))


@lru_cache(1)
def _worker_encoder(name: str, revision: str, pooling: str, classifies: bool) -> Encoder:
    if (source := checkpoint(name)).revision != revision:
        raise InputError(f"A worker has another version of the model '{name}'. Give every machine the same files.")
    if not classifies:
        return Encoder(source, pooling)
    tokenizer, model = source.load(classifier=True)
    return Encoder(source, pooling, (tokenizer, model.base_model))


def _own_pooling(source: Checkpoint, folder: str) -> str:
    config = source.json(f"{folder}/config.json")
    chosen = [key for key, value in config.items() if key.startswith("pooling_mode_") and value]
    for mode, key in {"mean": "pooling_mode_mean_tokens", "cls": "pooling_mode_cls_token"}.items():
        if chosen == [key] or config.get("pooling_mode") == mode:
            return mode
    raise InputError(
        f"The encoder '{source.name}' pools in a way that is not supported. Choose cls or mean (--pooling)."
    )
