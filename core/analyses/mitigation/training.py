"""Train every λ and seed of a sweep together: the weights are stacked, and each layer is one batched product."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...models import hub
from ...models.heads import Head
from ...progress import Progress, silent
from .penalties import mmd
from .recipes import Recipe

# The most floats in one pass. On a CPU the stack goes through in slices that stay in its cache.
_ROOM = {"cpu": 6e6, "accelerator": 3e8}
_TEMPERATURE, _ANCHOR_WEIGHT, _RATE_WEIGHT = 0.4, 0.03, 3.0


@dataclass(frozen=True, eq=False)
class Sample:
    """One seed's training data: the `rows` of `x`, `label` and `group`. A group of -1 is left out of the penalty.

    A correction has a `start`: the logits of the user's model, whose argmax is its decision. The network's output,
    initially 0, is added to them, and `label` only gives the strata within which groups are compared.
    """

    x: np.ndarray
    label: np.ndarray
    group: np.ndarray
    rows: np.ndarray
    seed: int
    ridge: float
    weight: np.ndarray | None = None
    start: np.ndarray | None = None


def best_device() -> torch.device:
    return torch.device(hub.best_device())


def batches(label: np.ndarray, group: np.ndarray, size: int, seed: int) -> Iterator[np.ndarray]:
    """Endless batches of indices. They are stratified by (label, group), so that few batches lack a cell."""
    rng = np.random.default_rng(seed)
    _, cell, sizes = np.unique(label * (group.max() + 2) + group + 1, return_inverse=True, return_counts=True)
    place = np.concatenate([np.arange(count) for count in sizes])
    waiting = np.empty(0, dtype=int)
    while True:
        while len(waiting) < size:
            shuffled = np.argsort(cell + rng.random(len(cell)))
            spread = (place + rng.random(len(cell))) / sizes[cell[shuffled]]
            waiting = np.concatenate([waiting, shuffled[np.argsort(spread)]])
        yield waiting[:size]
        waiting = waiting[size:]


def initial_layers(widths: Sequence[int], seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Weights as [outputs, inputs] and biases, drawn as torch.nn.Linear draws them. All λ of a seed start alike."""
    rng = np.random.default_rng([seed, 1])
    return [
        (rng.uniform(-1, 1, (outputs, inputs)) / math.sqrt(inputs), rng.uniform(-1, 1, outputs) / math.sqrt(inputs))
        for inputs, outputs in pairwise(widths)
    ]


def train(
    samples: Sequence[Sample], strengths: np.ndarray, classes: int, recipe: Recipe, progress: Progress = silent
) -> list[list[Head]]:
    """A model for each sample and each row of `strengths`, which holds the marginal and the conditional λ."""
    device, rows = best_device(), round(float(np.mean([len(sample.rows) for sample in samples])))
    size, steps = min(recipe.batch, rows), recipe.batches(rows)
    numbers = size * (sum(recipe.hidden) + (size if recipe.kernel.log else 12 * (1 if classes == 2 else classes)))
    room = max(int(_ROOM["cpu" if device.type == "cpu" else "accelerator"] / numbers), 1)
    seeds = np.array_split(np.arange(len(samples)), math.ceil(len(samples) / max(room // len(strengths), 1)))
    slices = [(chunk, part) for chunk in seeds for part in np.array_split(strengths, math.ceil(len(strengths) / room))]
    heads: list[list[Head]] = [[] for _ in samples]
    for done, (chunk, part) in enumerate(slices):
        stack = _Stack([samples[position] for position in chunk], part, classes, recipe, size, device)
        for step in range(steps):
            progress("Retraining", (done + step / steps) / len(slices))
            stack.step(recipe.rate * ((1 + math.cos(math.pi * step / steps)) / 2 if recipe.anneal else 1))
        for position, trained in zip(chunk, stack.heads(), strict=True):
            heads[position] += trained
    return heads


class _Stack:
    """Parameters are [seeds, models, outputs, inputs], and activations [seeds, models, units, rows]."""

    def __init__(
        self,
        samples: list[Sample],
        strengths: np.ndarray,
        classes: int,
        recipe: Recipe,
        size: int,
        device: torch.device,
    ) -> None:
        self.samples, self.recipe, self.device = samples, recipe, device
        self.strengths = torch.tensor(strengths, dtype=torch.float32, device=device)
        self.groups = max(int(sample.group.max()) for sample in samples) + 1
        self.streams = [
            batches(sample.label[sample.rows], sample.group[sample.rows], size, sample.seed) for sample in samples
        ]
        starts = [initial_layers((samples[0].x.shape[1], *recipe.hidden, classes), sample.seed) for sample in samples]

        def stacked(arrays: list[np.ndarray]) -> Tensor:
            tensor = torch.tensor(np.array(arrays), dtype=torch.float32, device=device)
            return tensor[:, None].repeat(1, len(strengths), 1, 1).requires_grad_()

        layers = list(zip(*starts, strict=True))
        self.weights = [stacked([weights for weights, _ in layer]) for layer in layers]
        self.biases = [stacked([bias[:, None] for _, bias in layer]) for layer in layers]
        if samples[0].start is not None:
            self.weights[-1].data.zero_()
            self.biases[-1].data.zero_()
        decay = [sample.ridge / len(sample.rows) for sample in samples]
        self.decay = torch.tensor(decay, device=device).view(-1, 1, 1, 1)
        self.optimiser = torch.optim.Adam([*self.weights, *self.biases], fused=True)

    @torch.enable_grad()
    def step(self, rate: float) -> None:
        x, label, group, weight, start = self._batch()
        if start is None:
            log_probs = self._logits(x.mT).log_softmax(2)
            log_likelihood = log_probs.gather(2, label[:, None, None].expand(-1, len(self.strengths), 1, -1))
            loss = -(log_likelihood if weight is None else log_likelihood * weight[:, None, None]).sum() / x.shape[1]
        else:
            log_probs, loss = self._corrected(self._logits(x.mT), start.mT[:, None], weight)
        if self.strengths.any():
            loss = loss + (mmd(log_probs, label, group, self.groups, self.recipe.kernel, weight) * self.strengths).sum()
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.zero_grad()
        for weights in self.weights:
            weights.grad = weights.detach() * self.decay
        loss.backward()
        self.optimiser.step()

    def _corrected(self, offsets: Tensor, start: Tensor, weight: Tensor | None) -> tuple[Tensor, Tensor]:
        """A correction's log-softmax at a low temperature, and its loss against the user's model.

        The loss is the error that the user's model expects of these decisions, plus a small cross-entropy to it.
        """

        def mean(values: Tensor) -> Tensor:
            return (values if weight is None else values * weight[:, None, None]).mean(3)

        logits, base_probs = start + offsets, start.softmax(2)
        log_probs = (logits / _TEMPERATURE).log_softmax(2)
        decided = log_probs.exp()
        loss = -mean(base_probs * (decided + _ANCHOR_WEIGHT * logits.log_softmax(2))).sum()
        if self.recipe.keeps_rate:
            drift = mean(decided - (start / _TEMPERATURE).softmax(2)).square().sum(2)
            loss = loss + (drift * _RATE_WEIGHT * (1 + self.strengths.sum(1))).sum()
        return log_probs, loss

    def _logits(self, units: Tensor) -> Tensor:
        seeds, rows, layers = len(units), units.shape[2], list(zip(self.weights, self.biases, strict=True))
        if binary := self.biases[-1].shape[2] == 2:  # Only the difference of two logits counts, which halves the work.
            layers[-1] = (self.weights[-1].diff(dim=2), self.biases[-1].diff(dim=2))
        # All models of a seed read the same batch, so their first layers are one product. A row of ones adds the bias.
        first = torch.cat(layers[0], 3).flatten(1, 2)
        units = first @ torch.cat([units, torch.ones_like(units[:, :1])], 1)
        for weights, bias in layers[1:]:
            units = _ReluLayer.apply(units, weights) + bias
        units = units.view(seeds, len(self.strengths), -1, rows)
        return torch.cat([torch.zeros_like(units), units], 2) if binary else units

    def _batch(self) -> tuple[Tensor, Tensor, Tensor, Tensor | None, Tensor | None]:
        picked = [
            (sample, sample.rows[next(stream)]) for sample, stream in zip(self.samples, self.streams, strict=True)
        ]

        def gather(name: str, kind: type) -> Tensor:
            values: np.ndarray = np.array([getattr(sample, name)[rows] for sample, rows in picked], kind)
            return torch.from_numpy(values).to(self.device)

        weight, start = (
            None if getattr(self.samples[0], name) is None else gather(name, np.float32) for name in ("weight", "start")
        )
        return gather("x", np.float32), gather("label", np.int64), gather("group", np.int64), weight, start

    def heads(self) -> list[list[Head]]:
        weights, biases = (
            [tensor.detach().cpu().double().numpy() for tensor in part] for part in (self.weights, self.biases)
        )
        return [
            [
                Head([(w[seed, model].T, b[seed, model, :, 0]) for w, b in zip(weights, biases, strict=True)])
                for model in range(len(self.strengths))
            ]
            for seed in range(len(self.samples))
        ]


class _ReluLayer(torch.autograd.Function):
    """weights @ relu(units), reusing the memory of `units`, which nothing else reads. Allocating is what costs most."""

    @staticmethod
    def forward(context: Any, units: Tensor, weights: Tensor) -> Tensor:
        active = units.detach().relu_().view(*weights.shape[:2], weights.shape[3], -1)
        context.save_for_backward(units, weights)
        return weights @ active

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor, Tensor]:
        (units, weights), grad = context.saved_tensors, grads[0].contiguous()
        active = units.detach().view(*weights.shape[:2], weights.shape[3], -1)
        grad_weights = grad @ active.mT
        if weights.shape[2] == 1:
            active.sign_().mul_(weights.mT).mul_(grad)
        else:
            active.sign_().mul_(weights.mT @ grad)
        return active.view_as(units), grad_weights
