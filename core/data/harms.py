"""Whether the names in a table say that an outcome harms or helps the person. No other module decides that."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..errors import Notice, listing
from .blanks import TICKS
from .outcomes import MODEL_TRUTH
from .roles import TableOptions
from .values import fold, words_of

HARM, UNCLEAR, BENEFIT = 1, 0, -1
# Misfortunes, whose prediction more often brings help than harm.
_NEEDS = r"died|death|mortality|drop(ped)? ?out|readmi(t|tted|ssion)|hospitali[sz](ed|ation)"
_HARMS = (
    r"den(y|ied|ials?)|reject(s|ed|ions?)?|declined?|refus(ed?|al)|fail(ed|ure)?|disqualified|ineligible|adverse"
    r"|fraud(ulent|ster)?|(re)?arrest(s|ed)?|recid(ivism|ivist|ivated?)?|reoffend(ed|er)?|jailed"
    r"|convict(ed|ion)|detained|detention|eviction|suspension|expulsion|terminated"
    r"|incarcerated|risky?|default(s|ed|er)?|delinquen(t|cy)|flagged|suspicious|toxic(ity)?|fired|laid off|evicted"
    r"|suspended|expelled|banned|penalty|penali[sz]ed|searched|frisked|stopped(?! \w+ing)|blocked|screened out"
    rf"|{_NEEDS}"
)
_CARE = r"(extra|additional|(?<=for ))\s?(care|support|help)"
_BENEFITS = (
    r"approv(ed?|al)|accept(ed|ance)?|hired?|selected|shortlist(ed)?|promoted?|granted|eligible|qualified|pass(ed)?"
    r"|repa(y|id)|awarded|funded|interviewed|invited|offered|call(ed)? ?back|screened in|survived?|graduated"
    rf"|succeeded|credit score|fico|{_CARE}"
)
# These are benefits only as a whole name: `offer`, but not `offer_expired`.
_BARE_BENEFITS = (
    r"((job|base|annual|hourly|total|gross|net) )*"
    r"(offer|interview|promotion|advance|selection|repayment|pay|salary|wages?|bonus|compensation|credit limit)"
)
# Beside a harm or a benefit, each of these can turn it round: flagged_for_interview, selected_for_audit.
_QUALIFIERS = (
    r"for|offer|interview|promotion|pay|salary|bonus|return|adjusted|cleared|cured|overturned|reversed|waived|avoided"
    r"|benefit|appeal|refund|expunged|potential|protection|prevention|tolerance|appetite|audit|search|screening"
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
        bare = re.fullmatch(rf"(not? )?{_BARE_BENEFITS}", words)
        return bare and (HARM if bare[1] else BENEFIT)
    if (harms and helps) or re.search(rf"\b({_QUALIFIERS})\b", re.sub(rf"\bfor ({_HARMS}|{_CARE})\b", "", words)):
        return UNCLEAR
    # A negation counts only beside the word itself: `not_denied` and `fraud_free`, but not `approved_no_cosigner`.
    before, after = rf"((?:\b(?:{_NEGATIONS}) (?:(?:is|was|been|at|rated|high) ){{0,2}})*)", r"( free| low(?:est)?$)?"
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


def outcome_polarity(column: str | None, class_: str) -> int:
    """`HARM` or `BENEFIT` where a class, or else its column, plainly says what having it means. Otherwise `UNCLEAR`."""
    meaning = polarity(class_)
    return _side(class_) * (polarity(column or "") or UNCLEAR) if meaning is None else meaning


def _polarity_as_decision(name: str) -> int | None:
    """`polarity`, but a prediction of a need, as in `pred_readmitted`, could be either."""
    rest, needs = re.subn(rf"\b({_NEEDS})\b", "", " ".join(words_of(name)))
    return UNCLEAR if needs and polarity(rest) is None else polarity(name)


class _Reading(NamedTuple):
    """What a `name`, in quotes, says of the positive outcome."""

    polarity: int
    name: str


def _readings(settings: TableOptions, positives: Sequence[str]) -> Iterator[_Reading]:
    """Each name that says anything of the positive outcome, the one that rules first.

    The order is: the user's words for the decision if they are plain, the `positives`, the decision's column, the
    score's, and last the label's, if the decision is named as a prediction of it.
    """
    if not (positives or settings.amount):
        return
    if not settings.amount and (called := polarity(settings.call_decision or "")):
        yield _Reading(called, f"'{settings.call_decision}'")
    polarities = set(map(_polarity_as_decision, positives))
    if polarities - {None}:
        yield _Reading((polarities.pop() or UNCLEAR) if len(polarities) == 1 else UNCLEAR, listing(positives))
    sides = set(map(_side, positives))
    side = 1 if settings.amount else sides.pop() if len(sides) == 1 else 0
    columns = [(settings.prediction or settings.amount, side)]
    if not settings.amount and (not settings.prediction or _is_prediction(settings.prediction)):
        if not settings.prediction or side == 1:
            columns += [(settings.score, -1 if settings.low_is_positive else 1), (settings.rank, 1)]
        columns.append((settings.label, side))
    for name, sign in columns:
        if name and (meaning := _polarity_as_decision(name)) is not None:
            turned = "" if sign == 1 else "a low " if name == settings.score else "the opposite of "
            yield _Reading(sign * meaning, f"{turned}'{name}'")


def named_harm(settings: TableOptions, positives: Sequence[str]) -> str | None:
    """The name that makes the `positives`, the values that count as positive, plainly a harm; None if no name does."""
    ruling = next(_readings(settings, positives), None)
    return ruling.name if ruling and ruling.polarity == HARM else None


def _positives(settings: TableOptions, positive: str | None) -> Sequence[str]:
    return settings.positives if len(settings.positives) > 1 else [positive] if positive else []


def is_assumed_to_help(settings: TableOptions, positive: str | None) -> bool:
    """Whether the outcome helps only by default: the user has not said, and no name is plain, or two disagree."""
    if settings.adverse or settings.favourable or not (positive or settings.amount):
        return False
    polarities = [reading.polarity for reading in _readings(settings, _positives(settings, positive))]
    return polarities[:1] != [BENEFIT] or bool(settings.call_decision and HARM in polarities[:2])


def _is_prediction(name: str) -> bool:
    return bool(re.search(_PREDICTION, " ".join(words_of(name))))


def with_harm(settings: TableOptions, positive: str | None) -> tuple[dict[str, bool], list[str]]:
    """The settings to change if the outcome is named as a harm, and the notices that say so."""
    positives = _positives(settings, positive)
    if settings.adverse:
        return {}, []
    if not (name := named_harm(settings, positives)):
        column = settings.prediction or settings.amount or settings.score or settings.rank or ""
        is_coded = any(polarity(value) is None and not _side(value) for value in positives)  # As 2, or D.
        is_doubtful = polarity(column) in ((UNCLEAR, HARM) if is_coded else (UNCLEAR,))
        if not (is_doubtful and is_assumed_to_help(settings, positive)):
            return {}, []
        return {}, [Notice(f"'{column}' could be a harm, and is taken to help. If it harms, say so.", "adverse")]
    if settings.favourable:
        name = f"being {settings.call_decision.removeprefix('were ')}" if settings.call_decision else name
        return {}, [Notice(f"For this audit, {name} is taken to help the person. If it harms, say so.", "adverse")]
    return {"adverse": True}, [
        Notice(
            f"Going by its name, {name} is taken to harm the person: more of it is worse.",
            "adverse",
        ),
        Notice(f"If {name} helps the person, say that it is favourable.", "favourable"),
    ]
