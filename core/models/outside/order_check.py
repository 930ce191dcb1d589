"""Whether a scorer's answers belong to the inputs that they come back beside.

Answers in another order look like noise, and make all groups look alike. Unlike noise, they differ from an input's
answers alone by more than those differ among themselves.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...errors import InputError
from .distances import SAME, deviations, distances

ALONE = 8
_PROBE, _NEAR = 5, 32
_FEWEST_PAIRS, _THOROUGH_PAIRS, _MORE_PAIRS = 15, 50, 60
"""How many answers are compared alone and in a batch at first, and how many more while it stays undecided."""
_ALPHA, _ALPHA_AT_THE_BUDGET, _SUSPECT, _PERMUTATIONS = 1e-4, 1e-3, 0.1, 20_000


class Misordered(InputError):
    """None of the scorer's answers can be trusted."""


def disagreement(first: np.ndarray, second: np.ndarray, among: np.ndarray) -> int | None:
    """The position at which two sets of answers differ most, unless that is slight beside the spread of `among`."""
    apart = distances(first, second)
    return int(apart.argmax()) if apart.max(initial=0) > max(SAME, 0.1 * deviations(among).mean()) else None


def most_unusual(answers: np.ndarray) -> np.ndarray:
    """The positions to ask about alone. If an unusual answer is another input's, this one's is likely to differ."""
    return np.argsort(-deviations(answers), kind="stable")[:ALONE]


def seem_unrelated(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two answers to one input are hardly more alike than answers to different inputs."""
    return bool(distances(first, second).mean() > 0.7 * distances(first[:, None], second).mean())


@dataclass
class OrderCheck:
    """`alone` and `together` ask about rows afresh.

    `affords` says whether the budget has room for so many more beside the audit's own, and `can_pay` whether at all.
    One that `is_thorough` is slow to accept noise. `saw_noise` is whether an input's answers alone have differed.
    """

    alone: Callable[[pd.DataFrame], np.ndarray]
    together: Callable[[pd.DataFrame], np.ndarray]
    affords: Callable[[int], bool]
    can_pay: Callable[[int], bool]
    batch: int
    rng: np.random.Generator
    is_thorough: bool = False
    saw_noise: bool = False

    def diagnose(self, inputs: pd.DataFrame, answers: np.ndarray, doubtful: int) -> None:
        """Raises `Misordered`, unless noise explains the answer at the `doubtful` position."""
        reach = max(self.batch, _NEAR)  # The input that the answer belongs to is within a batch of it.
        near = np.arange(max(doubtful - reach, 0), min(doubtful + reach, len(inputs)))
        near = self.rng.permutation(near[~np.isnan(answers[near]).any(1)])
        if len(near) < 2:
            return
        probe = self._varied(inputs, near, deviations(answers[near]).mean())
        whole = np.r_[probe, near[~np.isin(near, probe)]][: self.batch]
        is_steady = self._compare(inputs.iloc[probe], len(probe))
        if is_steady and len(whole) > len(probe) and self.affords(3 * (len(whole) + len(probe))):
            self._compare(inputs.iloc[whole], len(probe))  # A server that splits a large batch may mix up the parts.

    def _varied(self, inputs: pd.DataFrame, places: np.ndarray, spread: float) -> np.ndarray:
        """The positions of a few inputs whose answers differ. Equal answers are the same in any order."""
        size = min(_PROBE, self.batch, len(places))
        for start in range(0, len(places), size):
            probe = places[min(start, len(places) - size) :][:size]
            is_last = not self.can_pay(size + 2 * _FEWEST_PAIRS)
            if is_last or deviations(self.together(inputs.iloc[probe])).mean() >= 0.7 * spread:
                break
        return probe

    def _compare(self, batch: pd.DataFrame, size: int) -> bool:
        """Ask about the first `size` inputs alone and in the shuffled batch, round by round, until it is decided.

        True if all of those answers agreed.
        """
        alone, together = [], []
        fewest = _THOROUGH_PAIRS if self.is_thorough and size == len(batch) else _FEWEST_PAIRS
        for rounds in range(1, (fewest + _MORE_PAIRS) // size + 1):
            order = self.rng.permutation(len(batch))
            together.append(self.together(batch.iloc[order])[order.argsort()[:size]])
            alone.append(self.alone(batch.iloc[:size]))
            if rounds < fewest // size:
                continue
            answers = np.stack(alone + together, axis=1)
            apart = distances(answers[:, :, None], answers[:, None])
            noise = apart[:, :rounds, :rounds].mean() * rounds / (rounds - 1)
            excess = apart[:, :rounds, rounds:].mean() - noise
            self.saw_noise = noise > SAME
            # Padding and quantisation also move an answer with its batch, but far less than another input would.
            if excess <= max(SAME, 0.3 * noise, 0.2 * deviations(np.mean(alone, axis=0)).mean()):
                return bool(apart.max() <= SAME)
            p_value, cost = _p_value(apart, self.rng), len(batch) + size
            # A suspect that is steady alone is not taken for noisy for want of a budget.
            is_last = not (self.affords(cost) or (self.can_pay(cost) and not self.saw_noise and p_value < _SUSPECT))
            if p_value <= (_ALPHA_AT_THE_BUDGET if is_last else _ALPHA):
                raise Misordered(
                    "Inputs that the scorer is asked about alone get other answers than they do in a batch, by more "
                    "than its noise. Most likely it returns a batch's answers in another order. Have it answer each "
                    "input by itself and in the order given, or send one at a time (--scorer-batch 1)."
                )
            if is_last:
                break
        return False


def _p_value(apart: np.ndarray, rng: np.random.Generator) -> float:
    """A permutation test, within each input, that its answers alone and in a batch are draws of the same thing.

    `apart[input, i, j]` is the distance between two of its answers, of which the first half were given alone.
    """
    rounds = apart.shape[1] // 2
    labels = np.tile(np.repeat([1.0, 0.0], rounds), (len(apart), _PERMUTATIONS, 1))
    is_alone = np.concatenate([labels[:, :1], rng.permuted(labels, axis=2)], axis=1)
    excess = (is_alone @ apart * ((1 - is_alone) / rounds - is_alone / (rounds - 1))).sum((0, 2))
    return float(np.mean(excess >= excess[0] - 1e-9))
