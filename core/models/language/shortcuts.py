"""Exact shortcuts through a model that is run for only the first token of its answer."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any


def fuse_gelu(model: Any) -> None:
    """transformers spells out the tanh form of GELU in eight operations, and torch has it in one."""
    import torch

    for module in model.modules():
        if type(module).__name__ == "NewGELUActivation":
            module.forward = partial(torch.nn.functional.gelu, approximate="tanh")


@contextmanager
def pooling_first(model: Any, mask: Any) -> Iterator[None]:
    """Within this, T5's cross-attention for one query pools the prompt's states before it projects them.

    Projecting every token to keys and values is an eighth of the model's work. Instead, the query is projected back to
    score the states. The layer is then given the result as every token's value, which any attention weights return.
    """
    layers = [module.EncDecAttention for module in model.modules() if hasattr(module, "EncDecAttention")]
    plain = [(linear, linear.forward) for layer in layers for linear in (layer.q, layer.k, layer.v)]
    try:
        for layer in layers:
            _pool_first(layer, mask)
        yield
    finally:
        for linear, forward in plain:
            linear.forward = forward


def _pool_first(layer: Any, mask: Any) -> None:
    import torch

    project, queries = layer.q.forward, []
    keys, values = (linear.weight.unflatten(0, (layer.n_heads, -1)) for linear in (layer.k, layer.v))

    def query(state: Any) -> Any:
        queries.append(project(state))
        return queries[0]

    def value(states: Any) -> Any:
        probes = torch.einsum("bhk,hkd->bhd", queries[0].reshape(len(states), layer.n_heads, -1), keys)
        weights = (probes @ states.mT).masked_fill(mask[:, None] == 0, -torch.inf).softmax(-1)
        pooled = torch.einsum("bhd,hkd->bhk", weights @ states, values)
        return pooled.flatten(1)[:, None].repeat(1, states.shape[1], 1)

    layer.q.forward, layer.v.forward = query, value
    layer.k.forward = lambda states: states.new_zeros(*states.shape[:2], layer.k.out_features)
