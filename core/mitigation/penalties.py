"""Marginal and conditional MMD² between groups' outputs, for a stack of models at once.

Each group is compared with the rest, and the terms are averaged. The conditional penalty does this within each label
and adds the labels up, scaled by 2 / classes so that λ means about the same for any number of them.
"""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor

from .recipes import Kernel


def mmd(log_chances: Tensor, label: Tensor, group: Tensor, groups: int, kernel: Kernel, exact: bool = False) -> Tensor:
    """The marginal and the conditional penalty of each model, as [seeds, models, 2].

    `log_chances` is [seeds, models, classes, rows]; `label` and `group` are [seeds, rows]. A group of -1 takes no part.
    The time is linear in the rows, unless the kernel is on log-probabilities or `exact` is asked for.
    """
    seeds, models, classes, rows = log_chances.shape
    cell = (label * groups + group).where(group >= 0, -1)
    member = (cell[..., None] == torch.arange(classes * groups, device=cell.device)).to(log_chances.dtype)
    by_label = member.view(seeds, rows, classes, groups)
    members = [by_label.sum(2, keepdim=True), by_label]
    weights = [_weights(own.sum(1), kernel.unbiased) for own in members]
    constant = torch.stack([own[2] for own in weights], -1)[:, None]
    outputs = log_chances if kernel.log else log_chances[:, :, 1 if classes == 2 else 0 :].exp()
    if exact or kernel.log:
        pairs = torch.stack([_pair_weights(own, *weight[:2]) for own, weight in zip(members, weights, strict=True)], -1)
        return _gram(outputs, kernel).flatten(2) @ pairs.flatten(1, 2) + constant

    sums = _FeatureSums.apply(outputs, member, kernel.bandwidth).view(seeds, models, -1, classes, groups)
    penalties = []
    for own, (within, across, _) in zip((sums.sum(3, keepdim=True), sums), weights, strict=True):
        partner = own * within[:, None, None] + own.sum(-1, keepdim=True) * across[:, None, None]
        penalties.append((own * partner).sum((2, 3, 4)))
    return torch.stack(penalties, -1) + constant


def _weights(count: Tensor, unbiased: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The penalty is Σ within·K(cell, cell) + across·K(cell, its stratum) + constant; K sums the kernel over pairs.

    `count` is [seeds, strata, groups]. A cell with too few rows on either side is skipped.
    """
    rest, less = count.sum(-1, keepdim=True) - count, int(unbiased)
    usable = (count > less) & (rest > less)
    share = usable / usable.sum(-1, keepdim=True).clamp(min=1).to(count.dtype) * min(1, 2 / count.shape[1])
    own, others, mixed = (
        share / pairs.clamp(min=1) for pairs in (count * (count - less), rest * (rest - less), count * rest)
    )
    across = others.sum(-1, keepdim=True) - 2 * others - 2 * mixed
    return own + others + 2 * mixed, across, -less * (count * own + rest * others).sum((1, 2))


def _pair_weights(member: Tensor, within: Tensor, across: Tensor) -> Tensor:
    partner = member * within[:, None] + member.sum(-1, keepdim=True) * across[:, None]
    return member.flatten(2) @ partner.flatten(2).mT


def _gram(outputs: Tensor, kernel: Kernel) -> Tensor:
    points = outputs / kernel.bandwidth
    if not kernel.log:
        return torch.exp(-0.5 * (points[..., None] - points[..., None, :]).square()).mean(2)
    # -|a - b|² / 2 as one product, so that only one tensor of pairs is made before the exponential.
    half, one = -0.5 * points.square().sum(2, keepdim=True), torch.ones_like(points[:, :, :1])
    return torch.exp(torch.cat([points, half, one], 2).mT @ torch.cat([points, one, half], 2))


@cache
def _quadrature(bandwidth: float) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies w and weights a for which Σ a·cos(w·d) is the kernel at any distance d up to 1, within 1e-3."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(2 * math.ceil(1.9 + 0.7 / bandwidth + 0.15 / bandwidth**2))
    return nodes[nodes > 0] / bandwidth, 2 * weights[nodes > 0] / weights.sum()


class _FeatureSums(torch.autograd.Function):
    """Each cell's sum of the kernel's Fourier features.

    The derivative of each sine is its cosine, so the backward pass reuses what autograd would recompute.
    """

    @staticmethod
    def forward(context: torch.autograd.function.BackwardCFunction, x: Tensor, member: Tensor, width: float) -> Tensor:
        frequency, weight = (x.new_tensor(values)[:, None] for values in _quadrature(width))
        angle = x[..., None, :] * frequency
        waves = x.new_empty(2, *angle.shape)
        torch.cos(angle, out=waves[0])
        torch.sin(angle, out=waves[1])
        amplitude = (weight / x.shape[2]).sqrt()
        context.save_for_backward(waves, member, frequency * amplitude)
        sums = (waves.flatten(2, 4) @ member).view(*waves.shape[:-1], -1) * amplitude
        return sums.movedim(0, 2).contiguous()

    @staticmethod
    def backward(context: torch.autograd.function.BackwardCFunction, *grads: Tensor) -> tuple[Tensor, None, None]:
        waves, member, slope = context.saved_tensors
        of_cos, of_sin = (grads[0] * slope).unbind(2)
        by_cell = of_sin.mT @ waves[0] - of_cos.mT @ waves[1]
        return (by_cell * member.mT[:, None, None]).sum(-2), None, None
