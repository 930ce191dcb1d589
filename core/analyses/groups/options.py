"""The settings of the group analyses."""

from dataclasses import dataclass

from ...disparity.options import VerdictOptions, option


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupOptions(VerdictOptions):
    hiring: bool = option("flag", None, "Add hiring tables in the form of Local Law 144.", of_groups=True)


OPTIONS = GroupOptions
