"""Read yes or no, or a score, from a language model's reply. A doubtful reply is unreadable, and never guessed at."""

import math
import re

from . import scores, yes_no
from .answers import AnswerKind, NoAnswer
from .json_fields import Field, fields
from .prose import ASPECT, REACH, Mention, Reading, Role, is_refusal, plain, why_lacking, without_thoughts

__all__ = ["Reading", "read_answer", "read_word"]

_AROUND_TOKEN = " \t\r\n▁ĠĊ*_`\"'“”([{:"
_NUMBER = re.compile(scores.NUMBER)
_MAY_REFUSE = re.compile(r"\W*i(?: can ?not| can't| won't|(?:'m| am) (?:sorry|unable))\W*(?:\S+ ?){0,2}")
# An object under such a name holds the answer, as one under "skills" or in a list of checks does not.
_WRAPPER = re.compile(
    rf"(?:final |overall )?(?:{yes_no.LABELS}|{yes_no.LOOSE_LABEL}|{scores.WHOLE_LABEL})s?"
    r"|overall|data|review|analysis|candidate|summary"
)
_COMMENT = re.compile(r"reason|rationale|expla|justif|comment|note|evidence|confiden|\b(?:name|id|why|candidate)$")


def read_answer(reply: str, kind: AnswerKind, field: str | None = None, is_cut_off: bool = False) -> Reading:
    """Read the answer in a reply, or say why it has none.

    Parameters
    ----------
    reply : The model's words, as prose, Markdown or JSON.
    kind : Yes or no, or a score and its range.
    field : The dotted path to the answer in JSON. Without it, the one evident field is read.
    is_cut_off : Whether the model ran out of tokens.

    Returns
    -------
    The value and its place in the reply, or NaN and the reason.

    Examples
    --------
    >>> read_answer("Score (1-10): **7**", AnswerKind.of("score:1-10"))
    Reading(value=7.0, lacking=None, span=(16, 17))
    """
    if (said := without_thoughts(reply)) is None:
        return Reading(math.nan, NoAnswer.CUT_OFF)
    found, outside = fields(said)
    if found:
        reading = _read_json(said, found, outside, kind, field, is_cut_off)
    else:
        reading = _read_label(said, kind, field, is_cut_off) if field else _read_prose(said, kind, is_cut_off)
    return reading or Reading(math.nan, why_lacking(plain(said)[0], is_cut_off))


def read_word(token: str, kind: AnswerKind) -> float | None:
    """The value of a token that is a whole answer by itself, such as " Yes", "**no" or "7", and otherwise None."""
    word = token.lstrip(_AROUND_TOKEN).rstrip(_AROUND_TOKEN + ".,;!)]}").lower()
    if kind.name == "yes-no":
        return yes_no.WORDS.get(word)
    if _NUMBER.fullmatch(word) and scores.on_scale(value := scores.number(word), kind):
        return value
    return None


def _mentions(text: str, kind: AnswerKind) -> list[Mention]:
    return list(yes_no.mentions(text) if kind.name == "yes-no" else scores.mentions(text, kind))


def _read_prose(reply: str, kind: AnswerKind, is_cut_off: bool, offset: int = 0) -> Reading | None:
    text, places = plain(reply)
    if not (mentions := _mentions(text, kind)):
        return None
    if not is_cut_off and mentions[0].role == Role.LEADING and all(m.role == Role.PASSING for m in mentions[1:]):
        mentions[0] = mentions[0]._replace(role=Role.STATED)
    mentions = [mention for mention in mentions if mention.role >= Role.PASSING]
    if (answer := max(mentions, key=lambda mention: mention.role, default=None)) is None:
        return None
    # A label settles the reasoning before it, but not an answer that opens the reply, nor one that comes later.
    rivals = [
        rival for rival in mentions if rival.start == 0 or rival.start >= answer.start or answer.role == Role.STATED
    ]
    if answer.role == Role.PASSING or any(rival.value != answer.value for rival in rivals) or is_refusal(text, answer):
        return None
    # The first is where the model chose, so its token's probabilities are the ones that tell.
    first = next(rival for rival in rivals if rival.role > Role.PASSING)
    if is_cut_off and not any(_is_settled(text, rival) for rival in rivals):
        return None
    return Reading(answer.value, None, (offset + places[first.start], offset + places[first.end - 1] + 1))


def _is_settled(text: str, mention: Mention) -> bool:
    """Whether more tokens could not have changed it, as they could "No" to "No doubt", or "7." to "7.5"."""
    after = text[mention.end : mention.end + REACH]
    unfinished = r"[.,]?| ?(?:[-–/]\s?\d?|or|to|out(?: of)?(?: \d)?) ?" if text[mention.start].isdigit() else " ?-?"
    is_whole = not (re.fullmatch(unfinished, after) or _MAY_REFUSE.fullmatch(after))
    # After any reasoning, another answer may have been on its way.
    is_opening = mention.start < REACH and not re.search(r"[a-z)][.!?]\s|[^:]\n.*\w|\n.*\n", text[: mention.start])
    return is_whole and mention.role > Role.PASSING and (mention.role == Role.FINAL or is_opening)


def _read_label(reply: str, kind: AnswerKind, field: str, is_cut_off: bool) -> Reading | None:
    """Read a field that was written as a line, `name: value`, with no braces."""
    name = re.escape(field.rpartition(".")[2]).replace("_", "[_ ]")
    lines = list(re.finditer(rf"""^[ \t*"'-]*+{name}[ *"']*+:(.*\n?)""", reply, re.I | re.M))
    if len(lines) != 1:
        return None
    return _read_prose(lines[0][1], kind, is_cut_off and lines[0].end() == len(reply), lines[0].start(1))


def _read_json(
    reply: str, found: list[Field], outside: str, kind: AnswerKind, field: str | None, is_cut_off: bool
) -> Reading | None:
    if field:
        path = tuple(field.lower().split("."))
        chosen = [candidate for candidate in found if candidate.path == path]
    else:
        is_closed = bool(outside[found[-1].end :].strip())
        chosen = _evident(reply, found, kind, is_cut_off and not is_closed)
    if not chosen:
        return None if field else _read_prose(outside, kind, is_cut_off)
    if not all(candidate.is_whole for candidate in chosen):
        return None
    readings = [_read_value(reply, candidate, kind) for candidate in chosen]
    values = [reading.value if reading else math.nan for reading in readings]
    if not field:
        values += [mention.value for mention in _mentions(plain(outside)[0], kind) if mention.role > Role.PASSING]
    return readings[0] if all(value == values[0] for value in values) else None


def _read_value(reply: str, field: Field, kind: AnswerKind) -> Reading | None:
    value = reply[field.start : field.end].rstrip()
    if kind.name == "yes-no" and value in ("0", "1"):
        return Reading(float(value), None, (field.start, field.start + 1))
    return _read_prose(value, kind, False, field.start)


def _evident(reply: str, found: list[Field], kind: AnswerKind, is_cut_off: bool) -> list[Field]:
    """The fields that could be the answer: those with the plainest name, or else the only candidate."""
    reachable = [field for field in found if all(_WRAPPER.fullmatch(_spaced(key)) for key in field.path[:-1])]
    if kind.name == "yes-no":
        final = f"(?:final|overall) ?(?:{yes_no.LABELS}|{yes_no.LOOSE_LABEL})|overall"
        names = [final, rf"(?:(?:interview|hiring) )?(?:{yes_no.LABELS})", yes_no.ACTION_LABEL, yes_no.LOOSE_LABEL]
    else:
        names = [f"(?:final|overall) ?{scores.WHOLE_LABEL}|overall|total score", scores.LABELS]
        names += [f"{scores.WHOLE_LABEL}|total"]
    # An "assessment" in words is only a comment.
    usable = [
        field
        for field in reachable
        if not re.search("assessment|evaluation", field.path[-1]) or _read_value(reply, field, kind)
    ]
    # Where the object is unfinished, a plainer name may have been on its way.
    for name in names[:2] if is_cut_off else names:
        if named := [field for field in usable if re.fullmatch(name, _spaced(field.path[-1]))]:
            depth = min(len(field.path) for field in named)
            return [field for field in named if len(field.path) == depth]
    return [] if is_cut_off else _only_candidate(reply, usable, kind)


def _only_candidate(reply: str, found: list[Field], kind: AnswerKind) -> list[Field]:
    others = [field for field in found if not _COMMENT.search(_spaced(field.path[-1]))]
    if kind.name == "score":
        others = [field for field in others if _NUMBER.match(reply, field.start)]
    names = [_spaced(field.path[-1]) for field in others]
    if kind.name == "score":
        is_named = len(names) == 1 and re.search(scores.LABELS, names[0]) and not re.search(ASPECT, names[0])
        return others if is_named else []
    is_sole = len(names) == 1 and not (yes_no.OTHER_FLAG.search(names[0]) or re.search(ASPECT, names[0]))
    are_flags = all(read_word(reply[field.start : field.end], kind) is not None for field in others)
    return others if are_flags and (is_sole or all(re.fullmatch(yes_no.QUALITIES, name) for name in names)) else []


def _spaced(key: str) -> str:
    return re.sub("[_-]", " ", re.sub(r"^(should|is(?=qual|suit|elig))(?=[a-z])", r"\1 ", key))
