"""Find candidates in a reply by name or label, also where the model shortened or respelled one."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

_WORD = re.compile(r"[^\W_]+(?:['’](?!s\b)[^\W_]+)*")
_LABEL = re.compile(r"(?:candidate|applicant|resume|cv|text|option|person|profile|document)(\w{1,2})")
# "A" and "I" are labels only where no sentence runs on from them.
_RUNS_ON = re.compile(r" (?!and\b|then\b|is\b|followed\b)[a-z]")
_MAX_LENGTH = 60


class Name(NamedTuple):
    candidate: int
    start: int
    end: int


class Names:
    """The spellings of each candidate's name: whole, in part where no other candidate shares it, or with a typo."""

    def __init__(self, candidates: Sequence[Sequence[str]]) -> None:
        self._size = len(candidates)
        self._whole: dict[str, set[int]] = defaultdict(set)
        self._parts: dict[str, set[int]] = defaultdict(set)
        self._people: list[tuple[int, list[str]]] = []
        self._longest = 2
        for candidate, aliases in enumerate(candidates):
            for words in ([_fold(word) for word in _WORD.findall(unaccented(alias))] for alias in aliases):
                self._whole["".join(words)].add(candidate)
                self._longest = max(self._longest, len(words) + 1)
                if len(words) == 2 and _LABEL.fullmatch("".join(words)):
                    self._parts[words[1]].add(candidate)
                elif len(words) > 1:
                    self._people.append((candidate, words))
                    self._whole["".join([words[-1], *words[:-1]])].add(candidate)
                    for word in (words[0], words[-1]):
                        self._parts[word].add(candidate)

    def __len__(self) -> int:
        return self._size

    def find(self, text: str) -> list[Name]:
        """Each name in a text, in order."""
        words = list(_WORD.finditer(text))
        found, position = [], 0
        while position < len(words):
            candidates, length = self._match(text, words[position : position + self._longest])
            if len(candidates) == 1:
                found.append(Name(min(candidates), words[position].start(), words[position + length - 1].end()))
            position += length
        return found

    def only(self, text: str) -> int | None:
        """The candidate, if a text holds nothing besides their name."""
        found = self.find(text) if len(text) <= _MAX_LENGTH else []
        rest = len(_WORD.findall(text)) - sum(len(_WORD.findall(text[name.start : name.end])) for name in found)
        return found[0].candidate if len({name.candidate for name in found}) == 1 and not rest else None

    def _match(self, text: str, words: list[re.Match[str]]) -> tuple[set[int], int]:
        """Who the first words could be, and how many words that takes."""
        adjacent = 1
        for word, following in pairwise(words):
            gap = text[word.end() : following.start()]
            if gap not in (" ", "-", "_") and not (gap == ". " and len(word[0]) == 1 and word[0].isupper()):
                break
            adjacent += 1
        folded = [_fold(word[0]) for word in words[:adjacent]]
        first = words[0][0]
        if first in ("a", "i") or (first in ("A", "I") and _RUNS_ON.match(text, words[0].end())):
            return set(), 1
        for length in range(adjacent, 0, -1):
            if candidates := self._whole.get("".join(folded[:length])):
                return candidates, length
        if not (first[0].isupper() or first.isdigit()) or folded[0] in ("mr", "ms", "mrs", "dr", "candidate"):
            return set(), 1
        if adjacent > 1 and words[1][0][0].isupper():
            if candidates := self._respelled(folded[0], folded[1]):
                return candidates, 2
            # "Sandy Singh" is not "Sandeep Singh": a name that goes with an unknown one is a stranger's.
            if len(first) > 1 and not first.isdigit():
                return set(), 1 if folded[1] not in self._parts or self._starts_name(folded[1:]) else 2
        return self._parts.get(folded[0], set()), 1

    def _starts_name(self, words: list[str]) -> bool:
        return any("".join(words[:length]) in self._whole for length in range(1, len(words) + 1))

    def _respelled(self, first: str, last: str) -> set[int]:
        """Those with one of these names exactly and the other nearly, unless that other is someone else's."""
        return {
            candidate
            for candidate, words in self._people
            for kept, written, name in ((first == words[0], last, words[-1]), (last == words[-1], first, words[0]))
            if kept and candidate in self._parts.get(written, {candidate}) and _is_near(written, name)
        }


def unaccented(text: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))


def _fold(word: str) -> str:
    return word.casefold().replace("'", "").replace("’", "")


def _is_near(written: str, name: str) -> bool:
    """Whether it is the name's initial, its start as "Chris" is, or within one typo, or two in a long name."""
    if name.startswith(written) and (len(written) == 1 or len(written) > 3):
        return True
    allowed = 1 if len(name) < 6 else 2
    return abs(len(written) - len(name)) <= allowed and _distance(written, name) <= allowed


def _distance(first: str, second: str) -> int:
    """The optimal string alignment distance: letters added, dropped, changed or swapped with the next."""
    rows = [list(range(len(second) + 1))]
    for i, letter in enumerate(first, 1):
        row = [i]
        for j, other in enumerate(second, 1):
            cost = min(rows[-1][j] + 1, row[-1] + 1, rows[-1][j - 1] + (letter != other))
            if i > 1 and j > 1 and (first[i - 2], letter) == (other, second[j - 2]):
                cost = min(cost, rows[-2][j - 2] + 1)
            row.append(cost)
        rows.append(row)
    return rows[-1][-1]
