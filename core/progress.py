"""How long work reports on itself and is cancelled."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with a step's name and the fraction done. It cancels the work by raising `Cancelled`.

A step that is a `Notice` says what the work will cost, and should stay in sight.
"""


class Cancelled(Exception):
    """The user stopped the work."""


def silent(step: str, fraction: float) -> None:
    """The `Progress` that shows nothing."""


def within(progress: Progress, step: str, done: int = 0, parts: int = 1) -> Progress:
    """The progress of one of several equal parts of a step, after `done` others."""
    return lambda _, fraction: progress(step, (done + fraction) / parts)
