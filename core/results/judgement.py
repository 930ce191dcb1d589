"""What an audit concluded, as it is saved, so that a later release with other rules does not change it."""

from dataclasses import dataclass
from typing import NamedTuple


class Opening(NamedTuple):
    """The headline, the words that support it, and the position among the verdicts of the finding that they are on.

    `chosen` is the id of the finding that the auditor had chosen to lead, if any.
    """

    headline: str
    support: str
    lead: int | None
    chosen: str = ""


@dataclass(frozen=True)
class Judgement:
    """The `version` of Evenhand that reached the findings, and the ISO `date` on which it did.

    `again` is True where that was from the stored tables of an earlier audit. With no `opening`, the findings give it.
    `shareable_opening` is the one for outputs that hold no rows.
    """

    version: str
    date: str
    again: bool = False
    opening: Opening | None = None
    shareable_opening: Opening | None = None
