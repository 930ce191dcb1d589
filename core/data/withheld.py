"""Refusals to answer, as forms and exports word them."""

import re

from .values import fold

_REFUSING = (
    r"declin(e[sd]?|ing)|refus(e[sd]?|al)|withheld|opt(ed)?|(un|non)(disclosed|specified|reported|stated|declared)"
)
_NOT = r"no|not|non|(do|does|did)n'?t"
_ANSWERING = (
    r"answer(ed)?|respond|response|reply|say|state[d]?|disclosed?|identif(y|ied)|specif(y|ied)|provided?|reported"
    r"|declared?|indicated?|share|given|collected|recorded|available"
)
_OTHER_WORDS = (
    r"i|to|do|does|did|would|rather|prefer(s|red)?|cho+ses?|wish|want|care|self|out|by|in|or|the|this|my|at|time|was"
    r"|patient|client|applicant|candidate|information|status|race|ethnicity|sex|gender|unknown"
    r"|mail|internet|telephone|application"
)


def is_withheld(group: str) -> bool:
    """As "Prefer not to say" is. With any other word, as in "Asian, not specified", it still names a group."""
    words = re.findall(r"[^\W_]+(?:'t)?", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", group)))

    def count(pattern: str) -> int:
        return sum(bool(re.fullmatch(pattern, word)) for word in words)

    is_refusal = count(_REFUSING) or (count(_NOT) and count(_ANSWERING))
    return bool(is_refusal) and count("|".join([_REFUSING, _NOT, _ANSWERING, _OTHER_WORDS])) == len(words)
