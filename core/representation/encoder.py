"""Texts to vectors with a transformers encoder. torch is imported only when some text is not in the cache."""

import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..errors import InputError, listing
from ..progress import Progress, silent
from .cache import EmbeddingCache
from .hub import Checkpoint

_TOKENS_IN_A_BATCH = 2_000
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
        self._normalise = "Normalize" in modules
        options = source.json("sentence_bert_config.json") if modules else {}
        self._longest, self._lower = options.get("max_seq_length"), options.get("do_lower_case")
        key = f"{source.revision} {self.pooling} {self._normalise} {self._longest}"
        self._cache = EmbeddingCache(key, f"{source.name} ({self.pooling} pooling)")
        self._loaded = loaded
        self._lock = threading.Lock()  # A tokenizer cannot be shared between threads.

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
            for batch, vectors, cut in self._compute([distinct[position] for position in chunk]):
                self._cache.store([distinct[position] for position in chunk[batch]], vectors, cut)
                found.update(zip(chunk[batch].tolist(), zip(vectors, cut, strict=True), strict=True))
                progress("Encoding the texts", len(found) / len(distinct))
        return np.array([found[code][0] for code in codes]), np.array([found[code][1] for code in codes])

    def _compute(self, texts: list[str]) -> Iterator[tuple[np.ndarray, np.ndarray, list[bool]]]:
        """Batches of similar length, so that little of the work goes on padding."""
        import torch

        texts = [text.lower() for text in texts] if self._lower else texts
        with self._lock:
            tokenizer, model = self._loaded = self._loaded or self.source.load()
            longest = longest_input(tokenizer, model, self._longest)
            lengths = np.array([len(ids) for ids in tokenizer(texts, verbose=False)["input_ids"]])
        order = np.argsort(-lengths, kind="stable")
        while len(order):
            size = max(_TOKENS_IN_A_BATCH // min(max(lengths[order[0]], 1), longest), 1)
            batch, order = order[:size], order[size:]
            with self._lock, torch.inference_mode():
                tokens = tokenizer(
                    [texts[position] for position in batch],
                    padding=True,
                    padding_side="right",
                    truncation=True,
                    max_length=longest,
                    return_tensors="pt",
                ).to(model.device)
                states, mask = model(**tokens).last_hidden_state, tokens["attention_mask"].unsqueeze(-1)
                pooled = states[:, 0] if self.pooling == "cls" else (states * mask).sum(1) / mask.sum(1)
                vectors = (torch.nn.functional.normalize(pooled) if self._normalise else pooled).cpu().numpy().copy()
            if not np.isfinite(vectors).all():
                raise InputError(f"The model '{self.source.name}' gives NaN, so its weights are damaged. Use another.")
            yield batch, vectors, (lengths[batch] > longest).tolist()


def longest_input(tokenizer: Any, model: Any, chosen: int | None = None) -> int:
    """The most tokens that the model reads. RoBERTa numbers its positions from after the padding token."""
    padding = getattr(getattr(model, "embeddings", None), "padding_idx", None)
    positions = getattr(model.config, "max_position_embeddings", -1)
    positions = 512 if positions < 0 else positions - (0 if padding is None else padding + 1)
    return int(min(chosen or tokenizer.model_max_length, positions))


def _own_pooling(source: Checkpoint, folder: str) -> str:
    config = source.json(f"{folder}/config.json")
    chosen = [key for key, value in config.items() if key.startswith("pooling_mode_") and value]
    for mode, key in {"mean": "pooling_mode_mean_tokens", "cls": "pooling_mode_cls_token"}.items():
        if chosen == [key] or config.get("pooling_mode") == mode:
            return mode
    raise InputError(
        f"The encoder '{source.name}' pools in a way that is not supported. Choose cls or mean (--pooling)."
    )
