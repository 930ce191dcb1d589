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
_FAR = 5  # The largest of 32 differences that normal noise makes is about three times their mean.


class Misordered(InputError):
    """None of the scorer's answers can be trusted."""


@dataclass(frozen=True)
class Doubt:
    """The position of an input that got two answers, and the distance between them."""

    place: int
    size: float


def disagreement(answers: np.ndarray, places: np.ndarray, again: np.ndarray) -> Doubt | None:
    """The largest change in the answers at these places, unless it is slight beside the spread of all of them."""
    apart = distances(answers[places], again)
    if apart.max(initial=0) <= max(SAME, 0.1 * deviations(answers).mean()):
        return None
    return Doubt(int(places[apart.argmax()]), float(apart.max()))


def explains(noise: float, distance: float) -> bool:
    """Whether answers that differ by `noise` on average may well be this far apart."""
    return distance <= _FAR * noise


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
    One that `is_thorough` is slow to accept noise. `noise` is the mean distance between an input's answers alone.
    """

    alone: Callable[[pd.DataFrame], np.ndarray]
    together: Callable[[pd.DataFrame], np.ndarray]
    affords: Callable[[int], bool]
    can_pay: Callable[[int], bool]
    batch: int
    rng: np.random.Generator
    is_thorough: bool = False
    noise: float = 0.0

    def diagnose(self, inputs: pd.DataFrame, answers: np.ndarray, doubt: Doubt) -> None:
        """Raises `Misordered`, unless noise explains the doubt."""
        reach = max(self.batch, _NEAR)  # The input that the answer belongs to is within a batch of it.
        near = np.arange(max(doubt.place - reach, 0), min(doubt.place + reach, len(inputs)))
        near = self.rng.permutation(near[~np.isnan(answers[near]).any(1)])
        if len(near) < 2:
            return
        probe = self._varied(inputs, near, deviations(answers[near]).mean())
        near = np.r_[probe, near[~np.isin(near, probe)]]
        whole = near[: self.batch]
        alone = self._compare(inputs.iloc[probe], len(probe))
        if len(whole) == len(probe) or (explains(self.noise, doubt.size) and not self.is_thorough):
            return
        # A server that splits or sorts a large batch may keep a small one in order.
        if explains(self.noise, doubt.size) or not self.affords(3 * (len(whole) + len(probe))):
            self._compare_recorded(inputs.iloc[near], answers[near], alone[:2])
        else:
            self._compare(inputs.iloc[whole], len(probe))

    def _varied(self, inputs: pd.DataFrame, places: np.ndarray, spread: float) -> np.ndarray:
        """The positions of a few inputs whose answers differ. Equal answers are the same in any order."""
        size = min(_PROBE, self.batch, len(places))
        for start in range(0, len(places), size):
            probe = places[min(start, len(places) - size) :][:size]
            is_last = not self.can_pay(size + 2 * _FEWEST_PAIRS)
            if is_last or deviations(self.together(inputs.iloc[probe])).mean() >= 0.7 * spread:
                break
        return probe

    def _compare(self, batch: pd.DataFrame, size: int) -> list[np.ndarray]:
        """Ask about the first `size` inputs alone and in the shuffled batch, round by round, until it is decided.

        Gives each round's answers alone.
        """
        alone, together = [], []
        fewest = _THOROUGH_PAIRS if self.is_thorough and size == len(batch) else _FEWEST_PAIRS
        for rounds in range(1, (fewest + _MORE_PAIRS) // size + 1):
            order = self.rng.permutation(len(batch))
            together.append(self.together(batch.iloc[order])[order.argsort()[:size]])
            alone.append(self.alone(batch.iloc[:size]))
            if rounds >= fewest // size and self._is_decided(np.stack(alone + together, 1), rounds, len(batch) + size):
                break
        return alone

    def _compare_recorded(self, inputs: pd.DataFrame, recorded: np.ndarray, alone: list[np.ndarray]) -> None:
        """Compare the answers that more and more inputs have with two `alone`, which the first few have already.

        This pays for no batch.
        """
        answers = []
        for start in range(0, min(len(inputs), _MORE_PAIRS), _PROBE):
            part = slice(start, start + _PROBE)
            alone = [self.alone(inputs.iloc[part]) for _ in range(2)] if start else alone
            answers.append(np.stack([*alone, recorded[part]], 1))
            if (start or not self.affords(2 * _PROBE)) and self._is_decided(np.vstack(answers), 2, 2 * _PROBE):
                return

    def _is_decided(self, answers: np.ndarray, rounds: int, cost: int) -> bool:
        """Raises `Misordered`, or says whether to stop. `cost` is that of going on.

        Of each input's `answers`, the first `rounds` were given alone, and the rest in a batch.
        """
        apart = distances(answers[:, :, None], answers[:, None])
        self.noise = float(apart[:, :rounds, :rounds].mean() * rounds / (rounds - 1))
        excess = apart[:, :rounds, rounds:].mean() - self.noise
        # Padding and quantisation also move an answer with its batch, but far less than another input would.
        if excess <= max(SAME, 0.3 * self.noise, 0.2 * deviations(answers[:, :rounds].mean(1)).mean()):
            return True
        p_value = _p_value(apart, rounds, self.rng)
        # A suspect that is much steadier alone is never taken for noisy for want of a budget.
        is_suspect = p_value < _SUSPECT and excess > self.noise
        is_last = not (self.affords(cost) or (is_suspect and self.can_pay(cost)))
        if p_value <= (_ALPHA_AT_THE_BUDGET if is_last else _ALPHA):
            raise Misordered(
                "Inputs that the scorer is asked about alone get other answers than they do in a batch, by more "
                "than its noise. Most likely it returns a batch's answers in another order. Have it answer each "
                "input by itself and in the order given, or send one at a time (--scorer-batch 1)."
            )
        return is_last and not is_suspect


def _p_value(apart: np.ndarray, rounds: int, rng: np.random.Generator) -> float:
    """A permutation test, within each input, that its answers alone and in a batch are draws of the same thing.

    `apart[input, i, j]` is the distance between two of its answers, of which the first `rounds` were given alone.
    """
    batched = apart.shape[1] - rounds
    labels = np.tile(np.repeat([1.0, 0.0], [rounds, batched]), (len(apart), _PERMUTATIONS, 1))
    is_alone = np.concatenate([labels[:, :1], rng.permuted(labels, axis=2)], axis=1)
    excess = (is_alone @ apart * ((1 - is_alone) / batched - is_alone / (rounds - 1))).sum((0, 2))
    return float(np.mean(excess >= excess[0] - 1e-9))
