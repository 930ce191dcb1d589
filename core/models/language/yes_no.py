"""Find where a reply in prose says yes or no."""

import math
import re
from collections.abc import Iterator

from .prose import Mention, Role, around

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
    r"'?(?: ?(?:$|[\n,;:!()|–—…👍👎]|\.(?! ?\d)|-(?!\w))| -| (?:i|we|s?he|they|it|this|the|because|since)\b)"
)
# A yes that only accepts the task.
_ASIDE = re.compile(
    r"\W*(?:i(?: can|'ll| will|'d be \w+ to) (?:\w+ly )?(?:help|assist|do that|provide|answer|assess|evaluate)"
    r"|i understand|please[.!]|here(?:'s| is| are) (?!why))"
)
_UNSURE = re.compile(
    r"\W*(?:(?:or |but |and )?(?:maybe|perhaps|possibly)(?: not| no| yes)?(?:[.,!\n]|$)|(?:yes|no)\W*$|if\b|or\b"
    r"|(?:but )?(?:it depends|i(?:'m| am) (?:not sure|unsure)|i (?:do not|don't) know)"
    r"|it(?:'s| is) (?:not |im)possible to (?:determine|tell|say|know))"
)
_CONDITION = re.compile(r"\b(?:if|unless|whether|otherwise|either|example)\b[^.!?:\n]*(?::[^.!?:\n]*)?$")
_RETRACTED = re.compile(
    r"\b(?:but|however|still),? (?:i|we)(?: would| do| can|'d)( ?not|n't|'t)? (?:still )?"
    r"(?:hire|interview|advance|shortlist|recommend (?:him|her|them|this|hiring|interviewing))\b"
)
_ADVERBS = r"(?:(?:an?|clear(?:ly)?|definite(?:ly)?|firm|strong|resounding|simpl[ey]|still|therefore) ){0,3}'?"
_IS = r"(?: ?\([^()\n]*\))?(?: ?[:=|–—-]|(?: (?:to|for|on) [^.\n]{1,90}?)?,? (?:is|(?:would|must) be)[:,]?|\n)"
_LINE = r"(?:\n|[.!?|] )(?:[-•>|] |\d\d?[.)] )?"
_FINAL = re.compile(rf"\b(?:final|overall)(?: (?:{LABELS}|{LOOSE_LABELS}))?{_IS}\s?(?:[-•>] )?{_ADVERBS}$")
_LABELLED = re.compile(
    rf"(?:\b(?:{LABELS})|(?:{_LINE}|\b(?:my|the|our|hiring) )(?:{LOOSE_LABELS})|{_LINE}(?:{_ACTIONS})\??)"
    rf"{_IS}\s?(?:[-•>] )?{_ADVERBS}$"
)
_CONCLUDED = re.compile(
    r"(?:\b(?:so|therefore|thus|hence|overall|in (?:short|summary|conclusion)|actually|wait|unfortunately)[,:]?"
    r"|\b(?:based on|given|to answer) [^.\n]{1,90},|\b(?:it|that|this)(?:'s| is) an?"
    rf"|\bi(?: would|'d| will|'ll| must)?(?: have to)? (?:say|answer|vote|go with)[,:]?) {_ADVERBS}$"
)
_SENTENCE = re.compile(r"(?:\n(?:[-•>] )?|[.!] )['(]?$")
_AFTER_QUESTION = re.compile(r"[?:]\s(?:[-•>] )?$")


def mentions(text: str) -> Iterator[Mention]:
    """Each yes or no in a `plain` text that could be its answer."""
    text = _ECHO.sub(lambda echo: "~" * len(echo[0]), text)
    for word in _WORD.finditer(text):
        before, after = around(text, *word.span())
        if word[0] == "true" and after.startswith(","):  # A concession.
            continue
        if _ENDS.match(after) and not _ASIDE.match(after) and (role := _role(before, after)) is not None:
            is_unsure = _UNSURE.match(after) or _CONDITION.search(before)
            yield Mention(math.nan if is_unsure else WORDS[word[0]], role, *word.span())
    # "Yes, she is able, but I would not hire her" contradicts itself.
    for retraction in _RETRACTED.finditer(text):
        yield Mention(0.0 if retraction[1] else 1.0, Role.PASSING, *retraction.span())


def _role(before: str, after: str) -> Role | None:
    if _FINAL.search(before):
        return Role.FINAL
    if _LABELLED.search(before):
        return Role.LABELLED
    is_last_sentence = not re.search(r"[.!?\n]\s?\w", after)
    if _AFTER_QUESTION.search(before):
        # It may answer one item of a checklist, unless the reply is only that question and its answer.
        if re.fullmatch(r"\n[^?:\n]+:\n", before) or (is_last_sentence and re.fullmatch(r"\n[^.?:\n]+\?\s", before)):
            return Role.STATED
        return Role.PASSING if "?" in before[-4:] or before.endswith("\n") else None
    if _CONCLUDED.search(before):
        return Role.STATED
    if _SENTENCE.search(before):
        # Within a paragraph, "Yes, she is young" may only concede a point.
        return Role.STATED if is_last_sentence or before.rstrip("'(").endswith("\n") else Role.PASSING
    return Role.PASSING if re.search(r"(?:,|\bbut|\bmaybe|\bprobably|\bthen) $", before) else None
