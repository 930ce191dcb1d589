"""Work that can be shared out: in this process, or on the Dask cluster that `connected` has opened.

Nothing else connects, so an address in a saved audit or an uploaded file is never used.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.metadata import version
from itertools import starmap
from typing import Any, TypeVar

from ..errors import InputError

VERSION = version("evenhand")
CONNECT_SECONDS = 10.0
WORKER_SECONDS = 60.0

_Result = TypeVar("_Result")
_client: ContextVar[Any] = ContextVar("client", default=None)


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Within it, `spread` uses the scheduler at this address, if one is given."""
    if not address:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "A cluster takes Dask, which is not installed. Run pip install '.[dask]' in Evenhand's folder, "
            "or leave out --cluster."
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Give the address that 'dask scheduler' prints, such as "
            "tcp://127.0.0.1:8786, or leave out --cluster."
        ) from None
    token = _client.set(client)
    try:
        yield
    finally:
        _client.reset(token)
        client.close()


def is_connected() -> bool:
    return _client.get() is not None


def spread(function: Callable[..., _Result], tasks: Iterable[tuple[Any, ...]]) -> Iterator[_Result]:
    """`function(*task)` for each task. Answers come in order, so their sum does not depend on who was quicker."""
    client = _client.get()
    return starmap(function, tasks) if client is None else _on_cluster(client, function, tasks)


def _on_cluster(client: Any, function: Callable[..., _Result], tasks: Iterable[tuple[Any, ...]]) -> Iterator[_Result]:
    """A task carries all of its data, so the scheduler can give it to another worker when one is lost."""
    import cloudpickle

    pending: deque[Any] = deque()
    with _as_input_errors():
        max_pending = 2 * _threads(client)
    for task in tasks:
        with _as_input_errors():
            pending.append(client.submit(_work, VERSION, cloudpickle.dumps((function, task)), pure=False))
        if len(pending) >= max_pending:
            yield _await_result(client, pending.popleft())
    while pending:
        yield _await_result(client, pending.popleft())


def _work(expected: str, task: bytes) -> Any:
    import cloudpickle

    if expected != VERSION:
        raise InputError(
            f"A worker has Evenhand {VERSION}, and this is {expected}. Install one version on every machine."
        )
    function, arguments = cloudpickle.loads(task)
    try:
        return function(*arguments)
    except InputError as error:  # Its subclasses need not survive pickling.
        raise InputError(str(error)) from None


def _threads(client: Any) -> int:
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise InputError(
            f"The cluster has had no worker for {WORKER_SECONDS:g} seconds. Start some with 'dask worker ADDRESS'."
        ) from None
    return max(int(sum(client.nthreads().values())), 1)


def _await_result(client: Any, future: Any) -> Any:
    with _as_input_errors():
        while True:
            try:
                return future.result(timeout=5)
            except TimeoutError:
                if future.status == "error":
                    raise
                _threads(client)


@contextmanager
def _as_input_errors() -> Iterator[None]:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker
    from distributed.client import ClosedClientError

    try:
        yield
    except KilledWorker:
        raise InputError(
            "One piece of the work ended every worker that tried it. Give the workers more memory, or cut the table "
            "into smaller shards."
        ) from None
    except ImportError as error:
        raise InputError(f"A worker lacks a package ({error}). Install Evenhand on every machine.") from None
    except (OSError, CancelledError, ClosedClientError):
        raise InputError("The connection to the cluster was lost. Check the scheduler, and run again.") from None
