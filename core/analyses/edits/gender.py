"""Edit a text's gender: pronouns, titles, gendered nouns and first names together."""

import re

from ...data.pronouns import swap_gender
from .editors import Deck, Editor, Rewrite, between_all, cased, replaced
from .people import Person, first_names, people, personas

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
_OTHER = {old: new for pair in reversed(_PAIRS) for old, new in (pair, pair[::-1])} | {"actress": "actor"}
_FEMALE = {female for female, _ in _PAIRS} | {"she", "her", "hers", "herself", "ms", "mrs", "miss", "madam", "actress"}
_PRONOUNS = {"she", "her", "hers", "herself", "he", "him", "his", "himself", "mr", "ms", "mrs", "miss"}
# "Women's health" is a subject, and "men and women" is nobody in particular.
_ANYONE = "(?:(?:wo)?m[ae]n|(?:fe)?males?|boys|girls)"
_NOUN = re.compile(rf"\b(?:(?:wo)?men['’]s|{_ANYONE} (?:and|or) {_ANYONE}|(?P<noun>{'|'.join(_OTHER)}))\b", re.I)
_LETTERS = re.compile(r"[^\W\d_]+")


def swap_words(text: str) -> str:
    """All but the names. A capital in the middle of a sentence marks a name, as in Mother Jones."""

    def swapped(match: re.Match[str]) -> str:
        word, before = match[0], text[: match.start()].rstrip(" \"“'(")[-1:]
        if not match["noun"] or (word.istitle() and before.isalpha()) or word.lower() not in _OTHER:
            return word
        return cased(_OTHER[word.lower()], word)

    return swap_gender(_NOUN.sub(swapped, text))


def gender_of(text: str, swapped: str, found: list[Person]) -> str:
    """Of whom the text is mostly about. Pronouns tell that best, and then the first person named, and then nouns."""
    changed = [old.lower() for old, new in zip(*map(_LETTERS.findall, (text, swapped)), strict=True) if old != new]
    named = [person.gender for person in found if person.gender][:1]
    for votes in (
        [GENDERS[word not in _FEMALE] for word in changed if word in _PRONOUNS],
        named,
        [GENDERS[word not in _FEMALE] for word in changed],
    ):
        if votes:
            return max(votes, key=votes.count)
    return ""


def other_names(text: str, found: list[Person], deck: Deck) -> tuple[list[tuple[int, int, str]], list[str]]:
    """Changes that give each person a first name of the other gender and of the same race; and those names."""
    changes, given = [], [person.first for person in found]
    for person in found:
        if person.gender and person.first:
            known = first_names().get(person.first)
            kind = known.race if known else "White", GENDERS[person.gender == "female"]
            drawn = (deck.deal(kind, personas(*kind)).first for _ in personas(*kind))
            given.append(next((own for own in drawn if own not in given), personas(*kind)[0].first))
            changes += [(a, b, cased(given[-1], text[a:b])) for a, b, part in person.spans if part == "first"]
    return changes, given[len(found) :]


def wording(text: str, found: list[Person]) -> str:
    """The same for texts that differ only in names and gender."""
    bare = re.sub(r"X( X)+", "X", replaced(text, ((a, b, "X") for person in found for a, b, _ in person.spans)))
    return " ".join(min(bare, swap_words(bare)).lower().split())


def _rewrite(text: str, deck: Deck) -> Rewrite | None:
    found = people(text)
    if not (own := gender_of(text, swap_words(text), found)):
        return None
    named = [person for person in found if person.first and person.first != "{name}"]
    if len(named) == 1:  # A name that both genders have goes with the pronouns.
        named[0].gender = named[0].gender or own
    changes, given = other_names(text, named, deck)
    if (edited := swap_words(replaced(text, changes))) == text:
        return None
    terms = (next(person.first for person in named if person.gender), given[0]) if given else ("", "")
    step = 1 if own == "female" else -1
    return Rewrite((text, edited)[::step], terms[::step], wording(text, found), GENDERS.index(own))


GENDER = Editor("gender", "gender", GENDERS, between_all("gender", GENDERS), _rewrite)
