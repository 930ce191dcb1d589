"""Long work, in a thread that outlives reruns, page changes and reloads."""

import logging
import threading
from collections.abc import Callable

from evenhand import InputError
from evenhand.progress import Cancelled, Progress


class Job:
    """Runs `work` in a thread, with progress and cancellation. `problem` is the error message, if it failed.

    `refusal` is the error itself, if the input was at fault.
    """

    def __init__(self, step: str, work: Callable[[Progress], object]) -> None:
        self.step, self.fraction = step, 0.0
        self.problem: str | None = None
        self.refusal: InputError | None = None
        self.stopped = False
        self._cancel = threading.Event()
        self._thread = threading.Thread(target=self._run, args=[work], daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    @property
    def cancelling(self) -> bool:
        return self._cancel.is_set()

    def cancel(self) -> None:
        self._cancel.set()

    def wait(self, seconds: float) -> None:
        self._thread.join(seconds)

    def _report(self, step: str, fraction: float) -> None:
        if self._cancel.is_set():
            raise Cancelled
        self.step, self.fraction = step, fraction

    def _run(self, work: Callable[[Progress], object]) -> None:
        try:
            work(self._report)
        except Cancelled:
            self.stopped = True
        except InputError as error:
            self.refusal, self.problem = error.with_traceback(None), str(error)
        except Exception as error:
            logging.getLogger("evenhand").exception("A job failed")
            self.problem = (
                f"Evenhand failed at '{self.step}' ({type(error).__name__}). Your choices are kept, "
                "and the terminal has the details."
            )
