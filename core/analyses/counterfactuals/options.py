"""The settings of the counterfactuals."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...data.options import section
from ...errors import listing
from ...models.options import ModelOptions

_option = section("Counterfactuals")


@dataclass(frozen=True, eq=False, kw_only=True)
class CounterfactualOptions(ModelOptions):
    direction: str | None = _option(("causal", "anticausal"), None, "Default: causal for features, else anticausal.")
    adjust_for: tuple[str, ...] = _option("repeated", "COL", "Hold this column fixed in the counterfactuals.")
    erasure: str = _option(("orthogonal", "leace"), None, "The projection that erases the group.", "orthogonal")
    stochastic: bool = _option("flag", None, "Add the target group's noise to each counterfactual.")
    shift_tolerance: float = _option("number", "S", "The largest acceptable counterfactual shift.", 0.02, "points")
    umap: bool = _option("flag", None, "Also compute UMAP maps before and after erasure.")
    skip_counterfactuals: bool = _option("flag", None, "Leave out the counterfactuals, probes and proxies.")

    @property
    def wants_counterfactuals(self) -> bool:
        return self.has_input and not self.skip_counterfactuals and bool(self.protected or not self.has_scorer)

    @property
    def wants_model(self) -> bool:
        return self.wants_counterfactuals or super().wants_model

    @property
    def anticausal(self) -> bool:
        return self.direction == "anticausal" or (self.direction is None and not self.features)

    def faults(self) -> Iterator[str]:
        yield from super().faults()
        if not 0 <= self.shift_tolerance < 1:
            yield "The shift tolerance must be from 0 to below 100%: two points is 2% or 0.02 (--shift-tolerance)."
        if both := set(self.adjust_for) & set(self.protected_columns):
            yield f"{listing(both)} cannot be both a protected column and held fixed. Give it one of those roles."
        if self.label in self.adjust_for and not self.anticausal:
            yield (
                "Where the input brings the outcome about, the label must not be held fixed. "
                "Remove it from the columns to adjust for, or choose the anticausal direction."
            )


OPTIONS = CounterfactualOptions
