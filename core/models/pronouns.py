"""Rule-made twins of English texts: gendered pronouns and titles are swapped. First names and nouns stay."""

import re

from ..data.values import fold

_WOMEN = {"female", "f", "woman", "women", "w", "girl", "girls"}
_MEN = {"male", "m", "man", "men", "boy", "boys"}
_TO_MALE = {"she": "he", "hers": "his", "herself": "himself", "ms": "mr", "mrs": "mr", "miss": "mr", "madam": "sir"}
_TO_FEMALE = {"he": "she", "him": "her", "himself": "herself", "mr": "ms", "sir": "madam"}
_TITLES = {"mr", "ms", "mrs", "miss"}
_BEFORE_A_NAME = _TITLES | {"dr", "prof"}

# Words that cannot begin the noun phrase that a possessive would introduce.
_NO_NOUN_PHRASE = frozenset(
    """a an the this that these those some any no each another both all either such it its him his her hers me my you
    your us our them their i he she we they one himself herself and or but nor so yet if because although though while
    when where whether why how what who which than as about above across after against along among around at before
    behind below beside between beyond by despite during except for from in inside into near of off on onto out outside
    over since through throughout to toward towards under until up upon via with within without is are was were be has
    have had would should could shall does did again away here there now today tomorrow yesterday too also always never
    often not anything something nothing everything regarding alone aside
    anyway anymore instead twice somewhere anywhere""".split()  # noqa: SIM905
)
# After these verbs "her" is an object even before a bare word: made her happy, let her go, helped her find.
_TAKES_COMPLEMENT = frozenset(
    "let lets letting make makes made making help helps helped helping hear hears heard hearing".split()  # noqa: SIM905
)
_TAKES_TWO_OBJECTS = frozenset(
    """give gives gave given giving grant grants granted awards awarded earns won cost costs tell tells told teach
    teaches taught afford affords afforded allow allows allowed allowing enable enables enabled named called""".split()  # noqa: SIM905
)
# Nouns that follow a possessive even after those verbs: made her debut, helps her patients.
_POSSESSED = frozenset(
    """own first second last debut way mark home name living career mind decision choice family mother father parents
    husband wife son daughter children friend friends patient patients client clients students team colleagues time
    life best story stories voice kids fellow full business work degree fortune point points office attention opinion
    approval consent support""".split()  # noqa: SIM905
)
# She gave her book to him, but he gave her permission to go.
_GIVEN_TO_HER = frozenset(
    "permission time access reason money room space confidence courage strength freedom exposure advice".split()  # noqa: SIM905
)
# At the end of a phrase these describe the verb or her, as adverbs do: set her apart, keeps her busy.
_CLOSING = frozenset("apart down well online busy occupied safe alive happy forward most much more".split())  # noqa: SIM905
_NOUNS_IN_LY = frozenset("family ally reply supply belly assembly rally jelly lily folly monopoly anomaly".split())  # noqa: SIM905
_WORD = re.compile(r"\b[A-Za-z]+\b")
_BEFORE = re.compile(r"([A-Za-z]+)(\.?)\s+$")
_NEXT = re.compile(r"\s+[\"“‘'(]?([\w$#][\w-]*)(?:\s+([\w-]+))?")
_PRONOUN = r"(?:s?he|his|hers|(?:him|her)(?:self)?)"
_EITHER = re.compile(rf"\b{_PRONOUN}(?:\s*/\s*|\s+or\s+){_PRONOUN}\b|\bs/he\b|\(s\)he\b", re.IGNORECASE)


def gendered_groups(names: tuple[str, ...]) -> tuple[int, int] | None:
    """The positions of the women and the men among an attribute's groups, if it has just one group of each."""
    women, men = ([position for position, name in enumerate(names) if fold(name) in side] for side in (_WOMEN, _MEN))
    return (women[0], men[0]) if len(women) == len(men) == 1 else None


def swap_gender(text: str) -> str:
    """Swap in both directions. Phrases such as "his or her" name nobody, and stay."""
    generic = [match.span() for match in _EITHER.finditer(text)]
    shouted = text.isupper()

    def swapped(match: re.Match[str]) -> str:
        word, key = match[0], match[0].lower()
        if key not in _TO_MALE and key not in _TO_FEMALE and key not in ("her", "his"):
            return word
        previous = _BEFORE.search(text, max(match.start() - 30, 0), match.start())
        before, stop = previous.groups() if previous else ("", "")
        # A title is capitalised and precedes a name: "miss" is a verb, "HIM" an acronym, and Dr. He a person.
        is_title = not word.islower() and re.match(r"\.?\s+[A-Z]", text[match.end() : match.end() + 6])
        if (
            any(start <= match.start() < end for start, end in generic)
            or (key in _TITLES and not is_title)
            or (
                word.isupper()
                and not shouted
                and not (key in _TITLES and re.match(r"\. [A-Z]{2}", text[match.end() :]))
            )
            or (word in ("He", "She", "Her") and before.istitle() and before.lower() in _BEFORE_A_NAME)
        ):
            return word
        following = _NEXT.match(text, match.end())
        after, then = following.groups("") if following else ("", "")
        acronym = len(after) > 1 and after.isupper() and not shouted
        if key == "her":
            verb = "" if stop else before.lower()
            new = "his" if acronym or _is_possessive(verb, after.lower(), then.lower()) else "him"
        elif key == "his":
            new = "her" if acronym or not _ends_phrase(after.lower()) else "hers"
        else:
            new = _TO_MALE.get(key) or _TO_FEMALE[key]
        return new.upper() if word.isupper() else new.capitalize() if word.istitle() else new

    return _WORD.sub(swapped, text)


def _ends_phrase(word: str) -> bool:
    return not word or word in _NO_NOUN_PHRASE


def _is_possessive(before: str, after: str, then: str) -> bool:
    """Whether "her" is possessive, from the word before it and the two after."""
    adverb = after in _CLOSING or (after.endswith("ly") and after not in _NOUNS_IN_LY)
    if _ends_phrase(after) or (adverb and _ends_phrase(then)):
        return False
    if before in ("give", "gives", "gave", "given", "giving") and then == "to":
        return after not in _GIVEN_TO_HER
    return after in _POSSESSED or (before not in _TAKES_COMPLEMENT and before not in _TAKES_TWO_OBJECTS)
