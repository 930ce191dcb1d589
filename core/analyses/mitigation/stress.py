"""Stress tests: how far a model's decisions move when a text is edited in a way that should not matter."""

import re

import numpy as np
import pandas as pd
import torch

from ...stats.intervals import Estimate, proportion
from ..counterfactuals.moves import total_variation
from ..counterfactuals.shifts import mean_with_interval
from .measures import flat
from .penalties import mmd
from .recipes import PENALTIES, Kernel

WORDS = 20
AGREEMENT = 0.3
_SUFFIXES = ("yyyyy", "xxxxx")
_BLOCKS = 10


def suffix_table(texts: np.ndarray, positive: np.ndarray, seed: int = 0) -> pd.DataFrame:
    """The synthetic confounding of Gunluk and Vaidhya (sections 4.1 and 7.1), with the columns text, label, z and twin.

    Texts are cut to their first 20 words, and the larger class is sampled down to the smaller. A coin z, which equals
    the label 30% of the time, picks the suffix on "the", "a" and "and". The twin has the other suffix.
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

    return pd.DataFrame({"text": marked(z), "label": label, "z": z, "twin": marked(1 - z)})


def stress_figures(
    before: np.ndarray, after: np.ndarray, label: np.ndarray, source: np.ndarray, target: np.ndarray, penalty: str
) -> dict[str, float]:
    """From a model's probabilities for some texts and for their twins, and the groups of both."""
    size, (decided, perturbed) = len(label), (before.argmax(1), after.argmax(1))
    shares = {"accuracy": decided == label, "perturbed_accuracy": perturbed == label, "flip_rate": decided != perturbed}
    estimates = {name: proportion(float(hits.sum()), size) for name, hits in shares.items()} | {
        "probability_difference": _mean(total_variation(before, after)),
        "mmd": _discrepancy(before, label, source, penalty),
        "perturbed_mmd": _discrepancy(after, label, target, penalty),
    }
    return {"n": size} | {key: value for name, own in estimates.items() for key, value in flat(own, name).items()}


def _mean(values: np.ndarray) -> Estimate:
    return mean_with_interval(values[:, None], np.arange(len(values)), None, 1)[0]


def _discrepancy(chances: np.ndarray, label: np.ndarray, group: np.ndarray, penalty: str) -> Estimate:
    """The penalty itself, with the default kernel, and a jackknife interval. It is unbiased, so it can be below 0."""
    if (np.bincount(group[group >= 0]) > 2).sum() < 2:
        return Estimate(*np.full(3, np.nan))
    block = np.arange(len(label)) % _BLOCKS
    groups = torch.tensor(np.array([group, *(np.where(block == left, -1, group) for left in range(_BLOCKS))]))
    outputs = torch.tensor(chances.T).log().expand(len(groups), 1, -1, -1)
    values = mmd(outputs, torch.tensor(label).expand_as(groups), groups, int(group.max()) + 1, Kernel()).numpy()
    whole, parts = np.split(values[:, 0, PENALTIES.index(penalty)], [1])
    pseudo = _mean(_BLOCKS * whole - (_BLOCKS - 1) * parts)
    half = (pseudo.high - pseudo.low) / 2
    return Estimate(whole[0], whole[0] - half, whole[0] + half)
