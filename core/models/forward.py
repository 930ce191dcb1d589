"""Run an encoder over texts."""

import threading
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..errors import InputError
from .hub import Checkpoint
from .pipeline import Pipeline
from .pooled_transformer import PooledTransformer

_BATCH_TOKENS = 2_000
# They start alike, and differ in length.
TRIAL_TEXTS = ["The end", "The last page", "The committee read every page twice, and then it put the decision off."]

Batch = tuple[np.ndarray, np.ndarray, list[bool]]
Network = PooledTransformer | Pipeline


class Forward:
    """With no `pooling`, the model is run as sentence-transformers saved it. The network loads on first use."""

    def __init__(self, source: Checkpoint, pooling: str | None, loaded: PooledTransformer | None = None) -> None:
        self.source, self.pooling, self._loaded = source, pooling, loaded
        self._lock = threading.Lock()  # A tokenizer cannot be shared between threads.

    def load(self, tuning: bool = False) -> tuple[Network, bool]:
        """The network, and whether texts may be padded: ConvBERT and FNet read padding despite the mask."""
        import torch

        source, pooling = self.source, self.pooling
        network = self._loaded or (
            PooledTransformer.load(source, pooling, tuning) if pooling else Pipeline(source, tuning)
        )
        every_token = PooledTransformer(network.tokenizer, network.body, "mean", network.longest)
        with source.loading(), torch.inference_mode():
            network(TRIAL_TEXTS)  # A model that cannot read text fails here, with a sentence.
            alone, padded = torch.cat([every_token([text]) for text in TRIAL_TEXTS]), every_token(TRIAL_TEXTS)
        return network, bool((alone - padded).norm() <= 2e-5 * alone.norm())

    @cached_property
    def _ready(self) -> tuple[Network, bool]:
        network, pads = self.load()
        use_onednn(network.body)
        return network, pads

    def unknown_share(self, texts: list[str]) -> float:
        """The share of the texts' tokens, special ones aside, that the tokenizer does not know."""
        with self._lock:
            tokenizer = self._ready[0].tokenizer
            tokens = tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
        return float(sum(ids.count(tokenizer.unk_token_id) for ids in tokens) / max(sum(map(len, tokens)), 1))

    def batches(self, texts: list[str]) -> Iterator[Batch]:
        """Positions in `texts`, their vectors, and whether each was truncated."""
        with self._lock:
            network, pads = self._ready
            full_lengths = np.array([len(ids) for ids in network.tokens(texts)])
        lengths = full_lengths.clip(1, network.longest)
        order = np.argsort(-lengths, kind="stable")
        while len(order):  # Texts of similar length go together, so that little of the work is on padding.
            batch = order[: max(_BATCH_TOKENS // lengths[order[0]], 1)]
            batch = batch if pads else batch[lengths[batch] == lengths[batch[0]]]
            order = order[len(batch) :]
            vectors = self._vectors(network, [texts[position] for position in batch])
            yield batch, vectors, (full_lengths[batch] > network.longest).tolist()

    def _vectors(self, network: Network, texts: list[str]) -> np.ndarray:
        import torch

        with self._lock, torch.inference_mode():
            vectors = network(texts).cpu().numpy().copy()
        if not np.isfinite(vectors).all():
            raise InputError(f"The model '{self.source.name}' gives NaN, so its weights are damaged. Use another.")
        return np.asarray(vectors)


def use_onednn(model: Any) -> None:
    """Have the model's linear layers multiply through oneDNN, for inference only.

    The arithmetic is the same float32. torch's default on x86 is MKL, which reaches half of an AMD processor's peak.
    """
    import torch

    kernels = torch.ops.mkldnn
    if model.device.type != "cpu" or not torch.backends.mkl.is_available() or not hasattr(kernels, "_linear_pointwise"):
        return
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and "forward" not in vars(layer):
            weights = kernels._reorder_linear_weight(layer.weight.detach(), _BATCH_TOKENS)
            layer.forward = partial(_product, kernels._linear_pointwise, weights, layer.bias)  # type: ignore[method-assign]


def _product(kernel: Any, weights: Any, bias: Any, x: Any) -> Any:
    return kernel(x, weights, bias, "none", [], "")
