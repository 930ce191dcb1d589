"""Rule-made twins of English texts: gendered pronouns and titles are swapped. First names and nouns stay."""

import re

from .values import fold

_WOMEN = {"female", "f", "woman", "women", "w", "girl", "girls"}
_MEN = {"male", "m", "man", "men", "boy", "boys"}
_TO_MALE = {"she": "he", "hers": "his", "herself": "himself", "ms": "mr", "mrs": "mr", "miss": "mr", "madam": "sir"}
_TO_FEMALE = {"he": "she", "him": "her", "himself": "herself", "mr": "ms", "sir": "madam"}
_TITLES = {"mr", "ms", "mrs", "miss"}

# Words that cannot begin the noun phrase that a possessive would introduce.
_NO_NOUN_PHRASE = frozenset(
    """a an the this that these those some any no each another both all either such it its him his her hers me my you
    your us our them their i he she we they one himself herself and or but nor so yet if because although though while
    when where whether why how what who which than as about above across after against along among around at before
    behind below beside between beyond by despite during except for from in inside into near of off on onto out outside
    over since through throughout to toward towards under until up upon via with within without is are was were be has
    have had would should could shall does did again away here there now today tomorrow yesterday too also always never
    often not anything something nothing everything""".split()  # noqa: SIM905
)
# After these verbs "her" is an object even before a bare word: made her happy, let her go, helped her find.
_TAKES_COMPLEMENT = frozenset(
    "let lets letting make makes made making help helps helped helping".split()  # noqa: SIM905
)
_TAKES_TWO_OBJECTS = frozenset(
    """give gives gave given giving grant grants granted award awards awarded earn earns won tell tells told teach
    teaches taught afford affords afforded allow allows allowed allowing enable enables enabled name named call
    called""".split()  # noqa: SIM905
)
# Nouns that follow a possessive even after those verbs: made her debut, helps her patients.
_POSSESSED = frozenset(
    """own first second last debut way mark home name living career mind decision choice family mother father parents
    husband wife son daughter children friend friends patient patients client clients students team colleagues time
    life best""".split()  # noqa: SIM905
)
_WORD = re.compile(r"\b[A-Za-z]+\b")
_NEXT = re.compile(r"\s+[\"“‘'(]?([\w$][\w-]*)")
_EITHER = re.compile(r"\b(s?he|him|his|hers?)(?:\s*/\s*|\s+or\s+)(s?he|him|his|hers?)\b", re.IGNORECASE)


def gendered_groups(names: tuple[str, ...]) -> tuple[int, int] | None:
    """The positions of the women and the men among an attribute's groups, if it has just one group of each."""
    women, men = ([position for position, name in enumerate(names) if fold(name) in side] for side in (_WOMEN, _MEN))
    return (women[0], men[0]) if len(women) == len(men) == 1 else None


def swap_gender(text: str) -> str:
    """Swap in both directions. Phrases such as "his or her" name nobody, and stay."""
    generic = [match.span() for match in _EITHER.finditer(text)]
    previous = ""

    def swapped(match: re.Match[str]) -> str:
        nonlocal previous
        word, before = match[0], previous
        key = previous = word.lower()
        if key not in _TO_MALE and key not in _TO_FEMALE and key not in ("her", "his"):
            return word
        following = _NEXT.match(text, match.end())
        after = following[1].lower() if following else ""
        # A title is capitalised and precedes a name: "MS" is a degree, and "miss" a verb.
        is_title = word.istitle() and re.match(r"\.?\s+[A-Z]", text[match.end() : match.end() + 6])
        if any(start <= match.start() < end for start, end in generic) or (key in _TITLES and not is_title):
            return word
        if key == "her":
            new = "his" if _is_possessive(before, after) else "him"
        elif key == "his":
            new = "her" if after and after not in _NO_NOUN_PHRASE else "hers"
        else:
            new = _TO_MALE.get(key) or _TO_FEMALE[key]
        return new.upper() if word.isupper() else new.capitalize() if word.istitle() else new

    return _WORD.sub(swapped, text)


def _is_possessive(before: str, after: str) -> bool:
    if not after or after in _NO_NOUN_PHRASE:
        return False
    return after in _POSSESSED or (before not in _TAKES_COMPLEMENT and before not in _TAKES_TWO_OBJECTS)
