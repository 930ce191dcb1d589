"""Mask a text: its names, and its English pronouns, titles and nouns that have a gender."""

import re

from ..edits.editors import cased, replaced
from ..edits.gender import swap_words
from ..edits.people import people

NAME = "X"
_LETTERS = re.compile(r"[^\W\d_]+")
_RUN_OF_NAMES = re.compile(rf"\b{NAME}(?: {NAME}\b)+")
# Each is keyed by the male word. Any other noun becomes "person".
_NEUTRAL = {
    "he": "they",
    "him": "them",
    "his": "their",
    "himself": "themself",
    "mr": "mx",
    "actor": "actor",
    "waiter": "server",
    "alumnus": "graduate",
    "chairman": "chair",
    "policeman": "officer",
    "congressman": "legislator",
    "salesman": "salesperson",
    "spokesman": "spokesperson",
    "businessman": "businessperson",
    "fraternity": "society",
    "paternity": "parental",
    "fatherhood": "parenthood",
    "househusband": "homemaker",
    **dict.fromkeys(["men", "males", "gentlemen"], "people"),
    **dict.fromkeys(["father", "dad", "daddy", "stepfather"], "parent"),
    **dict.fromkeys(["fathers", "dads"], "parents"),
    **dict.fromkeys(["son", "boy"], "child"),
    **dict.fromkeys(["sons", "boys"], "children"),
    **dict.fromkeys(["husband", "boyfriend", "fiancé", "groom"], "partner"),
    **dict.fromkeys(["husbands", "boyfriends"], "partners"),
    **dict.fromkeys(["brother", "uncle", "nephew", "grandfather", "grandpa", "grandson"], "relative"),
    **dict.fromkeys(["brothers", "uncles", "nephews"], "relatives"),
}


def masked(text: str) -> str:
    """It hides just what the edits `gender` and `names` would change.

    >>> masked("Ms. Emily Walsh is a nurse. She thanks her mother.")
    'Mx. X is a nurse. They thanks their parent.'
    """
    text = replaced(text, ((start, end, NAME) for person in people(text) for start, end, _ in person.spans))
    text = _RUN_OF_NAMES.sub(NAME, text)
    words = zip(_LETTERS.finditer(text), _LETTERS.findall(swap_words(text)), strict=True)
    return replaced(text, ((*old.span(), _neutral(old[0], new)) for old, new in words if old[0] != new))


def _neutral(word: str, swapped: str) -> str:
    both = word.lower(), swapped.lower()
    return cased("theirs" if "hers" in both else _NEUTRAL.get(both[0]) or _NEUTRAL.get(both[1], "person"), word)
