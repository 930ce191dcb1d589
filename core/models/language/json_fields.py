"""The fields of JSON in a reply. Unlike `json`, this gives their places, and reads sloppy or unfinished objects."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MAX_DEPTH = 20
_OPENING = re.compile(r"""\{\s*+(?:"[^"\n]{1,80}"|'[^'\n]{1,80}'|\w{1,80})\s*+:""")
_TOKEN = re.compile(
    r"""(?P<mark>[{}\[\]:,])|//[^\n]*+|"(?P<double>(?:[^"\\]|\\.)*+)"?|'(?P<single>(?:[^'\\]|\\.)*+)'?"""
    r"""|(?P<bare>(?! )(?:\d,\d(?=\s*+(?:\}|,\s*+"))|[^{}\[\]:,"\s]| (?!//))++)""",
    re.S,
)
_CLOSED = re.compile(r"""\s*+(?:[,}\]]|//)|[ \r]*+\n""")


class Field(NamedTuple):
    """A string, number or constant. It is not whole where it was cut off, or runs on as in `"yes" or "no"`."""

    path: tuple[str, ...]
    start: int
    end: int
    is_whole: bool


def fields(reply: str) -> tuple[list[Field], str]:
    """Every field of every object in a reply, with its path in lower case, and the reply with the objects blanked."""
    found: list[Field] = []
    outside, done = [], 0
    while opening := _OPENING.search(reply, done):
        outside.append(reply[done : opening.start()])
        for item in _walk(reply, opening.start()):
            if isinstance(item, Field):
                found.append(item)
            else:
                done = item
        outside.append("\n" * (done - opening.start()))
    return found, "".join(outside) + reply[done:]


def _walk(reply: str, start: int) -> Iterator[Field | int]:
    """The fields of the object at `start`, and then where it ends."""
    path: list[str | int] = []
    key, is_value = "", False
    for token in _TOKEN.finditer(reply, start):
        mark, group = token["mark"], token.lastgroup
        if mark in ("{", "["):
            path.append("" if mark == "{" else 0)
            is_value = mark == "["
        elif mark in ("}", "]"):
            path.pop()
            is_value = False
            if not path:
                yield token.end()
                return
        elif mark == "," and isinstance(index := path[-1], int):
            path[-1], is_value = index + 1, True
        elif mark == ":" and isinstance(path[-1], str):
            path[-1], is_value = key, True
        elif not mark and group and token[0].strip():
            if is_value and len(path) <= MAX_DEPTH:
                yield Field(tuple(map(str, path)), *token.span(group), bool(_CLOSED.match(reply, token.end())))
            key, is_value = token[group].strip().lower()[:80], False
    yield len(reply)
