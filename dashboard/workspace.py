"""One visitor's table, choices and audit. Nothing in it is dropped until what replaces it is known to be good."""

import secrets
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from evenhand import Audit, InputError, Settings
from evenhand.analyses.counterfactuals.fitted import counterfactuals
from evenhand.analyses.edits.templates import on_templates
from evenhand.dashboard.access import POLICY
from evenhand.dashboard.jobs import Job
from evenhand.dashboard.keeping import Keeper
from evenhand.dashboard.recalling import recalled
from evenhand.dashboard.roles import Roles, carried, choices_of
from evenhand.data.options import Given
from evenhand.data.reading.files import SheetNeeded, read_bytes
from evenhand.data.table import Table
from evenhand.examples import EXAMPLES
from evenhand.models.outside.loading import declared_features
from evenhand.progress import Cancelled, Progress
from evenhand.storage import recent
from evenhand.storage.saving import Saved, is_saved, read_saved

_MOST_EARLIER, _MOST_ROLES = 6, 12
_GLANCE = 0.7  # Work that ends this soon, in seconds, shows its result without a progress bar in between.
_OF_AN_AUDIT = ("view.", "report.", "sweep.")
_OF_THE_VISITOR = (*_OF_AN_AUDIT, "study", "fold.")


class Held(NamedTuple):
    """A finished audit and all that goes with it, kept until the one that replaces it has finished too."""

    audit: Audit
    choices: dict[str, Any]
    side_jobs: dict[str, Job]


class Pending(NamedTuple):
    """What an audit was started with, kept until it takes the open one's place. A scorer is asked in that time."""

    table: Table
    values: dict[str, Any]


@dataclass(eq=False)
class Workspace:
    """`choices` holds widgets' values: "view.…", "report.…" and "sweep.…" go with the audit, the rest with a table.

    `reading` opens a file or checks the roles, and `job` runs the audit, so that bad input never stops an audit.
    `earlier` has the audits to compare with, the latest first and without their rows.
    """

    id: str = field(default_factory=lambda: secrets.token_urlsafe(24))
    upload: tuple[str, bytes] | None = None
    sheets: list[str] = field(default_factory=list)
    table: Table | None = None
    last_read: tuple[tuple[str, bytes], list[str]] | None = None
    read_with: dict[str, Any] = field(default_factory=dict)
    dropped: str = ""
    brought_back: str = ""
    choices: dict[str, Any] = field(default_factory=dict)
    remembered: list[Roles] = field(default_factory=list)
    audit: Audit | None = None
    held: Held | None = None
    pending: Pending | None = None
    earlier: list[Audit] = field(default_factory=list)
    reading: Job | None = None
    job: Job | None = None
    side_jobs: dict[str, Job] = field(default_factory=dict)
    study_jobs: dict[str, Job] = field(default_factory=dict)
    study_files: dict[str, tuple[str, bytes]] = field(default_factory=dict)
    files: dict[str, Given] = field(default_factory=dict)
    composed: dict[Any, Any] = field(default_factory=dict)
    keeper: Keeper = field(default_factory=Keeper)
    size: int = 0

    @property
    def busy(self) -> bool:
        return any(job and job.running for job in (self.reading, self.job))

    @property
    def cancelled(self) -> Pending | None:
        """The audit that was stopped before it had any result. Any that is open is then the previous one."""
        return None if self.reading and self.reading.running else self.pending

    @property
    def problem(self) -> str | None:
        return next((job.problem for job in (self.reading, self.job) if job and job.problem), None)

    def open(self, name: str, content: bytes, roles: dict[str, Any] | None = None) -> None:
        """Read a file and, with its `roles`, audit it. The table that was open stays unless this one can be read."""
        if is_saved(content):
            self._read("Opening the audit", partial(self._reopen, partial(read_saved, content, name), None))
            return
        self.upload, self.sheets = (name, content), []
        self.choices |= {"sheet": None, "encoding": ""}
        self.weigh()
        self.read(roles)

    def open_recent(self, key: str) -> None:
        self._read("Opening the audit", partial(self._reopen, partial(recent.read, key), key))

    def open_example(self, key: str) -> None:
        self.open(EXAMPLES[key].file, EXAMPLES[key].content(), EXAMPLES[key].roles)

    def read(self, roles: dict[str, Any] | None = None) -> None:
        """Read the upload with the chosen sheet and encoding."""
        assert self.upload is not None
        name, content = upload = self.upload
        reading = {option: self.choices.get(option) or None for option in ("sheet", "encoding")}

        def work(progress: Progress) -> None:
            try:
                table = read_bytes(content, name, reading["sheet"], reading["encoding"])
            except SheetNeeded as error:
                self.sheets = error.sheets
                return
            except InputError as error:
                # Unless naming its encoding may mend it, the file that was read takes its place.
                if self.last_read and self.last_read[0] is not self.upload and "encoding" not in str(error):
                    self.upload, self.sheets = self.last_read
                    self.choices |= self.read_with
                raise
            is_known = table.sha256 in {own.sha256 for own in (self.table, *self.remembered) if own}
            last = None if roles or is_known else recalled(table.sha256)
            if last and last.settings.encoding and not reading["encoding"]:
                reading["encoding"] = last.settings.encoding
                table = read_bytes(content, name, reading["sheet"], reading["encoding"])
            progress("Reading the table", 1)
            self._remember()
            if last and set(last.settings.columns) <= set(table.frame):
                chosen, self.dropped, self.brought_back = choices_of(last.settings), "", last.sentence
            else:
                chosen, self.dropped = (
                    (choices_of(Settings.of(**roles)), "") if roles else carried(self.remembered, table)
                )
                self.brought_back = ""
            self.choices = self._only(_OF_THE_VISITOR) | chosen | reading
            self.table, self.read_with, self.last_read = table, reading, (upload, self.sheets)
            if self.pending and self.pending.table.sha256 != table.sha256:
                self.pending = None
            self.weigh()
            if roles:
                self._audit(table, roles, progress)

        self._read("Reading the table", work)

    def run(self, values: dict[str, Any]) -> None:
        assert self.table is not None
        self._read("Reading the rows", partial(self._audit, self.table, values | self.read_with))

    def attach(self, setting: str, name: str, content: bytes) -> None:
        """Keep a file for the `scorer`, `edit` or `edited` setting, and choose it."""
        self.files[setting] = Given(name, content)
        self.choices[setting] = (
            list(dict.fromkeys([*self.choices.get("edit", ()), name])) if setting == "edit" else name
        )
        self.weigh()

    def given(self, setting: str) -> list[Given]:
        return [self.files[setting]] if setting in self.files else []

    def run_templates(self, values: dict[str, Any]) -> None:
        def work(progress: Progress) -> None:
            table, settings = on_templates(Settings.typed(**values))
            self._audit(table, vars(settings), progress)

        self._read("Writing the templates", work)

    def run_again(self, **changes: Any) -> None:
        """Audit the open audit's own rows with other settings."""
        assert self.audit is not None
        self._change_roles(self.audit, changes)
        self._read("Reading the rows", partial(self._audit, self.audit.table, vars(self.audit.settings) | changes))

    def resume(self) -> None:
        """Go on with the audit that was cancelled. Its scorer's answers so far are on disk."""
        if cancelled := self.cancelled:
            self._read("Resuming", partial(self._audit, *cancelled))
        elif self.audit and not self.pending:
            self.reading, self.job = None, Job("Resuming", partial(self._complete, self.audit))

    def give_up(self) -> None:
        """On the audit that was cancelled, and stay with the open one."""
        if self.cancelled:
            self.pending = None

    def go_back(self) -> None:
        """To the last audit that finished."""
        if held := self.held:
            self.choices = self._without(_OF_AN_AUDIT) | held.choices
            self.audit, self.side_jobs, self.held = held.audit, held.side_jobs, None

    def add_hiring(self) -> None:
        assert self.audit is not None
        self.audit.include("hiring")
        self._change_roles(self.audit, {"hiring": True})

    def include(self, analysis: str, options: dict[str, Any] | None = None) -> None:
        """Add an optional analysis to the audit, beside whatever else is running."""
        audit = self.audit
        assert audit is not None

        def work(progress: Progress) -> None:
            audit.include(analysis, progress, **options or {})
            self._keep(audit, _GLANCE / 4)
            if analysis == "retrain" and self.audit is audit:  # The models are numbered anew.
                self.choices.pop("view.model", None)
                self.choices.pop("view.gap", None)

        self._beside(analysis, work)

    def estimate(self, analysis: str, options: dict[str, Any]) -> None:
        """Time the fine-tuning that `include` would start."""
        audit = self.audit
        assert audit is not None

        def work(progress: Progress) -> None:
            self.choices["view.estimate"] = options, audit.seconds_to_tune(progress, **options)

        self._beside(analysis, work)

    def open_earlier(self, name: str, content: bytes) -> None:
        def work(progress: Progress) -> None:
            self._shelve(Audit.reopened(replace(read_saved(content, name), table=None)))
            self.choices["view.earlier"] = 0

        self._beside("earlier", work)

    def keep(self) -> bool:
        """Have the open audit kept among the recent ones. True if it had changed."""
        return self._keep(self.audit) if self.audit else False

    def erase(self) -> None:
        """`forget`, and delete the open audit's kept copy. If that cannot be deleted, the audit stays open."""
        if self.audit:
            self.keeper.forget(self.audit)
        self.forget()

    def forget(self) -> None:
        """Drop every table, audit and choice from memory."""
        held = self.held.side_jobs.values() if self.held else ()
        for job in filter(None, (self.reading, self.job, *self.side_jobs.values(), *self.study_jobs.values(), *held)):
            job.cancel()
        vars(self).update(vars(Workspace(self.id)))

    def weigh(self) -> None:
        """Count the files and tables that are held, for the server's bound on memory."""
        audits = filter(None, (self.audit, self.held and self.held.audit))
        tables = {id(own): own for own in (self.table, *(own.table for own in audits if own.has_rows)) if own}
        uploads = (self.upload, self.last_read[0] if self.last_read else None, *self.study_files.values())
        files = {id(own): own for own in uploads if own}.values()
        attached = sum(len(own.content) for own in self.files.values())
        self.size = (
            attached
            + sum(len(own) for _, own in files)
            + sum(own.frame.memory_usage().sum() for own in tables.values())
        )

    def _keep(self, audit: Audit, seconds: float = 0) -> bool:
        """Waiting for a moment lets the page that follows tell of a failure."""
        keeper = self.keeper
        if is_new := audit in (self.audit, self.held and self.held.audit) and keeper.note(audit):
            keeper.wait(seconds)
        return is_new

    def _only(self, prefixes: tuple[str, ...]) -> dict[str, Any]:
        return {key: value for key, value in self.choices.items() if key.startswith(prefixes)}

    def _without(self, prefixes: tuple[str, ...]) -> dict[str, Any]:
        return {key: value for key, value in self.choices.items() if not key.startswith(prefixes)}

    def _remember(self) -> None:
        if self.table:
            roles = self._without(_OF_THE_VISITOR)
            self.remembered = [Roles(self.table.sha256, set(self.table.frame), roles), *self.remembered][:_MOST_ROLES]

    def _change_roles(self, audit: Audit, changes: dict[str, Any]) -> None:
        """So that the next run of its table has the change too. Another table that is open keeps its own choices."""
        typed = {name: own for name, own in choices_of(audit.settings.changed(**changes)).items() if name in changes}
        if self.table and self.table.sha256 == audit.outline.sha256:
            self.choices |= typed
        for roles in self.remembered:
            roles.choices.update(typed if roles.sha256 == audit.outline.sha256 else {})

    def _reopen(self, read: Callable[[], Saved], key: str | None, progress: Progress) -> None:
        """The figures show at once. Rows, if it has them, join when their counterfactuals have been fitted again."""
        saved = read()
        bare = Audit.reopened(replace(saved, table=None))
        progress("Opening the audit", 0)
        self._remember()
        self.remembered.insert(0, Roles(bare.outline.sha256, set(), choices_of(bare.settings)))
        self.upload, self.sheets, self.table, self.last_read, self.pending = None, [], None, None, None
        self.keeper.opened(bare, key)
        self._replace(bare, keep_report=False)
        self._let_go()

        def add_rows(progress: Progress) -> None:
            if saved.table:
                POLICY.check(bare.settings)
                whole = Audit.reopened(saved)
                if not whole.lacks("shifts"):
                    whole.source.fitted(counterfactuals, progress)
                progress("Opening the audit", 1)
                self.keeper.opened(whole, self.keeper.key(bare))
                self.audit = whole
                self.weigh()

        self.job = Job("Opening the audit", add_rows)

    def _audit(self, table: Table, values: dict[str, Any], progress: Progress) -> None:
        POLICY.check(settings := Settings.typed(**values))
        pending = self.pending = Pending(table, values)
        try:
            audit, last = Audit(table, settings.changed(**declared_features(settings)), progress), self.audit
            progress("Comparing groups", 0)
        except Exception as error:
            if self.pending is pending and not isinstance(error, Cancelled):
                self.pending = None
            raise
        if is_same := bool(last and last.outline.sha256 == audit.outline.sha256):
            audit.report = dict(last.report) if last else {}
        elif kept := recalled(audit.outline.sha256):
            audit.report = kept.report
        self._replace(audit, keep_report=is_same)
        self.pending = None
        self.job = Job("Comparing groups", partial(self._complete, audit))

    def _replace(self, audit: Audit, keep_report: bool) -> None:
        """A title, a date and notes are about one table. Only the name that the visitor typed outlives it."""
        if self.job:
            self.job.cancel()
        if self.audit and self.audit.is_complete:
            self.held = Held(self.audit, self._only(_OF_AN_AUDIT), self.side_jobs)
        kept = self._only(
            ("report.", "sweep.") if keep_report else () if "auditor" in audit.report else ("report.auditor",)
        )
        self.choices = self._without(_OF_AN_AUDIT) | kept
        self.audit, self.side_jobs, self.composed = audit, {}, {}
        self.weigh()

    def _complete(self, audit: Audit, progress: Progress) -> None:
        def step(name: str, fraction: float) -> None:
            self._keep(audit)
            progress(name, fraction)

        try:
            audit.complete(step)
        except Exception as error:
            if self.audit is audit and not isinstance(error, Cancelled):
                self.go_back()
            raise
        self._keep(audit, _GLANCE / 4)
        if self.audit is audit:
            self._let_go()

    def _let_go(self) -> None:
        if held := self.held:
            for job in held.side_jobs.values():
                job.cancel()
            self._shelve(held.audit)
        self.held = None
        self.weigh()

    def _shelve(self, audit: Audit) -> None:
        """When the shelf is full, another run on the same table gives way first."""
        light = copy(audit)
        light.evidence, light.results = None, tuple(replace(own, models={}) for own in audit.results)
        shelf = [light, *self.earlier]
        if len(shelf) > _MOST_EARLIER:
            tables = [own.outline.sha256 for own in shelf]
            shelf.pop(next((place for place in range(len(shelf))[::-1] if tables[place] in tables[:place]), -1))
        self.earlier = shelf

    def _read(self, step: str, work: Callable[[Progress], object]) -> None:
        if self.reading:
            self.reading.cancel()
        if self.job and self.job.problem:
            self.job = None
        last, self.reading = self.job, Job(step, work)
        self.reading.wait(_GLANCE)
        if self.job and self.job is not last:
            self.job.wait(_GLANCE / 2)

    def _beside(self, name: str, work: Callable[[Progress], object]) -> None:
        if not (name in self.side_jobs and self.side_jobs[name].running):
            job = self.side_jobs[name] = Job("Starting", work)
            job.wait(_GLANCE / 4)
