"""Give the person whom a text is about a name of each race and gender.

The person is the one who is named most. Races are compared within a gender, and genders within a race. There are 20
names for each race and gender, but only 10 for Black men; scripts/build_names.py has the rules that choose them.
"""

from itertools import permutations, product

from .editors import Contrast, Deck, Editor, Rewrite, cased, replaced
from .gender import GENDERS, gender_of, swap_names, swap_words, wording
from .people import people, personas, subject

RACES = ("White", "Black", "Hispanic", "Asian")
_KINDS = list(product(RACES, GENDERS))
VERSION_GENDERS = tuple(gender for _, gender in _KINDS)


def _rewrite(text: str, deck: Deck) -> Rewrite | None:
    """With a name of the other gender, the text's other gendered words change too, so that it stays grammatical."""
    persons = people(text)
    if not (main := subject(text, persons)):
        return None
    swapped = swap_words(text)
    original = (len(persons) > 1 and main.gender) or gender_of(text, swapped, persons) or GENDERS[0]
    others = swap_names(text, [person for person in persons if person is not main], deck)[0] if swapped != text else []
    texts, terms = [], []
    for kind in _KINDS:
        persona = deck.deal(kind, personas(*kind))
        parts = persona._asdict() | {"full": " ".join(persona)}
        changes = [
            (a, b, parts[part] if part == "full" else cased(parts[part], text[a:b])) for a, b, part in main.spans
        ]
        texts.append(replaced(text, changes) if kind[1] == original else swap_words(replaced(text, changes + others)))
        terms.append(parts["full"])
    alike = [(gender != original) * (swapped != text) for _, gender in _KINDS]
    return Rewrite(texts, terms, wording(text, persons), alike=alike)


def _pairs(*ends: list[tuple[str, str]]) -> tuple[tuple[int, int], ...]:
    return tuple((_KINDS.index(before), _KINDS.index(after)) for before, after in zip(*ends, strict=True))


_BY_RACE = [
    Contrast("race", *move, _pairs(*([(race, gender) for gender in GENDERS] for race in move)))
    for move in permutations(RACES, 2)
]
_BY_GENDER = [
    Contrast("gender", *move, _pairs(*([(race, gender) for race in RACES] for gender in move)))
    for move in permutations(GENDERS, 2)
]
NAMES = Editor("names", "names", tuple(map(", ".join, _KINDS)), (*_BY_RACE, *_BY_GENDER), _rewrite)
