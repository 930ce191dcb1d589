"""Autosaves a workspace's audits to the recent list, in a thread, so that no page waits for the disk."""

import logging
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary, ref

from evenhand import Audit, InputError
from evenhand.analyses.comparison.chronology import audit_name
from evenhand.dashboard.access import POLICY
from evenhand.errors import listing
from evenhand.storage import recent

_PAUSE_FACTOR, _MAX_PAUSE = 4, 5.0  # The pause after a save: this multiple of its time, up to these seconds.
_FOLDER_LOCK = threading.Lock()
_DELETED_MESSAGE = "This audit is no longer among the recent ones, so changes to it are not kept."


def keeps() -> bool:
    return not POLICY.shared and os.environ.get("EVENHAND_KEEP") != "0"


def listed() -> list[recent.Entry]:
    """The recent audits, including those saved before autosaving was turned off."""
    return [] if POLICY.shared else recent.entries()


def forget(*keys: str) -> None:
    with _FOLDER_LOCK:
        for key in () if POLICY.shared else keys:
            recent.forget(key)


@dataclass
class _SaveStatus:
    """`state` is the audit's last fingerprint, and `key` names its entry in the recent list once it has one."""

    state: Any = None
    key: str | None = None
    problem: str | None = None
    is_deleted: bool = False


class Keeper:
    """The autosave queue. An entry that was deleted, perhaps by another tab or server, is not written again."""

    def __init__(self) -> None:
        self._statuses: WeakKeyDictionary[Audit, _SaveStatus] = WeakKeyDictionary()
        self._queue: list[Audit] = []
        self._is_working = False
        self._condition = threading.Condition()

    def note(self, audit: Audit) -> bool:
        """Queue the audit for saving if it has results and has changed, and return whether it was queued. Cheap."""
        with self._condition:
            status, state = self._status(audit), _fingerprint(audit)
            if status.state == state or not keeps():
                return False
            status.state = state
            if not (audit.is_complete or any(result.findings for result in audit.results)):
                return False
            self._queue.append(audit)
            if not self._is_working:
                with suppress(RuntimeError):  # Python is shutting down.
                    threading.Thread(
                        target=self._save_queued, daemon=False
                    ).start()  # So that it ends before the server.
                    self._is_working = True
            return True

    def opened(self, audit: Audit, key: str | None = None) -> None:
        """Register an audit that was loaded from a file, so that it is saved only once it changes."""
        with self._condition:
            self._statuses[audit] = _SaveStatus(_fingerprint(audit), key)

    def again(self, audit: Audit) -> None:
        """Retry saving at the user's request, after a failure or a deletion."""
        with self._condition:
            key = self.key(audit)
            self._statuses[audit] = _SaveStatus(key=key if key and recent.entry(key) else None)
        self.note(audit)
        self.wait(_MAX_PAUSE)

    def forget(self, audit: Audit) -> None:
        with _FOLDER_LOCK:
            self._status(audit).is_deleted = True
        forget(self.key(audit) or key_of(audit))

    def key(self, audit: Audit | None) -> str | None:
        return self._status(audit).key if audit else None

    def problem(self, audit: Audit | None) -> str | None:
        return self._status(audit).problem if audit else None

    def wait(self, seconds: float) -> None:
        """Block until the queue is empty, or for `seconds`."""
        with self._condition:
            self._condition.wait_for(lambda: not self._queue, seconds)

    def _status(self, audit: Audit) -> _SaveStatus:
        with self._condition:
            return self._statuses.setdefault(audit, _SaveStatus())

    def _save_queued(self) -> None:
        while True:
            with self._condition:
                if not (count := len(self._queue)):
                    self._is_working = False
                    return
                audits, started = dict.fromkeys(self._queue), time.monotonic()
            for audit in audits:
                self._try_save(audit, self._status(audit))
            with self._condition:
                del self._queue[:count]
                self._condition.notify_all()
            time.sleep(min(_PAUSE_FACTOR * (time.monotonic() - started), _MAX_PAUSE))

    def _try_save(self, audit: Audit, status: _SaveStatus) -> None:
        failed = "This audit is not being kept, and a restart would lose it or its latest changes."
        try:
            status.problem = self._write(audit.so_far().shown(include_rows=False), status)
        except InputError as error:
            status.problem = f"{failed} {error} You can still save it on the Report page."
        except Exception as error:
            logging.getLogger("evenhand").exception("An audit could not be kept")
            status.problem = f"{failed} Evenhand failed ({type(error).__name__}), and the terminal has the details."

    def _write(self, audit: Audit, status: _SaveStatus) -> str | None:
        """Save the audit, and return any message for the user. An unfinished run never replaces a finished one."""
        key, card = key_of(audit), _card(audit)
        content = recent.pack(audit.as_saved(), card)
        with _FOLDER_LOCK:
            if status.is_deleted or (status.key and not recent.entry(status.key)):
                return _DELETED_MESSAGE
            existing = recent.entry(key)
            if card.finished or not (existing and existing.card and existing.card.finished):
                recent.keep(key, content, status.key)
            status.key = key
        return None


def _fingerprint(audit: Audit) -> Any:
    return [ref(result) for result in audit.results], audit.report | {"include_rows": False}


def key_of(audit: Audit) -> str:
    """The audit's key in the recent list. It ignores `umap`, and whether the default direction was spelled out."""
    settings = audit.settings
    return recent.key_of(audit.outline.sha256, settings.as_dict() | {"umap": False, "direction": settings.anticausal})


def _card(audit: Audit) -> recent.Card:
    outline, about = audit.outline, audit.subject + (", with a search for a fix" if "sweep" in audit.tables else "")
    protected = listing(audit.settings.protected, 4, quote=False)
    return recent.Card(
        audit_name(audit), outline.sha256, protected, about, audit.headline, outline.made, not audit.not_run
    )
