"""What a language model is asked: messages in which `{column}` stands for a cell."""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

_ROLE = re.compile(r"^\[(system|developer|user|assistant)\][ \t]*$", re.IGNORECASE | re.MULTILINE)
# Doubled braces stand for single ones. Those of JSON, which hold a quote or a colon, are left as they are.
_BRACES = re.compile(r"""\{\{(?P<literal>.*?)\}\}|\{\s*(?P<column>\w[^{}"':|\n]*?)\s*\}""", re.DOTALL)


class Message(NamedTuple):
    role: str
    content: str


Messages = tuple[Message, ...]


@dataclass(frozen=True)
class Prompt:
    """A line such as `[system]` or `[user]` starts a message. Text before the first is the user's.

    `names` pairs placeholders with the table's spelling of their columns.
    """

    text: str
    names: tuple[tuple[str, str], ...] = ()

    @cached_property
    def _messages(self) -> Messages:
        first, *rest = _ROLE.split(self.text.replace("\r\n", "\n"))
        parts = [("user", first), *zip(rest[::2], rest[1::2], strict=True)]
        return tuple(Message(role.lower(), content.strip()) for role, content in parts if content.strip())

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode(errors="replace")).hexdigest()

    @cached_property
    def _columns(self) -> dict[str, str]:
        """The column of each placeholder."""
        found = (match["column"] for message in self._messages for match in _BRACES.finditer(message.content))
        return {placeholder: placeholder for placeholder in found if placeholder} | dict(self.names)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._columns.values()))

    def matched(self, column_of: Callable[[str], str]) -> Self:
        return replace(self, names=tuple((placeholder, column_of(placeholder)) for placeholder in self._columns))

    def filled(self, cells: Mapping[str, str]) -> Messages:
        """`cells` has a text for each of `columns`. It is one pass, so braces in a cell are never expanded."""

        def fill(match: re.Match[str]) -> str:
            return cells[self._columns[match["column"]]] if match["column"] else f"{{{match['literal']}}}"

        return tuple(Message(role, _BRACES.sub(fill, content)) for role, content in self._messages)

    def with_instruction(self, instruction: str) -> Self:
        """With a sentence before the last message of the user's."""
        last = max((place for place, message in enumerate(self._messages) if message.role == "user"), default=0)
        parts = (
            f"[{role}]\n{instruction}\n\n{content}" if place == last else f"[{role}]\n{content}"
            for place, (role, content) in enumerate(self._messages)
        )
        return replace(self, text="\n".join(parts))
