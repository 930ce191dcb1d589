"""Send a backend its batches, and read each reply into a row of answers for each input."""

import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pandas as pd

from ...data.values import tidy
from ...errors import InputError, listing
from ...progress import Progress
from .backend import Backend, Refused
from .journal import Batch
from .replies import Reply

_MAX_REFUSED = 100


class Sender:
    """`spend` is told of the inputs that are sent a second time. `refusal` is the last that left one unanswered."""

    def __init__(self, backend: Backend, spend: Callable[[int], None]) -> None:
        self._backend, self._spend, self._lock = backend, spend, threading.Lock()
        self.refusal: Refused | None = None
        self._refused = 0
        self._accepted: pd.DataFrame | None = None  # The smallest batch that the model has answered.

    def call(self, rows: pd.DataFrame) -> Reply:
        reply = self._backend.call(rows.reset_index(drop=True))
        if self._accepted is None or len(rows) <= len(self._accepted):
            self._accepted = rows
        self._refused = 0
        return reply

    def answers(self, rows: pd.DataFrame, classes: tuple[str, ...] | None) -> np.ndarray:
        """A batch that is refused is halved, until only the inputs that cause it are left without an answer."""
        try:
            return answer_matrix(self.call(rows), classes)
        except Refused as error:
            if len(rows) > 1:
                with self._lock:
                    self._spend(len(rows))
                halves = rows.iloc[: len(rows) // 2], rows.iloc[len(rows) // 2 :]
                return np.vstack([self.answers(half, classes) for half in halves])
            self.refusal, self._refused = error, self._refused + 1
            if self._refused > _MAX_REFUSED and not self._still_answers():
                raise InputError(f"{error} It turned down {_MAX_REFUSED} inputs in a row.") from None
            return np.full((1, len(classes or "01") + 1), np.nan)

    def _still_answers(self) -> bool:
        """A sorted table may have all of its bad inputs together, so only a good one shows that the model is down."""
        if (rows := self._accepted) is None:
            return False
        with self._lock:
            self._spend(len(rows))
        try:
            self.call(rows)
        except Refused:
            return False
        return True


def in_batches(
    backend: Backend, inputs: pd.DataFrame, size: int, work: Callable[[pd.DataFrame], Batch], progress: Progress
) -> Iterator[Batch]:
    """What `work` gives for each batch, as it comes. Calls that are under way when another fails are waited for."""
    starts, done = range(0, len(inputs), size), 0

    def run(start: int) -> Batch:
        return work(inputs.iloc[start : start + size])

    def report() -> None:
        progress("Checking the scorer", min(done * size / len(inputs), 1))

    if backend.concurrency == 1 and not backend.remote:  # The user's code stays in the user's thread.
        for done, start in enumerate(starts):  # noqa: B007
            report()
            yield run(start)
        return
    ended: queue.Queue[Future[Batch]] = queue.Queue()
    pool = ThreadPoolExecutor(backend.concurrency)
    try:
        for start in starts:
            pool.submit(run, start).add_done_callback(ended.put)
        while done < len(starts):
            report()
            try:
                future = ended.get(timeout=0.2)
            except queue.Empty:
                continue
            done += 1
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        backend.stop()
        pool.shutdown()


def answer_matrix(reply: Reply, classes: tuple[str, ...] | None) -> np.ndarray:
    """For each input, the probability of each class, and the position of its own decision, or −1 − its version."""
    probabilities, decided = reply.probabilities(classes), np.full(len(reply.values), -1 - reply.version)
    if reply.decided is not None:
        classes = classes or ("0", "1")
        codes, labels = pd.factorize(reply.decided, use_na_sentinel=False)
        if unknown := [label for label in map(tidy, labels) if label not in classes]:
            raise InputError(
                f"The scorer decides {listing(unknown)}, but its probabilities are of {listing(classes)}. "
                "Have it name them alike; for ONNX, export the model with its ZipMap."
            )
        decided = np.array([classes.index(tidy(label)) for label in labels])[codes]
    return np.column_stack([probabilities, decided])
