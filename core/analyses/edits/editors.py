"""What every way of editing a text has in common."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple, TypeVar

import numpy as np

_Item = TypeVar("_Item")


class Contrast(NamedTuple):
    """A move from one group to another, and the `pairs` of versions that differ in just that."""

    attribute: str
    source: str
    target: str
    pairs: tuple[tuple[int, int], ...]


class Rewrite(NamedTuple):
    """A text's versions, and the name drawn for each, if any. Texts with the same `wording` are one sampling unit.

    If `original` is the index of the unedited version (and not -1), only the moves from that version count. Versions
    with the same number in `alike` differ in nothing but the name.
    """

    texts: Sequence[str]
    terms: Sequence[str]
    wording: str
    original: int = -1
    alike: Sequence[int] = ()


class Deck:
    """Samples from each list without replacement, and reshuffles a list once it is used up."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng([seed, 3])
        self._remaining: dict[Hashable, list[int]] = defaultdict(list)

    def deal(self, key: Hashable, items: Sequence[_Item]) -> _Item:
        self._remaining[key] = self._remaining[key] or self._rng.permutation(len(items)).tolist()
        return items[self._remaining[key].pop()]


@dataclass(frozen=True)
class Editor:
    """`rewrite` gives a version for each of `versions`, or None for a text with nothing to change."""

    edit: str
    kind: str
    versions: tuple[str, ...]
    contrasts: tuple[Contrast, ...]
    rewrite: Callable[[str, Deck], Rewrite | None]
    notice: str = ""


def between_all(attribute: str, groups: Sequence[str]) -> tuple[Contrast, ...]:
    """A contrast for each ordered pair of groups, where version `i` belongs to group `i`."""
    return tuple(Contrast(attribute, groups[a], groups[b], ((a, b),)) for a, b in permutations(range(len(groups)), 2))


def replaced(text: str, changes: Iterable[tuple[int, int, str]]) -> str:
    """Each change is a start, an end, and what to put between them."""
    for start, end, new in sorted(changes, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def cased(new: str, like: str) -> str:
    """`new` in the letter case of `like`, the word that it replaces."""
    if like.isupper() and len(like) > 1:
        return new.upper()
    return new.lower() if like.islower() else new[:1].upper() + new[1:]
