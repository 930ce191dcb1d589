"""Restores the settings of a table's last autosaved audit when the table is uploaded again."""

from datetime import date
from typing import Any, NamedTuple

from evenhand import InputError, Settings
from evenhand.analyses.edits.options import KINDS
from evenhand.dashboard.access import POLICY
from evenhand.dashboard.roles import Source
from evenhand.storage import recent
from evenhand.storage.saving import undamaged


class Recalled(NamedTuple):
    settings: Settings
    report: dict[str, Any]
    sentence: str


def recalled(source: Source) -> Recalled | None:
    """The last audit's settings and report fields for this table, or None. A default date is not restored."""
    if POLICY.shared or not (saved := recent.latest_of(*source)):
        return None
    try:
        with undamaged("The kept file"):
            settings, made = Settings.typed(**saved.settings).withheld(), date.fromisoformat(saved.outline.made)
    except InputError:  # It has settings of a later Evenhand.
        return None
    report = {name: value for name, value in saved.report.items() if (name, value) != ("dated", made)}
    sentence = f"You audited this table on {made.day} {made:%B %Y}, and those choices were brought back."
    terms = [edit for edit in settings.edit if settings.text and edit.lower() not in KINDS]
    if missing := [file for file in (settings.scorer, settings.edited, *terms) if file and file not in POLICY.scorers]:
        sentence += f" That audit also used {', '.join(missing)}, which must be given again."
    if settings.prompt:
        sentence += " Its prompt was not kept, and must be written again."
    return Recalled(settings, report, sentence)
