"""The kinds of answer that a prompt can ask for, and why a reply may hold none."""

import re
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, Self

from ...errors import InputError

LIST_SIZE = 8
_NUMBER = r"\s*(-?\d{1,9}(?:\.\d+)?)\s*"


class NoAnswer(IntEnum):
    """These stand in place of a decision's position, where -1 is a plain lack of one."""

    REFUSED = -2
    CUT_OFF = -3
    UNREADABLE = -4

    @property
    def column(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class AnswerKind:
    """Yes is 1 and no is 0, and a score runs from `low` to `high`."""

    name: Literal["yes-no", "score", "ranking"] = "yes-no"
    low: float = 0
    high: float = 1

    @classmethod
    def of(cls, typed: str | None) -> Self:
        text = (typed or "yes-no").strip().lower().replace("–", "-")
        if re.fullmatch(r"yes[-/_ ]?no", text):
            return cls()
        if text == "ranking":
            return cls("ranking")
        if (ends := re.fullmatch(f"score:{_NUMBER}-{_NUMBER}", text)) and float(ends[1]) < float(ends[2]):
            return cls("score", float(ends[1]), float(ends[2]))
        raise InputError(f"An answer is yes-no, score:LOW-HIGH (as in score:1-10) or ranking, and not '{typed}'.")

    def share(self, score: float) -> float:
        """A score as a share of the way from the lowest to the highest."""
        return (score - self.low) / (self.high - self.low)

    def __str__(self) -> str:
        return f"score:{self.low:g}-{self.high:g}" if self.name == "score" else self.name

    @property
    def in_words(self) -> str:
        words = {"yes-no": "yes or no", "score": f"a score from {self.low:g} to {self.high:g}", "ranking": "a ranking"}
        return words[self.name]
