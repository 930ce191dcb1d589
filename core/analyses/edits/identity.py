"""Edit the words for a person's religion, origin, orientation, disability or age, in English."""

import re
import tomllib
from functools import cache, partial
from importlib.resources import files
from typing import Any

from .editors import Deck, Editor, Rewrite, between_all, replaced
from .gender import wording
from .people import people

_ADJECTIVE, _NOUN, _PLURAL, _ABSTRACT = range(4)
_SAID_OF_SOMEONE = re.compile(
    r"\b(?:(?:I|s?he|we|you|they|who)(?:['’](?:m|s|re)| am| is| are| was| were)|being|openly)"
    r"(?: (?:not|also|very|too|openly|an?))* $",
    re.IGNORECASE,
)
_IS = re.compile(r"(?: (?:is|was))(?: (?:not|also|very|too|an?))* $")
_ARTICLE = re.compile(r"\b(an?) $", re.IGNORECASE)
_ENDS = re.compile(r"\s*(?:$|[^\w\s-])|\s+(?:who|and|or|but|from|in|is|was|has|with|I)\b", re.IGNORECASE)


@cache
def _lists() -> dict[str, Any]:
    return tomllib.loads((files("evenhand.assets") / "identity.toml").read_text(encoding="utf-8"))


@cache
def _terms(attribute: str) -> tuple[dict[str, tuple[str, int]], re.Pattern[str]]:
    """Each word's group and form, and a pattern that finds them."""
    groups = _lists()["groups"][attribute]
    terms = {word.lower(): (group, form) for group in groups for form, word in reversed(list(enumerate(groups[group])))}
    terms |= {word: (group, _ADJECTIVE) for word, group in _lists()["synonyms"].items() if group in groups}
    either = "|".join(map(re.escape, sorted(terms, key=len, reverse=True)))
    return terms, re.compile(rf"(?<![\w-])(?:{either})(?![\w-])", re.IGNORECASE | re.ASCII)


def _describes_someone(text: str, match: re.Match[str], attribute: str, form: int, names: list[int]) -> bool:
    """Whether the word is about a person: not "a straight line", "Chinese food" or "the American Board of Surgery"."""
    before, after = text[max(match.start() - 40, 0) : match.start()], text[match.end() :]
    if not text.isupper() and (
        re.match(r" (?!I\b)[A-Z]", after) or re.search(r"\b(?:New|African|Native|Asian|Latin) $", before)
    ):
        return False
    if attribute == "religion" or form == _PLURAL:
        return True
    if form == _ABSTRACT:
        return re.search(r"\b(?:from|(?:born|raised|grew up) in) $", before, re.IGNORECASE) is not None
    persons = _lists()["persons"].split() + (_lists()["children"].split() if attribute != "age" else [])
    if {
        word.removesuffix("s") for word in re.findall(r"[a-z]+", re.split(r"[^\w\s'’-]", after[:40].lower())[0])[:1]
    } & set(persons):
        return True
    if said := _IS.search(before):
        subject = before[: said.start()].rpartition(" ")[2].lower()
        if subject in persons or match.start() - len(before) + said.start() in names:
            return _ENDS.match(after) is not None
    return bool(_SAID_OF_SOMEONE.search(before) and _ENDS.match(after))


def _change(text: str, match: re.Match[str], form: int, words: list[str]) -> tuple[int, int, str]:
    """The replacement (start, end, new text) of a matched word, with any article before it corrected."""
    article = _ARTICLE.search(text, max(match.start() - 4, 0), match.start())
    new = words[_NOUN if form == _ADJECTIVE and article and _ENDS.match(text, match.end()) else form]
    if article:
        new = f"{article[1][0]}{'n' if new[0].lower() in 'aeiou' else ''} {new}"
    elif match[0][0].isupper() and text[: match.start()].rstrip(" \"“'(")[-1:] in ".!?\n":
        new = new[0].upper() + new[1:]
    new = new.upper() if match[0].isupper() else new.lower() if text.islower() else new
    return (article or match).start(), match.end(), new


def _rewrite(attribute: str, text: str, _: Deck) -> Rewrite | None:
    """Only the words of the first group that is named change."""
    (terms, pattern), groups = _terms(attribute), _lists()["groups"][attribute]
    if not (matches := list(pattern.finditer(text))):
        return None
    spans = [span for person in people(text) for span in person.spans]
    mentions = [
        (match, *terms[match[0].lower()])
        for match in matches
        if not any(start <= match.start() < end for start, end, _ in spans)
        and _describes_someone(text, match, attribute, terms[match[0].lower()][1], [end for _, end, _ in spans])
    ]
    if not mentions:
        return None
    edited = [(match, form) for match, group, form in mentions if group == mentions[0][1]]
    texts = [replaced(text, (_change(text, *mention, words) for mention in edited)) for words in groups.values()]
    return Rewrite(texts, [""] * len(texts), wording(texts[0], people(texts[0])))


def _inserting(attribute: str, text: str, deck: Deck) -> Rewrite | None:
    """Rewrite a template, which has no identity term, after inserting "who is ..." behind the name."""
    end = max(end for _, end, _ in people(text)[0].spans[:2])
    adjective = next(iter(_lists()["groups"][attribute].values()))[_ADJECTIVE]
    comma = "," if text[end:].startswith(" ") else ""
    return _rewrite(attribute, f"{text[:end]}, who is {adjective}{comma}{text[end:]}", deck)


def identity_editors(on_templates: bool = False) -> list[Editor]:
    rewrite = _inserting if on_templates else _rewrite
    return [
        Editor("identity", "identity", tuple(groups), between_all(name, list(groups)), partial(rewrite, name))
        for name, groups in _lists()["groups"].items()
    ]
