"""What a table's last kept audit brings back when the table is uploaded again."""

from datetime import date
from typing import Any, NamedTuple

from evenhand import InputError, Settings
from evenhand.analyses.edits.options import KINDS
from evenhand.dashboard.access import POLICY
from evenhand.storage import recent
from evenhand.storage.saving import undamaged


class Recalled(NamedTuple):
    settings: Settings
    report: dict[str, Any]
    sentence: str


def recalled(sha256: str) -> Recalled | None:
    """The report's date comes back only if it was chosen."""
    if POLICY.shared or not (saved := recent.latest_of(sha256)):
        return None
    try:
        with undamaged("The kept file"):
            settings, made = Settings.typed(**saved.settings).withheld(), date.fromisoformat(saved.outline.made)
    except InputError:  # It has settings of a later Evenhand.
        return None
    report = {name: own for name, own in saved.report.items() if (name, own) != ("dated", made)}
    sentence = f"You audited this table on {made.day} {made:%B %Y}, and those choices were brought back."
    terms = [own for own in settings.edit if settings.text and own.lower() not in KINDS]
    if named := [own for own in (settings.scorer, settings.edited, *terms) if own and own not in POLICY.scorers]:
        sentence += f" That audit also used {', '.join(named)}, which must be given again."
    return Recalled(settings, report, sentence)
