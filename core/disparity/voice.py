"""Whose figures a sentence is about, and the user's words for them."""

from dataclasses import dataclass, replace

import pandas as pd

from ..results.figures import shortened
from ..results.words import Words


@dataclass(frozen=True, eq=False)
class Voice:
    """`model` names what was audited. `opening` starts each claim, where the decisions are not the table's own."""

    words: Words
    model: str
    opening: str = ""

    @property
    def challenger(self) -> str:
        return f"the challenger '{shortened(self.words.settings.challenger)}'"

    def of_challenger(self, threshold: float) -> "Voice":
        """For the second model, whose column holds scores if there is a `threshold`."""
        settings, column = self.words.settings, self.words.settings.challenger
        if pd.isna(threshold):
            settings, model = replace(settings, prediction=column), f"the decisions in '{column}'"
        else:
            settings = replace(settings, prediction=None, score=column, threshold=threshold)
            model = f"the score '{column}', positive {settings.positive_side}"
        words = replace(self.words, settings=settings)
        return Voice(words, f"{model} (the challenger)", f"With {self.challenger}, ")

    def decision(self, class_: str) -> str:
        """A harmful outcome says so, unless the user's own words do."""
        settings, decided = self.words.settings, self.words.decided(class_)
        return f"{decided} (the harmful outcome)" if settings.adverse and not settings.call_decision else decided

    def denominator(self, rate: str, class_: str) -> str:
        """The clause that narrows a group to those whom a rate is over; empty where that is the whole group."""
        if rate in ("tpr", "fpr"):
            return self.words.truly(class_, rate == "tpr")
        return f"{self.words.relative} {self.words.decided(class_)}" if rate == "precision" else ""

    def counts(self, rate: float, n: int) -> str:
        """As in "805 of 1,795". Sampling weights leave only the denominator."""
        return f"{n:,} rows, by weight" if self.words.settings.has_sampling_weights else f"{round(rate * n):,} of {n:,}"
