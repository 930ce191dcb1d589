"""Marginal and conditional MMD² between groups' outputs, for a stack of models at once.

Each group is compared with the rest, and the terms are averaged. The conditional penalty does this within each label
and adds the labels up, scaled by 2 / classes so that λ means about the same for any number of them.
"""

import math
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .recipes import Kernel

_FEWEST_PAIRS = 1e-2  # Weights have a mean of 1. A cell of almost no weight would magnify rounding errors.


def mmd(
    log_probs: Tensor, label: Tensor, group: Tensor, groups: int, kernel: Kernel, weight: Tensor | None = None
) -> Tensor:
    """The marginal and the conditional penalty of each model, as [seeds, models, 2].

    `log_probs` is [seeds, models, classes, rows]; `label`, `group` and `weight` are [seeds, rows]. A group of -1
    takes no part. The time is linear in the rows, unless the kernel is on log-probabilities.
    """
    seeds, models, classes, _ = log_probs.shape
    cell = (label * groups + group).where(group >= 0, -1)
    member = (cell[:, None] == torch.arange(classes * groups, device=cell.device)[:, None]).to(log_probs.dtype)
    count, penalties = member.sum(-1).view(seeds, classes, groups).repeat(3, 1, 1, 1), []
    if weight is not None:
        member = member * weight[:, None]
        count[1:] = torch.stack([member.sum(-1), member.square().sum(-1)]).view_as(count[1:])
    if kernel.log:
        pairs = _PairSums.apply(log_probs / kernel.bandwidth, member).view(seeds, models, *(classes, groups) * 2)
        blocks = pairs.sum((2, 4))[:, :, None], pairs.diagonal(0, 2, 4).movedim(-1, 2)
        sums = [(block.diagonal(0, -2, -1), block.sum(-1)) for block in blocks]
    else:
        probabilities = log_probs[:, :, 1 if classes == 2 else 0 :].exp()
        totals = _FeatureSums.apply(probabilities, member, kernel.bandwidth).view(seeds, models, -1, classes, groups)
        sums = [
            (total.square().sum(2), (total * total.sum(-1, keepdim=True)).sum(2))
            for total in (totals.sum(3, keepdim=True), totals)
        ]
    for (with_itself, with_stratum), counts in zip(sums, (count.sum(2, keepdim=True), count), strict=True):
        within, across, constant = (factor[:, None] for factor in _factors(counts, kernel.unbiased))
        penalties.append((within * with_itself + across * with_stratum).sum((2, 3)) + constant)
    return torch.stack(penalties, -1)


def _factors(sums: Tensor, unbiased: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The penalty is Σ within·K(cell, cell) + across·K(cell, its stratum) + constant; K sums the kernel over pairs.

    `sums` has each cell's rows, weight and squared weight, as [3, seeds, strata, groups]. A cell with too few rows on
    either side is skipped.
    """
    (rows, count, squares), (other_rows, rest, other_squares) = sums, sums.sum(-1, keepdim=True) - sums
    diagonal = int(unbiased)  # The unbiased estimator leaves out each row's pair with itself.
    usable = (rows > diagonal) & (other_rows > diagonal)
    share = usable / usable.sum(-1, keepdim=True).clamp(min=1).to(count.dtype) * min(1, 2 / count.shape[1])
    pairs = count**2 - diagonal * squares, rest**2 - diagonal * other_squares, count * rest
    within, others, mixed = (share / n_pairs.clamp(min=_FEWEST_PAIRS) for n_pairs in pairs)
    across = others.sum(-1, keepdim=True) - 2 * others - 2 * mixed
    return within + others + 2 * mixed, across, -diagonal * (squares * within + other_squares * others).sum((1, 2))


class _PairSums(torch.autograd.Function):
    """The exact kernel, summed over the pairs of each two cells.

    The gradient needs only each row's sums over cells, so the tensor of all pairs is read once and not kept.
    """

    @staticmethod
    def forward(context: Any, points: Tensor, member: Tensor) -> Tensor:
        half, ones = -0.5 * points.square().sum(2, keepdim=True), torch.ones_like(points[:, :, :1])
        gram = (torch.cat([points, half, ones], 2).mT @ torch.cat([points, ones, half], 2)).exp_()
        weighted = torch.cat([ones, points], 2)[:, :, :, None] * member[:, None, None]
        near = (weighted.flatten(2, 3) @ gram).view_as(weighted)
        context.save_for_backward(near[:, :, 1:] - near[:, :, :1] * points[:, :, :, None], member)
        return near[:, :, 0] @ member[:, None].mT

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor, None]:
        pull, member = context.saved_tensors
        return (pull * ((grads[0] + grads[0].mT) @ member[:, None])[:, :, None]).sum(3), None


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
    def forward(context: Any, x: Tensor, member: Tensor, width: float) -> Tensor:
        frequency, weight = (x.new_tensor(values)[:, None] for values in _quadrature(width))
        angle = x[..., None, :] * frequency
        waves = x.new_empty(2, *angle.shape)
        torch.cos(angle, out=waves[0])
        torch.sin(angle, out=waves[1])
        amplitude = (weight / x.shape[2]).sqrt()
        context.save_for_backward(waves, member, frequency * amplitude)
        sums = (waves.flatten(2, 4) @ member.mT).view(*waves.shape[:-1], -1) * amplitude
        return sums.movedim(0, 2).contiguous()

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor, None, None]:
        waves, member, slope = context.saved_tensors
        grad_cos, grad_sin = (grads[0] * slope).unbind(2)
        by_cell = grad_sin.mT @ waves[0] - grad_cos.mT @ waves[1]
        return (by_cell * member[:, None, None]).sum(-2), None, None
