"""Ask a backend about each distinct input once: in batches, within a budget, and going on from an earlier run."""

import math
import queue
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pandas as pd

from ...data.values import tidy
from ...errors import InputError, Notice, counted, listing
from ...progress import Progress, silent
from ..versions import row_hashes
from .backend import Backend, Refused
from .journal import Batch, Journal
from .replies import Reply

TWICE, _TRIAL, _MOST_REFUSED = 32, 2, 100
SAME = 1e-4  # A batch of another size changes the last digits of a network's answers.


class Asker:
    """An answer is a row: the probability of each of the backend's classes, and the position of its own decision or -1.

    `noise` is the typical difference between two answers to one input, and `twice` has the pairs that measured it.
    """

    def __init__(self, backend: Backend, budget: int | None, reuses: bool, seed: int) -> None:
        self.backend, self._budget, self._rng = backend, budget, np.random.default_rng(seed)
        self.sent = self.distinct = self._refused = 0
        self.noise = 0.0
        self.refusal: Refused | None = None
        self.notices: list[str] = []
        self._batches: list[Batch] = []
        self._lock = threading.Lock()
        self._reuses = reuses

    def meet(self, inputs: pd.DataFrame) -> None:
        """Learn its classes. This comes before anything else is asked."""
        backend = self.backend
        self.classes = backend.classes or self._tried(inputs)
        self.twice = np.empty((2, 0, len(self.classes or "01") + 1))
        key = repr((backend.identity, self.classes, self._reuses, inputs.dtypes.astype(str).to_dict()))
        self._journal = Journal(key) if backend.resumes else None

    def _tried(self, inputs: pd.DataFrame) -> tuple[str, ...] | None:
        """The classes of a model that shows them only in its answers."""
        size, error = min(_TRIAL, self.backend.batch), None
        fullest = np.argsort(inputs.notna().sum(axis=1).to_numpy(), kind="stable")  # A model may reject blanks.
        for rows in (
            inputs.iloc[:size],
            inputs.iloc[fullest[-size:]],
            inputs.iloc[:: len(inputs) // 16 + 1][: self.backend.batch],
        ):
            self._spend(len(rows))
            try:
                reply = self.backend.call(rows.reset_index(drop=True))
            except Refused as refused:
                error = refused
                continue
            if not np.isnan(reply.values).all():
                self.classes = reply.classes
                self._batches.append((self._keys(rows), self._answers_in(reply)))
                return reply.classes
        raise error or InputError("The scorer gave NaN, or no answer, for every input that was tried. Check it.")

    def probe(self, rows: pd.DataFrame) -> np.ndarray | None:
        """As the backend's, within the budget."""
        self._spend(len(rows))
        return self.backend.probe(rows)

    def gather(self, frames: Sequence[pd.DataFrame], progress: Progress) -> None:
        """Score all that an audit will need, and some of it twice."""
        inputs = self._distinct(frames)
        self.distinct = len(inputs)
        is_checked = self._resume(inputs, progress)
        sample = inputs.iloc[
            self._rng.permutation(len(inputs))[: 0 if is_checked else _sample_size(len(inputs), TWICE)]
        ]
        new = inputs[~inputs.index.isin(self._known().index)]
        self._announce(len(new), len(sample), progress)
        try:
            self._score(new, progress)
            if len(sample):
                self._measure_noise(
                    self._known().loc[sample.index].to_numpy(), self.asked(sample[::-1], progress)[::-1]
                )
            if self.noise:  # Equal rows must not share one draw, so `_keys` now tells them apart.
                inputs = self._distinct(frames)
                self._score(inputs[~inputs.index.isin(self._known().index)], progress)
        except InputError as error:
            if self._journal and (kept := len(self._known().dropna())):
                raise InputError(f"{error} Its {counted(kept, 'answer')} so far are kept for a rerun.") from error
            raise

    def finish(self) -> None:
        """Answers outlive a run that ended well only on request: no sample can prove that a model has not changed."""
        if self._journal and not self._reuses:
            self._journal.drop()

    def answers(self, inputs: pd.DataFrame, progress: Progress = silent) -> np.ndarray:
        keys, known = pd.Index(self._keys(inputs)), self._known()
        if (is_new := ~(keys.isin(known.index) | keys.duplicated())).any():
            new = inputs.set_axis(keys)[is_new]
            self._batches.append((new.index.to_numpy(), self.asked(new, progress)))
            known = self._known()
        return np.asarray(known.loc[keys].to_numpy())

    def _keys(self, inputs: pd.DataFrame) -> np.ndarray:
        keys = row_hashes(inputs)
        repeat = keys.groupby(keys.to_numpy()).cumcount().to_numpy(np.uint64) if self.noise else np.uint64(0)
        return np.asarray(keys.to_numpy() + repeat)

    def _distinct(self, frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
        inputs = pd.concat([own.set_axis(self._keys(own)) for own in frames])
        return inputs[~inputs.index.duplicated()]

    def _known(self) -> pd.DataFrame:
        """The latest answer to each input, by its digest."""
        empty = np.empty(0, np.uint64), np.empty((0, len(self.classes or "01") + 1))
        with self._lock:
            keys, answers = map(np.concatenate, zip(empty, *self._batches, strict=True))
            last = ~pd.Index(keys).duplicated("last")
            self._batches = [(keys[last], answers[last])]
        return pd.DataFrame(answers[last], keys[last])

    def _resume(self, inputs: pd.DataFrame, progress: Progress) -> bool:
        """Take up an earlier run's answers, if the model still gives them. True if that has measured its noise too."""
        if not self._journal or not (batches := self._journal.read()):
            return False
        earlier = pd.DataFrame(*map(np.concatenate, list(zip(*batches, strict=True))[::-1]))
        earlier = earlier[~earlier.index.duplicated("last")]
        if not len(held := np.flatnonzero(inputs.index.isin(earlier.index))):
            return False
        sample = inputs.iloc[self._rng.permutation(held)[: _sample_size(len(held), 2 * TWICE)]]
        old, fresh = earlier.loc[sample.index].to_numpy(), self.asked(sample, progress)
        drift = _distance(old, fresh)
        self._measure_noise(fresh, old if drift <= SAME else self.asked(sample[::-1], progress)[::-1])
        if drift <= max(1.5 * self.noise, SAME):
            self._batches.append((earlier.index.to_numpy(), earlier.to_numpy()))
            self.notices.append(
                f"{counted(len(held), 'answer')} of the scorer were kept from an earlier run; {len(sample):,} of them "
                "were asked for again, and agreed. That can miss a change to the model that touches few inputs."
            )
        else:
            self._journal.drop()
            self._batches.append((sample.index.to_numpy(), fresh))
            self.notices.append("The scorer's answers have changed since an earlier run, so none of those was used.")
        return True

    def _measure_noise(self, first: np.ndarray, second: np.ndarray) -> None:
        both = ~np.isnan(first + second).any(1)
        self.twice = np.array([first[both], second[both]])
        self.noise = noise if (noise := _distance(*self.twice)) > SAME else 0.0

    def _announce(self, new: int, again: int, progress: Progress) -> None:
        self._spend(new + again, trial=True)
        calls = sum(math.ceil(own / self.backend.batch) for own in (new, again))
        progress(Notice(f"Scoring {counted(new + again, 'input')}, in {counted(calls, 'call')} to the scorer."), 0)

    def _spend(self, inputs: int, trial: bool = False) -> None:
        if self._budget is not None and self.sent + inputs > self._budget:
            raise InputError(
                f"This audit would send the scorer {counted(self.sent + inputs, 'input')}, and the budget is "
                f"{self._budget:,}. Audit less, or raise it (--budget)."
            )
        self.sent += 0 if trial else inputs

    def _score(self, inputs: pd.DataFrame, progress: Progress) -> None:
        self._spend(len(inputs))
        for _ in self._run(inputs, progress, keep=True):
            pass

    def asked(self, inputs: pd.DataFrame, progress: Progress = silent) -> np.ndarray:
        """Fresh answers, which are not kept."""
        self._spend(len(inputs))
        keys, answers = map(np.concatenate, zip(*self._run(inputs, progress, keep=False), strict=True))
        return np.asarray(answers[pd.Index(keys).get_indexer(inputs.index)])

    def _run(self, inputs: pd.DataFrame, progress: Progress, keep: bool) -> Iterator[Batch]:
        """Each batch's answers, as they come. Calls that are under way when another fails are still kept."""
        size, digests, done = self.backend.batch, inputs.index.to_numpy(), 0

        def work(start: int) -> Batch:
            keys, answers = digests[start : start + size], self._call(inputs.iloc[start : start + size])
            if keep:
                with self._lock:
                    self._batches.append((keys, answers))
                    if self._journal and (whole := ~np.isnan(answers).any(1)).any():
                        self._journal.write(keys[whole], answers[whole])
            return keys, answers

        def report() -> None:
            progress(
                f"Scoring {counted(len(inputs), 'input')} in {counted(len(starts), 'call')}",
                min(done * size / len(inputs), 1),
            )

        starts = range(0, len(inputs), size)
        if self.backend.concurrency == 1 and not self.backend.remote:  # The user's code stays in the user's thread.
            for done, start in enumerate(starts):  # noqa: B007
                report()
                yield work(start)
            return
        ended: queue.Queue[Future[Batch]] = queue.Queue()
        pool = ThreadPoolExecutor(self.backend.concurrency)
        try:
            for start in starts:
                pool.submit(work, start).add_done_callback(ended.put)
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
            self.backend.stop()
            pool.shutdown()

    def _call(self, rows: pd.DataFrame) -> np.ndarray:
        """A batch that is refused is halved, until only the inputs that cause it are left without an answer."""
        try:
            reply = self.backend.call(rows.reset_index(drop=True))
        except Refused as error:
            if len(rows) > 1:
                with self._lock:
                    self._spend(len(rows))
                return np.vstack([self._call(rows.iloc[: len(rows) // 2]), self._call(rows.iloc[len(rows) // 2 :])])
            self.refusal, self._refused = error, self._refused + 1
            if self._refused > _MOST_REFUSED:
                raise InputError(f"{error} It turned down {_MOST_REFUSED} inputs in a row.") from None
            return np.full((1, len(self.classes or "01") + 1), np.nan)
        self._refused = 0
        return self._answers_in(reply)

    def _answers_in(self, reply: Reply) -> np.ndarray:
        chances, decided = reply.chances(self.classes), np.full(len(reply.values), -1)
        if reply.decided is not None:
            classes = self.classes or ("0", "1")
            codes, labels = pd.factorize(reply.decided, use_na_sentinel=False)
            if strange := [own for own in map(tidy, labels) if own not in classes]:
                raise InputError(
                    f"The scorer decides {listing(strange)}, but its probabilities are of {listing(classes)}. "
                    "Have it name them alike; for ONNX, export the model with its ZipMap."
                )
            decided = np.array([classes.index(tidy(own)) for own in labels])[codes]
        return np.column_stack([chances, decided])


def _sample_size(inputs: int, most: int) -> int:
    return min(max(inputs // 10, TWICE // 2), most, inputs)


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    """The root mean square of each input's largest difference in probability. A missing answer is as far as any."""
    apart = np.nan_to_num(np.abs(first - second)[:, :-1], nan=1.0).max(1, initial=0)
    return float(np.sqrt(np.mean(apart**2))) if len(apart) else 0.0
