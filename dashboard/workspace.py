"""One visitor's table, choices and audit. They live outside Streamlit's session, under an unguessable id in the URL."""

import secrets
import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from evenhand import Audit, Settings
from evenhand.dashboard.jobs import Job
from evenhand.examples import EXAMPLES
from evenhand.progress import Progress
from evenhand.reading.files import SheetNeeded, read_bytes
from evenhand.reading.guess import guess_roles
from evenhand.reading.table import Table

_MOST_WORKSPACES = 16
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
    map_job: Job | None = None

    def open(self, name: str, content: bytes, roles: dict[str, Any] | None = None, then_run: bool = False) -> None:
        """Read a file. The one that was open stays, with its choices and audit, unless this one can be read."""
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
                raise
            guessed = roles or guess_roles(table)
            progress("Reading the table", 1)
            same_columns = self.table is not None and list(self.table.frame) == list(table.frame)
            if roles or not same_columns:
                kept = {key: value for key, value in self.choices.items() if key.startswith("report.")}
                self.choices = kept | guessed
            self.choices |= {"sheet": reading["sheet"], "encoding": reading["encoding"] or "", "read with": reading}
            self.table, self.audit = table, None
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

    def draw_maps(self) -> None:
        if audit := self.audit:
            self.map_job = Job("Starting UMAP", lambda progress: audit.include("umap", progress))

    def cancel(self) -> None:
        for job in (self.job, self.map_job):
            if job:
                job.cancel()

    def _audit(self, table: Table, values: dict[str, Any], progress: Progress) -> None:
        audit = Audit(table, Settings.of(**values))
        progress("Comparing groups", 0)
        self.choices = {key: value for key, value in self.choices.items() if not key.startswith("view.")}
        self.audit = audit
        audit.complete(progress)

    def _start(self, step: str, work: Any) -> None:
        self.cancel()
        self.job, self.map_job = Job(step, work), None
        self.job.wait(_GLANCE)


_WORKSPACES: OrderedDict[str, Workspace] = OrderedDict()
_LOCK = threading.Lock()


def attach() -> Workspace:
    """The workspace of this session or this URL, or else a new one. The least recently used gives way."""
    with _LOCK:
        space = st.session_state.get("workspace") or _WORKSPACES.get(st.query_params.get("id", "")) or Workspace()
        _WORKSPACES[space.id] = st.session_state["workspace"] = space
        _WORKSPACES.move_to_end(space.id)
        if len(_WORKSPACES) > _MOST_WORKSPACES:
            empty = (key for key, own in _WORKSPACES.items() if own.upload is None and own is not space)
            _WORKSPACES.pop(next(empty, next(iter(_WORKSPACES)))).cancel()
    if (example := st.query_params.pop("example", None)) in EXAMPLES and space.upload is None:
        space.open_example(example, then_run=True)
    if st.query_params.get("id") != space.id:
        st.query_params["id"] = space.id
    return space


def current() -> Workspace:
    space: Workspace = st.session_state["workspace"]
    return space
