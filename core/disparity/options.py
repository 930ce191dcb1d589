"""The settings of verdicts and of the gate."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from ..data.options import section
from ..models.options import ModelOptions

option = section("Verdicts and hiring tables")


@dataclass(frozen=True, eq=False, kw_only=True)
class VerdictOptions(ModelOptions):
    ratio_tolerance: float = option("number", "R", "The lowest acceptable impact ratio.", 0.8, "ratio")
    gap_tolerance: float = option(
        "number", "G", "The largest acceptable gap between rates: 0.05, 5 or 5%.", 0.05, "points"
    )
    harm_tolerance: float = option(
        "number", "R", "The highest acceptable ratio of a harm. Unless given, it widens with the gap tolerance.", 1.5
    )
    fail_on: str | None = option(("flagged", "inconclusive"), None, "Exit with status 1 on this verdict or worse.")
    omit_small_groups: bool = option("flag", None, "Leave groups under 2% of the rows out of every comparison.")

    @classmethod
    def typed(cls, **values: Any) -> Self:
        settings = super().typed(**values)
        return (
            settings
            if values.get("harm_tolerance") is not None
            else replace(settings, harm_tolerance=settings._implied_harm)
        )

    @property
    def _implied_harm(self) -> float:
        """The ratio that equals the gap tolerance at a rate of 10%, so that it binds only on rarer harms."""
        return max(round(1 + 10 * self.gap_tolerance, 9), 1.5)

    def chosen(self) -> dict[str, Any]:
        others = {name: value for name, value in super().chosen().items() if name != "harm_tolerance"}
        return others if self.harm_tolerance == self._implied_harm else others | {"harm_tolerance": self.harm_tolerance}

    def faults(self) -> Iterator[str]:
        yield from super().faults()
        if self.fail_on and not (self.protected or self.marked("judged")):
            yield "Gates are about a protected column, or real edits. Name one (--protected), or leave the gate out."
        if not 0 < self.ratio_tolerance <= 1:
            yield "The ratio tolerance must be above 0 and at most 1, such as 0.8 (--ratio-tolerance)."
        if not 0 <= self.gap_tolerance < 1:
            yield "The gap tolerance must be from 0 to below 100%: five points is 5% or 0.05 (--gap-tolerance)."
        if not self.harm_tolerance >= 1:
            yield "The harm tolerance must be 1 or more: 1.5 accepts a harm half as common again (--harm-tolerance)."
