"""What a protected column's value says of a person, where English has a word for it."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from ..data.values import fold, words_of

_SUBJECTS = {
    "sex": r"sex|gender",
    "race": r"race|racial|ethnic|ethnicity",
    "religion": r"religion|faith",
    "nationality": r"nationality",
    "age": r"age",
}
# Any other word may make the column about someone else, as in manager_gender, or about another thing: account_age.
_NEUTRAL = re.compile(
    r"applicant|candidate|patient|employee|customer|borrower|defendant|person|member|student|derived|self|reported"
    r"|group|category|cat|band|bracket|range|code|text|desc|name|label|identity|or|and|in|years|eeoc?"
)
_SEXES = {"women": {"female", "woman", "women", "females", "f"}, "men": {"male", "man", "men", "males", "m"}}
_NO_ADJECTIVE = re.compile(
    r"^(yes|no|true|false|both|all|any|others?|two|some)\b|\b(not|none|unknown|races?|others|available|declined?)\b"
)
_FAITHS = {"christian", "muslim", "jewish", "hindu", "buddhist", "sikh", "catholic", "protestant", "atheist"}
_AGES = {
    r"(?:under|less than|below|<) ?(\d+)": r"under \1",
    r"(?:over|greater than|more than|above|>) ?(\d+)": r"over \1",
    r"(\d+) ?(?:\+|and over|or over|and older|or older)": r"\1 and over",
    r"(\d+) ?(?:-|to) ?(\d+)": r"\1 to \2",
    r"(\d+) to under (\d+)": r"\1 to under \2",
}
_PERSONS = re.compile(
    r"people|persons|adults|men|women|staff|(applic|defend|claim|ten|particip)ants|(pati|stud|cli|resid|respond)ents"
    r"|candidates|(employ|train)ees|(custom|borrow|work|memb|us|driv|vot|offend|hold|seek|teach|offic)ers|inmates"
    r"|veterans|children|pupils|infants|individuals"
)
_YOUNG = {"students", "children", "pupils", "infants"}
_UNIT_NOUNS = {"patient", "applicant", "candidate", "employee", "customer", "borrower", "defendant", "student"}
_ID = re.compile(r"(uu|gu|u)?id|identifier|no|nbr|nr|num|number|key|code|ref|hash|name|unique|anon|\d+")
_PREPOSITIONS = {
    "by": r"visits|applications|claims|requests|calls|submissions|attempts|stays|transactions",
    "to": r"loans|mortgages|offers|payments",
    "of": r"admissions|biographies|bios|resumes|résumés|cvs|records|accounts|interviews|assessments|stops",
    "for": r"rows|cases|decisions|encounters|appointments|episodes|texts|comments|reviews|posts|policies|orders",
}


class Trait(NamedTuple):
    """Words for a value: a noun ("women"), an adjective ("Black"), or an age ("aged under 25")."""

    kind: Literal["noun", "adjective", "age"]
    text: str


@lru_cache(1024)
def _subject(column: str) -> str | None:
    words = [word for word in words_of(column) if not _NEUTRAL.fullmatch(word)]
    fits = (name for name, pattern in _SUBJECTS.items() if all(re.fullmatch(pattern, word) for word in words))
    return next(fits, None) if words else None


def _sex(value: str, groups: Iterable[str]) -> str | None:
    """An initial counts only beside the other one, since M is "mujer" beside H. Two spellings stay apart."""
    spellings = [fold(group) for group in groups] or [value]
    for noun, words in _SEXES.items():
        if value in words and sum(spelling in words for spelling in spellings) <= 1:
            return noun if len(value) > 1 or {"f", "m"} <= set(spellings) else None
    return None


def trait(column: str, value: str, groups: Iterable[str]) -> Trait | None:
    """The words for one of a column's `groups`, or None if the value cannot stand without its column."""
    subject, folded = _subject(column), fold(value)
    if subject == "age":
        ages = (found.expand(text) for pattern, text in _AGES.items() if (found := re.fullmatch(pattern, folded)))
        return Trait("age", f"aged {age}") if (age := next(ages, None)) else None
    if subject == "sex" and any(folded in words for words in _SEXES.values()):
        return Trait("noun", noun) if (noun := _sex(folded, groups)) else None
    is_words = re.fullmatch(r"[^\W\d_]{3,}([ /-][^\W\d_]+){0,6}", value) and not (value.isupper() and len(value) < 5)
    is_adjective = {
        "sex": re.fullmatch(r"non[ -]?binary|trans(gender)?|intersex", folded),
        "race": is_words and not _NO_ADJECTIVE.search(folded),
        "religion": folded in _FAITHS,
        "nationality": is_words and re.search(r"(ian|ish|ese|ican)$", folded),
    }
    return Trait("adjective", value) if is_adjective.get(subject or "") else None


def _head(noun: str) -> str:
    return fold(noun).rpartition(" ")[2]


def names_persons(noun: str) -> bool:
    return bool(_PERSONS.fullmatch(_head(noun)))


def may_be_young(noun: str) -> bool:
    return _head(noun) in _YOUNG


def preposition(noun: str) -> str | None:
    """What links rows that are not people to their people, as in "visits by". It is None for any other noun."""
    return next((word for word, nouns in _PREPOSITIONS.items() if re.fullmatch(nouns, _head(noun))), None)


def persons_of(unit: str, protected: Iterable[str]) -> str | None:
    """As in "patients", for the column `patient_id`.

    It is None if the id may be of something else, as `customer_agent_id` is, or the `protected` columns are about
    other persons, as `customer_race` is beside `employee_id`.
    """
    nouns = {word for word in words_of(unit) if not _ID.fullmatch(word)}
    described = {word for column in protected for word in words_of(column) if word in _UNIT_NOUNS | {"member"}}
    return f"{nouns.pop()}s" if len(nouns) == 1 and described <= nouns <= _UNIT_NOUNS else None
