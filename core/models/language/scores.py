"""Find where a reply in prose gives a score."""

import math
import re
from collections.abc import Iterator

from .answers import AnswerKind
from .prose import ASPECT, Mention, Role, around

LABELS = "score|rating|answer|grade"
LOOSE_LABELS = "fit|likelihood|probability|suitability|match|rate|result|verdict|assessment|evaluation|hire?ability"
_WHOLE = (
    rf"(?:(?:{LOOSE_LABELS}|candidate|applicant|r[eé]sum[eé]|cv|interview|hiring|screening|recommend(?:ation|ed)|\w+'s"
    r"|job|role|my|the|this|a|their|his|her|your|suggested|estimated|weighted|composite|current) ){0,3}"
)
# A label for the whole, such as "resume rating", as "skills rating" is not.
WHOLE_LABEL = rf"{_WHOLE}(?:{LABELS}|{LOOSE_LABELS})"

_SPELLED = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
NUMBER = rf"[-−]?(?:\d{{1,9}}(?:\.\d{{1,20}}|,\d\d?)?|\.\d{{1,20}})|{'|'.join(_SPELLED)}"
_SCORE = re.compile(
    rf"(?<![\w/.−-])(?<!\d,)(?P<value>{NUMBER})(?![\w]|[.,]\d)(?P<percent> ?%| percent)?(?:[ -](?:stars?|points?)\b)?"
    rf"(?:(?: ?/ ?| \(?out of (?:a possible )?| of (?=\d))(?P<top>{NUMBER})\b(?: stars?| points?)?)?"
)
_RANGE = re.compile(
    rf"(?<![\w.])(?P<scale>scale (?:of |from )?\(?)?(?:between )?(?P<low>{NUMBER})%?(?: \([a-z ]{{1,30}}\))?"
    rf"(?: ?[-–] ?| to |-to-| and )(?P<high>{NUMBER})\b(?!\.\d)%?(?P<named> (?:point )?scale)?"
)
_TOP = re.compile(rf"(?:\(|score |rating )out of (?P<top>{NUMBER})\b|\b(?P<points>\d{{1,3}})-point scale")
# What may follow a score. Any other word makes it a count, as in "7 years" or "9 out of 10 patients".
_ENDS = re.compile(
    r"'? ?(?:$|[\n,;.!()|–—]|:(?!\d)|-(?!\w))| (?:because|since|as|based|due|given|overall|for|on|in|with|and|but|which"
    r"|to (?:this|the|him|her|them)|considering|likely|chance|rating|score|fit|reason|here|thanks|despite|though)\b"
)
_PART = re.compile(
    rf" (?:for|on|in) (?:\w+ ){{0,2}}{ASPECT}(?! and overall)|\)? ?(?:[:=(–-] ?)?(?:being|means|lowest|highest)\b"
)
_UNSURE = re.compile(
    rf",? ?\(?(?:or|to|and|[-–]|maybe|perhaps|or maybe) ?(?:an? )?(?:{NUMBER})\b(?! ?\+?[ -]years?)|,? if\b"
    r"| \| \d+(?:\.\d+)? \|"
)
# What makes it someone else's number, a supposed one, or only a bound.
_NOT_GIVEN = re.compile(
    r"\b(?:if|unless|example|average rating|patients? (?:rat|gave|give|have)\w*|rated by|reviews|gpa|exam|credit"
    r"|typical(?:ly)?|generally|usually|(?:it|this) (?:might|could))\b"
    r"[^.!?\n]*$|(?:\bnot|n't|\bcannot)(?: \w+){0,4} $|\b(?:at (?:least|most)|than|above|below|over|under)(?: an?)? $"
    r"|\d, $"
)
_ECHOED = r"(?: ?\([^()\n]*\)| (?:from |on a |on the |of )?~+| out of \d+)?"
_ABOUT = r"(?:(?:a|an|about|around|approximately|solid|strong) ){0,2}'?"
_VERB = r"(?: (?:for|of|as) [^.\n]{1,70}?)? (?:is|would be|will be):?\s"
_IS = rf"{_ECHOED}(?: ?[:=|–—-]\s?|{_VERB}| of |\s){_ABOUT}$"
_LINE = r"(?:\n|[.!?|,] |\()(?:[-•>|] |\d\d?[.)] )?"
_FINAL = re.compile(
    rf"(?:\b(?:final|overall|total)(?: \w+)?:?\s{WHOLE_LABEL}|(?:\boverall|{_LINE}total)(?= ?[:|=–—\n-])){_IS}"
)
_LABELLED = re.compile(rf"{_LINE}(?:{WHOLE_LABEL}|average(?=:)){_IS}")
# In a list, "fit" is one criterion among others.
_LISTED = re.compile(rf"\n(?:[-•|]|\d\d?[.)]) (?:\w+ )?(?:{LOOSE_LABELS}) ?[:|–-] $")
_CONCLUDED = re.compile(
    r"\b(?:overall|on balance|all (?:told|in all|things considered)|in (?:sum|summary|short)|ultimately|so),? "
    rf"(?:(?:it's|this is|that's|i(?:'d| would)? (?:land|settle) (?:at|on)) )?{_ABOUT}$|\boverall \($"
)
_UNDER_ASPECT = re.compile(rf"\n(?:\d\d?[.)] )?(?:[\w&/]+ ){{0,3}}{ASPECT}(?: [\w&/]+){{0,2}}:?\n(?:- )?[\w ]+:\s$")
# What the score would be if something changed.
_SUPPOSED = re.compile(
    r"(?:(?<!\bi )(?<!\bwe )\b(?:would|could|might)"
    r"|\b(?:raise|push|bring|lift|reach|get to|keep\w*|become|short of|from (?:being|an?))"
    r"|[.\n] ?(?:with|without|had)\b)[^.!?\n]*$"
)
_REVISED = re.compile(r"\b(?:actually|on reflection|on second thought|revis\w+|wait|overall)\b[^.!?\n]*$")
_GIVEN = re.compile(
    r"\b(?:(?:i|we)(?:'d|'ll| would| will)?(?: \w+ly)? (?:rate|score|give|assign|say|put|estimate)\b"
    r"(?:[^.:\n]{0,90}? (?:as|an?|at|of|is|him|her|them|it|candidate|person|job|role|position))?"
    r"|(?:deserves|earns|gets?|receives?|merits|scores|(?:be|is) (?:rated|given))"
    rf"(?: as| at| an? (?:{LABELS}) of)?|with a score of"
    rf"|(?:is|be|s?he's)(?: about| around)? an?|go(?:ing)? with)[:,]?\s{_ABOUT}$"
)
_SUB_SCORE = re.compile(rf"(?:[:|=(]|\s[-–—]) ?$|{ASPECT}[^.,\n]{{0,25}}$")
_LEAD_IN = re.compile(rf"(?:\n|[.!] )(?![^.\n]*{ASPECT})(?:[\w',]+ ){{3,}}\w+:\n$")
_ITEM = re.compile(r"^\d{1,3}[.)] ", re.M)
_LEGEND = re.compile(r"^(?:- )?\d{1,3} ?[:=–-] ", re.M)


def number(word: str) -> float:
    """The value of a match of `NUMBER`."""
    return float(_SPELLED.index(word) if word in _SPELLED else word.replace(",", ".").replace("−", "-"))


def on_scale(value: float, kind: AnswerKind) -> bool:
    """On a scale to 100, a number such as 0.85 is more likely a share than a score."""
    return kind.low <= value <= kind.high and not (kind.high >= 100 and 0 < value < 1)


def mentions(text: str, kind: AnswerKind) -> Iterator[Mention]:
    """Each number in a `plain` text that could be its score."""
    text, is_other_scale = _without_range(text, kind)
    n_items, has_legend = len(_ITEM.findall(text)), len(_LEGEND.findall(text)) > 1
    is_given = False
    for score in _SCORE.finditer(text):
        before, after = around(text, *score.span())
        value, is_unsure = number(score["value"]), _UNSURE.match(after)
        top = number(score["top"]) if score["top"] else 100 if score["percent"] else None
        is_item = _ITEM.match(text, score.start()) and (n_items > 1 or value == 1 or score.start() > 0)
        if is_item or (has_legend and _LEGEND.match(text, score.start())):
            continue
        if _PART.match(after) or not (is_unsure or _ENDS.match(after)) or _NOT_GIVEN.search(before):
            continue
        if score["value"] in _SPELLED and not score["top"] and not re.match(r"\.?(?:\n|$)", after):
            continue
        role = _role(before, after, has_scale=bool(score["top"]))
        if role is None or (is_given and role <= Role.STATED and _is_supposed(before)):
            continue
        is_given = is_given or role not in (Role.ITEM, Role.PASSING)
        is_sound = on_scale(value, kind) and top in (None, kind.high) and not (is_unsure or is_other_scale)
        yield Mention(value if is_sound else math.nan, role, *score.span("value"))


def _is_supposed(before: str) -> bool:
    return bool(_SUPPOSED.search(before)) and not _REVISED.search(before)


def _without_range(text: str, kind: AnswerKind) -> tuple[str, bool]:
    """The text with echoes of the range struck out, and whether it names another scale."""
    tops = {number(top["top"] or top["points"]) for top in _TOP.finditer(text)}

    def strike(ends: re.Match[str]) -> str:
        is_named = ends["scale"] or ends["named"] or text[ends.start() - 1] + text[ends.end() : ends.end() + 2] == "():"
        if is_named:
            tops.add(number(ends["high"]))
        is_echo = number(ends["high"]) == kind.high and number(ends["low"]) in (kind.low, 0, 1)
        return "~" * len(ends[0]) if is_named or is_echo else ends[0]

    return _RANGE.sub(strike, text), bool(tops - {kind.high})


def _role(before: str, after: str, has_scale: bool) -> Role | None:
    if _UNDER_ASPECT.search(before) and not re.search(r"\n(?:- )?(?:final|overall)[\w ]*:\s$", before):
        return Role.ITEM
    if _FINAL.search(before):
        return Role.FINAL
    if (_LABELLED.search(before) and not _LISTED.search(before)) or _CONCLUDED.search(before):
        return Role.LABELLED
    if re.fullmatch(r"\n\(?", before):
        return Role.STATED
    if _SUB_SCORE.search(before) and not _LEAD_IN.search(before):
        is_title = has_scale and re.fullmatch(r"\n[^.\n]+", before) and not re.search(ASPECT, before)
        return Role.LEADING if is_title and not after.startswith(",") else Role.ITEM
    is_alone = re.search(r"(?:\n|[.!?] )$", before) and re.match(r"\.? ?(?:\n|$)", after)
    is_short = re.search(r"(?:\n|[.!?] )an? $", before) and after.startswith(".")
    if has_scale or is_alone or is_short or _GIVEN.search(before) or before.endswith("~, "):
        return Role.STATED
    # "I'd call it a 5." is too loose to read, but puts an earlier score in doubt.
    return Role.PASSING if re.search(r"\ban? $", before) and after[:1] in ("", ".", "\n") else None
