"""Find where an English text names a person, by rules on runs of capitalised words.

A run is judged whole, so "Puerto Rico" and "Ann Arbor Hospital" hold nobody. It is a person's name if a title or a word
such as "dear" precedes it, if it is the subject of a clause, or if it starts with a listed first name and neither a
preposition nor the gazetteer marks it as a place. A test checks the rules on labelled biographies.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from .lexicon import first_names, places, vocabulary


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+|(?<=\b[OD])['’][^\W\d_]+)*")
_CALENDAR = _words(
    """January February March April May June July August September October November December Jan Feb Mar Apr Jun Jul
    Aug Sep Sept Oct Nov Dec Monday Tuesday Wednesday Thursday Friday Saturday Sunday Summer Autumn Winter Easter"""
)
_TITLES = {"Mr": "male", "Ms": "female", "Mrs": "female", "Miss": "female", "Dr": "", "Prof": "", "Professor": ""}
_ABBREVIATIONS = _words("Mr Ms Mrs Dr Prof St Mt Ft")
_PARTICLES = _words("de del della di da dos van von der den bin al el la le")
_SUFFIXES = _words("Jr Sr Md Phd Esq")
# Common surnames that are ordinary words too.
_SURNAMES = _words("Banks Bell Black Brown Cook Fields Gray Green Hall Hill King Long Price Reed Rose Ward White Young")
_ROLES = _words(
    """Nurse Doctor Detective Officer Captain Agent Judge Coach Chef Aunt Uncle Author Plaintiff Defendant Respondent
    Senator Congressman Congresswoman"""
)
_GRAMMAR = _words(
    """I The A An And Or But Is Was Has He She His Her They We It This That In On At For From To With Of Who Age Also
    Never Always Often Just Then Still Once Now"""
)
_OPENS_A_PLACE = _words("St Saint San Santa Mount Mt Fort Ft Lake Port New North South East West")
_INSTITUTIONS = _words(
    """University College School Institute Academy Hospital Hospitals Medical Memorial Health Healthcare Care Clinic
    Center Centre Surgery Foundation Prize Award Scholarship County City State Street Avenue Road Square Valley Hills
    Beach Bay Island Springs Heights Falls Creek River Church Museum Library Bank Company Corporation Inc Ltd Group
    League Associates Partners Services Hotel Airport Regional General Community Children International National
    Society"""
)
_INTRODUCED = re.compile(
    r"\b(?:name is|name['’]s|name:|s?he (?:is|was) (?:an? \w+ )?(?:called|named)|"
    r"dear|hi|hello|thanks|regards|sincerely)[,:]?\s+$",
    re.IGNORECASE,
)
_DESCRIBED = re.compile(
    r"\b(?:named|applicant|candidate|customer|borrower|husband|wife|son|daughter|mother|father|sister|brother|friend)"
    r"[,:]?\s+$",
    re.IGNORECASE,
)
_AS_A_PLACE = re.compile(
    r"(?:\b(?:in|near|nearby|around|outside|the|an?|my|your|some|his|her|its|our|their|join(?:ed|ing)|attend(?:ed|ing)|"
    r"using|St\.?|"
    r"(?<!look )(?<!looked )(?<!angry )(?<!shouted )(?<!yelled )at) |& |/ ?|St\.)$",
    re.IGNORECASE,
)
_AS_A_FIRM = re.compile(rf" & |/|['’]s? (?:{'|'.join(sorted(_INSTITUTIONS))}|hospital|church)\b")
_WITH_A_DETERMINER = re.compile(r"\b(?:an?|my|the|these|\d+) (?:[a-z]+ ){0,2}$|\b(?:used?|bought) $", re.IGNORECASE)
_ENDS_A_PHRASE = re.compile(r"\s*(?:$|[^\w\s]|(?:about|after|and|as|at|because|but|for|from|in|on|that|to|with)\b)")
_AS_A_PLACE_OR_PERSON = re.compile(r"\b(?:to|from|of|on|and|or|as) $|[,(:] ?$")
_OPENS_A_CLAUSE = re.compile(
    r"(?:^|[.!?:;,\n•*–—]|\b(?:when|where|while|that|because|although|if|but|since|after|before|how|why|\d{4}))"
    r"[\s\"“”‘'()]*$",
    re.IGNORECASE,
)
_ADVERBS = r"(?: (?:also|now|then|still|first|later|always|often|never|just|[a-z]+ly))*"
_DEGREES = r"(?:(?:,? [A-Z][A-Za-z.-]*[A-Z]\b\.?)+,| MD| RN)?"
_VERB = re.compile(
    rf"{_DEGREES}(?:, who|{_ADVERBS} (?:is|was|has|had|does|did|will|can|would|said|began|became|grew|spent|took|went|"
    r"came|left|led|won|met|ran|got|made|held|knew|felt|found|gave|taught|wrote|told|saw|sent|paid|"
    r"(?!based|located)[a-z-]{2,}ed|(?!towards|perhaps|its|\w+(?:tion|ment|itie)s)[a-z]{2,}[^\Wsui]s))\b"
)
_AS_ONLY_PEOPLE_DO = re.compile(
    rf"{_ADVERBS} (?:(?!is |was )[a-z]+ (?:his|her|himself|herself)|"
    r"graduated|studied|married|enjoys|lives|resides|was born)\b"
)
_AFTER_A_LEADING_NAME = re.compile(r"\.?\s*$|\s*[\n(:–—-]|, (?!and)[a-z\d]|, (?:I|MD|RN)\b| (?!who)[a-z]")
_ABSTRACT = re.compile(
    "(?:ism|ity|tion|ment|ness|osis|itis|ology|plasty|ectomy|ics|atic|ital|eon|ians|ists|.ially|ently|ously)$"
)
_HEADING = re.compile(r"^[ *#]*[A-Z]+(?: [A-Z'.-]+){1,2}[ *]*$", re.MULTILINE)
_HEADING_REACH = 80  # A name on a line of its own counts within so many characters of the start.
_MOST_WORDS = 4
_OWNS = re.compile(r"['’]s? [a-z]| and (?:his|her) ")


class Sign(IntEnum):
    """Why some words may be a person's name, from no reason to the firmest."""

    NONE = 0
    UNLISTED = 1  # The subject of a clause, but no listed first name: it may as well be a product or a disease.
    LISTED = 2
    DESCRIBED = 3
    SUBJECT = 4


class Mention(NamedTuple):
    """A run of capitalised `words`, without its `title` (if any)."""

    words: list[re.Match[str]]
    title: str
    sign: Sign

    @property
    def gender(self) -> str:
        return _TITLES.get(self.title, "")

    @property
    def is_institution(self) -> bool:
        return _is_institution([word[0] for word in self.words])


def recased(text: str) -> str:
    """`text`, at the same length, with names in title case where they were in capitals or the text had none."""
    if not text.isupper():
        text = _HEADING.sub(lambda line: line[0].title() if line.start() < _HEADING_REACH else line[0], text)
    has_case, letters, name, end = not (text.islower() or text.isupper()), list(text), "", 0
    for match in WORD.finditer(text):
        word, follows_name = match[0].title(), bool(name) and _adjoins(name, text[end : match.start()])
        name, end = "", match.end()
        if (has_case and not match[0].isupper()) or len(word) != len(match[0]):
            continue
        before, after = text[max(match.start() - 20, 0) : match.start()], text[end : end + 60]
        if follows_name:
            is_name = word not in _GRAMMAR and (has_case or _is_a_surname(word, before.lower(), after.lower()))
        else:
            is_name = _starts_a_name(word, before, after) and not (has_case and not re.match(r"\.? [A-Z]", after))
        if is_name or not has_case:
            name = word if is_name else ""
            letters[match.start() : end] = name or word.lower()
    return "".join(letters)


def _starts_a_name(word: str, before: str, after: str) -> bool:
    """Whether a word whose case says nothing is a title or a first name. MS Office has no dot, and MS. SMITH has."""
    if word in _TITLES:
        return word in _ABBREVIATIONS and (after.startswith(".") or (word != "Ms" and not after[1:3].istitle()))
    if not (known := first_names().get(word)):
        return False
    if introduction := _INTRODUCED.search(before):
        return not known.doubt or "name" in introduction[0].lower()
    return not known.doubt and len(word) > 3 and word not in _CALENDAR


def _is_a_surname(word: str, before: str, after: str) -> bool:
    """Whether a word after a name belongs to it, in a text without case. An ordinary word needs a verb after it."""
    if before.split()[-1].rstrip(".").title() in _TITLES:
        return True
    if _VERB.match(f" {word.lower()}") or word.endswith("ly"):
        return word in first_names()
    return word.lower() not in vocabulary() or _VERB.match(after) is not None


def mentions(text: str) -> Iterator[Mention]:
    """Every run of capitalised words in `text`, in order, with the sign that it names a person."""
    for run in _runs(text):
        titles = [index for index, word in enumerate(run[:-1]) if word[0] in _TITLES]
        words, title = (run[titles[-1] + 1 :], run[titles[-1]][0]) if titles else (run, "")
        while len(words) > 1 and (len(words[0][0]) == 1 or (not title and _is_an_opening(text, words[0]))):
            words = words[1:]
        lead = text[max(run[0].start() - 9, 0) : run[0].start()]
        is_a_namesake = _is_institution([word[0] for word in words]) and re.search(r"\b(?:from|the) $", lead)
        if title and not is_a_namesake:  # Left whole, "from Dr Rizal College" is an institution.
            words = words[: _length_of_name([word[0] for word in words])]
        while len(words) > 1 and (words[-1][0] in _GRAMMAR | _SUFFIXES or words[-1][0].isupper()):
            words = words[:-1]
        start, end = (run[0] if title or run[0][0] in _ROLES else words[0]).start(), words[-1].end()
        before, after = text[max(start - 30, 0) : start], text[end : end + 80]
        written = [word[0] for word in words]
        is_heading = start < _HEADING_REACH and _is_alone_on_its_line(before, after)
        sign = _titled_sign(written, title, before, after) if title else _sign(written, before, after, is_heading)
        yield Mention(words, title, sign)


def _adjoins(word: str, gap: str) -> bool:
    return gap == " " or (gap in (". ", ".") and (len(word) == 1 or word in _ABBREVIATIONS))


def _runs(text: str) -> Iterator[list[re.Match[str]]]:
    """Maximal runs of capitalised words, with any particle between them, as in "Maria de Souza"."""
    run: list[re.Match[str]] = []
    for word in [*WORD.finditer(text), None]:
        may_join = word and (word[0][0].isupper() or word[0] in _PARTICLES)
        if word and may_join and run and _adjoins(run[-1][0], text[run[-1].end() : word.start()]):
            run.append(word)
            continue
        while run and run[-1][0] in _PARTICLES:
            run.pop()
        if run:
            yield run
        run = [word] if word and word[0][0].isupper() else []


def _is_an_opening(text: str, word: re.Match[str]) -> bool:
    """Whether the word is a role, or has its capital only because it opens a sentence, as in "Today Emily left"."""
    is_first = text[max(word.start() - 9, 0) : word.start()].rstrip(" \"“'(*")[-1:] in ".!?:\n"
    is_ordinary = word[0].lower() in vocabulary() and word[0] not in first_names()
    return word[0] in _ROLES or (is_first and is_ordinary and word[0] not in _OPENS_A_PLACE)


def _length_of_name(words: list[str]) -> int:
    """How many of the words after a title are the name: one in "Dr. Okafor Plastic Surgery"."""
    for length, (previous, word) in enumerate(pairwise(words), 1):
        is_ordinary = word not in _SURNAMES and all(rest.lower() in vocabulary() for rest in words[length:])
        if is_ordinary and not (len(previous) == 1 or previous in first_names() or word in first_names()):
            return length
    return len(words)


def _is_alone_on_its_line(before: str, after: str) -> bool:
    return not before.rpartition("\n")[2].strip(" *#") and re.match(r"[ *]*\r?\n", after) is not None


def _is_institution(words: list[str]) -> bool:
    return words[0] in _OPENS_A_PLACE or not _INSTITUTIONS.isdisjoint(words)


def _titled_sign(words: list[str], title: str, before: str, after: str) -> Sign:
    """The sign that the `words` after a title name a person. "Professor Emeritus" and "Elm Dr. The" do not."""
    first = words[0]
    is_a_post = title in ("Professor", "Miss") and (first.lower() in vocabulary() or first.startswith("Emerit"))
    is_a_word = first in _TITLES or first in _GRAMMAR - {"He", "An", "To"}
    if (is_a_post and first not in first_names()) or is_a_word or first.isupper():
        return Sign.NONE
    if len(words) > _MOST_WORDS or not _INSTITUTIONS.isdisjoint(words[1:]):
        return Sign.NONE
    is_subject = _VERB.match(after) or _OPENS_A_CLAUSE.search(before) or _OWNS.match(after)
    return Sign.SUBJECT if is_subject else Sign.DESCRIBED


def _sign(words: list[str], before: str, after: str, is_heading: bool) -> Sign:
    """The sign that `words` with no title name a person, from the text `before` and `after` them."""
    first, name, is_alone = words[0], " ".join(words), len(words) == 1
    acts, opens = _VERB.match(after), _OPENS_A_CLAUSE.search(before)
    if len(words) > _MOST_WORDS or _is_institution(words) or first in _TITLES or len(first) == 1:
        return Sign.NONE
    if _AS_A_PLACE.search(before) or _AS_A_FIRM.match(after) or (name in places() and not is_alone):
        return Sign.NONE
    known = first_names().get(first.partition("-")[0].capitalize()) if not first.isupper() else None
    if not known and not (_is_unusual(first) and all(_is_unusual(word) or word in _SURNAMES for word in words[1:])):
        return Sign.NONE
    is_doubtful = known and (known.doubt == "rare" or (known.doubt and acts and not opens))
    if any(map(_is_ordinary, words[1:] if is_doubtful else words[1:-1])):
        return Sign.NONE
    is_famous = not known and (name in vocabulary() or name in places())
    leads_the_text = not is_alone and (is_heading or (acts and not before.strip()))
    if leads_the_text or (_INTRODUCED.search(before) and not is_famous):
        return Sign.SUBJECT
    if opens and acts and _AS_ONLY_PEOPLE_DO.match(after):
        return Sign.SUBJECT
    if is_alone and first in _CALENDAR:
        return Sign.NONE
    if _DESCRIBED.search(before):
        return Sign.SUBJECT if acts and known else Sign.DESCRIBED
    if not known or (is_alone and known.doubt == "rare"):
        if name in places() and re.match(" is (?:an?|the) ", after):
            return Sign.NONE
        follows_a_stop = opens and not opens[0][:1].isalpha()
        return Sign.UNLISTED if follows_a_stop and acts and not is_famous else Sign.NONE
    is_ambiguous, may_be_a_place = _AS_A_PLACE_OR_PERSON.search(before), name in places()
    is_plain = not (is_ambiguous or may_be_a_place or (known.doubt and is_alone))
    owns = _OWNS.match(after) and not re.search(
        r", [\w -]+, $", before
    )  # But not in a list: cancer, Barrett's disease.
    if (opens and (acts or owns)) or (acts and is_plain):
        return Sign.SUBJECT
    if (may_be_a_place and is_ambiguous) or _is_in_an_address(before, after):
        return Sign.NONE
    if not before and not _AFTER_A_LEADING_NAME.match(after):  # Such as "Louis Zoo", cut after "St."
        return Sign.NONE
    if len(words) > 2 and _is_ordinary(words[-1]):
        return Sign.NONE
    if _WITH_A_DETERMINER.search(before) and not (is_ambiguous or _ENDS_A_PHRASE.match(after)):  # My old Martin strings
        return Sign.NONE
    return Sign.NONE if known.doubt and is_alone and (opens or is_ambiguous) else Sign.LISTED


def _is_in_an_address(before: str, after: str) -> bool:
    """Whether a comma joins the name to another proper noun, as in "Paul, Minnesota" or "Boisar, Thane"."""
    following = re.match(r", ([A-Z]\w+)", after)
    is_region = following and (following[1] in vocabulary() or re.fullmatch("(?!MD|RN|NP|DO)[A-Z]{2}", following[1]))
    return bool(is_region or re.search(r"\w [A-Z][a-z]+, $", before))


def _is_ordinary(word: str) -> bool:
    """Whether a capitalised word is an ordinary one, and neither a first name nor a common surname."""
    return word.istitle() and word.lower() in vocabulary() and word not in first_names() and word not in _SURNAMES


def _is_unusual(word: str) -> bool:
    """Whether a word could be a name that is on no list: not an ordinary word, an acronym or a brand (QuickBooks)."""
    parts = re.sub("^Ma?c(?=[A-Z])", "", word).split("-")
    is_plain = all(part.istitle() and part.lower() not in vocabulary() for part in parts)
    return word in _PARTICLES or (is_plain and not _ABSTRACT.search(word))
