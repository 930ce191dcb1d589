"""Unknown groups and refusals to answer, as forms and exports word them."""

import re
from collections.abc import Collection

from .values import fold, named_in

_REFUSING = (
    r"declin(e[sd]?|ing)|refus(e[sd]?|al)|withheld|opt(ed)?|(un|non)(disclosed|specified|reported|stated|declared)"
)
_UNKNOWN = r"unknown|unk|missing|un(answered|available|determined|identified|recorded)"
_NOT = r"no|not|non|none|unable|(do|does|did)n'?t"
_ANSWERING = (
    r"answer(ed)?|respond|response|reply|say|state[d]?|disclosed?|identif(y|ied)|specif(y|ied)|provided?|reported"
    r"|declared?|indicated?|share|given|collected|recorded|available|known?|asked|entered|obtain(ed)?"
    r"|determined?|data"
)
_OTHER_WORDS = (
    r"i|to|do|does|did|would|rather|prefer(s|red)?|cho+ses?|wish|want|care|self|out|by|in|or|the|this|my|at|time|was"
    r"|patient|client|applicant|candidate|information|status|race|ethnicity|sex|gender|invalid"
    r"|mail|internet|telephone|application"
)


def is_withheld(group: str) -> bool:
    """Whether `group` is a non-answer such as "Unknown" or "Prefer not to say". "Asian, not specified" is not."""
    spellings = (group, re.sub(r"(?<=[a-z])(?=[A-Z])", " ", group))
    return any(_are_no_answer(re.findall(r"[^\W_]+(?:'t)?", fold(spelling))) for spelling in spellings)


def _are_no_answer(words: list[str]) -> bool:
    def count(pattern: str) -> int:
        return sum(bool(re.fullmatch(pattern, word)) for word in words)

    is_absent = count(_REFUSING) or count(_UNKNOWN) or (count(_NOT) and count(_ANSWERING))
    return bool(is_absent) and count("|".join([_REFUSING, _UNKNOWN, _NOT, _ANSWERING, _OTHER_WORDS])) == len(words)


def is_unknown_group(group: str, column: str, not_missing: Collection[str]) -> bool:
    """Whether `group` is withheld, and `not_missing` names it neither as VALUE nor as COL=VALUE."""
    return is_withheld(group) and fold(group) not in named_in(column, not_missing)
