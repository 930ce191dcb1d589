"""What happened to a person, read from an outcome's column or value. A name not wholly understood gives None."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from ..data.harms import BENEFIT, polarity
from ..data.outcomes import MODEL_TRUTH
from ..data.values import fold, words_of


@dataclass(frozen=True)
class Event:
    """As in "were readmitted", "be readmitted" and "readmission". A `window` is " within 30 days", or empty.

    One that `is_decision` is done to a person by whoever decides. Any other can only be predicted.
    """

    past: str
    infinitive: str
    noun: str
    is_decision: bool = False
    is_negated: bool = False
    window: str = ""

    def negated(self, turn: bool = True) -> "Event":
        return replace(self, is_negated=self.is_negated != turn)

    @property
    def happened(self) -> str:
        """As in "repaid", "did not repay" or "were not hired"."""
        if not self.is_negated:
            return self.past + self.window
        is_passive = self.past.startswith("were ")
        return (f"were not {self.past[5:]}" if is_passive else f"did not {self.infinitive}") + self.window

    @property
    def may_be_active(self) -> bool:
        """Whether a person can also do it, as one accepts an offer. As a true outcome, it could then be either."""
        return self.past in ("were accepted", "were declined", "were refused", "were stopped")

    @property
    def predicted(self) -> str:
        return f"were predicted {'not ' if self.is_negated else ''}to {self.infinitive}{self.window}"

    @property
    def ended(self) -> str:
        """For rows that are not people, as in "ended in readmission"."""
        if not self.noun:
            return self.happened
        return f"{'did not end' if self.is_negated else 'ended'} in {self.noun}{self.window}"


def _passive(participle: str, noun: str = "", is_decision: bool = True) -> Event:
    return Event(f"were {participle}", f"be {participle}", noun, is_decision)


_PARTICIPLES = (
    "admitted|awarded|banned|blocked|detained|disqualified|enrolled|escalated|evicted|expelled|fired|flagged|funded"
    "|granted|interviewed|invited|jailed|laid off|prioriti[sz]ed|recommended|released|screened (in|out)|searched"
    "|shortlisted|stopped|suspended|terminated|treated|eligible|ineligible|qualified"
)
_EVENTS = {
    "approved?|approval": _passive("approved", "approval"),
    "accept(ed|ance)?": _passive("accepted", "acceptance"),
    "reject(ed|ion)?": _passive("rejected", "rejection"),
    "den(y|ied|ial)": _passive("denied", "denial"),
    "declined?": _passive("declined"),
    "refused?|refusal": _passive("refused", "refusal"),
    "hired?": _passive("hired"),
    "select(ed|ion)?": _passive("selected", "selection"),
    "refer(red|ral)?": _passive("referred", "referral"),
    "promoted?|promotion": _passive("promoted", "promotion"),
    "admit|admission": _passive("admitted", "admission"),
    "shortlist": _passive("shortlisted"),
    "interview": _passive("selected for interview"),
    "call(ed)? ?back": _passive("called back"),
    "offer(ed)?": _passive("made an offer"),
    "high risk": _passive("rated high risk"),
    "low risk": _passive("rated low risk"),
    "readmit(ted)?|readmission": _passive("readmitted", "readmission", False),
    "rearrest(ed)?": _passive("rearrested", "rearrest", False),
    "arrest(ed)?": _passive("arrested", "arrest", False),
    "hospitali[sz](ed|ation)": _passive("hospitalised", "hospitalisation", False),
    "repa(y|id|yment)": Event("repaid", "repay", "repayment"),
    "default(ed)?": Event("defaulted", "default", "default"),
    "reoffend(ed)?|recid(ivism|ivated)?": Event("reoffended", "reoffend", "reoffending"),
    "died|death|mortality": Event("died", "die", "death"),
    "survived?": Event("survived", "survive", ""),
    "churn(ed)?": Event("left", "leave", ""),
    "graduated": Event("graduated", "graduate", "graduation"),
    "dropped out|dropout": Event("dropped out", "drop out", ""),
    "succeeded|success(ful)?": Event("succeeded", "succeed", "success"),
    "pass(ed)?": Event("passed", "pass", "", True),
    "fail(ed)?": Event("failed", "fail", "failure", True),
}
_PREDICTION = r"y?pred|predict(ed|ions?)?|model|hat|yhat"
_FILLER = re.compile(
    rf"{_PREDICTION}|is|was|were|got|been|did|flag|ind|indicator|yn|y|status|decision|outcome|result|label|actual|true"
    r"|final|loan|application|applicant|candidate|patient|job|new|old|current|v\d+"
)
# These have results of their own, so `interview_result` does not say who was interviewed.
_PROCESS = r"interview|offer|referral|call ?back|repayment|(re)?arrest|hospitali[sz]ation|readmission"
_RESULTS = {"status", "result", "outcome", "decision"}
_RATINGS = {"qualified", "recommended"}
_WINDOW = re.compile(r"(?:\b(?:within|in) )?\b(\d+|one|two|three|five) ?(d|day|month|yr|year)s?\b")
_TAKES_WINDOW = {"readmission", "rearrest", "reoffending", "death"}  # In default_90d, the days may be those overdue.


@lru_cache(1024)
def named_event(name: str) -> Event | None:
    """The event that a column or a value names.

    >>> [named_event(name).happened for name in ("loan_approved", "no_default", "two_year_recid")]
    ['were approved', 'did not default', 'reoffended within two years']
    """
    if not re.fullmatch(r"[A-Za-z0-9_ .-]+", name):
        return None
    text = " ".join(word for word in words_of(name) if not _FILLER.fullmatch(word))
    window = _WINDOW.search(text)
    text = _WINDOW.sub("", text, 1).strip()
    stem = re.sub(r"^(not?|non) ", "", text)
    if re.fullmatch(_PROCESS, stem) and _RESULTS.intersection(words_of(name)):
        return None
    event = next((event for pattern, event in _EVENTS.items() if re.fullmatch(pattern, stem)), None)
    event = event or (_passive(stem) if re.fullmatch(_PARTICIPLES, stem) else None)
    if not event or (window and event.noun not in _TAKES_WINDOW):
        return None
    if window:
        unit = {"d": "day", "yr": "year"}.get(window[2], window[2])
        event = replace(event, window=f" within {window[1]} {unit}{'' if window[1] in ('1', 'one') else 's'}")
    return event.negated(stem != text)


def says_yes(class_: str, classes: Sequence[str]) -> bool | None:
    """Whether a class is the yes of a yes-or-no column. It is None for any other coding, such as 1 and 2."""
    sides = {name: side for name in classes for side, words in MODEL_TRUTH.items() if fold(name) in words}
    return sides[class_] == "1" if len(classes) == 2 and len(set(sides.values())) == 2 and class_ in sides else None


def event_of(column: str, class_: str, classes: Sequence[str]) -> Event | None:
    """What it means to have this class in this column."""
    if (is_yes := says_yes(class_, classes)) is not None:
        return event.negated(not is_yes) if (event := named_event(column)) else None
    if "default" in map(fold, classes) and not all(map(named_event, classes)):  # It may be a default plan.
        return None
    if (event := named_event(class_)) or len(classes) != 2:
        return event
    other = named_event(classes[1] if class_ == classes[0] else classes[0])
    return other.negated() if other else None


def is_stage(class_: str) -> bool:
    """Whether a class records what became of an application, and so is no tool's advice or rating.

    It does if it names a benefit as already given, or a step that follows the decision: an offer, or withdrawing.

    >>> [is_stage(name) for name in ("Hired", "Not shortlisted", "Withdrawn", "Hire", "Qualified")]
    [True, True, True, False, False]
    """

    def is_given(word: str) -> bool:
        event = named_event(word)
        return bool(event and event.past == f"were {word}" and word.endswith("ed") and polarity(word) == BENEFIT)

    return any(is_given(word) or word.startswith(("offer", "withdr")) for word in set(words_of(class_)) - _RATINGS)


def names_prediction(column: str) -> bool:
    return any(re.fullmatch(_PREDICTION, word) for word in words_of(column))


def names_nothing(column: str) -> bool:
    """Whether a name says only that it is an outcome, as `y_pred` does."""
    return all(_FILLER.fullmatch(word) for word in words_of(column))
