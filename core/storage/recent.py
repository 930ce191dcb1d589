"""The last few audits, in the user's data folder. Each is a saved audit without rows, models or secrets.

What a list shows of one is in its zip's comment, so that listing unpacks nothing and there is no index to fall behind.
"""

import hashlib
import io
import json
import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, fields, replace
from datetime import date, datetime
from pathlib import Path
from typing import Any

import platformdirs

from ..data.output import remove_abandoned, write_files
from ..errors import InputError
from ..results.figures import shortened
from .saving import Saved, packed, read_saved, undamaged

MOST = 8
NOT_KEPT = "(not kept)"
_KEY = re.compile(r"[0-9a-f]{32}")
_LONGEST = 600


@dataclass(frozen=True)
class Card:
    """What a list says of an audit. `about` names what was audited, and `made` is an ISO date."""

    name: str
    sha256: str
    protected: str
    about: str
    headline: str
    made: str
    finished: bool


@dataclass(frozen=True)
class Entry:
    """A file that cannot be read has no `card`."""

    key: str
    changed: datetime
    card: Card | None


def folder() -> Path:
    return Path(os.environ.get("EVENHAND_HOME") or platformdirs.user_data_dir("evenhand", appauthor=False)) / "recent"


def key_of(sha256: str, settings: Mapping[str, Any]) -> str:
    """The same for the same table and settings."""
    named = [sha256, _without_secrets(settings)]
    return hashlib.sha256(json.dumps(named, sort_keys=True).encode()).hexdigest()[:32]


def entries() -> list[Entry]:
    """The latest first. A folder that cannot be read has none."""
    listed = []
    with suppress(OSError):
        listed = [entry(path.stem) for path in folder().glob("*.evenhand") if _KEY.fullmatch(path.stem)]
    return sorted(filter(None, listed), key=lambda item: item.changed, reverse=True)


def entry(key: str) -> Entry | None:
    try:
        changed = datetime.fromtimestamp(_path(key).stat().st_mtime).astimezone()
    except OSError:
        return None
    with suppress(InputError), undamaged(key), zipfile.ZipFile(_path(key)) as archive:
        given = json.loads(archive.comment)
        date.fromisoformat(given["made"])
        if all(type(given[field.name]) is field.type for field in fields(Card)):
            return Entry(key, changed, Card(**{field.name: given[field.name] for field in fields(Card)}))
    return Entry(key, changed, None)


def read(key: str) -> Saved:
    try:
        content = _path(key).read_bytes()
    except FileNotFoundError:
        raise InputError("That audit is no longer kept. Audit its table again.") from None
    except OSError as error:
        raise InputError(f"That audit cannot be opened: {error.strerror}. Check {folder()}.") from None
    return read_saved(content, "The kept file")


def latest_of(sha256: str, sheet: str | None = None) -> Saved | None:
    """The last audit of this file and sheet that can be read."""
    for item in entries():
        if item.card and item.card.sha256 == sha256:
            with suppress(InputError):
                if (saved := read(item.key)).settings.get("sheet") == sheet:
                    return saved
    return None


def pack(saved: Saved, card: Card) -> bytes:
    content = io.BytesIO(packed(_minimised(saved)))
    short = {
        name: shortened(value, _LONGEST) if isinstance(value, str) else value for name, value in asdict(card).items()
    }
    with zipfile.ZipFile(content, "a") as archive:
        archive.comment = json.dumps(short).encode()
    return content.getvalue()


def keep(key: str, content: bytes, in_place_of: str | None = None) -> None:
    """Past `MOST`, an earlier audit of a table that has a later one gives way first, and then the oldest."""
    with _changing("written to"):
        folder().mkdir(0o700, parents=True, exist_ok=True)
        folder().chmod(0o700)
        write_files({_path(key): content})
        with suppress(FileNotFoundError):  # Another server has just forgotten it.
            _path(key).chmod(0o600)
    if in_place_of and in_place_of != key:
        forget(in_place_of)
    listed = sorted(entries(), key=lambda item: item.key != key)
    while len(listed) > MOST:
        tables = [item.card.sha256 if item.card else item.key for item in listed]
        repeated = (position for position in range(len(listed))[::-1] if tables[position] in tables[:position])
        forget(listed.pop(next(repeated, -1)).key)


def forget(key: str) -> None:
    if os.path.lexists(_path(key)):  # In a folder that is read-only, deleting what is not there fails too.
        with _changing("deleted from"):
            _path(key).unlink(missing_ok=True)
    remove_abandoned(folder())


def _path(key: str) -> Path:
    return folder() / f"{key}.evenhand"


@contextmanager
def _changing(how: str) -> Iterator[None]:
    try:
        yield
    except (OSError, InputError) as error:
        why = getattr(error, "strerror", None) or getattr(error.__context__, "strerror", None) or error
        raise InputError(f"Nothing can be {how} {folder()}: {why}.") from None


def _minimised(saved: Saved) -> Saved:
    """Nobody asked for this copy, so it holds less than a saved audit."""
    results = [replace(result, models={}) for result in saved.results]
    return replace(saved, settings=_without_secrets(saved.settings), results=results, table=None, kept={})


def _without_secrets(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The JSON of a request may have a key in it."""
    request = settings["scorer_request"]
    return {**settings, "cluster": None, "scorer_request": NOT_KEPT if "$input" in (request or "") else request}
