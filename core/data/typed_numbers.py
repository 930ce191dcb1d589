"""Numbers as people type them into a form. A comma that could be read in two ways is refused."""

import re

from ..errors import InputError

_PLAIN = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")


def typed_number(text: str) -> str:
    """The typed number as Python spells it. A decimal comma is understood."""
    number = text.strip().replace("−", "-")
    if _THOUSANDS.fullmatch(number):
        raise InputError(f"The comma in '{text}' may mark thousands or decimals. Leave it out, or use a point.")
    if not _PLAIN.fullmatch(number := number.replace(",", ".")):
        raise InputError(f"'{text}' is not a number. Type one such as 0.05 or 1200.")
    return number


def typed_numbers(text: str) -> list[str]:
    """A list, parted by spaces, semicolons or commas."""
    items = [item for item in re.split(r",?\s+,?|;|,$", text.strip()) if item]
    if len(items) == 1 and items[0].count(",") > 1 and not re.search(r"(^|,)[1-9]\d{0,2},(?!100\b)\d{3}\b", items[0]):
        items = items[0].split(",")
    if unclear := [item for item in items if "," in item]:
        raise InputError(
            f"The comma in '{unclear[0]}' may part two numbers, or be part of one. Put a space between numbers, use a "
            "point for decimals, and leave out marks for thousands: 0.5, 10, 1000."
        )
    return [typed_number(item) for item in items]
