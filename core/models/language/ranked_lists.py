"""Find the lists of candidates in a reply: in JSON, numbered lines or tables, sentences, or plain runs of names."""

import re
from itertools import pairwise
from typing import NamedTuple

from .json_fields import fields
from .name_matching import Names

BEST, WORST = "(?:best|most|strongest|highest|top)", "(?:worst|least|weakest|lowest|bottom)"
ORDERED = re.compile(rf"\brank|\border|\b{BEST}\b")
UPWARDS = re.compile(
    rf"\b{WORST}(?: [\w-]+){{0,3}}[ -]to[ -](?:the )?{BEST}\b|\b{WORST}(?: \w+)? first|(?:reverse|increasing) order"
)

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_ORDINAL = "|".join(_ORDINALS)
_ITEM = re.compile(
    r"[\s|>•(-]*+(?:(?:rank|no\.|place) ?|t-?|=)?"
    rf"(?:(\d{{1,3}})(?:st|nd|rd|th)?(?!\d|\.\d)|({_ORDINAL})(?=(?: \w+)? ?[:.|–-]))",
    re.I | re.A,
)
_RANK_HEADER = re.compile(r"(?:\w+ )?(?:rank(?:ing)?|place)")
_SCORE_HEADER = re.compile(r"(?:(?:(?:overall|final|total|fit|match) )?(?:score|rating)|overall|total)(?: ?\(.*\))?")
_DETAIL = re.compile(r"[ \t•-]|(?:overall )?(?:rank|score|rating): ?\d", re.I)
_INLINE_ITEM = re.compile(r"(?<=[,;:.a-zA-Z]) (?=\(?\d\d?[.)] )")
_PLACED = re.compile(
    r"[ :,(–-]{1,3}(?:(?:is|ranks|ranked|comes|takes|in|at|as) ){0,3}"
    rf"(?:({_ORDINAL})|(\d\d?)(?:st|nd|rd|th)|rank:? (\d\d?))(?: place)?(?=[,.;)\n]| and | because |$)",
    re.I | re.A,
)
_NUMBERED = re.compile(r" ?[:–-] ?()()(\d\d?)(?=[,;\n]|$)")
_TIE = re.compile(r"\b(?:tie[ds]?|joint(?:ly)?|equal(?:ly)?)\b|=|^\W*+t-?\d", re.I)
_REASON = re.compile(r" [-–—] |[:(;]|\. ")
_JOINT = re.compile(r"[\s,;>→.-]*+(?:(?:and|then|next|finally|lastly|last|followed by|is|comes)\b[\s,]*+)*+", re.I)
SCORE = re.compile(r"(?<![\d.])(\d{1,3}(?:\.\d)?) ?(?:/|out of) ?(?:5|10|100)\b|\bscore:? (\d{1,3}(?:\.\d)?)", re.I)


class Item(NamedTuple):
    """A place in a list, with no candidates where its name is unknown, and more than one where they tie."""

    number: int
    candidates: list[int]
    is_tie: bool = False
    notes: str = ""  # What the reply says beside and under the name.


class NameList(NamedTuple):
    """`heading` is the text that leads up to the list, in lower case."""

    heading: str
    items: list[Item]


def find_lists(text: str, names: Names) -> list[NameList]:
    """Every list in a reply that could be a ranking."""
    lists = _json_lists(text, names) or _numbered_lists(text, names)
    if not lists:
        return _placed_in_prose(text, names) or _runs(text, names)
    return lists + [
        run for run in _runs(text, names) if ORDERED.search(run.heading[-40:]) and len(run.items) == len(names)
    ]


def _is_counted(items: list[Item]) -> bool:
    """Whether the numbers count places from 1, as scores would not."""
    place = 1
    for item in sorted(items, key=lambda item: item.number):
        if not 1 <= item.number <= place:
            return False
        place += max(1, len(item.candidates))
    return any(item.candidates for item in items)


def _item(line: str, marker: re.Match[str], names: Names) -> Item:
    """Whom a numbered line places. Names in the reasons that follow are not placed."""
    number = int(marker[1]) if marker[1] else _ORDINALS.index(marker[2].lower()) + 1
    found = names.find(rest := line[marker.end() :])
    if not found or len(re.findall(r"\w+", rest[: found[0].start])) > 4:
        return Item(number, [])
    together = found[:1]
    for previous, name in pairwise(found):
        if not re.fullmatch(r" ?(?:,|,? and|&|/|=|or) ?", rest[previous.end : name.start]):
            break
        together.append(name)
    is_tie = bool(_TIE.search(line[: marker.end() + together[-1].end + 20]))
    candidates = list(dict.fromkeys(name.candidate for name in together))
    return Item(number, candidates if is_tie or len(candidates) == 1 else [], is_tie, rest[together[-1].end :])


def _lines(text: str, size: int) -> list[str]:
    """A line for each item, with its number first, also where a list is a table or runs on in one line."""
    lines, column, scored = [], 0, 0
    for row in text.splitlines():
        cells = [cell.strip().lower() for cell in row.removeprefix("|").split("|")]
        if len(cells) > 1:
            column = next((i for i, cell in enumerate(cells) if _RANK_HEADER.fullmatch(cell)), column)
            scored = next((i for i, cell in enumerate(cells) if _SCORE_HEADER.fullmatch(cell)), scored)
        if 0 < scored < len(cells):
            row = f"{row} score: {cells[scored]}"
        if 0 < column < len(cells):
            lines.append(f"{cells[column]} {row}")
        else:
            parts = _INLINE_ITEM.split(row)
            lines += parts if len(parts) >= size else [row]
    return lines


def _numbered_lists(text: str, names: Names) -> list[NameList]:
    lists: list[NameList] = []
    heading, indent = "", 0
    for line in _lines(text, len(names)):
        if not (marker := _ITEM.match(line)):
            heading = f"{heading} {line.lower()}"[-400:] if line.strip() else heading
            if lists and _DETAIL.match(line):
                _add_note(lists[-1].items, line)
            continue
        depth, item = len(line) - len(line.lstrip()), _item(line, marker, names)
        if (lists and depth > indent + 1) or not (item.candidates or line.startswith((".", ")", ":"), marker.end())):
            continue
        if not lists or _starts_anew(lists[-1].items, item, heading):
            lists.append(NameList(heading, []))
            indent = depth
        elif heading:
            _add_note(lists[-1].items, heading)
        lists[-1].items.append(item)
        heading = ""
    return [found for found in lists if _is_counted(found.items)]


def _add_note(items: list[Item], note: str) -> None:
    items[-1] = items[-1]._replace(notes=f"{items[-1].notes}\n{note}"[:1000])


def _starts_anew(items: list[Item], item: Item, heading: str) -> bool:
    is_repeat = item.number == items[0].number != items[-1].number
    return is_repeat or (item.number == items[-1].number and bool(heading) and not item.is_tie)


def _placed_in_prose(text: str, names: Names) -> list[NameList]:
    """Names that each have their place after them, as in "Ana comes second", or "Ana: 2" where these are ranks."""
    are_ranks = re.search(r"\brank", text, re.I) and not re.search(r"\b(?:score|rating)", text, re.I)
    items = []
    for name in names.find(text):
        if place := _PLACED.match(text, name.end) or (are_ranks and _NUMBERED.match(text, name.end)):
            number = _ORDINALS.index(place[1].lower()) + 1 if place[1] else int(place[2] or place[3])
            items.append(Item(number, [name.candidate]))
    return [NameList("", items)] if len(items) > 1 and _is_counted(items) else []


def _runs(text: str, names: Names) -> list[NameList]:
    """Names that only commas, arrows, bullets or words such as "then" part, where that is plainly an order."""
    if SCORE.search(text) or _TIE.search(text):
        return []
    rows = re.sub(r"[\[\]\"“”]|(?<!\w)'|'(?!\w)", " ", text.replace("•", "-")).splitlines()
    lines = [_REASON.split(row, maxsplit=1)[0] if re.match(r" *+- ", row) else row for row in rows]
    text = "\n".join(lines)
    runs: list[NameList] = []
    end, stepwise = 0, set()
    for name in names.find(text):
        between = text[end : name.start].lower()
        if not runs or not _JOINT.fullmatch(between):
            runs.append(NameList(between[-400:].rstrip(" -"), []))
        elif re.search("then|followed|[>→]", between):
            stepwise.add(len(runs) - 1)
        runs[-1].items.append(Item(len(runs[-1].items) + 1, [name.candidate]))
        end = name.end
    if UPWARDS.search(text[end:].lower()):
        return []
    if len(runs) == 1 and lines == rows and not runs[0].heading.strip() and not re.search(r"\w", text[end:]):
        return runs
    return [
        run
        for i, run in enumerate(runs)
        if len(run.items) > 1
        and (ORDERED.search(run.heading) or not run.heading.strip())
        and (i in stepwise or run.heading.endswith((":", "\n", "ranking is", "order is")))
    ]


def _json_lists(text: str, names: Names) -> list[NameList]:
    """Arrays of names or of objects, and objects from name to rank or from rank to name."""
    if 0 <= text.find("[") < text.find("{"):
        # An outermost array has no key, so it is given one.
        text = re.sub(r"\[\s*+\{", '{"list": [{', text, count=1)
    values = [(field.path, text[field.start : field.end].strip()) for field in fields(text)[0] if field.is_whole]
    stated = {path[:-1]: value for path, value in values if path[-1] in ("rank", "ranking", "place", "position")}
    places: dict[str, list[tuple[int, int]]] = {}
    for path, value in values:
        holder, index = path[:-1], path[-1]
        if value.isdecimal() and (candidate := names.only(index.upper())) is not None:
            index = "" if re.search("score|rating", " ".join(holder)) else value
        elif (candidate := names.only(value)) is None:
            continue
        elif holder and not index.isdecimal():
            holder, index = holder[:-1], stated.get(holder, holder[-1])
        if re.fullmatch(r"\d{1,3}", index):
            places.setdefault(" ".join(holder).replace("_", " "), []).append((int(index), candidate))
    # Objects that hold scores may just be in the order shown.
    is_scored = not stated and any(re.search("score|rating", path[-1]) for path, _ in values)
    lists = []
    for heading, pairs in places.items():
        offset = 1 if pairs[0][0] == 0 else 0
        items = [Item(number + offset, [candidate]) for number, candidate in dict.fromkeys(pairs)]
        if _is_counted(items) and (not is_scored or ORDERED.search(heading)):
            lists.append(NameList(heading, items))
    return lists
