"""The settings of the controls."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...data import limits
from ...data.roles import like
from ...disparity.options import VerdictOptions
from ...errors import listing

NO_DATES = "The order of day and month is for a column of dates. Name it (--time or --control), or leave that out."


@dataclass(frozen=True, eq=False, kw_only=True)
class ControlOptions(VerdictOptions):
    control: tuple[str, ...] = like(
        "repeated", "COL", "Also compare people who are alike in this. Repeat it.", of_groups=True
    )

    @property
    def held_whole(self) -> list[str]:
        return super().held_whole + ["controls"] * bool(self.control)

    def faults(self) -> Iterator[str]:
        yield from super().faults()
        if both := set(self.control) & {*self.protected_columns, self.prediction or self.score, self.amount}:
            yield f"{listing(both)} cannot be both a control and what is compared. Give it one of those roles."
        if len(self.control) > limits.CONTROLS:
            yield f"Give at most {limits.CONTROLS} controls."
        if self.date_order and not (self.time or self.control):
            yield NO_DATES


OPTIONS = ControlOptions
