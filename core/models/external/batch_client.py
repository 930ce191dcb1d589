"""Score each distinct input once: in batches, within a budget, and resuming from an earlier run's journal."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np
import pandas as pd

from ...errors import COST, InputError, Notice, counted
from ...progress import Progress, silent
from ..versions import row_hashes
from .backend import Backend, Refused
from .distances import TOLERANCE, deviations, distances
from .drift_check import NOISY_SAMPLE, STEADY_SAMPLE, groups_in, has_drifted, same_answers, stratified
from .journal import Batch, Journal
from .order_check import (
    N_SINGLE,
    Mismatch,
    Misordered,
    OrderCheck,
    is_within_noise,
    largest_mismatch,
    most_atypical,
    seem_unrelated,
)
from .sending import Sender, answer_matrix, in_batches

RECHECK_BUDGET = 76
"""What a budget must leave for asking again: to measure noise, and to tell it from answers in another order."""
MAX_REPEATS = 32
_TRIAL_ROWS, _FIRST_WAVE = 2, 128
_MIN_REPEATS = 8


class BatchClient:
    """A caching, budgeted client for a backend.

    An answer is a row: the probability of each of the backend's classes, then the position of its decision or -1.
    `noise` is the RMS distance between two answers to one input, and `repeat_pairs` has the pairs that measured it.
    `unchecked` counts the answers reused from an earlier run without a check. With `is_gate`, none is reused.
    """

    def __init__(self, backend: Backend, budget: int | None, reuses: bool, seed: int) -> None:
        self.backend, self._budget, self._rng = backend, budget, np.random.default_rng(seed)
        self.sent = self.distinct = self.unchecked = self._pending = self._n_diagnoses = self._keep_depth = 0
        self.noise = self._single_noise = 0.0
        self.is_gate = False
        self._sender = Sender(backend, self._spend)
        self.notices: list[str] = []
        self._batches: list[Batch] = []
        self._lock = threading.Lock()
        self._reuses, self._reserved = reuses, 0
        self._journal: Journal | None = None
        self._is_recording = self._is_finished = self._is_dropped = self._needs_pairs = False
        self._is_screened = backend.batch == 1 or backend.is_prompted

    @property
    def refusal(self) -> Refused | None:
        return self._sender.refusal

    def connect(self, inputs: pd.DataFrame) -> None:
        """Learn the backend's classes and find its journal. Call this before scoring anything."""
        backend = self.backend
        self.classes = backend.classes or self._probe_classes(inputs)
        self.repeat_pairs = np.empty((2, 0, len(self.classes or "01") + 1))
        key = repr((backend.identity, self.classes, self._reuses, inputs.dtypes.astype(str).to_dict()))
        self._journal = Journal(key) if backend.resumes else None

    def _probe_classes(self, inputs: pd.DataFrame) -> tuple[str, ...] | None:
        """The classes of a model that shows them only in its answers."""
        size, error = min(_TRIAL_ROWS, self.backend.batch), None
        fullest = np.argsort(inputs.notna().sum(axis=1).to_numpy(), kind="stable")  # A model may reject blanks.
        for rows in (
            inputs.iloc[:size],
            inputs.iloc[fullest[-size:]],
            inputs.iloc[:: len(inputs) // 16 + 1][: self.backend.batch],
        ):
            self._spend(len(rows))
            try:
                reply = self._sender.call(rows)
            except Refused as refused:
                error = refused
                continue
            if not np.isnan(reply.values).all():
                self.classes = reply.classes
                self._batches.append((self.keys(rows), answer_matrix(reply, reply.classes)))
                return reply.classes
        raise error or InputError("The scorer gave NaN, or no answer, for every input that was tried. Check it.")

    def reserve(self, inputs: pd.DataFrame, trials: int) -> None:
        """Set aside the budget to score `inputs`, less any in the journal, and check that `trials` more fit."""
        if self._budget is None:
            return
        if len(inputs) and not self._journal:
            with suppress(InputError):  # It may need another spelling.
                self.connect(inputs)
        kept = len(self._journal.read()) if self._journal else 0
        self._reserved = max(row_hashes(inputs).nunique() - kept, 0)
        self._spend(trials + self._reserved, trial=True)

    def make_room(self, n_inputs: int) -> None:
        """Raise the budget, if need be, for inputs that the user asks about by hand after the audit."""
        if self._budget is not None:
            self._budget = max(self._budget, self.sent + n_inputs)

    def probe(self, rows: pd.DataFrame) -> np.ndarray | None:
        """`Backend.probe`, charged to the unreserved part of the budget."""
        self._spend(len(rows) + self._reserved, trial=True)
        self._spend(len(rows))
        return self.backend.probe(rows)

    def gather(self, frames: Sequence[pd.DataFrame], progress: Progress) -> None:
        """Score all that an audit will need, and some of it twice.

        A frame's MultiIndex, if it has one, names its inputs' groups, within each of which kept answers are checked.
        """
        with self.keeping():
            try:
                self._gather(frames, progress)
            except Misordered:
                if self._journal:
                    self._journal.drop()
                raise

    def _gather(self, frames: Sequence[pd.DataFrame], progress: Progress) -> None:
        inputs, earlier = self._distinct(frames), self._known()[:0]
        self.distinct = len(inputs)
        if self._journal:
            self._journal.open()
            earlier = self._journal.read()
        cached = self._unanswered(inputs).index.intersection(earlier.index)
        if len(cached) and self.is_gate:
            self.notices.append(
                f"A gate rests only on answers of its own run, so the {len(cached):,} that were kept from an earlier "
                "one were asked for again."
            )
            progress(Notice(f"A gate takes no kept answers, so the {len(cached):,} that were kept are asked again."), 0)
        if len(cached) and not self.is_gate:
            self._resume(frames, earlier, progress)
        else:
            repeats = 0 if self.backend.is_prompted and not self.backend.remote else _n_repeats(len(inputs))
            self._announce(inputs, [len(self._unanswered(inputs)), repeats], progress)
            self._is_recording = True
            self._score(inputs, progress)
            self._repeat(inputs, repeats, progress)
            if len(cached) and self._has_drifted(frames, earlier.loc[cached]):
                self._rewrite_journal()
        if self.noise:  # Equal rows must not share one draw, so `keys` now tells them apart.
            self._score(self._distinct(frames), progress)

    def _resume(self, frames: Sequence[pd.DataFrame], earlier: pd.DataFrame, progress: Progress) -> None:
        """Reuse an earlier run's answers if the model reproduces them on a sample stratified by group."""
        order = self._unanswered(earlier.iloc[self._rng.permutation(len(earlier))]).index
        inputs = self._distinct(frames)
        sample = inputs.loc[stratified(order, self._groups(frames), STEADY_SAMPLE)]
        self._announce(sample, [len(sample), int((~self._unanswered(inputs).index.isin(order)).sum())], progress)
        self._score(sample, progress)
        old, fresh = earlier.loc[sample.index].to_numpy(), self._known().loc[sample.index].to_numpy()
        if same_answers(old, fresh):
            self._measure_noise(fresh, old)
        else:
            self._repeat(sample, min(len(sample), MAX_REPEATS), progress)
        if self.noise and not self._has_drifted(frames, earlier.loc[sample.index]):
            inputs = self._distinct(frames)
            sample = inputs.loc[stratified(order, self._groups(frames), NOISY_SAMPLE)]
            self._announce(sample, [len(self._unanswered(sample))], progress, "The scorer is noisy. ")
            self._score(sample, progress)
        if self._has_drifted(frames, earlier.loc[sample.index]):
            self.notices.append("The scorer's answers have changed since an earlier run, so none of those was used.")
            self._rewrite_journal()
            self._announce(inputs, [len(self._unanswered(inputs))], progress, "The scorer's answers have changed. ")
        else:
            self.unchecked = int(self._unanswered(inputs).index.isin(order).sum())
            self._batches.insert(0, (earlier.index.to_numpy(), earlier.to_numpy()))
            if self.unchecked:
                self.notices.append(
                    f"{counted(self.unchecked, 'answer')} of the scorer were kept from an earlier run. Another "
                    f"{len(sample):,}, from every group, were asked for again, and agreed. That can miss a change "
                    "to the model that touches few inputs, so no gate passes on them."
                )
        self._is_recording = True
        self._score(inputs, progress)

    def _groups(self, frames: Sequence[pd.DataFrame]) -> list[np.ndarray]:
        return [keys for frame in frames if len(frame) for keys in groups_in(frame, self.keys(frame))]

    def _has_drifted(self, frames: Sequence[pd.DataFrame], old: pd.DataFrame) -> bool:
        return has_drifted(old, self._known().loc[old.index], self._groups(frames), self.repeat_pairs)

    def _rewrite_journal(self) -> None:
        if self._journal:
            self._journal.rewrite(self._known())

    @contextmanager
    def keeping(self) -> Iterator[None]:
        """For work that has to succeed before the answers may go, such as writing the outputs.

        If it fails they are on disk for a rerun, even those that `finish` had dropped.
        """
        self._keep_depth += 1
        try:
            yield
        except BaseException as error:
            if self._is_dropped:
                self._is_dropped = False
                with suppress(InputError):
                    self._rewrite_journal()
            if isinstance(error, InputError) and self._journal and (kept := len(self._journal.read())):
                rerun = "a rerun without the gate" if self.is_gate else "a rerun"
                raise InputError(
                    f"{error} The scorer's {counted(kept, 'answer')} so far are kept for {rerun}."
                ) from error
            raise
        finally:
            self._keep_depth -= 1
        self._drop()

    def finish(self) -> None:
        """Answers outlive a run that ended well only on request: no sample can prove that a model has not changed."""
        if not self._is_finished:
            self._is_finished, self._is_recording = True, False
            self._drop()

    def _drop(self) -> None:
        if self._journal and self._is_finished and not (self._reuses or self._keep_depth or self._is_dropped):
            self._journal.drop()
            self._is_dropped = True

    def answers(self, inputs: pd.DataFrame, progress: Progress = silent) -> np.ndarray:
        keys = pd.Index(self.keys(inputs))
        if not keys.isin((known := self._known()).index).all():
            self._score(inputs.set_axis(keys)[~keys.duplicated()], progress)
            known = self._known()
        return np.asarray(known.loc[keys].to_numpy())

    def keys(self, inputs: pd.DataFrame) -> np.ndarray:
        keys = row_hashes(inputs)
        is_noisy = self.noise or self.backend.is_sampled
        repeat = keys.groupby(keys.to_numpy()).cumcount().to_numpy(np.uint64) if is_noisy else np.uint64(0)
        return np.asarray(keys.to_numpy() + repeat)

    def _distinct(self, frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
        inputs = pd.concat([frame.set_axis(self.keys(frame)) for frame in frames])
        return inputs[~inputs.index.duplicated()]

    def _known(self) -> pd.DataFrame:
        """The latest answer to each input, by its digest."""
        empty = np.empty(0, np.uint64), np.empty((0, len(self.classes or "01") + 1))
        with self._lock:
            keys, answers = map(np.concatenate, zip(empty, *self._batches, strict=True))
            last = ~pd.Index(keys).duplicated("last")
            self._batches = [(keys[last], answers[last])]
        return pd.DataFrame(answers[last], keys[last])

    def _unanswered(self, inputs: pd.DataFrame) -> pd.DataFrame:
        return inputs[~inputs.index.isin(self._known().index)]

    def _repeat(self, inputs: pd.DataFrame, count: int, progress: Progress) -> None:
        """Rescore `count` of the inputs in another order, to measure the noise."""
        if self._budget is not None:
            count = min(count, max(self._budget - self.sent, _MIN_REPEATS))
        if len(positions := self._rng.permutation(len(inputs))[:count]):
            answers = self._known().loc[inputs.index].to_numpy()
            again = self.score_uncached(inputs.iloc[positions], progress)
            if mismatch := largest_mismatch(answers, positions, again):
                is_thorough = seem_unrelated(answers[positions], again) and self._affords(2 * RECHECK_BUDGET)
                self._diagnose(inputs, answers, mismatch, progress, is_thorough)
            self._measure_noise(answers[positions], again)

    def _measure_noise(self, first: np.ndarray, second: np.ndarray) -> None:
        both = ~np.isnan(first + second).any(1)
        self.repeat_pairs = np.array([first[both], second[both]])
        noise = float(np.sqrt(np.mean(distances(*self.repeat_pairs) ** 2))) if both.any() else 0.0
        self.noise = noise if noise > TOLERANCE else 0.0

    def _screen_order(self, inputs: pd.DataFrame, answers: np.ndarray, progress: Progress) -> None:
        """Rescore a few inputs singly, to check that their batches' answers came in order."""
        self._is_screened, positions = True, most_atypical(answers)
        if mismatch := largest_mismatch(answers, positions, self._score_singly(inputs.iloc[positions], progress)):
            self._diagnose(inputs, answers, mismatch, progress)

    def _diagnose(
        self,
        inputs: pd.DataFrame,
        answers: np.ndarray,
        mismatch: Mismatch,
        progress: Progress,
        is_thorough: bool = False,
    ) -> None:
        """Test whether a `mismatch` is noise, or raise `Misordered`.

        A later mismatch is tested too if the budget has room, unless the measured noise explains it. With `is_thorough`
        it is always tested.
        """
        is_settled = is_within_noise(self._single_noise, mismatch.size) or (
            self._n_diagnoses and not self._affords(RECHECK_BUDGET)
        )
        if self.backend.batch == 1 or (is_settled and not is_thorough):
            return
        if not self._n_diagnoses:
            cost = "Finding out why takes about 35 more inputs, and at times a few hundred."
            progress(Notice(f"Some answers differ when asked for again. {cost}"), 0)
        self._n_diagnoses += 1
        alone, together = (
            partial(self._score_singly, progress=progress),
            partial(self.score_uncached, progress=progress),
        )
        check = OrderCheck(alone, together, self._affords, self._can_pay, self.backend.batch, self._rng, is_thorough)
        check.diagnose(inputs, answers, mismatch)
        self._single_noise = check.noise
        if self._pending:  # Fail now if the check has left too little budget for the remaining inputs.
            self._spend(self._pending + _MIN_REPEATS, trial=True)

    def _affords(self, n_inputs: int) -> bool:
        return self._can_pay(self._pending + n_inputs + _MIN_REPEATS)

    def _can_pay(self, n_inputs: int) -> bool:
        return self._budget is None or self.sent + n_inputs <= self._budget

    def _score_singly(self, inputs: pd.DataFrame, progress: Progress) -> np.ndarray:
        """Score inputs singly. If the scorer fails on a batch of one (as `squeeze` does), send two copies of each."""
        if not self._needs_pairs:
            with suppress(InputError):
                return self.score_uncached(inputs, progress, 1)
        self._needs_pairs = True
        doubled = inputs.iloc[np.arange(len(inputs)).repeat(2)].reset_index(drop=True)
        return self.score_uncached(doubled, progress, 2)[::2]

    def _announce(self, screened: pd.DataFrame, parts: list[int], progress: Progress, reason: str = "") -> None:
        """Report the cost of scoring `parts` inputs in turn, with the order check on `screened` in the first part."""
        alone = 0 if self._is_screened or len(screened) < 2 else min(N_SINGLE, len(screened))
        first = min(self._first_wave, parts[0]) if alone else 0
        calls = alone + sum(math.ceil(part / self.backend.batch) for part in (first, parts[0] - first, *parts[1:]))
        self._spend(total := sum(parts) + alone, trial=True)
        if total:
            text = f"Scoring {counted(total, 'input')}, in {counted(calls, 'call')} to the scorer."
            if self.backend.is_prompted:
                text = f"This takes {counted(calls, 'call')} to the model."
                text = text if self.backend.remote else f"This runs the model on {counted(total, 'prompt')}."
            progress(Notice(reason + text, code=COST), 0)

    @property
    def _first_wave(self) -> int:
        return _FIRST_WAVE // self.backend.batch * self.backend.batch or _FIRST_WAVE

    def _spend(self, inputs: int, trial: bool = False) -> None:
        """Charge `inputs` to the budget, or refuse. With `trial`, only check that they would fit."""
        if not self._can_pay(inputs):
            raise InputError(
                f"This audit would send the scorer {counted(self.sent + inputs, 'input')}, and the budget is "
                f"{self._budget:,}. Audit less, or raise it (--budget)."
            )
        self.sent += 0 if trial else inputs

    def _score(self, inputs: pd.DataFrame, progress: Progress) -> None:
        """Score the unanswered inputs, in doubling waves until the answers vary enough for the order check."""
        new, done, size, batch = self._unanswered(inputs), 0, self._first_wave, self.backend.batch
        if self.backend.is_sampled:  # Its first replies then stand for all, and no group is asked at a worse hour.
            new = new.iloc[self._rng.permutation(len(new))]

        def report(wave: int, _: str, fraction: float) -> None:
            progress(f"Scoring {counted(len(new), 'input')}", (done + fraction * wave) / max(len(new), 1))

        while True:
            wave = new.iloc[done : None if self._is_screened else done + size]
            self._spend(len(new) - done, trial=True)
            self._spend(len(wave))
            self._pending = len(new) - done - len(wave)
            for _ in self._run(wave, partial(report, len(wave)), batch, keep=True):
                pass
            done, size = done + len(wave), math.ceil(2 * size / batch) * batch
            if not self._is_screened and len(inputs) > 1:
                known = self._known()
                answered = inputs[inputs.index.isin(known.index)]
                answers = known.loc[answered.index].to_numpy()
                if done == len(new) or deviations(answers).max() > TOLERANCE:
                    self._screen_order(answered, answers, _frozen_progress(progress, done / max(len(new), 1)))
            if done == len(new):
                return

    def score_uncached(self, inputs: pd.DataFrame, progress: Progress = silent, batch: int | None = None) -> np.ndarray:
        """Fresh answers, which are not kept."""
        self._spend(len(inputs))
        batches = self._run(inputs, progress, batch or self.backend.batch, keep=False)
        keys, answers = map(np.concatenate, zip(*batches, strict=True))
        return np.asarray(answers[pd.Index(keys).get_indexer(inputs.index)])

    def _run(self, inputs: pd.DataFrame, progress: Progress, size: int, keep: bool) -> Iterator[Batch]:
        """Each batch's answers, as they come. Calls that are under way when another fails are still kept."""

        def work(rows: pd.DataFrame) -> Batch:
            keys, answers = rows.index.to_numpy(), self._sender.answers(rows, self.classes)
            if keep:
                with self._lock:
                    self._batches.append((keys, answers))
                    if self._journal and self._is_recording:
                        self._journal.write(keys, answers)
            return keys, answers

        return in_batches(self.backend, inputs, size, work, progress)


def _n_repeats(inputs: int) -> int:
    return min(max(inputs // 10, MAX_REPEATS // 2), MAX_REPEATS, inputs)


def _frozen_progress(progress: Progress, fraction: float) -> Progress:
    """For a check in the middle of the work, during which the bar stands still."""
    return lambda step, _: progress(step, fraction)
