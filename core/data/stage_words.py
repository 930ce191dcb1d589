"""What a cell says of a stage. Only plain forms are read, and anything else gives None, to be asked about."""

import re
from collections.abc import Sequence
from enum import IntEnum

from .blanks import TICKS
from .classes import is_undecided
from .table import matching
from .values import TRUTH, fold, words_of

_WAITING = re.compile(
    r"(still )?(waiting|waitlist(ed)?|active|open|ongoing|scheduled|dropped out|(in|under) consideration)"
)
_FAILED = re.compile(
    r"\b(fail(ed)?|reject(ed|ion)?|unsuccessful|disqualified|denied|(screened|knocked) out"
    r"|not (selected|hired|qualified|progressed|advanced|shortlisted|successful))\b"
)
_NEGATION = re.compile(r"\b(not(?! accepted)|no longer|never)\b")
_TURNED_DOWN = re.compile(r"offer (declined|rejected)|(declined|rejected) (the )?offer")
_BY_THE_PERSON = re.compile(
    r"\b(by (the )?(candidate|applicant)|(candidate|applicant|they|self) rejected|(another|other|competing) offer)\b"
)
_BY_THE_EMPLOYER = re.compile(r"\bby (the )?(employer|company|recruiter|us|hr|(hiring )?manager)\b")
_LEFT, _ENDED = r"withdr[ae]wn?|dropped out", r"rejected|failed|unsuccessful"
_STATE = rf"(?P<state>{_LEFT}|{_ENDED}|declined|pending|waiting|on hold|in progress)"
_AROUND = r"(?:(?P<earlier>before|prior to|pre|without)|at|after|during|in|following|post)"
_DATE = re.compile(r"\d+[-/. ](\d+|[a-z]{3,9})[-/. ]\d+([ t][\d:.+z-]+( ?[ap]m)?)?|[a-z]{3,9} \d+, \d{4}")
_NO_DATE = re.compile(r"\b(0000|0001|1753|1899|1900|9999)\b|^1970-01-01|^0?1/0?1/1970")


class Mark(IntEnum):
    NO = 0
    YES = 1
    OPEN = 2
    BLANK = 3


def status_of(value: str) -> Mark | None:
    """Whether someone was turned down, or withdrew or is still waiting.

    >>> [status_of(value) for value in ("Withdrawn", "Rejected - not open to relocation", "No longer pending")]
    [<Mark.OPEN: 2>, <Mark.NO: 0>, None]
    """
    words = " ".join(words_of(value))
    is_open, has_failed = is_undecided(value) or bool(_WAITING.fullmatch(words)), bool(_FAILED.search(words))
    if is_open:
        return None if has_failed or _NEGATION.search(words) or _BY_THE_EMPLOYER.search(words) else Mark.OPEN
    return Mark.NO if has_failed and not _BY_THE_PERSON.search(words) else None


def mark_of(value: str, stage: str) -> Mark | None:
    """For a cell of a stage's own column. A date means that the stage was reached, unless it is a placeholder."""
    if _DATE.fullmatch(key := fold(value)):
        return Mark.BLANK if _NO_DATE.search(key) else Mark.YES
    if key in TRUTH or key in TICKS or re.fullmatch("pass(ed)?|advanced", key):
        return Mark.NO if TRUTH.get(key) == "0" else Mark.YES
    if _TURNED_DOWN.fullmatch(" ".join(words_of(value))):  # So there was an offer.
        return Mark.YES if re.fullmatch("(job )?offer(ed|s| made| date)?", " ".join(words_of(stage))) else Mark.OPEN
    return status_of(value)


def stage_of(value: str, stages: Sequence[str]) -> tuple[int, bool] | None:
    """The position of the furthest stage that a value names, and whether it adds that the next is open.

    >>> values = "interview", "Withdrew before offer", "Interview (rejected)", "No offer", "Offer pending"
    >>> [stage_of(value, ["Applied", "Interview", "Offer"]) for value in values]
    [(1, False), (1, True), (1, False), None, None]
    """
    if len(matches := matching(value, stages)) == 1:
        return stages.index(matches[0]), False
    words = " ".join(words_of(value))
    for position, stage in enumerate(" ".join(words_of(stage)) for stage in stages):
        found = re.fullmatch(f"{stage} {_STATE}", words) or re.fullmatch(f"{_STATE} {_AROUND} (the )?{stage}", words)
        if not (stage and found):
            continue
        reached = position - bool(found.groupdict().get("earlier"))
        if found["state"] == "declined":  # By either side, unless it is an offer.
            return (position, True) if _TURNED_DOWN.fullmatch(words) else None
        if reached >= 0 and (reached < len(stages) - 1 or re.fullmatch(_LEFT, found["state"])):
            return reached, not re.fullmatch(_ENDED, found["state"])
    return None
