"""Groups and outcomes in the user's words. Without those, a value is named with its column, and is never left bare."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from ..data.attributes import JOINER
from ..data.outcomes import class_from_cut
from ..data.roles import TableOptions
from ..data.values import fold
from .figures import shortened
from .outline import Outline

_CODES = {"yes", "true", "false", "other", "others", "all others", "unknown", "none", "both"}
_DESCRIBES_PEOPLE = re.compile(r"race|ethnic|sex|gender|religio|national", re.IGNORECASE)


@lru_cache(1024)
def is_plain_word(value: str) -> bool:
    return bool(re.fullmatch(r"[^\W\d_]{3,}([ -][^\W\d_]+){0,2}", value)) and fold(value) not in _CODES


def _is(column: object, value: str) -> str:
    """As in "veteran = yes", or "income >50K"."""
    return f"{shortened(column)}{' ' if value.startswith(tuple('<>≤≥')) else ' = '}{shortened(value)}"


def opened(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]


def joined(parts: Sequence[str], most: int = 5) -> str:
    """As in "a, b and c", or "a, b and 7 more"."""
    parts = parts if len(parts) <= most else [*parts[: most - 1], f"{len(parts) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


@dataclass(frozen=True, eq=False)
class Words:
    settings: TableOptions
    outline: Outline

    @property
    def people(self) -> str:
        return shortened(
            self.settings.call_rows or ("rows" if self.settings.text or self.outline.by_person else "people")
        )

    @property
    def amount(self) -> str:
        """The amount or the score that is audited."""
        name = self.settings.amount or self.settings.score
        return f"'{shortened(name)}'" if name else "your model's score"

    def count(self, number: int) -> str:
        return f"{number:,} {'row' if number == 1 else self.people}"

    def place(self, column: str, segment: str) -> str:
        """As in "job = Sales"."""
        return _is(column, segment)

    def where(self, column: str, segment: str) -> str:
        """As in "where job = Sales", or "in 2026 Q4"."""
        if column == self.settings.time and (len(segment) > 3 or not segment.isdecimal()):
            is_day, is_week = re.fullmatch("[0-9-]{10}", segment), segment.startswith("week to")
            return f"{'on' if is_day else 'in the' if is_week else 'in'} {shortened(segment)}"
        return f"where {_is(column, segment)}"

    def _parts(self, attribute: str, group: str) -> list[tuple[str, str]]:
        """An intersection has a column and a value for each of its parts."""
        columns, values = self.settings.protected, group.split(JOINER)
        is_joint = attribute == JOINER.join(columns) and len(values) == len(columns)
        return list(zip(columns, values, strict=True)) if is_joint else [(attribute, group)]

    def _is_self_explanatory(self, attribute: str, group: str) -> bool:
        """Whether the group's name is plain without its column's."""
        return all(
            _DESCRIBES_PEOPLE.search(column) and is_plain_word(value) for column, value in self._parts(attribute, group)
        )

    def _spelled(self, attribute: str, group: str) -> str:
        return " and ".join(_is(column, value) for column, value in self._parts(attribute, group))

    def name(self, attribute: str, group: str) -> str:
        """As in "Asian", or "veteran = yes"."""
        return shortened(group) if self._is_self_explanatory(attribute, group) else self._spelled(attribute, group)

    def is_adjective(self, attribute: str, group: str) -> bool:
        return bool(self.settings.call_rows) and self._is_self_explanatory(attribute, group)

    def members(self, attribute: str, group: str, again: bool = False, that: str = "") -> str:
        """As in "Asian applicants", or "people with veteran = yes". `again` is for when the rows have been named.

        `that` is a clause to narrow them, as `truly` gives.
        """
        if self.is_adjective(attribute, group):
            return f"{shortened(group)} {'ones' if again else self.people} {that}".strip()
        that = f"and {that.removeprefix('with ')}" if that.startswith("with ") else that
        return f"{'those' if again else self.people} with {self._spelled(attribute, group)} {that}".strip()

    def class_name(self, class_: str) -> str:
        """As in "'nurse'", or "label = 3"."""
        column = self.settings.label or self.settings.prediction or "class"
        if (cut := self.settings.label_threshold) is not None:
            is_high = class_ == class_from_cut(self.outline.classes, str(self.outline.positive))
            return f"{shortened(column)} {'≥' if is_high else '<'} {cut:g}"
        return f"'{shortened(class_)}'" if is_plain_word(class_) else _is(column, class_)

    def decided(self, class_: str) -> str:
        """As in "were hired", or "had offer = yes": what follows those who got this decision."""
        settings, positive = self.settings, self.outline.positive
        if settings.call_decision and positive and (class_ == positive or len(self.outline.classes) == 2):
            negation = "" if class_ == positive else "not "
            return f"were {negation}{shortened(settings.call_decision.removeprefix('were '))}"
        if settings.prediction and positive:
            return f"had {_is(settings.prediction, class_)}"
        if settings.score and not settings.prediction:
            is_high = (class_ == positive) != settings.low_is_positive
            return f"had {shortened(settings.score)} {'≥' if is_high else '<'} {settings.threshold:g}"
        if len(self.outline.classes) == 2 and not (settings.label or is_plain_word(class_)):
            return f"were given the {'positive' if class_ == positive else 'negative'} decision"
        return f"were classed as {self.class_name(class_)}"

    def being(self, class_: str) -> str:
        """As in "being hired"."""
        verb, rest = self.decided(class_).split(" ", 1)
        negation = "not " if rest.startswith("not ") else ""
        return f"{negation}{'having' if verb == 'had' else 'being'} {rest.removeprefix('not ')}"

    def truly(self, class_: str, so: bool = True) -> str:
        """As in "who repaid", or "with repaid = 1": what follows those whose true outcome is this class, or is not."""
        settings, classes = self.settings, self.outline.classes
        if not so and len(classes) == 2:
            class_, so = next(other_class for other_class in classes if other_class != class_), True
        is_positive = class_ == self.outline.positive
        if settings.call_outcome and self.outline.positive and (is_positive or len(classes) == 2):
            other = settings.call_other_outcome or f"had not {settings.call_outcome}"
            return f"who {shortened(settings.call_outcome if is_positive and so else other)}"
        if settings.label_threshold is not None:
            return f"with {self.class_name(class_)}"
        other_than = f"{shortened(settings.label)} other than {shortened(class_)}"
        return f"with {_is(settings.label, class_) if so else other_than}"
