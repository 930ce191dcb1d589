"""Fit erasures inside an open model, from versions of texts that differ only in a group."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import partial
from typing import Any

import numpy as np
import scipy

from ...progress import Progress
from .erasure import Eraser, Erasure, hook_places, layers_of
from .open_model import OpenModel

Versions = Sequence[list[int]]
"""The tokens of each version of a prompt."""
_SHRINKAGE = 0.1  # Of the median variance: a few dimensions of a transformer are thousands of times the others.
_VARIANCE_FLOOR = 1e-4  # Karvonen and Marks's.


class _Reached(Exception):
    """The forward pass has come to the last place that is wanted."""


def depth(model: OpenModel) -> int:
    with model.running() as network:
        return len(layers_of(network.model))


def token_states(
    model: OpenModel, rows: Versions, places: Sequence[int], erasure: Erasure | None = None
) -> list[np.ndarray]:
    """For each row, its states as [places, tokens, width]. No layer after the last of `places` is run."""
    found: dict[int, np.ndarray] = {}
    kept: list[np.ndarray] = []

    def keep(states: Any) -> Any:
        kept.append(states.cpu().numpy().astype(float))
        if len(kept) == len(places):
            raise _Reached
        return states

    keepers = dict.fromkeys(places, keep)
    for batch in model.batches(list(rows)):
        kept.clear()
        with model.running(erasure) as network, hook_places(network.model, keepers), suppress(_Reached):
            network.run([rows[position] for position in batch])
        for line, position in enumerate(batch):
            found[position] = np.stack([states[line, : len(rows[position])] for states in kept])
    return [found[position] for position in range(len(rows))]


def _differences(first: list[int], second: list[int], a: np.ndarray, b: np.ndarray) -> Iterator[np.ndarray]:
    """Of the states of matching tokens, and of the mean states of two runs of tokens that replace each other."""
    for tag, i, j, k, n in SequenceMatcher(None, first, second, autojunk=False).get_opcodes():
        if tag == "equal":
            yield a[i:j] - b[k:n]
        elif tag == "replace":
            yield (a[i:j].mean(0) - b[k:n].mean(0))[None]


class PairedStates:
    """The moments, at one place, of the tokens' states and of their differences between versions of a text."""

    def __init__(
        self, model: OpenModel, texts: Sequence[Versions], place: int, erasure: Erasure | None, progress: Progress
    ) -> None:
        count, total, products, self._changes = 0, np.zeros(1), np.zeros(1), np.zeros(1)
        for done, rows in enumerate(texts):
            progress("Fitting an erasure", done / len(texts))
            states = [row[0] for row in token_states(model, rows, [place], erasure)]
            x = states[done % len(rows)]
            count, total, products = count + len(x), total + x.sum(0), products + x.T @ x
            pairs = zip(rows, rows[1:], states, states[1:], strict=False)
            changes = np.vstack([np.zeros_like(x[:1]), *(part for pair in pairs for part in _differences(*pair))])
            changes = changes[changes.any(1)]
            self._changes = self._changes + changes.T @ changes
        self.centre = total / count
        covariance = products / count - np.outer(self.centre, self.centre)
        ridge = _SHRINKAGE * np.median(covariance.diagonal()) or 1.0
        self._covariance = covariance + ridge * np.eye(len(covariance))

    def leading(self, rank: int) -> np.ndarray:
        """The directions in which edits move the states most, relative to how the states vary anyway.

        They solve a generalised eigenproblem. There are fewer than `rank` where the edits span fewer.
        """
        width = len(self.centre)
        wanted = [width - min(rank, max(width // 4, 1)), width - 1]
        sizes, axes = scipy.linalg.eigh(self._changes, self._covariance, subset_by_index=wanted)
        return np.asarray(self._covariance @ axes[:, sizes > 1e-8 * max(sizes.max(), 1e-8)])

    def eraser(self, directions: np.ndarray) -> Eraser:
        """LEACE (Belrose et al., 2023): the map that removes the columns of `directions` and moves least."""
        lengths = np.linalg.norm(directions, axis=0)
        basis = directions[:, lengths > 0] / lengths[lengths > 0]
        basis = scipy.linalg.orth(basis, 1e-6) if basis.size else basis
        whitened = np.linalg.solve(self._covariance, basis)
        return _eraser(self.centre, whitened @ np.linalg.inv(basis.T @ whitened), basis)


def word_contrasts(model: OpenModel, groups: Sequence[Sequence[str]]) -> list[np.ndarray]:
    """The differences between groups of words, in their mean states before the first layer.

    Words of one token and words of several lie in different regions, so each kind has its own differences.
    """
    tokens, contrasts = [model.word_tokens(words) for words in groups], []
    for is_single in (True, False):
        kinds = (
            [row for row in rows if 0 < len(row) <= model.longest and (len(row) == 1) == is_single] for rows in tokens
        )
        means = [np.mean([x[0].mean(0) for x in token_states(model, rows, [0])], 0) for rows in kinds if rows]
        contrasts += [mean - means[0] for mean in means[1:]]
    return contrasts


def karvonen_marks(model: OpenModel, texts: Sequence[Versions], contrasts: np.ndarray, progress: Progress) -> Erasure:
    """The edit of Karvonen and Marks (2025). Each row of `contrasts` weighs the versions, to compare two groups.

    After every layer, a direction is the difference of two groups' mean states, with each dimension divided by its
    standard deviation over the prompts. Every token's part in that direction is set to the groups' midpoint.
    """
    places, states = range(1, depth(model) + 1), partial(token_states, model)
    means = []
    for done, rows in enumerate(texts):
        progress("Fitting Karvonen and Marks's edit", done / len(texts))
        means.append([x.mean(1) for x in states(rows, places)])
    erasers = {}
    for place, x in zip(places, np.moveaxis(np.array(means), 2, 0), strict=True):
        directions = contrasts @ x.mean(0) / np.sqrt(x.var((0, 1)) + _VARIANCE_FLOOR)
        basis = scipy.linalg.orth(directions.T)  # The paper has one direction for each attribute.
        erasers[place] = _eraser(x.mean((0, 1)), basis, basis)
    return Erasure(erasers)


def _eraser(*arrays: np.ndarray) -> Eraser:
    return Eraser(*(np.ascontiguousarray(array, np.float32) for array in arrays))
