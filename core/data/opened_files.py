"""The files that the user's code has read, such as a model's weights, so that no output replaces one.

They are kept for the whole process, since a module reads them only when it is first imported. Python does not see a
file that compiled code opens by itself.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

_paths: set[str] = set()
_recordings: list[None] = []  # One for each that is under way. The user's code may read in threads of its own.


def files_read() -> list[Path]:
    return [Path(path) for path in _paths.copy()]


@contextmanager
def recording_reads() -> Iterator[None]:
    _add_hook()
    _recordings.append(None)
    try:
        yield
    finally:
        _recordings.pop()


@cache
def _add_hook() -> None:
    sys.addaudithook(_record)  # It cannot be removed, so it does nothing between recordings.


def _record(event: str, arguments: tuple[Any, ...]) -> None:
    if _recordings and event == "open" and not arguments[2] & (os.O_WRONLY | os.O_TRUNC):
        with suppress(TypeError, OSError):  # A descriptor has no name.
            _paths.add(os.path.join(os.getcwd(), os.fsdecode(arguments[0])))
