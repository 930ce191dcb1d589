"""Keeps a workspace's audits among the recent ones, in a thread, so that no page waits for the disk."""

import logging
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary, ref

from evenhand import Audit, InputError
from evenhand.dashboard.access import POLICY
from evenhand.errors import listing
from evenhand.storage import recent

_REST, _LONGEST_REST = 4, 5.0  # After a copy it rests for this many times as long, up to these seconds.
_FOLDER = threading.Lock()
_GONE = "This audit is no longer among the recent ones, so changes to it are not kept."


def keeps() -> bool:
    return not POLICY.shared and os.environ.get("EVENHAND_KEEP") != "0"


def listed() -> list[recent.Entry]:
    """Those that were kept before keeping was turned off can still be opened and forgotten."""
    return [] if POLICY.shared else recent.entries()


def forget(*keys: str) -> None:
    with _FOLDER:
        for key in () if POLICY.shared else keys:
            recent.forget(key)


@dataclass
class _Copy:
    """`state` is that of the audit when it was last seen, and `key` names its entry once it has had one."""

    state: Any = None
    key: str | None = None
    problem: str | None = None
    is_barred: bool = False


class Keeper:
    """An entry that has gone was forgotten, perhaps in another tab or by another server, and is not written again."""

    def __init__(self) -> None:
        self._copies: WeakKeyDictionary[Audit, _Copy] = WeakKeyDictionary()
        self._waiting: list[Audit] = []
        self._is_working = False
        self._change = threading.Condition()

    def note(self, audit: Audit) -> bool:
        """Have it kept, if it has results and has changed. This is cheap enough to call at any time."""
        with self._change:
            own, state = self._copy(audit), _state(audit)
            if own.state == state or not keeps():
                return False
            own.state = state
            if not (audit.is_complete or any(result.findings for result in audit.results)):
                return False
            self._waiting.append(audit)
            if not self._is_working:
                with suppress(RuntimeError):  # Python is shutting down.
                    threading.Thread(target=self._work, daemon=False).start()  # So that it ends before the server.
                    self._is_working = True
            return True

    def opened(self, audit: Audit, key: str | None = None) -> None:
        """One that came from a file is kept only once it is changed."""
        with self._change:
            self._copies[audit] = _Copy(_state(audit), key)

    def again(self, audit: Audit) -> None:
        """At the user's word, after a failure or after its entry has gone."""
        with self._change:
            key = self.key(audit)
            self._copies[audit] = _Copy(key=key if key and recent.entry(key) else None)
        self.note(audit)
        self.wait(_LONGEST_REST)

    def forget(self, audit: Audit) -> None:
        with _FOLDER:
            self._copy(audit).is_barred = True
        forget(self.key(audit) or _key(audit))

    def key(self, audit: Audit | None) -> str | None:
        return self._copy(audit).key if audit else None

    def problem(self, audit: Audit | None) -> str | None:
        return self._copy(audit).problem if audit else None

    def wait(self, seconds: float) -> None:
        """Until all that was noted has been written, or has failed."""
        with self._change:
            self._change.wait_for(lambda: not self._waiting, seconds)

    def _copy(self, audit: Audit) -> _Copy:
        with self._change:
            return self._copies.setdefault(audit, _Copy())

    def _work(self) -> None:
        while True:
            with self._change:
                if not (count := len(self._waiting)):
                    self._is_working = False
                    return
                audits, started = dict.fromkeys(self._waiting), time.monotonic()
            for audit in audits:
                self._try(audit, self._copy(audit))
            with self._change:
                del self._waiting[:count]
                self._change.notify_all()
            time.sleep(min(_REST * (time.monotonic() - started), _LONGEST_REST))

    def _try(self, audit: Audit, own: _Copy) -> None:
        failed = "This audit is not being kept, and a restart would lose it or its latest changes."
        try:
            own.problem = self._write(audit.so_far().shown(include_rows=False), own)
        except InputError as error:
            own.problem = f"{failed} {error} You can still save it on the Report page."
        except Exception as error:
            logging.getLogger("evenhand").exception("An audit could not be kept")
            own.problem = f"{failed} Evenhand failed ({type(error).__name__}), and the terminal has the details."

    def _write(self, audit: Audit, own: _Copy) -> str | None:
        """A run takes the place of a finished one only when it has finished too."""
        key, card = _key(audit), _card(audit)
        content = recent.pack(audit.as_saved(), card)
        with _FOLDER:
            if own.is_barred or (own.key and not recent.entry(own.key)):
                return _GONE
            there = recent.entry(key)
            if card.finished or not (there and there.card and there.card.finished):
                recent.keep(key, content, own.key)
            own.key = key
        return None


def _state(audit: Audit) -> Any:
    return [ref(own) for own in audit.results], audit.report | {"include_rows": False}


def _key(audit: Audit) -> str:
    """Neither looking at the UMAP maps nor naming the usual direction makes another audit."""
    settings = audit.settings
    return recent.key_of(audit.outline.sha256, settings.as_dict() | {"umap": False, "direction": settings.anticausal})


def _card(audit: Audit) -> recent.Card:
    outline, about = audit.outline, audit.subject + ", with a search for a fix" * ("sweep" in audit.tables)
    protected = listing(audit.settings.protected, 4, quote=False)
    return recent.Card(outline.name, outline.sha256, protected, about, audit.headline, outline.made, not audit.not_run)
