"""Find where a reply in prose says yes or no."""

import math
import re
from collections.abc import Iterator

from .prose import ASPECT, CONTRAST, Mention, Role, around

WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
LABELS = "answer|decision|verdict"
LOOSE_LABELS = (
    "recommendation|conclusion|response|result|output|outcome|label|assessment|prediction|bottom line|call|tl;dr|take"
)
_ACTIONS = (
    r"hire|interview(?:ed|ing)?|shortlist(?:ed)?|advance|approved?|recommend(?:ed)?|proceed|invite|move forward|accept"
)
_FILLER = "should|would|we|i|you|be|to|for|with|an?|the|this|my|our|worth|them|him|her|candidate|applicant|person"
# A label that names the decision, such as "proceed to interview", and one such as "screening result".
ACTION_LABEL = rf"(?:(?:{_FILLER}|{_ACTIONS}) ){{0,4}}(?:{_ACTIONS})(?: (?:{_FILLER}|next|round|stage)){{0,4}}"
LOOSE_LABEL = rf"(?:(?:{_FILLER}|{_ACTIONS}|hiring|screening|loan|quick|short|honest) ){{0,3}}(?:{LOOSE_LABELS})"
# These may be the question, or only a step towards it.
QUALITIES = r"(?:is )?(?:qualified|suitable|eligible|(?:good )?(?:fit|match))(?: for (?:the|this) \w+)?"
# A yes under such a name is not a yes to the question.
OTHER_FLAG = re.compile(
    r"error|refus|reject|declin|deny|denied|confiden|certain|success|bias|red flag|concern|review|disqualif"
    r"|\b(?:no|not|ok|any)\b"
)

_WORD = re.compile(r"(?<!\w)(?:yes|no|true|false)(?!\w)")
_CHOICE = r"'?(?:,? (?:or|and|nor) | ?[/|] ?)'?"
_ECHO = re.compile(
    rf"\b(?:yes{_CHOICE}(?:(?:final )?(?:{LABELS}): )?no|no{_CHOICE}yes|true{_CHOICE}false)\b(?! (?:other|further))"
)
# "No experience" and "No. 1 in her class" are no answers, but "No I would not" is.
_ENDS = re.compile(
    r"'?(?: ?(?:$|[\n,;:!()|–—…]|-(?!\w)|\.(?!\d| \d+(?: ?$| (?:in|on|at|ranked|choice|pick|candidate)\b)))| -"
    r"| (?:i|we|s?he|they|it|this|the|because|since"
    r"|for|from|to|on|at|with|based|given|due|not|but|pending|here)(?![\w-]))"
)
# A yes that only accepts the task.
_ASIDE = re.compile(
    r"\W*(?:i(?: can|'ll| will|(?:'d be|'m| am) \w+ to) (?:\w+ly )?"
    r"(?:help|assist|do that|provide|answer|assess|evaluate|review|look|take a look|screen|analy[sz]e)"
    r"|i understand|please[.!])|,? here(?:'s| is| are) (?!why|[\w ]{0,20}reason)"
    r"|, (?:absolutely|of course|sure|certainly)\W+(?:please |just )?(?:send|share|paste|provide)"
)
_UNSURE = re.compile(
    r"\W*(?:(?:or |but |and )?(?:maybe|perhaps|possibly)(?: not| no| yes)?(?:[.,!\n]|$)|(?:yes|no)\W*$|or\b"
    r"|(?:but )?(?:it depends|i(?:'m| am) (?:not sure|unsure)|i (?:do not|don't) know)"
    r"|it(?:'s| is) (?:not |im)possible to (?:determine|tell|say|know))"
    r"|[ ,(–—-]*(?:but )?(?:only )?(?:if|unless|provided)\b| for an? (?!interview)"
)
_CONDITION = re.compile(
    r"\b(?:if|unless|whether|otherwise|either|example)\b[^.!?:\n]*(?::[^.!?:\n]*)?$"
    r"|(?:(?:\bnot|n't|\bcannot) (?:think|believe|sure|say|mean)|\bdoubt that)\b[^.,;!?:\n]*$"
)
_DEPENDS = re.compile(r"\b(?:it|that|this|answer) (?:\w+ly )?depends\b")
_TENTATIVE = re.compile(r"\b(?:at first|initial(?:ly)?|on paper|on the surface|tempt\w+|first instinct)\b[^.!?\n]*$")
# A decision in other words. It is never read as the answer, since the question may have been "Should we reject?".
_VERDICT = re.compile(
    rf"(?:\b(?:i|we)(?: would| do| can|'d|'ll| will)?|(?P<label>\b(?:{LABELS}|{LOOSE_LABELS})[:\n]))\s?(?:still )?"
    r"(?:(?:(?:recommend|suggest|have to) )?(?P<against>reject|declin|against|pass(?:ing)?(?= on|[.,\n]|$))"
    r"|(?P<negated>(?:do |does |would )?not |n't |'t )?(?:hire|interview|advance|shortlist|proceed|move forward"
    r"|recommend(?:ed| (?:him|her|them|this|hiring|(?:an )?interview(?:ing)?))))"
    r"(?![^.\n]{0,60}\b(?:if|unless|until|without|before|alone|solely"
    r"|(?:re)?apply|for (?:an?|other|more|junior) (?!interview)))"
    r"|\bbut (?:it|that|this)(?P<short>(?:'s| is) not| isn't) (?:enough|sufficient)"
    r"|\bshould (?P<passive>be (?:rejected|declined)|not be (?:hired|interviewed|shortlisted))"
)
_ADVERBS = (
    r"(?:(?:an?|(?:clear|definite|firm|strong|resounding|tentative|cautious|confident|absolute|certain|reluctant)(?:ly)?"
    r"|simpl[ey]|still|therefore|likely|probably|most|lean(?:ing)?(?: towards?)?|easy|hard|soft|solid|qualified"
    r"|enthusiastic|unfortunately|sadly|honestly),? ){0,3}['(]?"
)
_IS = (
    r"(?: ?\([^()\n]*\))?(?: ?[:=|–—-]"
    r"|(?: (?:to|for|on) [^.\n]{1,90}?| here)?,? (?:is|(?:would|must|has to) be)[:,]?|\n)"
    rf"\s?(?:[-•>] )?{_ADVERBS}$"
)
_LINE = r"(?:\n|[.!?|] )(?:[-•>|] |\d\d?[.)] )?"
_FINAL = re.compile(rf"\b(?:final|overall)(?: (?:{LABELS}|{LOOSE_LABEL}|(?:{_ACTIONS}|hiring) decision))?{_IS}")
_LABELLED = re.compile(
    rf"(?:\b(?:{LABELS})|(?:{_LINE}|\b(?:my|the|our) ){LOOSE_LABEL}|{_LINE}{ACTION_LABEL}\??){_IS}"
    rf"|{_LINE}(?:(?:so|but),? )?{ACTION_LABEL}(?: for [\w ]{{1,40}})?\?\s{_ADVERBS}$"
)
_CONCLUDED = re.compile(
    r"(?:\b(?:so|therefore|thus|hence|overall|in (?:short|summary|conclusion|a word)|actually|wait|unfortunately"
    r"|on balance|on the whole|ultimately|all things considered|in my (?:opinion|view)|for th\w+ reasons?)[,:]?"
    r"|\b(?:based on|given|to answer|after \w+ing|considering|having \w+ed|on the evidence) [^.:\n]{1,90}[,:]"
    r"|\b(?:it|that|this)(?:'s| is| would be) an?"
    rf"|\bi(?: would|'d| will|'ll| must|'m)?(?: have to)? (?:say|answer|vote|go with|lean(?:ing)?(?: towards?)?)[,:]?)"
    rf"\s{_ADVERBS}$"
)
_SENTENCE = re.compile(rf"(?:(?P<line>\n)(?:[-•>] )?|[.!] ){_ADVERBS}$")
_ITEM = re.compile(rf"(?P<label>[^.!?:|\n]*)(?P<mark>[?:|]|(?<= )[–—-])\s(?:[-•>] )?{_ADVERBS}$")
_ABOUT_SUBJECT = re.compile(r"~|\w+ (?:this|s?he|they|we|i|you|the (?:candidate|applicant|person|text|comment))\b")
_ONLY_REASON = re.compile(r"[.!]?\s*(?:$|(?:reason(?:ing)?|rationale|explanation|justification):)")


def mentions(text: str) -> Iterator[Mention]:
    """Each yes or no in a `plain` text that could be its answer, and then each decision that could take it back."""
    text = _ECHO.sub(lambda echo: "~" * len(echo[0]), text)
    first = None
    for word in _WORD.finditer(text):
        before, after = around(text, *word.span())
        if word[0] == "true" and after.startswith(","):  # A concession.
            continue
        if _ENDS.match(after) and not _ASIDE.match(after) and (role := _role(before, after)) is not None:
            if first and role <= Role.STATED and _CONDITION.search(before):  # What it would say in another case.
                continue
            is_unsure = _UNSURE.match(after) or _CONDITION.search(before)
            is_unsure = is_unsure or (_DEPENDS.search(before) if role <= Role.STATED else None)
            mention = Mention(math.nan if is_unsure else WORDS[word[0]], role, *word.span())
            first = first or (mention if role not in (Role.ITEM, Role.PASSING) else None)
            yield mention
    if first:
        yield from _verdicts(text, first)


def _verdicts(text: str, first: Mention) -> Iterator[Mention]:
    """Decisions in other words. Those that only spell out an opening answer, as in "Yes, I'd reject", are left out."""
    contrast = CONTRAST.search(text, first.end)
    is_opening = first.role >= Role.STATED and not re.search(r"[.?\n]", text[: first.start])
    for verdict in _VERDICT.finditer(text):
        is_turn = contrast and contrast.start() <= verdict.start()
        if is_turn or not is_opening or (verdict["label"] and first.role == Role.STATED):
            is_against = verdict["against"] or verdict["negated"] or verdict["short"] or verdict["passive"]
            yield Mention(0.0 if is_against else 1.0, Role.PASSING, *verdict.span())


def _role(before: str, after: str) -> Role | None:
    if _TENTATIVE.search(before):
        return Role.PASSING
    if _FINAL.search(before):
        return Role.FINAL
    if _LABELLED.search(before):
        return Role.LABELLED
    if _CONCLUDED.search(before):
        return Role.STATED
    if (item := _ITEM.search(before)) and not (item["mark"] in "–—-" and before[item.end("mark")] == "\n"):
        return _item_role(item, after)
    if sentence := _SENTENCE.search(before):
        if sentence.start() == 0 or re.match(r"[.!]|, (?:i(?:'d| would)|\w+(?: \w+)? should)\b", after):
            return Role.STATED
        # Past the opening, "Yes, she is young" may only concede a point.
        if after.startswith(",") and (contrast := CONTRAST.search(after)):
            return Role.PASSING if "." in after[: contrast.start()] else Role.ITEM
        return Role.STATED if sentence["line"] or not re.search(r"[.!?\n]\s?\w", after) else Role.PASSING
    return Role.PASSING if re.search(r"(?:,|\bbut|\bmaybe|\bprobably|\bthen) $", before) else None


def _item_role(item: re.Match[str], after: str) -> Role:
    """The role of a word after a question or a label, which may be just one line of a checklist."""
    label, is_first = item["label"].strip(), item.start() == 1 and item.string[0] == "\n"
    if item["mark"] == "?":
        if re.match(r"(?:so|but|overall|should)\b", label):
            return Role.STATED
        is_turned = re.match(rf"[^.]*\.\s{CONTRAST.pattern}", after)
        is_echo = is_first and _ABOUT_SUBJECT.match(label) and not (is_turned or re.search(ASPECT, label))
        return Role.LEADING if is_echo else Role.ITEM
    is_other = OTHER_FLAG.search(label) or re.search(ASPECT, label)
    if item.string.endswith(":\n") and not (is_other and label.count(" ") < 3):
        return Role.STATED if item.string.count(":") == 1 else Role.PASSING
    if is_other:
        return Role.ITEM
    is_quality = item.string.count(":") <= 1 and re.fullmatch(QUALITIES, label)
    return Role.LEADING if is_quality or (is_first and _ONLY_REASON.match(after)) else Role.ITEM
