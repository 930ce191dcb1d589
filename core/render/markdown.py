"""Pieces of GitHub-flavoured Markdown, in which any text is only text."""

import re
from collections.abc import Iterable

from ..results.scorecard import Cell, Scorecard, Standing
from .safe_text import NAME, legible

_SENTENCE = 1_500
# GitHub finds links, mentions, references, commits, emoji and math after parsing, when backslashes are gone.
# A word joiner, which is not drawn, breaks those up.
_FOUND_LATER = re.compile(r"[@#:](?=\S)|www(?=\.)|gh-(?=\d)|(?<![0-9a-z])[0-9a-f]{6}(?=[0-9a-f])|(?=\$)", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$#@!{]|%(?=[\w\"])|^[-+=]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


def inert(text: object, most: int = _SENTENCE) -> str:
    """One line that shows as `text`, cut to `most` letters."""
    line = " ".join(legible(text, most).split())
    line = _FOUND_LATER.sub("\\g<0>\u2060", line)
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", line))


def heading(level: int, text: str) -> str:
    return f"{'#' * level} {inert(text, NAME)}"


def bold(text: str) -> str:
    return f"**{inert(text)}**"


def bullet(text: str, label: str = "") -> str:
    return f"- {bold(label)} {inert(text)}" if label else f"- {inert(text)}"


def table(card: Scorecard) -> str:
    """Flagged cells are in bold."""
    rows = [_row(inert(check, NAME) for check in ("Group", *card.checks)), _row(["---"] * (len(card.checks) + 1))]
    rows += [_row([inert(line.label, NAME), *map(_cell, line.cells)]) for line in card.lines]
    return "\n".join(rows)


def _cell(cell: Cell) -> str:
    return bold(cell.text()) if cell.standing == Standing.FLAGGED else inert(cell.text())


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
