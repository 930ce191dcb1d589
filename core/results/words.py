"""Groups and outcomes in the user's words. Without those, a value is named with its column, and is never left bare."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, wraps
from typing import Concatenate, ParamSpec, TypeVar, cast

from ..data.attributes import JOINER
from ..data.outcomes import class_from_cut
from ..data.roles import TableOptions
from ..data.values import fold
from .figures import shortened
from .group_names import may_be_young, names_persons, persons_of, preposition, trait
from .outcome_names import Event, event_of, named_event, names_nothing, names_prediction, says_yes
from .outline import Outline

_Names = ParamSpec("_Names")
_Text = TypeVar("_Text")
_CODES = {"yes", "true", "false", "other", "others", "all others", "unknown", "none", "both"}
_MASS_AMOUNT = re.compile(r"\b(pay|salary|income|compensation|rent)$")
_AMOUNT = re.compile(r"\b(score|rating|rate|limit|price|premium|amount|bonus|wage|cost|fee)$")
_SEGMENT = re.compile(
    r"\b(job|role|department|office|region|site|store|team|product|channel|stage|hospital|location|state|market|type)$"
)
_NOUN = "\0"  # No cell holds it, since `tidy` takes it out.
ANSWER_WORDS = 35
"""The most words that page one has for the answer to one question."""


@lru_cache(1024)
def is_plain_word(value: str) -> bool:
    return bool(re.fullmatch(r"[^\W\d_]{3,}([ -][^\W\d_]+){0,2}", value)) and fold(value) not in _CODES


def _is(column: object, value: str) -> str:
    """As in "veteran = yes", or "income >50K"."""
    return f"{shortened(column)}{' ' if value.startswith(tuple('<>≤≥')) else ' = '}{shortened(value)}"


def _marked(participle: str, is_so: bool) -> str:
    """True of a participle whether its verb is active or passive."""
    return f"were {'' if is_so else 'not '}marked as {participle}"


def _opposite(outcome: str) -> str | None:
    """The negation of the user's words for an outcome, where its first word shows how to form it."""
    verb, _, rest = outcome.partition(" ")
    if verb in ("were", "are"):
        return f"{verb} {rest[4:]}" if rest.startswith("not ") else f"{verb} not {rest}"
    return f"had not {outcome}" if re.search("(ed|aid)$", verb) else None


def spoken(column: str, most: int = 60) -> str:
    """A column's name in running text: "debt ratio" for `debt_ratio`, and in quotes unless it is made of words."""
    is_words = len(column) <= most and re.fullmatch(r"[A-Za-z]?[a-z]{2,}([_ ][A-Za-z]?[a-z]+)*", column)
    return column.replace("_", " ").lower() if is_words else f"'{shortened(column, most)}'"


def within(most: int, first: str, *others: str) -> str:
    """The `first` sentence, and then each of the `others` that still fits within `most` words."""
    for sentence in filter(None, others):
        if len(f"{first} {sentence}".split()) <= most:
            first = f"{first} {sentence}"
    return first


def fullest(most: int, *wordings: str) -> str:
    """The first of the `wordings` that has at most `most` words, or else the last."""
    return next((text for text in wordings if len(text.split()) <= most), wordings[-1])


def opened(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]


def joined(parts: Sequence[str], most: int = 5) -> str:
    """As in "a, b and c", or "a, b and 7 more"."""
    parts = parts if len(parts) <= most else [*parts[: most - 1], f"{len(parts) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _remembered(method: Callable[Concatenate["Words", _Names], _Text]) -> Callable[Concatenate["Words", _Names], _Text]:
    """Each of an audit's many findings asks for the same few phrases."""

    @wraps(method)
    def remembered(words: "Words", /, *names: _Names.args, **named: _Names.kwargs) -> _Text:
        if (key := (method, names, *named.items())) not in words.phrases:
            words.phrases[key] = method(words, *names, **named)
        return cast(_Text, words.phrases[key])

    return remembered


@dataclass(frozen=True, eq=False)
class Words:
    settings: TableOptions
    outline: Outline
    phrases: dict[object, object] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def people(self) -> str:
        """What the rows are. Where a person has several, they are not counted as persons, whatever they are called."""
        called = self.settings.call_rows
        if self.outline.by_person and (not called or names_persons(called)):
            return "applications" if self.persons.endswith(("applicants", "candidates")) else "cases"
        return shortened(called or ("rows" if self.settings.text else "people"))

    @cached_property
    def are_people(self) -> bool:
        """Whether each row is one person."""
        return not (self.outline.by_person or preposition(self.people))

    @cached_property
    def persons(self) -> str:
        """Whom the rows are about."""
        called = self.settings.call_rows
        if called and (names_persons(called) or not (self.outline.by_person or preposition(called))):
            return shortened(called)
        return (self.outline.by_person and persons_of(self.settings.unit or "", self.settings.protected)) or "people"

    @property
    def amount(self) -> str:
        """The amount or the score that is audited, as in "pay", "the credit limit" or "'x2'"."""
        if not (name := self.settings.amount or self.settings.score or self.settings.rank):
            return "the model's score"
        if _MASS_AMOUNT.search(words := spoken(name)):
            return words
        return f"the {words}" if _AMOUNT.search(words) else f"'{shortened(name)}'"

    @property
    def median(self) -> str:
        """As in "the median pay"."""
        amount = self.amount
        return (
            f"the median of {amount}"
            if amount.startswith(("'", "the model"))
            else f"the median {amount.removeprefix('the ')}"
        )

    def count(self, number: int) -> str:
        return f"{number:,} {'row' if number == 1 else self.people}"

    def place(self, column: str, segment: str) -> str:
        """As in "job = Sales"."""
        return _is(column, segment)

    def values_of(self, column: str) -> str:
        """As in "periods", "departments" or "values of 'x1'"."""
        if column == self.settings.time:
            return "periods"
        name = spoken(column)
        return f"{name}s" if _SEGMENT.search(name) else f"values of '{shortened(column)}'"

    def where(self, column: str, segment: str) -> str:
        """As in "where job = Sales", or "in 2026 Q4"."""
        if column == self.settings.time and (len(segment) > 3 or not segment.isdecimal()):
            is_day, is_week = re.fullmatch("[0-9-]{10}", segment), segment.startswith("week to")
            return f"{'on' if is_day else 'in the' if is_week else 'in'} {shortened(segment)}"
        return f"where {_is(column, segment)}"

    def _parts(self, attribute: str, group: str) -> list[tuple[str, str]]:
        """An intersection has a column and a value for each of its parts."""
        protected, values = self.settings.protected, group.split(JOINER)
        columns = protected if attribute == JOINER.join(protected) else attribute.split(JOINER)
        is_joint = set(columns) <= set(protected) and len(values) == len(columns)
        return list(zip(columns, values, strict=True)) if is_joint else [(attribute, group)]

    @_remembered
    def _described(self, attribute: str, group: str) -> tuple[str, str]:
        """The words that stand alone, with `_NOUN` where they need one, and the values that need their columns."""
        kinds: dict[str, list[str]] = {"adjective": [], "noun": [], "age": []}
        spelled = []
        for column, value in self._parts(attribute, group):
            found = trait(column, value, self.outline.groups.get(column, ()))
            if found and (found.kind == "adjective" or not kinds[found.kind]):
                kinds[found.kind].append(shortened(found.text))
            else:
                spelled.append(_is(column, value))
        if kinds["noun"] and may_be_young(self.persons):
            kinds["adjective"].append({"women": "female", "men": "male"}[kinds["noun"].pop()])
        return " ".join([*kinds["adjective"], *(kinds["noun"] or [_NOUN]), *kinds["age"]]), " and ".join(spelled)

    def name(self, attribute: str, group: str) -> str:
        """A group in a list, as in "Asian", "Black women" or "veteran = yes"."""
        words, spelled = self._described(attribute, group)
        words = " ".join(word for word in words.split(" ") if word != _NOUN)
        return f"{words} with {spelled}" if words and spelled else words or spelled

    def label(self, attribute: str, group: str) -> str:
        """A group at the side of a table, as in "Women", "Black", "Black women" or "veteran = yes"."""
        name = self.name(attribute, group)
        return name if self._described(attribute, group)[0] == _NOUN else opened(name)

    def short_label(self, attribute: str, group: str) -> str:
        """`label`, under a title that names the column. A value that needs its column is then left bare."""
        return group if self._described(attribute, group)[1] else self.label(attribute, group)

    def who(self, attribute: str, group: str, again: bool = False) -> str:
        """A group's people, as in "women", "Asian applicants" or "people with veteran = yes".

        `again` is for when people have just been named, and gives "those with veteran = no".
        """
        words, spelled = self._described(attribute, group)
        noun = "those" if again and words.startswith(_NOUN) else self.persons
        return words.replace(_NOUN, noun) + (f" with {spelled}" if spelled else "")

    def between(self, attribute: str, group: str, other: str) -> str:
        """As in "between women and men", or "between Black and White applicants"."""
        first, second, noun = self.who(attribute, group), self.who(attribute, other, again=True), f" {self.persons}"
        return f"between {first.removesuffix(noun) if second.endswith(noun) else first} and {second}"

    @_remembered
    def members(self, attribute: str, group: str, again: bool = False, that: str = "") -> str:
        """A group's rows: `who`, where rows are people, or else as in "visits by Black patients".

        `that` is a clause to narrow them, as `truly` gives.
        """
        words, spelled = self._described(attribute, group)
        rows = "those" if again else self.people
        if self.are_people:
            text = self.who(attribute, group, again)
        elif words == _NOUN:
            text = f"{rows} with {spelled}"
        else:
            text = f"{rows} {preposition(self.people) or 'for'} {self.who(attribute, group)}"
        that = f"and {that.removeprefix('with ')}" if spelled and that.startswith("with ") else that
        return f"{text} {that}".strip()

    def class_name(self, class_: str) -> str:
        """As in "'nurse'", or "label = 3"."""
        column = self.settings.label or self.settings.prediction or "class"
        if (cut := self.settings.label_threshold) is not None:
            is_high = class_ == class_from_cut(self.outline.classes, str(self.outline.positive))
            return f"{shortened(column)} {'≥' if is_high else '<'} {cut:g}"
        return f"'{shortened(class_)}'" if is_plain_word(class_) else _is(column, class_)

    @_remembered
    def _true_event(self, class_: str) -> Event | None:
        label = self.settings.label
        return (
            event_of(label, class_, self.outline.classes) if label and self.settings.label_threshold is None else None
        )

    @_remembered
    def named_decision(self, class_: str) -> str | None:
        """`decided`, where the user's words or the table's names say what the decision is."""
        settings, positive, classes = self.settings, self.outline.positive, self.outline.classes
        if settings.call_decision and positive and (class_ == positive or len(classes) == 2):
            negation = "" if class_ == positive else "not "
            return f"were {negation}{shortened(settings.call_decision.removeprefix('were '))}"
        if settings.stages:
            # Where cases are open, the share that reaches the last stage is a projection.
            verbs = ("would reach", "would not reach") if self.outline.open_cases else ("reached", "did not reach")
            return f"{verbs[class_ != positive]} '{shortened(positive, 30)}'"
        if settings.is_ranked:
            return f"were {'' if class_ == positive else 'not '}{settings.cut.place}"
        if not positive or (settings.score and not settings.prediction):
            return None
        column, truth = settings.prediction or settings.selected, self._true_event(class_)
        if column and (event := event_of(column, class_, classes)):
            if not event.is_decision or names_prediction(column) or (truth and truth.past == event.past):
                return event.predicted
            return event.happened if event.past.startswith("were ") else _marked(event.past, not event.is_negated)
        if truth and (not column or (names_prediction(column) and names_nothing(column))):
            return truth.predicted
        is_yes = says_yes(class_, classes)
        if column and is_yes is not None and re.fullmatch("[a-z]{3,}ed", fold(column)) and not names_nothing(column):
            return _marked(fold(column), is_yes)
        return None

    @_remembered
    def decided(self, class_: str) -> str:
        """As in "were hired", or "had tier = 2": what follows those who got this decision."""
        settings, positive = self.settings, self.outline.positive
        if named := self.named_decision(class_):
            return named
        if settings.prediction and positive:
            return f"had {_is(settings.prediction, class_)}"
        if settings.score and not settings.prediction:
            name = spoken(settings.score)
            score = f"{'an' if name[0].lower() in 'aeio' else 'a'} {name}" if name.endswith(" score") else "a score"
            is_high = (class_ == positive) != settings.low_is_positive
            return f"had {score} {'of' if is_high else 'below'} {settings.threshold:g}{' or more' if is_high else ''}"
        if not settings.label and (answer := settings.answer_given(class_, class_ == positive)):
            return answer
        if len(self.outline.classes) == 2 and not (settings.label or is_plain_word(class_)):
            return f"were given the {'positive' if class_ == positive else 'negative'} decision"
        return f"were classed as {self.class_name(class_)}"

    def is_negated(self, class_: str) -> bool:
        """Whether `decided` has a negation. Before "more often" or "less often", that reads as its opposite."""
        return bool(re.search(r"\b(not?|never)\b", self.decided(class_), re.IGNORECASE))

    def being(self, class_: str) -> str:
        """As in "being hired"."""
        verb, rest = self.decided(class_).split(" ", 1)
        if verb in ("reached", "did", "would"):
            return f"reaching {rest}" if verb == "reached" else rest.replace("reach", "reaching", 1)
        negation = "not " if rest.startswith("not ") else ""
        return f"{negation}{'having' if verb == 'had' else 'being'} {rest.removeprefix('not ')}"

    def chance(self, class_: str, whose: str = "the") -> str:
        """What a model's number from 0 to 1 is, as in "the chance of being hired"."""
        if self.settings.chance == "score":
            return f"{whose} score (rescaled to run from 0 to 100)"
        return f"{whose} chance of {self.being(class_)}"

    @property
    def relative(self) -> str:
        """The pronoun that opens a clause about the rows."""
        return "who" if self.are_people else "that"

    def happened(self, class_: str) -> str | None:
        """As in "repaid", or of visits "ended in readmission". It is None for a true outcome that has no words."""
        settings, is_positive = self.settings, class_ == self.outline.positive
        event, called = self._true_event(class_), None
        event = None if event and event.may_be_active else event
        if (outcome := settings.call_outcome) and self.outline.positive:
            if not (is_positive or len(self.outline.classes) == 2):
                return None
            called = outcome if is_positive else settings.call_other_outcome
            event = named_event(outcome)
            event = event.negated(not is_positive) if event and event.happened == outcome else None
            if not (called or event):
                called = _opposite(outcome)
        if event and not self.are_people and called in (None, event.happened):
            return event.ended
        return shortened(called) if called else event.happened if event else None

    def truly(self, class_: str, so: bool = True) -> str:
        """As in "who repaid", or "with y = 1": what follows those whose true outcome is this class, or is not."""
        settings, classes = self.settings, self.outline.classes
        if not so and len(classes) == 2:
            class_, so = next(other_class for other_class in classes if other_class != class_), True
        if so and (happened := self.happened(class_)):
            return f"{self.relative} {happened}"
        is_called = settings.call_outcome and class_ == self.outline.positive
        if is_called and (other := settings.call_other_outcome or _opposite(str(settings.call_outcome))):
            return f"{self.relative} {shortened(other)}"
        if settings.label_threshold is not None:
            return f"with {self.class_name(class_)}"
        other_than = f"{shortened(settings.label)} other than {shortened(class_)}"
        return f"with {_is(settings.label, class_) if so else other_than}"
