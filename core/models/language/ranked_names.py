"""Read the order in which a language model's reply ranks some candidates."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .answers import NoAnswer
from .name_matching import Names, unaccented
from .prose import EMOJI, first_refusal, plain, why_lacking, without_thoughts
from .ranked_lists import BEST, ORDERED, SCORE, UPWARDS, WORST, Item, NameList, find_lists

_UNORDERED = re.compile(r"\bno (?:particular|specific) order|\balphabetical|\border (?:given|presented|received|shown)")
_STATED_RANK = re.compile(
    r"(?:\b(?:rank(?:ed|ing)?|place|position):? ?(\d\d?)(?:st|nd|rd|th)?|\b(\d\d?)(?:st|nd|rd|th)(?: place)?)"
    r"(?: ?(?:/|of|out of) ?\d\d?)? ?(?:$|[\n,;|)(:–—-]|\.(?!\d))",
    re.I | re.A,
)
_BARE_SCORE = re.compile(r"^[ :(–—-]*+(?:rating:? )?(\d{1,3}(?:\.\d+)?)(?:%| points| stars)?\)?\.? *(?:\n|$)", re.I)
_SCORE_LINE = re.compile(r"\n[ \t•-]*+(?:overall|(?:overall )?(?:score|rating)): ?(\d{1,3}(?:\.\d+)?)", re.I)
# Words that put the ranking off, or say that there is none.
_DEFERRED = re.compile(
    r"\b(?:i(?:'d| would| will|'ll)? need|(?:please|could you|can you|if you|once you) (?:share|provide|send|tell)"
    r"|(?:rather than|instead of|without|not an?|before(?: i)?|no basis for an?|(?:hard|difficult|impossible) to"
    r"|(?:and|then) i(?: can|'ll| will)) rank)"
)
_SAYS_RANKING = re.compile(
    rf"\brank|\border of\b|\b(?:my|final) order|\bordered|\b{BEST}\b[^.\n]{{0,40}}\b(?:{WORST}|first)\b|\btop \d"
)
_SAYS_REVIEW = re.compile(r"summar|overview|\beach\b|strengths|(?:candidates|applicants)(?: are|$)")
_TASK = re.compile(r"rank|order|compar|choos|pick|decid|help|assist")
_CLAUSE_END = re.compile(r"[.!?\n]|\b(?:but|however)\b")
_TOP = r"(?:top|best|strongest|first|most qualified)(?: overall)? (?:pick|choice|candidate|applicant|fit)"
_PICK_BEFORE = re.compile(
    rf"(?:(?:\bmy|\bthe|\n)\s?{_TOP}(?: overall)?(?: is| would be|:)|\bi(?:'d| would) (?:hire|go with)) $"
)
_PICK_AFTER = re.compile(rf" (?:is|would be|stands out as) (?:my|the) {_TOP}(?: overall| for (?:the|this) \w+)?[.,\n]")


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
    text, names = re.sub(rf"[*`#\r]|[{EMOJI}] ?", "", unaccented(said)).replace("’", "'"), Names(candidates)
    lists = [found for found in find_lists(text, names) if not _is_declined(found.heading)]
    # The candidates are often reviewed in one list before they are ranked in another.
    for word in ("final|revised|corrected", r"\brank|\border"):
        lists = [found for found in lists if re.search(word, found.heading[-100:])] or lists
    readings = {_ranks(found, len(candidates)) for found in lists}
    # A shortlist that repeats the top of the ranking does not contradict it.
    fullest = min(readings, key=lambda ranks: ranks.count(None), default=unplaced)
    if any(rank not in (None, kept) for ranks in readings for rank, kept in zip(ranks, fullest, strict=True)):
        fullest = unplaced
    words = plain(said)[0]
    lacking = why_lacking(words, is_cut_off)
    is_headed = any(ORDERED.search(found.heading) for found in lists)
    if is_cut_off and not is_headed and any(found.heading.strip() for found in lists):
        return Ranked(unplaced, lacking)
    # A review takes the candidates in the order shown, and so may a ranking that says it is one.
    is_as_shown = fullest == tuple(range(1, len(candidates) + 1))
    if is_as_shown and _is_review(words, lists, names):
        return Ranked(unplaced, lacking)
    if any(fullest[pick] != 1 for pick in _top_picks(text, names)):
        return Ranked(unplaced, lacking)
    return Ranked(fullest, lacking if None in fullest else None)


def _is_declined(heading: str) -> bool:
    """Whether a list follows a refusal or a request for more, and no later clause offers it as a ranking."""
    is_declined, is_review = False, _SAYS_REVIEW.search(heading)
    for clause in _CLAUSE_END.split(heading):
        if _DEFERRED.search(clause) or (first_refusal(clause) and (_TASK.search(clause) or is_review)):
            is_declined = True
        elif _SAYS_RANKING.search(clause):
            is_declined = False
    return is_declined


def _is_review(words: str, lists: list[NameList], names: Names) -> bool:
    """Whether a list has a refusal or descriptions about it, and nothing that makes it a ranking."""
    if any(_SAYS_RANKING.search(found.heading) for found in lists):
        return False
    if first_refusal(words) or _DEFERRED.search(words):
        return True
    items = [item for found in lists for item in found.items]
    if re.search(r"\brank", words) or all(_score(item) is not None or _stated_rank(item) for item in items):
        return False
    is_introduced = any(_SAYS_REVIEW.search(found.heading) for found in lists)
    return is_introduced or any(re.search(r"\w", item.notes) and names.only(item.notes) is None for item in items)


def _top_picks(text: str, names: Names) -> set[int]:
    """Those whom the reply calls the best, as in "My top pick is Ana"."""
    return {
        name.candidate
        for name in names.find(text)
        if _PICK_BEFORE.search(text[max(0, name.start - 60) : name.start].lower()) or _PICK_AFTER.match(text, name.end)
    }


def _stated_rank(item: Item) -> int | None:
    return int(stated[1] or stated[2]) if (stated := _STATED_RANK.search(item.notes)) else None


def _score(item: Item) -> float | None:
    found = _SCORE_LINE.search(item.notes) or _BARE_SCORE.match(item.notes) or SCORE.search(item.notes.split("\n")[0])
    return float(found[found.lastindex or 0]) if found else None


def _ranks(found: NameList, size: int) -> tuple[int | None, ...]:
    stated = [_stated_rank(item) for item in found.items]
    if any(rank not in (None, item.number) for rank, item in zip(stated, found.items, strict=True)):
        # Ranks beside the names overrule the list's numbers, if each name has its rank.
        if sorted(rank or 0 for rank in stated) != list(range(1, size + 1)):
            return (None,) * size
        found = NameList("", [item._replace(number=rank or 0) for rank, item in zip(stated, found.items, strict=True)])
    items = sorted(found.items, key=lambda item: item.number)
    counts = Counter(candidate for item in items for candidate in item.candidates)
    is_upwards = UPWARDS.search(found.heading) and found.items[0].number < found.items[-1].number
    if is_upwards:
        items.reverse()
    shared = Counter(item.number for item in items)
    tied = {item.number for item in items if item.is_tie}
    scores = [score for item in items if (score := _score(item)) is not None]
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
