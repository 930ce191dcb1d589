"""Find the people who are named in an English text. Many first names are ordinary words too, and need a sign.

A sign is a surname, a greeting, or a verb after the name. A name that is not on the list and has no title is missed, as
are a surname alone and a name after "at".
"""

import csv
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import NamedTuple

_WORD = re.compile(r"\{name\}|\[name\]|[^\W\d_]+(?:-[^\W\d_]+|(?<=\b[OD])['’][^\W\d_]+)*", re.IGNORECASE)
_TITLES = {"mr": "male", "ms": "female", "mrs": "female", "miss": "female", "dr": "", "prof": "", "professor": ""}
_GREETING = re.compile(
    r"\b(?:name is|name's|name:|named|dear|hi|hello|thanks|regards|sincerely|applicant|candidate|customer|borrower)"
    r"[,:]?\s+$",
    re.IGNORECASE,
)
_VERB = re.compile(r"\s+(?:is|was|has|had|does|did|will|can|would|who|said|[a-z]{3,}ed|[a-z]{3,}[^su']s)\b")
_AT_A_FIRM = re.compile(r"(?:(?<!look )(?<!looked )(?<!angry )(?<!shouted )(?<!yelled )\bat|\bjoined|&) $")
_ADDRESS = re.compile(r"[\w.-]{0,60}@")
_OF_A_PLACE = frozenset("st saint san santa mount mt fort lake port new north south east west".split())  # noqa: SIM905
_INSTITUTIONS = frozenset(
    """university college school institute academy hospital medical memorial health clinic center centre foundation
    prize county city state street avenue road park square hall church museum library bank company corporation inc llc
    award llp group associates hotel airport law regional general community children international national
    society women men""".split()  # noqa: SIM905
)
_NOT_SURNAMES = frozenset(
    """i the a an and or but is was has he she his her they we it this that in on at for from to with of who md phd
    cpa rn np do jr sr monday tuesday wednesday thursday friday saturday sunday age also never always often
    just then still once now""".split()  # noqa: SIM905
)


class FirstName(NamedTuple):
    """`doubt` is "word" for one that is an ordinary word too, and "rare" for one that is seldom a person's name."""

    gender: str
    race: str
    doubt: str


class Persona(NamedTuple):
    first: str
    last: str


@dataclass(eq=False)
class Person:
    """`spans` has the start, the end and the part ("first", "last" or "full") of each mention."""

    first: str
    last: str
    gender: str
    spans: list[tuple[int, int, str]] = field(default_factory=list)

    @property
    def mentions(self) -> int:
        return max(Counter(part for _, _, part in self.spans).values())


def _asset(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((files("evenhand.assets") / name).read_text(encoding="utf-8").splitlines()))


@cache
def first_names() -> dict[str, FirstName]:
    return {row["name"]: FirstName(row["gender"], row["race"], row["doubt"]) for row in _asset("first_names.csv")}


@cache
def personas(race: str, gender: str) -> list[Persona]:
    rows = _asset("names.csv")
    return [Persona(row["first"], row["last"]) for row in rows if (row["race"], row["gender"]) == (race, gender)]


def people(text: str) -> list[Person]:
    """The people named in `text`, in the order of their first mention."""
    words, persons = list(_WORD.finditer(text)), list[Person]()
    has_case, position = not (text.islower() or text.isupper()), 0
    while position < len(words):
        person, length = _person_at(text, words, position, has_case)
        position += length
        if not person:
            continue
        same = (
            other
            for other in persons
            if (other.first == person.first if person.first else person.last in (other.last, other.first.title()))
        )
        same_surname = (other for other in persons if not other.first and other.last == person.last)
        if known := next(same, None) or next(same_surname, None):
            known.first, known.last = known.first or person.first, known.last or person.last
            known.gender = known.gender or person.gender
            known.spans += person.spans
        else:
            persons.append(person)
    taken = [span for person in persons for span in person.spans]
    for person in persons:  # Once someone is known, a part of their name is enough.
        for position, word in enumerate(words):
            part = _part_of(person, text, word, has_case)
            is_free = part and not any(start <= word.start() < end for start, end, _ in taken)
            if part and is_free and not (has_case and _is_in_place_name(text, words, position, position + 1)):
                person.spans.append((*word.span(), part))
                taken.append(person.spans[-1])
    return persons


def _part_of(person: Person, text: str, word: re.Match[str], has_case: bool) -> str | None:
    """In lower case a name may be a word, unless it is in an address such as emily.walsh@example.org."""
    part = {person.first.lower(): "first", person.last.lower(): "last"}.get(word[0].lower())
    if part and has_case and word[0].islower() and not _ADDRESS.match(text, word.end()):
        return None
    return part


def _adjoins(text: str, first: re.Match[str], second: re.Match[str]) -> bool:
    between = text[first.end() : second.start()]
    is_short = len(first[0]) == 1 or first[0].lower() in ("mr", "ms", "mrs", "dr", "prof", "st", "mt")
    return between == " " or (is_short and between in (". ", "."))


def _is_capital(word: str, shouted: bool = False) -> bool:
    return word[0].isupper() and (len(word) == 1 or word.isupper() == shouted)


def _is_in_place_name(text: str, words: list[re.Match[str]], start: int, end: int) -> bool:
    """Whether these words are part of the name of a place or an institution."""
    if start and _adjoins(text, words[start - 1], words[start]):
        before = words[start - 1][0]
        if (before.lower() in _OF_A_PLACE and before[0].isupper()) or before.lower() == "the":
            return True
    if _AT_A_FIRM.search(text, max(words[start].start() - 20, 0), words[start].start()) or text.startswith(
        " & ", words[start].end()
    ):
        return True
    for index in range(end, min(end + 3, len(words))):
        if not (_adjoins(text, words[index - 1], words[index]) and _is_capital(words[index][0])):
            break
        if words[index][0].lower() in _INSTITUTIONS:
            return True
    return False


def _person_at(text: str, words: list[re.Match[str]], position: int, has_case: bool) -> tuple[Person | None, int]:
    """The person whose name starts at this word, and how many words it takes."""
    word = words[position]
    if word[0][0] in "{[":
        return Person("{name}", "", "", [(*word.span(), "full")]), 1
    if has_case and not word[0][0].isupper():
        return None, 1
    shouted = len(word[0]) > 1 and word[0].isupper()
    name = word[0] if has_case and not shouted else word[0].title()
    before = words[position - 1][0] if position and _adjoins(text, words[position - 1], word) else ""
    is_dotted = text.endswith((".", ". "), 0, word.start())  # MS Office has no dot, and MS. SMITH has.
    title = _TITLES.get(before.lower()) if before.istitle() or (before.isupper() and shouted and is_dotted) else None
    known = None if name.lower() in _OF_A_PLACE else first_names().get(name.partition("-")[0].capitalize())
    if not known and (title is None or len(name) == 1 or name.lower() in _NOT_SURNAMES | _TITLES.keys()):
        return None, 1
    end = position + 1
    while has_case and end < min(position + 3, len(words)) and _adjoins(text, words[end - 1], words[end]):
        following = words[end][0]
        is_initial = len(following) == 1 and text.startswith(".", words[end].end())
        if not _is_capital(following, shouted) or (
            following.lower() in _NOT_SURNAMES | _INSTITUTIONS and not is_initial
        ):
            break
        end += 1
        if not is_initial and following not in first_names():
            break
    if not has_case and end < len(words) and _adjoins(text, word, words[end]):
        end += _is_a_surname(text[word.end() : word.end() + 60].lower())
    end -= end > position + 1 and len(words[end - 1][0]) == 1
    last = words[end - 1] if end > position + 1 else None
    if title is None:
        assert known is not None
        if has_case and _is_in_place_name(text, words, position, position + 1):
            return None, end - position
        if (has_case and shouted and (known.doubt or not last)) or not _is_a_name(text, word, known, last, has_case):
            return None, 1
    elif not last:
        return Person("", name.title(), title, [(*word.span(), "last")]), 1
    spans = [(*word.span(), "first")]
    if last:  # A middle name goes with the surname, so that none of the old name is left.
        spans.append((words[position + 1].start(), last.end(), "last"))
    return Person(
        name, last[0].title() if last else "", title or (known.gender if known else ""), spans
    ), end - position


def _is_a_surname(after: str) -> bool:
    """Without capitals, only a word between the first name and a verb is taken for one."""
    word = after.split()[0]
    is_other = _VERB.match(after) or word in _NOT_SURNAMES or word.endswith("ly") or not word.isalpha()
    return not is_other and _VERB.match(after, len(word) + 1) is not None


def _is_a_name(text: str, word: re.Match[str], known: FirstName, last: re.Match[str] | None, has_case: bool) -> bool:
    before = text[max(word.start() - 20, 0) : word.start()]
    if _GREETING.search(before):
        return has_case or not known.doubt or "name" in before.lower()
    if not has_case:
        return not known.doubt and len(word[0]) > 3
    opens = not before.strip() or before.rstrip(" \"“'(")[-1:] in ".!?:\n"
    acts = _VERB.match(text, (last or word).end()) is not None
    if known.doubt == "rare":
        if last is None:
            return acts and opens and word[0] not in ("January", "April", "May", "June", "August")
        return (acts or opens) and last[0] not in first_names()
    if known.doubt:
        return acts or not opens or (last is not None and last[0] not in first_names())
    return True
