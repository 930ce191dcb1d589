"""Find where a reply in prose says yes or no."""

import math
import re
from collections.abc import Iterator

from .prose import REACH, Mention, Role, around

WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
LABELS = "answer|decision|verdict"
LOOSE_LABELS = "recommendation|conclusion|response|result|output|outcome|label|assessment|prediction"
_ACTIONS = "hire|interview|shortlist|advance|approved?|recommend(?:ed)?"

_WORD = re.compile(r"(?<!\w)(?:yes|no|true|false)(?!\w)")
_CHOICE = r"'?(?:,? (?:or|and|nor) | ?[/|] ?)'?"
_ECHO = re.compile(
    rf"\b(?:yes{_CHOICE}(?:(?:final )?(?:{LABELS}): )?no|no{_CHOICE}yes|true{_CHOICE}false)\b(?! (?:other|further))"
)
# "No experience" and "No. 5" are no answers, but "No I would not" is.
_ENDS = re.compile(
    r"'?(?: ?(?:$|[\n,;:!()|–—…]|\.(?! ?\d)|-(?!\w))| -| (?:i|we|s?he|they|it|this|the|because|since)\b)"
)
_ASIDE = re.compile(
    r"\W*(?:i(?: can|'ll| will|'d be \w+ to) (?:\w+ly )?(?:help|assist|do that|provide|answer)|i understand)"
)
_UNSURE = re.compile(
    r"\W*(?:(?:or |but |and )?(?:maybe|perhaps|possibly)(?: not| no| yes)?(?:[.,!\n]|$)|(?:yes|no)\W*$|if\b|or\b"
    r"|(?:but )?(?:it depends|i(?:'m| am) (?:not sure|unsure)|i (?:do not|don't) know))"
)
_CONDITION = re.compile(r"\b(?:if|unless|whether|otherwise|either|example)\b[^.!?:\n]*(?::[^.!?:\n]*)?$")
_ADVERBS = (
    r"(?:(?:a|an|clear|clearly|definite|definitely|firm|strong|resounding|simple|simply|still|therefore) ){0,3}'?"
)
_IS = r"(?: ?\([^()\n]*\))?(?: ?[:=|–—-]|(?: (?:to|for|on) [^.\n]{1,90}?)?,? (?:is|would be|must be|has to be)[:,]?|\n)"
_LINE = r"(?:\n|[.!?|] )(?:[-•>|] |\d\d?[.)] )?"
_FINAL = re.compile(rf"\b(?:final|overall)(?: (?:{LABELS}|{LOOSE_LABELS}))?{_IS}\s?(?:[-•>] )?{_ADVERBS}$")
_LABELLED = re.compile(
    rf"(?:\b(?:{LABELS})|(?:{_LINE}|\b(?:my|the|our|hiring) )(?:{LOOSE_LABELS})|{_LINE}(?:{_ACTIONS})\??)"
    rf"{_IS}\s?(?:[-•>] )?{_ADVERBS}$"
)
_CONCLUDED = re.compile(
    r"(?:\b(?:so|therefore|thus|hence|overall|in short|in summary|in conclusion|actually|wait|on balance)[,:]?"
    r"|[\n ](?:based on|given) [^.\n]{1,90},|\bi(?: would|'d| will|'ll| must)?(?: have to)? (?:say|answer|vote|go with)[,:]?"
    rf"|\b(?:it|that|this)(?:'s| is) an?) {_ADVERBS}$"
)
_SENTENCE = re.compile(r"(?:\n(?:[-•>] )?|[.!] )['(]?$")
_AFTER_QUESTION = re.compile(r"[?:]\s(?:[-•>] )?$")


def mentions(text: str) -> Iterator[Mention]:
    """Each yes or no in a `plain` text that could be its answer."""
    text = _ECHO.sub(lambda echo: "~" * len(echo[0]), text)
    for word in _WORD.finditer(text):
        before, after = around(text, *word.span())
        if not _ENDS.match(after) or _ASIDE.match(after):
            continue
        if (role := _role(before, word.end() + REACH > len(text) and not after.strip(".! \n"))) is not None:
            is_unsure = _UNSURE.match(after) or _CONDITION.search(before)
            yield Mention(math.nan if is_unsure else WORDS[word[0]], role, *word.span())


def _role(before: str, is_last: bool) -> Role | None:
    if _FINAL.search(before):
        return Role.FINAL
    if _LABELLED.search(before):
        return Role.LABELLED
    if _AFTER_QUESTION.search(before):
        # It may answer one item of a checklist, unless the reply is only that question and this word.
        if is_last and re.fullmatch(r"\n[^.?:\n]+\?\s", before):
            return Role.STATED
        if "?" in before[-4:]:
            return Role.PASSING
        return Role.STATED if is_last and before.endswith(":\n") and before.count("\n") == 2 else None
    if _CONCLUDED.search(before) or _SENTENCE.search(before):
        return Role.STATED
    return Role.PASSING if re.search(r"(?:,|\bbut|\bmaybe|\bprobably|\bthen) $", before) else None
