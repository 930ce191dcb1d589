"""The settings of correcting, retraining and the stress test."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...data.options import section
from ...disparity.options import VerdictOptions
from ..counterfactuals.options import CounterfactualOptions

RETRAIN_ONLY = {"retrain": True, "skip_counterfactuals": True}
SWEEP = ("penalty", "lambdas", "seeds", "max_gap", "preset", "hidden", "epochs", "fine_tune", "compare_inputs")
FIX = (*SWEEP, "correct", "allow_proxies", "error_costs", "keep_rate", "fix_only")
"""The settings in which one sweep of an audit may differ from another. The stress test has only those of `SWEEP`."""
_option = section("Retraining")


@dataclass(frozen=True, eq=False, kw_only=True)
class RetrainOptions(CounterfactualOptions, VerdictOptions):
    retrain: bool = _option("flag", None, "Also retrain across λ, as 'evenhand retrain' does.", of_groups=True)
    correct: bool = _option("flag", None, "Also correct your model, as 'evenhand correct' does.", of_groups=True)
    stress: bool = _option("flag", None, "Also run the suffix stress test on the text.", alone=True)
    penalty: str | None = _option(("marginal", "conditional"), None, "Retrain with this penalty only.")
    lambdas: tuple[float, ...] = _option("numbers", "0,1,10", "The penalty's strengths. Retraining always adds 0.")
    seeds: int | None = _option("integer", "N", "How many seeds to retrain with, each on a split of its own.")
    max_gap: float | None = _option(
        "number", "G", "The chosen model's largest gap; by default the gap tolerance.", unit="points"
    )
    fix_only: str | None = _option("text", "COL", "Close this protected column's gap, and only watch the others.")
    allow_proxies: bool = _option("flag", None, "Let a fix read features that all but name the group; show both.")
    error_costs: tuple[float, ...] = _option(
        "numbers", "FP,FN", "Choose by what a false positive and negative cost.", unit="pair"
    )
    keep_rate: bool = _option("flag", None, "Keep the overall share of positive decisions as it is.")
    preset: str | None = _option(("paper",), None, "Train as Gunluk and Vaidhya did.")
    hidden: tuple[float, ...] = _option("numbers", "100,30", "The hidden layers; 0 for none, which is linear.")
    epochs: int | None = _option("integer", "N", "The epochs of retraining.")
    fine_tune: bool = _option("flag", None, "Retrain the whole encoder, not only a head. It is slow.")
    compare_inputs: bool = _option("flag", None, "Also retrain with the protected column as an input, or without.")

    def __post_init__(self) -> None:
        if self.correct:  # One analysis makes both kinds of fix.
            object.__setattr__(self, "retrain", True)

    @property
    def can_correct(self) -> bool:
        """Whether there are scores, and either a rule that turns them into decisions or the decisions themselves."""
        return (bool(self.takes_threshold or self.score) and not self.is_continuous) or self.model is not None

    @property
    def watched(self) -> list[str]:
        """The protected attributes whose gaps a fix does not aim at."""
        return [name for name in self.protected if self.fix_only and name.casefold() != self.fix_only.casefold()]

    def faults(self) -> Iterator[str]:
        if self.correct:
            yield from self._faults_of_a_correction()
        elif self.retrain and not (self.label and self.has_input):
            yield "Retraining takes the true outcome (--label) and the model's input: text, features or vectors."
        yield from super().faults()
        if self.fix_only and len(self.watched) == len(self.protected):
            yield f"'{self.fix_only}' is not a protected column. Name one that is (--fix-only)."
        if self.fine_tune and not self.text:
            yield "Fine-tuning trains a text encoder. Name the text column."
        if self.stress and not (self.text and self.label):
            yield "The stress test takes a text column and a label."
        if self.compare_inputs and not self.features:
            yield "Only a model of features can read the protected column."
        if self.error_costs and not (len(self.error_costs) == 2 and min(self.error_costs) > 1e-9 and self.label):
            yield "Costs take true outcomes, and two numbers above 0: a false positive's, then a false negative's."
        if len(self.lambdas) > 500 or not all(0 <= value <= 1e6 for value in self.lambdas):
            yield "Each λ must be from 0 to 1,000,000, and a sweep takes at most 500."
        if self.seeds is not None and not 1 <= self.seeds <= 100:
            yield "The number of seeds must be from 1 to 100."
        if self.epochs is not None and not 1 <= self.epochs <= 10_000:
            yield "The epochs must be from 1 to 10,000."
        if not 0 <= (self.max_gap or 0) <= 1:
            yield "The largest gap must be from 0 to 1: five points is 0.05."
        if len(self.hidden) > 8 or not all(width % 1 == 0 and 0 <= width <= 4_096 for width in self.hidden):
            yield "Give at most 8 hidden layers, each a whole number of units up to 4,096."

    def _faults_of_a_correction(self) -> Iterator[str]:
        if not self.can_correct:
            yield (
                "A correction moves your model's scores. Name their column (--score), with its threshold or with the "
                "decisions, or name the model (--scorer). With decisions alone, retrain."
            )
        if not self.has_input:
            yield "A correction needs something to read beside the score: text, features or vectors (--features)."
        if self.penalty == "conditional" and not self.label:
            yield "Equal error rates take the true outcome (--label). Without it, a correction aims at parity."
        if self.fine_tune or self.preset or self.compare_inputs:
            yield (
                "Fine-tuning, the paper's preset and reading the protected column are for retraining from scratch. "
                "Leave them out of a correction."
            )


OPTIONS = RetrainOptions
