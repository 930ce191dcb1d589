"""Whose figures a sentence is about, and the user's words for them."""

from dataclasses import dataclass, replace

import pandas as pd

from ..data.harms import HARM, polarity
from ..data.roles import TableOptions
from ..results.figures import METRICS, shortened
from ..results.words import Words


def ranking_name(settings: TableOptions) -> str:
    """As in "the ranking by 'score' within each 'job'"."""
    ranking = f"the ranks in '{settings.rank}'" if settings.rank else f"the ranking by '{settings.score}'"
    return ranking + (f" within each '{settings.list}'" if settings.list else "")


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
        if settings.is_ranked:
            second = replace(settings, **{"rank" if settings.rank else "score": column})  # type: ignore[arg-type]
            model = ranking_name(second)
        elif pd.isna(threshold):
            second, model = replace(settings, prediction=column), f"the decisions in '{column}'"
        else:
            second = replace(settings, prediction=None, score=column, threshold=threshold)
            model = f"the score '{column}', positive {second.positive_side}"
        is_named = self.words.named_decision(str(self.words.outline.positive))  # Both models make the same decision.
        words = self.words if is_named else replace(self.words, settings=second)
        return Voice(words, f"{model} (the challenger)", f"With {self.challenger}, ")

    def decision(self, class_: str) -> str:
        """A harmful outcome says so, unless its words do."""
        settings, decided = self.words.settings, self.words.decided(class_)
        is_plain = settings.call_decision or (self.words.named_decision(class_) and polarity(decided) == HARM)
        return f"{decided} (the harmful outcome)" if settings.adverse and not is_plain else decided

    def true_outcome(self, class_: str) -> str:
        """As in "repaid", or "had y = 1"."""
        return self.words.happened(class_) or f"had {self.words.truly(class_).removeprefix('with ')}"

    def gap(self, measure: str, class_: str | None, whose: str) -> str:
        """As in "gap in pay for women", or "gap for women among those who repaid", where `whose` is "for women"."""
        what = self._measured(measure, class_)
        return f"gap {whose} {what}" if what.startswith("among") else f"gap {what} {whose}"

    def _measured(self, measure: str, class_: str | None) -> str:
        words = self.words
        if not isinstance(class_, str) or measure in ("calibration", "auc"):
            names = {"mean": words.amount, "median": words.median, "auc": "AUC"}
            return f"in {names.get(measure, METRICS[measure].lower())}"
        if measure == "pass_rate":
            return f"at '{shortened(class_, 30)}'"
        if measure in ("tpr", "fpr"):
            return f"among {'those' if words.are_people else words.people} {self.denominator(measure, class_)}"
        if measure == "selection_rate" and words.named_decision(class_):
            return f"in {words.being(class_)}"
        on = "" if words.outline.positive else f" for {words.class_name(class_)}"
        return f"in {METRICS[measure].lower()}{on}"

    def denominator(self, rate: str, class_: str) -> str:
        """The clause that narrows a group to those whom a rate is over; empty where that is the whole group."""
        if rate in ("tpr", "fpr"):
            return self.words.truly(class_, rate == "tpr")
        return f"{self.words.relative} {self.words.decided(class_)}" if rate == "precision" else ""

    def is_estimated(self, attribute: str, measure: str) -> bool:
        """Whether a group's rate is no count of its rows, since its members or their outcomes are not all known."""
        is_open = measure == "selection_rate" and self.words.outline.open_cases > 0
        return is_open or attribute in self.words.settings.group_probabilities

    def counts(self, rate: float, n: int, is_estimate: bool = False) -> str:
        """As in "805 of 1,795". An estimate, or sampling weights, leave only the denominator."""
        if is_estimate:
            return f"of {'about ' if self.words.settings.group_probabilities else ''}{n:,}"
        return f"{n:,} weighted rows" if self.words.settings.has_sampling_weights else f"{round(rate * n):,} of {n:,}"
