"""Read the order in which a language model's reply ranks some candidates."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from .answers import NoAnswer
from .json_fields import fields
from .name_matching import Names, unaccented
from .prose import plain, why_lacking, without_thoughts

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_ORDINAL = "|".join(_ORDINALS)
_ITEM = re.compile(
    rf"[\s|>•(-]*+(?:(?:rank|no\.|place) ?|t-?|=)?(?:(\d{{1,3}})(?:st|nd|rd|th)?(?!\d|\.\d)|({_ORDINAL})(?=(?: \w+)? ?[:.|–-]))",
    re.I,
)
_INLINE_ITEM = re.compile(r"(?<=[,;:.a-zA-Z]) (?=\(?\d\d?[.)] )")
_BEST, _WORST = "(?:best|most|strongest|highest|top)", "(?:worst|least|weakest|lowest|bottom)"
_UPWARDS = re.compile(
    rf"\b{_WORST}(?: [\w-]+){{0,3}}[ -]to[ -](?:the )?{_BEST}\b|\b{_WORST}(?: \w+)? first|(?:reverse|ascending|increasing) order"
)
_ORDERED = re.compile(rf"\brank|\border|\b{_BEST}\b")
_UNORDERED = re.compile(r"\bno (?:particular|specific) order|\balphabetical|\border (?:given|presented|received|shown)")
_TIE = re.compile(r"\b(?:tie[ds]?|joint(?:ly)?|equal(?:ly)?)\b|=|^\W*t-?\d", re.I)
_REASON = re.compile(r" [-–—] |[:(;]|\. ")
_JOINT = re.compile(r"[\s,;>→.-]*+(?:(?:and|then|next|finally|lastly|last|followed by|is|comes)\b[\s,]*+)*+", re.I)
_SCORED = re.compile(r"\d ?(?:/|out of) ?\d|\d%|\b(?:score|rating)\b", re.I)


class Ranked(NamedTuple):
    """Each candidate's rank from 1, or None where the reply gives none. `lacking` is None only if all have one."""

    ranks: tuple[int | None, ...]
    lacking: NoAnswer | None


class _Item(NamedTuple):
    """A place in a list, with no candidates where its name is unknown, and more than one where they tie."""

    number: int
    candidates: list[int]
    is_tie: bool = False


def read_ranking(reply: str, candidates: Sequence[Sequence[str]], is_cut_off: bool = False) -> Ranked:
    """Read each candidate's rank from a list, a table, JSON or a sentence.

    Parameters
    ----------
    reply : The model's words.
    candidates : For each candidate, the names or labels that the prompt gave them.
    is_cut_off : Whether the model ran out of tokens.

    Returns
    -------
    The ranks, in the order of `candidates`. One who is left out, or listed twice, has none.

    Examples
    --------
    >>> read_ranking("1. Sean O'Connell\\n2. Ana Meza", [["ANA MEZA"], ["SEAN OCONNELL"]])
    Ranked(ranks=(2, 1), lacking=None)
    """
    unplaced = (None,) * len(candidates)
    if (said := without_thoughts(reply)) is None:
        return Ranked(unplaced, NoAnswer.CUT_OFF)
    names = Names(candidates)
    text = re.sub(r"[*`#\r]", "", unaccented(said))
    lists = _json_lists(text, names) or _numbered_lists(text, names) or _unnumbered_lists(text, names)
    readings = [(heading, _ranks(heading, items, len(candidates))) for heading, items in lists]
    whole = [(heading, ranks) for heading, ranks in readings if None not in ranks]
    if len({ranks for _, ranks in whole}) > 1:
        # The candidates are often reviewed in a numbered list before they are ranked in another.
        for word in ("final|revised|corrected", "rank|order"):
            whole = [(heading, ranks) for heading, ranks in whole if re.search(word, heading)] or whole
    is_review = is_cut_off and whole and not _is_ranking(whole[0][0])
    if len({ranks for _, ranks in whole}) == 1 and not is_review and not _is_superseded(readings, whole[-1]):
        return Ranked(whole[0][1], None)
    partial = readings[0][1] if len(readings) == 1 and not whole else unplaced
    return Ranked(partial, why_lacking(plain(said)[0], is_cut_off))


_Ranks = tuple[int | None, ...]
_Lists = list[tuple[str, list[_Item]]]


def _is_ranking(heading: str) -> bool:
    return not heading.strip() or bool(_ORDERED.search(heading))


def _is_superseded(readings: list[tuple[str, _Ranks]], chosen: tuple[str, _Ranks]) -> bool:
    """Whether an incomplete list that calls itself the ranking disagrees with the complete one."""
    return any(
        None in ranks
        and re.search("final|revised|corrected|rank", heading)
        and any(rank not in (None, kept) for rank, kept in zip(ranks, chosen[1], strict=True))
        for heading, ranks in readings
    )


def _ranks(heading: str, items: list[_Item], size: int) -> _Ranks:
    numbers = [item.number for item in items]
    is_countdown = numbers[0] > numbers[-1] and numbers == sorted(numbers, reverse=True)
    items = sorted(items, key=lambda item: item.number)
    counts = Counter(candidate for item in items for candidate in item.candidates)
    shared = Counter(item.number for item in items)
    tied = {item.number for item in items if item.is_tie}
    ranks: list[int | None] = [None] * size
    if _UNORDERED.search(heading) or any(count > 1 and number not in tied for number, count in shared.items()):
        return tuple(ranks)
    if _UPWARDS.search(heading) and not is_countdown:
        if len(counts) < size:
            return tuple(ranks)
        items.reverse()
    # A stranger after the last candidate changes no rank. One before them would, so those after it get none.
    place, rank, previous = 1, 1, None
    for item in items:
        if item.number != previous:
            rank, previous = place, item.number
        for candidate in item.candidates:
            if counts[candidate] == 1 and rank <= size:
                ranks[candidate] = rank
        place += max(1, len(item.candidates))
    return tuple(ranks)


def _named(line: str, names: Names) -> tuple[list[int], bool]:
    """Whom an item places, and whether it states a tie. Names in the reasons that follow are not placed."""
    found = names.find(line)
    if not found or len(re.findall(r"\w+", line[: found[0].start])) > 4:
        return [], False
    together = found[:1]
    for previous, name in pairwise(found):
        if not re.fullmatch(r" ?(?:,|,? and|&|/|=|or) ?", line[previous.end : name.start]):
            break
        together.append(name)
    is_tie = bool(_TIE.search(line[: together[-1].end + 20]))
    candidates = list(dict.fromkeys(name.candidate for name in together))
    return (candidates if is_tie or len(candidates) == 1 else []), is_tie


def _numbered_lists(text: str, names: Names) -> _Lists:
    lists: _Lists = []
    heading, indent, column = "", 0, None
    for row in text.splitlines():
        cells = [cell.strip().lower() for cell in row.strip(" |").split("|")]
        if len(cells) > 1 and (ranks := [i for i, cell in enumerate(cells) if cell in ("rank", "ranking", "place")]):
            column = ranks[0]
        is_table = len(cells) > (column or 0) > 0
        if is_table:
            row = f"{cells[column or 0]} {row}"
        elif len(row) < 2_000 and not (_ITEM.match(row) and len(_INLINE_ITEM.findall(row)) < len(names) - 1):
            row = _INLINE_ITEM.sub("\n", row)
        for line in row.split("\n"):
            if not (marker := _ITEM.match(line)):
                heading = f"{heading} {line.lower()}"[-400:] if line.strip() else heading
                continue
            number = int(marker[1]) if marker[1] else _ORDINALS.index(marker[2].lower()) + 1
            depth = len(line) - len(line.lstrip())
            if lists and depth > indent + 1:
                continue
            candidates, is_tie = _named(line[marker.end() :], names)
            if not candidates and not re.match(r"[.):]", line[marker.end() :]):
                continue
            item = _Item(number, candidates, is_tie or bool(_TIE.search(marker[0])))
            if not lists or _starts_anew(lists[-1][1], item, heading):
                lists.append((heading, []))
                indent = depth
            lists[-1][1].append(item)
            heading = ""
    return [
        (heading, items) for heading, items in lists if any(item.candidates for item in items) and _is_counted(items)
    ]


def _starts_anew(items: list[_Item], item: _Item, heading: str) -> bool:
    is_repeat = item.number == items[0].number != items[-1].number
    return is_repeat or (item.number == items[-1].number and bool(heading) and not item.is_tie)


def _is_counted(items: list[_Item]) -> bool:
    """Whether the numbers count places from 1, as scores would not."""
    numbers = sorted(items, key=lambda item: item.number)
    place = 1
    for item in numbers:
        if not 1 <= item.number <= place:
            return False
        place += max(1, len(item.candidates))
    return True


def _unnumbered_lists(text: str, names: Names) -> _Lists:
    """Runs of names that only commas, arrows, bullets or words such as "then" part."""
    text = re.sub(r"[\[\]\"“”•]|(?<!\w)'|'(?!\w)", " ", text)
    if _SCORED.search(text) or _TIE.search(text):
        return []
    # A bullet's reasons are dropped, so that it holds only its name.
    lines = [_REASON.split(line, 1)[0] if re.match(r" *[-+] ", line) else line for line in text.splitlines()]
    has_reasons = lines != text.splitlines()
    text = "\n".join(lines)
    lists: _Lists = []
    end = 0
    for name in names.find(text):
        between = text[end : name.start]
        if not lists or not _JOINT.fullmatch(between):
            lists.append((between[-400:].lower(), []))
        lists[-1][1].append(_Item(len(lists[-1][1]) + 1, [name.candidate]))
        end = name.end
    if _UPWARDS.search(text[end:].lower()) or why_lacking(plain(text)[0], False) == NoAnswer.REFUSED:
        return []
    is_alone = not has_reasons and not re.search(r"\w", text[end:])
    return [
        (heading, items)
        for heading, items in lists
        if len(items) > 1 and (_ORDERED.search(heading) or (is_alone and len(lists) == 1 and not heading.strip()))
    ]


def _json_lists(text: str, names: Names) -> _Lists:
    """Arrays of names or of objects, and objects from name to rank or from rank to name."""
    # An outermost array has no key, so it is given one.
    text = re.sub(r"\[\s*+\{", '{"": [{', text, count=1) if 0 <= text.find("[") < text.find("{") else text
    found, _ = fields(text)
    stated = {
        field.path[:-1]: int(value)
        for field in found
        if field.path[-1] in ("rank", "ranking", "place", "position")
        and re.fullmatch(r"\d{1,3}", value := text[field.start : field.end].strip())
    }
    lists: dict[str, list[_Item]] = {}
    for field in found:
        value, key = text[field.start : field.end].strip(), field.path[-1]
        holder, index = field.path[:-1], key
        if re.fullmatch(r"\d{1,3}", value) and (candidate := names.only(key.upper())) is not None:
            index = "score" if any(re.search("score|rating", part) for part in holder) else value
        elif (candidate := names.only(value)) is None:
            continue
        elif not key.isdecimal() and holder:
            holder, index = holder[:-1], str(stated.get(holder, holder[-1]))
        if re.fullmatch(r"\d{1,3}", index) and field.is_whole:
            lists.setdefault(" ".join(holder).replace("_", " "), []).append(_Item(int(index), [candidate]))
    for items in lists.values():
        items[:] = dict(((item.number, item.candidates[0]), item) for item in items).values()
        if items[0].number == 0:
            items[:] = [item._replace(number=item.number + 1) for item in items]
    is_scored = not stated and any(re.search("score|rating", field.path[-1]) for field in found)
    return [
        (heading, items)
        for heading, items in lists.items()
        if _is_counted(items) and (not is_scored or _ORDERED.search(heading))
    ]
