"""The chat-completions protocol. Only the user's options are sent, and a request for probabilities if it is taken."""

import json
import threading
from typing import Any

from ...errors import InputError
from ..language.prompt import Messages
from ..options import ScorerOptions
from .backend import Refused
from .completion import Completion
from .endpoint import Server, is_outage

_PROBABILITIES = {"logprobs": True, "top_logprobs": 5}  # Azure gives no more than 5.
_MOST_REJECTED = 6


class ChatEndpoint(Server):
    advice = "Check the model's name (--scorer-model), any options (--scorer-request), and the texts' length."

    def __init__(self, url: str, settings: ScorerOptions, name: str | None = None) -> None:
        super().__init__(url, settings, name)
        self._options = _options(settings)
        self._extra = (
            _PROBABILITIES if settings.answer_kind.name == "yes-no" and "logprobs" not in self._options else {}
        )
        self._is_negotiated, self._negotiating, self._rejected = False, threading.Lock(), 0

    def complete(self, messages: Messages) -> Completion:
        request = self._options | {"messages": [message._asdict() for message in messages]}
        with self.redacting() as stopped:
            with self._negotiating:
                if not self._is_negotiated:
                    return self._negotiate(request, stopped)
            return self._read(self.exchange(self._extra | request, 1, stopped))

    def _negotiate(self, request: dict[str, Any], stopped: threading.Event) -> Completion:
        """A server without probabilities may fail in any way when it is asked for them."""
        if self._extra:
            try:
                reply = self._read(self.exchange(self._extra | request, 1, stopped))
                self._is_negotiated = True
                return reply
            except InputError as error:
                if is_outage(error):
                    raise
        try:
            reply = self._read(self.exchange(request, 1, stopped))
        except Refused as error:
            self._rejected += 1
            if self._rejected >= _MOST_REJECTED:
                raise InputError(f"{error} It turned down each of the first {_MOST_REJECTED} texts.") from None
            raise
        self._extra, self._is_negotiated = {}, True
        return reply

    def _read(self, reply: Any) -> Completion:
        try:
            choice, usage = reply["choices"][0], reply.get("usage") or {}
            message, finish = choice.get("message") or {}, choice.get("finish_reason")
            content = message.get("content") or message.get("refusal") or ""
            if isinstance(content, list):  # Parts, of which some may be reasoning.
                content = "".join(part["text"] for part in content if part.get("type") == "text")
            if not content and (calls := message.get("tool_calls")):
                content = calls[0]["function"]["arguments"]
            counts = usage.get("prompt_tokens"), usage.get("completion_tokens")
            return Completion(
                self.redacted(content).encode(errors="replace").decode(),
                bool(message.get("refusal")) or finish == "content_filter",
                finish == "length",
                tuple((choice.get("logprobs") or {}).get("content") or ()),
                self.redacted(str(reply.get("model") or "")).encode(errors="replace").decode(),
                None if None in counts else (int(counts[0] or 0), int(counts[1] or 0)),
            )
        except (KeyError, IndexError, TypeError, AttributeError, ValueError):
            excerpt = self.redacted(json.dumps(reply))[:200]
            raise Refused(f"The scorer {self.called} gave no chat completion ({excerpt}). {self.advice}") from None


def _options(settings: ScorerOptions) -> dict[str, Any]:
    try:
        options = json.loads(settings.scorer_request or "{}")
    except (ValueError, RecursionError):
        options = None
    if not isinstance(options, dict) or "messages" in options or options.get("stream") or options.get("n", 1) != 1:
        raise InputError(
            'For a chat endpoint, give the request\'s further options as JSON, such as {"temperature": 0}, with no '
            "messages, stream or n (--scorer-request). A line [system] in the prompt starts a system message."
        )
    return options | ({"model": settings.scorer_model} if settings.scorer_model else {})
