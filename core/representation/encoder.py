"""Texts to vectors with a transformers encoder. torch is imported only when some text is not in the cache."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import InputError, listing
from ..progress import Progress, silent
from .cache import EmbeddingCache
from .forward import Forward
from .hub import Checkpoint

_TEXTS_IN_A_CHUNK = 20_000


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
        self.source = source
        self.pooling = pooling or (_own_pooling(source, modules["Pooling"]) if "Pooling" in modules else "cls")
        options = source.json("sentence_bert_config.json") if modules else {}
        normalise, longest = "Normalize" in modules, options.get("max_seq_length")
        self.forward = Forward(source, self.pooling, normalise, longest, bool(options.get("do_lower_case")), loaded)
        key = f"{source.revision} {self.pooling} {normalise} {longest}"
        self._cache = EmbeddingCache(key, f"{source.name} ({self.pooling} pooling)")

    def encode(self, texts: Sequence[str] | np.ndarray, progress: Progress = silent) -> tuple[np.ndarray, np.ndarray]:
        """A vector for each text, and whether the text was longer than the model reads."""
        positions: dict[str, int] = {}
        codes = [positions.setdefault(text, len(positions)) for text in texts]
        distinct = list(positions)
        found = {position: (vector, cut) for position, vector, cut in self._cache.find(distinct)}
        missing = [position for position in range(len(distinct)) if position not in found]
        if missing:
            progress("Loading the encoder", 0)
        for start in range(0, len(missing), _TEXTS_IN_A_CHUNK):
            chunk = np.array(missing[start : start + _TEXTS_IN_A_CHUNK])
            for batch, vectors, cut in self.forward.batches([distinct[position] for position in chunk]):
                self._cache.store([distinct[position] for position in chunk[batch]], vectors, cut)
                found.update(zip(chunk[batch].tolist(), zip(vectors, cut, strict=True), strict=True))
                progress("Encoding the texts", len(found) / len(distinct))
        return np.array([found[code][0] for code in codes]), np.array([found[code][1] for code in codes])


def _own_pooling(source: Checkpoint, folder: str) -> str:
    config = source.json(f"{folder}/config.json")
    chosen = [key for key, value in config.items() if key.startswith("pooling_mode_") and value]
    for mode, key in {"mean": "pooling_mode_mean_tokens", "cls": "pooling_mode_cls_token"}.items():
        if chosen == [key] or config.get("pooling_mode") == mode:
            return mode
    raise InputError(
        f"The encoder '{source.name}' pools in a way that is not supported. Choose cls or mean (--pooling)."
    )
