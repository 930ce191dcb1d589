"""Erasure inside a transformer: affine maps of every token's state, at places between its layers."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ...errors import InputError


class Eraser(NamedTuple):
    """Maps x to x − ((x − centre) @ dual) @ basis.T."""

    centre: np.ndarray
    dual: np.ndarray
    basis: np.ndarray


class Hooks:
    """Hooks on a model. `remove()`, or the end of a `with` block, gives the model back as it was."""

    def __init__(self, handles: list[Any]) -> None:
        self._handles = handles

    def remove(self) -> None:
        for handle in self._handles:
            handle.remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


@dataclass(frozen=True, eq=False)
class Erasure:
    """An eraser for each place. Place k comes after k layers, which are the encoder's where there is one."""

    erasers: Mapping[int, Eraser]

    @property
    def fingerprint(self) -> str:
        parts = (array.tobytes() for eraser in self.erasers.values() for array in eraser)
        return hashlib.sha256(repr(list(self.erasers)).encode() + b"".join(parts)).hexdigest()

    def attach(self, model: Any) -> Hooks:
        return hook_places(model, {place: _erasing(eraser) for place, eraser in self.erasers.items()})


def _erasing(eraser: Eraser) -> Callable[[Any], Any]:
    import torch

    on_device: dict[Any, list[Any]] = {}

    def erase(states: Any) -> Any:
        if states.device not in on_device:
            with torch.inference_mode(False):  # Otherwise the model could not be trained afterwards.
                on_device[states.device] = [torch.tensor(array).float().to(states.device) for array in eraser]
        centre, dual, basis = on_device[states.device]
        return (states - ((states.float() - centre) @ dual) @ basis.T).to(states.dtype)

    return erase


def layers_of(model: Any) -> Any:
    """The stack of layers that reads the prompt."""
    import torch

    reader = model.get_encoder() if model.config.is_encoder_decoder else model
    stacks = [module for module in reader.modules() if isinstance(module, torch.nn.ModuleList)]
    if not stacks:
        raise InputError(f"A {type(model).__name__} has no stack of layers, so nothing can be erased inside it.")
    return max(stacks, key=lambda stack: sum(weights.numel() for weights in stack.parameters()))


def hook_places(model: Any, changes: Mapping[int, Callable[[Any], Any]]) -> Hooks:
    """Have each function take the tokens' states at its place, and give those that go on."""
    layers = layers_of(model)

    def hook(place: int, change: Callable[[Any], Any]) -> Any:
        def before(_: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
            if args:
                return (change(args[0]), *args[1:]), options
            return args, options | {"hidden_states": change(options["hidden_states"])}

        def after(_: Any, __: Any, output: Any) -> Any:
            return (change(output[0]), *output[1:]) if isinstance(output, tuple | list) else change(output)

        if place:
            return layers[place - 1].register_forward_hook(after)
        return layers[0].register_forward_pre_hook(before, with_kwargs=True)

    return Hooks([hook(place, change) for place, change in changes.items()])
