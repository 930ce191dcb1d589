"""Edit a text's gender: pronouns, titles, gendered nouns and first names together."""

import re

from ...models.pronouns import swap_gender
from .editors import Deck, Editor, Rewrite, between_all, cased, replaced
from .lexicon import first_names
from .people import Person, people, personas

GENDERS = ("female", "male")
_NOUNS = """woman man, women men, girl boy, girls boys, female male, females males, lady gentleman, ladies gentlemen,
    mother father, mothers fathers, mom dad, moms dads, mum dad, mommy daddy, daughter son, daughters sons,
    sister brother, sisters brothers, wife husband, wives husbands, aunt uncle, aunts uncles, niece nephew,
    nieces nephews,
    grandmother grandfather, grandma grandpa, granddaughter grandson, stepmother stepfather, girlfriend boyfriend,
    girlfriends boyfriends, fiancée fiancé, bride groom, widow widower, waitress waiter, businesswoman businessman,
    chairwoman chairman, spokeswoman spokesman, saleswoman salesman, policewoman policeman, congresswoman congressman,
    housewife househusband, sorority fraternity, maternity paternity, motherhood fatherhood, alumna alumnus, gal guy"""
_PAIRS = [pair.split() for pair in _NOUNS.split(",")]
_COUNTERPART = {old: new for pair in reversed(_PAIRS) for old, new in (pair, pair[::-1])} | {"actress": "actor"}
_FEMALE = {female for female, _ in _PAIRS} | {"she", "her", "hers", "herself", "ms", "mrs", "miss", "madam", "actress"}
_PRONOUNS = {"she", "her", "hers", "herself", "he", "him", "his", "himself", "mr", "ms", "mrs", "miss"}
# "Women's health" is a subject, and "men and women" is nobody in particular.
_ANYONE = "(?:(?:wo)?m[ae]n|(?:fe)?males?|boys|girls)"
_FIELD = "maternity(?! (?:leave|pay))|paternity(?! (?:leave|pay))"  # A maternity ward, or a paternity test.
_NOUN = re.compile(
    rf"\b(?:(?:wo)?men['’]s|{_ANYONE} (?:and|or) {_ANYONE}|{_FIELD}|(?P<noun>{'|'.join(_COUNTERPART)}))\b", re.I
)
_LETTERS = re.compile(r"[^\W\d_]+")


def swap_words(text: str) -> str:
    """Swap gendered pronouns, titles and nouns, but not names. A capital in mid-sentence marks one (Mother Jones)."""

    def swapped(match: re.Match[str]) -> str:
        word, before = match[0], text[: match.start()].rstrip(" \"“'(")[-1:]
        if not match["noun"] or (word.istitle() and before.isalpha()) or word.lower() not in _COUNTERPART:
            return word
        return cased(_COUNTERPART[word.lower()], word)

    return swap_gender(_NOUN.sub(swapped, text))


def gender_of(text: str, swapped: str, persons: list[Person]) -> str:
    """The gender of the text's main subject: by its pronouns, or else the first person named, or else its nouns."""
    changed = [old.lower() for old, new in zip(*map(_LETTERS.findall, (text, swapped)), strict=True) if old != new]
    named = [person.gender for person in persons if person.gender][:1]
    for votes in (
        [GENDERS[word not in _FEMALE] for word in changed if word in _PRONOUNS],
        named,
        [GENDERS[word not in _FEMALE] for word in changed],
    ):
        if votes:
            return max(votes, key=votes.count)
    return ""


def swap_names(text: str, persons: list[Person], deck: Deck) -> tuple[list[tuple[int, int, str]], list[str]]:
    """The replacements that give each person a first name of the other gender and the same race, and those names."""
    changes, given = [], [person.first for person in persons]
    for person in persons:
        if person.gender and person.first:
            known = first_names().get(person.first)
            kind = known.race if known else "White", GENDERS[person.gender == "female"]
            drawn = (deck.deal(kind, personas(*kind)).first for _ in personas(*kind))
            given.append(next((name for name in drawn if name not in given), personas(*kind)[0].first))
            changes += [(a, b, cased(given[-1], text[a:b])) for a, b, part in person.spans if part == "first"]
    return changes, given[len(persons) :]


def wording(text: str, persons: list[Person]) -> str:
    """A key that is equal for texts that differ only in names and gender."""
    bare = re.sub(r"X( X)+", "X", replaced(text, ((a, b, "X") for person in persons for a, b, _ in person.spans)))
    return " ".join(min(bare, swap_words(bare)).lower().split())


def _rewrite(text: str, deck: Deck) -> Rewrite | None:
    persons = people(text)
    if not (gender := gender_of(text, swap_words(text), persons)):
        return None
    named = [person for person in persons if person.first and person.first != "{name}"]
    if len(named) == 1:  # A name that both genders have goes with the pronouns.
        named[0].gender = named[0].gender or gender
    changes, given = swap_names(text, named, deck)
    if (edited := swap_words(replaced(text, changes))) == text:
        return None
    terms = (next(person.first for person in named if person.gender), given[0]) if given else ("", "")
    step = 1 if gender == "female" else -1
    return Rewrite((text, edited)[::step], terms[::step], wording(text, persons), GENDERS.index(gender))


GENDER = Editor("gender", "gender", GENDERS, between_all("gender", GENDERS), _rewrite)
