"""A model behind a URL. Its token comes from the environment, and goes only to that server: no redirect is followed."""

import json
import os
import threading
import time
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any

import httpx
import pandas as pd
import tenacity

from ...data.options import without_secrets
from ...errors import InputError
from ...progress import Cancelled
from ..options import ScorerOptions
from .backend import Backend, Refused
from .classes import has_scorer_threshold
from .connection import client_for, proxy_for
from .negotiation import negotiate, order_notices
from .protocols import Request, metadata_path
from .replies import Reply
from .served import ServedBackend

TOKEN = "EVENHAND_SCORER_TOKEN"
_TRIES = {"starting": 20, "busy": 10, "failing": 6, "untried": 4, "unreachable": 3}  # 20 take two minutes.
_MAX_WAIT, _MAX_REPLY = 120, 10**8
_BACK_OFF = tenacity.wait_exponential(0.25, 8) + tenacity.wait_random(0, 0.1)


class _TransientError(InputError):
    """A failure that another try may mend, after `wait` seconds if the server names a time.

    With a `refusal`, the inputs may be at fault instead.
    """

    def __init__(self, message: str, kind: str, wait: float = 0, refusal: Refused | None = None) -> None:
        super().__init__(message)
        self.kind, self.wait, self.refusal = kind, wait, refusal


def is_outage(error: InputError) -> bool:
    """Whether the server was down or busy, whatever it was asked."""
    return isinstance(error, _TransientError) and error.kind in ("starting", "busy", "unreachable")


class Server:
    """JSON over HTTP, with retries. `name` is that under which a dashboard offers it, and hides its address."""

    advice = "Check the columns that it reads, and the shape of the request (--scorer-request)."

    def __init__(self, url: str, settings: ScorerOptions, name: str | None = None) -> None:
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            raise InputError("The scorer's URL cannot be read. Give one like https://example.org/score.") from None
        self._settings, self._stopped = settings, threading.Event()
        self._answered: bytes | None = None  # The shortest request that the server has answered.
        self._headers: dict[str, str] = {}
        self.called = name or f"at {without_secrets(url)}"
        variable = f"{TOKEN}_{name.upper().replace('-', '_')}" if name else TOKEN
        token = (os.environ.get(variable) or os.environ.get(TOKEN, "")).strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError(f"{TOKEN} has a letter that no HTTP header can carry. Set it to the token alone.")
        self._secrets = [token, self._url.password, *self._url.params.values()]
        self._secrets += [without_secrets(url), self._url.netloc.decode(), self._url.host] if name else []
        headers = {"Authorization": token if " " in token else f"Bearer {token}"} if token else {}
        self._proxy = proxy_for(self._url)
        self._client = client_for(self._url, self._proxy, headers, settings.scorer_timeout)
        weakref.finalize(self, self._client.close)

    @property
    def identity(self) -> str:
        return repr((str(self._url), self._secrets, self._settings.scorer_request, self._settings.scorer_reply))

    def stop(self) -> None:
        """Wake the calls that are waiting to try again. Later ones start afresh."""
        stopped, self._stopped = self._stopped, threading.Event()
        stopped.set()

    @contextmanager
    def redacting(self) -> Iterator[threading.Event]:
        """For one call, whose errors lose any secret that the server quotes. It gives the event that `stop` sets."""
        try:
            yield self._stopped
        except Refused as error:
            raise Refused(self.redacted(str(error)), error.status) from None
        except InputError as error:
            raise InputError(self.redacted(str(error))) from None

    def exchange(self, content: Any, inputs: int, stopped: threading.Event) -> Any:
        """The server's reply to a request that holds so many `inputs`."""
        try:
            body = json.dumps(content, default=_json_default, allow_nan=False).encode()
        except ValueError:
            raise InputError("A feature is infinite, which JSON cannot carry. Correct it, or leave it blank.") from None
        try:
            reply = _with_retries(partial(self._post, body, inputs), stopped)
        except _TransientError as failure:
            if failure.kind == "untried" and failure.refusal:  # Other inputs, or another shape, may yet do.
                raise failure.refusal from None
            raise
        self._answered = min(body, self._answered or body, key=len)
        return reply

    def _post(self, body: bytes, inputs: int) -> Any:
        """MLServer and KServe answer 500 to an input that the model rejects.

        So a 500 is put down to the inputs if it lasts, and comes again just after the server has answered a request
        that is known to be good. A batch gets fewer tries than one input does, since its halves are tried next.
        """
        for tries_left in reversed(range(_TRIES["failing"] if inputs == 1 else 2)):
            try:
                return self._send(body, self._url)
            except _TransientError as failure:
                if failure.refusal is None:
                    raise
                if self._answered is None:
                    failure.kind = "untried"
                    raise
                refusal = failure.refusal
            if tries_left == 1:
                self._send(self._answered, self._url)
        raise refusal

    def redacted(self, text: str) -> str:
        for secret in filter(None, self._secrets):
            text = text.replace(secret, "…") if len(secret) > 5 else text
        return text

    def _send(self, body: bytes | None, url: httpx.URL) -> Any:
        who, seconds, content = f"The scorer {self.called}", self._settings.scorer_timeout, bytearray()
        who += f", through the proxy in {self._proxy.source}," if self._proxy else ""
        deadline = time.monotonic() + seconds
        try:
            method, headers = ("POST", {"Content-Type": "application/json"}) if body else ("GET", {})
            with self._client.stream(method, url, content=body, headers=headers | self._headers) as response:
                for part in response.iter_bytes():
                    content += part
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
                    if len(content) > _MAX_REPLY:
                        raise InputError(f"{who} sends over {_MAX_REPLY // 10**6} MB at once. Check the URL.")
        except httpx.TimeoutException:
            raise _TransientError(
                f"{who} timed out: it took over {seconds:g} seconds. Allow more (--scorer-timeout), or send fewer "
                "inputs at a time (--scorer-batch).",
                "unreachable",
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            why = str(error).rstrip(".") or type(error).__name__
            raise _TransientError(
                f"{who} cannot be reached: {why}. Check that it is up, and its URL.", "unreachable"
            ) from None
        excerpt = " ".join(self.redacted(content[:5_000].decode(errors="replace")).split())[:200]
        if response.status_code == 500:  # MLServer then drops the connection unannounced, failing the next call.
            self._headers = {"Connection": "close"}
        if not response.is_success:
            answered = f"{who} answered {response.status_code} {response.reason_phrase}"
            raise _http_error(f"{answered} ({excerpt})" if excerpt else answered, response, self.advice)
        try:
            return json.loads(content)
        except (ValueError, RecursionError):
            raise InputError(f"{who} did not answer in JSON ({excerpt}). Check its URL.") from None


class Endpoint(Server):
    """A server that scores batches of inputs."""

    def __init__(self, url: str, settings: ScorerOptions, name: str | None = None) -> None:
        super().__init__(url, settings, name)
        self._request = Request.of(settings.scorer_request, self._url.path, bool(settings.text), settings.scorer_reply)
        self._is_negotiated, self._negotiating = False, threading.Lock()
        self._notices: list[str] = []

    def backend(self) -> Backend:
        return ServedBackend(
            f"your model {self.called}",
            self.identity,
            self._call,
            1 if self._request.is_single else 32,
            4,
            resumes=True,
            remote=True,
            stop=self.stop,
            notices=self._notices,
            builds_frame=lambda: self._request.builds_frame,
        )

    def _call(self, rows: pd.DataFrame) -> Reply:
        with self.redacting() as stopped:
            with self._negotiating:
                if not self._is_negotiated:
                    return self._negotiate(rows, stopped)
            return self._ask(self._request, rows, stopped)

    def _negotiate(self, rows: pd.DataFrame, stopped: threading.Event) -> Reply:
        request, ask = self._request, partial(self._ask, stopped=stopped)
        if request.name == "kserve" and (path := metadata_path(self._url.path)):
            request = request.with_metadata(_with_retries(partial(self._metadata, path), stopped), rows)
        request, reply = negotiate(request, rows, ask, has_scorer_threshold(self._settings))
        self._notices += order_notices(request, rows, reply, ask)
        self._request, self._is_negotiated = request, True
        return reply

    def _metadata(self, path: str) -> Any:
        """None where the server has none to give. One that is starting up is waited for."""
        try:
            return self._send(None, self._url.copy_with(path=path))
        except InputError as error:
            if isinstance(error, _TransientError) and error.kind in ("starting", "busy"):
                raise
            return None

    def _ask(self, request: Request, rows: pd.DataFrame, stopped: threading.Event) -> Reply:
        content = self.exchange(request.body(rows), len(rows), stopped)
        return request.read(content, len(rows), self._settings.sole_positive)


def _json_default(cell: Any) -> Any:
    return cell.item() if hasattr(cell, "item") else str(cell)


def _with_retries(send: Callable[[], Any], stopped: threading.Event) -> Any:
    """Call `send`, retrying with exponential back-off. Each kind of failure has its own number of tries."""
    tries: Counter[str] = Counter()

    def gives_up(state: tenacity.RetryCallState) -> bool:
        tries[kind := _failure(state).kind] += 1
        return tries[kind] >= _TRIES[kind]

    return tenacity.Retrying(
        partial(_sleep, stopped),
        retry=tenacity.retry_if_exception_type(_TransientError),
        stop=gives_up,
        wait=lambda state: max(_failure(state).wait, _BACK_OFF(state)),
        reraise=True,
    )(send)


def _sleep(stopped: threading.Event, seconds: float) -> None:
    if stopped.wait(seconds):
        raise Cancelled


def _failure(state: tenacity.RetryCallState) -> _TransientError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, _TransientError)
    return error


def _http_error(answered: str, reply: httpx.Response, advice: str) -> InputError:
    status, wait = reply.status_code, _retry_after(reply.headers.get("Retry-After", ""))
    if status in (408, 429) or status >= 500:
        if wait > _MAX_WAIT:
            return InputError(f"{answered}, and asks to wait {wait / 60:,.0f} minutes. Run the audit again then.")
        remedy = "Make fewer calls at once (--scorer-concurrency)." if status == 429 else "Check that it is working."
        kind, failed = {429: "busy", 503: "starting"}.get(status, "failing"), f"{answered}, at every try."
        refusal = Refused(f"{failed} {advice} If those are right, see the server's log.", status)
        return _TransientError(f"{failed} {remedy}", kind, wait, refusal if status == 500 and not wait else None)
    if status in (401, 403):
        return InputError(f"{answered}. Put a valid token in the environment variable {TOKEN}.")
    if status == 402:
        return InputError(f"{answered}. Check the account's credit.")
    if status == 407:
        return InputError(f"{answered}. Correct the proxy's password, or add the scorer's host to NO_PROXY.")
    if status in (400, 413, 422):
        return Refused(f"{answered}. {advice}", status)
    return InputError(
        f"{answered}. {'A redirect is never followed: give the final' if status < 400 else 'Check its'} URL."
    )


def _retry_after(header: str) -> float:
    """The seconds to wait, from a Retry-After header, which holds seconds or a date."""
    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return 0
