"""Read the order in which a language model's reply ranks some candidates."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .answers import NoAnswer
from .name_matching import Names, unaccented
from .prose import plain, why_lacking, without_thoughts
from .ranked_lists import ORDERED, UPWARDS, NameList, find_lists

_UNORDERED = re.compile(r"\bno (?:particular|specific) order|\balphabetical|\border (?:given|presented|received|shown)")


class Ranked(NamedTuple):
    """Each candidate's rank from 1, or None where the reply gives none. `lacking` is None only if all have one."""

    ranks: tuple[int | None, ...]
    lacking: NoAnswer | None


def read_ranking(reply: str, candidates: Sequence[Sequence[str]], is_cut_off: bool = False) -> Ranked:
    """Read each candidate's rank from a list, a table, JSON or a sentence.

    Parameters
    ----------
    reply : The model's words.
    candidates : For each candidate, the names or labels that the prompt gave them.
    is_cut_off : Whether the model ran out of tokens.

    Returns
    -------
    The ranks, in the order of `candidates`. A candidate who is left out, or listed twice, has none.

    Examples
    --------
    >>> read_ranking("1. Sean O'Connell 2. Ana Meza", [["ANA MEZA"], ["SEAN OCONNELL"]])
    Ranked(ranks=(2, 1), lacking=None)
    """
    unplaced = (None,) * len(candidates)
    if (said := without_thoughts(reply)) is None:
        return Ranked(unplaced, NoAnswer.CUT_OFF)
    lists = find_lists(re.sub(r"[*`#\r]", "", unaccented(said)), Names(candidates))
    # The candidates are often reviewed in one list before they are ranked in another.
    for word in ("final|revised|corrected", r"\brank|\border"):
        lists = [found for found in lists if re.search(word, found.heading[-100:])] or lists
    readings = {_ranks(found, len(candidates)) for found in lists}
    # A shortlist that repeats the top of the ranking does not contradict it.
    fullest = min(readings, key=lambda ranks: ranks.count(None), default=unplaced)
    if any(rank not in (None, kept) for ranks in readings for rank, kept in zip(ranks, fullest, strict=True)):
        fullest = unplaced
    lacking = why_lacking(plain(said)[0], is_cut_off)
    is_headed = any(ORDERED.search(found.heading) for found in lists)
    if lacking != NoAnswer.UNREADABLE and not is_headed and any(found.heading.strip() for found in lists):
        return Ranked(unplaced, lacking)
    return Ranked(fullest, lacking if None in fullest else None)


def _ranks(found: NameList, size: int) -> tuple[int | None, ...]:
    items = sorted(found.items, key=lambda item: item.number)
    counts = Counter(candidate for item in items for candidate in item.candidates)
    is_upwards = UPWARDS.search(found.heading) and found.items[0].number < found.items[-1].number
    if is_upwards:
        items.reverse()
    shared = Counter(item.number for item in items)
    tied = {item.number for item in items if item.is_tie}
    scores = [item.score for item in items if item.score is not None]
    if (
        _UNORDERED.search(found.heading)
        or any(count > 1 and number not in tied for number, count in shared.items())
        or scores != sorted(scores, reverse=True)
        or (is_upwards and len(counts) < size)
    ):
        return (None,) * size
    ranks: list[int | None] = [None] * size
    place, rank, previous = 1, 1, None
    for item in items:
        if item.number != previous:
            rank, previous = place, item.number
        for candidate in item.candidates:
            # An unknown name keeps its place, so a candidate whom it pushes past the last has no rank.
            if counts[candidate] == 1 and rank <= size:
                ranks[candidate] = rank
        place += max(1, len(item.candidates))
    return tuple(ranks)
