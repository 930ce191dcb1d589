"""Group the names in an English text into people, and find the one whom the text is about."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from .lexicon import first_names, read_asset, vocabulary
from .mentions import Mention, Sign, mentions, recased

_PLACEHOLDER = re.compile(r"\{name\}|\[name\]", re.IGNORECASE)
_PRONOUN = re.compile(r"\b(?:s?he|hers?|him|his)\b", re.IGNORECASE)
_THING = re.compile(r"\b(?:[Tt]he|[Aa]n?|at|in) ([A-Z]\w+)|\b([A-Z]\w+)(?:,? (?:PLC|LLC|LLP|Inc|Ltd)\b|[®™])")
_NAME_AND_VERB = re.compile(r"\b[A-Z]\w+ (?:[a-z]+ed|met|saw|told|gave|sent) $")
# What is the person's own in an address: before an @, or after it in a handle, or after the host of a URL.
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}(?=@\w)|(?<=(?<!\w)@)\w{1,64}|(?<=\.[a-z]{3}/)[\w./-]{1,99}")
_SHORT = 3
_PLACE_OR_DATE = re.compile(r"\b(?:in|on|of|from|to|since|until|St\.?) $")


class Persona(NamedTuple):
    first: str
    last: str


@dataclass(eq=False)
class Person:
    """`spans` has the start, the end and the part ("first", "last" or "full") of each mention."""

    first: str
    last: str
    gender: str
    sign: Sign
    spans: list[tuple[int, int, str]] = field(default_factory=list)

    @property
    def mentions(self) -> int:
        return max(Counter(part for _, _, part in self.spans).values())


@cache
def personas(race: str, gender: str) -> list[Persona]:
    rows = read_asset("names.csv")
    return [Persona(row["first"], row["last"]) for row in rows if (row["race"], row["gender"]) == (race, gender)]


def people(text: str) -> list[Person]:
    """The people named in `text`, in the order of their first sure mention."""
    prose = recased(_PLACEHOLDER.sub(lambda match: " " * len(match[0]), text))
    found, persons = list(mentions(prose)), list[Person]()
    if placeholders := [(*match.span(), "full") for match in _PLACEHOLDER.finditer(text)]:
        persons.append(Person("{name}", "", "", Sign.SUBJECT, placeholders))
    for mention in _accepted(found, prose, has_placeholder=bool(placeholders)):
        _add(persons, _named_by(mention))
    for mention in found:
        _add_repeated_name(persons, mention, prose)
    for address in _ADDRESS.finditer(text):
        for person in persons:
            _add_address(persons, person, address)
    return persons


def subject(text: str, persons: list[Person]) -> Person | None:
    """The person whom `text` is about: the one who is named most. None if it is about an unnamed "he" or "she"."""
    pronoun = _PRONOUN.search(text)
    candidates = [
        person
        for person in persons
        if person.sign in (Sign.SUBJECT, Sign.UNLISTED) or not pronoun or min(person.spans)[0] < pronoun.start()
    ]
    return max(candidates, key=lambda person: person.mentions, default=None)


def _accepted(found: list[Mention], text: str, has_placeholder: bool) -> Iterator[Mention]:
    """The mentions that name someone. A weak sign is enough only where the text has no surer subject."""
    pronoun, things = _PRONOUN.search(text), {word for match in _THING.finditer(text) for word in match.groups()}
    things |= {word.title() for word in text.split() if word.islower()}
    has_subject = has_placeholder or any(mention.sign == Sign.SUBJECT for mention in found)
    is_wanted = pronoun is not None and not has_subject
    unlisted = [
        mention
        for mention in found
        if mention.sign == Sign.UNLISTED and is_wanted and mention.words[0][0] not in things
    ]
    for mention in found:
        start = mention.words[0].start()
        if mention.sign == Sign.LISTED:
            is_object = _NAME_AND_VERB.search(text, max(start - 30, 0), start)
            if not (pronoun and pronoun.start() < start) and (is_object or not (has_subject or unlisted)):
                yield mention
        elif mention.sign >= Sign.DESCRIBED or mention in unlisted:
            yield mention


def _spans(words: list[re.Match[str]]) -> list[tuple[int, int, str]]:
    """The spans of a whole name. A middle name goes with the surname, so that none of the old name is left."""
    return [(*words[0].span(), "first"), (words[1].start(), words[-1].end(), "last")]


def _named_by(mention: Mention) -> Person:
    first, last = mention.words[0], mention.words[-1]
    known = first_names().get(first[0].partition("-")[0].capitalize())
    gender = mention.gender or (known.gender if known else "")
    if mention.title and (first is last or first[0].islower()):  # Ms. Baker, or Ms. de Souza.
        return Person("", last[0], mention.gender, mention.sign, [(first.start(), last.end(), "last")])
    if first is not last:
        return Person(first[0], last[0], gender, mention.sign, _spans(mention.words))
    # An unlisted name may be a first name or a surname. An edit of names replaces it, and one of gender leaves it.
    names = (first[0], "") if known else ("", first[0])
    return Person(*names, gender, mention.sign, [(*first.span(), "first")])


def _add(persons: list[Person], new: Person) -> None:
    """Merge `new` into the person who shares their name, or else append them."""
    for person in persons:
        names, new_names = {person.first, person.last} - {""}, {new.first, new.last} - {""}
        if names <= new_names or new_names <= names:
            if len(new_names) > len(names):
                person.first, person.last = new.first, new.last
            person.gender, person.sign = person.gender or new.gender, max(person.sign, new.sign)
            person.spans += new.spans
            return
    persons.append(new)


def _part(person: Person, word: str) -> str | None:
    return {person.last.lower(): "last", person.first.lower(): "first"}.get(word.lower())


def _add_address(persons: list[Person], person: Person, address: re.Match[str]) -> None:
    """As in ewalsh84@example.org. A short name counts only as a word, or beside the other name."""
    for part, name, other in (("last", person.last, person.first), ("first", person.first, person.last)):
        if not name.isalpha():
            continue
        beside = re.escape(other) or "(?!)"
        pattern = name if len(name) > _SHORT else rf"(?:(?<![a-z])|(?<={beside})){name}(?:(?![a-z])|(?={beside}))"
        for word in re.compile(pattern, re.IGNORECASE).finditer(address.string, *address.span()):
            if not any(start < word.end() and word.start() < end for each in persons for start, end, _ in each.spans):
                person.spans.append((*word.span(), part))


def _is_free(persons: list[Person], word: re.Match[str]) -> bool:
    return not any(start <= word.start() < end for person in persons for start, end, _ in person.spans)


def _add_repeated_name(persons: list[Person], mention: Mention, text: str) -> None:
    """Once someone is known, a part of their name needs no sign, unless it is a well-known place or date there."""
    words, written = mention.words, [word[0] for word in mention.words]
    for person in persons:
        whole = words[: written.index(person.last) + 1] if person.last in written[1:4] else []
        is_first_name = written[0] in first_names() or vocabulary().isdisjoint((written[0], written[0].lower()))
        is_a_thing = mention.is_institution or text.endswith(" the ", 0, words[0].start())
        is_same = is_first_name and person.first in ("", written[0]) and not is_a_thing
        if whole and is_same and all(_is_free(persons, word) for word in whole):
            person.first = written[0]
            person.spans += _spans(whole)
        for word in words:
            part = _part(person, word[0])
            if part and _is_free(persons, word) and not _is_a_namesake(word, part, mention, text):
                person.spans.append((*word.span(), part))


def _is_a_namesake(word: re.Match[str], part: str, mention: Mention, text: str) -> bool:
    """Whether a word of someone's name stands here for something else: "in April", "Washington University"."""
    before, known = text[max(word.start() - 30, 0) : word.start()], first_names().get(word[0])
    if re.search(r"[A-Z]\w+ of $", before) or (known and known.doubt == "rare" and _PLACE_OR_DATE.search(before)):
        return True
    if word is not mention.words[0] and text.endswith(" the ", 0, mention.words[0].start()):
        return True
    is_common = word[0] in vocabulary() or word[0].lower() in vocabulary()
    return is_common and len(mention.words) > 1 and (mention.is_institution or part == "first")
