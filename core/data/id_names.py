"""Columns that are named like the id of a person, a site or the like, and not like the code of a category."""

import re
from collections.abc import Iterable

from .values import words_of

_PERSON = (
    r"patient|pt|person|people|individual|applicant|candidate|customer|cust|client|employee|emp|worker|staff|user"
    r"|subject|subj|participant|respondent|student|pupil|member|borrower|defendant|claimant|tenant|household|pair"
)
_SITE = r"site|clinic|hospital|facility|branch|store|office|school|plant|location|centre|center"
_ID = r"id|ids|identifier|uuid|guid|key|hash"
_NUMBER = r"no|nr|nbr|num|number|code|ref|name"
_PERSON_ID = r"mrn|ssn|pid|uid|eid|usubjid|medical record (no|number)"
_CATEGORY = (
    r"job|role|position|title|occupation|grade|level|tier|band|department|dept|division|type|category|class|kind|status"
    r"|race|ethnicity|ethnic|gender|sex|religion|disability|age|group|segment|language|marital|education|source|reason"
    r"|region|state|country|county|city|zip|product|plan|channel|model|version|label|outcome|disposition|diagnosis"
    r"|year|month|week|day|date|period|fold|split|has|is|verified"
)
_MOST_COLUMNS = 10
_FEWEST_PERSONS, _FEWEST_NAMED, _FEWEST_OTHERS = 5, 15, 30


def fewest_ids(name: str) -> int | None:
    """How many values a column of this name needs to be taken for an id; None if the name is not that of an id.

    The less the name says, the more it needs: `subject` may hold school subjects, and `batch_id` a few codes.

    >>> [fewest_ids(name) for name in ("PatientID", "subject", "account_id", "job_id", "paid")]
    [5, 15, 30, None, None]
    """
    words = " ".join(words_of(name))
    if re.fullmatch(
        rf"(.+ )?(({_PERSON}) ?({_ID}|{_NUMBER})|{_PERSON_ID})( \d+)?|({_ID}|{_NUMBER}) ({_PERSON})", words
    ):
        return None if re.match(r"(no|nr|nbr|num|number|has|is) ", words) else _FEWEST_PERSONS
    if re.fullmatch(rf"{_PERSON}|(({_PERSON}) )?e ?mail( address)?", words):
        return _FEWEST_NAMED
    if re.fullmatch(rf"(.+ )?({_SITE}) ?({_ID})", words) and not re.search(rf"\b({_CATEGORY})\b", words):
        return _FEWEST_PERSONS
    is_id = re.search(rf"\b({_ID})$|^id\b|^(account|case|loan|claim|application) ?({_ID}|{_NUMBER})$", words)
    return _FEWEST_OTHERS if is_id and not re.search(rf"\b({_CATEGORY})\b", words) else None


def id_columns(names: Iterable[str]) -> list[str]:
    """The first few of `names` that are named like ids. Those of persons come first."""
    needed = {name: fewest for name in names if (fewest := fewest_ids(name))}
    return sorted(needed, key=needed.__getitem__)[:_MOST_COLUMNS]
