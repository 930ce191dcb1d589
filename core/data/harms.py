"""Whether the names in a table say that its positive outcome harms the person."""

import re
from collections.abc import Sequence

from ..errors import Notice, listing
from .blanks import TICKS
from .outcomes import MODEL_TRUTH
from .roles import TableOptions
from .values import fold, words_of

HARM, UNCLEAR, BENEFIT = 1, 0, -1
_HARMS = (
    r"den(y|ied|ials?)|reject(s|ed|ions?)?|declined?|refus(ed?|al)|fail(ed)?|disqualified|ineligible|adverse"
    r"|fraud(ulent|ster)?|(re)?arrest(s|ed)?|recid(ivism|ivist|ivated?)?|reoffend(ed|er)?|jailed"
    r"|convict(ed|ion)|detained|detention|eviction|suspension|expulsion|terminated"
    r"|incarcerated|risky?|default(s|ed|er)?|delinquen(t|cy)|flagged|suspicious|toxic(ity)?|fired|laid off|evicted"
    r"|suspended|expelled|banned|penalty|penali[sz]ed"
)
_BENEFITS = (
    r"approv(ed?|al)|accept(ed)?|hired?|selected|shortlisted|promoted|granted|eligible|qualified|pass(ed)?|repaid"
    r"|credit score|fico"
)
# Beside a harm or a benefit, each of these can turn it round: flagged_for_interview, selected_for_audit.
_QUALIFIERS = (
    r"for|offer|interview|promotion|pay|salary|bonus|return|adjusted|cleared|cured|overturned|reversed|waived|avoided"
    r"|appeal|refund|expunged|potential|protection|prevention|tolerance|appetite|audit|search|screening"
    r"|inspection|investigation|default (model|decision|threshold|policy|plan|option)|by default"
)
_NEGATIONS = r"not?|non|never|without|free|un|dis|lowest|lower|low"
_HIGH, _LOW = r"((very|medium) )?high(est)?|medium|moderate|elevated|severe", r"(very )?low(est)?|none|minimal"
_PREDICTION = r"\b(y?pred|predict(ed|ions?)|decision|model|classifier|output|y ?hat|p)\d*\b"


def polarity(name: str) -> int | None:
    """`HARM` or `BENEFIT` for a column's name or a class, `UNCLEAR` if it could be either, None if it names neither.

    >>> [polarity(name) for name in ("loan_denied", "NotDenied", "not approved", "fraud_check_passed", "churn")]
    [1, -1, 1, 0, None]
    """
    words = re.sub(r"(?<=[a-z])(?=\d)", " ", " ".join(words_of(name)))
    words = re.sub(rf"\b(is|high|{_NEGATIONS})({_HARMS}|{_BENEFITS})\b", r"\1 \2", words)
    harms, helps = (bool(re.search(rf"\b({pattern})\b", words)) for pattern in (_HARMS, _BENEFITS))
    if not (harms or helps):
        return None
    if (harms and helps) or re.search(rf"\b({_QUALIFIERS})\b", re.sub(rf"\bfor ({_HARMS})\b", "", words)):
        return UNCLEAR
    # A negation counts only beside the word itself: `not_denied` and `fraud_free`, but not `approved_no_cosigner`.
    before, after = rf"((?:\b(?:{_NEGATIONS}) (?:(?:is|was|been|at|high) )?)*)", r"( free| low(?:est)?$)?"
    negated = re.search(rf"{before}\b(?:{_HARMS if harms else _BENEFITS})\b(?P<after>{after})", words)
    assert negated
    turns = len(re.findall(rf"\b(?:{_NEGATIONS})\b", negated[1])) + bool(harms and negated["after"])
    return (HARM if harms else BENEFIT) * (-1 if turns % 2 else 1)


def _side(value: str) -> int:
    """1 for a class that says yes to its column's name, -1 for one that says no, and 0 for any other."""
    words = " ".join(words_of(value))
    if fold(value) in MODEL_TRUTH["1"] | TICKS or re.fullmatch(_HIGH, words):
        return 1
    return -1 if fold(value) in MODEL_TRUTH["0"] or re.fullmatch(_LOW, words) else 0


def named_harm(settings: TableOptions, positives: Sequence[str]) -> str | None:
    """The name that makes the positive outcome plainly a harm, in quotes; None if no name does.

    `positives` are the values that count as positive. The first name that says anything rules: those values, then the
    decision's column, then the score's, and last the label's, if the decision is named as a prediction of it.
    """
    if not (positives or settings.amount):
        return None
    polarities = set(map(polarity, positives))
    if polarities - {None}:
        return listing(positives) if polarities == {HARM} else None
    sides = set(map(_side, positives))
    side = 1 if settings.amount else sides.pop() if len(sides) == 1 else 0
    columns = [(settings.prediction or settings.amount, side)]
    if not settings.amount and (not settings.prediction or _is_prediction(settings.prediction)):
        if not settings.prediction or side == 1:
            columns.append((settings.score, -1 if settings.low_is_positive else 1))
        columns.append((settings.label, side))
    for name, sign in columns:
        if name and (meaning := polarity(name)) is not None:
            if sign * meaning != HARM:
                return None
            return (
                f"'{name}'"
                if sign == 1
                else f"a low '{name}'"
                if name == settings.score
                else f"the opposite of '{name}'"
            )
    return None


def _is_prediction(name: str) -> bool:
    return bool(re.search(_PREDICTION, " ".join(words_of(name))))


def with_harm(settings: TableOptions, positive: str | None) -> tuple[dict[str, bool], list[str]]:
    """The settings to change if the outcome is named as a harm, and the notices that say so."""
    positives = settings.positives if len(settings.positives) > 1 else [positive] if positive else []
    if settings.adverse:
        return {}, []
    if not (name := named_harm(settings, positives)):
        column = settings.prediction or settings.amount or settings.score or ""
        is_coded = any(polarity(value) is None and not _side(value) for value in positives)  # As 2, or D.
        if settings.favourable or polarity(column) not in ((UNCLEAR, HARM) if is_coded else (UNCLEAR,)):
            return {}, []
        return {}, [Notice(f"'{column}' could be a harm, and is taken to help. If it harms, say so.", "adverse")]
    if settings.favourable:
        return {}, [Notice(f"For this audit, {name} is taken to help the person. If it harms, say so.", "adverse")]
    return {"adverse": True}, [
        Notice(
            f"Going by its name, {name} is taken to harm the person: more of it is worse.",
            "adverse",
        ),
        Notice(f"If {name} helps the person, say that it is favourable.", "favourable"),
    ]
