"""Run an encoder over texts."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import InputError
from .hub import Checkpoint

_TOKENS_IN_A_BATCH = 2_000


@dataclass(eq=False)
class Forward:
    """`longest` and `lower` are a sentence-transformers model's own options. The network loads on first use."""

    source: Checkpoint
    pooling: str
    normalise: bool
    longest: int | None
    lower: bool
    loaded: tuple[Any, Any] | None
    _lock: threading.Lock = field(default_factory=threading.Lock)  # A tokenizer cannot be shared between threads.

    def batches(self, texts: list[str]) -> Iterator[tuple[np.ndarray, np.ndarray, list[bool]]]:
        """Positions in `texts`, their vectors, and whether each was truncated. A batch has texts of similar length."""
        import torch

        texts = [text.lower() for text in texts] if self.lower else texts
        with self._lock:
            tokenizer, model = self.loaded = self.loaded or self.source.load()
            longest = longest_input(tokenizer, model, self.longest)
            lengths = np.array([len(ids) for ids in tokenizer(texts, verbose=False)["input_ids"]])
        order = np.argsort(-lengths, kind="stable")
        while len(order):
            size = max(_TOKENS_IN_A_BATCH // min(max(lengths[order[0]], 1), longest), 1)
            batch, order = order[:size], order[size:]
            with self._lock, torch.inference_mode():
                pooled = padded(tokenizer, model, [texts[position] for position in batch], self.pooling, longest)
                vectors = (torch.nn.functional.normalize(pooled) if self.normalise else pooled).cpu().numpy().copy()
            if not np.isfinite(vectors).all():
                raise InputError(f"The model '{self.source.name}' gives NaN, so its weights are damaged. Use another.")
            yield batch, vectors, (lengths[batch] > longest).tolist()


def padded(tokenizer: Any, model: Any, texts: list[str], pooling: str, longest: int) -> Any:
    """The texts' pooled states, by the model's own forward pass."""
    options = {"padding": True, "padding_side": "right", "truncation": True, "max_length": longest}
    tokens = tokenizer(texts, **options, return_tensors="pt").to(model.device)
    states, mask = model(**tokens).last_hidden_state, tokens["attention_mask"].unsqueeze(-1)
    return states[:, 0] if pooling == "cls" else (states * mask).sum(1) / mask.sum(1)


def longest_input(tokenizer: Any, model: Any, chosen: int | None = None) -> int:
    """The most tokens that the model reads. RoBERTa numbers its positions from after the padding token."""
    padding = getattr(getattr(model, "embeddings", None), "padding_idx", None)
    positions = getattr(model.config, "max_position_embeddings", -1)
    positions = 512 if positions < 0 else positions - (0 if padding is None else padding + 1)
    return int(min(chosen or tokenizer.model_max_length, positions))
