"""One visitor's table, choices and audit. They live outside Streamlit's session, under an unguessable id in the URL."""

import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import streamlit as st

from evenhand import Audit, Settings
from evenhand.analyses.counterfactuals.fitted import counterfactuals
from evenhand.dashboard.access import POLICY
from evenhand.dashboard.jobs import Job
from evenhand.data.guess import guess_roles
from evenhand.data.reading.files import SheetNeeded, read_bytes
from evenhand.data.table import Table
from evenhand.examples import EXAMPLES
from evenhand.progress import Progress
from evenhand.storage.saving import is_saved, read_saved

_MOST_WORKSPACES = 32
_MOST_BYTES = 4 * 10**9
_GLANCE = 0.7  # Work that ends this soon, in seconds, shows its result without a progress bar in between.


@dataclass(eq=False)
class Workspace:
    """`choices` holds widgets' values. Those named "view.…" belong to one audit, and "report.…" to the visitor."""

    id: str = field(default_factory=lambda: secrets.token_urlsafe(24))
    upload: tuple[str, bytes] | None = None
    sheets: list[str] = field(default_factory=list)
    table: Table | None = None
    choices: dict[str, Any] = field(default_factory=dict)
    audit: Audit | None = None
    job: Job | None = None
    side_jobs: dict[str, Job] = field(default_factory=dict)
    earlier: Audit | None = None
    size: int = 0

    @property
    def busy(self) -> bool:
        return bool(self.job and self.job.running)

    @property
    def is_working(self) -> bool:
        return self.busy or any(job.running for job in self.side_jobs.values())

    def open(self, name: str, content: bytes, roles: dict[str, Any] | None = None, then_run: bool = False) -> None:
        """Read a file. The one that was open stays, with its choices and audit, unless this one can be read."""
        if is_saved(content):
            self._start("Opening the audit", partial(self._reopen, name, content))
            return
        self.upload, self.sheets = (name, content), []
        self.choices |= {"sheet": None, "encoding": ""}
        self.read(roles, then_run)

    def open_example(self, key: str, then_run: bool = False) -> None:
        self.open(EXAMPLES[key].file, EXAMPLES[key].content(), EXAMPLES[key].roles, then_run)

    def read(self, roles: dict[str, Any] | None = None, then_run: bool = False) -> None:
        """Read the upload with the chosen sheet and encoding."""
        assert self.upload is not None
        name, content = self.upload
        reading = {option: self.choices.get(option) or None for option in ("sheet", "encoding")}

        def work(progress: Progress) -> None:
            try:
                table = read_bytes(content, name, reading["sheet"], reading["encoding"])
            except SheetNeeded as error:
                self.sheets = error.sheets
                return
            guessed = roles or guess_roles(table)
            progress("Reading the table", 1)
            same_columns = self.table is not None and list(self.table.frame) == list(table.frame)
            if roles or not same_columns:
                kept = {key: value for key, value in self.choices.items() if key.startswith("report.")}
                self.choices = kept | guessed
                for column, merges in guessed.get("merge", {}).items():  # An example merges into one group.
                    self.choices |= {f"merge.{column}.0": list(merges), f"into.{column}.0": min(merges.values())}
            self.choices |= {"sheet": reading["sheet"], "encoding": reading["encoding"] or "", "read with": reading}
            self.table, self.audit, self.size = table, None, len(content) + int(table.frame.memory_usage().sum())
            if then_run:
                self._audit(table, guessed, progress)

        self._start("Reading the table", work)

    def run(self, values: dict[str, Any]) -> None:
        table = self.table
        assert table is not None
        self._start(
            "Reading the rows", lambda progress: self._audit(table, values | self.choices["read with"], progress)
        )

    def resume(self) -> None:
        if self.audit:
            self._start("Resuming", self.audit.complete)

    def include(self, analysis: str, options: dict[str, Any] | None = None) -> None:
        """Add an optional analysis to the audit, beside whatever else is running."""
        if audit := self.audit:
            self.choices.pop("view.model", None)
            self._beside(analysis, lambda progress: audit.include(analysis, progress, **options or {}))

    def estimate(self, analysis: str, options: dict[str, Any]) -> None:
        """Time the fine-tuning that `include` would start."""
        audit = self.audit
        assert audit is not None

        def work(progress: Progress) -> None:
            self.choices["view.estimate"] = options, audit.seconds_to_tune(progress, **options)

        self._beside(analysis, work)

    def open_earlier(self, name: str, content: bytes) -> None:
        def work(progress: Progress) -> None:
            self.earlier = Audit.reopened(replace(read_saved(content, name), table=None))

        self._beside("earlier", work)

    def cancel(self) -> None:
        for job in (self.job, *self.side_jobs.values()):
            if job:
                job.cancel()

    def forget(self) -> None:
        """Drop the table, the audit and every choice."""
        self.cancel()
        vars(self).update(vars(Workspace(self.id)))

    def _reopen(self, name: str, content: bytes, progress: Progress) -> None:
        """The figures show at once. Rows, if it has them, join when their counterfactuals have been fitted again."""
        saved = read_saved(content, name)
        progress("Opening the audit", 0)
        self.upload, self.sheets, self.table, self.size = None, [], None, len(content)
        self.choices = {f"report.{key}": value for key, value in saved.report.items()}
        self.audit = Audit.reopened(replace(saved, table=None))
        if saved.table:
            POLICY.check(self.audit.settings)
            whole = Audit.reopened(saved)
            if not whole.lacks("shifts"):
                whole.source.fitted(counterfactuals, progress)
            progress("Opening the audit", 1)
            self.audit = whole

    def _audit(self, table: Table, values: dict[str, Any], progress: Progress) -> None:
        settings = Settings.of(**values)
        POLICY.check(settings)
        audit = Audit(table, settings)
        progress("Comparing groups", 0)
        self.choices = {key: value for key, value in self.choices.items() if not key.startswith("view.")}
        self.audit = audit
        audit.complete(progress)

    def _start(self, step: str, work: Callable[[Progress], object]) -> None:
        self.cancel()
        self.job, self.side_jobs = Job(step, work), {}
        self.job.wait(_GLANCE)

    def _beside(self, name: str, work: Callable[[Progress], object]) -> None:
        if not (name in self.side_jobs and self.side_jobs[name].running):
            self.side_jobs[name] = Job("Starting", work)
            self.side_jobs[name].wait(_GLANCE / 4)


_WORKSPACES: OrderedDict[str, Workspace] = OrderedDict()
_LOCK = threading.Lock()


def attach() -> Workspace:
    """The workspace of this session or this URL, or else a new one. The least recently used gives way."""
    with _LOCK:
        space = st.session_state.get("workspace") or _WORKSPACES.get(st.query_params.get("id", "")) or Workspace()
        _WORKSPACES[space.id] = st.session_state["workspace"] = space
        _WORKSPACES.move_to_end(space.id)
        _make_room(space)
    if (example := st.query_params.pop("example", None)) in EXAMPLES and not (space.upload or space.audit):
        space.open_example(example, then_run=True)
    if st.query_params.get("id") != space.id:
        st.query_params["id"] = space.id
    return space


def _make_room(newest: Workspace) -> None:
    """Empty workspaces go first, so that idle visitors push out nobody's table."""
    while len(_WORKSPACES) > _MOST_WORKSPACES:
        empty = (key for key, own in _WORKSPACES.items() if not (own.upload or own.audit) and own is not newest)
        _WORKSPACES.pop(next(empty, next(iter(_WORKSPACES)))).forget()
    for own in list(_WORKSPACES.values()):
        if own.size and own is not newest and sum(each.size for each in _WORKSPACES.values()) > _MOST_BYTES:
            own.forget()


def current() -> Workspace:
    space: Workspace = st.session_state["workspace"]
    return space
