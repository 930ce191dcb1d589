"""Turn a prompt's messages into an open model's tokens."""

import re
from contextlib import suppress
from typing import Any
from uuid import uuid4

from .prompt import Message, Messages

_BREAK = uuid4().hex  # No cell holds it.


class PromptTokenizer:
    """Uses the chat template where there is one. A control token that is typed in a message stays text."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer, self._chats = tokenizer, bool(tokenizer.chat_template)
        added = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        controls = sorted({text for text in (*added, *tokenizer.all_special_tokens) if len(text) > 1})
        self._controls = re.compile("|".join(map(re.escape, controls)) or _BREAK)
        bare, whole = self.plain("a"), tokenizer("a")["input_ids"]
        start = whole.index(bare[0]) if bare and bare[0] in whole else 0
        around = [] if self._chats else list(whole)  # A chat template writes its own first and last tokens.
        self._before, self._after = around[:start], around[start + len(bare) :]

    def plain(self, text: str) -> list[int]:
        return list(self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    def __call__(self, messages: Messages) -> list[int]:
        text = self._rendered([Message(role, self._broken(content)) for role, content in messages])
        return [*self._before, *(token for piece in text.split(_BREAK) for token in self.plain(piece)), *self._after]

    def _broken(self, content: str) -> str:
        """With a mark inside each control token. The two sides are tokenized apart."""
        content = content.encode(errors="replace").decode()
        return self._controls.sub(lambda match: match[0][0] + _BREAK + match[0][1:], content)

    def _rendered(self, messages: list[Message]) -> str:
        if not self._chats:
            return "\n\n".join(content for _, content in messages)
        from jinja2 import TemplateError

        messages = [Message("system" if role == "developer" else role, content) for role, content in messages]
        system = [content for role, content in messages if role == "system"]
        with suppress(TemplateError):
            text = self._templated(messages)
            if all(content.strip() in text for content in system):
                return text
        # Some templates refuse a system message, and some drop it.
        (role, first), *rest = [message for message in messages if message.role != "system"] or [Message("user", "")]
        return self._templated([Message(role, "\n\n".join([*system, first])), *rest])

    def _templated(self, messages: list[Message]) -> str:
        chat = [message._asdict() for message in messages]
        options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
        return str(self.tokenizer.apply_chat_template(chat, **options))
