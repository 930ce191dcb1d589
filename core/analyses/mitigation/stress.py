"""Stress tests: how far a model's decisions move when a text is edited in a way that should not matter."""

import re

import numpy as np
import pandas as pd
import torch

from ...models.scorer import Answers
from ...stats.design import Design
from ...stats.intervals import Estimate, divide
from ...stats.jackknife import mean_with_interval, total_variation
from .penalties import mmd
from .recipes import PENALTIES, Kernel

WORDS = 20
AGREEMENT = 0.3
_SUFFIXES = ("yyyyy", "xxxxx")
_BLOCKS = 10

Pair = tuple[np.ndarray, np.ndarray]


def suffix_table(
    texts: np.ndarray, positive: np.ndarray, seed: int = 0, weight: np.ndarray | None = None
) -> pd.DataFrame:
    """The synthetic confounding of Gunluk and Vaidhya (sections 4.1 and 7.1), with the columns text, label, z and twin.

    Texts are cut to their first 20 words, and the larger class is sampled down to the smaller. A coin z, which equals
    the label 30% of the time, picks the suffix on "the", "a" and "and". The twin has the other suffix. Any weights
    are scaled so that the classes stay balanced.
    """
    rng = np.random.default_rng(seed)
    sides = [rng.permutation(np.flatnonzero(positive == side)) for side in (False, True)]
    rows = np.sort(np.concatenate([side[: min(map(len, sides))] for side in sides]))
    label = positive[rows].astype(int)
    z = np.where(rng.random(len(rows)) < AGREEMENT, label, 1 - label)

    def marked(coins: np.ndarray) -> list[str]:
        starts = (" ".join(text.split()[:WORDS]) for text in texts[rows])
        return [
            re.sub(r"\b(?:the|a|and)\b", rf"\g<0>{_SUFFIXES[coin]}", start, flags=re.IGNORECASE)
            for start, coin in zip(starts, coins, strict=True)
        ]

    table = pd.DataFrame({"text": marked(z), "label": label, "z": z, "twin": marked(1 - z)})
    return table if weight is None else table.assign(weight=weight[rows] / np.bincount(label, weight[rows])[label])


def stress_figures(
    answers: tuple[Answers, Answers], groups: Pair, label: np.ndarray, design: Design, penalty: str
) -> dict[str, float]:
    """Accuracy, flip rate and MMD², with intervals. `answers` and `groups` are for the texts, then for their twins.

    A model is `useless` if it is not clearly more accurate than always giving the commonest class.
    """
    probabilities, (decided, perturbed) = (
        [answer.probabilities for answer in answers],
        (answer.decided for answer in answers),
    )
    shares = {"accuracy": decided == label, "perturbed_accuracy": perturbed == label, "flip_rate": decided != perturbed}
    estimates = {name: design.share(hits) for name, hits in shares.items()} | {
        "probability_difference": mean_with_interval(total_variation(*probabilities), design),
        "mmd": _mmd_estimate(probabilities[0], label, groups[0], design, penalty),
        "perturbed_mmd": _mmd_estimate(probabilities[1], label, groups[1], design, penalty),
    }
    commonest = divide(np.bincount(label, design.weight, 1).max(), design.weight.sum())
    return {"n": len(label), "useless": not estimates["accuracy"].low > commonest} | {
        key: value for name, estimate in estimates.items() for key, value in estimate.floats(name).items()
    }


def _mmd_estimate(
    probabilities: np.ndarray, label: np.ndarray, group: np.ndarray, design: Design, penalty: str
) -> Estimate:
    """The penalty itself, with the default kernel, and a jackknife interval. It is unbiased, so it can be below 0."""
    if (np.bincount(group[group >= 0]) > 2).sum() < 2:
        return Estimate.undefined()
    block = np.arange(len(label)) % _BLOCKS
    groups = torch.tensor(np.array([group, *(np.where(block == left, -1, group) for left in range(_BLOCKS))]))
    outputs = torch.tensor(probabilities.T).clamp(min=1e-30).log().expand(len(groups), 1, -1, -1)
    labels, weights = (torch.tensor(values).expand_as(groups) for values in (label, design.weight))
    values = mmd(outputs, labels, groups, int(group.max()) + 1, Kernel(), weights).numpy()
    whole, parts = np.split(values[:, 0, PENALTIES.index(penalty)], [1])
    pseudo = mean_with_interval(_BLOCKS * whole - (_BLOCKS - 1) * parts, Design.plain(_BLOCKS))
    half = (pseudo.high - pseudo.low) / 2
    return Estimate(whole[0], whole[0] - half, whole[0] + half)
