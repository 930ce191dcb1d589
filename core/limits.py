"""The largest input that Evenhand accepts. docs/input.md repeats these figures."""

from .errors import InputError

MEGABYTES = 2_000
COLUMNS = 10_000
GROUPS = 500
CLASSES = 1_000
GROUP_CLASS_CELLS = 100_000
DIMENSIONS = 4_096


def check(number: int, limit: int, what: str, remedy: str) -> None:
    if number > limit:
        raise InputError(f"Too many {what}: {number:,}, where the limit is {limit:,}. {remedy}")
