"""Who is compared: an attribute's groups, the user's reference, the omitted groups, and the level of the intervals."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..data.rows import Rows
from ..data.tallies import people_by_group
from ..stats.intervals import critical
from .options import VerdictOptions

_SMALL_PERCENT = 2


def is_small(people: np.ndarray, unknown: np.ndarray | float = 0) -> np.ndarray:
    """Mark the groups, along the last axis, that Local Law 144 lets an auditor leave out."""
    return np.asarray(100 * people < _SMALL_PERCENT * (people.sum(-1, keepdims=True) + unknown))


@dataclass(frozen=True, eq=False, kw_only=True)
class Grouping:
    """One attribute's groups, over all rows or within each of the `segments` of the column `by`.

    A cell is a group within a segment, and has the index `segment * len(groups) + group`. `reference` is the user's
    choice, if any. `omitted` marks the groups that the user asked to leave out for being small.
    """

    attribute: str
    groups: tuple[str, ...]
    settings: VerdictOptions
    reference: int | None = None
    omitted: np.ndarray | bool = False
    by: str | None = None
    segments: tuple[str, ...] = ()

    @classmethod
    def of(cls, rows: Rows, attribute: str, settings: VerdictOptions, by: str | None = None, **more: Any) -> Self:
        groups, reference = rows.attributes[attribute].names, rows.references.get(attribute)
        omitted: np.ndarray | bool = False
        if settings.omit_small_groups:
            omitted = is_small(*people_by_group(rows, attribute)) & (np.arange(len(groups)) != reference)
        segments = rows.segments[by].names if by else ()
        more |= {"attribute": attribute, "groups": groups, "reference": reference, "omitted": omitted}
        return cls(settings=settings, by=by, segments=segments, **more)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.segments) or 1, len(self.groups)

    @property
    def n_pairs(self) -> int:
        n_segments, n_groups = self.shape
        return n_segments * n_groups * (n_groups - 1) // 2

    def critical(self, n_measures: int) -> float:
        """The normal quantile for simultaneous 95% intervals: Bonferroni, over all pairs, segments and measures."""
        return critical(self.n_pairs * n_measures)

    def left_out(self, people: np.ndarray) -> np.ndarray | bool:
        """Mark the cells of omitted groups. Such a group is still compared in a segment where it is not small."""
        return self.omitted & is_small(people) if self.by and self.omitted is not False else self.omitted
