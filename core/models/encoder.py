"""Texts to vectors with a transformers encoder. torch is imported only when some text is not in the cache."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..data import cluster, disk
from ..data.table import Table
from ..data.values import texts as texts_of
from ..errors import InputError, counted
from ..progress import Progress, silent
from .cache import EmbeddingCache
from .collapse_check import repeated_share, sample
from .forward import TRIAL_TEXTS, Batch, Forward
from .hub import Checkpoint, checkpoint
from .pipeline import saved_pooling_name
from .pooled_transformer import PooledTransformer

_CACHE_VERSION = 2  # Part of the cache's key. Raise it with any change to the vectors that a model gives.
_TEXTS_IN_A_CHUNK = 4_096
_MAX_UNKNOWN, _MAX_REPEATED, _WARN_REPEATED = 0.75, 0.5, 0.1
_worker_lock = threading.Lock()  # torch uses every core itself.


class Encoder:
    """With no `pooling`, a sentence-transformers model runs as saved, a decoder gives its mean, others the first token.

    `loaded` is a network that is already in memory, as part of a classifier. One that was `tuned` here may give every
    text one vector, which is for the sweep to report.
    """

    def __init__(
        self,
        source: Checkpoint,
        pooling: str | None = None,
        loaded: PooledTransformer | None = None,
        tuned: bool = False,
    ) -> None:
        self.source, self._classifies, self._tuned = source, loaded is not None, tuned
        saved = None if pooling else saved_pooling_name(source)
        self._set_forward(Forward(source, None if saved else pooling or "cls", loaded), saved)
        # The trial's vectors are cached like any others, so a later run needs no torch to know the answer.
        if self.pooling == "cls" and not (loaded or tuned) and repeated_share(self.encode(TRIAL_TEXTS)[0]) > 0.5:
            if pooling or saved:
                raise InputError(
                    f"The first token of '{source.name}' does not see the rest of a text, as in any decoder-only "
                    "model, so cls pooling would give one vector to all texts that start alike. Choose mean or last "
                    "(--pooling)."
                )
            self._set_forward(Forward(source, "mean"))

    def _set_forward(self, forward: Forward, saved_pooling: str | None = None) -> None:
        self.forward, self.pooling = forward, str(forward.pooling or saved_pooling)
        method = "classifier" if self._classifies and self.source.modules else forward.pooling or "own"
        self.fingerprint = f"{self.source.revision} {method} {_CACHE_VERSION}"
        self._cache = EmbeddingCache(self.fingerprint, f"{self.source.name} ({self.pooling} pooling)")

    def encode(
        self, texts: Sequence[str] | np.ndarray, progress: Progress = silent, shared: bool = False, alike: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """A vector for each text, and whether the text was longer than the model reads.

        With `shared`, an open cluster does the work. Its workers load the model by its name. Texts that are `alike`
        on purpose, as edits of one another are, may share a vector.
        """
        positions: dict[str, int] = {}
        codes = np.array([positions.setdefault(text, len(positions)) for text in texts], dtype=int)
        distinct = list(positions)
        spool, spool_row, truncated = disk.Spool(), np.full(len(distinct), -1), np.zeros(len(distinct), dtype=bool)

        def keep(indices: np.ndarray, vectors: np.ndarray, is_cut: Sequence[bool]) -> None:
            spool_row[indices], truncated[indices] = spool.rows + np.arange(len(indices)), is_cut
            spool.append(vectors)

        for start in range(0, len(distinct), _TEXTS_IN_A_CHUNK):
            if entries := list(self._cache.find(distinct[start : start + _TEXTS_IN_A_CHUNK])):
                indices, stored, is_cut = zip(*entries, strict=True)
                keep(start + np.array(indices), np.array(stored), is_cut)
        # Texts of similar length share a chunk, so that its batches need little padding.
        missing = np.array(sorted(np.flatnonzero(spool_row < 0).tolist(), key=lambda position: len(distinct[position])))
        checked = sample([] if self._tuned or alike else distinct)
        if len(missing):
            progress("Loading the encoder", 0)
            self._check_vocabulary([distinct[position] for position in checked])
        chunks = [missing[start : start + _TEXTS_IN_A_CHUNK] for start in range(0, len(missing), _TEXTS_IN_A_CHUNK)]
        encoded = self._encode_chunks(([distinct[position] for position in chunk] for chunk in chunks), shared)
        for chunk, batches in zip(chunks, encoded, strict=True):
            for batch, vectors, flags in batches:
                self._cache.store([distinct[position] for position in chunk[batch]], vectors, flags)
                keep(chunk[batch], vectors, flags)
                progress("Encoding the texts", spool.rows / len(distinct))
        vectors = spool.array()
        self._check_variety(vectors[spool_row[checked]], truncated[checked])
        return disk.taken(vectors, spool_row[codes]), truncated[codes]

    def read(
        self, texts: np.ndarray, noun: str, progress: Progress, notices: list[str], alike: bool = False
    ) -> np.ndarray:
        """A vector for each text, with a notice of any that were too long, or that were not told apart."""
        vectors, truncated = self.encode(texts, progress, True, alike)
        if truncated.any():
            notices.append(f"The encoder read only the start of {counted(int(truncated.sum()), noun)}, being too long.")
        if not alike and (share := repeated_share(vectors[sample(texts)])) > _WARN_REPEATED:
            notices.append(
                f"About {share:.0%} of the distinct {noun}s get the vector of another, so the model cannot tell them "
                "apart. Check that the encoder knows their language."
            )
        return vectors

    def read_rows(
        self, table: Table, name: str, cells: np.ndarray, progress: Progress, notices: list[str]
    ) -> np.ndarray:
        """As `read`, for the texts of this column at these positions."""
        return self.read(texts_of(table.column(name))[cells], "text", progress, notices)

    def _check_vocabulary(self, texts: list[str]) -> None:
        """Refuse texts that are mostly unknown tokens: their vectors may vary with length alone, and say nothing."""
        if texts and (share := self.forward.unknown_share(texts)) > _MAX_UNKNOWN:
            raise InputError(
                f"The tokenizer of '{self.source.name}' reads {share:.0%} of the texts' tokens as unknown, so the "
                "vectors would say nothing of them. Use a model for their language, with its own tokenizer."
            )

    def _check_variety(self, vectors: np.ndarray, truncated: np.ndarray) -> None:
        if (share := repeated_share(vectors)) > _MAX_REPEATED:
            remedy = (
                "It reads only their start, so remove any opening that they share, or use a model that reads more."
                if truncated.mean() > _MAX_REPEATED
                else "Use a model that knows their language and words, with its own tokenizer and weights."
            )
            raise InputError(
                f"The model '{self.source.name}' does not tell the texts apart: about {share:.0%} of the distinct "
                f"texts get the vector of another, and an audit of those would miss real gaps. {remedy}"
            )

    def _encode_chunks(self, chunks: Iterable[list[str]], shared: bool) -> Iterator[Iterable[Batch]]:
        if not (shared and cluster.is_connected()):
            return map(self.forward.batches, chunks)
        source = self.source
        name = str(source.folder.resolve()) if Path(source.name).expanduser().is_dir() else source.name
        return cluster.spread(
            _on_worker, ((name, source.revision, self.forward.pooling, self._classifies, chunk) for chunk in chunks)
        )


def _on_worker(name: str, revision: str, pooling: str | None, classifies: bool, texts: list[str]) -> list[Batch]:
    with _worker_lock:
        return list(_worker_forward(name, revision, pooling, classifies).batches(texts))


@lru_cache(1)
def _worker_forward(name: str, revision: str, pooling: str | None, classifies: bool) -> Forward:
    if (source := checkpoint(name)).revision != revision:
        raise InputError(f"A worker has another version of the model '{name}'. Give every machine the same files.")
    return Forward(source, pooling, PooledTransformer.under(*source.load(classifier=True)) if classifies else None)
