"""Names that tell audits apart where their tables have the same name."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from evenhand import Audit, InputError, Settings
from evenhand.analyses.comparison.chronology import audit_name
from evenhand.analyses.comparison.matching import distinguishing_settings
from evenhand.dashboard.sessions import current
from evenhand.errors import listing
from evenhand.storage import recent
from evenhand.storage.saving import undamaged


class Run(NamedTuple):
    """An audit's table, its settings and its time. Either of the last two may be unknown."""

    name: str
    settings: Settings | None
    time: datetime | None

    @classmethod
    def of(cls, audit: Audit) -> "Run":
        return cls(audit_name(audit), audit.settings, current().run_at.get(audit))


def recent_settings(_: Audit, key: str) -> Settings | None:
    """The settings of a recent audit, or None if it cannot be read. The open audit is for `composed` to cache by."""
    with suppress(InputError), undamaged("The kept file"):
        return Settings.typed(**recent.read(key).settings).withheld()
    return None


def distinct_names(runs: Sequence[Run]) -> list[str]:
    """Each run's name. Where several share one, it is followed by the settings that differ, and by the time."""
    names = []
    for run in runs:
        namesakes, details = [other for other in runs if other is not run and other.name == run.name], []
        if run.settings:
            others = (other.settings for other in namesakes if other.settings)
            details.append(listing(distinguishing_settings([run.settings, *others])[0], 3, quote=False))
        if namesakes and run.time:
            details.append(f"at {run.time:%H:%M:%S}")
        detail = ", ".join(filter(None, details))
        names.append(f"{run.name} ({detail})" if detail else run.name)
    return names
