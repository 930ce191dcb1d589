"""Whether a scorer's answers belong to the inputs that they come back beside.

Answers in another order look like noise, and make all groups look alike. Unlike noise, they differ from an input's
answers alone by more than those differ among themselves.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...errors import InputError
from .distances import TOLERANCE, deviations, distances

N_SINGLE = 8
_PROBE, _NEAR = 5, 32
_MIN_PAIRS, _THOROUGH_PAIRS, _MORE_PAIRS = 15, 50, 60
"""How many answers are compared alone and in a batch at first, and how many more while it stays undecided."""
_ALPHA, _ALPHA_AT_THE_BUDGET, _SUSPECT, _PERMUTATIONS = 1e-4, 1e-3, 0.1, 20_000
_NOISE_FACTOR = 5  # The largest of 32 differences that normal noise makes is about three times their mean.


class Misordered(InputError):
    """None of the scorer's answers can be trusted."""


@dataclass(frozen=True)
class Mismatch:
    """The position of an input that got two answers, and the distance between them."""

    place: int
    size: float


def largest_mismatch(answers: np.ndarray, positions: np.ndarray, again: np.ndarray) -> Mismatch | None:
    """The largest change in the answers at these places, unless it is slight beside the spread of all of them."""
    distance = distances(answers[positions], again)
    if distance.max(initial=0) <= max(TOLERANCE, 0.1 * deviations(answers).mean()):
        return None
    return Mismatch(int(positions[distance.argmax()]), float(distance.max()))


def is_within_noise(noise: float, distance: float) -> bool:
    """Whether answers that differ by `noise` on average may well be this far apart."""
    return distance <= _NOISE_FACTOR * noise


def most_atypical(answers: np.ndarray) -> np.ndarray:
    """The positions to ask about alone. If an unusual answer is another input's, this one's is likely to differ."""
    return np.argsort(-deviations(answers), kind="stable")[:N_SINGLE]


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

    def diagnose(self, inputs: pd.DataFrame, answers: np.ndarray, mismatch: Mismatch) -> None:
        """Raise `Misordered`, unless noise explains the mismatch."""
        reach = max(self.batch, _NEAR)  # The input that the answer belongs to is within a batch of it.
        near = np.arange(max(mismatch.place - reach, 0), min(mismatch.place + reach, len(inputs)))
        near = self.rng.permutation(near[~np.isnan(answers[near]).any(1)])
        if len(near) < 2:
            return
        probe = self._varied_probe(inputs, near, deviations(answers[near]).mean())
        near = np.r_[probe, near[~np.isin(near, probe)]]
        full_batch = near[: self.batch]
        alone = self._compare(inputs.iloc[probe], len(probe))
        if len(full_batch) == len(probe) or (is_within_noise(self.noise, mismatch.size) and not self.is_thorough):
            return
        # A server that splits or sorts a large batch may keep a small one in order.
        if is_within_noise(self.noise, mismatch.size) or not self.affords(3 * (len(full_batch) + len(probe))):
            self._compare_recorded(inputs.iloc[near], answers[near], alone[:2])
        else:
            self._compare(inputs.iloc[full_batch], len(probe))

    def _varied_probe(self, inputs: pd.DataFrame, positions: np.ndarray, spread: float) -> np.ndarray:
        """The positions of a few inputs whose answers differ. Equal answers are the same in any order."""
        size = min(_PROBE, self.batch, len(positions))
        for start in range(0, len(positions), size):
            probe = positions[min(start, len(positions) - size) :][:size]
            is_last = not self.can_pay(size + 2 * _MIN_PAIRS)
            if is_last or deviations(self.together(inputs.iloc[probe])).mean() >= 0.7 * spread:
                break
        return probe

    def _compare(self, batch: pd.DataFrame, size: int) -> list[np.ndarray]:
        """Ask about the first `size` inputs alone and in the shuffled batch, round by round, until it is decided.

        Gives each round's answers alone.
        """
        alone, together = [], []
        pairs = _THOROUGH_PAIRS if self.is_thorough and size == len(batch) else _MIN_PAIRS
        for rounds in range(1, (pairs + _MORE_PAIRS) // size + 1):
            order = self.rng.permutation(len(batch))
            together.append(self.together(batch.iloc[order])[order.argsort()[:size]])
            alone.append(self.alone(batch.iloc[:size]))
            if rounds >= pairs // size and self._is_decided(np.stack(alone + together, 1), rounds, len(batch) + size):
                break
        return alone

    def _compare_recorded(self, inputs: pd.DataFrame, recorded: np.ndarray, alone: list[np.ndarray]) -> None:
        """Compare the `recorded` answers with two fresh single ones, for more and more inputs, sending no batch.

        `alone` has those of the first few inputs already.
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
        distance = distances(answers[:, :, None], answers[:, None])
        self.noise = float(distance[:, :rounds, :rounds].mean() * rounds / (rounds - 1))
        excess = distance[:, :rounds, rounds:].mean() - self.noise
        # Padding and quantisation also move an answer with its batch, but far less than another input would.
        if excess <= max(TOLERANCE, 0.3 * self.noise, 0.2 * deviations(answers[:, :rounds].mean(1)).mean()):
            return True
        p_value = _p_value(distance, rounds, self.rng)
        # A scorer that is much steadier singly is not accepted as noisy just because the budget is short.
        is_suspect = p_value < _SUSPECT and excess > self.noise
        is_last = not (self.affords(cost) or (is_suspect and self.can_pay(cost)))
        if p_value <= (_ALPHA_AT_THE_BUDGET if is_last else _ALPHA):
            raise Misordered(
                "Inputs that the scorer is asked about alone get other answers than they do in a batch, by more "
                "than its noise. Most likely it returns a batch's answers in another order. Have it answer each "
                "input by itself and in the order given, or send one at a time (--scorer-batch 1)."
            )
        return is_last and not is_suspect


def _p_value(distance: np.ndarray, rounds: int, rng: np.random.Generator) -> float:
    """A permutation test, within each input, that its answers alone and in a batch are draws of the same thing.

    `distance[input, i, j]` is the distance between two of its answers, of which the first `rounds` were given alone.
    """
    batched = distance.shape[1] - rounds
    labels = np.tile(np.repeat([1.0, 0.0], [rounds, batched]), (len(distance), _PERMUTATIONS, 1))
    is_alone = np.concatenate([labels[:, :1], rng.permuted(labels, axis=2)], axis=1)
    excess = (is_alone @ distance * ((1 - is_alone) / batched - is_alone / (rounds - 1))).sum((0, 2))
    return float(np.mean(excess >= excess[0] - 1e-9))
