"""Numbers as people type them into a form. A comma that could be read in two ways is refused."""

import re

from ..errors import InputError

_PLAIN = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
_PERCENT = re.compile(r"\s*(%|percent|per cent|(percentage )?points?|pts?|pp)$", re.IGNORECASE)
_LARGEST_SHARE = 0.2
"""In a box of points, a bare number up to this is a share: 0.1 is far more often ten points than a tenth of one."""
_LOWEST_PERCENT = 50
"""A bare ratio from this up is a percentage. Below it, 1.25 or 20 may each be a way of saying four-fifths."""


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


def typed_share(text: str, unit: str, in_box: bool = False) -> float:
    """A tolerance as a share. With a % sign or the word "points" it is in hundredths, and otherwise it goes by `unit`.

    A bare "ratio" of 80 is 0.8. Bare "points" above 1 are hundredths, and a share up to 1 stays as it is, unless it is
    `in_box`, whose label says that it takes points.
    """
    bare, has_unit = _PERCENT.subn("", text.strip())
    number = float(typed_number(bare))
    if unit == "ratio":
        is_hundredths = _LOWEST_PERCENT <= number <= 100
    else:
        is_hundredths = (_LARGEST_SHARE if in_box else 1) < number <= 100
    return float(f"{number / 100:.15g}") if has_unit or is_hundredths else number


def points_text(share: float) -> str:
    """The text of a box of points that `typed_share` reads as this share."""
    return f"{100 * share:.12g}" + ("%" if 0 < 100 * share <= _LARGEST_SHARE + 1e-9 else "")


def typed_pair(text: str) -> list[str]:
    """Two numbers, as in "5,1", "5, 1", "5:1" or "5 to 1". A comma is a decimal mark if something else parts them."""
    for separator in (r"\s*(?:[:;/]|\bto\b)\s*", r"\s*,\s+|\s+,?", ","):
        if len(items := re.split(separator, text.strip(" ,"))) == 2:
            return [typed_number(item) for item in items]
    raise InputError(f"'{text}' is not two numbers. Type two, such as 5, 1.")
