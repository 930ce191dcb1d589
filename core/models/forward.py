"""Run an encoder over texts."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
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
        """Positions in `texts`, their vectors, and whether each was truncated."""
        with self._lock:
            tokenizer, model = self.loaded = self.loaded or self.source.load()
            _use_onednn(model)
            longest = longest_input(tokenizer, model, self.longest)
            texts = [text.lower() for text in texts] if self.lower else texts
            tokens = tokenizer(texts, verbose=False, return_token_type_ids=False, return_attention_mask=False)[
                "input_ids"
            ]
            lengths = np.array([len(ids) for ids in tokens])
            for position in np.flatnonzero(lengths > longest):
                tokens[position] = tokenizer(texts[position], truncation=True, max_length=longest)["input_ids"]
        order = np.argsort(-lengths, kind="stable")
        while len(order):  # Texts of similar length go together, so that little of the work is on padding.
            size = max(_TOKENS_IN_A_BATCH // max(len(tokens[order[0]]), 1), 1)
            batch, order = order[:size], order[size:]
            vectors = self._vectors(model, [tokens[position] for position in batch], tokenizer.pad_token_id)
            yield batch, vectors, (lengths[batch] > longest).tolist()

    def _vectors(self, model: Any, tokens: list[list[int]], padding: int) -> np.ndarray:
        import torch

        with torch.inference_mode():
            states = pooled(model, tokens, padding, self.pooling)
            vectors = (torch.nn.functional.normalize(states) if self.normalise else states).cpu().numpy().copy()
        if not np.isfinite(vectors).all():
            raise InputError(f"The model '{self.source.name}' gives NaN, so its weights are damaged. Use another.")
        return np.asarray(vectors)


def pooled(model: Any, tokens: list[list[int]], padding: int, pooling: str) -> Any:
    """The pooled last states of some texts' token ids."""
    import torch

    width = max(map(len, tokens))
    ids = torch.tensor([own + [padding] * (width - len(own)) for own in tokens], device=model.device)
    mask = torch.tensor([[1] * len(own) + [0] * (width - len(own)) for own in tokens], device=model.device)
    states = model(input_ids=ids, attention_mask=mask).last_hidden_state
    return states[:, 0] if pooling == "cls" else (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def _use_onednn(model: Any) -> None:
    """Have the model's linear layers multiply through oneDNN, for inference only.

    The arithmetic is the same float32. torch's default on x86 is MKL, which reaches half of an AMD processor's peak.
    """
    import torch

    kernels = torch.ops.mkldnn
    if model.device.type != "cpu" or not torch.backends.mkl.is_available() or not hasattr(kernels, "_linear_pointwise"):
        return
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and "forward" not in vars(layer):
            weights = kernels._reorder_linear_weight(layer.weight.detach(), _TOKENS_IN_A_BATCH)
            layer.forward = partial(_product, kernels._linear_pointwise, weights, layer.bias)  # type: ignore[method-assign]


def _product(kernel: Any, weights: Any, bias: Any, x: Any) -> Any:
    return kernel(x, weights, bias, "none", [], "")


def longest_input(tokenizer: Any, model: Any, chosen: int | None = None) -> int:
    """The most tokens that the model reads. RoBERTa numbers its positions from after the padding token."""
    padding = getattr(getattr(model, "embeddings", None), "padding_idx", None)
    positions = getattr(model.config, "max_position_embeddings", -1)
    positions = 512 if positions < 0 else positions - (0 if padding is None else padding + 1)
    return int(min(chosen or tokenizer.model_max_length, positions))
