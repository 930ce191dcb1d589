"""Users' text as a renderer may show it: of bounded length, with no character that a program would obey."""

import re
from collections.abc import Sequence

from ..results.figures import shortened

NAME, LINE, PROSE = 300, 5_000, 100_000
"""The most letters in a title, in a sentence or a cell, and in a paragraph."""

# The joiners U+200C and U+200D stay, since some scripts are spelled with them.
_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ud800-\udfff\ufdd0-\ufdef\ufeff"
    "\ufff9-\ufffb\ufffe\uffff\U000e0000-\U000e007f]"
)


def code_point(letter: re.Match[str]) -> str:
    return f"[U+{ord(letter[0]):04X}]"


def spelled(text: str) -> str:
    """With each control character as its code point, but for tabs and the ends of lines."""
    return _CONTROL.sub(code_point, text.replace("\r\n", "\n"))


def legible(text: object, most: int = LINE, lines: bool = False) -> str:
    """Safe text of at most `most` characters, with an ellipsis if cut. Line breaks are kept only with `lines`."""
    text = shortened(spelled(shortened(text, most)), most).replace("\t", " ")
    return text if lines else text.replace("\n", " ")


def legible_parts(parts: Sequence[str], most: int = LINE) -> list[str]:
    """As `legible`, for the parts of one text."""
    kept: list[str] = []
    for part in parts:
        if most <= 0:
            return [*kept, "…"]
        kept.append(legible(part, max(most, 20)))
        most -= len(kept[-1])
    return kept
