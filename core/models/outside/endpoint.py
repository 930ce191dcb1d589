"""A model behind a URL. Its token comes from the environment, and goes only to that URL: no redirect is followed."""

import json
import os
import threading
import time
import weakref
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
import pandas as pd
import tenacity

from ...data.options import without_secrets
from ...errors import InputError
from ...progress import Cancelled
from ..options import ScorerOptions
from .backend import Backend, Refused
from .replies import Reply, read_reply
from .shapes import Request, scores_in

TOKEN = "EVENHAND_SCORER_TOKEN"
_TRIES = {"busy": 10, "failing": 6, "unreachable": 3}
_LONGEST_WAIT, _LARGEST_REPLY = 120, 10**8
_BACK_OFF = tenacity.wait_exponential(0.25, 8) + tenacity.wait_random(0, 0.1)


class _Passing(InputError):
    """A failure that another try may mend, after `wait` seconds if the server names a time."""

    def __init__(self, message: str, kind: str, wait: float = 0) -> None:
        super().__init__(message)
        self.tries, self.wait = _TRIES[kind], wait


class Endpoint:
    """`name` is that under which a server offers it. Visitors then see that name, and never the address."""

    def __init__(self, url: str, settings: ScorerOptions, name: str | None = None) -> None:
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            raise InputError("The scorer's URL cannot be read. Give one like https://example.org/score.") from None
        self._settings, self._stopped = settings, threading.Event()
        self._request = Request(settings.scorer_request, self._url.path, bool(settings.text))
        self._called = name or f"at {without_secrets(url)}"
        own = f"{TOKEN}_{name.upper().replace('-', '_')}" if name else TOKEN
        token = (os.environ.get(own) or os.environ.get(TOKEN, "")).strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError(f"{TOKEN} has a letter that no HTTP header can carry. Set it to the token alone.")
        self._secrets = [token, self._url.password, *self._url.params.values()]
        headers = {"Authorization": token if " " in token else f"Bearer {token}"} if token else {}
        self._client = httpx.Client(
            headers=headers, timeout=settings.scorer_timeout, limits=httpx.Limits(max_connections=None)
        )
        weakref.finalize(self, self._client.close)

    def backend(self) -> Backend:
        settings = self._settings
        return Backend(
            f"your model {self._called}",
            repr((str(self._url), self._secrets, settings.scorer_request, settings.scorer_reply)),
            self._call,
            1 if self._request.is_single else 32,
            4,
            resumes=True,
            remote=True,
            stop=self._stop,
        )

    def _stop(self) -> None:
        """Wake the calls that are waiting to try again. Later ones start afresh."""
        stopped, self._stopped = self._stopped, threading.Event()
        stopped.set()

    def _call(self, rows: pd.DataFrame) -> Reply:
        stopped = self._stopped

        def sleep(seconds: float) -> None:
            if stopped.wait(seconds):
                raise Cancelled

        try:
            body = json.dumps(self._request.body(rows), default=_plain, allow_nan=False).encode()
        except ValueError:
            raise InputError("A feature is infinite, which JSON cannot carry. Correct it, or leave it blank.") from None
        retrying = tenacity.Retrying(
            sleep,
            retry=tenacity.retry_if_exception_type(_Passing),
            stop=lambda state: state.attempt_number >= _failure(state).tries,
            wait=lambda state: max(_failure(state).wait, _BACK_OFF(state)),
            reraise=True,
        )
        try:
            scores = scores_in(retrying(self._post, body), self._settings.scorer_reply, self._request.is_single)
            return read_reply(scores, len(rows), self._settings.sole_positive)
        except Refused as error:  # A server may quote the request.
            raise Refused(self._hidden(str(error)), error.status) from None
        except InputError as error:
            raise InputError(self._hidden(str(error))) from None

    def _hidden(self, text: str) -> str:
        for secret in filter(None, self._secrets):
            text = text.replace(secret, "…") if len(secret) > 5 else text
        return text

    def _post(self, body: bytes) -> Any:
        who, seconds, content = f"The scorer {self._called}", self._settings.scorer_timeout, bytearray()
        deadline = time.monotonic() + seconds
        try:
            with self._client.stream(
                "POST", self._url, content=body, headers={"Content-Type": "application/json"}
            ) as own:
                for part in own.iter_bytes():
                    content += part
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
                    if len(content) > _LARGEST_REPLY:
                        raise InputError(f"{who} sends over {_LARGEST_REPLY // 10**6} MB at once. Check the URL.")
        except httpx.TimeoutException:
            raise _Passing(
                f"{who} timed out: it took over {seconds:g} seconds. Allow more (--scorer-timeout), or send fewer "
                "inputs at a time (--scorer-batch).",
                "unreachable",
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            why = str(error).rstrip(".") or type(error).__name__
            raise _Passing(
                f"{who} cannot be reached: {why}. Check that it is up, and its URL.", "unreachable"
            ) from None
        said = " ".join(self._hidden(content[:5_000].decode(errors="replace")).split())[:200]
        if not own.is_success:
            raise _refusal(f"{who} answered {own.status_code} {own.reason_phrase}" + f" ({said})" * bool(said), own)
        try:
            return json.loads(content)
        except (ValueError, RecursionError):
            raise InputError(f"{who} did not answer in JSON ({said}). Check its URL.") from None


def _plain(cell: Any) -> Any:
    return cell.item() if hasattr(cell, "item") else str(cell)


def _failure(state: tenacity.RetryCallState) -> _Passing:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, _Passing)
    return error


def _refusal(answered: str, reply: httpx.Response) -> InputError:
    status, wait = reply.status_code, _retry_after(reply.headers.get("Retry-After", ""))
    if status in (408, 429) or status >= 500:
        if wait > _LONGEST_WAIT:
            return InputError(f"{answered}, and asks to wait {wait / 60:,.0f} minutes. Run the audit again then.")
        remedy = "Make fewer calls at once (--scorer-concurrency)." if status == 429 else "Check that it is working."
        return _Passing(f"{answered}, at every try. {remedy}", "busy" if status == 429 else "failing", wait)
    if status in (401, 403):
        return InputError(f"{answered}. Put a valid token in the environment variable {TOKEN}.")
    if status in (400, 413, 422):
        remedy = "Check the columns that it reads, and the shape of the request (--scorer-request)."
        return Refused(f"{answered}. {remedy}", status)
    return InputError(
        f"{answered}. {'A redirect is never followed: give the final' if status < 400 else 'Check its'} URL."
    )


def _retry_after(header: str) -> float:
    """It holds seconds, or a date."""
    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return 0
