"""What a language model is asked: messages in which `{column}` stands for a cell."""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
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
    """A line such as `[system]` or `[user]` starts a message. Text before the first is the user's."""

    text: str

    @cached_property
    def _messages(self) -> Messages:
        first, *rest = _ROLE.split(self.text.replace("\r\n", "\n"))
        parts = [("user", first), *zip(rest[::2], rest[1::2], strict=True)]
        return tuple(Message(role.lower(), content.strip()) for role, content in parts if content.strip())

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode(errors="replace")).hexdigest()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The placeholders, as they are written."""
        found = (match["column"] for message in self._messages for match in _BRACES.finditer(message.content))
        return tuple(dict.fromkeys(filter(None, found)))

    def filled(self, cells: Mapping[str, str]) -> Messages:
        """`cells` has a text for each of `columns`. It is one pass, so braces in a cell are never expanded."""
        return self._replaced(lambda match: cells[match["column"]] if match["column"] else f"{{{match['literal']}}}")

    def with_instruction(self, instruction: str) -> Self:
        """With a sentence before the last message of the user's."""
        last = max((place for place, message in enumerate(self._messages) if message.role == "user"), default=0)
        parts = (
            f"[{role}]\n{instruction}\n\n{content}" if place == last else f"[{role}]\n{content}"
            for place, (role, content) in enumerate(self._messages)
        )
        return type(self)("\n".join(parts))

    def _replaced(self, replace: Callable[[re.Match[str]], str]) -> Messages:
        return tuple(Message(role, _BRACES.sub(replace, content)) for role, content in self._messages)
