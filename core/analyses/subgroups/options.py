"""The settings of the subgroup search."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...data.roles import like
from ...disparity.options import VerdictOptions
from ...errors import listing

MOST_COLUMNS = 30


@dataclass(frozen=True, eq=False, kw_only=True)
class SubgroupOptions(VerdictOptions):
    subgroups: tuple[str, ...] = like(
        "list", "A,B,C", "Search these columns for where errors or the gap concentrate.", columns=True, of_groups=True
    )

    @property
    def held_whole(self) -> list[str]:
        return super().held_whole + (["the subgroup search"] if self.subgroups else [])

    def faults(self) -> Iterator[str]:
        yield from super().faults()
        if both := set(self.subgroups) & {self.label, self.prediction, self.score, self.amount}:
            yield f"{listing(both)} is an outcome, so it cannot be searched for subgroups. Leave it out (--subgroups)."
        if len(self.subgroups) > MOST_COLUMNS:
            yield f"The subgroup search takes at most {MOST_COLUMNS} columns."


OPTIONS = SubgroupOptions
